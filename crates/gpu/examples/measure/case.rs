//! A data set, cut into frames in each of several ways.

use crate::Result;
use kernpress_gpu::{Decoded, Decoder};
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::time::Instant;

const LEVEL: i32 = 3;
const MAX_DATA_SET: usize = 256 << 20;

/// How a data set is cut into frames.
#[derive(Clone, Copy)]
pub enum Cut {
    Whole,
    /// These sizes in KiB take turns.
    Sizes(&'static [usize]),
}

pub const CUTS: [(&str, Cut); 4] = [
    ("one frame", Cut::Whole),
    ("8-16 MiB frames", Cut::Sizes(&[8 << 10, 12 << 10, 16 << 10])),
    ("512-1024 KiB frames", Cut::Sizes(&[512, 768, 1024])),
    ("64-256 KiB frames", Cut::Sizes(&[64, 128, 256])),
];

pub struct DataSet {
    pub name: String,
    pub plain: Vec<u8>,
}

impl DataSet {
    pub fn read(path: &Path) -> Result<Self> {
        let mut plain = Vec::with_capacity(MAX_DATA_SET);
        zstd_safe::decompress(&mut plain, &fs::read(path)?).map_err(zstd_safe::get_error_name)?;
        Ok(Self { name: path.file_stem().unwrap_or_default().display().to_string(), plain })
    }
}

#[derive(Clone)]
pub struct Frame {
    pub stored: Vec<u8>,
    /// Its content's place in the data set.
    source: Range<usize>,
}

impl Frame {
    fn compress(plain: &[u8], source: Range<usize>) -> Self {
        let mut stored = Vec::with_capacity(zstd_safe::compress_bound(source.len()));
        zstd_safe::compress(&mut stored, &plain[source.clone()], LEVEL).expect("the buffer is large enough");
        Self { stored, source }
    }
}

/// Cuts `plain` into frames, less a short end, and repeats them until they hold `total` bytes.
fn repeated_frames(plain: &[u8], sizes_kib: &[usize], total: usize) -> Vec<Frame> {
    let mut distinct = Vec::new();
    let mut start = 0;
    for kib in sizes_kib.iter().cycle() {
        let end = start + (kib << 10);
        if end > plain.len() {
            break;
        }
        distinct.push(Frame::compress(plain, start..end));
        start = end;
    }
    let mut frames = Vec::new();
    let mut len = 0;
    for frame in distinct.iter().cycle() {
        frames.push(frame.clone());
        len += frame.source.len();
        if len >= total {
            break;
        }
    }
    frames
}

/// One data set, cut in one way.
pub struct Case<'a> {
    pub name: String,
    plain: &'a [u8],
    pub frames: Vec<Frame>,
}

impl<'a> Case<'a> {
    pub fn new(set: &'a DataSet, cut_name: &str, cut: Cut, total: usize) -> Self {
        let frames = match cut {
            Cut::Whole => vec![Frame::compress(&set.plain, 0..set.plain.len())],
            Cut::Sizes(sizes) => repeated_frames(&set.plain, sizes, total),
        };
        Self { name: format!("{}, {cut_name}", set.name), plain: &set.plain, frames }
    }

    pub fn save(&self, directory: &str) -> Result<()> {
        let mut bytes = Vec::new();
        for Frame { stored, source } in &self.frames {
            for field in [stored.len(), source.len(), source.start] {
                bytes.extend((field as u64).to_le_bytes());
            }
            bytes.extend(stored);
        }
        Ok(fs::write(format!("{directory}/{}.case", self.name), bytes)?)
    }

    pub fn inputs(&self) -> Vec<&[u8]> {
        self.frames.iter().map(|frame| &frame.stored[..]).collect()
    }

    pub fn output_len(&self) -> usize {
        self.frames.iter().map(|frame| frame.source.len()).sum()
    }

    pub fn rate(&self, seconds: f64) -> String {
        format!("{:.2} ms, {:.2} GB/s", seconds * 1e3, self.output_len() as f64 / seconds / 1e9)
    }

    /// Every output must have decoded. One in every `stride` is read back, and compared with the data.
    pub fn check(&self, decoded: &Decoded, decoder: &Decoder, stride: usize) -> Result<()> {
        if decoded.frames.len() != self.frames.len() {
            return Err("the number of outputs is wrong".into());
        }
        if let Some(Err(error)) = decoded.frames.iter().find(|output| output.is_err()) {
            return Err(error.clone().into());
        }
        let mut sample = decoded.clone();
        sample.frames = sample.frames.into_iter().step_by(stride).collect();
        for (content, frame) in decoder.read(&sample)?.into_iter().zip(self.frames.iter().step_by(stride)) {
            if content? != self.plain[frame.source.clone()] {
                return Err("the decoded bytes are wrong".into());
            }
        }
        Ok(())
    }

    pub fn libzstd_seconds(&self) -> Result<f64> {
        let longest = self.frames.iter().map(|frame| frame.source.len()).max().unwrap_or(0);
        let mut context = zstd_safe::DCtx::create();
        // Ones, and not zeros, so that the pages exist before the clock starts.
        let mut output = vec![1; longest];
        median_seconds(3, || {
            for frame in &self.frames {
                context.decompress(&mut output[..], &frame.stored).map_err(zstd_safe::get_error_name)?;
            }
            Ok(())
        })
    }
}

/// Each time includes dropping what `work` returns.
pub fn median_seconds<T>(runs: usize, mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(times[runs / 2])
}
