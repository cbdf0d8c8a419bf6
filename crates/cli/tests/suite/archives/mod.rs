//! kernpress's own archive: packing it, reading it, and embedding it in a program.

#[cfg(feature = "sdk")]
pub mod cmake;
#[cfg(feature = "sdk")]
mod embedding;
mod entry_names;
mod listing;
#[cfg(feature = "sdk")]
mod machine_code;
pub mod packing;
#[cfg(feature = "sdk")]
mod platforms;
mod sources;
#[cfg(feature = "sdk")]
mod vendoring;
