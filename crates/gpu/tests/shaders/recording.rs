//! Decoding in the caller's encoder, and without blocking.

use crate::harness::*;
use crate::libzstd::{compress, simple};
use crate::samples::Random;
use kernpress_gpu::{Decoder, Error, Options, Recorded, wgpu};
use std::pin::pin;
use wgpu::BufferUsages as Usages;

struct Engine {
    device: wgpu::Device,
    queue: wgpu::Queue,
    decoder: Decoder,
}

impl Engine {
    /// Its scratch is small, so that a batch takes several waves.
    fn new() -> Self {
        let (device, queue) = device(wgpu::Limits::default(), false);
        let mut options = Options::default();
        options.scratch_bytes = 1 << 20;
        let decoder = Decoder::new(&device, &queue, &options).unwrap();
        Self { device, queue, decoder }
    }

    fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    /// Records a use of some bytes: a copy of them that the host can map.
    fn copy(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        buffer: &wgpu::Buffer,
        offset: u64,
        len: u64,
    ) -> wgpu::Buffer {
        let usage = Usages::MAP_READ | Usages::COPY_DST;
        let copy = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: len,
            usage,
            mapped_at_creation: false,
        });
        encoder.copy_buffer_to_buffer(buffer, offset, &copy, 0, len);
        copy
    }

    fn read(&self, copy: &wgpu::Buffer) -> Vec<u8> {
        copy.map_async(wgpu::MapMode::Read, .., Result::unwrap);
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        copy.get_mapped_range(..).unwrap().to_vec()
    }

    fn contents(&self, recorded: Recorded) -> Vec<Decompressed> {
        self.decoder.read(&self.decoder.finish(recorded).unwrap()).unwrap()
    }
}

/// Content with many sequences, whatever the seed.
fn text(seed: u64, len: usize) -> Vec<u8> {
    Random(seed).bytes(len, 5)
}

#[test]
#[ignore = "needs an adapter"]
fn outputs_and_statuses_serve_in_the_same_submission() {
    let mut engine = Engine::new();
    let contents = [text(1, 3_000_000), text(2, 40_000)];
    let [large, small] = contents.each_ref().map(|content| simple(content, 3));
    // Only the device can find this fault: the last bitstream, before the checksum, has no end mark.
    let mut corrupt = large.clone();
    corrupt[large.len() - 5] = 0;
    let batch = engine.decoder.upload(&[&large, &corrupt, b"junk", &small], None).unwrap();

    let mut encoder = engine.encoder();
    let recorded = engine.decoder.record(&mut encoder, &batch);
    assert_eq!(recorded.frames.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, true, false, true]);
    let statuses = engine.copy(&mut encoder, &recorded.statuses, 0, 16);
    let copies = [0, 3].map(|index| {
        let output = recorded.frames[index].as_ref().unwrap();
        engine.copy(&mut encoder, &output.buffer, output.offset, output.len)
    });
    engine.queue.submit([encoder.finish()]);

    let decoded: Vec<bool> = engine.read(&statuses).chunks(4).map(|status| status == [0; 4]).collect();
    assert_eq!(decoded, [true, false, false, true]);
    assert_all(&copies.map(|copy| Ok(engine.read(&copy))), &contents);
    let why = engine.contents(recorded).remove(1).unwrap_err().to_string();
    assert!(why.contains("the sequences do not match their bitstream"), "{why}");
}

#[test]
#[ignore = "needs an adapter"]
fn recordings_run_in_any_order_and_say_if_they_have_not_run() {
    let mut engine = Engine::new();
    let contents = [text(3, 2_000_000), text(4, 3_000_000)];
    let batches =
        contents.each_ref().map(|content| engine.decoder.upload(&[&simple(content, 3)], None).unwrap());
    let [first, second, abandoned] = [0, 1, 0].map(|index| {
        let mut encoder = engine.encoder();
        let recorded = engine.decoder.record(&mut encoder, &batches[index]);
        (encoder.finish(), recorded)
    });
    engine.queue.submit([second.0, first.0]);
    assert_all(&engine.contents(first.1), &contents[..1]);
    assert_all(&engine.contents(second.1), &contents[1..]);
    let untouched = abandoned.1.frames[0].as_ref().unwrap();
    let mut encoder = engine.encoder();
    let copy = engine.copy(&mut encoder, &untouched.buffer, untouched.offset, untouched.len);
    engine.queue.submit([encoder.finish()]);
    assert!(engine.read(&copy).iter().all(|&byte| byte == 0));
    assert_eq!(
        engine.contents(abandoned.1),
        [Err(Error::Device("the recorded commands have not run".into()))]
    );
}

