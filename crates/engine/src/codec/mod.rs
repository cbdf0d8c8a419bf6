//! Compression of GPU code into standard Zstandard frames ([RFC 8878]).
//!
//! A frame is a series of blocks, and a block is a series of sequences: some literal bytes, then a
//! match that copies earlier bytes. [`compress`] writes a bundle and [`compress_after`] anything else.
//! The matches come from libzstd (`stock`) or, at the higher levels, from our own `parser`.
//!
//! `lz4` is for the CUDA drivers that read nothing newer, and `deflate` for the members of a zip file.
//! `stream` is the compression of a whole tar file.
//!
//! [RFC 8878]: https://www.rfc-editor.org/rfc/rfc8878

#[cfg(feature = "full")]
mod decode;
#[cfg(feature = "full")]
mod deflate;
mod frame;
mod images;
mod level;
#[cfg(feature = "full")]
mod lz4;
mod parser;
mod prefixed;
mod stock;
#[cfg(feature = "full")]
mod stream;
mod tuning;

#[cfg(feature = "full")]
pub use decode::{unlz4, unzstd, unzstd_head};
#[cfg(feature = "full")]
pub use deflate::{DEFLATE_END, DEFLATE_PART, MEMORY_FOR_PART, deflate_part, deflated_len, deflated_share};
pub use frame::compress;
pub use images::compress_images;
pub use level::Level;
#[cfg(feature = "full")]
pub use lz4::lz4;
pub use parser::table_memory;
pub use prefixed::{code_memory, compress_after, compress_code_after};
#[cfg(feature = "full")]
#[allow(unused_imports)]
pub use stream::{Compression, Decoder, Encoder};

/// How much libzstd compresses between two looks at the progress handle.
const STEP: usize = 1 << 20;
