//! Copies outputs to host memory, and checks their checksums there.

use crate::gpu::Gpu;
use crate::{Error, Output, Result, damaged};
use xxhash_rust::xxh64::xxh64;

/// The most that is read back in one step.
const STEP: u64 = 32 << 20;

pub fn read(gpu: &Gpu, outputs: &[Result<Output>]) -> Result<Vec<Result<Vec<u8>>>> {
    let lens = outputs.iter().map(|output| output.as_ref().map_or(0, |output| output.len));
    let step = lens.clone().map(|len| len.next_multiple_of(4)).sum::<u64>().min(STEP).min(gpu.max_output);
    let mut contents = vec![Vec::new(); outputs.len()];
    for (content, len) in contents.iter_mut().zip(lens) {
        let reserved = content.try_reserve_exact(len as usize);
        reserved.map_err(|_| Error::Limit(format!("the host has no memory for {len} bytes of output")))?;
    }
    let staging = gpu.staging(step);
    let mut sound = outputs
        .iter()
        .enumerate()
        .filter_map(|(index, output)| Some((index, output.as_ref().ok()?)))
        .peekable();
    let mut copied = 0;
    while step > 0 && sound.peek().is_some() {
        let (mut encoder, mut parts, mut used) =
            (gpu.device.create_command_encoder(&Default::default()), Vec::new(), 0);
        while let Some(&(index, output)) = sound.peek().filter(|_| used < step) {
            let len = (output.len - copied).min(step - used);
            encoder.copy_buffer_to_buffer(
                &output.buffer,
                output.offset + copied,
                &staging,
                used,
                len.next_multiple_of(4),
            );
            parts.push((index, used as usize..(used + len) as usize));
            (used, copied) = (used + len.next_multiple_of(4), copied + len);
            if copied == output.len {
                copied = 0;
                sound.next();
            }
        }
        gpu.queue.submit([encoder.finish()]);
        gpu.view(&staging, step, |bytes| {
            parts.into_iter().for_each(|(index, range)| contents[index].extend_from_slice(&bytes[range]));
        })?;
    }
    Ok(outputs
        .iter()
        .zip(contents)
        .map(|(output, content)| checked(output.as_ref().map_err(Error::clone)?, content))
        .collect())
}

fn checked(output: &Output, content: Vec<u8>) -> Result<Vec<u8>> {
    for (range, stored) in &output.checksums {
        let found = content.get(range.start as usize..range.end as usize).map(|frame| xxh64(frame, 0) as u32);
        if found != Some(*stored) {
            return damaged(format!(
                "bytes {} to {} of the output fail their checksum",
                range.start, range.end
            ));
        }
    }
    Ok(content)
}
