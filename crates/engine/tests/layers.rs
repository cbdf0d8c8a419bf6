//! Each of the engine's top-level modules imports only from those below it, and no files import each other.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. `base` is the crate `kernpress-base`, and has no directory here.
const LAYERS: [&str; 9] =
    ["base", "codec", "device", "host", "report", "plan", "package", "archive", "commands"];

/// No files under these import each other in a circle, not even a module and its children.
const WITHOUT_CIRCLES: [&str; 5] = ["device", "plan", "report", "package", "commands"];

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

/// A module's path from the crate root.
type Module = Vec<String>;

fn module_of(file: &Path) -> Module {
    let path = file.with_extension("");
    path.iter().map(|part| part.to_string_lossy().into_owned()).filter(|part| part != "mod").collect()
}

/// Every path in `code` that has a `::`, with a braced list spelled out as one path for each item.
fn paths_in(code: &str) -> Vec<Module> {
    let spaced = ["::", "{", "}", ",", ";"]
        .iter()
        .fold(code.to_string(), |code, mark| code.replace(mark, &format!(" {mark} ")));
    let words = spaced.split(|c: char| !c.is_alphanumeric() && !"_:{},;*".contains(c));
    let mut paths = Vec::new();
    // The path before each brace that is open. That of a block is empty.
    let mut prefixes = vec![Module::new()];
    let mut path = Module::new();
    let mut previous = "";
    for word in words.filter(|word| !word.is_empty()).chain([";"]) {
        if previous != "::" && word != "::" {
            paths.push(path);
            path = prefixes.last().cloned().unwrap_or_default();
        }
        match word {
            "{" => prefixes.push(if previous == "::" { path.clone() } else { Module::new() }),
            "}" => drop(prefixes.pop()),
            "::" | "," | ";" => {}
            "self" if !path.is_empty() => {}
            name => path.push(name.into()),
        }
        previous = word;
    }
    paths.retain(|path| path.len() > 1);
    paths
}

/// The other files among `modules` that the file of `own` names anything from.
fn imports(own: &Module, text: &str, modules: &BTreeSet<Module>) -> BTreeSet<Module> {
    // In a file's own tests, `super` is the file itself.
    let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = Vec::from_iter(text.lines().map(|line| line.split("//").next().unwrap())).join("\n");
    // The modules that a path can begin with: the file's children, and those that it has imported.
    let children = modules.iter().filter(|module| module.len() == own.len() + 1 && module.starts_with(own));
    let mut in_scope = BTreeMap::from_iter(children.map(|child| (child[own.len()].clone(), child.clone())));
    let mut imported = BTreeSet::new();
    for path in paths_in(&code) {
        let mut full = match path[0].as_str() {
            "crate" => Module::new(),
            "self" => own.clone(),
            "super" => own[..own.len() - 1].to_vec(),
            name if in_scope.contains_key(name) => in_scope[name].clone(),
            _ => continue,
        };
        for part in &path[1..] {
            if part == "super" { drop(full.pop()) } else { full.push(part.clone()) }
        }
        if let (true, Some(name)) = (modules.contains(&full), full.last()) {
            in_scope.insert(name.clone(), full.clone());
        }
        while !full.is_empty() && !modules.contains(&full) {
            full.pop();
        }
        imported.insert(full);
    }
    imported.remove(own);
    imported
}

/// One circle of imports through each of the `files` that is part of any. Their paths are relative to `src`.
fn circles(files: &[(PathBuf, String)]) -> Vec<String> {
    let modules = BTreeSet::from_iter(files.iter().map(|(file, _)| module_of(file)));
    let edges = files.iter().map(|(file, text)| (module_of(file), imports(&module_of(file), text, &modules)));
    let edges = BTreeMap::from_iter(edges);
    let mut found = Vec::new();
    for start in &modules {
        let mut seen = BTreeSet::new();
        let mut routes = VecDeque::from([vec![start]]);
        while let Some(route) = routes.pop_front() {
            let Some(next) = edges.get(route[route.len() - 1]) else { continue };
            if next.contains(start) {
                found.push(
                    Vec::from_iter(route.iter().chain([&start]).map(|module| module.join("::"))).join(" -> "),
                );
                break;
            }
            routes.extend(
                next.iter()
                    .filter(|&module| seen.insert(module))
                    .map(|module| [&route[..], &[module]].concat()),
            );
        }
    }
    found
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let root = source_folder();
    let read = |file: PathBuf| (file.strip_prefix(&root).unwrap().into(), fs::read_to_string(&file).unwrap());
    let files =
        Vec::from_iter(WITHOUT_CIRCLES.iter().flat_map(|name| files_under(&root.join(name))).map(read));
    let found = circles(&files);
    assert!(found.is_empty(), "these import each other:\n{}", found.join("\n"));
}

#[test]
fn every_kind_of_circle_is_noticed() {
    let count = |texts: [&str; 3]| {
        let names = ["plan/mod.rs", "plan/a.rs", "plan/b.rs"].map(PathBuf::from);
        circles(&Vec::from_iter(names.into_iter().zip(texts.map(String::from)))).len()
    };
    assert_eq!(count(["", "use super::b::B;", "use crate::plan::a::A;"]), 2);
    assert_eq!(count(["", "use super::{b::{self, B}, c};", "fn f() { super::a::g() }"]), 2);
    assert_eq!(count(["", "use crate::plan;\nfn f() { plan::b::g() }", "use super::{c::C, a};"]), 2);
    assert_eq!(count(["mod a;\npub use a::A;", "use super::Parent;", ""]), 2);
    assert_eq!(count(["fn f() { a::g() }", "use super::b::B;", "use super::*;"]), 3);
    assert_eq!(count(["pub mod a;\npub mod b;", "use super::{Parent, b};", "// super::a"]), 0);
    assert_eq!(count(["pub use a::A;", "#[cfg(test)]\nmod tests {\n    use super::*;\n}", ""]), 0);
}
