//! The loader's C ABI. `include/kernpress.h` declares it, and gives callers the same rules.
//!
//! # Pointers
//!
//! Any pointer may be null, which gives a status. Otherwise it must be aligned, and point to what its
//! type says: a string ends with a NUL, and a [`CArchive`] was filled by [`kernpress_open`] or is zeroed.
//! An archive's bytes must stay alive and unchanged while anything made from them is in use. That is
//! what `'static` stands for here.
#![no_std]
#![allow(unsafe_code)]

extern crate alloc;

#[cfg(any(feature = "ibt", feature = "bti"))]
mod protection;
#[cfg(feature = "runtime")]
mod runtime;
#[cfg(feature = "source")]
pub mod source;

use alloc::boxed::Box;
use core::alloc::Layout;
use core::ffi::{CStr, c_char, c_int};
use core::{ptr, slice};
use kernpress_loader::{Archive, Entry, Error, Reader};

type Result<T> = core::result::Result<T, Error>;

/// `KERNPRESS_OK`. Every other status is the number of an [`Error`].
const OK: c_int = 0;

/// `kernpress_archive`. Opening is as cheap as copying, so it holds only the bytes and each call opens them.
#[repr(C)]
pub struct CArchive {
    data: *const u8,
    size: usize,
    count: usize,
}

/// `kernpress_entry`.
#[repr(C)]
pub struct CEntry {
    index: usize,
    name: *const c_char,
    gpu: *const c_char,
    size: usize,
    kind: c_int,
}

impl CEntry {
    /// The loader has checked that a NUL follows both strings in the archive.
    fn new(entry: Entry) -> Self {
        Self {
            index: entry.index,
            name: entry.name.as_ptr().cast(),
            gpu: entry.gpu.as_ptr().cast(),
            size: entry.size,
            kind: entry.kind as c_int,
        }
    }
}

/// `kernpress_reader`, whose fields C does not see.
pub struct CReader {
    archive: Archive<'static>,
    reader: Reader<'static>,
}

/// Checks the header of the archive at `data`, and fills `archive`.
///
/// # Safety
///
/// See [Pointers](crate#pointers). `data` has `size` bytes.
#[cfg_attr(not(feature = "bti"), unsafe(no_mangle))]
pub unsafe extern "C" fn kernpress_open(data: *const u8, size: usize, archive: *mut CArchive) -> c_int {
    // SAFETY: the caller keeps the rules for `data`.
    let opened = unsafe { open(data, size) };
    let filled = opened.map(|opened| CArchive { data, size, count: opened.len() });
    // SAFETY: the caller keeps the rules for `archive`.
    unsafe { deliver(filled, archive) }
}

/// Fills `entry` with the one at `index`.
///
/// # Safety
///
/// See [Pointers](crate#pointers).
#[cfg_attr(not(feature = "bti"), unsafe(no_mangle))]
pub unsafe extern "C" fn kernpress_entry_at(
    archive: *const CArchive,
    index: usize,
    entry: *mut CEntry,
) -> c_int {
    // SAFETY: the caller keeps the rules for both pointers.
    unsafe { look_up(archive, entry, |archive| archive.entry(index)) }
}

/// Fills `entry` with the first one called `name`.
///
/// # Safety
///
/// See [Pointers](crate#pointers).
#[cfg_attr(not(feature = "bti"), unsafe(no_mangle))]
pub unsafe extern "C" fn kernpress_find(
    archive: *const CArchive,
    name: *const c_char,
    entry: *mut CEntry,
) -> c_int {
    // SAFETY: the caller keeps the rules for all three pointers.
    unsafe { look_up(archive, entry, |archive| archive.find(text(name)?)) }
}

