//! Records the commands that take a batch through the kernels, wave by wave. Nothing here waits for the device.

use crate::gpu::{Gpu, WORD, whole};
use crate::kernels::{Kernels, REPORT_LANES};
use crate::placement::{Placement, unplaced};
use crate::recorder::Recorder;
use crate::records::{LITERALS_OUTCOME_BYTES, Outcome, Piece, SEQUENCE_BYTES, TABLE_BYTES, TableResult};
use crate::wave::Plan;
use crate::{Batch, Options, Recorded, status};
use wgpu::Buffer;
use zerocopy::IntoBytes;

/// The buffers that the kernels hand to each other. Each wave and slab reuses them.
#[derive(Debug)]
pub struct Scratch {
    pub tables: Buffer,
    pub table_results: Buffer,
    pub literals: Buffer,
    pub sequences: Buffer,
    pub outcomes: Buffer,
    pub literals_outcomes: Buffer,
    pub pieces: Buffer,
    pub cells: Buffer,
}

impl Scratch {
    /// The buffers start at their smallest, and grow through [`Gpu::reserve`].
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            tables: gpu.buffer(0),
            table_results: gpu.buffer(0),
            literals: gpu.buffer(0),
            sequences: gpu.buffer(0),
            outcomes: gpu.buffer(0),
            literals_outcomes: gpu.buffer(0),
            pieces: gpu.buffer(0),
            cells: gpu.buffer(0),
        }
    }

    /// Makes room for the first stage of every wave, as one wave hands its carry to the next in these buffers.
    fn reserve(&mut self, gpu: &Gpu, batch: &Batch) {
        let most =
            |count: fn(&Plan) -> usize| batch.waves.iter().map(|wave| count(&wave.plan)).max().unwrap_or(0);
        let blocks = most(|plan| plan.blocks.len());
        let tables = most(|plan| plan.table_jobs.len());
        gpu.reserve(&mut self.tables, tables * TABLE_BYTES);
        gpu.reserve(&mut self.table_results, tables * size_of::<TableResult>());
        gpu.reserve(&mut self.literals, most(|plan| plan.literal_bytes));
        // A binding must hold at least one element, even if no kernel will read it.
        gpu.reserve(&mut self.sequences, most(|plan| plan.sequence_count).max(1) * SEQUENCE_BYTES);
        gpu.reserve(&mut self.outcomes, blocks * size_of::<Outcome>());
        gpu.reserve(&mut self.literals_outcomes, blocks * LITERALS_OUTCOME_BYTES);
        gpu.reserve(&mut self.pieces, blocks * size_of::<Piece>());
    }
}

/// What the scratch holds when a decode starts.
#[derive(Clone, Copy, PartialEq)]
pub enum Held {
    Nothing,
    /// The batch has just been measured, so the first stage of its last wave.
    LastWave,
}

/// One pass over a batch. `entropy` and `execute` hold its stages.
pub struct Decoding<'a> {
    pub gpu: &'a Gpu,
    pub kernels: &'a Kernels,
    pub options: &'a Options,
    pub batch: &'a Batch,
    pub scratch: &'a mut Scratch,
    pub recorder: Recorder<'a>,
    /// The shaders' `Verdicts`.
    pub verdicts: Buffer,
}

/// The buffers that hold a batch's measurements, once the device is done. The host can map them.
pub struct Measurements {
    pub statuses: Buffer,
    /// One for each wave.
    pub outcomes: Vec<Buffer>,
}

impl Decoding<'_> {
    /// Records the first stage alone.
    pub fn measure(&mut self) -> Measurements {
        let Self { gpu, batch, .. } = *self;
        self.scratch.reserve(gpu, batch);
        let mut outcomes = Vec::new();
        for (index, wave) in batch.waves.iter().enumerate() {
            let spans: Vec<_> = wave.plan.spans.iter().map(|span| unplaced(batch, span)).collect();
            self.decode_entropy(index);
            self.judge(wave, &gpu.upload(spans.as_bytes()));
            let len = wave.plan.blocks.len() * size_of::<Outcome>();
            outcomes.push(gpu.stage(self.recorder.encoder, &self.scratch.outcomes, len as u64));
            self.recorder.flush();
        }
        let statuses = self.report();
        let statuses = gpu.stage(self.recorder.encoder, &statuses, batch.inputs.len() as u64 * WORD);
        Measurements { statuses, outcomes }
    }

    /// Records both stages. The outputs go into `spares` where they fit, and otherwise into new buffers.
    pub fn decode(mut self, held: Held, spares: Vec<Buffer>) -> Recorded {
        let Self { gpu, batch, .. } = self;
        self.scratch.reserve(gpu, batch);
        // The device can start on the first wave while the host allocates the outputs, which is slow.
        let holds_every_wave = held == Held::LastWave && batch.waves.len() == 1;
        if !batch.waves.is_empty() && !holds_every_wave {
            self.decode_entropy(0);
        }
        let placement = Placement::new(gpu, batch, spares);
        for (index, wave) in batch.waves.iter().enumerate() {
            if index > 0 {
                self.decode_entropy(index);
            }
            let spans = gpu.upload(placement.span_records(batch, wave).as_bytes());
            self.judge(wave, &spans);
            self.execute(index, &spans, &placement);
            self.recorder.flush();
        }
        Recorded {
            frames: placement.outputs(batch),
            statuses: self.report(),
            inputs: batch.inputs.clone(),
            timer: self.recorder.timer,
        }
    }

    /// Returns the buffer that gets the statuses.
    fn report(&mut self) -> Buffer {
        let count = self.batch.inputs.len();
        let statuses = status::first_statuses(self.gpu, count);
        if count > 0 {
            let recorded = self.gpu.upload(self.recorder.counted_workgroups.as_bytes());
            let buffers = [&self.verdicts, &statuses, &recorded].map(whole);
            self.recorder.run(&[self.kernels.report.call(self.gpu, &buffers, count.div_ceil(REPORT_LANES))]);
        }
        statuses
    }
}
