//! The loader's C ABI. `include/kernpress.h` documents each function and its rules for pointers.
#![no_std]
#![allow(unsafe_code, missing_docs, clippy::missing_safety_doc)]

extern crate alloc;

#[cfg(feature = "runtime")]
mod runtime;

use alloc::boxed::Box;
use core::alloc::Layout;
use core::ffi::{CStr, c_char, c_int};
use core::{ptr, slice};
use kernpress_loader::{Archive, Entry, Error, Reader};

type Result<T> = core::result::Result<T, Error>;

#[repr(C)]
pub struct CArchive {
    data: *const u8,
    size: usize,
    count: usize,
}

#[repr(C)]
pub struct CEntry {
    index: usize,
    name: *const c_char,
    gpu: *const c_char,
    size: usize,
    kind: c_int,
}

pub struct CReader {
    archive: Archive<'static>,
    reader: Reader<'static>,
}

unsafe fn open(data: *const u8, size: usize) -> Result<Archive<'static>> {
    if data.is_null() {
        return Err(Error::InvalidArgument);
    }
    // SAFETY: the caller keeps these bytes alive and unchanged while it uses the archive.
    Archive::open(unsafe { slice::from_raw_parts(data, size) })
}

/// Opening is as cheap as copying, so the C struct holds only the bytes.
unsafe fn reopen(archive: *const CArchive) -> Result<Archive<'static>> {
    // SAFETY: the caller passes null or a struct that `kernpress_open` filled.
    unsafe {
        archive.as_ref().ok_or(Error::InvalidArgument).and_then(|archive| open(archive.data, archive.size))
    }
}

unsafe fn text<'a>(string: *const c_char) -> Result<&'a str> {
    // SAFETY: the caller passes null or a NUL-terminated string.
    let string = (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) });
    string.and_then(|string| string.to_str().ok()).ok_or(Error::InvalidArgument)
}

/// Stores a result through `out`, and returns its status.
unsafe fn deliver<T>(result: Result<T>, out: *mut T) -> c_int {
    match result {
        _ if out.is_null() => Error::InvalidArgument as c_int,
        // SAFETY: the caller passes a pointer to a `T` that it lets us write.
        Ok(value) => unsafe { (out.write(value), 0).1 },
        Err(error) => error as c_int,
    }
}

/// The loader has checked that a NUL follows both strings in the archive.
fn convert(entry: Entry) -> CEntry {
    let Entry { index, size, .. } = entry;
    CEntry {
        index,
        name: entry.name.as_ptr().cast(),
        gpu: entry.gpu.as_ptr().cast(),
        size,
        kind: entry.kind as c_int,
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernpress_open(data: *const u8, size: usize, archive: *mut CArchive) -> c_int {
    // SAFETY: the header's rules for these pointers are the caller's to keep.
    unsafe { deliver(open(data, size).map(|opened| CArchive { data, size, count: opened.len() }), archive) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernpress_entry_at(
    archive: *const CArchive,
    index: usize,
    entry: *mut CEntry,
) -> c_int {
    // SAFETY: the header's rules for these pointers are the caller's to keep.
    unsafe { deliver(reopen(archive).and_then(|archive| archive.entry(index)).map(convert), entry) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernpress_find(
    archive: *const CArchive,
    name: *const c_char,
    entry: *mut CEntry,
) -> c_int {
    // SAFETY: the header's rules for these pointers are the caller's to keep.
    unsafe { deliver(reopen(archive).and_then(|archive| archive.find(text(name)?)).map(convert), entry) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernpress_find_for_gpu(
    archive: *const CArchive,
    name: *const c_char,
    gpu: *const c_char,
    entry: *mut CEntry,
) -> c_int {
    // SAFETY: the header's rules for these pointers are the caller's to keep.
    unsafe {
        let find = |archive: Archive<'static>| {
            archive.find_for_gpu((!name.is_null()).then(|| text(name)).transpose()?, text(gpu)?)
        };
        deliver(reopen(archive).and_then(find).map(convert), entry)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernpress_reader_new(archive: *const CArchive) -> *mut CReader {
    // SAFETY: the header's rules for `archive` are the caller's to keep. The layout is not empty,
    // and the block is written only if it was allocated. `Box::new` would abort instead.
    unsafe {
        let Ok(archive) = reopen(archive) else { return ptr::null_mut() };
        let block = alloc::alloc::alloc(Layout::new::<CReader>()).cast();
        deliver(Ok(CReader { archive, reader: archive.reader() }), block);
        block
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn kernpress_reader_free(reader: *mut CReader) {
    if !reader.is_null() {
        // SAFETY: it came from the global allocator with this type's layout, and is freed once.
        drop(unsafe { Box::from_raw(reader) });
    }
}

#[unsafe(no_mangle)]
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
        match entry.size {
            0 => reader.read_into(&entry, &mut []),
            size if size > capacity => Err(Error::BufferTooSmall),
            _ if buffer.is_null() => Err(Error::InvalidArgument),
            // SAFETY: the caller lends `capacity` writable bytes. They are cleared first, as a
            // slice must not be uninitialised.
            size => unsafe {
                buffer.write_bytes(0, size);
                reader.read_into(&entry, slice::from_raw_parts_mut(buffer, size))
            },
        }
    };
    read().map_or_else(|error| error as c_int, |()| 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn kernpress_status_text(status: c_int) -> *const c_char {
    use Error::*;
    let errors = [Damaged, Unsupported, NotFound, Ambiguous, BufferTooSmall, OutOfMemory, InvalidArgument];
    let other = if status == 0 { c"success" } else { c"unknown status" };
    errors.into_iter().find(|&error| error as c_int == status).map_or(other, Error::text).as_ptr()
}
