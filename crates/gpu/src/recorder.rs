//! Records compute passes into a command encoder.

use crate::gpu::Gpu;
use crate::kernel::Call;
use crate::timer::Timer;
use wgpu::{CommandEncoder, ComputePassDescriptor};

/// Whose the encoder is.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Caller,
    Decoder,
}

pub struct Recorder<'a> {
    pub gpu: &'a Gpu,
    pub encoder: &'a mut CommandEncoder,
    pub owner: Owner,
    pub timer: Option<Timer>,
    /// How many of the workgroups that were recorded will count themselves as finished. It wraps as their count does.
    pub counted_workgroups: u32,
}

impl Recorder<'_> {
    /// Records the calls in one pass. Each sees what those before it wrote, and wgpu lets two overlap if neither
    /// writes a buffer of the other. To be timed, each gets a pass of its own.
    pub fn run(&mut self, calls: &[Call]) {
        let Some(timer) = &mut self.timer else {
            let descriptor = ComputePassDescriptor { label: Some("kernpress"), timestamp_writes: None };
            let mut pass = self.encoder.begin_compute_pass(&descriptor);
            for call in calls {
                call.record(&mut pass);
            }
            return;
        };
        for call in calls {
            let name = call.kernel.name;
            let timestamp_writes = Some(timer.next_pass(self.gpu, name));
            let descriptor = ComputePassDescriptor { label: Some(name), timestamp_writes };
            call.record(&mut self.encoder.begin_compute_pass(&descriptor));
        }
    }

    /// Like `run`, for the kernels that include `finish.wgsl`.
    pub fn run_counted(&mut self, calls: &[Call]) {
        let workgroups: usize = calls.iter().map(Call::workgroups).sum();
        self.counted_workgroups = self.counted_workgroups.wrapping_add(workgroups as u32);
        self.run(calls);
    }

    /// Lets the device start on these commands while the next are recorded, unless the caller submits the commands.
    pub fn flush(&mut self) {
        if self.owner == Owner::Decoder {
            self.gpu.submit(std::mem::replace(self.encoder, self.gpu.encoder()));
        }
    }
}