/// Fills `entry` with the one that best serves `gpu`, of those called `name`, or of all if that is null.
///
/// # Safety
///
/// See [Pointers](crate#pointers).
#[cfg_attr(not(feature = "bti"), unsafe(no_mangle))]
pub unsafe extern "C" fn kernpress_find_for_gpu(
    archive: *const CArchive,
    name: *const c_char,
    gpu: *const c_char,
    entry: *mut CEntry,
) -> c_int {
    // SAFETY: the caller keeps the rules for all four pointers.
    unsafe {
        look_up(archive, entry, |archive| {
            let name = if name.is_null() { None } else { Some(text(name)?) };
            archive.find_for_gpu(name, text(gpu)?)
        })
    }
}

/// Fills `indices` with those of all entries, in an order in which one reader decodes each group once.
///
/// # Safety
///
/// See [Pointers](crate#pointers). `indices` has room for `capacity` of them.
#[cfg_attr(not(feature = "bti"), unsafe(no_mangle))]
pub unsafe extern "C" fn kernpress_reading_order(
    archive: *const CArchive,
    indices: *mut usize,
    capacity: usize,
) -> c_int {
    let sort = || {
        // SAFETY: the caller keeps the rules for `archive`.
        let archive = unsafe { reopen(archive) }?;
        // SAFETY: the caller lends room for `capacity` indices for this call.
        let indices = unsafe { borrow_buffer(indices, capacity, archive.len()) }?;
        indices.iter_mut().enumerate().for_each(|(index, place)| *place = index);
        let key = |index: usize| archive.record(index).ok().map(|(entry, _)| archive.reading_key(&entry));
        indices.sort_unstable_by_key(|&index| (key(index), index));
        Ok(())
    };
    status(sort())
}

/// A new reader, or null if the archive is not open or memory has run out.
///
/// # Safety
///
/// See [Pointers](crate#pointers).
#[cfg_attr(not(feature = "bti"), unsafe(no_mangle))]
pub unsafe extern "C" fn kernpress_reader_new(archive: *const CArchive) -> *mut CReader {
    // SAFETY: the caller keeps the rules for `archive`.
    let Ok(archive) = (unsafe { reopen(archive) }) else { return ptr::null_mut() };
    // `Box::new` would abort the caller's program if memory ran out.
    // SAFETY: the layout is not empty.
    let block = unsafe { alloc::alloc::alloc(Layout::new::<CReader>()) }.cast::<CReader>();
    if !block.is_null() {
        // SAFETY: the block was just allocated for this type.
        unsafe { block.write(CReader { archive, reader: archive.reader() }) };
    }
    block
}

/// Frees a reader.
///
/// # Safety
///
/// `reader` is null or came from [`kernpress_reader_new`], and is not used again.
#[cfg_attr(not(feature = "bti"), unsafe(no_mangle))]
pub unsafe extern "C" fn kernpress_reader_free(reader: *mut CReader) {
    if !reader.is_null() {
        // SAFETY: it came from the global allocator with this type's layout, and is freed once.
        drop(unsafe { Box::from_raw(reader) });
    }
}

/// Decodes the entry at `index` into `buffer`.
///
/// # Safety
///
/// See [Pointers](crate#pointers). No other thread is using `reader`, and `buffer` has `capacity` bytes.
#[cfg_attr(not(feature = "bti"), unsafe(no_mangle))]
pub unsafe extern "C" fn kernpress_read(
    reader: *mut CReader,
    index: usize,
    buffer: *mut u8,
    capacity: usize,
) -> c_int {
    let read = || {
        // SAFETY: the caller passes null or a live reader that no other thread is using.
        let CReader { archive, reader } = unsafe { reader.as_mut() }.ok_or(Error::InvalidArgument)?;
        let entry = archive.entry(index)?;
        // SAFETY: the caller lends `capacity` writable bytes for this call.
        let content = unsafe { borrow_buffer(buffer, capacity, entry.size) }?;
        reader.read_into(&entry, content)
    };
    status(read())
}

