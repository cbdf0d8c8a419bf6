//! Whatever libzstd writes must decode to its source.

use crate::harness::*;
use crate::libzstd::{NO_FLUSH, compress, simple};
use crate::samples::{Random, Samples};
use kernpress_gpu::{Decoder, Error, Options, wgpu};

#[test]
#[ignore = "needs an adapter"]
fn levels_and_parameters() {
    let mut decoders = both_decoders();
    for seed in 0..4 {
        let Samples { frames, contents } = Samples::varied(seed, 150, 20, &[]);
        assert_all(&decompress(&mut decoders[seed as usize % 2], &frames), &contents);
    }
    assert_eq!(decoders[0].decompress(&[], None), Ok(Vec::new()));
}

#[test]
#[ignore = "needs an adapter"]
fn joined_and_skippable_frames_give_one_output() {
    let Samples { frames, contents } = Samples::varied(5, 40, 17, &[]);
    let skippable = [&0x184D_2A5F_u32.to_le_bytes()[..], &3_u32.to_le_bytes(), b"abc"].concat();
    let mut samples = Samples::default();
    samples.push(frames.concat(), contents.concat());
    samples.push(frames.join(&skippable[..]), contents.concat());
    samples.push(skippable, Vec::new());
    samples.push(simple(b"", 3), Vec::new());
    samples.push(frames[..4].concat(), contents[..4].concat());
    for mut decoder in both_decoders() {
        assert_all(&decompress(&mut decoder, &samples.frames), &samples.contents);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn every_tuning_gives_the_same_bytes() {
    let Samples { frames, contents } = Samples::varied(6, 60, 19, &[]);
    for (mut options, lanes, streams, slab_bytes, segment_bytes, step_bytes) in [
        (Options::default(), 1, 1, 256 << 10, 256 << 10, 64 << 10),
        (Options::default(), 7, 3, 1 << 20, 100_000, 170_000),
        (as_if_large(), 256, 1, 64 << 20, 16 << 10, 16 << 20),
    ] {
        options.guesses.segment_bytes = segment_bytes;
        options.guesses.step_bytes = step_bytes;
        options.workgroup_size = lanes;
        options.streams_per_group = streams;
        options.guesses.wide_streams = lanes;
        options.slab_bytes = slab_bytes;
        let mut decoder = decoder_with(wgpu::Limits::default(), &options);
        assert_all(&decompress(&mut decoder, &frames), &contents);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn recycled_buffers_are_used_once_where_they_fit() {
    for mut decoder in both_decoders() {
        // Decodes and checks some frames, and returns them with their one buffer.
        let decode = |decoder: &mut Decoder, seed, len| {
            let contents = [Random(seed).content(len), Random(seed + 1).content(len)];
            let frames = contents.each_ref().map(|content| simple(content, 3));
            let batch = decoder.upload(&slices(&frames), None).unwrap();
            let decoded = decoder.decode(&batch).unwrap();
            assert_all(&decoder.read(&decoded).unwrap(), &contents);
            let buffer = decoded.frames[0].as_ref().unwrap().buffer.clone();
            (decoded, buffer)
        };
        let (first, buffer) = decode(&mut decoder, 10, 30_001);
        decoder.recycle(first);
        let (smaller, reused) = decode(&mut decoder, 12, 20_003);
        assert_eq!(reused, buffer);
        assert_ne!(decode(&mut decoder, 14, 20_003).1, buffer);
        decoder.recycle(smaller);
        assert_ne!(decode(&mut decoder, 16, 40_000).1, buffer);
    }
}

/// Short texts that share a vocabulary.
pub fn texts() -> Vec<Vec<u8>> {
    let mut random = Random(7);
    let words: Vec<_> = (0..400).map(|_| random.bytes(9, 60)).collect();
    let mut text = || (0..60).flat_map(|_| words[random.below(words.len())].clone()).collect();
    (0..600).map(|_| text()).collect()
}

pub fn trained_dictionary(texts: &[Vec<u8>]) -> Vec<u8> {
    let lens: Vec<_> = texts.iter().map(Vec::len).collect();
    let mut dictionary = Vec::with_capacity(8000);
    zstd_safe::train_from_buffer(&mut dictionary, &texts.concat(), &lens).unwrap();
    dictionary
}

/// Checks frames that use a dictionary. Returns the error for one of them when it is not given.
fn decode_with_and_without(bytes: &[u8], texts: &[Vec<u8>], mut options: Options) -> Error {
    let mut samples = Samples::varied(8, 80, 19, bytes);
    for text in &texts[..300] {
        samples.push(compress(text, &[], bytes, NO_FLUSH), text.clone());
    }
    // Small scratch makes several waves, each of which needs the dictionary's tables.
    options.scratch_bytes = 1 << 20;
    let mut decoder = decoder_with(wgpu::Limits::default(), &options);
    let dictionary = decoder.dictionary(bytes).unwrap();
    assert_all(&decoder.decompress(&slices(&samples.frames), Some(&dictionary)).unwrap(), &samples.contents);

    let first_text = compress(&texts[0], &[], bytes, NO_FLUSH);
    decompress(&mut decoder, &[first_text]).remove(0).unwrap_err()
}

#[test]
#[ignore = "needs an adapter"]
fn a_formatted_dictionary() {
    let texts = texts();
    let trained = trained_dictionary(&texts);
    let id = u32::from_le_bytes(trained[4..8].try_into().unwrap());
    assert_eq!(decode_with_and_without(&trained, &texts, Options::default()), Error::Dictionary(id));

    let decoder = decoder();
    for len in [9, 70, 100] {
        assert!(matches!(decoder.dictionary(&trained[..len]), Err(Error::Damaged(_))), "{len}");
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_raw_dictionary() {
    let texts = texts();
    // It has no ID for a frame to name, so its absence shows only in the matches.
    let error = decode_with_and_without(&texts[..20].concat(), &texts, as_if_large());
    assert!(error.to_string().contains("starts before the frame"), "{error}");
}

#[test]
#[ignore = "needs an adapter"]
fn a_batch_decodes_again_with_timings() {
    let mut options = Options::default();
    options.timestamps = true;
    let mut decoder = decoder_with(wgpu::Limits::default(), &options);
    let content = Random(9).content(900_000);
    let batch = decoder.upload(&[&simple(&content, 3)], None).unwrap();
    // Both are decoded before either is read, so the second must leave the first's buffer alone.
    for decoded in [decoder.decode(&batch).unwrap(), decoder.decode(&batch).unwrap()] {
        assert!(decoded.timings.iter().any(|(name, time)| *name == "sequences" && !time.is_zero()));
        assert!(decoded.frames[0].as_ref().unwrap().has_checksum());
        assert_all(&decoder.read(&decoded).unwrap(), std::slice::from_ref(&content));
    }
}
