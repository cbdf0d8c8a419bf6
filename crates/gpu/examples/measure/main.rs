//! The benchmark in the GPU kit: checks the decoded bytes, then times each step beside libzstd.
//!
//! `measure FOLDER MEGABYTES DATA.zst...` cuts each data set into frames of several sizes, repeated
//! up to that many megabytes. It leaves every case in FOLDER for `nvcomp.py`, as `NAME.case`: for each
//! frame a `u64` stored size, a `u64` plain size, a `u64` offset into `SET.plain`, then the frame.
//! It adds each decoding time to FOLDER/times, for `summary.py`.
//!
//! The kit builds this against release 651a65d as well, with another `choices.rs`. So the other files keep to its API.

mod case;
mod choices;

use case::{CUTS, Case, DataSet, median_seconds};
use kernpress_gpu::{Batch, Decoded, Decoder, Error, Options, wgpu};
use std::io::Write;
use std::path::Path;
use std::time::Instant;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Whether to time more than the decoding, which is all that a choice changes.
#[derive(Clone, Copy, PartialEq)]
enum Steps {
    All,
    DecodingOnly,
}

struct Bench {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// Whether the driver runs on the CPU.
    software: bool,
    times: fs::File,
}

impl Bench {
    /// Opens the fastest adapter, and says which it is.
    fn open(folder: &str) -> Result<Self> {
        let start = Instant::now();
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let adapter = pollster::block_on(instance.request_adapter(&wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        }))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.features() & wgpu::Features::TIMESTAMP_QUERY,
            required_limits: adapter.limits(),
            ..Default::default()
        }))?;
        // Compiling the shaders is part of the start-up.
        Decoder::new(&device, &queue, &Options::default())?;
        let info = adapter.get_info();
        let software = info.device_type == wgpu::DeviceType::Cpu;
        println!("{} ({} {}); start-up {:.0?}", info.name, info.driver, info.driver_info, start.elapsed());
        if software {
            println!("This driver runs on the CPU. Its times say nothing about any GPU.");
        }
        let times = fs::File::options().create(true).append(true).open(format!("{folder}/times"))?;
        Ok(Self { device, queue, software, times })
    }

    fn decoder(&self, options: &Options) -> Result<Decoder> {
        Ok(Decoder::new(&self.device, &self.queue, options)?)
    }

    fn runs(&self) -> usize {
        if self.software { 1 } else { 5 }
    }

    /// Measures a case with the default options, then with each other choice. Returns whether all went well.
    fn run(&self, case: &Case) -> bool {
        let stored: usize = case.frames.iter().map(|frame| frame.stored.len()).sum();
        println!("\n{}: {} frames, {stored} -> {} bytes", case.name, case.frames.len(), case.output_len());
        let mut passed = true;
        let mut measure = |name, options: &Options, steps| match self.measure(case, name, options, steps) {
            Ok(()) => {}
            Err(error)
                if steps == Steps::DecodingOnly && matches!(error.downcast_ref(), Some(Error::Limit(_))) =>
            {
                println!("  {name}: not run: {error}");
            }
            Err(error) => {
                println!("  {name}: FAILED: {error}");
                passed = false;
            }
        };
        measure(choices::DEFAULT, &Options::default(), Steps::All);
        if !self.software || env::var_os("EVERY_CHOICE").is_some() {
            for &(name, change) in choices::OTHERS {
                let mut options = Options::default();
                change(&mut options);
                measure(name, &options, Steps::DecodingOnly);
            }
        }
        passed
    }

    fn measure(&self, case: &Case, name: &str, options: &Options, steps: Steps) -> Result<()> {
        let mut decoder = self.decoder(options)?;
        let batch = decoder.upload(&case.inputs(), None)?;
        let decoded = decoder.decode(&batch)?;
        case.check(decoder.read(&decoded)?)?;

        let decode = median_seconds(self.runs(), || Ok(decoder.decode(&batch)?))?;
        println!("  decode on the device ({name}): {}", case.rate(decode));
        writeln!(&self.times, "{}\t{name}\t{}\t{decode}", case.name, case.output_len())?;
        if self.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            self.measure_passes(case, options, &batch)?;
        }
        if steps == Steps::All {
            self.measure_host(case, &decoder, &decoded, decode)?;
        }
        Ok(())
    }

    /// Timed kernels do not overlap, so they get a decoder of their own.
    fn measure_passes(&self, case: &Case, options: &Options, batch: &Batch) -> Result<()> {
        let mut options = options.clone();
        options.timestamps = true;
        let mut decoder = self.decoder(&options)?;
        // The first use of a pipeline or of scratch can cost a GPU more than later ones.
        if !self.software {
            decoder.decode(batch)?;
        }
        let timings = decoder.decode(batch)?.timings;
        let sum = timings.iter().map(|(_, time)| time.as_secs_f64()).sum();
        let each: Vec<_> =
            timings.iter().map(|(name, time)| format!("{name} {:.2}", time.as_secs_f64() * 1e3)).collect();
        println!("    its passes alone: {} ({})", case.rate(sum), each.join(", "));
        Ok(())
    }

    /// Times upload, readback and libzstd. `decode` is the device's time in seconds.
    fn measure_host(&self, case: &Case, decoder: &Decoder, decoded: &Decoded, decode: f64) -> Result<()> {
        let inputs = case.inputs();
        let upload = median_seconds(self.runs(), || {
            let batch = decoder.upload(&inputs, None)?;
            self.device.poll(wgpu::PollType::wait_indefinitely())?;
            Ok(batch)
        })?;
        let read = median_seconds(self.runs().min(3), || Ok(decoder.read(decoded)?))?;
        let libzstd = case.libzstd_seconds()?;
        println!("  headers and upload: {}", case.rate(upload));
        println!("  readback: {}", case.rate(read));
        println!("  host to host: {}", case.rate(upload + decode + read));
        println!(
            "  libzstd on one core: {}; the device is {:.2}x that",
            case.rate(libzstd),
            libzstd / decode
        );
        Ok(())
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [folder, megabytes, paths @ ..] = &arguments[..] else {
        return Err("usage: measure FOLDER MEGABYTES DATA.zst...".into());
    };
    let total = megabytes.parse::<usize>()? * 1_000_000;
    let sets = paths.iter().map(|path| DataSet::read(Path::new(path))).collect::<Result<Vec<_>>>()?;

    // The cases are saved first, so that nvCOMP can be measured even if no adapter opens.
    let mut cases = Vec::new();
    for set in &sets {
        fs::write(format!("{folder}/{}.plain", set.name), &set.plain)?;
        for (cut_name, cut) in CUTS {
            let case = Case::new(set, cut_name, cut, total);
            case.save(folder)?;
            cases.push(case);
        }
    }

    let bench = Bench::open(folder)?;
    let mut passed = true;
    for case in cases {
        passed &= bench.run(&case);
    }
    if passed { Ok(()) } else { Err("a case failed".into()) }
}
