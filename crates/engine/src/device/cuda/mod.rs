//! NVIDIA's fat binaries, as the CUDA driver finds and reads them.

mod debug;
mod driver;
mod fatbin;
mod hollow;
mod plan;
mod section;
mod store;
mod toolkit;
pub mod trim;

pub use debug::{strip_file, strip_image};
pub use driver::{Cuda, Driver, Form, ORIN_SHARES_CUBINS, first_driver, known_gpus, needs_beyond};
pub use fatbin::{Fatbin, IMAGE_PADDING};
pub use plan::{Class, Outline, Plan, WORTHWHILE};
pub use section::{
    ALIGNMENT, MODULES_SECTION, RELOCATABLE_SECTION, SECTION, WRAPPER_SECTION, link_wrapper_sites,
    linked_module_count, wrapper_sites,
};
pub use store::store;
