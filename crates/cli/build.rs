//! If `$KERNPRESS_LOADER_DIR` names what `crates/capi/build-library` has built, the program carries that C library.
//! Otherwise `kernpress sdk` builds one when it is asked, which needs Rust.

use std::path::Path;
use std::{env, fs};

const VARIABLE: &str = "KERNPRESS_LOADER_DIR";

fn main() {
    println!("cargo::rerun-if-env-changed={VARIABLE}");
    println!("cargo::rustc-check-cfg=cfg(carries_library)");
    let target = env::var("TARGET").expect("Cargo sets this");
    println!("cargo::rustc-env=KERNPRESS_TARGET={target}");

    let Some(directory) = env::var_os(VARIABLE).filter(|directory| !directory.is_empty()) else { return };
    let directory = Path::new(&directory);
    let stamp = directory.join("BUILT-FOR");
    println!("cargo::rerun-if-changed={}", stamp.display());
    let wanted = format!("{} {target}\n", env!("CARGO_PKG_VERSION"));
    if directory.is_relative() || fs::read_to_string(stamp).ok() != Some(wanted) {
        println!(
            "cargo::error={VARIABLE} must be the absolute path of a directory that this release's \
             `crates/capi/build-library DIRECTORY {target}` has filled, and {} is not",
            directory.display()
        );
        return;
    }
    let library = if target.ends_with("-msvc") { "kernpress.lib" } else { "libkernpress.a" };
    println!("cargo::rustc-env=KERNPRESS_LIBRARY_NAME={library}");
    println!("cargo::rustc-cfg=carries_library");
}
