//! Reads the members of a static library, even where they are files of their own.

use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::sys::os;
use kernpress_binary::ar;
use std::path::Path;

/// Shows each member's name and content to `visit`. A thin archive's members are files near `path`.
pub fn for_each_member(
    bytes: &[u8],
    path: &Path,
    mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    if bytes.len() < ar::MAGIC.len() {
        fail!(Unsupported, "file too small to be an archive");
    }
    if !ar::is_archive(bytes) {
        fail!(Unsupported, "not an archive");
    }
    for ar::Member { name, content } in ar::members(bytes)? {
        let visited = if bytes.starts_with(ar::THIN_MAGIC) {
            visit(name, &Mapped::open(&path.with_file_name(os::name_from(name)))?)
        } else {
            visit(name, content)
        };
        visited.at(name.escape_ascii())?;
    }
    Ok(())
}
