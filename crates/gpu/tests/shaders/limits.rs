//! Work that is larger than a binding, a wave, a slab or a driver's loop cap.

use crate::harness::*;
use crate::libzstd::{self, NO_FLUSH, compress, simple};
use crate::samples::*;
use crate::unfinished::{assert_drops_are_errors, dropping};
use kernpress_gpu::{Decoder, Error, Options, wgpu};
use zstd_safe::CParameter::{CompressionLevel, EnableLongDistanceMatching, WindowLog};

fn small_limits() -> wgpu::Limits {
    wgpu::Limits { max_storage_buffer_binding_size: 1 << 20, max_buffer_size: 12 << 20, ..Default::default() }
}

fn small_device() -> Decoder {
    decoder_with(small_limits(), &Options::default())
}

#[test]
#[ignore = "needs an adapter"]
fn a_dropped_dispatch_for_distant_history_is_an_error() {
    let edge = Random(20).bytes(20_000, 256);
    let content = [&edge[..], &vec![7; 1 << 20], &edge].concat();
    let frame = compress(&content, &[WindowLog(21), EnableLongDistanceMatching(true)], &[], NO_FLUSH);
    let mut decoder = decoder_with(small_limits(), &dropping(Options::default()));
    let batch = decoder.upload(&[&frame], None).unwrap();
    let decode = || decoder.decode(&batch).and_then(|decoded| decoder.read(&decoded));
    assert_drops_are_errors(&["fetch"], &[content], decode);
}

#[test]
#[ignore = "needs an adapter"]
fn frames_span_waves_and_reach_across_bindings() {
    // The large frames go in the middle, so that they share waves with others.
    const LARGE: usize = 30;
    let mut random = Random(13);
    let part: Vec<u8> = (0..35).flat_map(|_| random.content(100_001)).collect();
    let content = [&part[..], b"x", &part, b"yz", &part].concat();
    let Samples { mut frames, mut contents } = Samples::varied(14, 60, 21, &[]);
    for step in [NO_FLUSH, 70_001] {
        let frame = compress(&content, &[WindowLog(24), EnableLongDistanceMatching(true)], &[], step);
        assert!(frame.len() < simple(&part, 3).len() * 3 / 2, "the copies must be matches");
        frames.insert(LARGE, frame);
        contents.insert(LARGE, content.clone());
    }
    let mut decoder = small_device();
    assert_all(&decompress(&mut decoder, &frames), &contents);

    // Alone, the frame that declares its size is placed with no knowledge of where its waves end.
    let declared = LARGE + 1;
    assert!(!decoder.upload(&[&frames[declared]], None).unwrap().wants_measuring());
    assert_all(&decompress(&mut decoder, &frames[declared..=declared]), &[content]);

    // A fault in a later wave fails only its own frame. This one removes a bitstream's end mark.
    *frames[LARGE].last_mut().unwrap() = 0;
    let mut results = decompress(&mut decoder, &frames);
    assert!(matches!(results.remove(LARGE), Err(Error::Damaged(_))));
    contents.remove(LARGE);
    assert_all(&results, &contents);
}

#[test]
#[ignore = "needs an adapter"]
fn one_frame_of_more_than_128_mib_with_a_match_that_far_back() {
    let mut random = Random(15);
    let edge = random.bytes(200_000, 256);
    let filler = random.content(50_021);
    let content = [&edge[..], &filler.repeat(2800), &edge].concat();
    let frame = compress(&content, &[WindowLog(28), EnableLongDistanceMatching(true)], &[], NO_FLUSH);
    assert!(content.len() > 133 << 20);
    assert!(frame.len() < 350_000, "the second edge must be a match");
    assert_all(&decompress(&mut decoder(), &[frame]), &[content]);
}

#[test]
#[ignore = "needs an adapter"]
fn more_blocks_than_a_wave_holds() {
    // A wave holds 16,384 blocks, and this makes 35,000.
    let content = Random(16).content(700_000);
    let frame = compress(&content, &[], &[], 20);
    assert_all(&decompress(&mut decoder(), &[frame]), &[content]);
}

