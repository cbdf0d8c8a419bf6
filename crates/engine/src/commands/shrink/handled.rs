//! What has become of a member of a package.

use super::shrunk::Shrunk;
use crate::host::file_kind::Unread;
use std::collections::BTreeSet;
use std::path::PathBuf;

pub enum Handled {
    Shrunk(Box<Shrunk>),
    Skipped(Unread),
    /// The lists that still have its digest go with it.
    Removed {
        stale_lists: BTreeSet<PathBuf>,
    },
    Other,
}
