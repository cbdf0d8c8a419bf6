//! Copies outputs to host memory, and checks their checksums there.

use crate::gpu::{Gpu, WORD, view};
use crate::output::Checksum;
use crate::{Error, Output, Result, damaged};
use std::ops::Range;
use wgpu::Buffer;
use xxhash_rust::xxh64::xxh64;

/// The most that is read back in one step.
const MAX_STAGING: u64 = 32 << 20;

/// The content of each output, or the reason that it has none.
pub async fn read(gpu: &Gpu, outputs: &[Result<Output>]) -> Result<Vec<Result<Vec<u8>>>> {
    let mut contents = outputs.iter().map(reserve_content).collect::<Result<Vec<_>>>()?;
    let total_len = outputs.iter().flatten().map(|output| output.len.next_multiple_of(WORD)).sum();
    let mut staging = gpu.guarded(|| Ok(Staging::new(gpu, total_len))).await?;
    for (index, output) in outputs.iter().enumerate() {
        let Ok(output) = output else { continue };
        let mut copied = 0;
        while copied < output.len {
            copied += staging.add(index, output, copied);
            if staging.is_full() {
                staging.empty_into(&mut contents).await?;
            }
        }
    }
    staging.empty_into(&mut contents).await?;

    let checked = outputs.iter().zip(contents).map(|(output, content)| {
        check(&output.as_ref().map_err(Error::clone)?.checksums, &content)?;
        Ok(content)
    });
    Ok(checked.collect())
}

/// An empty vector with room for the output. A small frame can decode to more than the host has.
fn reserve_content(output: &Result<Output>) -> Result<Vec<u8>> {
    let len = output.as_ref().map_or(0, |output| output.len);
    let mut content = Vec::new();
    match content.try_reserve_exact(len as usize) {
        Ok(()) => Ok(content),
        Err(_) => Err(Error::Limit(format!("the host has no memory for {len} bytes of output"))),
    }
}

fn check(checksums: &[Checksum], content: &[u8]) -> Result<()> {
    for Checksum { range, value } in checksums {
        // The caller may have changed the output's length, so the range may be out of bounds.
        let frame = content.get(range.start as usize..range.end as usize);
        if frame.is_none_or(|frame| xxh64(frame, 0) as u32 != *value) {
            return damaged(format!(
                "bytes {} to {} of the output fail their checksum",
                range.start, range.end
            ));
        }
    }
    Ok(())
}

/// One buffer that all the outputs pass through, so that many small ones cost one wait for the device.
struct Staging<'a> {
    gpu: &'a Gpu,
    buffer: Buffer,
    capacity: u64,
    used: u64,
    parts: Vec<Part<'a>>,
}

/// The next bytes of one output, in the staging buffer.
struct Part<'a> {
    output_index: usize,
    source: &'a Buffer,
    source_start: u64,
    range: Range<usize>,
}

impl<'a> Staging<'a> {
    fn new(gpu: &'a Gpu, total_len: u64) -> Self {
        let capacity = total_len.min(MAX_STAGING).min(gpu.max_output);
        Self { gpu, buffer: gpu.staging(capacity), capacity, used: 0, parts: Vec::new() }
    }

    fn is_full(&self) -> bool {
        self.used == self.capacity
    }

    /// Takes as much as fits of `output`, from its byte `from`. Returns how much that is.
    fn add(&mut self, output_index: usize, output: &'a Output, from: u64) -> u64 {
        let len = (output.len - from).min(self.capacity - self.used);
        let range = self.used as usize..(self.used + len) as usize;
        self.parts.push(Part {
            output_index,
            source: &output.buffer,
            source_start: output.offset + from,
            range,
        });
        self.used += len.next_multiple_of(WORD);
        len
    }

    fn submit_copies(&self) {
        let mut encoder = self.gpu.encoder();
        for Part { source, source_start, range, .. } in &self.parts {
            let padded = (range.len() as u64).next_multiple_of(WORD);
            encoder.copy_buffer_to_buffer(source, *source_start, &self.buffer, range.start as u64, padded);
        }
        self.gpu.submit(encoder);
    }

    /// Copies the parts, and appends each to its output's content.
    async fn empty_into(&mut self, contents: &mut [Vec<u8>]) -> Result<()> {
        if self.parts.is_empty() {
            return Ok(());
        }
        let submit = || {
            self.submit_copies();
            Ok(())
        };
        self.gpu.guarded(submit).await?;
        self.gpu.map(std::slice::from_ref(&self.buffer)).await?;
        self.used = 0;
        view(&self.buffer, |bytes| {
            for part in self.parts.drain(..) {
                contents[part.output_index].extend_from_slice(&bytes[part.range]);
            }
        })
    }
}
