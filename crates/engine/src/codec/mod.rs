//! Compression of GPU code into standard Zstandard frames.

mod decode;
mod frame;
mod level;
mod parser;
mod prefixed;
mod stock;

pub use decode::{unlz4, unzstd};
pub use frame::compress;
pub use level::Level;
pub use parser::table_memory;
pub use prefixed::{code_memory, compress_after, compress_code_after};
