//! `unzstd`: a `.zst` file or a compressed bundle, decoded on the GPU and never on the CPU.

use crate::console::Console;
use crate::pipes::{self, Destination, Input};
use indicatif::HumanCount;
use kernpress_engine::internal::{Context, Mapped, Output, hash};
use kernpress_engine::{Error, ErrorKind, Result, Work};
use kernpress_format::ccob::{self, Header, Method};
use kernpress_format::{Cursor, zstd};
use kernpress_gpu::{Decoder, Options, wgpu};
use std::path::PathBuf;

/// Frames are decoded together until their output may reach this many bytes.
const BATCH_BYTES: u64 = 128 << 20;
/// Even an empty frame takes room in the device's tables.
const MIN_FRAME_LOAD: u64 = 1024;

#[derive(Debug, clap::Args)]
pub struct Unzstd {
    /// The file to decode; - is stdin
    input: PathBuf,
    /// Where to write its content; - is stdout
    #[arg(short, long)]
    output: PathBuf,
    /// The adapter to use, by part of its name or by its number [default: the first, GPUs before CPUs]
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// The dictionary that the file was compressed with
    #[arg(short = 'D', long, value_name = "FILE")]
    dictionary: Option<PathBuf>,
}

#[derive(Debug, serde::Serialize)]
struct Report {
    path: String,
    bytes_before: u64,
    bytes_after: u64,
    adapter: String,
    /// Whether the adapter is a driver that runs on the CPU.
    software: bool,
    /// Whether a checksum or hash covered every frame, and so was checked.
    checked: bool,
}

impl Unzstd {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        pipes::claim_output(&self.output)?;
        pipes::check_inputs([&self.input].into_iter().chain(&self.dictionary))?;
        console.report(&self.input, || decode(self, &console.work).in_file(&self.input), render)
    }
}

fn render(report: &Report) -> Vec<String> {
    vec![format!(
        "{}: {} -> {} bytes on {}{}; {}",
        report.path,
        HumanCount(report.bytes_before),
        HumanCount(report.bytes_after),
        report.adapter,
        if report.software { ", a CPU driver" } else { "" },
        if report.checked { "checksum ok" } else { "not all of it has a checksum" }
    )]
}

fn decode(flags: &Unzstd, work: &Work) -> Result<Report> {
    let source = Input::open(&flags.input)?;
    let input = Mapped::open(&source.path)?;
    let (bundle, payload) = unwrap_bundle(&input)?;
    let batches = batches(payload)?;
    let destination = Destination::new(&flags.output)?;
    let output = Output::create(&destination.path, 0o666)?;
    let adapter = choose(flags.adapter.as_deref())?;
    let descriptor = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
        .map_err(|error| Error::new(ErrorKind::Io, error))?;
    let mut decoder = Decoder::new(&device, &queue, &Options::default()).map_err(convert)?;
    let load = |path: &PathBuf| {
        let source = Input::open(path)?;
        let bytes = Mapped::open(&source.path)?;
        decoder.dictionary(&bytes).map_err(convert).in_file(path)
    };
    let dictionary = flags.dictionary.as_ref().map(load).transpose()?;

    let mut len = 0;
    let mut all_checked = true;
    let mut any_checked = false;
    for frames in batches {
        work.progress.check()?;
        let batch = decoder.upload(&frames, dictionary.as_ref()).map_err(convert)?;
        let decoded = decoder.decode(&batch).map_err(convert)?;
        all_checked &= decoded.frames.iter().flatten().all(|frame| frame.has_checksum() || frame.len == 0);
        any_checked |= decoded.frames.iter().flatten().any(|frame| frame.has_checksum());
        for (frame, content) in frames.iter().zip(decoder.read(&decoded).map_err(convert)?) {
            let offset = frame.as_ptr().addr() - input.as_ptr().addr();
            let content = content.map_err(convert).at(format_args!("at {offset:#x}"))?;
            output.write_at(len, &content)?;
            len += content.len() as u64;
        }
        decoder.recycle(decoded);
    }
    let output = output.finish();
    if let Some(header) = bundle
        && (len != header.plain_len as u64 || hash([&*output.map()?]) != header.hash)
    {
        return Err(Error::new(
            ErrorKind::Damaged,
            "the content does not have the size and hash in the bundle's header",
        ));
    }
    output.sync()?;
    work.progress.check()?;
    output.commit()?;
    destination.deliver()?;
    let info = adapter.get_info();
    Ok(Report {
        path: flags.input.to_string_lossy().into(),
        bytes_before: input.len() as u64,
        bytes_after: len,
        adapter: name(&info),
        software: info.device_type == wgpu::DeviceType::Cpu,
        checked: (all_checked && any_checked) || bundle.is_some(),
    })
}

