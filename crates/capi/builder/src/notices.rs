//! Gathers the licences of everything in the loader, from the sources that it is built of.

use crate::system::{self, Tools};
use crate::workspace::Crate;
use crate::{Error, Result};

const PREFACE: &str = "\
The kernpress loader contains the work that is listed here. Ship this file with a program that links it.
";

const OUR_LICENCES: [&str; 2] = [include_str!("../LICENSE-MIT"), include_str!("../LICENSE-APACHE")];

const RUST: &str = "\
core and alloc: MIT OR Apache-2.0
Copyright (c) The Rust Project Developers (https://thanks.rust-lang.org)

core's Unicode tables: Unicode-3.0
Copyright (c) Unicode, Inc.

compiler-builtins: MIT AND Apache-2.0 WITH LLVM-exception
Copyright (c) The Rust Project Developers, and the contributors to LLVM's compiler-rt
";
const RUST_LICENCES: [&str; 4] = ["MIT", "Apache-2.0", "LLVM-exception", "Unicode-3.0"];

const NOTICE_FILES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];

pub fn collect(crates: &[Crate], zstd_licence: &str, tools: &Tools) -> Result<String> {
    let title = |one: &Crate| format!("{} {}: {}", one.name, one.version, one.licence);
    let (ours, others): (Vec<_>, Vec<_>) = crates.iter().partition(|one| one.is_ours);
    let our_titles: Vec<_> = ours.into_iter().map(title).collect();

    let mut notices = PREFACE.to_owned();
    notices += &section(&our_titles.join("\n"), &OUR_LICENCES.map(String::from));
    notices += &section("Zstandard: BSD-3-Clause", &[zstd_licence.into()]);
    for one in others {
        notices += &section(&title(one), &texts_of(one)?);
    }
    let rust: Vec<_> =
        [RUST.into()].into_iter().chain(RUST_LICENCES.map(|name| rust_text(name, tools))).collect();
    Ok(notices + &section("Rust's core, alloc and compiler-builtins", &rust))
}

fn section(title: &str, texts: &[String]) -> String {
    let texts: Vec<_> = texts.iter().map(|text| text.trim_end()).collect();
    let (thick, thin) = ("=".repeat(80), "-".repeat(80));
    format!("\n{thick}\n{title}\n{thick}\n\n{}\n", texts.join(&format!("\n\n{thin}\n\n")))
}

fn texts_of(one: &Crate) -> Result<Vec<String>> {
    let mut files = system::list(&one.folder)?;
    files.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        path.is_file() && !name.ends_with(".RS") && NOTICE_FILES.iter().any(|start| name.starts_with(start))
    });
    if files.is_empty() {
        let (name, folder) = (&one.name, one.folder.display());
        return Err(Error(format!("{name} is in the loader, but {folder} has no licence file to pass on")));
    }
    files.iter().map(|path| system::read(path)).collect()
}

/// rustup installs these texts with the compiler. A distribution's Rust may come without them.
fn rust_text(licence: &str, tools: &Tools) -> String {
    system::read(&tools.sysroot.join(format!("share/doc/rust/licenses/{licence}.txt")))
        .unwrap_or_else(|_| format!("The text of {licence} is at https://spdx.org/licenses/{licence}.html"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crate_without_a_licence_file_stops_the_build() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src").into();
        let bare =
            Crate { name: "bare".into(), version: "1".into(), licence: "MIT".into(), folder, is_ours: false };
        let tools = Tools { sysroot: "".into(), host: "".into() };
        assert!(collect(&[bare], "", &tools).unwrap_err().0.starts_with("bare is in the loader"));
    }
}
