//! What a member of a package is, by its name, its size and its first bytes.

use super::image::mark::is_mark;
use super::limits::{MAX_COMPRESSED_TEXT, MAX_TEXT};
use super::lists::known::{Kind, Known};
use super::lists::search::begins_text;
use crate::codec::Compression;
use crate::host::file_kind::{FileKind, HEAD_LEN, Unread};
use std::path::Path;

/// `start` has at least the first `HEAD_LEN` of its `len` bytes.
pub fn of_member(start: &[u8], name: &Path, len: u64) -> FileKind {
    let head = &start[..start.len().min(HEAD_LEN)];
    if is_mark(name, head) {
        return FileKind::Unread(Unread::PartOfImage);
    }
    let kind = if is_list_of_names(name) { FileKind::Other } else { FileKind::of(start, name) };
    let is_text = match Compression::of(head) {
        _ if begins_text(head) => len <= MAX_TEXT,
        Compression::None => false,
        _ => len <= MAX_COMPRESSED_TEXT,
    };
    if kind == FileKind::Other && is_text { FileKind::Text } else { kind }
}

/// Whether this is pip's or conda's list of a package's files. It begins with a name, which may look like any magic number.
fn is_list_of_names(name: &Path) -> bool {
    Known::by_name(name).is_some_and(|known| matches!(known.kind, Kind::Record | Kind::CondaFiles))
}
