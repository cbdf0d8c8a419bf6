//! A wave's first stage: tables, literals, sequences and offsets, and the verdict on them.

use crate::decoding::Decoding;
use crate::gpu::whole;
use crate::kernels::{JUDGE_LANES, LITERALS_BLOCKS, TABLE_LANES};
use crate::records::{Block, Carry, Outcome};
use crate::wave::Wave;
use std::mem::offset_of;
use wgpu::{Buffer, BufferBinding};
use zerocopy::IntoBytes;

impl Decoding<'_> {
    /// Decodes everything but the matches. The scratch must still hold the wave before this one.
    pub fn decode_entropy(&mut self, index: usize) {
        let Self { gpu, kernels, options, batch, .. } = *self;
        let Wave { input, block_records, table_jobs, literals_jobs, plan } = &batch.waves[index];
        let Self { scratch, recorder, .. } = self;
        let block_count = plan.blocks.len();

        let continues_a_frame = !plan.blocks[0].initial.is_absolute();
        if continues_a_frame {
            let last_block = batch.waves[index - 1].plan.blocks.len() - 1;
            let from = last_block * size_of::<Outcome>() + offset_of!(Outcome, carry);
            let to = offset_of!(Block, initial);
            let len = size_of::<Carry>() as u64;
            recorder.encoder.copy_buffer_to_buffer(
                &scratch.outcomes,
                from as u64,
                block_records,
                to as u64,
                len,
            );
        }
        // The kernels add to the counts and the faults, and no earlier success may pass for theirs.
        recorder.encoder.clear_buffer(&scratch.table_results, 0, None);
        recorder.encoder.clear_buffer(&scratch.outcomes, 0, None);
        recorder.encoder.clear_buffer(&scratch.literals_outcomes, 0, None);

        let buffers = [input, table_jobs, &scratch.tables, &scratch.table_results].map(whole);
        recorder.run(&[kernels.tables.call(gpu, &buffers, plan.table_jobs.len().div_ceil(TABLE_LANES))]);

        let buffers = [
            input,
            block_records,
            &scratch.table_results,
            &scratch.tables,
            &scratch.sequences,
            &scratch.outcomes,
        ];
        let (kernel, streams) = if block_count >= options.guesses.large_wave_blocks {
            (&kernels.wide_sequences, options.guesses.wide_streams)
        } else {
            (&kernels.sequences, options.streams_per_group)
        };
        let sequences = kernel.call(gpu, &buffers.map(whole), block_count.div_ceil(streams as usize));
        let mut together = vec![sequences];
        if !plan.literals_jobs.is_empty() {
            let buffers = [input, literals_jobs, &scratch.literals, &scratch.literals_outcomes].map(whole);
            together.push(kernels.literals.call(
                gpu,
                &buffers,
                plan.literals_jobs.len().div_ceil(LITERALS_BLOCKS),
            ));
        }
        // Both are long and serial, and neither writes what the other uses. In a pass that holds nothing else,
        // wgpu puts no barrier between them.
        recorder.run(&together);

        let scan = kernels.scan.call(gpu, &[block_records, &scratch.outcomes].map(whole), 1);
        let dictionary_len = gpu.upload(batch.dictionary_len().as_bytes());
        let buffers = [block_records, &scratch.outcomes, &scratch.sequences, &dictionary_len].map(whole);
        recorder.run(&[scan, kernels.resolve.call(gpu, &buffers, block_count)]);
        recorder.flush();
    }

    /// Fails each input that has a bad block in the wave. `spans` holds the wave's span records.
    pub fn judge(&mut self, wave: &Wave, spans: &Buffer) {
        let buffers = self.judging_buffers(wave, spans);
        let workgroups = wave.plan.blocks.len().div_ceil(JUDGE_LANES);
        self.recorder.run_counted(&[self.kernels.judge.call(self.gpu, &buffers, workgroups)]);
    }

    /// The bindings of `judge.wgsl`.
    pub fn judging_buffers<'a>(&'a self, wave: &'a Wave, spans: &'a Buffer) -> [BufferBinding<'a>; 6] {
        let Self { scratch, verdicts, .. } = self;
        [&wave.block_records, spans, &scratch.outcomes, &scratch.literals_outcomes, verdicts, &scratch.pieces]
            .map(whole)
    }
}
