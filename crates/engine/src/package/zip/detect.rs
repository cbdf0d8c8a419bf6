//! Tells whether a file is a zip file. One may lie behind a stub, as in a zipapp or a self-extracting program.

use super::ending::Ending;
use crate::codec::Compression;
use crate::host::file_kind::{FileKind, Unread, ZIP_EXTENSIONS, begins_zip, has_extension};
use crate::host::{Host, archives};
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
        FileKind::Text | FileKind::Other | FileKind::Unread(Unread::BehindStub) => {
            matches!(Compression::of(bytes), Compression::None)
                && (has_extension(name, ZIP_EXTENSIONS)
                    || ending().is_some_and(|ending| follows_a_stub(bytes, &ending)))
        }
        FileKind::Package | FileKind::Unread(_) => false,
    }
}

/// Whether a zip file stands by itself. Conda's installers end with a tar file of zip files, and a format that is not known
/// here may hold one among its own records.
fn follows_a_stub(bytes: &[u8], ending: &Ending) -> bool {
    let stub = &bytes[..usize::try_from(ending.origin).unwrap_or(0)];
    !archives::holds_other_than_zip(stub) && (archives::is_text(stub) || ending.record.end == bytes.len())
}

/// A program with device code of its own is no mere stub, and is read as a program.
fn is_appended_to_a_stub(bytes: &[u8], ending: &Ending) -> bool {
    Host::from_bytes(bytes).is_ok_and(|host| {
        let is_appended =
            host.appended().is_some_and(|own| own.range.contains(&(ending.directory.start as u64)));
        is_appended && host.containers.is_empty()
    })
}
