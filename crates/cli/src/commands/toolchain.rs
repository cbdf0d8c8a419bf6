//! `toolchain`: a directory for `clang -B`, through which both of clang's drivers reach our bundler.
//!
//! The classic driver looks in the directory itself. clang-linker-wrapper looks only beside its own
//! real executable, so a copy of it goes in `bin`, with `lib` where it expects its libraries.

use crate::console::Console;
use kernpress_engine::internal::{Context, is_unprintable, symbolic_link};
use kernpress_engine::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const BUNDLER: &str = "clang-offload-bundler";
const WRAPPER: &str = "clang-linker-wrapper";
/// Marks a directory as ours, so that it may be set up again.
const MARKER: &str = ".kernpress-toolchain";

#[derive(Debug, clap::Args)]
pub struct Toolchain {
    /// The directory to set up. It must be new, empty, or one that was set up before
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The clang that the build uses
    #[arg(long, value_name = "PATH", default_value = "clang")]
    clang: PathBuf,
}

#[derive(Debug, serde::Serialize)]
struct Report {
    path: String,
    /// Whether clang-linker-wrapper was found and is covered.
    linker_wrapper: bool,
    /// What to add to every HIP compile and link.
    flags: [String; 2],
}

impl Toolchain {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        console.report(&self.folder, || set_up(self).in_file(&self.folder), render)
    }
}

fn render(report: &Report) -> Vec<String> {
    // The build splits the variable into words again, so they are quoted twice.
    let flags = quote(&report.flags.each_ref().map(|flag| quote(flag)).join(" "));
    let cmake = format!("# For CMake: -DCMAKE_HIP_FLAGS={flags}");
    let mut lines = vec![cmake, "# For the environment:".into()];
    lines.extend(
        ["HIPFLAGS", "HIPCC_COMPILE_FLAGS_APPEND", "HIPCC_LINK_FLAGS_APPEND"]
            .map(|name| format!("export {name}={flags}")),
    );
    if !report.linker_wrapper {
        lines.push(format!("# This clang has no {WRAPPER}, so only its classic driver is covered."));
    }
    lines
}

/// One word for a POSIX shell.
fn quote(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=+".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

fn refusal(why: &str) -> Error {
    Error::new(ErrorKind::Request, why)
}

fn set_up(flags: &Toolchain) -> Result<Report> {
    if !env::consts::EXE_SUFFIX.is_empty() {
        return Err(refusal(
            "this is not done on Windows; put kernpress-bundler.exe there as clang-offload-bundler.exe",
        ));
    }
    // The printed flags would show it escaped, and so name another directory.
    if std::path::absolute(&flags.folder)?.to_string_lossy().contains(is_unprintable) {
        return Err(refusal("its path has a control character; name another directory"));
    }
    let bundler = env::current_exe()?.with_file_name("kernpress-bundler");
    fs::metadata(&bundler).in_file(&bundler)?;
    let wrapper = find_wrapper(&flags.clang).in_file(&flags.clang)?;

    fs::create_dir_all(&flags.folder)?;
    let folder = fs::canonicalize(&flags.folder)?;
    if !folder.join(MARKER).exists() && fs::read_dir(&folder)?.next().is_some() {
        return Err(refusal("the directory has other files in it; name a new one"));
    }
    if wrapper.as_ref().is_some_and(|wrapper| wrapper.starts_with(&folder)) {
        return Err(refusal("that clang is already set to use this directory; name the original"));
    }
    fs::write(folder.join(MARKER), "")?;
    remove_old_tools(&folder)?;
    link(&bundler, &folder.join(BUNDLER))?;
    if let Some(wrapper) = &wrapper {
        copy_wrapper(wrapper, &bundler, &folder)?;
    }
    let path = folder.to_string_lossy().into_owned();
    Ok(Report {
        flags: [format!("-B{path}"), "--offload-compress".into()],
        path,
        linker_wrapper: wrapper.is_some(),
    })
}

/// The real path of clang's clang-linker-wrapper, if it has one.
fn find_wrapper(clang: &Path) -> Result<Option<PathBuf>> {
    let asked = Command::new(clang).arg(format!("-print-prog-name={WRAPPER}")).output();
    let asked = asked.at("name the build's clang with --clang")?;
    if !asked.status.success() {
        return Err(refusal("it does not answer as clang does"));
    }
    let answer = String::from_utf8_lossy(&asked.stdout);
    // A bare name means that clang did not find it.
    if answer.contains('/') { Ok(fs::canonicalize(answer.trim()).ok()) } else { Ok(None) }
}

/// Removes what an earlier run, perhaps for another clang, has set up.
fn remove_old_tools(folder: &Path) -> Result<()> {
    // There may be no `bin` yet.
    for old in fs::read_dir(folder.join("bin")).into_iter().flatten().flatten() {
        if old.path().is_symlink() || old.file_name() == WRAPPER {
            fs::remove_file(old.path())?;
        }
    }
    remove_link(&folder.join(WRAPPER))
}

/// Puts a copy of the wrapper in `bin`, among links to our bundler and to all of clang's other tools.
fn copy_wrapper(wrapper: &Path, bundler: &Path, folder: &Path) -> Result<()> {
    let bin = folder.join("bin");
    let tools = wrapper.parent().unwrap_or(wrapper);
    fs::create_dir_all(&bin)?;
    fs::copy(wrapper, bin.join(WRAPPER))?;
    link(&bin.join(WRAPPER), &folder.join(WRAPPER))?;
    link(&tools.with_file_name("lib"), &folder.join("lib"))?;
    link(bundler, &bin.join(BUNDLER))?;
    for tool in fs::read_dir(tools)? {
        let tool = tool?;
        if tool.file_name() != WRAPPER && tool.file_name() != BUNDLER {
            symbolic_link(&tool.path(), &bin.join(tool.file_name()))?;
        }
    }
    if !Command::new(bin.join(WRAPPER)).arg("--version").output()?.status.success() {
        let cause = format_args!("the copy of {} does not start", wrapper.display());
        return Err(Error::new(ErrorKind::Unsupported, cause));
    }
    Ok(())
}

/// Points `name` at `target`, in place of any earlier link.
fn link(target: &Path, name: &Path) -> Result<()> {
    remove_link(name)?;
    symbolic_link(target, name).in_file(name)
}

fn remove_link(name: &Path) -> Result<()> {
    if name.is_symlink() {
        fs::remove_file(name)?;
    }
    Ok(())
}
