//! The decoder's part of the GPU kit.
//!
//! `measure TASK DIRECTORY MEGABYTES DATA.zst...` cuts each data set into frames of several sizes, repeated up to
//! that many megabytes. Each way of cutting is a case. The tasks are:
//!
//! - `save` writes each case to DIRECTORY for `nvcomp.py`, as `NAME.case`: for each frame a `u64` stored size, a
//!   `u64` plain size, a `u64` offset into `SET.plain`, then the frame. It needs no adapter.
//! - `check` compares every decoded byte with the data.
//! - `time` times each step with the default options, beside libzstd.
//! - `tune` times the decoding with each of the other choices in `choices.rs`.
//!
//! The last two add their times to DIRECTORY/times, for `summary.py`.

mod case;
mod choices;

use case::{CUTS, Case, DataSet, median_seconds};
use kernpress_gpu::{Batch, Decoder, Error, Options, wgpu};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: measure save|check|time|tune DIRECTORY MEGABYTES DATA.zst...";
/// Reading a gigabyte back takes far longer than decoding it, so a timing checks only about this much.
const SAMPLE_BYTES: usize = 32 << 20;
const WARM_UP: Duration = Duration::from_millis(100);

struct Bench {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// Whether the driver runs on the CPU.
    software: bool,
    times: fs::File,
}

impl Bench {
    /// Opens the fastest adapter, and says which it is.
    fn open(directory: &str) -> Result<Self> {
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
            println!("This driver runs on the CPU. Its results say nothing about any GPU.");
        }
        let times = fs::File::options().create(true).append(true).open(format!("{directory}/times"))?;
        Ok(Self { device, queue, software, times })
    }

    fn decoder(&self, options: &Options) -> Result<Decoder> {
        Ok(Decoder::new(&self.device, &self.queue, options)?)
    }

    fn runs(&self) -> usize {
        if self.software { 1 } else { 9 }
    }

    fn record_time(&self, case: &Case, decoder: &str, seconds: f64) -> Result<()> {
        Ok(writeln!(&self.times, "{}\t{decoder}\t{}\t{seconds}", case.name, case.output_len())?)
    }

    /// The second decode finds the scratch of the first, as a program's later decodes do.
    fn check(&self, case: &Case) -> Result<()> {
        let mut decoder = self.decoder(&Options::default())?;
        let batch = decoder.upload(&case.inputs(), None)?;
        for _ in 0..2 {
            case.check(&decoder.decode(&batch)?, &decoder, 1)?;
        }
        println!("  every byte is right, twice");
        Ok(())
    }

    /// Times the decoding, and then upload, readback and libzstd.
    fn time(&self, case: &Case) -> Result<()> {
        let options = Options::default();
        let mut decoder = self.decoder(&options)?;
        let inputs = case.inputs();
        let batch = decoder.upload(&inputs, None)?;
        let decode = self.time_decoding(case, "default", &options, &batch)?;

        self.warm_up(&mut decoder, &batch)?;
        let allocating = median_seconds(self.runs(), || Ok(decoder.decode(&batch)?))?;
        println!("  decode into new buffers: {}", case.rate(allocating));

        let host_runs = self.runs().min(3);
        let upload = median_seconds(host_runs, || {
            let batch = decoder.upload(&inputs, None)?;
            self.device.poll(wgpu::PollType::wait_indefinitely())?;
            Ok(batch)
        })?;
        let decoded = decoder.decode(&batch)?;
        let read = median_seconds(host_runs, || Ok(decoder.read(&decoded)?))?;
        let libzstd = case.libzstd_seconds()?;
        println!("  headers and upload: {}", case.rate(upload));
        println!("  readback: {}", case.rate(read));
        println!("  host to host: {}", case.rate(upload + decode + read));
        println!("  libzstd on one core: {}", case.rate(libzstd));
        self.record_time(case, "libzstd, one core", libzstd)
    }

    fn tune(&self, case: &Case) -> Result<()> {
        let defaults = Options::default();
        let default_batch = self.decoder(&defaults)?.upload(&case.inputs(), None)?;
        let time_choice = |choice: &str| {
            let options = choices::options_of(choice)?;
            // Only these two options change what an upload makes.
            if (options.small_frame_bytes, options.scratch_bytes)
                == (defaults.small_frame_bytes, defaults.scratch_bytes)
            {
                return self.time_decoding(case, choice, &options, &default_batch);
            }
            let batch = self.decoder(&options)?.upload(&case.inputs(), None)?;
            self.time_decoding(case, choice, &options, &batch)
        };
        for choice in choices::list() {
            match time_choice(&choice) {
                Ok(_) => {}
                Err(error) if matches!(error.downcast_ref(), Some(Error::Limit(_))) => {
                    println!("  {choice}: not run: {error}");
                }
                Err(error) => return Err(format!("{choice}: {error}").into()),
            }
        }
        Ok(())
    }

    /// An idle GPU lowers its clock, and the first use of a pipeline or of scratch costs more than later ones.
    fn warm_up(&self, decoder: &mut Decoder, batch: &Batch) -> Result<()> {
        let start = Instant::now();
        while !self.software && start.elapsed() < WARM_UP {
            decode_and_recycle(decoder, batch)?;
        }
        Ok(())
    }

    /// Returns the seconds that a whole `decode` takes, by the host's clock. Like nvCOMP's, its output is
    /// allocated beforehand.
    fn time_decoding(&self, case: &Case, name: &str, options: &Options, batch: &Batch) -> Result<f64> {
        let mut decoder = self.decoder(options)?;
        let decoded = decoder.decode(batch)?;
        case.check(&decoded, &decoder, case.output_len().div_ceil(SAMPLE_BYTES))?;
        decoder.recycle(decoded);
        self.warm_up(&mut decoder, batch)?;
        let seconds = median_seconds(self.runs(), || decode_and_recycle(&mut decoder, batch))?;
        println!("  decode on the device ({name}): {}", case.rate(seconds));
        self.record_time(case, name, seconds)?;
        if self.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            self.time_passes(case, options, batch)?;
        }
        Ok(seconds)
    }

    /// Timed kernels do not overlap, so they get a decoder of their own.
    fn time_passes(&self, case: &Case, options: &Options, batch: &Batch) -> Result<()> {
        let mut options = options.clone();
        options.timestamps = true;
        let mut decoder = self.decoder(&options)?;
        self.warm_up(&mut decoder, batch)?;
        let timings = decoder.decode(batch)?.timings;
        let sum = timings.iter().map(|(_, time)| time.as_secs_f64()).sum();
        let each: Vec<_> =
            timings.iter().map(|(name, time)| format!("{name} {:.2}", time.as_secs_f64() * 1e3)).collect();
        println!("    its passes alone: {} ({})", case.rate(sum), each.join(", "));
        Ok(())
    }
}

