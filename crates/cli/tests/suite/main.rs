//! Runs the built programs as a user would. Tests that need the peers are ignored by default.

mod archives;
mod bundler;
mod device;
mod fixtures;
mod harness;
mod hosts;
mod libraries;
mod packages;
mod program;
mod reports;
