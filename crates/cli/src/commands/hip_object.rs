//! The command `hip-object`.

use crate::console::Console;
use crate::flags::Effort;
use crate::pipes;
use crate::text::counted;
use indicatif::HumanCount;
use kernpress_engine::{self as engine, Gpu, HipObjectOptions, HipObjectReport, HostTriple, Rocm};
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
pub struct HipObject {
    /// The host objects and archives of the link
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A linked code object and its GPU, such as gfx90a:xnack-=a.co; repeat it
    #[arg(long, required = true, value_name = "GPU=FILE", value_parser = code)]
    code: Vec<(Gpu, PathBuf)>,
    /// The object file to write
    #[arg(short, long, value_parser = pipes::not_stdout())]
    output: PathBuf,
    /// The host to write for [default: that of the first input]
    #[arg(long, value_name = "TRIPLE")]
    host: Option<HostTriple>,
    #[command(flatten)]
    effort: Effort,
    /// The oldest ROCm that must load the result; 6.2 allows a compressed bundle
    #[arg(long, value_name = "X.Y")]
    rocm: Option<Rocm>,
    /// Leave the bundle uncompressed, whatever ROCm is to load it
    #[arg(long, conflicts_with_all = ["level", "best"])]
    no_compress: bool,
}

fn code(text: &str) -> anyhow::Result<(Gpu, PathBuf)> {
    let (gpu, path) = text.split_once('=').ok_or_else(|| anyhow::anyhow!("expected GPU=FILE"))?;
    Ok((gpu.parse()?, path.into()))
}

impl HipObject {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        let mut options = HipObjectOptions::default();
        options.code = self.code.clone();
        options.inputs = self.inputs.clone();
        options.host = self.host;
        options.level = self.effort.level().unwrap_or_default();
        options.rocm = self.rocm;
        options.plain = self.no_compress;
        options.work = console.work.clone();
        console.report(&self.output, || engine::hip_object(&self.output, &options), render)
    }
}

fn render(report: &HipObjectReport) -> Vec<String> {
    let mut line = format!(
        "{}: {}; device code: {} -> {} bytes",
        report.path.display(),
        counted(report.symbols.len(), "symbol"),
        HumanCount(report.device_bytes_before),
        HumanCount(report.device_bytes_after),
    );
    if let Some(rocm) = report.format_rocm {
        line += &format!("; needs ROCm {rocm} or later");
    }
    [line].into_iter().chain(report.notes.iter().map(|note| format!("  note: {note}"))).collect()
}
