//! The command `embed`.

use crate::console::{self, Console};
use crate::flags::{Source, WrongUsage};
use crate::pipes;
use crate::text::Written;
use kernpress_engine::internal::{Mapped, has_extension};
use kernpress_engine::{self as engine, EmbedFormat, EmbedOptions, HostTriple};
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// An object file for --host
    Object,
    /// Source for C or C++
    C,
    /// Source for GCC or Clang that reads the archive with .incbin, and compiles at once
    Incbin,
    /// One C++ raw string for each file, as Arm Compute Library uses
    ZlibBase64,
}

#[derive(Debug, clap::Args)]
pub struct Embed {
    /// The archive, or with zlib-base64 the kernel files
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// The C name of the archive's bytes
    #[arg(long, value_name = "SYMBOL")]
    name: Option<String>,
    /// What the linker calls them, so that libraries can share a --name [default: that name]
    #[arg(long, value_name = "SYMBOL", requires = "name")]
    symbol: Option<String>,
    /// With --format c, keep a shared library from exporting the symbols, as the other formats do
    #[arg(long, requires = "name")]
    hidden: bool,
    /// Check only the archive's header, not every entry
    #[arg(long, requires = "name")]
    no_verify: bool,
    /// The file to write, with a header beside it; with zlib-base64, the directory [default there: .]
    #[arg(short, long, value_name = "OUT", value_parser = pipes::not_stdout())]
    output: Option<PathBuf>,
    /// What to write [default: c for .c, .cc and .cpp, and otherwise object]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The host of the object file
    #[arg(long, value_name = "TRIPLE", default_value = if cfg!(target_arch = "aarch64") { "aarch64-linux" } else { "x86_64-linux" })]
    host: HostTriple,
    #[command(flatten)]
    source: Source,
}

impl Embed {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        if self.format == Some(Format::ZlibBase64) {
            let folder = self.output.as_deref().unwrap_or(Path::new("."));
            let options = self.source.options();
            let embed = || {
                let written = engine::embed_zlib_base64(&self.inputs, folder, &options)?;
                let is_unprepared =
                    |path: &&PathBuf| Mapped::open(path).is_ok_and(|text| options.passes_over(path, &text));
                let names = self.inputs.iter().filter(is_unprepared).map(|path| path.display().to_string());
                console::warn_of_unprepared(&Vec::from_iter(names));
                Ok(Written::new(written))
            };
            return console.report(&self.inputs[0], embed, Written::render);
        }
        let usage =
            || WrongUsage("embed takes one archive, --name and -o; source is prepared by `pack`".into());
        let ([archive], Some(name), Some(output)) = (&self.inputs[..], &self.name, &self.output) else {
            anyhow::bail!(usage());
        };
        if self.source.changes_anything() {
            anyhow::bail!(usage());
        }
        let format = match self.format {
            Some(Format::Incbin) => EmbedFormat::Incbin,
            Some(Format::C) => EmbedFormat::Source,
            None if has_extension(output, "c cc cpp") => EmbedFormat::Source,
            _ => EmbedFormat::Object(self.host),
        };
        let mut options = EmbedOptions::default();
        options.symbol = self.symbol.clone();
        options.hidden = self.hidden;
        options.verify = !self.no_verify;
        console.report(
            archive,
            || engine::embed(archive, name, format, output, &options).map(Written::new),
            Written::render,
        )
    }
}
