//! Compiles Zstandard's decoder.

use crate::protection::Protection;
use crate::sources::DECODER;
use crate::system::{self, Tools, run};
use crate::target::Format;
use crate::workspace::Workspace;
use crate::{Error, Result, Target};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The headers that stand in for a C library.
const FREESTANDING: &str = "crates/capi/zstd/freestanding";

/// Debian and Ubuntu may have clang only under a name with its version.
const CLANG_VERSIONS: std::ops::Range<u32> = 14..40;

pub struct Compiler<'a> {
    target: &'a Target,
    /// The program, and any arguments that the user gave with it.
    words: Vec<String>,
    version: String,
    is_native: bool,
}

impl<'a> Compiler<'a> {
    /// The one that the user names, or `cc` for this machine's ELF, or else clang, or else a GCC for the target.
    pub fn find(target: &'a Target, tools: &Tools) -> Result<Self> {
        let is_native = target.triple() == tools.host && target.format() == Format::Elf;
        let probe = |words: Vec<String>| {
            let version = run(Command::new(&words[0]).args(&words[1..]).arg("--version"))?;
            Ok(Self { target, words, version, is_native })
        };
        if let Some(named) = setting("CC", target, is_native) {
            let is_one_path = Path::new(&named).is_file();
            return probe(if is_one_path {
                vec![named]
            } else {
                named.split_whitespace().map(Into::into).collect()
            });
        }
        let clangs = CLANG_VERSIONS.rev().map(|version| format!("clang-{version}"));
        let gcc = (target.format() == Format::Elf).then(|| target.triple().replace("-unknown", "") + "-gcc");
        let mut names =
            is_native.then(|| "cc".into()).into_iter().chain(["clang".into()]).chain(clangs).chain(gcc);
        names.find_map(|name| probe(vec![name]).ok()).ok_or_else(|| {
            Error(format!(
                "building the loader for {} needs clang, and none is on the PATH; install it \
                 (`apt install clang`, `xcode-select --install` or `winget install LLVM.LLVM`), or name it in CC_{}",
                target.triple(),
                target.triple().replace('-', "_")
            ))
        })
    }

    /// Returns the objects. Only ELF has more than one.
    pub fn compile(&self, workspace: &Workspace, objects: &Path) -> Result<Vec<PathBuf>> {
        let zstd = workspace.zstd.join("lib");
        // A vendored Zstandard keeps its path when it is updated, so the sources themselves say what is stale.
        let mut source = system::read(&workspace.root.join(DECODER))?;
        for directory in [zstd.join("common"), zstd.join("decompress"), workspace.root.join(FREESTANDING)] {
            for file in system::list(&directory)? {
                source += &system::read(&file)?;
            }
        }
        let mut units = vec![(workspace.root.join(DECODER), objects.join("decoder.o"))];
        if self.target.format() == Format::Elf && self.target.triple().starts_with("x86_64") {
            units.push((zstd.join("decompress/huf_decompress_amd64.S"), objects.join("huffman.o")));
        }
        for (file, object) in &units {
            let mut command = self.command(&workspace.root);
            command.arg("-I").arg(&zstd).arg("-c").arg(file).arg("-o").arg(object);
            let recipe = format!("{command:?}\n{}{source}", self.version);
            let stamp = object.with_extension("recipe");
            if !object.exists() || fs::read_to_string(&stamp).ok().as_ref() != Some(&recipe) {
                system::write(&stamp, "")?;
                run(&mut command)?;
                system::write(&stamp, recipe)?;
            }
        }
        Ok(units.into_iter().map(|(_, object)| object).collect())
    }

    fn command(&self, root: &Path) -> Command {
        let mut command = Command::new(&self.words[0]);
        // Before the user's words, so that a target among them wins.
        if !self.is_native && self.version.contains("clang") {
            command.arg(format!("--target={}", self.target.clang_triple()));
            command.args(["-ffreestanding", "-nostdlibinc", "-isystem"]);
            command.arg(root.join(FREESTANDING));
        }
        command.args(&self.words[1..]).args(["-O2", "-ffunction-sections", "-fdata-sections"]);
        match self.target.format() {
            // As MSVC, Zstandard would ask for Microsoft's headers.
            Format::Coff => {
                command.args(["-U_MSC_VER", "-fgnuc-version=4.2.1", "-mno-incremental-linker-compatible"])
            }
            Format::Wasm => command.arg("-fvisibility=hidden"),
            Format::Elf | Format::MachO => command.args(["-fPIC", "-fvisibility=hidden"]),
        };
        // GCC has had these flags only since 8 and 9. With an older one, the library has no note.
        let is_known = |flag: &&str| {
            run(Command::new(command.get_program()).args(command.get_args()).args([flag, "-E", "-xc", "-"]))
                .is_ok()
        };
        let protection = Protection::of(self.target).map(|protection| protection.c_flag).filter(is_known);
        command.args(protection);
        command.args(setting("CFLAGS", self.target, self.is_native).unwrap_or_default().split_whitespace());
        command.arg("-fno-lto");
        command
    }
}

/// `NAME_target`, as Cargo's build scripts take it. Plain `NAME` is meant for this machine.
fn setting(name: &str, target: &Target, is_native: bool) -> Option<String> {
    let triple = target.triple();
    let general = if is_native { name.into() } else { format!("TARGET_{name}") };
    let names = [format!("{name}_{triple}"), format!("{name}_{}", triple.replace('-', "_")), general];
    names.iter().filter_map(|name| env::var(name).ok()).find(|value| !value.trim().is_empty())
}
