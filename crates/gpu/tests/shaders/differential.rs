//! Whatever libzstd writes must decode to its source.

use crate::harness::*;
use kernpress_gpu::{Error, Options, wgpu};
use zstd_safe::CParameter::*;

/// Frames across levels and parameters, with their contents.
pub fn varied(seed: u64, count: usize, max_log: usize, dictionary: &[u8]) -> (Vec<Vec<u8>>, Vec<Vec<u8>>) {
    let random = &mut Random(seed);
    let one = |_| {
        let len = 1 << random.below(max_log + 1);
        let len = random.below(len);
        let shared = &dictionary[dictionary.len().saturating_sub(len / 2)..];
        let content = [shared, &random.content(len)].concat();
        let choices = [
            ChecksumFlag(true),
            ContentSizeFlag(false),
            WindowLog(10 + random.below(12) as u32),
            MinMatch(3),
            EnableLongDistanceMatching(true),
            TargetCBlockSize(1400),
        ];
        let mut parameters = vec![CompressionLevel([-5, 1, 3, 5, 9, 13, 16, 19][random.below(8)])];
        parameters.extend(choices.into_iter().filter(|_| random.below(3) == 0));
        let step = [300, 9000, usize::MAX, usize::MAX][random.below(4)];
        (compress(&content, &parameters, dictionary, step), content)
    };
    (0..count).map(one).unzip()
}

#[test]
#[ignore = "needs an adapter"]
fn levels_and_parameters() {
    let mut decoder = decoder();
    for seed in 0..4 {
        let (frames, contents) = varied(seed, 150, 20, &[]);
        assert_all(&decompress(&mut decoder, &frames), &contents);
    }
    assert!(decompress(&mut decoder, &[]).is_empty());
}

#[test]
#[ignore = "needs an adapter"]
fn joined_and_skippable_frames_give_one_output() {
    let (frames, contents) = varied(5, 40, 17, &[]);
    let skippable = b"\x5f\x2a\x4d\x18\x03\0\0\0abc".to_vec();
    let inputs = [frames.concat(), frames.join(&skippable[..]), skippable, simple(b"", 3)];
    assert_all(&decompress(&mut decoder(), &inputs), &[contents.concat(), contents.concat(), vec![], vec![]]);
}

#[test]
#[ignore = "needs an adapter"]
fn every_tuning_gives_the_same_bytes() {
    let (frames, contents) = varied(6, 60, 19, &[]);
    for (lanes, streams, slab) in [(1, 1, 256 << 10), (7, 3, 1 << 20), (256, 1, 64 << 20)] {
        let mut options = Options::default();
        (options.workgroup_size, options.streams_per_group, options.slab_bytes) = (lanes, streams, slab);
        assert_all(&decompress(&mut decoder_with(wgpu::Limits::default(), &options), &frames), &contents);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn dictionaries() {
    let random = &mut Random(7);
    let words: Vec<_> = (0..400).map(|_| random.bytes(9, 60)).collect();
    let samples: Vec<Vec<u8>> =
        (0..600).map(|_| (0..60).flat_map(|_| words[random.below(400)].clone()).collect()).collect();
    let mut trained = Vec::with_capacity(8000);
    zstd_safe::train_from_buffer(&mut trained, &samples.concat(), &vec![540; 600]).unwrap();
    // Small scratch makes several waves, each of which needs the dictionary's tables.
    let mut options = Options::default();
    options.scratch_bytes = 1 << 20;
    let mut decoder = decoder_with(wgpu::Limits::default(), &options);
    for bytes in [&trained[..], &samples[..20].concat()] {
        let (mut frames, mut contents) = varied(8, 80, 19, bytes);
        frames.extend(samples[..300].iter().map(|sample| compress(sample, &[], bytes, usize::MAX)));
        contents.extend_from_slice(&samples[..300]);
        let inputs: Vec<_> = frames.iter().map(Vec::as_slice).collect();
        let dictionary = decoder.dictionary(bytes).unwrap();
        assert_all(&decoder.decompress(&inputs, Some(&dictionary)).unwrap(), &contents);
        let without = decoder.decompress(&inputs[80..81], None).unwrap().remove(0);
        assert_eq!(matches!(without.unwrap_err(), Error::Dictionary(_)), bytes == trained);
    }
    for len in [9, 70, 100] {
        assert!(matches!(decoder.dictionary(&trained[..len]), Err(Error::Damaged(_))), "{len}");
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_batch_decodes_again_with_timings() {
    let mut options = Options::default();
    options.timestamps = true;
    let mut decoder = decoder_with(wgpu::Limits::default(), &options);
    let content = Random(9).content(900_000);
    let batch = decoder.upload(&[&simple(&content, 3)], None).unwrap();
    let results = [decoder.decode(&batch).unwrap(), decoder.decode(&batch).unwrap()];
    for decoded in results {
        assert!(decoded.timings.iter().any(|(name, _)| *name == "sequences"));
        assert!(decoded.frames[0].as_ref().unwrap().has_checksum());
        assert_all(&decoder.read(&decoded).unwrap(), std::slice::from_ref(&content));
    }
}
