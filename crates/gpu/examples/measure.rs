//! The benchmark in the GPU kit: checks the decoded bytes, then times each step beside libzstd.
//!
//! `measure FOLDER MEGABYTES DATA.zst...` cuts each data set into frames of several sizes, repeated
//! up to that many megabytes. It leaves every case in FOLDER for `nvcomp.py`, as `NAME.case`: for each
//! frame a `u64` stored size, a `u64` plain size, a `u64` offset into `SET.plain`, then the frame.

use kernpress_gpu::{Decoder, Options, wgpu};
use std::error::Error;
use std::ops::Range;
use std::path::Path;
use std::time::Instant;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each case's name and its frame sizes in KiB, which take turns. No sizes means one frame.
const CASES: [(&str, &[usize]); 3] = [
    ("one frame", &[]),
    ("8-16 MiB frames", &[8 << 10, 12 << 10, 16 << 10]),
    ("64-256 KiB frames", &[64, 128, 256]),
];
/// Workgroup size, streams per group and slab MiB, tried after the default on a real GPU.
const TUNINGS: [(u32, u32, usize); 7] =
    [(32, 1, 16), (32, 4, 16), (32, 8, 16), (64, 2, 16), (32, 2, 4), (32, 2, 8), (32, 2, 64)];

struct Case<'a> {
    plain: &'a [u8],
    frames: Vec<(Vec<u8>, Range<usize>)>,
    len: usize,
}

impl<'a> Case<'a> {
    fn new(plain: &'a [u8], sizes: &[usize], total: usize) -> Self {
        let (mut frames, mut start) = (Vec::new(), 0);
        for size in sizes.iter().map(|size| size << 10).cycle().chain([plain.len()]) {
            let Some(part) = plain.get(start..start + size) else { break };
            let mut frame = Vec::with_capacity(zstd_safe::compress_bound(size));
            zstd_safe::compress(&mut frame, part, 3).expect("the buffer is large enough");
            frames.push((frame, start..start + size));
            start += size;
        }
        let mut len = 0;
        let wanted = |(_, range): &(_, Range<usize>)| {
            let more = len == 0 || (len < total && !sizes.is_empty());
            len += if more { range.len() } else { 0 };
            more
        };
        let frames = frames.into_iter().cycle().take_while(wanted).collect();
        Self { plain, frames, len }
    }

    fn save(&self, path: &Path) -> Result<()> {
        let mut bytes = Vec::new();
        for (frame, range) in &self.frames {
            bytes.extend(
                [frame.len(), range.len(), range.start]
                    .iter()
                    .flat_map(|&field| (field as u64).to_le_bytes()),
            );
            bytes.extend(frame);
        }
        Ok(fs::write(path, bytes)?)
    }

    fn rate(&self, seconds: f64) -> String {
        format!("{:.1} ms, {:.2} GB/s", seconds * 1e3, self.len as f64 / seconds / 1e9)
    }

    fn libzstd(&self) -> Result<f64> {
        let longest = self.frames.iter().map(|(_, range)| range.len()).max().unwrap_or(0);
        let (mut context, mut output) = (zstd_safe::DCtx::create(), vec![1; longest]);
        median(3, || {
            let mut frames = self.frames.iter();
            Ok(frames
                .try_for_each(|(frame, _)| context.decompress(&mut output[..], frame).map(drop))
                .map_err(zstd_safe::get_error_name)?)
        })
    }

