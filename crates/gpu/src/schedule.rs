//! Shares out a wave's output between the two ways of executing matches. It uses only what the host knows.

use crate::Batch;
use crate::gpu::{Gpu, WORD};
use crate::placement::Placement;
use crate::records::{Task, View};
use kernpress_format::zstd::MAX_BLOCK;

/// Small inputs that lie within one binding. Each task is one workgroup's.
pub struct SmallInputs {
    /// An index in [`Placement::buffers`].
    pub buffer: usize,
    pub bound_start: u32,
    pub bound_end: u32,
    pub tasks: Vec<Task>,
}

/// Output whose cells are in scratch together.
pub struct Slab {
    pub buffer: usize,
    /// It starts on a word.
    pub task: Task,
    /// No match reads before this position.
    history_start: u32,
}

#[derive(Default)]
pub struct Schedule {
    pub small: Vec<SmallInputs>,
    pub slabs: Vec<Slab>,
}

/// A span that has room, and where it may lie in its buffer.
struct Placed {
    owner: usize,
    buffer: usize,
    task: Task,
    frame_at: u32,
    max_offset: u32,
}

/// The task that covers consecutive spans of one buffer.
fn joined(spans: &[Placed]) -> Task {
    let last = spans[spans.len() - 1].task;
    Task { end: last.end, piece_end: last.piece_end, ..spans[0].task }
}

impl Schedule {
    pub fn new(gpu: &Gpu, batch: &Batch, placement: &Placement, wave: usize, slab_bytes: usize) -> Self {
        let mut placed = Vec::new();
        for (span, extent) in batch.waves[wave].plan.spans.iter().zip(&batch.sizes().extents[wave]) {
            let room = &placement.rooms[span.owner];
            if room.start == room.end {
                continue;
            }
            let frame_at = room.frame_start(span.frame);
            let task = Task {
                start: (frame_at + extent.start) as u32,
                end: (frame_at + extent.end) as u32,
                first_piece: span.blocks.start as u32,
                piece_end: span.blocks.end as u32,
            };
            let max_offset = batch.frames(span.owner)[span.frame].max_offset as u32;
            placed.push(Placed {
                owner: span.owner,
                buffer: room.buffer,
                task,
                frame_at: frame_at as u32,
                max_offset,
            });
        }
        let (small, large) = placed.split_at(placed.partition_point(|span| batch.is_small[span.owner]));

        let mut schedule = Self::default();
        for spans in small.chunk_by(|left, right| left.owner == right.owner) {
            schedule.add_small(gpu, placement, spans);
        }
        for spans in large.chunk_by(|left, right| left.buffer == right.buffer) {
            schedule.add_slabs(spans, slab_bytes);
        }
        schedule
    }

    /// `spans` are those of one input.
    fn add_small(&mut self, gpu: &Gpu, placement: &Placement, spans: &[Placed]) {
        let room = &placement.rooms[spans[0].owner];
        let bound_end = room.end.next_multiple_of(WORD) as u32;
        match self.small.last_mut() {
            Some(last)
                if last.buffer == room.buffer
                    && u64::from(bound_end - last.bound_start) <= gpu.max_binding =>
            {
                last.bound_end = bound_end;
                last.tasks.push(joined(spans));
            }
            _ => self.small.push(SmallInputs {
                buffer: room.buffer,
                bound_start: room.start as u32,
                bound_end,
                tasks: vec![joined(spans)],
            }),
        }
    }

    fn add_slabs(&mut self, spans: &[Placed], slab_bytes: usize) {
        let all = joined(spans);
        let first_start = all.start - all.start % WORD as u32;
        for start in (first_start..all.end).step_by(slab_bytes) {
            // Only the frame that the slab starts in can reach before it.
            let first = &spans[spans.partition_point(|span| span.frame_at <= start).saturating_sub(1)];
            // A match that overlaps itself is read from before its own start, which may be a block before the slab.
            let reach = first.max_offset + MAX_BLOCK as u32;
            self.slabs.push(Slab {
                buffer: first.buffer,
                task: Task { start, end: all.end.min(start + slab_bytes as u32), ..all },
                history_start: start.saturating_sub(reach).max(first.frame_at).min(start),
            });
        }
    }
}

impl Slab {
    pub fn len(&self) -> usize {
        (self.task.end - self.task.start) as usize
    }

    /// The slab and its history may not fit one binding. These are the parts of the output to bind in
    /// turn, and the first one holds the slab itself.
    pub fn views(&self, gpu: &Gpu, dictionary_len: u32) -> Vec<View> {
        let first_start = u64::from(self.history_start) / gpu.alignment * gpu.alignment;
        let mut end = u64::from(self.task.end).next_multiple_of(WORD);
        let mut views = Vec::new();
        while end > first_start {
            let start = end.saturating_sub(gpu.max_binding).next_multiple_of(gpu.alignment).max(first_start);
            views.push(View {
                task: self.task,
                cells_start: self.task.start,
                bound_start: start as u32,
                bound_end: end as u32,
                dictionary_len,
            });
            end = start;
        }
        views
    }
}
