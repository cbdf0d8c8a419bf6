//! Tells whether a file is a zip file. One may lie behind a stub, as in a zipapp or a self-extracting program.

use super::ending::Ending;
use crate::codec::Compression;
use crate::host::Host;
use crate::host::file_kind::{FileKind, Unread, ZIP_EXTENSIONS, begins_zip, has_extension};
use std::path::Path;

/// Whether a file is to be read as a zip file. Its `name` counts too, so that an error says what is wrong with it as one.
pub fn is_zip(bytes: &[u8], name: &Path) -> bool {
    if begins_zip(bytes) {
        return true;
    }
    let ending = || Ending::find(bytes).ok().filter(|ending| !ending.directory.is_empty());
    // Many files hold a zip file near their end, and would be broken by a change to it.
    match FileKind::of(bytes, Path::new("")) {
        FileKind::Host => ending().is_some_and(|ending| is_appended_to_a_stub(bytes, &ending)),
        FileKind::Unread(
            Unread::ElfOfOtherClass | Unread::ElfWithoutSections | Unread::MachO | Unread::UniversalMachO,
        ) => ending().is_some_and(|ending| ending.record.end == bytes.len()),
        FileKind::Package | FileKind::Unread(_) => false,
        FileKind::Text | FileKind::Other => {
            matches!(Compression::of(bytes), Compression::None)
                && (has_extension(name, ZIP_EXTENSIONS) || ending().is_some())
        }
    }
}

/// A program with device code of its own is no mere stub, and is read as a program.
fn is_appended_to_a_stub(bytes: &[u8], ending: &Ending) -> bool {
    Host::from_bytes(bytes).is_ok_and(|host| {
        let is_appended =
            host.appended().is_some_and(|own| own.range.contains(&(ending.directory.start as u64)));
        is_appended && host.containers.is_empty()
    })
}