    fn measure(
        &self,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        mut options: Options,
        runs: usize,
        full: bool,
    ) -> Result<()> {
        let inputs: Vec<&[u8]> = self.frames.iter().map(|(frame, _)| &frame[..]).collect();
        let mut decoder = Decoder::new(device, queue, &options)?;
        let batch = decoder.upload(&inputs, None)?;
        let decoded = decoder.decode(&batch)?;
        for (content, (_, range)) in decoder.read(&decoded)?.into_iter().zip(&self.frames) {
            if content? != self.plain[range.clone()] {
                return Err("the decoded bytes are wrong".into());
            }
        }
        let decode = median(runs, || Ok(decoder.decode(&batch).map(drop)?))?;
        let Options { workgroup_size, streams_per_group, slab_bytes, .. } = options;
        println!(
            "  decode on the device ({workgroup_size} lanes, {streams_per_group} streams, {} MiB slabs): {}",
            slab_bytes >> 20,
            self.rate(decode)
        );
        if device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            options.timestamps = true;
            let mut timed = Decoder::new(device, queue, &options)?;
            let passes = timed.decode(&batch)?.timings;
            let sum: f64 = passes.iter().map(|(_, time)| time.as_secs_f64()).sum();
            let passes: Vec<_> =
                passes.iter().map(|(name, time)| format!("{name} {:.2}", time.as_secs_f64() * 1e3)).collect();
            println!("    its passes alone: {} ({})", self.rate(sum), passes.join(", "));
        }
        if !full {
            return Ok(());
        }
        let upload = median(runs, || Ok(decoder.upload(&inputs, None).map(drop)?))?;
        let read = median(runs.min(3), || Ok(decoder.read(&decoded).map(drop)?))?;
        let libzstd = self.libzstd()?;
        println!("  headers and upload: {}\n  readback: {}", self.rate(upload), self.rate(read));
        println!("  host to host: {}", self.rate(upload + decode + read));
        println!(
            "  libzstd on one core: {}; the device is {:.2}x that",
            self.rate(libzstd),
            libzstd / decode
        );
        Ok(())
    }
}

fn median(runs: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let time = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64())
    };
    let mut times = (0..runs).map(time).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[runs / 2])
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [folder, megabytes, sets @ ..] = &arguments[..] else {
        return Err("usage: measure FOLDER MEGABYTES DATA.zst...".into());
    };
    let read = |path: &String| {
        let mut plain = Vec::with_capacity(256 << 20);
        zstd_safe::decompress(&mut plain, &fs::read(path)?).map_err(zstd_safe::get_error_name)?;
        Ok((Path::new(path).file_stem().unwrap_or_default().display().to_string(), plain))
    };
    let (sets, mut cases) = (sets.iter().map(read).collect::<Result<Vec<_>>>()?, Vec::new());
    for (set, plain) in &sets {
        fs::write(format!("{folder}/{set}.plain"), plain)?;
        for (name, sizes) in CASES {
            let case = Case::new(plain, sizes, megabytes.parse::<usize>()? * 1_000_000);
            case.save(Path::new(&format!("{folder}/{set}, {name}.case")))?;
            cases.push((format!("{set}, {name}"), case));
        }
    }

    let start = Instant::now();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let wanted = wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    };
    let adapter = pollster::block_on(instance.request_adapter(&wanted))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: adapter.features() & wgpu::Features::TIMESTAMP_QUERY,
        required_limits: adapter.limits(),
        ..Default::default()
    }))?;
    Decoder::new(&device, &queue, &Options::default())?;
    let info = adapter.get_info();
    let software = info.device_type == wgpu::DeviceType::Cpu;
    println!("{} ({} {}); start-up {:.0?}", info.name, info.driver, info.driver_info, start.elapsed());
    if software {
        println!("This driver runs on the CPU. Its times say nothing about any GPU.");
    }
    let mut failed = false;
    for (name, case) in cases {
        let stored: usize = case.frames.iter().map(|(frame, _)| frame.len()).sum();
        println!("\n{name}: {} frames, {stored} -> {} bytes", case.frames.len(), case.len);
        let tunings = TUNINGS.into_iter().filter(|_| !software).map(|(lanes, streams, slab)| {
            let mut options = Options::default();
            (options.workgroup_size, options.streams_per_group, options.slab_bytes) =
                (lanes, streams, slab << 20);
            options
        });
        let fits = |options: &Options| Decoder::new(&device, &queue, options).is_ok();
        for (index, options) in [Options::default()].into_iter().chain(tunings.filter(fits)).enumerate() {
            if let Err(error) =
                case.measure(&device, &queue, options, if software { 1 } else { 5 }, index == 0)
            {
                println!("  FAILED: {error}");
                failed = true;
            }
        }
    }
    if failed { Err("a case failed".into()) } else { Ok(()) }
}
