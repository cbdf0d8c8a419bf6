//! Compression of GPU code into standard Zstandard frames.

mod frame;
mod level;

pub use frame::compress;
pub use level::Level;
