//! Compression of GPU code into standard Zstandard frames.

mod frame;
mod level;
mod prefixed;

pub use frame::compress;
pub use level::Level;
pub use prefixed::compress_after;
