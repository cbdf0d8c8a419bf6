//! All that a file's plan depends on, besides the file.

use super::options::{Minimize, ShrinkOptions};
use crate::device::cuda::Trials;
use crate::device::selection::Selection;

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub options: ShrinkOptions,
    /// Whether the code is to be stored plain.
    pub expands: bool,
    pub selection: Selection,
    /// What a sample of the package's small binaries has shown.
    pub trials: Trials,
    /// Whether the file is a member whose deflated size counts.
    pub is_deflated: bool,
    /// Whether the file was found in a package or directory, and not named by the user.
    pub is_member: bool,
}

impl Settings {
    /// The settings for a member of the package that these are for.
    pub fn for_member(&self, is_deflated: bool) -> Self {
        let is_deflated = is_deflated && self.options.minimize == Minimize::Download;
        Self { is_member: true, is_deflated, ..self.clone() }
    }

    /// Whether a flag asks for a change that may be worth a larger download.
    pub fn calls_for_changes(&self) -> bool {
        let ShrinkOptions { strip_debug, rocm, cuda, sycl, .. } = self.options;
        let names_runtime = rocm.is_some() || cuda.is_some() || sycl.is_some();
        self.expands || !self.selection.keeps_all() || strip_debug || names_runtime
    }

    /// Whether the report is to say what the flags for loose files would save.
    pub fn gives_prospects(&self) -> bool {
        let ShrinkOptions { strip_debug, delete_files, wrap_code_objects, .. } = self.options;
        !(self.expands || strip_debug || delete_files || wrap_code_objects)
    }
}
