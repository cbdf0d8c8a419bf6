//! This crate's own files, which `kernpress sdk` builds or installs.

use include_dir::{Dir, include_dir};

/// The Rust code.
pub static SRC: Dir = include_dir!("$CARGO_MANIFEST_DIR/src");
/// `kernpress.h`.
pub static INCLUDE: Dir = include_dir!("$CARGO_MANIFEST_DIR/include");
/// The C file that compiles Zstandard's decoder, and its bindings.
pub static ZSTD: Dir = include_dir!("$CARGO_MANIFEST_DIR/zstd");

/// The C header.
pub const HEADER: &str = include_str!("../include/kernpress.h");
/// What `find_package(kernpress)` reads.
pub const CMAKE_CONFIG: &str = include_str!("../cmake/kernpressConfig.cmake");
/// The function `kernpress_embed`.
pub const CMAKE_EMBED: &str = include_str!("../cmake/kernpressEmbed.cmake");
