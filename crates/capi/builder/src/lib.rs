//! Builds the C loader for a target.
//!
//! Cargo's own static library exports Zstandard's symbols and Rust's, so it could not sit beside another
//! copy of either. Here the Rust code becomes one object and Zstandard's decoder another, and neither
//! defines a name that is not ours. `docs/archives.md` has the user's side.

mod archive;
mod decoder;
mod elf;
mod notices;
mod protection;
mod sources;
mod system;
mod target;
mod workspace;

use archive::Member;
pub use sources::Sources;
use std::fs::{self, File};
use std::path::Path;
use std::{fmt, thread};
use system::{Tools, at};
use target::Format;
pub use target::Target;
use workspace::Workspace;

/// Why there is no library, and what to do about it. Any further lines are what a tool has printed.
#[derive(Debug)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

type Result<T> = std::result::Result<T, Error>;

/// The loader for one target, and what must travel with it.
pub struct Library {
    /// The target's usual name for the static library.
    pub file_name: &'static str,
    /// The static library.
    pub bytes: Vec<u8>,
    /// The licences of everything in it.
    pub notices: String,
    /// Zstandard's licence, which is among the notices too.
    pub zstd_licence: String,
}

impl Library {
    /// Builds in `scratch`, where a later build finds what it can use again.
    pub fn build(sources: &Sources, target: &Target, scratch: &Path) -> Result<Self> {
        let tools = Tools::find(target)?;
        let compiler = decoder::Compiler::find(target, &tools)?;

        let scratch = system::make_folder(scratch)?;
        let objects = scratch.join("objects").join(target.triple());
        fs::create_dir_all(&objects).map_err(at(&objects))?;
        let lock = File::create(scratch.join("lock")).map_err(at(&scratch))?;
        lock.lock().map_err(at(&scratch))?;

        let workspace = Workspace::unpack(sources, &scratch, target, &tools)?;
        let (rust, decoder) = thread::scope(|scope| {
            let decoder = scope.spawn(|| compiler.compile(&workspace, &objects));
            (workspace.compile(), decoder.join().expect("it does not panic"))
        });
        let (rust, decoder) = (rust?, decoder?);

        let api = sources.functions_in(sources::HEADER)?;
        let members = if target.format() == Format::Elf {
            let bytes = elf::join(&rust, &decoder, &api, &tools, &objects)?;
            vec![Member { name: "kernpress.o", bytes, symbols: api }]
        } else {
            let library = fs::read(&rust).map_err(at(&rust))?;
            let object = archive::first_object(&library)
                .ok_or_else(|| Error(format!("{} is not a static library; delete it", rust.display())))?;
            let zstd = fs::read(&decoder[0]).map_err(at(&decoder[0]))?;
            vec![
                Member { name: "kernpress.o", bytes: object.into(), symbols: api },
                Member { name: "kp_zstd.o", bytes: zstd, symbols: sources.functions_in(sources::DECODER)? },
            ]
        };
        let zstd_licence = system::read(&workspace.zstd.join("LICENSE"))?;
        Ok(Self {
            file_name: target.library_name(),
            bytes: archive::write(&members, target),
            notices: notices::collect(&workspace.crates, &zstd_licence, &tools)?,
            zstd_licence,
        })
    }

    /// Writes the library, `NOTICES` and `LICENSE-zstd` into `folder`. The program's build script checks `BUILT-FOR`.
    pub fn write(&self, folder: &Path, target: &Target) -> Result<()> {
        system::write(
            &folder.join("BUILT-FOR"),
            format!("{} {}\n", env!("CARGO_PKG_VERSION"), target.triple()),
        )?;
        system::write(&folder.join(self.file_name), &self.bytes)?;
        system::write(&folder.join("NOTICES"), &self.notices)?;
        system::write(&folder.join("LICENSE-zstd"), &self.zstd_licence)
    }
}
