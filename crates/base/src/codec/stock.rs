//! Writes a bundle with libzstd's own match finders, whose tables are sized to it.

use super::tuning::{Reach, Tuning};
use super::{Level, STEP};
use crate::error::Result;
use crate::sys::map::Buffer;
use crate::sys::zstd::{Compressor, Decompressor};
use crate::work::{Progress, Work};
use memchr::memmem;
use std::collections::BTreeSet;
use std::ops::Range;

/// How often a frame is written again before `forbidden` is taken to be unavoidable.
const ATTEMPTS: usize = 8;
/// A block that comes out with the forbidden bytes is cut into this many.
const SHARDS: usize = 8;

/// A frame without the bytes `forbidden`, or `None` if they fall in its header or checksum.
pub fn compress(
    plain: &[u8],
    starts: &[usize],
    level: Level,
    forbidden: &[u8; 4],
    work: &Work,
) -> Result<Option<Vec<u8>>> {
    let progress = &work.progress;
    let ends = starts.iter().skip(1).copied().chain([plain.len()]);
    let largest = starts.iter().zip(ends).map(|(start, end)| end - start).max().unwrap_or(plain.len());
    let tuning = Tuning::new(level, plain.len(), largest);
    let mut writer = FrameWriter { plain, starts, tuning, progress, cuts: BTreeSet::new(), reported: 0 };
    let mut reach = tuning.reach();
    for _ in 0..ATTEMPTS {
        let frame = match writer.write(reach)? {
            Attempt::Written(frame) => frame,
            Attempt::OutOfReach => {
                reach = Reach::LongDistance;
                continue;
            }
        };
        let hits: Vec<usize> = memmem::find_iter(&frame, forbidden).collect();
        if hits.is_empty() {
            return Ok(Some(frame));
        }
        for block in blocks_at(&frame, plain.len(), &hits, progress)? {
            writer.break_up(block, forbidden);
        }
    }
    Ok(None)
}

enum Attempt {
    Written(Vec<u8>),
    /// It was given up, as the next code object would find no matches in this one.
    OutOfReach,
}

/// Where a code object began, to within a `STEP`.
#[derive(Default)]
struct ObjectStart {
    /// How many code objects had begun by then.
    count: usize,
    in_plain: usize,
    in_frame: usize,
}

struct FrameWriter<'a> {
    plain: &'a [u8],
    /// The sorted offsets of the code objects.
    starts: &'a [usize],
    tuning: Tuning,
    progress: &'a Progress,
    /// Offsets at which a block must end.
    cuts: BTreeSet<usize>,
    /// The furthest that any attempt has got. Progress counts each byte once.
    reported: usize,
}

impl FrameWriter<'_> {
    fn write(&mut self, reach: Reach) -> Result<Attempt> {
        let mut compressor = Compressor::new(&[], self.plain, self.tuning.settings(reach))?;
        let mut frame = Vec::new();
        let mut position = 0;
        let mut object = ObjectStart::default();
        loop {
            self.progress.check()?;
            let next_cut = self.cuts.range(position + 1..).next().copied();
            position = (position + STEP).min(next_cut.unwrap_or(usize::MAX)).min(self.plain.len());
            compressor.advance(position, next_cut == Some(position), &mut frame)?;
            self.progress.advance(position.saturating_sub(self.reported));
            self.reported = self.reported.max(position);
            if position == self.plain.len() {
                return Ok(Attempt::Written(frame));
            }

            if let Reach::HashTable { memory } = reach {
                let read = position - object.in_plain;
                let written = frame.len() - object.in_frame;
                // libzstd skips most of what barely compresses, so the table never learns it.
                let barely_compresses = read >= STEP && written > read / 2;
                if written > memory || barely_compresses {
                    return Ok(Attempt::OutOfReach);
                }
            }
            let count = self.starts.partition_point(|&start| start < position);
            if count != object.count {
                object = ObjectStart { count, in_plain: position, in_frame: frame.len() };
            }
        }
    }

    /// Cuts a block up, so that it comes out as other bytes.
    fn break_up(&mut self, block: Range<usize>, forbidden: &[u8; 4]) {
        // Where the source has the forbidden bytes, even across an end of the block, a block header
        // will split them.
        let overhang = forbidden.len() - 1;
        let start = block.start.saturating_sub(overhang);
        let around = &self.plain[start..self.plain.len().min(block.end + overhang)];
        self.cuts.extend(memmem::find_iter(around, forbidden).map(|at| start + at + forbidden.len() / 2));
        // Where they arose by chance, any cut changes them.
        self.cuts.extend((0..=SHARDS).map(|shard| block.start + block.len() * shard / SHARDS));
    }
}

/// The plain range of each block that holds one of the sorted frame offsets `hits`.
fn blocks_at(
    frame: &[u8],
    plain_len: usize,
    mut hits: &[usize],
    progress: &Progress,
) -> Result<Vec<Range<usize>>> {
    let mut buffer = Buffer::new(plain_len)?;
    let mut decompressor = Decompressor::new(frame, &mut buffer)?;
    let mut blocks = Vec::new();
    let mut start = 0;
    while !hits.is_empty() && decompressor.step()? {
        progress.check()?;
        let end = decompressor.decoded().len();
        let passed = hits.partition_point(|&hit| hit < decompressor.consumed());
        // A step that read only a header decodes nothing. Its hits count for the next block.
        if end > start && passed > 0 {
            blocks.push(start..end);
            hits = &hits[passed..];
        }
        start = end;
    }
    Ok(blocks)
}
