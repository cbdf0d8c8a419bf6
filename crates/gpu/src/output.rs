//! What decoding returns.

use crate::Result;
use crate::headers::Frame;
use crate::timer::Timer;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use wgpu::Buffer;

/// Where the content of one input is on the device.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Output {
    /// A buffer for storage and copying, which other outputs may share. It is the caller's to keep.
    pub buffer: Buffer,
    /// Where the content starts. It is aligned for binding.
    pub offset: u64,
    /// The length of the content. The buffer extends at least to the next multiple of four.
    pub len: u64,
    pub(crate) checksums: Vec<Checksum>,
}

/// What one frame of an output says of its content.
#[derive(Debug, Clone)]
pub(crate) struct Checksum {
    /// The frame's bytes in the output.
    pub range: Range<u64>,
    /// The low 32 bits of their XXH64.
    pub value: u32,
}

impl Output {
    /// Whether any of the frames carries a checksum. Only [reading](crate::Decoder::read_async) checks those: the hash is
    /// serial, and so belongs on the CPU.
    pub fn has_checksum(&self) -> bool {
        !self.checksums.is_empty()
    }
}

/// A decode that has been [recorded](crate::Decoder::record), and may not have run yet.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// Where the content of each input will be, or what the host has already found wrong with it.
    pub frames: Vec<Result<Output>>,
    /// A buffer for storage and copying, with a `u32` for each input. That is 0 once the input has been decoded.
    /// Otherwise its output holds nothing of use, and [`Decoder::finish_async`](crate::Decoder::finish_async) says why.
    pub statuses: Buffer,
    pub(crate) inputs: Arc<[Result<Vec<Frame>>]>,
    pub(crate) timer: Option<Timer>,
}

/// The result of decoding a batch.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Decoded {
    /// The output or the error of each input, in order.
    pub frames: Vec<Result<Output>>,
    /// The device's time in each kernel, if [`Options::timestamps`](crate::Options::timestamps) is set. The names may change.
    pub timings: Vec<(&'static str, Duration)>,
}
