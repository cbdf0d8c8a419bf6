//! Adds up the device's time in each kernel.

use crate::Result;
use crate::gpu::{Gpu, records_in};
use std::time::Duration;
use wgpu::{Buffer, BufferUsages as Usages, CommandEncoder, ComputePassTimestampWrites, QuerySet};
use zerocopy::FromBytes;

const PASSES_PER_SET: usize = wgpu::QUERY_SET_MAX_QUERIES as usize / 2;

/// The device's clock at the two ends of a pass, as a query set resolves them.
#[derive(FromBytes)]
#[repr(C)]
struct Timestamps {
    begin: u64,
    end: u64,
}

/// The index in its query set of a pass's first timestamp.
fn first_query(pass: usize) -> u32 {
    2 * pass as u32
}

#[derive(Debug, Default)]
pub struct Timer {
    sets: Vec<QuerySet>,
    /// The kernel of each pass.
    names: Vec<&'static str>,
}

impl Timer {
    pub fn next_pass(&mut self, gpu: &Gpu, name: &'static str) -> ComputePassTimestampWrites<'_> {
        let set = self.names.len() / PASSES_PER_SET;
        let query = first_query(self.names.len() % PASSES_PER_SET);
        self.names.push(name);
        if set == self.sets.len() {
            self.sets.push(gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count: first_query(PASSES_PER_SET),
            }));
        }
        ComputePassTimestampWrites {
            query_set: &self.sets[set],
            beginning_of_pass_write_index: Some(query),
            end_of_pass_write_index: Some(query + 1),
        }
    }

    /// Records copies of the timestamps into buffers that the host can map.
    pub fn stage(&self, gpu: &Gpu, encoder: &mut CommandEncoder) -> Vec<Buffer> {
        let mut staged = Vec::new();
        for (set, names) in self.sets.iter().zip(self.names.chunks(PASSES_PER_SET)) {
            let len = (names.len() * size_of::<Timestamps>()) as u64;
            let resolved = gpu.create(len, Usages::QUERY_RESOLVE | Usages::COPY_SRC);
            encoder.resolve_query_set(set, 0..first_query(names.len()), &resolved, 0);
            staged.push(gpu.stage(encoder, &resolved, len));
        }
        staged
    }

    /// `mapped` are the buffers from `stage`.
    pub fn totals(&self, gpu: &Gpu, mapped: &[Buffer]) -> Result<Vec<(&'static str, Duration)>> {
        let mut totals: Vec<(&'static str, Duration)> = Vec::new();
        let nanoseconds_per_tick = f64::from(gpu.queue.get_timestamp_period());
        for (buffer, names) in mapped.iter().zip(self.names.chunks(PASSES_PER_SET)) {
            for (pass, &name) in records_in::<Timestamps>(buffer)?.into_iter().zip(names) {
                let ticks = pass.end.saturating_sub(pass.begin);
                let time = Duration::from_nanos((ticks as f64 * nanoseconds_per_tick) as u64);
                match totals.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, total)) => *total += time,
                    None => totals.push((name, time)),
                }
            }
        }
        Ok(totals)
    }
}