/// A static description of a status.
#[cfg_attr(not(feature = "bti"), unsafe(no_mangle))]
pub extern "C" fn kernpress_status_text(status: c_int) -> *const c_char {
    use Error::*;
    let errors = [Damaged, Unsupported, NotFound, Ambiguous, BufferTooSmall, OutOfMemory, InvalidArgument];
    let text = match errors.into_iter().find(|&error| error as c_int == status) {
        Some(error) => error.text(),
        None if status == OK => c"success",
        None => c"unknown status",
    };
    text.as_ptr()
}

fn status(result: Result<()>) -> c_int {
    match result {
        Ok(()) => OK,
        Err(error) => error as c_int,
    }
}

/// # Safety
///
/// `data` is null, or `size` bytes that stay alive and unchanged while the archive is in use.
unsafe fn open(data: *const u8, size: usize) -> Result<Archive<'static>> {
    if data.is_null() {
        return Err(Error::InvalidArgument);
    }
    // SAFETY: it is not null, and the caller promises the rest.
    Archive::open(unsafe { slice::from_raw_parts(data, size) })
}

/// # Safety
///
/// `archive` is null, or points to a struct whose `data` and `size` are fit for [`open`].
unsafe fn reopen(archive: *const CArchive) -> Result<Archive<'static>> {
    // SAFETY: the caller promises null or a valid struct.
    let archive = unsafe { archive.as_ref() }.ok_or(Error::InvalidArgument)?;
    // SAFETY: the caller promises that the bytes are still there.
    unsafe { open(archive.data, archive.size) }
}

/// Stores through `out` what `find` finds in the archive, and returns the status.
///
/// # Safety
///
/// `archive` is fit for [`reopen`], and `out` for [`deliver`].
unsafe fn look_up(
    archive: *const CArchive,
    out: *mut CEntry,
    find: impl FnOnce(Archive<'static>) -> Result<Entry<'static>>,
) -> c_int {
    // SAFETY: the caller's promise for `archive`.
    let found = unsafe { reopen(archive) }.and_then(find);
    // SAFETY: the caller's promise for `out`.
    unsafe { deliver(found.map(CEntry::new), out) }
}

/// Stores a result through `out`, and returns its status. An error leaves `out` as it was.
///
/// # Safety
///
/// `out` is null, or points to room for a `T`.
unsafe fn deliver<T>(result: Result<T>, out: *mut T) -> c_int {
    if out.is_null() {
        return Error::InvalidArgument as c_int;
    }
    match result {
        Ok(value) => {
            // SAFETY: it is not null, and the caller promises the rest.
            unsafe { out.write(value) };
            OK
        }
        Err(error) => error as c_int,
    }
}

/// # Safety
///
/// `string` is null, or ends with a NUL and outlives `'a`.
unsafe fn text<'a>(string: *const c_char) -> Result<&'a str> {
    if string.is_null() {
        return Err(Error::InvalidArgument);
    }
    // SAFETY: it is not null, and the caller promises the rest.
    unsafe { CStr::from_ptr(string) }.to_str().or(Err(Error::InvalidArgument))
}

/// The first `len` items of a buffer. If that is none, the buffer may be null, as `malloc(0)` may be.
///
/// # Safety
///
/// `buffer` is null, or room for `capacity` items that nothing else uses during `'a`. `T` is an integer.
unsafe fn borrow_buffer<'a, T>(buffer: *mut T, capacity: usize, len: usize) -> Result<&'a mut [T]> {
    if len == 0 {
        return Ok(&mut []);
    }
    if len > capacity {
        return Err(Error::BufferTooSmall);
    }
    if buffer.is_null() {
        return Err(Error::InvalidArgument);
    }
    // SAFETY: these items are within the buffer. They are cleared first, as a slice must not be
    // uninitialised.
    unsafe {
        buffer.write_bytes(0, len);
        Ok(slice::from_raw_parts_mut(buffer, len))
    }
}
