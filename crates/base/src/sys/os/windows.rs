//! Windows. A file there has no mode but for being read-only, and a new one takes its rights from its directory.

use super::{Extended, Identity, Rights};
use memmap2::{Mmap, MmapMut};
use std::ffi::{OsStr, OsString, c_void};
use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::windows::fs::{FileExt, MetadataExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

/// A backslash is part of a path.
pub const BACKSLASH_ESCAPES: bool = false;

const WRITABLE: u32 = 0o222;
const FILE_WRITE_ATTRIBUTES: u32 = 0x100;
const FILE_READ_ATTRIBUTES: u32 = 0x80;
/// Without this flag, a directory cannot be opened.
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
/// The exit code of a program that Ctrl-C has ended.
const STATUS_CONTROL_C_EXIT: u32 = 0xc000_013a;
/// In any directory and with any extension, these name a device. So do `COM` and `LPT` with a digit.
const DEVICES: [&str; 6] = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"];

#[link(name = "kernel32")]
unsafe extern "system" {
    fn SetConsoleCtrlHandler(handler: extern "system" fn(u32) -> i32, add: i32) -> i32;
    fn VirtualUnlock(address: *const c_void, len: usize) -> i32;
}

/// Windows spells names in Unicode, so the bytes are taken for UTF-8.
pub fn name_from(bytes: &[u8]) -> OsString {
    String::from_utf8_lossy(bytes).into_owned().into()
}

pub fn is_ordinary_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_uppercase();
    let stem = name.split('.').next().unwrap_or_default().trim_end();
    let is_port =
        matches!(stem.as_bytes(), [b'C', b'O', b'M', b'0'..=b'9'] | [b'L', b'P', b'T', b'0'..=b'9']);
    // A colon names a stream of a file, and dots and spaces at the end are dropped.
    !DEVICES.contains(&stem) && !is_port && !name.contains(':') && !name.ends_with(['.', ' '])
}

pub fn advice(_: &io::Error) -> &'static str {
    ""
}

pub fn release_pages(map: &Mmap, range: Range<usize>) {
    let part = &map[range.start..range.end.min(map.len())];
    // SAFETY: the range is inside the map. For pages that are not locked, this only takes them out of the
    // working set.
    unsafe { VirtualUnlock(part.as_ptr().cast(), part.len()) };
}

pub fn prefer_huge_pages(_: &MmapMut) {}

/// # Safety
///
/// It does nothing here.
pub unsafe fn map_file_into(_: &mut MmapMut, _: Range<usize>, _: usize, _: &File) -> io::Result<bool> {
    Ok(false)
}

pub fn allocate(len: usize) -> *mut c_void {
    // SAFETY: any length may be asked for.
    unsafe { libc::malloc(len) }
}

pub fn identity(_: &Metadata) -> Option<Identity> {
    None
}

pub fn name_count(_: &Metadata) -> u64 {
    1
}

pub fn last_change(metadata: &Metadata) -> i128 {
    i128::from(metadata.last_write_time()) * 100
}

pub fn rights(metadata: &Metadata) -> Rights {
    let mode = if metadata.permissions().readonly() { 0o444 } else { 0o444 | WRITABLE };
    Rights { user: 0, group: 0, mode }
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(mode & WRITABLE == 0);
    file.set_permissions(permissions)
}

pub fn give_away(_: &File, _: Option<u32>, _: Option<u32>) -> bool {
    true
}

pub fn extended_attributes(_: &Path) -> io::Result<Vec<Extended>> {
    Ok(Vec::new())
}

pub fn set_extended(_: &File, _: &[u8], _: &[u8]) -> bool {
    false
}

pub fn write_at(file: &File, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let count @ 1.. = file.seek_write(bytes, offset)? else {
            return Err(io::ErrorKind::WriteZero.into());
        };
        bytes = &bytes[count..];
        offset += count as u64;
    }
    Ok(())
}

pub fn read_at(file: &File, mut offset: u64, mut bytes: &mut [u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let count @ 1.. = file.seek_read(bytes, offset)? else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        bytes = &mut bytes[count..];
        offset += count as u64;
    }
    Ok(())
}

pub fn new_file(_: u32) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    options
}

pub fn create_unnamed(_: &Path, _: u32) -> Option<File> {
    None
}

pub fn link_unnamed(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The temporary directory is the user's own.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir(path)
}

pub fn open_folder(path: &Path) -> io::Result<File> {
    let access = FILE_READ_ATTRIBUTES | FILE_WRITE_ATTRIBUTES;
    OpenOptions::new().access_mode(access).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

/// Makes `link` lead to `target`.
pub fn symbolic_link(target: &Path, link: &Path) -> io::Result<()> {
    if link.with_file_name(target).is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
}

pub fn set_link_attributes(_: &Path, _: &Metadata) {}

pub fn check_removable(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn most_open_files() -> u64 {
    1 << 16
}

pub fn watch_for_the_end(clean_up: impl FnOnce(&dyn Fn()) + Send + 'static) {
    type CleanUp = Box<dyn FnOnce(&dyn Fn()) + Send>;
    static CLEAN_UP: Mutex<Option<CleanUp>> = Mutex::new(None);
    /// Windows calls this on a thread of its own.
    extern "system" fn handle(_: u32) -> i32 {
        if let Some(clean_up) = CLEAN_UP.lock().unwrap_or_else(PoisonError::into_inner).take() {
            clean_up(&|| std::process::exit(STATUS_CONTROL_C_EXIT.cast_signed()));
        }
        0
    }
    *CLEAN_UP.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(clean_up));
    // SAFETY: the handler has the signature that Windows expects, and lives as long as the program.
    unsafe { SetConsoleCtrlHandler(handle, 1) };
}
