//! A device, seeded data, and libzstd as the oracle.

use kernpress_gpu::{Decoder, Error, Options, wgpu};
use zstd_safe::zstd_sys::ZSTD_EndDirective::{ZSTD_e_end, ZSTD_e_flush};
use zstd_safe::{CCtx, CParameter, DCtx, DParameter, InBuffer, OutBuffer};

pub fn device(limits: wgpu::Limits) -> (wgpu::Device, wgpu::Queue) {
    // Drivers do not all survive being loaded from several threads at once.
    static ADAPTER: std::sync::LazyLock<wgpu::Adapter> = std::sync::LazyLock::new(|| {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        pollster::block_on(instance.request_adapter(&Default::default())).expect("no adapter")
    });
    let required_features = wgpu::Features::TIMESTAMP_QUERY;
    let descriptor =
        wgpu::DeviceDescriptor { required_limits: limits, required_features, ..Default::default() };
    pollster::block_on(ADAPTER.request_device(&descriptor)).unwrap()
}

pub fn decoder_with(limits: wgpu::Limits, options: &Options) -> Decoder {
    let (device, queue) = device(limits);
    Decoder::new(&device, &queue, options).unwrap()
}

pub fn decoder() -> Decoder {
    decoder_with(wgpu::Limits::default(), &Options::default())
}

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    pub fn bytes(&mut self, len: usize, alphabet: usize) -> Vec<u8> {
        (0..len).map(|_| self.below(alphabet).min(self.below(alphabet * 4)) as u8).collect()
    }

    /// Literals, runs and matches near and far, in proportions that differ from call to call.
    pub fn content(&mut self, len: usize) -> Vec<u8> {
        let alphabet = [2, 12, 90, 256][self.below(4)];
        let (literals, matches) = (1 << self.below(11), 4 << self.below(9));
        let (mut bytes, mut offsets) = (self.bytes(1, alphabet), [1; 3]);
        while bytes.len() < len {
            let count = self.below(literals + 1);
            bytes.extend(self.bytes(count, alphabet));
            let slot = self.below(3);
            match self.below(8) {
                0..3 => {}
                3 => offsets[slot] = (offsets[0] - 1).max(1),
                _ => offsets[slot] = 1 + (self.below(bytes.len()) >> self.below(16)),
            }
            let count = if self.below(2000) == 0 { 150_000 } else { matches };
            for _ in 0..self.below(count) {
                bytes.push(bytes[bytes.len() - offsets[slot]]);
            }
        }
        bytes.truncate(len);
        bytes
    }
}

/// Compresses with a flush after every `step` bytes. With more than one step, no size is declared.
pub fn compress(content: &[u8], parameters: &[CParameter], dictionary: &[u8], step: usize) -> Vec<u8> {
    let mut context = CCtx::create();
    for &parameter in parameters {
        context.set_parameter(parameter).unwrap();
    }
    context.load_dictionary(dictionary).unwrap();
    let steps = content.len().div_ceil(step).max(1);
    let mut frame =
        Vec::with_capacity(zstd_safe::compress_bound(content.len()) + 16 * steps + content.len() / 64);
    let mut output = OutBuffer::around(&mut frame);
    for (index, part) in content.chunks(step).chain(content.is_empty().then_some(content)).enumerate() {
        let directive = if index + 1 == steps { ZSTD_e_end } else { ZSTD_e_flush };
        assert_eq!(context.compress_stream2(&mut output, &mut InBuffer::around(part), directive), Ok(0));
    }
    frame
}

pub fn simple(content: &[u8], level: i32) -> Vec<u8> {
    compress(content, &[CParameter::CompressionLevel(level), CParameter::ChecksumFlag(true)], &[], usize::MAX)
}

pub fn libzstd(frame: &[u8]) -> Option<Vec<u8>> {
    let (mut context, mut content) = (DCtx::create(), Vec::with_capacity(4 << 20));
    context.set_parameter(DParameter::WindowLogMax(31)).unwrap();
    context.decompress(&mut content, frame).ok().map(|_| content)
}

pub fn decompress(decoder: &mut Decoder, frames: &[Vec<u8>]) -> Vec<Result<Vec<u8>, Error>> {
    decoder.decompress(&Vec::from_iter(frames.iter().map(Vec::as_slice)), None).unwrap()
}

#[track_caller]
pub fn assert_all(found: &[Result<Vec<u8>, Error>], expected: &[Vec<u8>]) {
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        let found = found.as_ref().unwrap_or_else(|error| panic!("input {index}: {error}"));
        assert!(
            found == expected,
            "input {index} differs at {:?}",
            found.iter().zip(expected).position(|(a, b)| a != b)
        );
    }
}
