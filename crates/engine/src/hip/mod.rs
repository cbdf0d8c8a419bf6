//! Clang offload bundles, as the HIP runtime finds and reads them.

mod bundle;
mod decode;
mod encode;
mod rocm;
mod shrink;
mod wrappers;

pub use bundle::{Bundle, check_served, scan, starts_bundle};
pub use decode::{Packed, hash};
pub use encode::{assemble, compress, widest_read};
pub use rocm::{Rocm, Runtime};
pub use shrink::{Shrunk, shrink};
pub use wrappers::Wrappers;

/// The ELF section that holds the bundles.
pub const SECTION: &str = ".hip_fatbin";
