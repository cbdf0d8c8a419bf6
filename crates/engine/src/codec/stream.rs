//! The compression of a whole tar file, which a new one is given again.
//!
//! A stream does not name its level. Its window hints at that, and is kept, so that unpacking takes no more memory.

use super::{DEFLATE_END, DEFLATE_PART, Level, MEMORY_FOR_PART, deflate_part};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use bzip2::bufread::BzDecoder;
use bzip2::write::BzEncoder;
use flate2::bufread::GzDecoder;
use kernpress_format::Cursor;
use kernpress_format::zstd::FrameHeader;
use liblzma::stream::{self as xz, Check};
use liblzma::write::XzEncoder;
use std::io::{self, BufRead, Read, Write};
use std::mem::take;

/// No decoder is given a larger window.
const MAX_WINDOW_LOG: u32 = 30;
/// The largest windows that are written: those of `xz -9` and `zstd -22`.
const MAX_XZ_WINDOW: u64 = 64 << 20;
const MAX_ZSTD_WINDOW_LOG: u32 = 27;
/// Both have this window from their thorough levels on: xz from 5, and zstd from 17.
const THOROUGH_WINDOW: u64 = 8 << 20;
/// That of zstd's default level.
const USUAL_ZSTD_WINDOW: u64 = 2 << 20;

/// A gzip header has these fixed fields, of which one has flags. See RFC 1952.
const GZIP_FIXED_LEN: usize = 10;
const GZIP_FLAGS_AT: usize = 3;
/// An xz stream names its checksum here. Its first block's header follows, and has the length in its first byte.
/// See <https://tukaani.org/xz/xz-file-format.txt>.
const XZ_CHECK_AT: usize = 7;
const XZ_BLOCK_AT: usize = 12;
/// In that header, the number of the LZMA2 filter and the length of its one setting: the window.
const LZMA2_FILTER: &[u8] = &[0x21, 1];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip {
        header: Vec<u8>,
    },
    Xz {
        window: u64,
        check: u8,
    },
    /// `is_whole` says that the window is the content's size, and so hints at nothing.
    Zstd {
        window: u64,
        is_whole: bool,
    },
    Bzip2 {
        level: u32,
    },
}

impl Compression {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0x1f, 0x8b, ..] => Self::Gzip { header: gzip_header(bytes) },
            [0xfd, b'7', b'z', b'X', b'Z', 0, _, _, ..] => {
                Self::Xz { window: xz_window(bytes).unwrap_or(THOROUGH_WINDOW), check: bytes[XZ_CHECK_AT] }
            }
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                let frame = FrameHeader::read(&mut Cursor::new(bytes)).ok().flatten();
                let window = frame.as_ref().map_or(USUAL_ZSTD_WINDOW, |frame| frame.window);
                Self::Zstd { window, is_whole: frame.is_some_and(|frame| frame.content_size == Some(window)) }
            }
            &[b'B', b'Z', b'h', digit @ b'1'..=b'9', ..] => Self::Bzip2 { level: (digit - b'0').into() },
            _ => Self::None,
        }
    }

    /// Each decoder goes on through streams that follow each other, and checks their checksums.
    pub fn decoder(&self, source: impl BufRead + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::None => Box::new(source),
            Self::Gzip { .. } => Box::new(Padded::new(source, GzDecoder::new, GzDecoder::into_inner)),
            Self::Xz { .. } => {
                let stream = xz::Stream::new_stream_decoder(2 << MAX_WINDOW_LOG, xz::CONCATENATED)?;
                Box::new(liblzma::bufread::XzDecoder::new_stream(source, stream))
            }
            Self::Zstd { .. } => {
                let mut decoder = zstd::Decoder::with_buffer(source)?;
                decoder.window_log_max(MAX_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Bzip2 { .. } => Box::new(Padded::new(source, BzDecoder::new, BzDecoder::into_inner)),
        })
    }

    fn encoder(&self, level: Level) -> io::Result<Format> {
        let is_best = level >= Level::BEST;
        Ok(match *self {
            Self::None => Format::None(Vec::new()),
            Self::Gzip { ref header } => Format::Gzip(Gzip {
                level,
                pending: Vec::new(),
                crc: flate2::Crc::new(),
                ready: header.clone(),
            }),
            Self::Xz { window, check } => {
                let mut options =
                    xz::LzmaOptions::new_preset(if is_best || window >= THOROUGH_WINDOW { 6 } else { 3 })?;
                options.dict_size(window.min(MAX_XZ_WINDOW) as u32);
                let known = [Check::None, Check::Crc32, Check::Sha256]
                    .into_iter()
                    .find(|&known| known as u8 == check);
                let stream = xz::Stream::new_stream_encoder(
                    xz::Filters::new().lzma2(&options),
                    known.unwrap_or(Check::Crc64),
                )?;
                Format::Xz(XzEncoder::new_stream(Vec::new(), stream))
            }
            Self::Zstd { window, is_whole } => {
                let is_thorough = is_best || is_whole || window >= THOROUGH_WINDOW;
                let mut encoder = zstd::Encoder::new(Vec::new(), if is_thorough { 19 } else { 9 })?;
                let log = window.max(USUAL_ZSTD_WINDOW).next_power_of_two().ilog2().min(MAX_ZSTD_WINDOW_LOG);
                encoder.window_log(log)?;
                encoder.long_distance_matching(1 << log > THOROUGH_WINDOW)?;
                encoder.include_checksum(true)?;
                Format::Zstd(encoder)
            }
            Self::Bzip2 { level } => {
                Format::Bzip2(BzEncoder::new(Vec::new(), bzip2::Compression::new(level)))
            }
        })
    }
}

