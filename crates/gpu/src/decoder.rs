//! The public decoder, which owns the pipelines and the scratch buffers.

use crate::batch::MAX_BLOCK_NEED;
use crate::execute::CELLS_PER_GROUP;
use crate::gpu::{Gpu, Recorder};
use crate::kernels::Kernels;
use crate::placement::{Progress, place};
use crate::records::ABSOLUTE;
use crate::{Batch, Dictionary, Error, Result, readback};
use std::ops::Range;
use std::time::Duration;
use wgpu::Buffer;

/// The workgroup memory for one stream's FSE tables.
const TABLES_PER_STREAM: u32 = 5120;
const MIN_SCRATCH: usize = 1 << 20;
const _: () = assert!(MAX_BLOCK_NEED < MIN_SCRATCH);

/// Tuning. None of it changes the decoded bytes.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The lanes in a workgroup that decodes sequences. The default is 32.
    pub workgroup_size: u32,
    /// The blocks that one such workgroup decodes, each with 5 KiB of its memory. The default is 2.
    pub streams_per_group: u32,
    /// How much output has its matches executed at once, from 256 KiB to 64 MiB. The default is 16 MiB.
    pub slab_bytes: usize,
    /// The most for each of the five large scratch buffers, from 1 MiB to 1 GiB. Larger batches are
    /// decoded in several waves. The default is 512 MiB, and buffers grow only as needed.
    pub scratch_bytes: usize,
    /// Whether to fill [`Decoded::timings`]. The device needs [`wgpu::Features::TIMESTAMP_QUERY`].
    pub timestamps: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            workgroup_size: 32,
            streams_per_group: 2,
            slab_bytes: 16 << 20,
            scratch_bytes: 512 << 20,
            timestamps: false,
        }
    }
}

/// Where the content of one input is on the device.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Output {
    /// A buffer for storage and copying, which other outputs may share. It is the caller's to keep.
    pub buffer: Buffer,
    /// Where the content starts. It is aligned for binding.
    pub offset: u64,
    /// The length of the content. The buffer extends at least to the next multiple of four.
    pub len: u64,
    pub(crate) checksums: Vec<(Range<u64>, u32)>,
}

impl Output {
    /// Whether any of the frames carries a checksum. Only [`Decoder::read`] checks those: the hash is
    /// serial, and so belongs on the CPU.
    pub fn has_checksum(&self) -> bool {
        !self.checksums.is_empty()
    }
}

/// The result of decoding a batch.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Decoded {
    /// The output or the error of each input, in order.
    pub frames: Vec<Result<Output>>,
    /// The device's time in each kernel, if [`Options::timestamps`] is set. The names may change.
    pub timings: Vec<(&'static str, Duration)>,
}

#[derive(Debug)]
pub(crate) struct Scratch {
    pub tables: Buffer,
    pub literals: Buffer,
    pub sequences: Buffer,
    pub outcomes: Buffer,
    pub cells: Buffer,
    pub pending: Buffer,
}

/// One call of [`Decoder::decode`].
pub(crate) struct Run<'a> {
    pub gpu: &'a Gpu,
    pub kernels: &'a Kernels,
    pub options: &'a Options,
    pub scratch: &'a mut Scratch,
    pub dictionary: Option<&'a Dictionary>,
    pub recorder: Recorder<'a>,
}

/// A Zstandard decoder on one device. Keep it: its pipelines and scratch serve every call.
#[derive(Debug)]
pub struct Decoder {
    gpu: Gpu,
    kernels: Kernels,
    options: Options,
    /// Taken during a call, and not put back if the device failed, as a buffer may then be invalid.
    scratch: Option<Scratch>,
}

