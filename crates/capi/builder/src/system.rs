//! Files, programs, and the user's Rust toolchain.

use crate::{Error, Result, Target};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

pub fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error(format!("{}: {error}", path.display()))
}

pub fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(at(path))
}

/// Leaves a file alone if it has these bytes, as Cargo goes by its time.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes.as_ref()) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, bytes)).map_err(at(path))
}

/// Returns its one absolute path, as Cargo builds again when the spelling changes.
pub fn make_folder(folder: &Path) -> Result<PathBuf> {
    fs::create_dir_all(folder).map_err(at(folder))?;
    // Compilers do not take the canonical paths of Windows.
    if cfg!(windows) { std::path::absolute(folder) } else { folder.canonicalize() }.map_err(at(folder))
}

/// The paths in a directory, in order.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = paths.map_err(at(folder))?;
    paths.sort();
    Ok(paths)
}

/// Returns what the command prints. If it fails, the error has its complaints.
pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| Error(format!("cannot run {program}: {error}")))?;
    if !output.status.success() {
        let complaints = String::from_utf8_lossy(&output.stderr);
        return Err(Error(format!("{program} failed\n{}", complaints.trim_end())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The program that an environment variable names, or else the usual one.
pub fn program(variable: &str, usual: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| OsString::from(usual)))
}

fn ask_rustc(what: &str) -> Result<String> {
    let answer = run(program("RUSTC", "rustc").args(["--print", what])).map_err(|error| {
        let version = env!("CARGO_PKG_RUST_VERSION");
        Error(format!("building the loader needs Rust {version} or later, from https://rustup.rs; {error}"))
    })?;
    Ok(answer.trim().to_owned())
}

/// The triple of the machine that the Rust compiler runs on.
pub fn host() -> Result<String> {
    ask_rustc("host-tuple")
}

/// The user's Rust toolchain.
pub struct Tools {
    pub sysroot: PathBuf,
    pub host: String,
}

impl Tools {
    pub fn find(target: &Target) -> Result<Self> {
        let triple = target.triple();
        if !ask_rustc("target-list")?.lines().any(|known| known == triple) {
            return Err(Error(format!(
                "{triple} is not a known target; name one such as aarch64-linux-gnu, aarch64-linux-android, \
                 x86_64-pc-windows-msvc, x86_64-w64-mingw32, arm64-apple-macos or wasm32"
            )));
        }
        Ok(Self { sysroot: ask_rustc("sysroot")?.into(), host: host()? })
    }

    /// One of the LLVM tools that rustup installs with the compiler.
    pub fn bundled(&self, name: &str) -> Option<Command> {
        let folder = self.sysroot.join("lib/rustlib").join(&self.host).join("bin");
        let path = folder.join(name).with_extension(env::consts::EXE_EXTENSION);
        let mut command = Command::new(&path);
        // They share the compiler's LLVM, and not all of them find it by themselves.
        if cfg!(windows) {
            command.env("PATH", self.sysroot.join("bin"));
        } else {
            let variable = if cfg!(target_os = "macos") { "DYLD_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };
            command.env(variable, self.sysroot.join("lib"));
        }
        path.exists().then_some(command)
    }
}
