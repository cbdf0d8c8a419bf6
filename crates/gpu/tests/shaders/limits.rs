//! Work that is larger than a binding, a wave, a slab or a driver's loop cap.

use crate::differential::varied;
use crate::harness::*;
use kernpress_gpu::{Decoder, Error, Options, wgpu};
use zstd_safe::CParameter::*;

fn small_device() -> Decoder {
    let limits = wgpu::Limits {
        max_storage_buffer_binding_size: 1 << 20,
        max_buffer_size: 12 << 20,
        ..Default::default()
    };
    decoder_with(limits, &Options::default())
}

#[test]
#[ignore = "needs an adapter"]
fn frames_span_waves_and_reach_across_bindings() {
    let random = &mut Random(13);
    let part: Vec<u8> = (0..35).flat_map(|_| random.content(100_001)).collect();
    let content = [&part[..], b"x", &part, b"yz", &part].concat();
    let (mut frames, mut contents) = varied(14, 60, 21, &[]);
    for step in [usize::MAX, 70_001] {
        let frame = compress(&content, &[WindowLog(24), EnableLongDistanceMatching(true)], &[], step);
        assert!(frame.len() < simple(&part, 3).len() * 3 / 2);
        frames.insert(30, frame);
        contents.insert(30, content.clone());
    }
    let mut decoder = small_device();
    assert_all(&decompress(&mut decoder, &frames), &contents);

    // A fault in a later wave fails only its own frame.
    let len = frames[30].len();
    frames[30][len - 1] = 0;
    let mut results = decompress(&mut decoder, &frames);
    assert!(matches!(results.remove(30), Err(Error::Damaged(_))));
    contents.remove(30);
    assert_all(&results, &contents);
}

#[test]
#[ignore = "needs an adapter"]
fn one_frame_of_more_than_128_mib_with_a_match_that_far_back() {
    let random = &mut Random(15);
    let (edge, filler) = (random.bytes(200_000, 256), random.content(50_021));
    let content = [&edge[..], &filler.repeat(2800), &edge].concat();
    let frame = compress(&content, &[WindowLog(28), EnableLongDistanceMatching(true)], &[], usize::MAX);
    assert!(frame.len() < 350_000 && content.len() > 133 << 20);
    assert_all(&decompress(&mut decoder(), &[frame]), &[content]);
}

#[test]
#[ignore = "needs an adapter"]
fn more_blocks_than_a_wave_holds() {
    let content = Random(16).content(700_000);
    assert_all(&decompress(&mut decoder(), &[compress(&content, &[], &[], 20)]), &[content]);
}

#[test]
#[ignore = "needs an adapter"]
fn the_longest_loop_and_the_longest_chain() {
    // Eight raw bytes, then blocks of 43,690 three-byte matches whose RLE tables read no bits.
    let block = |last: u8| [0x4c | last, 0, 0, 0, 0xff, 0xaa, 0x2b, 0x54, 0, 0, 0, 1];
    let frame = [&b"\x28\xb5\x2f\xfd\0\x58\x40\0\0abcdefgh"[..], &block(0).repeat(20), &block(1)].concat();
    let content = libzstd(&frame).unwrap();
    assert_eq!(content.len(), 8 + 21 * 3 * 43_690);
    assert_all(&decompress(&mut decoder(), &[frame]), &[content]);
}

#[test]
#[ignore = "needs an adapter"]
fn output_past_the_largest_buffer_is_refused_by_name() {
    let zeros = vec![0; 13 << 20];
    let results = decompress(
        &mut small_device(),
        &[simple(&zeros, 1), compress(&zeros, &[], &[], 1 << 20), simple(b"ok", 1)],
    );
    for result in &results[..2] {
        assert!(
            matches!(result, Err(Error::Limit(why)) if why.contains("12582912 (the device's max_buffer_size"))
        );
    }
    assert_all(&results[2..], &[b"ok".to_vec()]);
}

#[test]
#[ignore = "needs an adapter"]
fn tuning_past_the_device_is_refused() {
    let (device, queue) = device(wgpu::Limits::default());
    let mut options = Options::default();
    options.streams_per_group = 4;
    assert!(
        matches!(Decoder::new(&device, &queue, &options), Err(Error::Limit(why)) if why.contains("1..=3"))
    );
}
