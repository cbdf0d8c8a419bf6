//! NVIDIA's fat binaries, as the CUDA driver finds and reads them.

mod debug;
mod driver;
mod fatbin;
mod hollow;
mod plan;
mod section;
mod store;
mod toolkit;

pub use debug::{strip_file, strip_image};
pub use driver::{Cuda, Driver, Form, ORIN_SHARES_CUBINS, first_driver, known_gpus, needs_beyond};
pub use fatbin::{Fatbin, IMAGE_PADDING};
pub use plan::{Class, Outline, Plan, WORTHWHILE};
pub use section::{ALIGNMENT, RELOCATABLE_SECTION, SECTION, WRAPPER_SECTION, wrapper_sites};
pub use store::store;
