//! Runs the built programs as a user would. Tests that need the peers are ignored by default.

mod bad_input;
mod builds;
mod bundler;
mod bundler_peer;
mod bundles;
mod commands;
mod fixtures;
mod harness;
mod hip_runtime;
mod layouts;
mod properties;
#[cfg(feature = "gpu")]
mod unzstd;
