//! Runs the built programs as a user would. Tests that need the peers are ignored by default.

mod appended;
mod archives;
mod attributes;
mod bad_input;
mod builds;
mod bundler;
mod bundler_peer;
mod bundles;
#[cfg(feature = "sdk")]
mod cmake;
mod commands;
mod comparison;
mod cuda_debug;
mod deletion;
mod differences;
mod downloads;
#[cfg(feature = "sdk")]
mod embedding;
mod entry_names;
mod expansion;
mod fixtures;
mod floors;
mod guide;
mod harness;
mod hip_runtime;
mod host_check;
mod images;
mod installers;
mod layouts;
mod libraries;
mod listing;
mod loose;
#[cfg(feature = "sdk")]
mod machine_code;
mod messages;
mod on_windows;
mod outputs;
mod owners;
mod packages;
mod pins;
#[cfg(feature = "sdk")]
mod platforms;
mod properties;
mod relocatable;
mod repeats;
mod reports;
mod sampling;
mod savings;
mod selection;
mod signals;
mod signatures;
mod skipped;
mod sources;
mod tar_and_zip;
mod threads;
#[cfg(feature = "gpu")]
mod unzstd;
#[cfg(feature = "sdk")]
mod vendoring;
mod vendors;
mod verdicts;
mod wheels;
mod windows;
