//! The wgpu plumbing: buffers, timed dispatches, waiting and device errors.

use crate::{Error, Result};
use std::sync::mpsc;
use std::time::Duration;
use wgpu::{Buffer, BufferBinding, BufferUsages as Usages, ComputePipeline, ErrorFilter};
use zerocopy::FromBytes;

/// Timestamps in one query set.
const QUERIES: u32 = 512;

#[derive(Debug)]
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The most bytes in one output buffer.
    pub max_output: u64,
    /// The most bytes in one binding. It is a multiple of `alignment`.
    pub max_binding: u64,
    /// The most bytes in one scratch buffer.
    pub max_scratch: usize,
    /// What the offset of a binding must be a multiple of.
    pub alignment: u64,
}

pub fn device_error(error: impl std::fmt::Display) -> Error {
    Error::Device(error.to_string())
}

impl Gpu {
    /// Runs `work`, and returns what wgpu objects to as an error, where wgpu itself would panic.
    pub fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let result = work();
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        errors.first().map_or(result, |error| Err(device_error(error)))
    }

    fn create(&self, len: u64, usage: Usages) -> Buffer {
        let size = len.max(4).next_multiple_of(4);
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("kernpress"),
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    pub fn buffer(&self, len: u64) -> Buffer {
        self.create(len, Usages::STORAGE | Usages::UNIFORM | Usages::COPY_SRC | Usages::COPY_DST)
    }

    pub fn staging(&self, len: u64) -> Buffer {
        self.create(len, Usages::MAP_READ | Usages::COPY_DST)
    }

    pub fn upload(&self, bytes: &[u8]) -> Buffer {
        let buffer = self.buffer(bytes.len() as u64);
        let (words, rest) = bytes.split_at(bytes.len() & !3);
        self.queue.write_buffer(&buffer, 0, words);
        if !rest.is_empty() {
            self.queue.write_buffer(&buffer, words.len() as u64, &[rest, &[0; 3]].concat()[..4]);
        }
        buffer
    }

    /// Makes a scratch buffer at least `len` bytes long. Its content is not kept.
    pub fn reserve(&self, buffer: &mut Buffer, len: usize) {
        if buffer.size() < len as u64 {
            *buffer = self.buffer((len + len / 4).min(self.max_scratch).max(len) as u64);
        }
    }

    pub fn wait(&self) -> Result<()> {
        self.device.poll(wgpu::PollType::wait_indefinitely()).map(drop).map_err(device_error)
    }

    /// Waits for the device, and shows the first `len` bytes of a staging buffer to `read`.
    pub fn view<T>(&self, staging: &Buffer, len: u64, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let (sender, mapped) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, ..len, move |result| drop(sender.send(result)));
        self.wait()?;
        mapped.recv().map_err(device_error)?.map_err(device_error)?;
        let result = staging.get_mapped_range(..len).map(|bytes| read(&bytes));
        staging.unmap();
        result.map_err(device_error)
    }
}

/// All of a buffer, for binding.
pub fn whole(buffer: &Buffer) -> BufferBinding<'_> {
    buffer.as_entire_buffer_binding()
}

pub fn part(buffer: &Buffer, offset: u64, len: u64) -> BufferBinding<'_> {
    BufferBinding { buffer, offset, size: wgpu::BufferSize::new(len) }
}

/// Records passes, submits them, and adds up their time on the device if asked to.
pub struct Recorder<'a> {
    gpu: &'a Gpu,
    pub encoder: wgpu::CommandEncoder,
    queries: Option<wgpu::QuerySet>,
    /// The passes whose timestamps are in the query set.
    timed: Vec<&'static str>,
    pub timings: Vec<(&'static str, Duration)>,
}

impl<'a> Recorder<'a> {
    pub fn new(gpu: &'a Gpu, timestamps: bool) -> Self {
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: QUERIES };
        let queries = timestamps.then(|| gpu.device.create_query_set(&descriptor));
        let encoder = gpu.device.create_command_encoder(&Default::default());
        Self { gpu, encoder, queries, timed: Vec::new(), timings: Vec::new() }
    }

    /// Records `rounds` dispatches of `groups` workgroups.
    pub fn run(
        &mut self,
        kernel: &Kernel,
        buffers: &[BufferBinding],
        groups: usize,
        rounds: u32,
    ) -> Result<()> {
        if groups == 0 || rounds == 0 {
            return Ok(());
        }
        if self.timed.len() as u32 == QUERIES / 2 {
            self.collect_timings()?;
        }
        let resources = buffers.iter().cloned().map(wgpu::BindingResource::Buffer);
        let entries = kernel.bindings.iter().zip(resources);
        let entries: Vec<_> =
            entries.map(|(&binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
        let layout = &kernel.layout;
        let group = self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });
        let timestamp_writes = self.queries.as_ref().map(|query_set| {
            let index = 2 * self.timed.len() as u32;
            self.timed.push(kernel.name);
            wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: Some(index),
                end_of_pass_write_index: Some(index + 1),
            }
        });
        let mut pass = self
            .encoder
            .begin_compute_pass(&wgpu::ComputePassDescriptor { label: Some(kernel.name), timestamp_writes });
        pass.set_pipeline(&kernel.pipeline);
        pass.set_bind_group(0, &group, &[]);
        for _ in 0..rounds {
            pass.dispatch_workgroups(groups as u32, 1, 1);
        }
        Ok(())
    }

    /// Hands what has been recorded to the device, without waiting.
    pub fn submit(&mut self) {
        let next = self.gpu.device.create_command_encoder(&Default::default());
        self.gpu.queue.submit([std::mem::replace(&mut self.encoder, next).finish()]);
    }

    /// Runs what has been recorded, then reads `count` records that are `stride` bytes apart.
    pub fn read<T: FromBytes>(&mut self, buffer: &Buffer, count: usize, stride: usize) -> Result<Vec<T>> {
        let len = (count * stride) as u64;
        let staging = self.gpu.staging(len);
        self.encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, len);
        self.submit();
        self.gpu.view(&staging, len, |bytes| {
            bytes.chunks_exact(stride).filter_map(|chunk| Some(T::read_from_prefix(chunk).ok()?.0)).collect()
        })
    }

    pub fn collect_timings(&mut self) -> Result<()> {
        let Some(queries) = self.queries.as_ref().filter(|_| !self.timed.is_empty()) else { return Ok(()) };
        let resolved = self.gpu.create(u64::from(QUERIES) * 8, Usages::QUERY_RESOLVE | Usages::COPY_SRC);
        self.encoder.resolve_query_set(queries, 0..2 * self.timed.len() as u32, &resolved, 0);
        let ticks = self.read::<[u64; 2]>(&resolved, self.timed.len(), 16)?;
        let nanoseconds = f64::from(self.gpu.queue.get_timestamp_period());
        for (name, [begin, end]) in self.timed.drain(..).zip(ticks) {
            let time = Duration::from_nanos((end.saturating_sub(begin) as f64 * nanoseconds) as u64);
            match self.timings.iter_mut().find(|(known, _)| *known == name) {
                Some((_, total)) => *total += time,
                None => self.timings.push((name, time)),
            }
        }
        Ok(())
    }
}

/// A compiled entry point.
#[derive(Debug)]
pub struct Kernel {
    pub name: &'static str,
    pub pipeline: ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
    /// The bindings that it uses, in the order in which buffers are given for them.
    pub bindings: &'static [u32],
}
