//! Writes a frame in steps, with libzstd's own match finders.

use super::checked;
use super::context::{Context, Settings};
use crate::error::{ErrorKind, Result, fail};
use zstd_sys::ZSTD_EndDirective::{ZSTD_e_continue, ZSTD_e_end, ZSTD_e_flush};
use zstd_sys::{ZSTD_inBuffer, ZSTD_outBuffer};

/// With room for any one block, libzstd writes straight into the frame.
const ROOM: usize = 256 << 10;

/// Writes one frame that holds all of a source.
pub struct Compressor<'a> {
    context: Context<'a>,
    source: &'a [u8],
    /// How much of the source libzstd has taken.
    position: usize,
    /// False once the frame is complete, or a call has failed.
    is_open: bool,
}

impl<'a> Compressor<'a> {
    /// Matches may reach into `prefix`, as if it came before `source`.
    pub fn new(prefix: &'a [u8], source: &'a [u8], settings: Settings) -> Result<Self> {
        let context = Context::new(prefix, source.len(), settings)?;
        Ok(Self { context, source, position: 0, is_open: true })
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
        let directive = if end == self.source.len() {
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
