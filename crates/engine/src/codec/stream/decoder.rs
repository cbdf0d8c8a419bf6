//! Reads a compressed stream piece by piece. The blocks of an xz stream are decoded side by side.

use super::Compression;
use super::xz_blocks::{self, Block};
use crate::base::error::{Error, ErrorKind, Result, fail};
use crate::base::sys::map::{CHUNK, Mapped};
use crate::base::work::Work;
use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use liblzma::bufread::XzDecoder;
use std::collections::VecDeque;
use std::io::{self, BufRead, Cursor, Read};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

/// No decoder is given a larger window.
const MAX_WINDOW_LOG: u32 = 30;
const PIECE: usize = 256 << 10;
/// A piece that is decoded ahead cannot end where the reader wants. A short one says more exactly what each file takes.
const PIECE_AHEAD: usize = 16 << 10;
/// The most that is decoded ahead in one xz block, and the most blocks that are open at once.
const MAX_AHEAD: usize = 24 << 20;
const MAX_OPEN_BLOCKS: usize = 6;

pub struct Decoder {
    input: Mapped,
    compression: Compression,
    /// The sections that are being read, in order. The pool's tasks each lock one.
    open: VecDeque<Mutex<Section>>,
    /// The xz blocks that come after them.
    unopened: std::vec::IntoIter<Block>,
    position: usize,
}

impl Decoder {
    pub fn new(input: &Mapped) -> Result<Self> {
        let compression = Compression::of(input);
        if let Compression::Xz { window, .. } | Compression::Zstd { window, .. } = compression
            && window > 1 << MAX_WINDOW_LOG
        {
            fail!(Limit, "its compression has a window of more than 1 GiB");
        }
        let blocks = xz_blocks::blocks(input).unwrap_or_default();
        let mut open = VecDeque::new();
        if blocks.is_empty() {
            open.push_back(Section::new(&compression, input, None)?.into());
        }
        Ok(Self { input: input.clone(), compression, open, unopened: blocks.into_iter(), position: 0 })
    }

    /// The next plain bytes, or `None` at the end, once the checksums have matched. Where it can, it stops after the
    /// `wanted` bytes, so that `position` is exact there.
    pub fn next(&mut self, wanted: usize, work: &Work) -> Result<Option<Vec<u8>>> {
        loop {
            work.progress.check()?;
            let Some(first) = self.open.front_mut() else {
                if self.unopened.len() == 0 {
                    self.position = self.input.len();
                    return Ok(None);
                }
                self.decode(wanted, work)?;
                continue;
            };
            let first = first.get_mut().unwrap_or_else(PoisonError::into_inner);
            if let Some(piece) = first.pieces.pop_front() {
                self.position = piece.position;
                return Ok(Some(piece.plain));
            }
            match &first.outcome {
                Some(Ok(())) => drop(self.open.pop_front()),
                Some(Err(error)) => return Err(error.clone()),
                None => self.decode(wanted, work)?,
            }
        }
    }

    /// How many compressed bytes the plain bytes so far have taken.
    pub fn position(&self) -> u64 {
        self.position as u64
    }

    /// Decodes at least one more piece of the first section, or finds its end.
    fn decode(&mut self, wanted: usize, work: &Work) -> Result<()> {
        // The first piece may be read only to see what the file is.
        let is_start = self.position == 0;
        let most_open = if is_start { 1 } else { work.thread_count().min(MAX_OPEN_BLOCKS) };
        for block in self.unopened.by_ref().take(most_open.saturating_sub(self.open.len())) {
            self.open.push_back(Section::new(&self.compression, &self.input, Some(&block))?.into());
        }
        let section = |index: usize| self.open[index].lock().unwrap_or_else(PoisonError::into_inner);
        if self.open.len() == 1 {
            section(0).decode_piece(wanted.clamp(1, PIECE));
            return Ok(());
        }
        let decode_ahead = |index| {
            let mut section = section(index);
            while section.outcome.is_none() && section.pieces.len() <= MAX_AHEAD / PIECE_AHEAD {
                section.decode_piece(PIECE_AHEAD);
            }
            Ok(())
        };
        // A window takes no more memory than has been decoded into it.
        work.in_order(&vec![2 * MAX_AHEAD; self.open.len()], decode_ahead, |_, ()| Ok(()))
    }
}

struct Piece {
    plain: Vec<u8>,
    /// How far the input had been read at its end.
    position: usize,
}

/// What one thread decodes from start to end: an xz block, or else the whole input.
struct Section {
    decoder: Box<dyn Read + Send>,
    position: Arc<AtomicUsize>,
    pieces: VecDeque<Piece>,
    /// How it ends after those pieces, once that is known.
    outcome: Option<Result<()>>,
}

impl Section {
    fn new(compression: &Compression, input: &Mapped, block: Option<&Block>) -> Result<Self> {
        let stored = block.map_or(0..input.len(), |block| block.stored.clone());
        let position = Arc::new(AtomicUsize::new(stored.start));
        let source =
            Source { input: input.part(0..stored.end), position: position.clone(), released: stored.start };
        // As a stream of its own, a block is checked against its record in the index.
        let (header, trailer) = block.map(Block::framing).unwrap_or_default();
        let decoder = compression.decoder(Cursor::new(header).chain(source).chain(Cursor::new(trailer)))?;
        Ok(Self { decoder, position, pieces: VecDeque::new(), outcome: None })
    }

    fn decode_piece(&mut self, len: usize) {
        let mut plain = vec![0; len];
        let mut filled = 0;
        while filled < len && self.outcome.is_none() {
            match self.decoder.read(&mut plain[filled..]) {
                Ok(0) => self.outcome = Some(Ok(())),
                Ok(count) => filled += count,
                // The input is read from memory, so no error is the system's.
                Err(error) => self.outcome = Some(Err(Error::new(ErrorKind::Damaged, error))),
            }
        }
        plain.truncate(filled);
        if filled > 0 {
            self.pieces.push_back(Piece { plain, position: self.position.load(Relaxed) });
        }
    }
}

impl Compression {
    /// Each decoder goes on through streams that follow each other, and checks their checksums.
    fn decoder(&self, source: impl BufRead + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        use liblzma::stream::{CONCATENATED, Stream};
        Ok(match self {
            Self::None => Box::new(source),
            Self::Gzip { .. } => Box::new(Padded::new(source, GzDecoder::new, GzDecoder::into_inner)),
            Self::Xz { .. } => {
                let stream = Stream::new_stream_decoder(2 << MAX_WINDOW_LOG, CONCATENATED)?;
                Box::new(XzDecoder::new_stream(source, stream))
            }
            Self::Zstd { .. } => {
                let mut decoder = zstd::Decoder::with_buffer(source)?;
                decoder.window_log_max(MAX_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Bzip2 { .. } => Box::new(Padded::new(source, BzDecoder::new, BzDecoder::into_inner)),
        })
    }
}

/// Reads the input, shows how far it has come, and releases the pages that it has passed.
struct Source {
    input: Mapped,
    position: Arc<AtomicUsize>,
    released: usize,
}

impl BufRead for Source {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let rest = &self.input[self.position.load(Relaxed)..];
        Ok(&rest[..rest.len().min(CHUNK)])
    }

    fn consume(&mut self, count: usize) {
        let position = self.position.fetch_add(count, Relaxed) + count;
        if position - self.released >= CHUNK || position == self.input.len() {
            self.input.release(&self.input[self.released..position]);
            self.released = position;
        }
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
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
