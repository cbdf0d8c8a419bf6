//! What every layer needs: errors, threads and memory, safe output, and the operating system.

pub mod error;
pub mod glob;
pub mod output;
#[cfg(feature = "full")]
pub mod process;
pub mod sample;
pub mod sys;
pub mod text;
pub mod work;
