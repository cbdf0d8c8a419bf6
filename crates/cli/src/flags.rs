//! The flags that several commands have.

use kernpress_engine::{Gpu, Level, SourceExtension, SourceOptions};
use std::fmt;
use std::path::PathBuf;

/// A fault in the command line that clap's own rules cannot express.
#[derive(Debug)]
pub struct WrongUsage(pub String);

impl fmt::Display for WrongUsage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongUsage {}

/// Each is a thousand times the one before, or 1024 times with an `i`.
const UNIT_PREFIXES: [&str; 5] = ["", "k", "m", "g", "t"];

/// A number of bytes as a person types it.
pub fn size(text: &str) -> anyhow::Result<u64> {
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    let prefix = unit.strip_suffix('i').unwrap_or(unit);
    match (number.trim().parse::<f64>(), UNIT_PREFIXES.iter().position(|known| *known == prefix)) {
        (Ok(number @ 0.0..), Some(power)) => Ok((number * base.powi(power as i32)).round() as u64),
        _ => anyhow::bail!("expected a size such as 250000, 100MB or 1.5GiB"),
    }
}

/// One flag's worth of GPU names.
#[derive(Debug, Clone)]
pub struct Gpus(Vec<Gpu>);

pub fn gpus(text: &str) -> kernpress_engine::Result<Gpus> {
    Gpu::parse_list(text).map(Gpus)
}

/// All the names from a repeated flag.
pub fn flatten(lists: &[Gpus]) -> Vec<Gpu> {
    lists.iter().flat_map(|list| list.0.clone()).collect()
}

#[derive(Debug, clap::Args)]
pub struct Effort {
    /// How hard to compress, from 1 to 22 [default: 5 or 6 for HIP, 12 for CUDA and SYCL]
    #[arg(long, value_name = "N", value_parser = level)]
    level: Option<Level>,
    /// Compress at level 20
    #[arg(long, conflicts_with = "level")]
    best: bool,
}

fn level(text: &str) -> anyhow::Result<Level> {
    Ok(Level::new(text.parse().map_err(|_| anyhow::anyhow!("not a number from 1 to 22"))?)?)
}

impl Effort {
    /// The level that was asked for, if any was.
    pub fn level(&self) -> Option<Level> {
        if self.best { Some(Level::BEST) } else { self.level }
    }
}

#[derive(Debug, clap::Args)]
pub struct Source {
    /// In source files, replace each #include by the file that it names
    #[arg(long)]
    inline_includes: bool,
    /// A directory in which --inline-includes looks
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// In source files, drop comments and blank lines
    #[arg(long)]
    strip_comments: bool,
    /// Take files with this extension for source too, such as tmpl or tmpl=wgsl
    #[arg(long = "extension", value_name = "EXT[=LANGUAGE]", value_delimiter = ',')]
    extensions: Vec<SourceExtension>,
}

impl Source {
    pub fn changes_anything(&self) -> bool {
        self.inline_includes || self.strip_comments
    }

    pub fn options(&self) -> SourceOptions {
        let mut options = SourceOptions::default();
        options.inline_includes = self.inline_includes;
        options.include_folders = self.include.clone();
        options.strip_comments = self.strip_comments;
        options.extensions = self.extensions.clone();
        options
    }
}
