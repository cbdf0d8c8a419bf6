//! Runs the built programs as a user would. Tests that need the peers are ignored by default.

mod archives;
mod bad_input;
mod builds;
mod bundler;
mod bundler_peer;
mod bundles;
mod commands;
#[cfg(feature = "sdk")]
mod embedding;
mod fixtures;
mod harness;
mod hip_runtime;
mod layouts;
#[cfg(feature = "sdk")]
mod machine_code;
mod packages;
mod properties;
mod reports;
mod sources;
#[cfg(feature = "gpu")]
mod unzstd;
mod vendors;
