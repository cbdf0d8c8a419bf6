//! Each of the engine's top-level modules imports only from those below it.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. `base` is the crate `kernpress-base`, and has no directory here.
const LAYERS: [&str; 9] =
    ["base", "codec", "device", "host", "report", "plan", "package", "archive", "commands"];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// The paths in `text` that its file may not use. `file` is relative to `src`.
fn faults(file: &Path, text: &str) -> Vec<String> {
    let own = LAYERS.iter().position(|layer| file.starts_with(layer)).unwrap();
    // How many `super`s lead from this file's module to the crate root.
    let depth = file.components().count() - usize::from(file.ends_with("mod.rs"));
    let to_root = "super::".repeat(depth);
    let mut faults = Vec::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
        // A braced list after `crate::` has no name, and so is refused too.
        let ends_name = |c: char| !c.is_alphanumeric() && c != '_';
        let mut names = line.split("crate::").skip(1).map(|rest| rest.split(ends_name).next().unwrap());
        let goes_up = names.any(|name| !LAYERS[..=own].contains(&name));
        let renames_root = line.contains("crate as ") || line.contains("extern crate self");
        if goes_up || renames_root || line.contains(&to_root) || line.contains("#[path") {
            faults.push(format!("{}: {}", file.display(), line.trim()));
        }
    }
    faults
}

#[test]
fn imports_go_down_the_layers() {
    let root = source_folder();
    let mut found = Vec::new();
    for file in LAYERS[1..].iter().flat_map(|layer| files_under(&root.join(layer))) {
        found.extend(faults(file.strip_prefix(&root).unwrap(), &fs::read_to_string(&file).unwrap()));
    }
    assert!(found.is_empty(), "these go up, or through the crate root:\n{}", found.join("\n"));
}

#[test]
fn the_source_folder_has_only_the_layers() {
    let entries = fs::read_dir(source_folder()).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    let mut expected = [&LAYERS[1..], &["lib.rs"]].concat();
    names.sort();
    expected.sort();
    assert_eq!(names, expected);
}

#[test]
fn every_way_up_is_noticed() {
    let is_refused = |file: &str, line: &str| !faults(Path::new(file), line).is_empty();
    for line in [
        "use crate::host::Host;",
        "use crate::Error;",
        "use crate::{base::text, commands};",
        "let host = crate::base::open(crate::host::find());",
        "use super::super::host::Host;",
        "use crate as root;",
    ] {
        assert!(is_refused("device/gpu.rs", line), "{line}");
    }
    assert!(is_refused("device/mod.rs", "use super::host::Host;"));
    for line in ["use crate::codec::Level;", "use crate::device::hip;", "use super::hip;", "// crate::host"] {
        assert!(!is_refused("device/gpu.rs", line), "{line}");
    }
}
