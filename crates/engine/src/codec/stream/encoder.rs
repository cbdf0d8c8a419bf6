//! Cuts a plain stream into parts, compresses those on all threads, and joins the results.
//!
//! Where a part ends depends only on the bytes and their origins. The number of threads decides only how many parts are
//! gathered before they are compressed.

use super::xz_blocks::{self, Block};
use super::{Compression, Format, Sizes};
use crate::base::error::Result;
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::codec::Level;
use std::mem::take;
use std::ops::Range;

/// The most bytes that wait for more parts to be gathered, however many threads there are.
const MAX_BATCH: usize = 96 << 20;
/// Threads wait for the slowest part of a batch, so small parts are gathered several for each thread.
const LEAST_BATCH_PER_THREAD: usize = 8 << 20;
/// An xz block is held in memory until it is known to be unchanged. So one that is longer than this and than a part is
/// compressed again.
const MAX_COPIED_BLOCK: u64 = 64 << 20;

/// Writes a stream with the compression of another. Without compression, it passes the bytes through.
pub struct Encoder(Option<Parts>);

impl Encoder {
    pub fn new(original: &Mapped, level: Level) -> Result<Self> {
        Ok(Self(Compression::of(original).format(level).map(|format| Parts::new(original, format))))
    }

    /// Takes more of the stream, and returns the compressed bytes that are ready. If `plain` is an unchanged copy from the
    /// original's plain stream, `origin` is its offset there.
    pub fn push(&mut self, mut plain: &[u8], mut origin: Option<u64>, work: &Work) -> Result<Vec<u8>> {
        let Some(parts) = &mut self.0 else { return Ok(plain.into()) };
        while !plain.is_empty() {
            let len = parts.add(plain, origin);
            plain = &plain[len..];
            origin = origin.map(|origin| origin + len as u64);
        }
        let per_thread = parts.sizes.part.max(LEAST_BATCH_PER_THREAD);
        if parts.queued_len >= MAX_BATCH.min(work.thread_count().saturating_mul(per_thread)) {
            parts.compress(work)?;
        }
        Ok(take(&mut parts.ready))
    }

    /// Returns the rest of the compressed bytes.
    pub fn finish(self, work: &Work) -> Result<Vec<u8>> {
        let Some(mut parts) = self.0 else { return Ok(Vec::new()) };
        parts.cut_all();
        parts.compress(work)?;
        parts.ready.extend(parts.format.trailer());
        Ok(parts.ready)
    }
}

enum Part {
    /// These bytes of the buffer are to be compressed.
    Plain(Range<usize>),
    /// This block of the original is to be copied.
    Copied(Block),
}

struct Parts {
    format: Box<dyn Format>,
    sizes: Sizes,
    original: Mapped,
    /// The original's blocks, if it is an xz stream.
    blocks: Vec<Block>,
    /// The history, then the bytes of the queued parts, and from `cut_at` on those that are in no part yet.
    buffer: Vec<u8>,
    cut_at: usize,
    /// The origin of the buffer's last bytes, while they are the start of a block that may turn out unchanged.
    held: Range<u64>,
    queue: Vec<Part>,
    queued_len: usize,
    ready: Vec<u8>,
}

impl Parts {
    fn new(original: &Mapped, format: Box<dyn Format>) -> Self {
        Self {
            sizes: format.sizes(),
            ready: format.header(),
            format,
            original: original.clone(),
            blocks: xz_blocks::blocks(original).unwrap_or_default(),
            buffer: Vec::new(),
            cut_at: 0,
            held: 0..0,
            queue: Vec::new(),
            queued_len: 0,
        }
    }

    /// Takes `plain` up to the end of the original's block that it begins in, and returns how much that was.
    fn add(&mut self, plain: &[u8], origin: Option<u64>) -> usize {
        let held = take(&mut self.held);
        let mut len = plain.len();
        let mut unchanged = None;
        if let Some(origin) = origin
            && let Some(block) =
                self.blocks.get(self.blocks.partition_point(|block| block.plain.end <= origin))
        {
            len = (block.plain.end - origin).min(len as u64) as usize;
            let is_intact = origin == block.plain.start || held == (block.plain.start..origin);
            if is_intact && block.record.plain_len <= MAX_COPIED_BLOCK.max(self.sizes.part as u64) {
                self.held = block.plain.start..origin + len as u64;
                unchanged = (self.held == block.plain).then(|| block.clone());
            }
        }
        self.buffer.extend_from_slice(&plain[..len]);
        let held_at = self.buffer.len() - (self.held.end - self.held.start) as usize;
        while held_at - self.cut_at >= self.sizes.part {
            self.cut();
        }
        if let Some(block) = unchanged {
            self.buffer.truncate(held_at);
            self.cut_all();
            self.queued_len += block.stored.len();
            self.queue.push(Part::Copied(block));
        }
        len
    }

    /// Queues the next part.
    fn cut(&mut self) {
        let rest = &self.buffer[self.cut_at..];
        let len = self.format.part_len(&rest[..rest.len().min(self.sizes.part)]);
        self.queue.push(Part::Plain(self.cut_at..self.cut_at + len));
        self.cut_at += len;
        self.queued_len += len;
    }

    fn cut_all(&mut self) {
        while self.cut_at < self.buffer.len() {
            self.cut();
        }
    }

    /// Turns the queued parts into ready bytes.
    fn compress(&mut self, work: &Work) -> Result<()> {
        let queue = take(&mut self.queue);
        let weights = Vec::from_iter(queue.iter().map(|part| match part {
            Part::Plain(_) => self.sizes.memory,
            Part::Copied(block) => block.stored.len(),
        }));
        let compress = |index: usize| match &queue[index] {
            Part::Plain(range) => {
                let history = range.start.min(self.sizes.history);
                self.format.compress(&self.buffer[range.start - history..range.end], history, &work.progress)
            }
            Part::Copied(block) => {
                let stored = &self.original[block.stored.clone()];
                let (header, trailer) = block.framing();
                let stream = [&header, stored, &trailer].concat();
                self.original.release(stored);
                Ok(stream)
            }
        };
        let mut results = Vec::new();
        work.in_order(&weights, compress, |_, compressed| {
            results.push(compressed);
            Ok(())
        })?;
        for (part, compressed) in queue.into_iter().zip(results) {
            let plain = if let Part::Plain(range) = part { &self.buffer[range] } else { &[] };
            self.format.append(plain, &compressed, &mut self.ready)?;
        }
        let unneeded = self.cut_at.saturating_sub(self.sizes.history);
        self.buffer.drain(..unneeded);
        self.cut_at -= unneeded;
        self.queued_len = 0;
        Ok(())
    }
}
