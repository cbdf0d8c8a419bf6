//! What `kernpress-pack` and `kernpress-engine` both need: errors, threads and memory, safe output, the operating
//! system, the Zstandard encoder, and the recognition of kernels.
//!
//! This crate is internal to kernpress and changes without notice, except for the types that those two crates export.

#![allow(missing_docs, reason = "most items are public only to reach the other crates")]

pub mod codec;
pub mod error;
pub mod glob;
pub mod kernel;
pub mod output;
pub mod process;
pub mod sample;
pub mod sys;
pub mod text;
pub mod work;
