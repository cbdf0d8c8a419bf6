//! Decodes frames into one buffer, a block at a time.

use super::{MAX_WINDOW_LOG, checked};
use crate::error::{ErrorKind, Result, fail};
use std::marker::PhantomData;
use std::ptr::NonNull;
use zstd_sys::{ZSTD_DCtx, ZSTD_dParameter, ZSTD_inBuffer, ZSTD_outBuffer};

/// `ZSTD_d_stableOutBuffer`: the output stays where it is, so it can serve as the window.
const STABLE_OUTPUT: ZSTD_dParameter = ZSTD_dParameter::ZSTD_d_experimentalParam2;

pub struct Decompressor<'a> {
    context: NonNull<ZSTD_DCtx>,
    input: &'a [u8],
    consumed: usize,
    /// The input that the next step wants. It is 0 between frames.
    wanted: usize,
    has_failed: bool,
    /// Raw, since libzstd keeps pointers into the buffer from one call to the next.
    output: ZSTD_outBuffer,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Decompressor<'a> {
    pub fn new(input: &'a [u8], output: &'a mut [u8]) -> Result<Self> {
        // SAFETY: takes no arguments, and returns null or a context that `drop` frees.
        let Some(context) = NonNull::new(unsafe { zstd_sys::ZSTD_createDCtx() }) else {
            fail!(Io, "out of memory");
        };
        let output = ZSTD_outBuffer { dst: output.as_mut_ptr().cast(), size: output.len(), pos: 0 };
        let decompressor =
            Self { context, input, consumed: 0, wanted: 0, has_failed: false, output, borrow: PhantomData };
        // A large window costs nothing here, as it is the output itself.
        let any_window = (ZSTD_dParameter::ZSTD_d_windowLogMax, MAX_WINDOW_LOG as i32);
        for (name, value) in [(STABLE_OUTPUT, 1), any_window] {
            // SAFETY: the context is live, and libzstd checks the value.
            let code = unsafe { zstd_sys::ZSTD_DCtx_setParameter(context.as_ptr(), name, value) };
            checked(code, ErrorKind::Io)?;
        }
        Ok(decompressor)
    }

    /// Decodes one more header or block. Returns false once all frames are complete.
    pub fn step(&mut self) -> Result<bool> {
        if self.has_failed {
            fail!(Damaged, "the zstd data has already failed to decode");
        }
        if self.consumed == self.input.len() {
            if self.wanted > 0 {
                fail!(Damaged, "the zstd data is cut short");
            }
            return Ok(false);
        }
        // libzstd decodes all that it is given, so it gets only what it asked for.
        let end = self.input.len().min(self.consumed + self.wanted.max(1));
        let mut input = ZSTD_inBuffer { src: self.input.as_ptr().cast(), size: end, pos: self.consumed };
        // SAFETY: no call on the context has failed, and the input is a live slice. The output is the
        // same buffer on every call, borrowed for as long as the context lives, and only libzstd
        // writes to it. libzstd itself fails repeated calls that make no progress.
        let code =
            unsafe { zstd_sys::ZSTD_decompressStream(self.context.as_ptr(), &mut self.output, &mut input) };
        let wanted = checked(code, ErrorKind::Damaged);
        self.has_failed = wanted.is_err();
        self.wanted = wanted?;
        self.consumed = input.pos;
        Ok(true)
    }

    /// How much of the input has been read.
    pub fn consumed(&self) -> usize {
        self.consumed
    }

    /// The bytes decoded so far.
    pub fn decoded(&self) -> &[u8] {
        // SAFETY: `pos` is within the borrowed buffer, and no step can run while `self` is borrowed.
        unsafe { std::slice::from_raw_parts(self.output.dst.cast(), self.output.pos) }
    }
}

impl Drop for Decompressor<'_> {
    fn drop(&mut self) {
        // SAFETY: the context is live and is not used again.
        unsafe { zstd_sys::ZSTD_freeDCtx(self.context.as_ptr()) };
    }
}

#[test]
fn no_step_follows_a_failed_one() {
    let mut output = [0; 16];
    let mut decompressor = Decompressor::new(b"this is not a frame", &mut output).unwrap();
    while let Ok(has_more) = decompressor.step() {
        assert!(has_more);
    }
    assert!(decompressor.step().unwrap_err().to_string().contains("already failed"));
}
