//! Gives each input its room in an output buffer, before anything is decoded.

use crate::gpu::Gpu;
use crate::output::Checksum;
use crate::records;
use crate::wave::{Span, Wave};
use crate::{Batch, Error, Output, Result};
use wgpu::Buffer;

/// Outputs share a buffer as long as it stays within this size.
const MAX_SHARED_BUFFER: u64 = 1 << 30;
/// The least distance between outputs that share slabs. It bounds the inputs in a segment, and so the
/// trips of the loop in `expand`.
const SLAB_ALIGNMENT: u64 = 256;

/// The part of a buffer that is set aside for one input. It is empty if the input has failed already.
#[derive(Debug, Clone, Default)]
pub struct Room {
    /// An index in [`Placement::buffers`].
    pub buffer: usize,
    pub start: u64,
    pub end: u64,
    /// Where each frame starts in the buffer. An empty room may list none.
    frame_starts: Vec<u64>,
}

impl Room {
    pub fn frame_start(&self, frame: usize) -> u64 {
        self.frame_starts.get(frame).copied().unwrap_or(self.end)
    }
}

/// The outputs lie in the order of their blocks in the waves.
pub struct Placement {
    pub buffers: Vec<Buffer>,
    /// One for each input.
    pub rooms: Vec<Room>,
}

impl Placement {
    /// `spares` are buffers to use before any new one is made.
    pub fn new(gpu: &Gpu, batch: &Batch, mut spares: Vec<Buffer>) -> Self {
        spares.sort_by_key(Buffer::size);
        let mut buffer_for = |len: u64| match spares.iter().position(|spare| spare.size() >= len) {
            Some(smallest) => spares.remove(smallest),
            None => gpu.buffer(len),
        };
        let max_shared = MAX_SHARED_BUFFER.min(gpu.max_output);
        let mut buffers = Vec::new();
        let mut rooms = vec![Room::default(); batch.inputs.len()];
        let mut used: u64 = 0;
        let spans = batch.waves.iter().flat_map(|wave| &wave.plan.spans);
        for &Span { owner, .. } in spans.filter(|span| span.first_ordinal == 0) {
            let sizes = batch.sizes().inputs[owner].as_deref().unwrap_or_default();
            let alignment =
                if batch.is_small[owner] { gpu.alignment } else { gpu.alignment.max(SLAB_ALIGNMENT) };
            let mut start = used.next_multiple_of(alignment);
            if used > 0 && start + sizes.iter().sum::<u64>() > max_shared {
                buffers.push(buffer_for(used));
                start = 0;
            }
            used = start;
            let mut frame_starts = Vec::new();
            for size in sizes {
                frame_starts.push(used);
                used += size;
            }
            rooms[owner] = Room { buffer: buffers.len(), start, end: used, frame_starts };
        }
        buffers.push(buffer_for(used));
        Self { buffers, rooms }
    }

    /// What `judge` and `place` need to know of a wave's frames.
    pub fn span_records(&self, batch: &Batch, wave: &Wave) -> Vec<records::Span> {
        let placed = |span: &Span| {
            let room = &self.rooms[span.owner];
            let start = room.frame_start(span.frame);
            let end = room.frame_start(span.frame + 1);
            records::Span {
                room_start: room.start as u32,
                frame_at: start as u32,
                frame_size: (end - start) as u32,
                ..unplaced(batch, span)
            }
        };
        wave.plan.spans.iter().map(placed).collect()
    }

    /// Where each input will be, or why it has no room.
    pub fn outputs(&self, batch: &Batch) -> Vec<Result<Output>> {
        let output = |(owner, room): (usize, &Room)| {
            batch.sizes().inputs[owner].as_ref().map_err(Error::clone)?;
            let mut checksums = Vec::new();
            for (index, frame) in batch.frames(owner).iter().enumerate() {
                if let Some(value) = frame.checksum {
                    let range =
                        room.frame_start(index) - room.start..room.frame_start(index + 1) - room.start;
                    checksums.push(Checksum { range, value });
                }
            }
            let len = room.end - room.start;
            // An empty room may start at the very end of its buffer, where nothing can be bound.
            let offset = if len == 0 { 0 } else { room.start };
            Ok(Output { buffer: self.buffers[room.buffer].clone(), offset, len, checksums })
        };
        self.rooms.iter().enumerate().map(output).collect()
    }
}

/// The record of a span that has no room, which is enough to measure it.
pub fn unplaced(batch: &Batch, span: &Span) -> records::Span {
    let frame = &batch.frames(span.owner)[span.frame];
    records::Span {
        owner: span.owner as u32,
        first_block: span.blocks.start as u32,
        first_ordinal: span.first_ordinal as u32,
        last_block: if span.ends_frame { span.blocks.end as u32 - 1 } else { records::Span::CONTINUES },
        max_block: frame.max_block as u32,
        max_offset: frame.max_offset as u32,
        room_start: 0,
        frame_at: 0,
        frame_size: frame.content_size.map_or(records::Span::UNKNOWN_SIZE, |size| size as u32),
    }
}
