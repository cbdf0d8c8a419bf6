//! Goes through a frame as the kernels that execute matches do, and counts what they load and store.
//!
//! Each access to a storage buffer counts in full, so a byte counts as its word, and no cache or merging of
//! neighbours' loads is assumed. Left out are workgroup memory, and the few loads that are the same for a
//! whole workgroup. Lanes that run in one dispatch do not see each other's stores to a buffer.

use crate::parse::{Frame, KNOWN};
use kernpress_gpu::Options;
use std::ops::Range;

const WORD: usize = 4;
const SEQUENCE: usize = 3 * WORD;
const PIECE: usize = 9 * WORD;
/// As in `tiles.wgsl`.
const LANES: usize = 256;
const TILE_BYTES: usize = LANES * WORD;

#[derive(Default)]
pub struct Traffic {
    pub bytes: usize,
}

fn points_from(cell: u32, start: usize) -> bool {
    cell != KNOWN && cell as usize >= start
}

fn cut(whole: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(len).map(move |start| start..whole.end.min(start + len))
}

/// The loads of a binary search through `count` records.
fn search(count: usize) -> usize {
    WORD * count.next_power_of_two().ilog2() as usize
}

impl Traffic {
    pub fn execute(&mut self, frame: &Frame, options: &Options) {
        let mut cells = frame.cells.clone();
        let len = cells.len();
        // Each lane looks for each piece, and loads it.
        self.bytes += frame.block_count * LANES * (search(frame.block_count) + PIECE);
        if len <= options.small_frame_bytes {
            self.take_tiles(frame, &mut cells, 0..len, 1);
            return;
        }
        for slab in cut(0..len, options.slab_bytes) {
            for segment in cut(slab.clone(), options.guesses.segment_bytes) {
                self.bytes += LANES * (search(frame.block_count) + PIECE);
                self.take_tiles(frame, &mut cells, segment, WORD);
            }
            for step in cut(slab, options.guesses.step_bytes) {
                self.pack(&cells, step);
            }
        }
    }

    /// `copy` or `expand`, which store `stored_per_byte` for each byte of the task.
    fn take_tiles(&mut self, frame: &Frame, cells: &mut [u32], task: Range<usize>, stored_per_byte: usize) {
        let first_run = frame.run_ends.partition_point(|&end| end <= task.start);
        let mut position = task.start;
        for runs in frame.run_ends[first_run..].chunks(LANES) {
            // A lane loads its sequence, and two words of the one before.
            self.bytes += runs.len() * (SEQUENCE + 2 * WORD);
            let runs_end = task.end.min(runs[runs.len() - 1]);
            while position < runs_end {
                let base = position - position % WORD;
                let end = runs_end.min(base + TILE_BYTES);
                let written_again = position - base;
                self.bytes += written_again * WORD + (end - base).next_multiple_of(WORD) * stored_per_byte;
                for at in position..end {
                    let cell = cells[at];
                    if cell == KNOWN || (task.start..base).contains(&(cell as usize)) {
                        self.bytes += WORD;
                    }
                    if points_from(cell, task.start) {
                        cells[at] = cells[cell as usize];
                    }
                }
                position = end;
            }
            if position == task.end {
                break;
            }
        }
    }

    /// Each byte's cell is loaded, and followed out of the step. The byte there is loaded, and stored.
    fn pack(&mut self, cells: &[u32], step: Range<usize>) {
        for at in step.clone() {
            let mut cell = cells[at];
            while points_from(cell, step.start) {
                cell = cells[cell as usize];
                self.bytes += WORD;
            }
            self.bytes += WORD + usize::from(cell != KNOWN) * WORD + 1;
        }
    }

    /// That release gave every frame a cell for each byte, and shortened chains in rounds over a whole slab.
    pub fn execute_as_651a65d(&mut self, frame: &Frame) {
        const SLAB_BYTES: usize = 16 << 20;
        const CELLS_PER_LANE: usize = 16;
        let mut cells = frame.cells.clone();
        // In `expand`, each lane looked for its piece and its sequence, and loaded two sequences at each step.
        let searches = search(frame.block_count.min(SLAB_BYTES >> 17))
            + search(frame.run_ends.len() / frame.block_count);
        self.bytes += cells.len() / CELLS_PER_LANE * (searches + PIECE + 2 * SEQUENCE);
        self.bytes += frame.run_ends.len() * 2 * SEQUENCE;
        self.bytes += (cells.len() + cells.iter().filter(|&&cell| cell == KNOWN).count()) * WORD;
        for slab in cut(0..cells.len(), SLAB_BYTES) {
            let mut pending: Vec<usize> = slab.clone().collect();
            while !pending.is_empty() {
                self.jump(&mut cells, &mut pending, slab.start);
            }
            self.pack(&cells, slab);
        }
    }

    fn jump(&mut self, cells: &mut [u32], pending: &mut Vec<usize>, slab_start: usize) {
        const HOPS: usize = 8;
        // From the last cell to the first, so that each sees the others as they were before the round.
        for &at in pending.iter().rev() {
            let mut hops = 0;
            while hops < HOPS && points_from(cells[at], slab_start) {
                cells[at] = cells[cells[at] as usize];
                hops += 1;
            }
            self.bytes += (1 + hops + usize::from(hops > 0)) * WORD;
        }
        pending.retain(|&at| points_from(cells[at], slab_start));
    }
}
