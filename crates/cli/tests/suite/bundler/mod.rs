//! `kernpress-bundler`, and builds that use it in place of LLVM's tool.

mod builds;
mod differences_from_llvm;
pub mod same_as_llvm;