fn decode_and_recycle(decoder: &mut Decoder, batch: &Batch) -> Result<()> {
    let decoded = decoder.decode(batch)?;
    if let Some(Err(error)) = decoded.frames.iter().find(|output| output.is_err()) {
        return Err(error.clone().into());
    }
    decoder.recycle(decoded);
    Ok(())
}

/// Compresses every case, each on a thread of its own.
fn cases_of(sets: &[DataSet], total: usize) -> Vec<Case<'_>> {
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for set in sets {
            threads.extend(CUTS.map(|(name, cut)| scope.spawn(move || Case::new(set, name, cut, total))));
        }
        threads.into_iter().map(|thread| thread.join().expect("compressing cannot fail")).collect()
    })
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [task, directory, megabytes, paths @ ..] = &arguments[..] else {
        return Err(USAGE.into());
    };
    let total = megabytes.parse::<usize>()? * 1_000_000;
    let sets = paths.iter().map(|path| DataSet::read(Path::new(path))).collect::<Result<Vec<_>>>()?;
    let cases = cases_of(&sets, total);
    let run = match task.as_str() {
        "save" => {
            for set in &sets {
                fs::write(format!("{directory}/{}.plain", set.name), &set.plain)?;
            }
            return cases.iter().try_for_each(|case| case.save(directory));
        }
        "check" => Bench::check,
        "time" => Bench::time,
        "tune" => Bench::tune,
        _ => return Err(USAGE.into()),
    };

    let bench = Bench::open(directory)?;
    let mut passed = true;
    for case in &cases {
        let stored: usize = case.frames.iter().map(|frame| frame.stored.len()).sum();
        println!("{}: {} frames, {stored} -> {} bytes", case.name, case.frames.len(), case.output_len());
        if let Err(error) = run(&bench, case) {
            println!("  FAILED: {error}");
            passed = false;
        }
    }
    if passed { Ok(()) } else { Err("a case failed".into()) }
}
