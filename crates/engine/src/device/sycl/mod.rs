//! SYCL device images, as Intel's runtime finds and reads them.

mod descriptors;
mod image;
mod plan;
mod runtime;
mod section;

pub use image::SyclImage;
pub use plan::{Outline, Plan};
pub use runtime::{COMPRESSION, Obstacle, Readers, Sycl};
pub use section::{ALIGNMENT, find, sections};
