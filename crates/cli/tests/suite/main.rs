//! Runs the built programs as a user would. Tests that need the peers are ignored by default.

mod archives;
mod bundler;
mod deploy;
mod device;
mod hosts;
mod packages;
mod program;
mod reports;
mod split;

const KERNPRESS: &str = env!("CARGO_BIN_EXE_kernpress");
