//! Notices that an input has changed since it was opened.

use crate::error::{Result, fail};
use crate::sys::os::{self, Identity};
use std::fs::{self, Metadata};
use std::path::Path;

/// Which file a path leads to, and when that last changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    identity: Option<Identity>,
    len: u64,
    last_change: i128,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self { identity: os::identity(metadata), len: metadata.len(), last_change: os::last_change(metadata) }
    }

    /// Fails if the file at `path` is no longer the one that was stamped.
    pub fn check(&self, path: &Path) -> Result<()> {
        if !fs::metadata(path).is_ok_and(|now| Self::of(&now) == *self) {
            fail!(
                Io,
                "it changed while kernpress was reading it, so nothing was written; run the command again"
            );
        }
        Ok(())
    }

    /// Whether `path` still leads to the same file, whatever has happened to that.
    pub fn is_at(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|now| os::identity(&now) == self.identity)
    }
}
