//! A wave's second stage: its matches are executed.
//!
//! A small input goes to one workgroup, which copies in place. The others are executed in slabs, one after
//! another. What lies before a slab is final, so scratch is four bytes for each byte of a slab whatever the window.

use crate::decoding::Decoding;
use crate::gpu::{part, whole};
use crate::kernel::Launch;
use crate::kernels::{BYTES_PER_WORKGROUP, JUDGE_LANES};
use crate::placement::Placement;
use crate::records::{CELL_BYTES, Task, View};
use crate::schedule::{Schedule, Slab, SmallInputs};
use crate::wave::Wave;
use wgpu::{Buffer, BufferBinding};
use zerocopy::IntoBytes;

impl Decoding<'_> {
    /// Writes the output of the blocks of a wave that has been judged. `spans` holds their records.
    pub fn execute(&mut self, index: usize, spans: &Buffer, placement: &Placement) {
        let wave = &self.batch.waves[index];
        let buffers = self.judging_buffers(wave, spans);
        let workgroups = wave.plan.blocks.len().div_ceil(JUDGE_LANES);
        self.recorder.run_counted(&[self.kernels.place.call(self.gpu, &buffers, workgroups)]);

        let schedule = Schedule::new(self.gpu, self.batch, placement, index, self.options.slab_bytes);
        for inputs in &schedule.small {
            self.copy(wave, inputs, &placement.buffers[inputs.buffer]);
        }
        let longest = schedule.slabs.iter().map(Slab::len).max().unwrap_or(0);
        self.gpu.reserve(&mut self.scratch.cells, longest.next_multiple_of(BYTES_PER_WORKGROUP) * CELL_BYTES);
        for slab in &schedule.slabs {
            self.execute_slab(wave, slab, &placement.buffers[slab.buffer]);
        }
    }

    /// The bindings of `cells.wgsl`, and then `own`.
    fn cell_buffers<'a>(&'a self, views: &'a Buffer, own: &[BufferBinding<'a>]) -> Vec<BufferBinding<'a>> {
        let view = part(views, 0, size_of::<View>() as u64);
        [&[view, whole(&self.scratch.pieces), whole(&self.verdicts)], own].concat()
    }

    /// The bindings of `runs.wgsl`, and then `own`.
    fn run_buffers<'a>(&'a self, wave: &'a Wave, own: &[BufferBinding<'a>]) -> Vec<BufferBinding<'a>> {
        // With no dictionary, nothing reads this binding, but it must hold some buffer.
        let dictionary = self.batch.dictionary.as_ref().map_or(&wave.input, |dictionary| &dictionary.content);
        let sources = [&wave.input, &self.scratch.literals, &self.scratch.sequences, dictionary];
        [&sources.map(whole), own].concat()
    }

    fn copy(&mut self, wave: &Wave, inputs: &SmallInputs, output: &Buffer) {
        let view = View {
            bound_start: inputs.bound_start,
            bound_end: inputs.bound_end,
            dictionary_len: self.batch.dictionary_len(),
            ..View::default()
        };
        let views = self.gpu.upload(view.as_bytes());
        let tasks = self.gpu.upload(inputs.tasks.as_bytes());
        let buffers =
            self.cell_buffers(&views, &self.run_buffers(wave, &[bound(output, &view), whole(&tasks)]));
        self.recorder.run_counted(&[self.kernels.copy.call(self.gpu, &buffers, inputs.tasks.len())]);
    }

    /// Records `expand`, `fetch` for each view of distant history, and then `pack` for each step.
    fn execute_slab(&mut self, wave: &Wave, slab: &Slab, output: &Buffer) {
        let Self { gpu, kernels, options, .. } = *self;
        let parts = slab.views(gpu, self.batch.dictionary_len());
        let own = parts[0];
        let step_bytes = options.guesses.step_bytes;
        let steps = (slab.task.start..slab.task.end).step_by(step_bytes).map(|start| {
            let task = Task { start, end: slab.task.end.min(start + step_bytes as u32), ..slab.task };
            View { task, ..own }
        });
        let records: Vec<View> = parts.iter().copied().chain(steps).collect();
        let (views, stride) = gpu.upload_uniforms(&records);
        let launch = |index: usize| {
            let Task { start, end, .. } = records[index].task;
            Launch {
                uniform_at: index * stride,
                workgroups: ((end - start) as usize).div_ceil(BYTES_PER_WORKGROUP),
            }
        };

        let cells = whole(&self.scratch.cells);
        let buffers = self.cell_buffers(&views, &self.run_buffers(wave, std::slice::from_ref(&cells)));
        let mut calls =
            vec![kernels.expand.call(gpu, &buffers, slab.len().div_ceil(options.guesses.segment_bytes))];
        for (index, distant) in parts.iter().enumerate().skip(1) {
            let buffers = self.cell_buffers(&views, &[cells.clone(), bound(output, distant)]);
            calls.push(kernels.fetch.calls(gpu, &buffers, vec![launch(index)]));
        }
        let buffers = self.cell_buffers(&views, &[cells, bound(output, &own)]);
        let launches = (parts.len()..records.len()).map(launch).collect();
        calls.push(kernels.pack.calls(gpu, &buffers, launches));
        self.recorder.run_counted(&calls);
    }
}

fn bound<'a>(output: &'a Buffer, view: &View) -> BufferBinding<'a> {
    part(output, view.bound_start.into(), (view.bound_end - view.bound_start).into())
}
