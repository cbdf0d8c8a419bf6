//! The status that the device gives each input. `status.wgsl` has its layout.

use crate::gpu::Gpu;
use crate::headers::Frame;
use crate::{Error, Result, damaged};
use wgpu::Buffer;
use zerocopy::IntoBytes;

const SOUND: u32 = 0;
const ORDINAL_SHIFT: u32 = 5;
const LAST_ORDINAL: u32 = u32::MAX >> ORDINAL_SHIFT;

/// What the causes from 1 on mean.
const DAMAGE: [&str; 8] = [
    "an FSE table description is invalid",
    "the Huffman tree description is invalid",
    "a literals stream does not end with its last literal",
    "the sequences do not match their bitstream or their literals",
    "a match has offset 0 or starts before the frame",
    "it decodes to more bytes than its frame allows in a block",
    "a match reaches further back than the frame's window allows",
    "the content does not have the size that the frame declares",
];
/// The causes after those are kernels that the device did not run, or not to their end.
const STOPPED: [&str; 6] =
    ["tables", "literals", "sequences", "scan", "resolve", "judge, place, copy, expand, fetch or pack"];
/// The last two are the host's. As the largest statuses, they give way to no other.
const REFUSED: u32 = u32::MAX - 1;
const NOT_RUN: u32 = u32::MAX;

/// The words of the shaders' `Verdicts` that come before the inputs'.
pub const VERDICTS_HEADER_WORDS: u64 = 2;

/// The shaders' `Verdicts`, in which the inputs that have failed on the host have failed already.
pub fn first_verdicts<T>(gpu: &Gpu, inputs: &[Result<T>]) -> Buffer {
    let mut words = vec![0; VERDICTS_HEADER_WORDS as usize];
    words.extend(inputs.iter().map(|input| if input.is_ok() { SOUND } else { REFUSED }));
    gpu.upload(words.as_bytes())
}

/// The caller's statuses, until the `report` kernel writes them.
pub fn first_statuses(gpu: &Gpu, count: usize) -> Buffer {
    gpu.upload(vec![NOT_RUN; count].as_bytes())
}

/// What a status says of an input with these frames.
pub fn explain(status: u32, frames: &[Frame]) -> Result<()> {
    if status == SOUND {
        return Ok(());
    }
    let cause = ((status % (1 << ORDINAL_SHIFT)) as usize).wrapping_sub(1);
    if let Some(why) = DAMAGE.get(cause) {
        let ordinal = LAST_ORDINAL - (status >> ORDINAL_SHIFT);
        return damaged(format!("{}: {why}", name_block(ordinal as usize, frames)));
    }
    Err(match STOPPED.get(cause - DAMAGE.len()) {
        Some(kernel) => unfinished(kernel),
        None => Error::Device("the recorded commands have not run".into()),
    })
}

pub fn unfinished(kernel: &str) -> Error {
    Error::Device(format!("the {kernel} kernel did not finish"))
}

fn name_block(ordinal: usize, frames: &[Frame]) -> String {
    if frames.len() == 1 {
        return format!("block {ordinal}");
    }
    let mut frame = 0;
    let mut block = ordinal;
    while frames.get(frame).is_some_and(|passed| block >= passed.block_count) {
        block -= frames[frame].block_count;
        frame += 1;
    }
    format!("frame {frame}, block {block}")
}