#[test]
#[ignore = "needs an adapter"]
fn a_frame_with_no_size_is_recorded_once_it_is_measured() {
    let mut engine = Engine::new();
    let contents = [text(5, 3000), text(6, 2_000_000)];
    let frames = [simple(&contents[0], 3), compress(&contents[1], &[], &[], 70_001)];
    let batch = engine.decoder.upload(&slices(&frames), None).unwrap();
    let decode = |engine: &mut Engine| {
        let mut encoder = engine.encoder();
        let recorded = engine.decoder.record(&mut encoder, &batch);
        engine.queue.submit([encoder.finish()]);
        engine.contents(recorded)
    };
    assert!(batch.wants_measuring());
    assert_eq!(decode(&mut engine), [Ok(contents[0].clone()), Err(Error::Unmeasured)]);
    engine.decoder.measure(&batch).unwrap();
    assert!(!batch.wants_measuring());
    assert_all(&decode(&mut engine), &contents);
}

#[test]
#[ignore = "needs an adapter"]
fn a_recording_may_be_submitted_while_a_decode_waits() {
    let (device, queue) = device(wgpu::Limits::default(), false);
    let mut decoder = Decoder::new(&device, &queue, &Options::default()).unwrap();
    let contents = [text(8, 2_000_000), text(9, 1_000_000)];
    let with_size = decoder.upload(&[&simple(&contents[0], 3)], None).unwrap();
    let without_size = decoder.upload(&[&compress(&contents[1], &[], &[], 500_000)], None).unwrap();
    let mut encoder = device.create_command_encoder(&Default::default());
    let recorded = decoder.record(&mut encoder, &with_size);

    // The first wait is for the measurements, and the decode goes on from what that pass left in its scratch.
    let mut commands = Some(encoder.finish());
    let mut decoding = Box::pin(decoder.decode_async(&without_size));
    let decoded = pollster::block_on(std::future::poll_fn(move |context| {
        let progress = decoding.as_mut().poll(context);
        queue.submit(commands.take());
        progress
    }));
    assert_all(&decoder.read(&decoded.unwrap()).unwrap(), &contents[1..]);
    assert_all(&decoder.read(&decoder.finish(recorded).unwrap()).unwrap(), &contents[..1]);
}

/// Runs a future that may be sent between threads, and counts the times that it had to wait.
fn count_waits<T>(future: impl Future<Output = T> + Send) -> (T, usize) {
    let mut future = pin!(future);
    let mut polls = 0;
    let output = pollster::block_on(std::future::poll_fn(|context| {
        polls += 1;
        future.as_mut().poll(context)
    }));
    (output, polls - 1)
}

#[test]
#[ignore = "needs an adapter"]
fn frames_that_declare_their_size_are_waited_for_only_at_the_end() {
    let Engine { mut decoder, .. } = Engine::new();
    let content = text(7, 5_000_000);
    for (frame, most_waits) in [(simple(&content, 3), 1), (compress(&content, &[], &[], 1 << 20), 2)] {
        let (batch, waits) = count_waits(decoder.upload_async(&[&frame], None));
        assert_eq!(waits, 0);
        let (decoded, waits) = count_waits(decoder.decode_async(&batch.unwrap()));
        // A device that is done before it is asked causes no wait.
        assert!(waits <= most_waits, "{waits}");
        let (results, _) = count_waits(decoder.read_async(&decoded.unwrap()));
        assert_all(&results.unwrap(), std::slice::from_ref(&content));
    }
}
