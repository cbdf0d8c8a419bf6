//! What all commands share: flags, messages, outputs, threads and signals. Also the manual's transcripts.

mod bad_input;
mod commands;
mod file_attributes;
mod manual;
mod messages;
mod on_windows;
mod outputs;
mod pipes;
mod signals;
mod threads;
#[cfg(feature = "gpu")]
mod unzstd;
