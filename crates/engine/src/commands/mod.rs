//! One module for each public operation.

#[cfg(feature = "full")]
pub mod bundler;
#[cfg(feature = "full")]
pub mod diff;
#[cfg(feature = "full")]
pub mod embed;
#[cfg(feature = "full")]
pub mod expand;
#[cfg(feature = "full")]
pub mod extract;
#[cfg(feature = "full")]
pub mod hip_object;
#[cfg(feature = "full")]
pub mod inspect;
#[cfg(feature = "full")]
pub mod list;
#[cfg(feature = "full")]
pub mod lookup;
pub mod pack;
#[cfg(feature = "full")]
pub mod shrink;
#[cfg(feature = "full")]
pub mod verify;
#[cfg(feature = "full")]
pub mod zlib_strings;
