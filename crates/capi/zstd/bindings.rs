//! The part of `zstd-safe` that `kernpress-loader` calls, bound to the functions of `decoder.c`.
//!
//! The C library is built with this file in place of that crate, which would link all of Zstandard under its public names.
#![no_std]
#![allow(unsafe_code)]

extern crate alloc;

use alloc::vec::Vec;
use core::ffi::{c_uint, c_void};
use core::marker::PhantomData;
use core::ptr::NonNull;

unsafe extern "C" {
    safe fn kernpress_ZSTD_createDCtx() -> *mut c_void;
    safe fn kernpress_ZSTD_isError(result: usize) -> c_uint;
    fn kernpress_ZSTD_freeDCtx(context: *mut c_void) -> usize;
    fn kernpress_ZSTD_DCtx_refPrefix(context: *mut c_void, prefix: *const u8, size: usize) -> usize;
    fn kernpress_ZSTD_decompressDCtx(
        context: *mut c_void,
        to: *mut u8,
        capacity: usize,
        from: *const u8,
        size: usize,
    ) -> usize;
}

/// A size, or Zstandard's code for an error.
pub type SafeResult = Result<usize, usize>;

fn checked(result: usize) -> SafeResult {
    if kernpress_ZSTD_isError(result) == 0 { Ok(result) } else { Err(result) }
}

/// A decoder, which may borrow a prefix.
pub struct DCtx<'prefix> {
    context: NonNull<c_void>,
    prefix: PhantomData<&'prefix [u8]>,
}

impl<'prefix> DCtx<'prefix> {
    /// Returns `None` if there is no memory.
    pub fn try_create() -> Option<Self> {
        Some(Self { context: NonNull::new(kernpress_ZSTD_createDCtx())?, prefix: PhantomData })
    }

    /// Lets the next frame refer back to `prefix`.
    pub fn ref_prefix(&mut self, prefix: &'prefix [u8]) -> SafeResult {
        // SAFETY: the context is live, and `prefix` outlives it.
        checked(unsafe {
            kernpress_ZSTD_DCtx_refPrefix(self.context.as_ptr(), prefix.as_ptr(), prefix.len())
        })
    }

    /// Replaces the content of `to`, within its capacity.
    pub fn decompress(&mut self, to: &mut Vec<u8>, from: &[u8]) -> SafeResult {
        to.clear();
        // SAFETY: the context is live, and each pointer comes with the size of its allocation.
        let len = checked(unsafe {
            let context = self.context.as_ptr();
            kernpress_ZSTD_decompressDCtx(context, to.as_mut_ptr(), to.capacity(), from.as_ptr(), from.len())
        })?;
        // SAFETY: Zstandard has written that many bytes, which is no more than the capacity.
        unsafe { to.set_len(len) };
        Ok(len)
    }
}

impl Drop for DCtx<'_> {
    fn drop(&mut self) {
        // SAFETY: the context came from `createDCtx`, and nothing uses it after this.
        unsafe { kernpress_ZSTD_freeDCtx(self.context.as_ptr()) };
    }
}
