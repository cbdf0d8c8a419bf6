//! The public decoder, which owns the pipelines and the scratch buffers.

use crate::decoding::{Decoding, Held, Measurements, Scratch};
use crate::gpu::{Gpu, WORD, records_in};
use crate::headers::Frame;
use crate::kernels::Kernels;
use crate::recorder::{Owner, Recorder};
use crate::sizes::Sizes;
use crate::timer::Timer;
use crate::{Batch, Decoded, Dictionary, Error, Options, Recorded, Result, readback, status};
use wgpu::{Buffer, CommandEncoder};

/// A Zstandard decoder on one device. Keep it: its pipelines and scratch serve every call.
///
/// The async calls run on any executor, and need no polling of the device. Outside a browser their futures are
/// `Send`, and each wait for the device is left to a thread of its own.
#[derive(Debug)]
pub struct Decoder {
    gpu: Gpu,
    kernels: Kernels,
    options: Options,
    /// Dropped if the device fails, as a buffer may then be invalid.
    scratch: Option<Scratch>,
    /// A recording may be submitted between two of the decoder's own submissions, which hand on their scratch.
    recording_scratch: Option<Scratch>,
    /// Output buffers that the caller has given back, for the next decode.
    spares: Vec<Buffer>,
}

impl Decoder {
    /// Compiles the shaders.
    pub async fn new_async(device: &wgpu::Device, queue: &wgpu::Queue, options: &Options) -> Result<Self> {
        let gpu = Gpu::new(device, queue, options.scratch_bytes);
        let options = options.fitted_to(&gpu)?;
        let kernels = gpu.guarded(|| Ok(Kernels::new(device, &options))).await?;
        Ok(Self { gpu, kernels, options, scratch: None, recording_scratch: None, spares: Vec::new() })
    }

    /// Puts a dictionary on the device. Bytes without the dictionary magic are raw content.
    pub async fn dictionary_async(&self, bytes: &[u8]) -> Result<Dictionary> {
        Dictionary::load(&self.gpu, &self.kernels, bytes).await
    }

    /// Walks the headers of `inputs`, and starts to copy them to the device. It does not wait for that.
    ///
    /// An input is one frame, or several joined ones, which give one output. Skippable frames are
    /// passed over. A bad input does not fail this call; decoding reports it.
    pub async fn upload_async(&self, inputs: &[&[u8]], dictionary: Option<&Dictionary>) -> Result<Batch> {
        let upload = || {
            let batch = Batch::upload(&self.gpu, inputs, dictionary, self.options.small_frame_bytes)?;
            // wgpu holds back writes to buffers until something is submitted.
            self.gpu.queue.submit([]);
            Ok(batch)
        };
        self.gpu.guarded(upload).await
    }

    /// Has the device find the size of every frame, by decoding all but its matches. The batch keeps the answer.
    ///
    /// Only [`record`](Self::record) needs this, and only if the batch [wants it](Batch::wants_measuring).
    pub async fn measure_async(&mut self, batch: &Batch) -> Result<()> {
        self.measure_with(batch, None).await.map(drop)
    }

    /// Records the decoding of a batch that this decoder uploaded. It neither submits nor waits.
    ///
    /// Later commands in `encoder` can use the outputs and the statuses. Several decodes may be recorded and
    /// submitted in any order. Checksums are not checked.
    ///
    /// What wgpu objects to, such as a lack of memory, goes to the caller's error scopes, as it does for the
    /// encoder's other commands. Make a new decoder after that.
    pub fn record(&mut self, encoder: &mut CommandEncoder, batch: &Batch) -> Recorded {
        let timer = self.timer();
        let spares = std::mem::take(&mut self.spares);
        self.decoding(encoder, Owner::Caller, batch, &batch.sizes().inputs, timer)
            .decode(Held::Nothing, spares)
    }

    /// Waits for a recorded decode, whose encoder must have been submitted, and reads its statuses.
    pub async fn finish_async(&self, recorded: Recorded) -> Result<Decoded> {
        let gpu = &self.gpu;
        let Recorded { frames, statuses, inputs, timer } = recorded;
        let timer = timer.unwrap_or_default();
        let submit = || {
            let mut encoder = gpu.encoder();
            let mut staging = vec![gpu.stage(&mut encoder, &statuses, inputs.len() as u64 * WORD)];
            staging.extend(timer.stage(gpu, &mut encoder));
            gpu.submit(encoder);
            Ok(staging)
        };
        let staging = gpu.guarded(submit).await?;
        gpu.map(&staging).await?;
        let verdicts = verdicts(&staging[0], &inputs)?;
        let frames = frames.into_iter().zip(verdicts).map(|(output, verdict)| {
            let output = output?;
            verdict.map(|()| output)
        });
        Ok(Decoded { frames: frames.collect(), timings: timer.totals(gpu, &staging[1..])? })
    }

