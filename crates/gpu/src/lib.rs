//! Decodes Zstandard ([RFC 8878](https://www.rfc-editor.org/rfc/rfc8878)) on the GPU, with the
//! caller's [`wgpu`] device.
//!
//! The CPU only walks headers. Literals, sequences, offsets and matches are decoded by shaders, in
//! parallel across frames and within each. A corrupt frame fails alone, and wgpu's default limits are enough.
//!
//! Each call that blocks has an async twin, and in a browser there are only those.
//! [`Decoder::record`] puts a decode into a command encoder of the caller's.
//!
//! ```no_run
//! use kernpress_gpu::{Decoder, Options, wgpu};
//!
//! # fn run(device: &wgpu::Device, queue: &wgpu::Queue, frames: &[&[u8]]) -> Result<(), kernpress_gpu::Error> {
//! let mut decoder = Decoder::new(device, queue, &Options::default())?;
//! let batch = decoder.upload(frames, None)?;
//! for frame in decoder.decode(&batch)?.frames {
//!     let output = frame?;
//!     println!("{} bytes at {} in {:?}", output.len, output.offset, output.buffer);
//! }
//! # Ok(())
//! # }
//! ```

// The way through the crate. Section numbers are those of RFC 8878.
//
// upload: `headers` and `sections` find the blocks, and `batch` sorts them into waves (`wave`).
// decode: `sizes` says how large each frame is, and `placement` gives it room. `decoding` then takes each
//         wave through `entropy` and `execute` (with `schedule`), and `status` reads what the device found.
// read:   `readback` copies the outputs to the host.

mod batch;
#[cfg(not(target_family = "wasm"))]
mod blocking;
// wgpu has its SPIR-V writer only where it has Vulkan.
#[cfg(all(test, feature = "backends", any(target_os = "linux", windows)))]
mod coherence;
mod decoder;
mod decoding;
mod dictionary;
mod entropy;
mod execute;
mod gpu;
mod headers;
mod kernel;
mod kernels;
mod options;
mod output;
mod placement;
#[cfg(not(target_family = "wasm"))]
mod polling;
mod readback;
mod recorder;
mod records;
mod schedule;
mod sections;
mod sizes;
mod status;
mod timer;
mod wave;

pub use batch::Batch;
pub use decoder::Decoder;
pub use dictionary::Dictionary;
pub use options::Options;
pub use output::{Decoded, Output, Recorded};
pub use wgpu;

/// Why a frame, or a whole call, failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The frame or dictionary is not valid Zstandard, or fails its checksum.
    #[error("damaged: {0}")]
    Damaged(String),
    /// The frame names a dictionary other than the one that was given.
    #[error("the frame needs dictionary {0}")]
    Dictionary(u32),
    /// The frame, or an option, is past a limit that the message names.
    #[error("over a limit: {0}")]
    Limit(String),
    /// [`Decoder::record`] was given a frame that declares no size, in a batch that has not been measured.
    #[error("the frame declares no size, so its batch must be measured before it is recorded")]
    Unmeasured,
    /// The device failed, ran out of memory, or did not finish a kernel.
    #[error("the GPU failed: {0}")]
    Device(String),
}

#[doc(hidden)]
impl From<kernpress_format::Error> for Error {
    fn from(error: kernpress_format::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

type Result<T> = std::result::Result<T, Error>;

fn damaged<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Damaged(why.into()))
}
