//! Sizes that come from samples, for plans that are not executed.

mod measure;
mod missed;
mod price;

pub use measure::Amount;
pub use missed::{rocm_savings, worth_packing, wrapped_len};
pub use price::{Estimator, Packaged, Price, Sampled};
