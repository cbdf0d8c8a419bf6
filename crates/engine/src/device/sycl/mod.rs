//! SYCL device images, as Intel's runtime finds and reads them.

mod descriptors;
mod image;
mod runtime;
mod section;

pub use image::{Plan, SyclImage};
pub use runtime::{COMPRESSION, Obstacle, Readers, Sycl};
pub use section::{ALIGNMENT, find, holds_images};
