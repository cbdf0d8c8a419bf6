//! A device, and the calls and checks that every test makes on it.

use kernpress_gpu::{Decoder, Error, Options, wgpu};
use std::sync::LazyLock;

pub type Decompressed = Result<Vec<u8>, Error>;

pub fn device(limits: wgpu::Limits, timestamps: bool) -> (wgpu::Device, wgpu::Queue) {
    // Drivers do not all survive being loaded from several threads at once.
    static ADAPTER: LazyLock<wgpu::Adapter> = LazyLock::new(|| {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        // It is the one that the kit's benchmark times.
        let power_preference = wgpu::PowerPreference::HighPerformance;
        let request = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
        pollster::block_on(instance.request_adapter(&request)).expect("no adapter")
    });
    let descriptor = wgpu::DeviceDescriptor {
        required_limits: limits,
        // Most tests go without, which shows that no feature is needed.
        required_features: if timestamps { wgpu::Features::TIMESTAMP_QUERY } else { wgpu::Features::empty() },
        ..Default::default()
    };
    pollster::block_on(ADAPTER.request_device(&descriptor)).unwrap()
}

pub fn decoder_with(limits: wgpu::Limits, options: &Options) -> Decoder {
    let (device, queue) = device(limits, options.timestamps);
    Decoder::new(&device, &queue, options).unwrap()
}

pub fn decoder() -> Decoder {
    decoder_with(wgpu::Limits::default(), &Options::default())
}

/// The options that send small frames down the paths of large ones: slabs, and the wide `sequences`.
pub fn as_if_large() -> Options {
    let mut options = Options::default();
    options.small_frame_bytes = 0;
    options.guesses.large_wave_blocks = 0;
    options
}

/// One decoder for each path.
pub fn both_decoders() -> [Decoder; 2] {
    [decoder(), decoder_with(wgpu::Limits::default(), &as_if_large())]
}

pub fn slices(inputs: &[Vec<u8>]) -> Vec<&[u8]> {
    inputs.iter().map(Vec::as_slice).collect()
}

/// Gives one result for each input, so a loop over the results cannot pass by being empty.
pub fn decompress(decoder: &mut Decoder, inputs: &[Vec<u8>]) -> Vec<Decompressed> {
    let results = decoder.decompress(&slices(inputs), None).unwrap();
    assert_eq!(results.len(), inputs.len());
    results
}

#[track_caller]
pub fn assert_all(found: &[Decompressed], expected: &[Vec<u8>]) {
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        let found = found.as_ref().unwrap_or_else(|error| panic!("input {index}: {error}"));
        // `assert_eq` would print megabytes.
        assert!(
            found == expected,
            "input {index} differs at {:?}",
            found.iter().zip(expected).position(|(left, right)| left != right)
        );
    }
}