#[test]
#[ignore = "needs an adapter"]
fn the_longest_loop_and_the_longest_chain() {
    // No literals, and the most sequences that a block can have: three-byte matches that read no bits.
    const SEQUENCES: u16 = 43_690;
    const FULL_BLOCKS: usize = 21;
    let sections = chained_matches(SEQUENCES);
    let mut blocks = vec![Block::Raw(b"abcdefgh")];
    blocks.extend((0..FULL_BLOCKS).map(|_| Block::Compressed(&sections)));
    let frame = frame_of(21, &blocks);

    let content = libzstd::decode(&frame).unwrap();
    assert_eq!(content.len(), 8 + FULL_BLOCKS * 3 * usize::from(SEQUENCES));
    assert_all(&decompress(&mut decoder(), &[frame]), &[content]);
}

#[test]
#[ignore = "needs an adapter"]
fn the_most_work_that_one_workgroup_can_get() {
    let mut options = Options::default();
    options.small_frame_bytes = 1 << 20;
    options.guesses.segment_bytes = 256 << 10;
    // Blocks of 64 short matches, with empty ones between them, up to the size of a small frame and just past it.
    // Each frame goes on in a second wave, from the middle of a word.
    let matches = chained_matches(64);
    let mut samples = Samples::default();
    for count in [5461, 5462] {
        let mut blocks = vec![Block::Raw(b"abcdefghi")];
        for _ in 0..count {
            blocks.extend([Block::Compressed(&matches), Block::Raw(b""), Block::Raw(b"")]);
        }
        blocks.extend((0..9000).map(|_| Block::Raw(b"")));
        blocks.push(Block::Raw(b"xyz"));
        let frame = frame_declaring(12 + count * 3 * 64, &blocks);
        samples.push(frame.clone(), libzstd::decode(&frame).unwrap());
    }
    let mut decoder = decoder_with(wgpu::Limits::default(), &options);
    assert_all(&decompress(&mut decoder, &samples.frames), &samples.contents);
}

#[test]
#[ignore = "needs an adapter"]
fn a_match_repeats_itself_at_any_offset() {
    let mut random = Random(18);
    let mut samples = Samples::default();
    for offset in (1..40).chain([255, 4097, 43_690, 65_535]) {
        let mut content = random.bytes(offset, 256).repeat((256 << 10) / offset + 1);
        content.truncate(256 << 10);
        samples.push(simple(&content, 3), content);
    }
    assert_all(&decompress(&mut decoder(), &samples.frames), &samples.contents);
}

#[test]
#[ignore = "needs an adapter"]
fn a_match_that_repeats_itself_crosses_a_slab_under_any_window() {
    let mut random = Random(19);
    let mut options = as_if_large();
    options.slab_bytes = 256 << 10;
    let mut decoder = decoder_with(wgpu::Limits::default(), &options);
    for window_log in 10..=18 {
        let mut samples = Samples::default();
        for _ in 0..4 {
            // The period is most of the window, and the slabs start anywhere in a block.
            let period = (1 << window_log) - random.below(1 << (window_log - 1));
            let mut content = random.bytes(period, 256).repeat(600_000 / period + 1);
            content.truncate(500_000 + random.below(100_000));
            samples.push(
                compress(&content, &[CompressionLevel(9), WindowLog(window_log)], &[], NO_FLUSH),
                content,
            );
        }
        assert_all(&decompress(&mut decoder, &samples.frames), &samples.contents);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn more_inputs_than_have_room_for_a_status_are_refused() {
    let refusal = small_device().upload(&vec![&b""[..]; 1 << 18], None).unwrap_err();
    assert_eq!(refusal, Error::Limit("the batch has 262144 inputs, but the most is 262142".into()));
}

#[test]
#[ignore = "needs an adapter"]
fn output_past_the_largest_buffer_is_refused_by_name() {
    let zeros = vec![0; 13 << 20];
    let with_size = simple(&zeros, 1);
    let without_size = compress(&zeros, &[], &[], 1 << 20);
    let results = decompress(&mut small_device(), &[with_size, without_size, simple(b"ok", 1)]);
    for result in &results[..2] {
        let Err(Error::Limit(why)) = result else { panic!("it is not refused for a limit") };
        assert!(why.contains("12582912 (the device's max_buffer_size"), "{why}");
    }
    assert_all(&results[2..], &[b"ok".to_vec()]);
}

#[test]
#[ignore = "needs an adapter"]
fn tuning_past_the_device_is_refused() {
    // The default 16 KiB of workgroup memory holds the tables of three streams.
    let mut options = Options::default();
    options.streams_per_group = 4;
    let (device, queue) = device(wgpu::Limits::default(), options.timestamps);
    let Err(Error::Limit(why)) = Decoder::new(&device, &queue, &options) else { panic!("it is not refused") };
    assert!(why.contains("1..=3"), "{why}");
}
