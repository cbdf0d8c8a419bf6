//! The loader's Rust code: a Cargo workspace of only its crates, and the build of that.

use crate::protection::Protection;
use crate::system::{self, Tools, run};
use crate::{Error, Result, Target};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each file's path in the checkout, and its text.
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

pub fn source(name: &str) -> &'static str {
    SOURCES.iter().find(|(path, _)| *path == name).expect("build.rs lists it").1
}

/// A crate whose code is in the loader.
pub struct Crate {
    pub name: String,
    pub version: String,
    pub licence: String,
    pub folder: PathBuf,
    pub is_ours: bool,
}

pub struct Workspace<'a> {
    pub root: PathBuf,
    pub crates: Vec<Crate>,
    scratch: &'a Path,
    target: &'a Target,
    tools: &'a Tools,
}

impl<'a> Workspace<'a> {
    /// Writes the sources, and has Cargo fetch the locked versions of their dependencies.
    pub fn unpack(scratch: &'a Path, target: &'a Target, tools: &'a Tools) -> Result<Self> {
        let root = scratch.join("sources");
        for &(name, text) in SOURCES {
            let text = if name.ends_with("Cargo.toml") { only_for_the_loader(text) } else { text.into() };
            system::write(&root.join(name), text)?;
        }
        let mut workspace = Self { root, crates: Vec::new(), scratch, target, tools };
        let flags = ["--format-version=1", "--filter-platform", target.triple()];
        let metadata = serde_json::from_str(&run(workspace.cargo("metadata").args(flags))?);
        let crates = metadata.ok().as_ref().and_then(linked_crates);
        workspace.crates = crates.ok_or_else(|| Error("cannot read what `cargo metadata` prints".into()))?;
        Ok(workspace)
    }

    /// Zstandard's own source tree.
    pub fn zstd(&self) -> Result<PathBuf> {
        Ok(self.folder_of("zstd-sys")?.join("zstd"))
    }

    /// Returns a static library: one object with all the Rust code, and then Rust's compiler-builtins.
    pub fn compile(&self) -> Result<PathBuf> {
        let triple = self.target.triple();
        let adapted = Value::from_iter([self.adapt("zstd-sys")?, self.adapt("zstd-safe")?]);
        let mut command = self.cargo("rustc");
        command.args(["--package=kernpress-capi", "--features=runtime", "--crate-type=staticlib"]);
        command.args(["--profile=loader", "--target", triple, "--target-dir"]).arg(self.scratch);
        command.arg(format!("--config=paths={adapted}"));
        // With this, Cargo builds neither zstd-sys's build script nor what that depends on.
        command.arg(format!("--config=target.{triple:?}.zstd.rustc-cfg=[]"));
        if let Some(protection) = Protection::of(self.target) {
            // Link-time optimisation generates all of the code here, that of `core` too.
            command.args(["--features", protection.feature, "--"]).args(protection.rustc_flags);
        }
        run(&mut command).map_err(|error| self.explain(error))?;
        let name = self.target.library_name().replace("kernpress", "kernpress_capi");
        Ok(self.scratch.join(triple).join("loader").join(name))
    }

    fn explain(&self, error: Error) -> Error {
        let (triple, sysroot) = (self.target.triple(), self.tools.sysroot.display());
        if !error.0.contains("can't find crate for `core`") {
            return error;
        }
        Error(format!("the Rust in {sysroot} has no library for {triple}; run `rustup target add {triple}`"))
    }

    /// It runs in the user's folder, so that their choice of toolchain and registry holds.
    fn cargo(&self, subcommand: &str) -> Command {
        let mut command = system::program("CARGO", "cargo");
        command.args([subcommand, "--quiet", "--manifest-path"]).arg(self.root.join("Cargo.toml"));
        // Cargo sets these for a build script, and they are meant for the outer build.
        command.env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CARGO_ENCODED_RUSTFLAGS");
        command
    }

    fn folder_of(&self, name: &str) -> Result<&Path> {
        let found = self.crates.iter().find(|found| found.name == name);
        found.map(|found| &*found.folder).ok_or_else(|| Error(format!("the loader no longer uses {name}")))
    }

    /// Copies one of the crates that bind Zstandard, to call it by the names in `zstd/decoder.c`. The copy's
    /// build script is empty: the originals compile all of Zstandard, and bring `std` into WebAssembly.
    fn adapt(&self, name: &str) -> Result<String> {
        let (original, copy) = (self.folder_of(name)?, self.scratch.join("adapted").join(name));
        system::write(&copy.join("Cargo.toml"), system::read(&original.join("Cargo.toml"))?)?;
        system::write(&copy.join("build.rs"), "fn main() {}\n")?;
        copy_with_our_link_names(&original.join("src"), &copy.join("src"))?;
        Ok(copy.display().to_string())
    }
}

fn copy_with_our_link_names(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() {
        let copy =
            |path: &PathBuf| copy_with_our_link_names(path, &to.join(path.file_name().unwrap_or_default()));
        return system::list(from)?.iter().try_for_each(copy);
    }
    // It would export a libc of its own, which our decoder does not call.
    if from.ends_with("wasm_shim.rs") {
        return system::write(to, "");
    }
    let rename = |line: &str| match line
        .trim_start()
        .strip_prefix("pub fn ZSTD_")
        .and_then(|rest| rest.split_once('('))
    {
        Some((name, _)) => format!("#[link_name = \"kernpress_ZSTD_{name}\"] {line}\n"),
        None => format!("{line}\n"),
    };
    system::write(to, system::read(from)?.lines().map(rename).collect::<String>())
}

/// A manifest without the other members of the workspace, or what only the tests depend on.
fn only_for_the_loader(manifest: &str) -> String {
    let mut table = "";
    let mut kept = String::new();
    for line in manifest.lines() {
        if line.starts_with('[') {
            table = line;
        }
        match table {
            "[dev-dependencies]" => {}
            "[workspace]" if line.starts_with("default-members") => {}
            "[workspace]" if line.starts_with("members") => kept += "members = [\"crates/capi\"]\n",
            _ => kept.extend([line, "\n"]),
        }
    }
    kept
}

/// What the C library depends on, less the macros and build scripts, which run only in the build.
fn linked_crates(metadata: &Value) -> Option<Vec<Crate>> {
    let find = |list: &Value, key: &str, value: &Value| {
        list.as_array()?.iter().find(|item| item[key] == *value).cloned()
    };
    let mut pending = vec![find(&metadata["packages"], "name", &"kernpress-capi".into())?["id"].clone()];
    let mut crates = BTreeMap::new();
    while let Some(id) = pending.pop() {
        let package = find(&metadata["packages"], "id", &id)?;
        if package["targets"].as_array()?.iter().any(|target| target["kind"][0] == "proc-macro") {
            continue;
        }
        let text = |key: &str| package[key].as_str().map(String::from);
        let found = Crate {
            name: text("name")?,
            version: text("version")?,
            licence: text("license").unwrap_or_default(),
            folder: Path::new(&text("manifest_path")?).parent()?.to_owned(),
            is_ours: package["source"].is_null(),
        };
        crates.insert((found.name.clone(), found.version.clone()), found);
        for dependency in find(&metadata["resolve"]["nodes"], "id", &id)?["deps"].as_array()? {
            if dependency["dep_kinds"].as_array()?.iter().any(|kind| kind["kind"].is_null()) {
                pending.push(dependency["pkg"].clone());
            }
        }
    }
    Some(crates.into_values().collect())
}
