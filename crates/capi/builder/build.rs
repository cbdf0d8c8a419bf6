//! Lists the loader's sources, which this crate carries so that it needs no checkout.

use std::path::{Path, PathBuf};
use std::{env, fs};

const CARRIED: [&str; 12] = [
    "Cargo.toml",
    "Cargo.lock",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "crates/capi/Cargo.toml",
    "crates/capi/include",
    "crates/capi/src",
    "crates/capi/zstd",
    "crates/format/Cargo.toml",
    "crates/format/src",
    "crates/loader/Cargo.toml",
    "crates/loader/src",
];

fn main() {
    let folder = |name| PathBuf::from(env::var_os(name).expect("cargo sets this"));
    let root = folder("CARGO_MANIFEST_DIR").ancestors().nth(3).expect("this is in a checkout").to_owned();
    let mut rows = Vec::new();
    for name in CARRIED {
        println!("cargo::rerun-if-changed=../../../{name}");
        list(&root, name, &mut rows);
    }
    rows.sort();
    fs::write(folder("OUT_DIR").join("sources.rs"), format!("&[{}]", rows.concat())).expect("it is writable");
}

fn list(root: &Path, name: &str, rows: &mut Vec<String>) {
    let path = root.join(name);
    let Ok(entries) = fs::read_dir(&path) else {
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        return rows.push(format!("({name:?}, {text:?}),\n"));
    };
    for entry in entries {
        let child = entry.expect("the folder is readable").file_name().to_string_lossy().into_owned();
        // Editors keep hidden files beside the sources.
        if !child.starts_with('.') {
            list(root, &format!("{name}/{child}"), rows);
        }
    }
}
