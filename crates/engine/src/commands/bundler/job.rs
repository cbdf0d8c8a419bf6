//! What the bundler is asked to do.
#![allow(missing_docs, reason = "the fields are the flags of the same names")]

use crate::base::work::Work;
use crate::codec::Level;
use kernpress_format::ccob::Version;
use kernpress_format::entry_id::EntryId;
use std::path::PathBuf;

/// The container that a `-type` stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileType {
    /// Text, with this comment leader.
    Text(&'static str),
    Binary,
    /// Sections if the host's file is an object, and binary otherwise.
    Object,
    Archive,
}

/// One checked command line.
#[derive(Debug)]
pub struct Job {
    pub file_type: FileType,
    pub targets: Vec<EntryId>,
    pub inputs: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
    pub align: usize,
    pub compress: Option<Level>,
    /// The header version, if one was asked for.
    pub version: Option<Version>,
    pub allow_missing: bool,
    pub check_archive: bool,
    pub hip_is_openmp: bool,
    pub print_commands: bool,
    pub verbose: bool,
    /// Prints a line on stderr.
    pub log: fn(&str),
    pub work: Work,
}