/// The header, if the input is a compressed bundle, and the frames.
fn unwrap_bundle(input: &[u8]) -> Result<(Option<Header>, &[u8])> {
    if !input.starts_with(ccob::MAGIC) {
        return Ok((None, input));
    }
    let (header, payload) = Header::parse(input)?;
    if header.method != Method::Zstd {
        return Err(Error::new(ErrorKind::Unsupported, "the bundle is compressed with zlib"));
    }
    if input[header.version.header_len() + payload.len()..].iter().any(|&byte| byte != 0) {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "more data follows the bundle; `extract` reads such files",
        ));
    }
    Ok((Some(header), payload))
}

/// Splits the input into frames, so that a file of many is not limited by the device's buffers.
fn batches(payload: &[u8]) -> Result<Vec<Vec<&[u8]>>> {
    let mut cursor = Cursor::new(payload);
    let mut batches = Vec::<Vec<_>>::new();
    let mut load = 0;
    // An empty input is read once too, and so found damaged.
    while !cursor.rest().is_empty() || batches.is_empty() {
        let start = cursor.position();
        let bound = zstd::skip_frame(&mut cursor).at(format_args!("at {start:#x}"))?.max(MIN_FRAME_LOAD);
        let frame = &payload[start..cursor.position()];
        load += bound;
        match batches.last_mut() {
            Some(batch) if load <= BATCH_BYTES => batch.push(frame),
            _ => {
                batches.push(vec![frame]);
                load = bound;
            }
        }
    }
    Ok(batches)
}

fn name(info: &wgpu::AdapterInfo) -> String {
    format!("{} ({})", info.name, info.backend)
}

fn choose(wanted: Option<&str>) -> Result<wgpu::Adapter> {
    use wgpu::DeviceType::*;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
    let order = [DiscreteGpu, IntegratedGpu, VirtualGpu, Other, Cpu];
    adapters.sort_by_key(|adapter| order.iter().position(|&kind| kind == adapter.get_info().device_type));
    let names: Vec<_> = adapters.iter().map(|adapter| name(&adapter.get_info())).collect();
    if names.is_empty() {
        return Err(Error::new(
            ErrorKind::Request,
            "no GPU adapter was found; install a Vulkan driver, or use zstd -d",
        ));
    }
    let wanted = wanted.unwrap_or("0").to_lowercase();
    let found = match wanted.parse::<usize>() {
        Ok(index) if index < names.len() => Some(index),
        // A number that is no index may be part of a name, such as 4090.
        _ => names.iter().position(|name| name.to_lowercase().contains(&wanted)),
    };
    match found {
        Some(index) => Ok(adapters.swap_remove(index)),
        None => {
            let list: Vec<_> =
                names.iter().enumerate().map(|(index, name)| format!("{index}: {name}")).collect();
            Err(Error::new(
                ErrorKind::Request,
                format_args!("no adapter matches {wanted:?}; there are {}", list.join(", ")),
            ))
        }
    }
}

fn convert(error: kernpress_gpu::Error) -> Error {
    match error {
        kernpress_gpu::Error::Damaged(why) => Error::new(ErrorKind::Damaged, why),
        kernpress_gpu::Error::Limit(why) => Error::new(ErrorKind::Limit, why),
        kernpress_gpu::Error::Dictionary(_) => {
            Error::new(ErrorKind::Request, format_args!("{error}, which -D must name"))
        }
        _ => Error::new(ErrorKind::Io, error),
    }
}
