//! All that a file's plan depends on, besides the file.

use super::options::{Minimize, ShrinkOptions};
use super::trials::Trials;
use crate::device::decision::Request;
use crate::device::runtime::Runtime;
use crate::device::selection::Selection;
use crate::host::small_gain::Asked;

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

    pub fn request(&self) -> Request<'_> {
        let ShrinkOptions { strip_debug, trim, .. } = self.options;
        Request { selection: &self.selection, expands: self.expands, strip_debug, trim }
    }

    pub fn asked(&self) -> Asked<'_> {
        let ShrinkOptions { strip_debug, trim, .. } = self.options;
        Asked { selection: &self.selection, trim, strip_debug, is_member: self.is_member }
    }

    /// Whether a section may grow, to give one vendor's containers the form that was asked for.
    pub fn may_grow(&self, runtime: Runtime) -> bool {
        let is_named = match runtime {
            Runtime::Rocm => self.options.rocm.is_some(),
            Runtime::Cuda => self.options.cuda.is_some(),
            Runtime::Sycl => self.options.sycl.is_some(),
        };
        self.expands || is_named
    }

    /// Whether a flag asks for a change that may be worth a larger download.
    pub fn calls_for_changes(&self) -> bool {
        let ShrinkOptions { strip_debug, trim, rocm, cuda, sycl, .. } = self.options;
        let names_runtime = rocm.is_some() || cuda.is_some() || sycl.is_some();
        self.expands || !self.selection.keeps_all() || strip_debug || trim || names_runtime
    }

    /// Whether the report is to say what the flags for loose files would save.
    pub fn reports_loose_savings(&self) -> bool {
        let ShrinkOptions { strip_debug, delete_files, wrap_code_objects, .. } = self.options;
        !(self.expands || strip_debug || delete_files || wrap_code_objects)
    }
}