    /// Decodes a batch that this decoder uploaded, into new or [recycled](Self::recycle) buffers.
    /// Checksums are not checked.
    ///
    /// It waits for the device once, at the end, and once more if the batch [wants measuring](Batch::wants_measuring).
    pub async fn decode_async(&mut self, batch: &Batch) -> Result<Decoded> {
        let mut timer = self.timer();
        let mut held = Held::Nothing;
        if batch.wants_measuring() {
            timer = self.measure_with(batch, timer).await?;
            held = Held::LastWave;
        }
        let spares = std::mem::take(&mut self.spares);
        let record = |decoder: &mut Self, encoder: &mut CommandEncoder| {
            decoder
                .decoding(encoder, Owner::Decoder, batch, &batch.sizes().inputs, timer)
                .decode(held, spares)
        };
        let recorded = self.submit(record).await?;
        self.finish_async(recorded).await
    }

    /// Gives back the buffers of these outputs, for the next decode or recording to write over.
    ///
    /// Allocating a large buffer can take a GPU's driver longer than decoding into it. All commands that use these
    /// outputs must have been submitted, and no clone of them may be used or given back afterward. The buffers
    /// that the next decode does not need are dropped.
    pub fn recycle(&mut self, decoded: Decoded) {
        for output in decoded.frames.into_iter().flatten() {
            if !self.spares.contains(&output.buffer) {
                self.spares.push(output.buffer);
            }
        }
    }

    /// Copies each output to host memory, and checks its checksums.
    pub async fn read_async(&self, decoded: &Decoded) -> Result<Vec<Result<Vec<u8>>>> {
        readback::read(&self.gpu, &decoded.frames).await
    }

    /// Uploads, decodes and reads back.
    pub async fn decompress_async(
        &mut self,
        inputs: &[&[u8]],
        dictionary: Option<&Dictionary>,
    ) -> Result<Vec<Result<Vec<u8>>>> {
        let batch = self.upload_async(inputs, dictionary).await?;
        let decoded = self.decode_async(&batch).await?;
        drop(batch);
        self.read_async(&decoded).await
    }

    fn timer(&self) -> Option<Timer> {
        self.options.timestamps.then(Timer::default)
    }

    /// The device passes over the inputs that are errors in `so_far`.
    fn decoding<'a, T>(
        &'a mut self,
        encoder: &'a mut CommandEncoder,
        owner: Owner,
        batch: &'a Batch,
        so_far: &[Result<T>],
        timer: Option<Timer>,
    ) -> Decoding<'a> {
        let Self { gpu, kernels, options, scratch, recording_scratch, .. } = self;
        let scratch = match owner {
            Owner::Decoder => scratch,
            Owner::Caller => recording_scratch,
        };
        Decoding {
            gpu,
            kernels,
            options,
            batch,
            scratch: scratch.get_or_insert_with(|| Scratch::new(gpu)),
            recorder: Recorder { gpu, encoder, owner, timer, counted_workgroups: 0 },
            verdicts: status::first_verdicts(gpu, so_far),
        }
    }

    /// Submits what `record` puts into an encoder of the decoder's own.
    async fn submit<T>(&mut self, record: impl FnOnce(&mut Self, &mut CommandEncoder) -> T) -> Result<T> {
        let gpu = self.gpu.clone();
        let mut scratch = None;
        let work = || {
            let mut encoder = gpu.encoder();
            let result = record(self, &mut encoder);
            gpu.submit(encoder);
            scratch = self.scratch.take();
            Ok(result)
        };
        let result = gpu.guarded(work).await?;
        self.scratch = scratch;
        Ok(result)
    }

    /// Returns the timer, with these passes added.
    async fn measure_with(&mut self, batch: &Batch, timer: Option<Timer>) -> Result<Option<Timer>> {
        let record = |decoder: &mut Self, encoder: &mut CommandEncoder| {
            let mut decoding = decoder.decoding(encoder, Owner::Decoder, batch, &batch.inputs, timer);
            (decoding.measure(), decoding.recorder.timer)
        };
        let (Measurements { statuses, outcomes }, timer) = self.submit(record).await?;
        self.gpu.map(&[std::slice::from_ref(&statuses), &outcomes].concat()).await?;
        let verdicts = verdicts(&statuses, &batch.inputs)?;
        // A failure of the device says nothing about the batch, which must not keep it.
        if let Some(Err(failure)) = verdicts.iter().find(|verdict| matches!(verdict, Err(Error::Device(_)))) {
            return Err(failure.clone());
        }
        let outcomes = outcomes.iter().map(records_in).collect::<Result<Vec<_>>>()?;
        batch
            .measured
            .get_or_init(|| Sizes::measured(verdicts, &batch.waves, &outcomes, self.gpu.max_output));
        Ok(timer)
    }
}

/// What the headers and the mapped statuses say of each input.
fn verdicts(statuses: &Buffer, inputs: &[Result<Vec<Frame>>]) -> Result<Vec<Result<()>>> {
    let judged = inputs.iter().zip(records_in(statuses)?);
    Ok(judged.map(|(frames, found)| status::explain(found, frames.as_ref().map_err(Error::clone)?)).collect())
}
