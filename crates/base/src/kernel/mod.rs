//! What a single kernel's bytes say about it: its format and its GPU.

pub mod amd_target;
pub mod kind;
pub mod ptx_tokens;
