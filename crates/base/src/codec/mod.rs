//! Compression of GPU code into standard Zstandard frames ([RFC 8878]).
//!
//! A frame is a series of blocks, and a block is a series of sequences: some literal bytes, then a
//! match that copies earlier bytes. [`compress`] writes a bundle and [`compress_after`] anything else.
//! The matches come from libzstd (`stock`) or, at the higher levels, from our own `parser`.
//!
//! [RFC 8878]: https://www.rfc-editor.org/rfc/rfc8878

mod frame;
mod images;
mod level;
mod parser;
mod prefixed;
mod stock;
mod tuning;

pub use frame::compress;
pub use images::{compress_images, compress_images_after, is_narrow_cubin};
pub use level::Level;
pub use parser::table_memory;
pub use prefixed::{code_memory, compress_after, compress_code_after};

/// How much libzstd compresses between two looks at the progress handle.
const STEP: usize = 1 << 20;
