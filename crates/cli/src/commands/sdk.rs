//! `sdk`: installs the C loader's header, library, CMake package and pkg-config file.

use crate::console::{Console, complain};
use crate::text::Written;
use anyhow::Context as _;
use include_dir::Dir;
use kernpress_builder::{Library, Sources, Target};
use kernpress_capi::source;
use kernpress_engine::Result;
use kernpress_engine::internal::{Context, Output};
use std::path::{Path, PathBuf};
use std::{env, fs};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Debug, clap::Args)]
pub struct Sdk {
    /// Where to install, such as /usr/local or ~/.local
    prefix: PathBuf,
    /// Build the library for this system, such as aarch64-linux-android; needs Rust and clang
    #[arg(long, value_name = "TRIPLE")]
    target: Option<Target>,
}

impl Sdk {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let own = env!("KERNPRESS_TARGET").parse()?;
        let target = self.target.as_ref().unwrap_or(&own);
        let library = match carried() {
            Some(library) if *target == own => library,
            _ => build(target)?,
        };
        console.report(&self.prefix, || install(&self.prefix, &library), Written::render)
    }
}

/// The library for the system that this program runs on, if the build was given one.
fn carried() -> Option<Library> {
    #[cfg(not(carries_library))]
    return None;
    #[cfg(carries_library)]
    Some(Library {
        file_name: env!("KERNPRESS_LIBRARY_NAME"),
        bytes: include_bytes!(concat!(env!("KERNPRESS_LOADER_DIR"), "/", env!("KERNPRESS_LIBRARY_NAME")))
            .into(),
        notices: include_str!(concat!(env!("KERNPRESS_LOADER_DIR"), "/NOTICES")).into(),
        zstd_licence: include_str!(concat!(env!("KERNPRESS_LOADER_DIR"), "/LICENSE-zstd")).into(),
    })
}

fn build(target: &Target) -> anyhow::Result<Library> {
    if let Some(folder) = env::var_os("LOADER_BUILD_DIR").filter(|folder| !folder.is_empty()) {
        return Library::build(&sources(), target, folder.as_ref()).map_err(with_notes);
    }
    let scratch = tempfile::tempdir().context("cannot make a directory to build in; set LOADER_BUILD_DIR")?;
    Library::build(&sources(), target, scratch.path()).map_err(with_notes)
}

fn sources() -> Sources {
    let mut sources = Sources::default();
    add(&mut sources, "crates/capi/include", &source::INCLUDE);
    add(&mut sources, "crates/capi/src", &source::SRC);
    add(&mut sources, "crates/capi/zstd", &source::ZSTD);
    add(&mut sources, "crates/format/src", &kernpress_format::SOURCE);
    add(&mut sources, "crates/loader/src", &kernpress_loader::SOURCE);
    sources
}

/// The paths in `directory`, at any depth, start from `top`.
fn add(sources: &mut Sources, top: &str, directory: &Dir) {
    for file in directory.files() {
        sources.add(Path::new(top).join(file.path()), file.contents().into());
    }
    directory.dirs().for_each(|child| add(sources, top, child));
}

/// An error is one line, so a compiler's complaints are printed before it.
fn with_notes(error: kernpress_builder::Error) -> anyhow::Error {
    let text = error.to_string();
    let (cause, complaints) = text.split_once('\n').unwrap_or((&text, ""));
    complaints.lines().for_each(|line| complain("note", line));
    anyhow::anyhow!("{cause}")
}

fn install(prefix: &Path, library: &Library) -> Result<Written> {
    let package = format!(
        "prefix=${{pcfiledir}}/../..\n\nName: kernpress\nDescription: Reads kernpress archives\nVersion: {VERSION}\n\
         Cflags: -I${{prefix}}/include\nLibs: -L${{prefix}}/lib -lkernpress\n"
    );
    let version = format!(
        "set(PACKAGE_VERSION {VERSION})\nif(NOT PACKAGE_FIND_VERSION VERSION_GREATER PACKAGE_VERSION)\n  \
         set(PACKAGE_VERSION_COMPATIBLE TRUE)\nendif()\n"
    );
    let library_path = format!("lib/{}", library.file_name);
    let files: [(&str, &[u8]); 8] = [
        ("include/kernpress.h", source::HEADER.as_bytes()),
        (&library_path, &library.bytes),
        ("lib/cmake/kernpress/kernpressConfig.cmake", source::CMAKE_CONFIG.as_bytes()),
        ("lib/cmake/kernpress/kernpressEmbed.cmake", source::CMAKE_EMBED.as_bytes()),
        ("lib/cmake/kernpress/kernpressConfigVersion.cmake", version.as_bytes()),
        ("lib/pkgconfig/kernpress.pc", package.as_bytes()),
        ("share/doc/kernpress/LICENSE-zstd", library.zstd_licence.as_bytes()),
        ("share/doc/kernpress/NOTICES", library.notices.as_bytes()),
    ];
    let write = |(name, content)| {
        let path = prefix.join(name);
        fs::create_dir_all(path.parent().unwrap_or(prefix)).in_file(&path)?;
        Output::holding(&path, content)?.commit().map(|()| path)
    };
    Ok(Written::new(files.into_iter().map(write).collect::<Result<_>>()?))
}
