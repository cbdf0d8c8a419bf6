//! What a shrink needs from a library, a program or an object file, whatever its format.

use crate::{Appended, Error, Expected, Move, Plan, Reference, Replacement, Result, Search};
use object::BinaryFormat;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::ops::Range;

/// The facts about a section that every format has.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SectionInfo {
    /// Its name, with unprintable bytes escaped.
    pub name: String,
    /// Its addresses. In an object file they usually start at zero.
    pub addresses: Range<u64>,
    /// What its start is aligned to.
    pub alignment: u64,
    /// Whether the running program has it in memory, unlike debug information.
    pub is_loaded: bool,
}

/// A symbol or an export that leads into a section.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SymbolInfo<'a> {
    /// An export of a Windows image is known only by its address.
    pub name: Option<&'a [u8]>,
    /// The address that it stands for.
    pub address: u64,
    /// Whether other files can use it.
    pub is_exported: bool,
}

/// A parsed file that has sections. Methods that take a section's index panic if there is no such section.
pub trait Binary: Debug + Send + Sync {
    /// ELF or COFF.
    fn format(&self) -> BinaryFormat;

    /// Whether it is a library or a program, and not an object file.
    fn is_linked(&self) -> bool;

    /// Whether it has an Authenticode signature, which any change would break.
    fn is_signed(&self) -> bool;

    /// The step by which the file can shrink. What follows a shorter section moves only by a multiple of it.
    fn page_size(&self) -> u64;

    /// Refuses a file if a rewrite would miss something that the loader sees.
    fn check_supported(&self) -> Result<()>;

    /// The unknown bytes at its end, which its own code may read at a fixed offset.
    fn appended(&self) -> Option<Appended>;

    /// The names of the libraries that it depends on. An ELF library's own name is among them.
    fn library_names(&self) -> Result<Vec<&[u8]>>;

    /// The contents of the sections that hold the host's machine code.
    fn code(&self) -> Vec<&[u8]>;

    /// The contents of the sections that `strip` would remove.
    fn strippable(&self) -> Vec<&[u8]>;

    /// Describes a section.
    fn section_info(&self, section: usize) -> SectionInfo;

    /// Whether the compiler gave a section this `name`. A Windows linker cuts long names short.
    fn is_named(&self, section: usize, name: &str) -> bool;

    /// The address and the content of each section called `name`, in a linked file.
    fn sections_named(&self, name: &str) -> Result<Vec<(u64, &[u8])>>;

    /// The addresses that the pointers at `sites` hold, by site, in a linked file.
    fn pointers_at(&self, sites: &[u64]) -> Result<BTreeMap<u64, u64>>;

    /// The addresses in a section that relocated pointers hold, by site, in a linked file.
    fn pointers_into(&self, section: usize) -> Result<BTreeMap<u64, u64>>;

    /// For each container, the first reference to it that no relocation records, in a linked file.
    fn references(&self, search: Search) -> Vec<Option<Reference>>;

    /// The symbols that lie in a section. For a Windows image, these are its exports.
    fn symbols(&self, section: usize) -> Result<Vec<SymbolInfo<'_>>>;

    /// The names of the symbols for which all the files of a process may end up with one definition. Windows has none.
    fn shared_names(&self) -> Result<BTreeSet<&[u8]>>;

    /// For each relocation of an object file that leads into a section, the section that it applies to.
    fn referring_sections(&self, section: usize) -> Result<Vec<usize>>;

    /// Whether a section of a linked file can hold `len` bytes at its present address.
    fn has_room(&self, section: usize, len: u64) -> bool;

    /// Plans a linked file that has other content in one section. A signature is dropped.
    fn plan(&self, replacement: Replacement) -> Result<Plan>;

    /// Plans a linked ELF file without its symbols and debug sections. It is `None` for any other file, and if nothing
    /// would be gained.
    fn plan_strip(&self) -> Result<Option<Plan>>;

    /// The name of a section of the `original` that stripping keeps, and that this file lacks or has with other bytes.
    fn lost_section(&self, original: &[u8]) -> Result<Option<String>>;

    /// The object file with `content` in one section, whose containers have made the ordered `moves`.
    fn replace_in_object(&self, section: usize, content: &[u8], moves: &[Move]) -> Result<Vec<u8>>;

    /// The ways in which this file differs from the `original`, beyond what is `expected`. This does not
    /// use the planner, so that it can catch the planner's faults.
    ///
    /// Both files must have passed [`Binary::check_supported`]. `done` is shown the bytes that have been read.
    fn compare(&self, original: &[u8], expected: &Expected, done: &dyn Fn(&[u8])) -> Vec<Error>;
}

/// Whether a section with this name holds debug information, or its relocations.
pub(crate) fn is_debug_section(name: &str) -> bool {
    let name = name.strip_prefix(".rela").unwrap_or(name);
    name.starts_with(".debug") || name.starts_with(".zdebug")
}
