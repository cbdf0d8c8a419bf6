//! Whether each GPU still runs: the code that its runtime picks in each container, before and after.

mod change;
mod gpus;
mod status;
mod text;

pub use change::{Change, Code, runtime_of, sycl_device, table_targets};
pub use gpus::{Changes, floors};
pub use status::{Status, Verdict};
pub use text::{describe_minimums, name_gpus};