impl Decoder {
    /// Compiles the shaders.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, options: &Options) -> Result<Self> {
        let limits = device.limits();
        let alignment = u64::from(limits.min_storage_buffer_offset_alignment).max(4);
        // A cell holds a position in 31 bits.
        let max_output = limits.max_buffer_size.min((1 << 31) - (1 << 12)) & !3;
        let max_binding = limits.max_storage_buffer_binding_size.min(max_output) / alignment * alignment;
        let lanes = limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
        let streams =
            options.workgroup_size.min(limits.max_compute_workgroup_storage_size / TABLES_PER_STREAM);
        for (name, value, range) in [
            ("workgroup_size", options.workgroup_size as usize, 1..=lanes as usize),
            ("streams_per_group", options.streams_per_group as usize, 1..=streams as usize),
            ("slab_bytes", options.slab_bytes, 256 << 10..=64 << 20),
            ("scratch_bytes", options.scratch_bytes, MIN_SCRATCH..=1 << 30),
            ("the largest storage binding", max_binding as usize, MIN_SCRATCH..=1 << 31),
        ] {
            if !range.contains(&value) {
                return Err(Error::Limit(format!(
                    "{name} is {value}, but on this device it must be in {range:?}"
                )));
            }
        }
        let max_scratch = options.scratch_bytes.min(max_binding as usize) & !15;
        let slab_bytes = options.slab_bytes.min(max_scratch / 4) / CELLS_PER_GROUP * CELLS_PER_GROUP;
        let gpu = Gpu {
            device: device.clone(),
            queue: queue.clone(),
            max_output,
            max_binding,
            max_scratch,
            alignment,
        };
        let kernels = gpu.guarded(|| Ok(Kernels::new(device, options)))?;
        Ok(Self { gpu, kernels, options: Options { slab_bytes, ..options.clone() }, scratch: None })
    }

    /// Puts a dictionary on the device. Bytes without the dictionary magic are raw content.
    pub fn dictionary(&self, bytes: &[u8]) -> Result<Dictionary> {
        self.gpu.guarded(|| Dictionary::load(&self.gpu, &self.kernels, bytes))
    }

    /// Walks the headers of `inputs` and copies them to the device.
    ///
    /// An input is one frame, or several joined ones, which give one output. Skippable frames are
    /// passed over. A bad input does not fail this call; [`decode`](Self::decode) reports it.
    pub fn upload(&self, inputs: &[&[u8]], dictionary: Option<&Dictionary>) -> Result<Batch> {
        self.gpu.guarded(|| {
            let batch = Batch::upload(&self.gpu, inputs, dictionary);
            self.gpu.queue.submit([]);
            self.gpu.wait().map(|()| batch)
        })
    }

    /// Decodes a batch that this decoder uploaded, into new buffers. Checksums are not checked.
    pub fn decode(&mut self, batch: &Batch) -> Result<Decoded> {
        let (gpu, options, old) = (&self.gpu, &self.options, self.scratch.take());
        let (decoded, scratch) = gpu.guarded(|| {
            let mut scratch = old.unwrap_or_else(|| {
                let [tables, literals, sequences, outcomes, cells, pending] =
                    [4; 6].map(|len| gpu.buffer(len));
                Scratch { tables, literals, sequences, outcomes, cells, pending }
            });
            let (dictionary, recorder) = (batch.dictionary.as_ref(), Recorder::new(gpu, options.timestamps));
            let run =
                Run { gpu, kernels: &self.kernels, options, scratch: &mut scratch, dictionary, recorder };
            Ok((run.decode(batch)?, scratch))
        })?;
        self.scratch = Some(scratch);
        Ok(decoded)
    }

    /// Copies each output to host memory, and checks its checksums.
    pub fn read(&self, decoded: &Decoded) -> Result<Vec<Result<Vec<u8>>>> {
        self.gpu.guarded(|| readback::read(&self.gpu, &decoded.frames))
    }

    /// Uploads, decodes and reads back.
    pub fn decompress(
        &mut self,
        inputs: &[&[u8]],
        dictionary: Option<&Dictionary>,
    ) -> Result<Vec<Result<Vec<u8>>>> {
        let decoded = self.decode(&self.upload(inputs, dictionary)?)?;
        self.read(&decoded)
    }
}

impl Run<'_> {
    fn decode(mut self, batch: &Batch) -> Result<Decoded> {
        let mut inputs: Vec<_> = batch
            .inputs
            .iter()
            .map(|input| input.as_deref().map(Progress::new).map_err(Error::clone))
            .collect();
        let mut carried = [0, 0, 0, ABSOLUTE];
        for wave in &batch.waves {
            let outcomes = self.decode_entropy(wave, carried)?;
            carried = outcomes[outcomes.len() - 1].state;
            let placed = place(self.gpu, &mut self.recorder, &wave.plan, &outcomes, &mut inputs);
            self.execute(wave, &placed)?;
        }
        self.recorder.collect_timings()?;
        let empty = self.gpu.buffer(0);
        let frames = inputs.into_iter().map(|input| Ok(input?.finish(&empty))).collect();
        Ok(Decoded { frames, timings: self.recorder.timings })
    }
}
