//! The loader's Rust code: a Cargo workspace of only its crates, and the build of that.

use crate::protection::Protection;
use crate::system::{self, Tools, run};
use crate::{Error, Result, Sources, Target};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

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
    /// Zstandard's own source tree.
    pub zstd: PathBuf,
    scratch: &'a Path,
    target: &'a Target,
    tools: &'a Tools,
}

impl<'a> Workspace<'a> {
    /// Writes the sources, and has Cargo fetch the locked versions of their dependencies.
    pub fn unpack(
        sources: &Sources,
        scratch: &'a Path,
        target: &'a Target,
        tools: &'a Tools,
    ) -> Result<Self> {
        let root = scratch.join("sources");
        sources.write(&root)?;
        let flags = ["--format-version=1", "--filter-platform", target.triple()];
        let metadata: Value =
            serde_json::from_str(&run(cargo("metadata", &root).args(flags))?).unwrap_or_default();
        let zstd_sys = find(&metadata["packages"], "name", &"zstd-sys".into()).and_then(folder_of);
        let (Some(crates), Some(zstd_sys)) = (linked_crates(&metadata), zstd_sys) else {
            return Err(Error("cannot read what `cargo metadata` prints".into()));
        };
        Ok(Self { root, crates, zstd: zstd_sys.join("zstd"), scratch, target, tools })
    }

    /// Returns a static library: one object with all the Rust code, and then Rust's compiler-builtins.
    pub fn compile(&self) -> Result<PathBuf> {
        let triple = self.target.triple();
        let mut command = cargo("rustc", &self.root);
        command.args(["--package=kernpress-capi", "--features=runtime", "--crate-type=staticlib"]);
        command.args(["--profile=loader", "--target", triple, "--target-dir"]).arg(self.scratch);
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
}

/// It runs in the user's directory, so that their choice of toolchain, registry and vendored crates holds.
fn cargo(subcommand: &str, root: &Path) -> Command {
    let mut command = system::program("CARGO", "cargo");
    command.args([subcommand, "--quiet", "--manifest-path"]).arg(root.join("Cargo.toml"));
    // These are set if a user's build script calls us, and they are meant for the outer build.
    command.env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CARGO_ENCODED_RUSTFLAGS");
    command
}

fn find<'a>(list: &'a Value, key: &str, value: &Value) -> Option<&'a Value> {
    list.as_array()?.iter().find(|item| item[key] == *value)
}

fn folder_of(package: &Value) -> Option<PathBuf> {
    Some(Path::new(package["manifest_path"].as_str()?).parent()?.to_owned())
}

/// What the C library depends on, less the macros and build scripts, which run only in the build.
fn linked_crates(metadata: &Value) -> Option<Vec<Crate>> {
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
            folder: folder_of(package)?,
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