/// Reads streams that follow each other, and passes over the zeros with which bsdtar pads the last.
struct Padded<S, D> {
    decoder: Option<D>,
    begin: fn(S) -> D,
    end: fn(D) -> S,
}

impl<S, D> Padded<S, D> {
    fn new(source: S, begin: fn(S) -> D, end: fn(D) -> S) -> Self {
        Self { decoder: Some(begin(source)), begin, end }
    }
}

impl<S: BufRead, D: Read> Read for Padded<S, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut decoder) = self.decoder.take() {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                self.decoder = Some(decoder);
                return Ok(count);
            }
            let mut source = (self.end)(decoder);
            while let zeros @ 1.. = source.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
                source.consume(zeros);
            }
            if !source.fill_buf()?.is_empty() {
                self.decoder = Some((self.begin)(source));
            }
        }
        Ok(0)
    }
}

/// The header, with its name and date. An extra field may describe the old stream, so then only the fixed part stays.
fn gzip_header(bytes: &[u8]) -> Vec<u8> {
    let decoder = GzDecoder::new(bytes);
    if decoder.header().is_some_and(|header| header.extra().is_none()) {
        return bytes[..bytes.len() - decoder.get_ref().len()].into();
    }
    let mut fixed = Vec::from_iter(bytes.iter().copied().chain([0; GZIP_FIXED_LEN]).take(GZIP_FIXED_LEN));
    fixed[GZIP_FLAGS_AT] = 0;
    fixed
}

fn xz_window(bytes: &[u8]) -> Option<u64> {
    let block = bytes.get(XZ_BLOCK_AT..)?;
    // This leaves out the header's checksum.
    let header = block.get(..4 * usize::from(*block.first()?))?;
    let setting = *header.get(memchr::memmem::rfind(header, LZMA2_FILTER)? + LZMA2_FILTER.len())?;
    (setting <= 40).then(|| (2 | u64::from(setting) & 1) << (setting / 2 + 11))
}

enum Format {
    None(Vec<u8>),
    Gzip(Gzip),
    Xz(XzEncoder<Vec<u8>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
    Bzip2(BzEncoder<Vec<u8>>),
}

impl Format {
    /// Takes more of the stream, and returns the bytes that are ready.
    pub fn push(&mut self, plain: &[u8], work: &Work) -> Result<Vec<u8>> {
        let ready = match self {
            Self::None(ready) => ready.write_all(plain).map(|()| ready),
            Self::Gzip(gzip) => Ok(gzip.push(plain, work)?),
            Self::Xz(encoder) => encoder.write_all(plain).map(|()| encoder.get_mut()),
            Self::Zstd(encoder) => encoder.write_all(plain).map(|()| encoder.get_mut()),
            Self::Bzip2(encoder) => encoder.write_all(plain).map(|()| encoder.get_mut()),
        };
        ready.map(take).map_err(|error| Error::new(ErrorKind::Io, error))
    }

