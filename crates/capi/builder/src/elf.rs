//! Links the loader's ELF objects into one, in which only the API is global.

use crate::system::{Tools, at, run};
use crate::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub fn join(rust: &Path, decoder: &[PathBuf], api: &[&str], tools: &Tools, folder: &Path) -> Result<Vec<u8>> {
    let joined = folder.join("kernpress.o");
    let lld = tools.bundled("rust-lld").map(|mut command| {
        command.args(["-flavor", "gnu"]);
        command
    });
    let mut link = tool("LD", lld, "ld");
    link.args(["-r", "--gc-sections"]).args(api.iter().flat_map(|name| ["-u", name]));
    run(link.arg(rust).args(decoder).arg("-o").arg(&joined)).map_err(advise("LD", "ld.lld"))?;

    let mut hide = tool("OBJCOPY", tools.bundled("rust-objcopy"), "objcopy");
    hide.arg("--strip-unneeded").args(api.iter().flat_map(|name| ["-G", name]));
    // A linker would drop a group that another Rust library has too, though our copy's symbols are local.
    hide.args([".group", ".llvmbc", ".llvmcmd", ".llvm_addrsig"].iter().flat_map(|name| ["-R", name]));
    run(hide.arg(&joined)).map_err(advise("OBJCOPY", "llvm-objcopy"))?;
    fs::read(&joined).map_err(at(&joined))
}

/// Rust's own tools serve every target. A distribution's Rust may come without them.
fn tool(variable: &str, bundled: Option<Command>, usual: &str) -> Command {
    let named = env::var_os(variable).filter(|name| !name.is_empty());
    named.map(Command::new).or(bundled).unwrap_or_else(|| Command::new(usual))
}

fn advise(variable: &str, example: &str) -> impl Fn(Error) -> Error {
    move |error| {
        Error(format!("set {variable} to a program that knows the target, such as {example}; {error}"))
    }
}
