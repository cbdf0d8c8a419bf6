//! The commands `pack` and `embed`.

use crate::args::Effort;
use crate::console::Console;
use crate::render::Written;
use kernpress_engine::internal::Output;
use kernpress_engine::{
    self as engine, EmbedFormat, HostTriple, PackOptions, PackReport, Result, SourceOptions,
};
use std::path::{Path, PathBuf};

#[derive(Debug, clap::Args)]
struct Source {
    /// In source files, replace each #include by the file that it names
    #[arg(long)]
    inline_includes: bool,
    /// A folder in which to look for includes
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// In source files, drop comments and blank lines
    #[arg(long)]
    strip_comments: bool,
}

impl Source {
    fn options(&self) -> SourceOptions {
        let mut options = SourceOptions::default();
        options.inline_includes = self.inline_includes;
        options.include_folders = self.include.clone();
        options.strip_comments = self.strip_comments;
        options
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_arg("level", |level| level.help("How hard to compress, from 1 to 22 [default: 19]")))]
pub struct Pack {
    /// Files, folders, libraries and bundles
    #[arg(required = true, value_name = "PATH")]
    inputs: Vec<PathBuf>,
    /// The archive to write
    #[arg(short, long, value_name = "NAME.kpa")]
    pub output: PathBuf,
    #[command(flatten)]
    effort: Effort,
    /// Store entries smaller than this uncompressed
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    threshold: usize,
    #[command(flatten)]
    source: Source,
    /// Also write what the archive depends on, as a rule for Make or Ninja
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,
}

pub fn pack(args: &Pack, console: &Console) -> Result<PackReport> {
    let mut options = PackOptions::default();
    options.level = args.effort.level().unwrap_or(options.level);
    options.threshold = args.threshold;
    options.source = args.source.options();
    options.work = console.work.clone();
    if let Some(depfile) = &args.depfile {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
        if args.inputs.iter().chain([&args.output]).any(|path| absolute(depfile).starts_with(absolute(path)))
        {
            crate::args::wrong_usage("--depfile must not be the archive, an input, or in an input folder");
        }
    }
    let report = console.with_bar(|| engine::pack(&args.inputs, &args.output, &options))?;
    if let Some(depfile) = &args.depfile {
        let word = |path: &PathBuf| {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            path.to_string_lossy()
                .replace(' ', "\\ ")
                .replace('#', "\\#")
                .replace('$', "$$")
                .replace('\n', "?")
        };
        let words: Vec<_> = report.dependencies.iter().map(word).collect();
        let rule = format!("{}: {}\n", word(&args.output), words.join(" \\\n  "));
        Output::holding(depfile, rule.as_bytes())?.commit()?;
    }
    Ok(report)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// An object file for --host
    Object,
    /// Source for C or C++
    C,
    /// One C++ raw string for each file, as Arm Compute Library uses
    ZlibBase64,
}

#[derive(Debug, clap::Args)]
pub struct Embed {
    /// The archive, or with zlib-base64 the kernel files
    #[arg(required = true, value_name = "FILE")]
    pub inputs: Vec<PathBuf>,
    /// The C name of the archive's bytes
    #[arg(long, value_name = "SYMBOL")]
    name: Option<String>,
    /// The file to write, with a header beside it; with zlib-base64, the folder [default there: .]
    #[arg(short, long, value_name = "OUT")]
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

pub fn embed(args: &Embed) -> Result<Written> {
    if args.format == Some(Format::ZlibBase64) {
        let folder = args.output.as_deref().unwrap_or(Path::new("."));
        return engine::embed_zlib_base64(&args.inputs, folder, &args.source.options()).map(Written::new);
    }
    let prepares = args.source.inline_includes || args.source.strip_comments;
    let ([archive], Some(name), Some(output), false) = (&args.inputs[..], &args.name, &args.output, prepares)
    else {
        crate::args::wrong_usage("embed takes one archive, --name and -o; source is prepared by `pack`");
    };
    let is_source = ["c", "cc", "cpp"]
        .iter()
        .any(|known| output.extension().is_some_and(|own| own.eq_ignore_ascii_case(known)));
    let source = args.format.map_or(is_source, |format| format == Format::C);
    engine::embed(
        archive,
        name,
        if source { EmbedFormat::Source } else { EmbedFormat::Object(args.host) },
        output,
    )
    .map(Written::new)
}
