//! Files: their identity and attributes, links, and files with no name.

use crate::sys::os::{Extended, Identity, Rights};
use rustix::fs::{
    Access, AtFlags, CWD, Mode, Timespec, Timestamps, XattrFlags, accessat, fsetxattr, getxattr, linkat,
    listxattr, utimensat,
};
use rustix::io::Errno;
use rustix::process::{Resource, geteuid, getrlimit};
use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{
    DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown,
};
use std::path::Path;

/// Linux allows no longer value of an extended attribute, nor a longer list of names.
const MAX_EXTENDED: usize = 64 << 10;
/// Where a process finds its open files. A file with no name gets one through its link here.
const OPEN_FILES: &str = "/proc/self/fd";

/// It is `None` where the system does not tell, and hard links then pass for files of their own.
pub fn identity(metadata: &Metadata) -> Option<Identity> {
    Some(Identity { device: metadata.dev(), inode: metadata.ino() })
}

/// How many hard links a file has.
pub fn name_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// When a file last changed, in nanoseconds. Unlike the modification time, no program can set this back.
pub fn last_change(metadata: &Metadata) -> i128 {
    i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec())
}

pub fn rights(metadata: &Metadata) -> Rights {
    Rights { user: metadata.uid(), group: metadata.gid(), mode: metadata.mode() }
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// Returns whether that was allowed.
pub fn give_away(file: &File, user: Option<u32>, group: Option<u32>) -> bool {
    fchown(file, user, group).is_ok()
}

pub fn extended_attributes(path: &Path) -> io::Result<Vec<Extended>> {
    let mut names = vec![0; MAX_EXTENDED];
    let len = match listxattr(path, &mut names[..]) {
        Err(Errno::NOTSUP) => 0,
        listed => listed?,
    };
    let mut extended = Vec::new();
    for name in names[..len].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let mut buffer = vec![0; MAX_EXTENDED];
        let value = getxattr(path, name, &mut buffer[..]).ok().map(|len| buffer[..len].to_vec());
        extended.push(Extended { name: name.into(), value });
    }
    Ok(extended)
}

/// Returns whether that was allowed.
pub fn set_extended(file: &File, name: &[u8], value: &[u8]) -> bool {
    fsetxattr(file, name, value, XattrFlags::empty()).is_ok()
}

pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub fn read_at(file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
}

/// How to open a file for reading and writing that gets `mode` if it is new.
pub fn new_file(mode: u32) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(mode);
    options
}

/// A file in `folder` that has no name until `link_unnamed` gives it one. Not every file system has those.
#[cfg(target_os = "linux")]
pub fn create_unnamed(folder: &Path, mode: u32) -> Option<File> {
    static CAN_LINK: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| Path::new(OPEN_FILES).is_dir());
    if *CAN_LINK { new_file(mode).custom_flags(libc::O_TMPFILE).open(folder).ok() } else { None }
}

#[cfg(not(target_os = "linux"))]
pub fn create_unnamed(_: &Path, _: u32) -> Option<File> {
    None
}

pub fn link_unnamed(file: &File, path: &Path) -> io::Result<()> {
    let own = format!("{OPEN_FILES}/{}", file.as_raw_fd());
    Ok(linkat(CWD, own, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// Opens a directory so that its attributes can be set.
pub fn open_folder(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Makes `link` lead to `target`.
pub fn symbolic_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Gives a symbolic link the owner and date in `metadata`. They grant nothing, and only root may give a file away,
/// so a failure does not count.
pub fn set_link_attributes(link: &Path, metadata: &Metadata) {
    let _ = lchown(link, Some(metadata.uid()), Some(metadata.gid()));
    let date = Timespec { tv_sec: metadata.mtime(), tv_nsec: metadata.mtime_nsec() };
    let _ = utimensat(
        CWD,
        link,
        &Timestamps { last_access: date, last_modification: date },
        AtFlags::SYMLINK_NOFOLLOW,
    );
}

pub fn most_open_files() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Fails if removing `path` is seen to be forbidden.
pub fn check_removable(path: &Path) -> io::Result<()> {
    let own = path.symlink_metadata()?;
    let Some(folder) = path.parent() else { return Ok(()) };
    let denial = |path: &Path, access| accessat(CWD, path, access, AtFlags::EACCESS).err();
    // Any other error means that the system cannot tell.
    if let Some(error @ (Errno::ACCESS | Errno::PERM | Errno::ROFS)) =
        denial(folder, Access::WRITE_OK | Access::EXEC_OK)
    {
        return Err(error.into());
    }
    let (user, above) = (geteuid(), folder.metadata()?);
    let is_sticky = Mode::from_raw_mode(above.mode() as _).contains(Mode::SVTX);
    let is_anothers = !user.is_root() && ![own.uid(), above.uid()].contains(&user.as_raw());
    // A file that is only read-only gives another error, and can be removed.
    let is_immutable = !own.is_symlink() && denial(path, Access::WRITE_OK) == Some(Errno::PERM);
    if (is_sticky && is_anothers) || is_immutable {
        return Err(Errno::PERM.into());
    }
    Ok(())
}