    /// Returns the rest.
    pub fn finish(self, work: &Work) -> Result<Vec<u8>> {
        Ok(match self {
            Self::None(ready) => ready,
            Self::Gzip(mut gzip) => {
                gzip.deflate(gzip.pending.len(), work)?;
                [
                    &gzip.ready[..],
                    &DEFLATE_END,
                    &gzip.crc.sum().to_le_bytes(),
                    &gzip.crc.amount().to_le_bytes(),
                ]
                .concat()
            }
            Self::Xz(encoder) => encoder.finish()?,
            Self::Zstd(encoder) => encoder.finish()?,
            Self::Bzip2(encoder) => encoder.finish()?,
        })
    }
}

/// Gathers a part for each thread. The parts' bounds do not depend on how many that is.
pub struct Gzip {
    level: Level,
    pending: Vec<u8>,
    crc: flate2::Crc,
    ready: Vec<u8>,
}

impl Gzip {
    fn push(&mut self, plain: &[u8], work: &Work) -> Result<&mut Vec<u8>> {
        const MOST_PARTS: usize = 16;
        self.crc.update(plain);
        self.pending.extend_from_slice(plain);
        let batch = work.thread_count().min(MOST_PARTS) * DEFLATE_PART;
        if self.pending.len() >= batch {
            self.deflate(self.pending.len() / batch * batch, work)?;
        }
        Ok(&mut self.ready)
    }

    /// Deflates the first `len` of the pending bytes.
    fn deflate(&mut self, len: usize, work: &Work) -> Result<()> {
        let parts = Vec::from_iter(self.pending[..len].chunks(DEFLATE_PART));
        let (level, ready) = (self.level, &mut self.ready);
        work.in_order(
            &vec![MEMORY_FOR_PART; parts.len()],
            |at| deflate_part(parts[at], level),
            |_, blocks| {
                ready.extend(blocks);
                Ok(())
            },
        )?;
        self.pending.drain(..len);
        Ok(())
    }
}

/// Writes a stream with the compression of another.
pub struct Encoder(Format);

impl Encoder {
    pub fn new(original: &Mapped, level: Level) -> Result<Self> {
        Ok(Self(Compression::of(original).encoder(level)?))
    }

    /// Takes more of the stream, and returns the compressed bytes that are ready. `origin` is where `plain` lies in the
    /// original's plain stream, if it is an unchanged copy from there.
    pub fn push(&mut self, plain: &[u8], _origin: Option<u64>, work: &Work) -> Result<Vec<u8>> {
        self.0.push(plain, work)
    }

    /// Returns the rest.
    pub fn finish(self, work: &Work) -> Result<Vec<u8>> {
        self.0.finish(work)
    }
}

#[allow(dead_code)]
impl Compression {
    /// What an [`Encoder`] makes of a sample.
    pub fn compressed_len(&self, sample: &[u8], level: Level) -> Result<usize> {
        let (mut format, work) = (self.encoder(level)?, Work::default());
        Ok(format.push(sample, &work)?.len() + format.finish(&work)?.len())
    }
}

/// Reads a compressed stream, piece by piece.
#[allow(dead_code)]
pub struct Decoder {
    decoder: Box<dyn Read + Send>,
    position: std::sync::Arc<std::sync::atomic::AtomicU64>,
}

struct Source(Mapped, std::sync::Arc<std::sync::atomic::AtomicU64>);

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use std::sync::atomic::Ordering::Relaxed;
        let rest = &self.0[self.1.load(Relaxed) as usize..];
        let len = (&mut &*rest).read(buffer)?;
        self.1.fetch_add(len as u64, Relaxed);
        Ok(len)
    }
}

#[allow(dead_code)]
impl Decoder {
    pub fn new(input: &Mapped) -> Result<Self> {
        let position = std::sync::Arc::default();
        let source = io::BufReader::new(Source(input.clone(), std::sync::Arc::clone(&position)));
        Ok(Self { decoder: Compression::of(input).decoder(source)?, position })
    }

    /// The next plain bytes, or `None` at the end, once the checksums have matched.
    pub fn next(&mut self, work: &Work) -> Result<Option<Vec<u8>>> {
        work.progress.check()?;
        let mut piece = Vec::new();
        let read = self.decoder.by_ref().take(256 << 10).read_to_end(&mut piece);
        Ok((read.map_err(|error| Error::new(ErrorKind::Damaged, error))? > 0).then_some(piece))
    }

    /// How many compressed bytes the plain bytes so far have taken.
    pub fn position(&self) -> u64 {
        self.position.load(std::sync::atomic::Ordering::Relaxed)
    }
}
