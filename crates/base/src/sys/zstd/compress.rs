//! Writes a frame in steps, with libzstd's own match finders.

use super::checked;
use super::context::{Context, DETERMINISTIC_PREFIX, FORCE_MAX_WINDOW, Settings};
use crate::error::{ErrorKind, Result, fail};
use zstd_sys::ZSTD_EndDirective::{ZSTD_e_continue, ZSTD_e_end, ZSTD_e_flush};
use zstd_sys::ZSTD_cParameter::ZSTD_c_windowLog;
use zstd_sys::{ZSTD_CCtx, ZSTD_inBuffer, ZSTD_outBuffer};

/// With room for any one block, libzstd writes straight into the frame.
const ROOM: usize = 256 << 10;

unsafe extern "C" {
    /// Makes a context forget its repeat offsets. libzstd's own threads begin each part of a frame with this. It is not in
    /// the public header, but `zstd-sys` builds libzstd from source and links it statically.
    fn ZSTD_invalidateRepCodes(context: *mut ZSTD_CCtx);
}

/// Writes one frame that holds all of a source.
pub struct Compressor<'a> {
    context: Context<'a>,
    source: &'a [u8],
    /// How much of the source libzstd has taken.
    position: usize,
    /// False once the frame is complete, or a call has failed.
    is_open: bool,
    /// Whether the end of the source is the end of the frame.
    ends_frame: bool,
}

impl<'a> Compressor<'a> {
    /// Matches may reach into `prefix`, as if it came before `source`.
    pub fn new(prefix: &'a [u8], source: &'a [u8], settings: Settings) -> Result<Self> {
        let context = Context::new(prefix, source.len(), settings)?;
        Ok(Self { context, source, position: 0, is_open: true, ends_frame: true })
    }

    /// Compresses `bytes[start..]` as one part of a frame with the given window, in which `bytes[..start]` comes just before.
    /// It writes a header, to be dropped, and then blocks that can follow any others and of which none is the last.
    pub fn for_part(bytes: &'a [u8], start: usize, window_log: u32, settings: Settings) -> Result<Self> {
        let (prefix, source) = bytes.split_at(start);
        let mut compressor = Self { ends_frame: false, ..Self::new(prefix, source, settings)? };
        compressor.context.set(ZSTD_c_windowLog, window_log as i32)?;
        compressor.context.set(FORCE_MAX_WINDOW, 1)?;
        // Repeat offsets can only be forgotten if libzstd sees the prefix and the source as one buffer.
        compressor.context.set(DETERMINISTIC_PREFIX, 0)?;
        if start > 0 {
            // This applies the settings and loads the prefix.
            compressor.advance(0, true, &mut Vec::new())?;
            // SAFETY: the context is live and has begun a frame, and its prefix lies just before its source.
            unsafe { ZSTD_invalidateRepCodes(compressor.context.as_ptr()) };
        }
        Ok(compressor)
    }

    /// Compresses the source up to `end`, and appends what is ready to `frame`.
    /// With `cut`, a block ends exactly there. The end of the source ends the frame.
    ///
    /// It fails if `end` is before the last one or past the source, and after any failure.
    pub fn advance(&mut self, end: usize, cut: bool, frame: &mut Vec<u8>) -> Result<()> {
        // It opens again only on success, so that no early return can leave it open.
        if !std::mem::replace(&mut self.is_open, false) {
            fail!(Request, "the zstd frame has ended or failed");
        }
        if !(self.position..=self.source.len()).contains(&end) {
            fail!(Request, "byte {end} is not in what is left to compress");
        }
        let directive = if end == self.source.len() && self.ends_frame {
            ZSTD_e_end
        } else if cut {
            ZSTD_e_flush
        } else {
            ZSTD_e_continue
        };
        let mut input = ZSTD_inBuffer { src: self.source.as_ptr().cast(), size: end, pos: self.position };
        loop {
            frame.reserve(ROOM);
            let mut output =
                ZSTD_outBuffer { dst: frame.as_mut_ptr().cast(), size: frame.capacity(), pos: frame.len() };
            // SAFETY: no call on the context has failed. The input is a start of the same unchanged
            // slice on every call, never shorter than before, and outlives the context. The output is
            // the vector's allocation, which libzstd does not keep.
            let code = unsafe {
                zstd_sys::ZSTD_compressStream2(self.context.as_ptr(), &mut output, &mut input, directive)
            };
            let unwritten = checked(code, ErrorKind::Io)?;
            // SAFETY: libzstd wrote the bytes up to `pos`, which is within the capacity.
            unsafe { frame.set_len(output.pos) };
            if input.pos == end && (unwritten == 0 || directive == ZSTD_e_continue) {
                break;
            }
        }
        self.position = end;
        self.is_open = directive != ZSTD_e_end;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::zstd::{LongDistance, Search};

    const SOURCE: &[u8] = b"one source, one source, one source, and its end";
    const SETTINGS: Settings =
        Settings { search: Search::of_level(3), long_distance: LongDistance::Off, checksum: true };

    /// What a new compressor says to each of `ends` in turn, and the frame that it leaves.
    fn advance_to(ends: &[usize]) -> (Vec<bool>, Vec<u8>) {
        let mut compressor = Compressor::new(&[], SOURCE, SETTINGS).unwrap();
        let mut frame = Vec::new();
        let accepted = ends.iter().map(|&end| compressor.advance(end, true, &mut frame).is_ok()).collect();
        (accepted, frame)
    }

    #[test]
    fn nothing_follows_the_end_of_the_frame() {
        let (accepted, frame) = advance_to(&[10, 10, SOURCE.len(), SOURCE.len()]);
        assert_eq!(accepted, [true, true, true, false]);
        assert_eq!(zstd_safe::find_frame_compressed_size(&frame), Ok(frame.len()));
        let mut plain = [0; SOURCE.len()];
        zstd_safe::decompress(&mut plain[..], &frame).unwrap();
        assert_eq!(plain, SOURCE);
    }

    #[test]
    fn a_wrong_end_fails_and_so_does_every_later_call() {
        for wrong in [9, SOURCE.len() + 1] {
            assert_eq!(advance_to(&[10, wrong, SOURCE.len()]).0, [true, false, false]);
        }
    }
}
