//! The compiler flags for control-flow protection. `capi/src/protection.rs` has the rest.

use crate::Target;
use crate::target::Format;

/// LLVM protects the jump through a table only where a front end has asked for that, so there must be none.
const NO_X86_JUMP_TABLES: &str = "-Cllvm-args=-min-jump-table-entries=1000000";
const NO_AARCH64_JUMP_TABLES: &str = "-Cllvm-args=-aarch64-min-jump-table-entries=1000000";

pub struct Protection {
    /// The feature of `kernpress-capi`.
    pub feature: &'static str,
    pub rustc_flags: &'static [&'static str],
    pub c_flag: &'static str,
}

impl Protection {
    /// It is `None` where linkers look for no note.
    pub fn of(target: &Target) -> Option<Self> {
        if target.format() != Format::Elf {
            return None;
        }
        match target.triple().split('-').next()? {
            "x86_64" => Some(Self {
                feature: "ibt",
                rustc_flags: &["-Cllvm-args=-x86-indirect-branch-tracking", NO_X86_JUMP_TABLES],
                c_flag: "-fcf-protection=full",
            }),
            "aarch64" => Some(Self {
                feature: "bti",
                rustc_flags: &[NO_AARCH64_JUMP_TABLES],
                c_flag: "-mbranch-protection=standard",
            }),
            _ => None,
        }
    }
}
