//! Giving pages back, and asking for large ones.

use memmap2::{Mmap, MmapMut, UncheckedAdvice};
use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

/// Stops part of a map from counting toward this process's memory. It stays readable.
pub fn release_pages(map: &Mmap, range: Range<usize>) {
    // SAFETY: an `Mmap` here is a shared, read-only map of a file, so dropped pages come back with the same
    // content. The range is cut to the map. A failure only leaves them resident.
    let _ = unsafe {
        map.unchecked_advise_range(
            UncheckedAdvice::DontNeed,
            range.start,
            range.end.min(map.len()) - range.start,
        )
    };
}

/// The kernel may decline, and macOS has no such call.
pub fn prefer_huge_pages(_map: &MmapMut) {
    #[cfg(target_os = "linux")]
    let _ = _map.advise(memmap2::Advice::HugePage);
}

/// Puts a private map of `file` over `range` in `map`, with zeros up to the end of the last page. It returns `false`, and
/// does nothing, unless the range starts on a page and `align`, to which the caller pads it, is whole pages.
///
/// # Safety
///
/// Nothing may write to the file, or cut it short, for as long as `map` lives. After an error, `map` must only be dropped.
pub unsafe fn map_file_into(
    map: &mut MmapMut,
    range: Range<usize>,
    align: usize,
    file: &File,
) -> io::Result<bool> {
    // SAFETY: it only reads a setting.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    if range.is_empty() || !align.is_multiple_of(page) || !range.start.is_multiple_of(page) {
        return Ok(false);
    }
    let place = &mut map[range];
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_FIXED);
    // SAFETY: the pages belong to `map`, which nothing else borrows, and which unmaps them. They stay readable and
    // writable, and the caller promises that their content holds.
    let mapped =
        unsafe { libc::mmap(place.as_mut_ptr().cast(), place.len(), protection, flags, file.as_raw_fd(), 0) };
    if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(true) }
}

/// Allocates like `malloc`, with large blocks in huge pages.
pub fn allocate(len: usize) -> *mut c_void {
    const CACHE_LINE: usize = 64;
    const HUGE_PAGE: usize = 2 << 20;
    let alignment = if len < HUGE_PAGE { CACHE_LINE } else { HUGE_PAGE };
    let mut block = null_mut();
    // SAFETY: `block` is a valid place for the result, and either alignment is a power of two.
    if unsafe { libc::posix_memalign(&mut block, alignment, len) } != 0 {
        return null_mut();
    }
    #[cfg(target_os = "linux")]
    if len >= HUGE_PAGE {
        // SAFETY: the range was just allocated, and this advice does not change its content.
        unsafe { libc::madvise(block, len, libc::MADV_HUGEPAGE) };
    }
    block
}
