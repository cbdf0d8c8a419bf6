//! The device: its limits, its buffers, waiting for it, and its errors.

use crate::{Error, Result};
use futures_channel::oneshot;
use wgpu::{Buffer, BufferBinding, BufferUsages as Usages, CommandEncoder, ErrorFilter};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// wgpu sizes, copies and binds buffers in whole words.
pub const WORD: u64 = 4;

#[derive(Debug, Clone)]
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

fn device_error(error: impl std::fmt::Display) -> Error {
    Error::Device(error.to_string())
}

impl Gpu {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue, scratch_bytes: usize) -> Self {
        // A cell holds a position in 31 bits, and a slab's cells run up to a workgroup past its end.
        const MAX_POSITION: u64 = (1 << 31) - (1 << 12);
        // The widest element of a scratch buffer is a vector of four words.
        const VECTOR: usize = 16;
        let limits = device.limits();
        let alignment = u64::from(limits.min_storage_buffer_offset_alignment).max(WORD);
        let max_output = limits.max_buffer_size.min(MAX_POSITION) / WORD * WORD;
        let max_binding = limits.max_storage_buffer_binding_size.min(max_output) / alignment * alignment;
        let max_scratch = scratch_bytes.min(max_binding as usize) / VECTOR * VECTOR;
        Self { device: device.clone(), queue: queue.clone(), max_output, max_binding, max_scratch, alignment }
    }

    /// Runs `work`, and returns what wgpu objects to as an error, where wgpu itself would panic.
    pub async fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // A scope belongs to its thread, so all are popped before anything is awaited.
        let (result, popped) = {
            let filters = [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory];
            let [first, second, third] = filters.map(|filter| self.device.push_error_scope(filter));
            // The last is popped first. That also puts a lack of memory ahead of the validation errors
            // that follow from it.
            (work(), [third.pop(), second.pop(), first.pop()])
        };
        for scope in popped {
            if let Some(error) = scope.await {
                return Err(device_error(error));
            }
        }
        result
    }

    /// A buffer of at least `len` bytes. It is never empty, as an empty one cannot be bound.
    pub fn create(&self, len: u64, usage: Usages) -> Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("kernpress"),
            size: len.max(WORD).next_multiple_of(WORD),
            usage,
            mapped_at_creation: false,
        })
    }

    /// A buffer for the kernels.
    pub fn buffer(&self, len: u64) -> Buffer {
        self.create(len, Usages::STORAGE | Usages::UNIFORM | Usages::COPY_SRC | Usages::COPY_DST)
    }

    /// A buffer to copy into, for the host to read.
    pub fn staging(&self, len: u64) -> Buffer {
        self.create(len, Usages::MAP_READ | Usages::COPY_DST)
    }

    /// A buffer for the kernels that holds `bytes`, with zeros to fill its last word.
    pub fn upload(&self, bytes: &[u8]) -> Buffer {
        let buffer = self.buffer(bytes.len() as u64);
        let (words, rest) = bytes.as_chunks::<{ WORD as usize }>();
        let words = words.as_flattened();
        self.queue.write_buffer(&buffer, 0, words);
        if !rest.is_empty() {
            let mut last_word = [0; WORD as usize];
            last_word[..rest.len()].copy_from_slice(rest);
            self.queue.write_buffer(&buffer, words.len() as u64, &last_word);
        }
        buffer
    }

    /// A buffer in which each record can be bound as a uniform, and the distance between them.
    pub fn upload_uniforms<T: IntoBytes + Immutable>(&self, records: &[T]) -> (Buffer, usize) {
        let alignment = self.device.limits().min_uniform_buffer_offset_alignment;
        let stride = size_of::<T>().next_multiple_of(alignment as usize);
        let mut bytes = vec![0; records.len() * stride];
        for (spaced, record) in bytes.chunks_exact_mut(stride).zip(records) {
            spaced[..size_of::<T>()].copy_from_slice(record.as_bytes());
        }
        (self.upload(&bytes), stride)
    }

    /// Records a copy of the first `len` bytes of `buffer` into a new staging buffer.
    pub fn stage(&self, encoder: &mut CommandEncoder, buffer: &Buffer, len: u64) -> Buffer {
        let staging = self.staging(len);
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, len);
        staging
    }

    /// Makes a scratch buffer at least `len` bytes long. Its content is not kept.
    pub fn reserve(&self, buffer: &mut Buffer, len: usize) {
        if buffer.size() < len as u64 {
            // With a quarter to spare, a slightly larger wave needs no new buffer.
            let roomy = (len + len / 4).min(self.max_scratch);
            *buffer = self.buffer(roomy.max(len) as u64);
        }
    }

    pub fn encoder(&self) -> CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    pub fn submit(&self, encoder: CommandEncoder) {
        self.queue.submit([encoder.finish()]);
    }

    /// Waits for what has been submitted, and maps the staging buffers. This is the crate's only round trip.
    pub async fn map(&self, staging: &[Buffer]) -> Result<()> {
        let request = |buffer: &Buffer| {
            let (sender, receiver) = oneshot::channel();
            // The receiver is gone if the caller has stopped waiting.
            buffer.map_async(wgpu::MapMode::Read, .., move |mapping| drop(sender.send(mapping)));
            receiver
        };
        let mappings: Vec<_> = self.guarded(|| Ok(staging.iter().map(request).collect())).await?;
        #[cfg(not(target_family = "wasm"))]
        crate::polling::wait_for_queue(&self.device, &self.queue).await.map_err(device_error)?;
        for mapping in mappings {
            mapping.await.map_err(device_error)?.map_err(device_error)?;
        }
        Ok(())
    }
}

/// Shows the content of a mapped buffer to `read`, and unmaps it.
pub fn view<T>(mapped: &Buffer, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
    let result = mapped.get_mapped_range(..).map(|bytes| read(&bytes));
    mapped.unmap();
    result.map_err(device_error)
}

/// The records in a mapped buffer.
pub fn records_in<T: FromBytes>(mapped: &Buffer) -> Result<Vec<T>> {
    let record = |bytes: &[u8]| T::read_from_bytes(bytes).expect("the slice has a record's size");
    view(mapped, |bytes| bytes.chunks_exact(size_of::<T>()).map(record).collect())
}

/// All of a buffer, for binding.
pub fn whole(buffer: &Buffer) -> BufferBinding<'_> {
    buffer.as_entire_buffer_binding()
}

/// Part of a buffer, for binding.
pub fn part(buffer: &Buffer, offset: u64, len: u64) -> BufferBinding<'_> {
    BufferBinding { buffer, offset, size: wgpu::BufferSize::new(len) }
}
