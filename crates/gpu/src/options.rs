//! The decoder's tuning, and what a device allows of it.

use crate::gpu::Gpu;
use crate::kernels::{BYTES_PER_WORKGROUP, MAX_WORKGROUPS, TABLE_BYTES_PER_STREAM};
use crate::records::CELL_BYTES;
use crate::wave::MAX_BLOCK_NEED;
use crate::{Error, Result};
use std::ops::RangeInclusive;

/// A wave must hold at least one block.
const MIN_SCRATCH: usize = 1 << 20;
const _: () = assert!(MAX_BLOCK_NEED < MIN_SCRATCH);

/// Tuning. None of it changes the decoded bytes.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The lanes in a workgroup that decodes sequences. The default is 32.
    pub workgroup_size: u32,
    /// The blocks that one such workgroup decodes, each with 5 KiB of its memory. The default is 2.
    /// In a wave of thousands of blocks, up to eight lanes take one each instead.
    pub streams_per_group: u32,
    /// An input whose output cannot exceed this has its matches executed by one workgroup, in place. It is at
    /// most 1 MiB, which is the default.
    pub small_frame_bytes: usize,
    /// How much other output has its matches executed at once, from 256 KiB to 64 MiB. The default is 64 MiB.
    /// It is lowered to a quarter of the largest scratch buffer, if that is less.
    pub slab_bytes: usize,
    /// The most for each of the four large scratch buffers, from 1 MiB to 1 GiB. It is lowered to the
    /// device's largest storage binding, if that is less. Larger batches are decoded in several waves.
    /// The default is 512 MiB, and buffers grow only as needed.
    pub scratch_bytes: usize,
    /// Whether to fill [`Decoded::timings`](crate::Decoded::timings). The device needs
    /// [`wgpu::Features::TIMESTAMP_QUERY`].
    pub timestamps: bool,
    #[doc(hidden)]
    pub guesses: Guesses,
    #[doc(hidden)]
    pub dispatch_filter: DispatchFilter,
}

/// Lets a test stand in for a device that drops work. Given a kernel's name and the workgroups of a dispatch, it
/// says how many of them to run.
pub type DispatchFilter = fn(&'static str, usize) -> usize;

/// Choices that the benchmark kit varies. They are no part of the API, and may go once a GPU has settled them.
#[derive(Debug, Clone)]
pub struct Guesses {
    /// The part of a slab that one workgroup of `expand` takes.
    pub segment_bytes: usize,
    /// The part of a slab that one dispatch of `pack` takes. Longer steps need fewer dispatches, and more hops.
    pub step_bytes: usize,
    /// A wave of this many blocks has more than a device is likely to hold tables for in workgroup memory.
    pub large_wave_blocks: usize,
    /// The blocks that a workgroup of `wide sequences` decodes, if it has that many lanes.
    pub wide_streams: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            workgroup_size: 32,
            streams_per_group: 2,
            small_frame_bytes: 1 << 20,
            slab_bytes: 64 << 20,
            scratch_bytes: 512 << 20,
            timestamps: false,
            dispatch_filter: |_, workgroups| workgroups,
            guesses: Guesses {
                segment_bytes: 128 << 10,
                step_bytes: 2 << 20,
                large_wave_blocks: 2048,
                wide_streams: 8,
            },
        }
    }
}

impl Options {
    /// Checks the options against the device, and lowers `slab_bytes` to what its scratch holds.
    pub(crate) fn fitted_to(&self, gpu: &Gpu) -> Result<Self> {
        let limits = gpu.device.limits();
        let max_lanes = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
        // Each stream needs a lane, and room for its tables.
        let max_streams =
            self.workgroup_size.min(limits.max_compute_workgroup_storage_size / TABLE_BYTES_PER_STREAM);
        check_range("workgroup_size", self.workgroup_size as usize, 1..=max_lanes as usize)?;
        check_range("streams_per_group", self.streams_per_group as usize, 1..=max_streams as usize)?;
        // A workgroup's loop over a small input or a segment must stay under a driver's cap on trips.
        check_range("small_frame_bytes", self.small_frame_bytes, 0..=1 << 20)?;
        check_range("segment_bytes", self.guesses.segment_bytes, 16 << 10..=256 << 10)?;
        check_range("step_bytes", self.guesses.step_bytes, 64 << 10..=16 << 20)?;
        check_range("slab_bytes", self.slab_bytes, 256 << 10..=64 << 20)?;
        check_range("scratch_bytes", self.scratch_bytes, MIN_SCRATCH..=1 << 30)?;
        check_range("the largest storage binding", gpu.max_binding as usize, MIN_SCRATCH..=1 << 31)?;

        let whole_workgroups =
            |bytes: usize| (bytes / BYTES_PER_WORKGROUP).min(MAX_WORKGROUPS) * BYTES_PER_WORKGROUP;
        let mut fitted = self.clone();
        fitted.slab_bytes = whole_workgroups(self.slab_bytes.min(gpu.max_scratch / CELL_BYTES));
        fitted.guesses.segment_bytes = whole_workgroups(self.guesses.segment_bytes);
        fitted.guesses.step_bytes = whole_workgroups(self.guesses.step_bytes);
        fitted.guesses.wide_streams = self.guesses.wide_streams.clamp(1, self.workgroup_size);
        Ok(fitted)
    }
}

fn check_range(name: &str, value: usize, range: RangeInclusive<usize>) -> Result<()> {
    if !range.contains(&value) {
        return Err(Error::Limit(format!("{name} is {value}, but on this device it must be in {range:?}")));
    }
    Ok(())
}
