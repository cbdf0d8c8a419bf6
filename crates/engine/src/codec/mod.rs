//! The compression formats. The Zstandard encoder for GPU code comes from `kernpress-base`.
//!
//! `lz4` is for the CUDA drivers that read nothing newer, and `deflate` for the members of a zip file.
//! `stream` is the compression of a whole tar file.

mod decode;
mod deflate;
mod lz4;
mod once;
mod resume;
mod stream;

pub use crate::base::codec::*;
pub use decode::{unlz4, unzstd, unzstd_head};
pub use deflate::{DEFLATE_END, DEFLATE_PART, MEMORY_FOR_PART, deflate_part, deflated_len, deflated_share};
pub use lz4::lz4;
pub use once::{always_once, once};
pub use resume::resume_frame;
pub use stream::{Compression, Decoder, Encoder};
