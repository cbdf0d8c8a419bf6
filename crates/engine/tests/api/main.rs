//! Tests of the engine through its public API. Those that need the peers are ignored by default.

mod harness;
mod packages;
mod passes;
mod plans;
