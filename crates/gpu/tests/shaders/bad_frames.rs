//! A corrupt frame fails alone, and the decoder agrees with libzstd on what is corrupt.

use crate::harness::*;
use crate::libzstd;
use crate::samples::*;
use kernpress_gpu::{Decoder, Error, Options};

/// Cuts a frame short or changes one byte, more often near its start, where the headers are.
fn mutated(frame: &[u8], random: &mut Random) -> Vec<u8> {
    let mut bad = frame.to_vec();
    let at = MAGIC.len() + (random.below(bad.len() - MAGIC.len()) >> random.below(3));
    match random.below(8) {
        0 => bad.truncate(at),
        1 => bad[at] = random.below(256) as u8,
        _ => bad[at] ^= 1 << random.below(8),
    }
    bad
}

/// Decodes the inputs apart that need no measuring, so that they get their room before they are checked.
fn decompress_on_trust(decoder: &mut Decoder, inputs: &[Vec<u8>]) -> Vec<Decompressed> {
    let wants_measuring = |input: &[u8]| decoder.upload(&[input], None).unwrap().wants_measuring();
    let (measured, trusted): (Vec<_>, Vec<_>) =
        (0..inputs.len()).partition(|&index| wants_measuring(&inputs[index]));
    assert!(trusted.len() > inputs.len() / 2);
    let mut results = Vec::new();
    for indices in [measured, trusted] {
        let part: Vec<_> = indices.iter().map(|&index| inputs[index].clone()).collect();
        results.extend(std::iter::zip(indices, decompress(decoder, &part)));
    }
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Whether libzstd may accept a frame that has this error. Its fast paths skip a few checks that the
/// format calls for, and it ignores the window when it has all of the output.
fn libzstd_may_overlook(error: &Error) -> bool {
    match error {
        Error::Damaged(why) => why.contains("last literal") || why.contains("allows"),
        Error::Limit(why) => why.contains("the window"),
        _ => false,
    }
}

#[test]
#[ignore = "needs an adapter"]
fn mutations_harm_no_neighbour_and_never_yield_other_bytes_than_libzstd() {
    let Samples { frames, contents } = Samples::varied(10, 200, 14, &[]);
    let mut decoders = both_decoders();
    let mut random = Random(11);
    let mut accepted = 0;
    let mut refused = 0;
    let mut stricter = 0;
    for round in 0..32 {
        // Each bad frame is followed by its original.
        let inputs: Vec<_> =
            frames.iter().flat_map(|frame| [mutated(frame, &mut random), frame.clone()]).collect();
        let decoder = &mut decoders[round % 2];
        let results =
            if round % 4 < 2 { decompress(decoder, &inputs) } else { decompress_on_trust(decoder, &inputs) };
        for (index, pair) in results.chunks(2).enumerate() {
            assert_all(&pair[1..], &contents[index..=index]);
            let bad = &inputs[2 * index];
            match (&pair[0], libzstd::decode(bad)) {
                (Ok(ours), theirs) => {
                    assert!(Some(ours) == theirs.as_ref(), "{bad:02x?}");
                    accepted += 1;
                }
                (Err(Error::Device(why)), _) => panic!("{why}: {bad:02x?}"),
                (Err(_), None) => refused += 1,
                (Err(error), Some(_)) if libzstd_may_overlook(error) => stricter += 1,
                (Err(error), Some(_)) => panic!("{error}: {bad:02x?}"),
            }
        }
    }
    assert!(accepted > 500 && refused > 3000 && stricter < 300, "{accepted} {refused} {stricter}");
}

/// Asserts that the error for each input holds the text beside it.
#[track_caller]
fn assert_refused<const N: usize>(cases: [(Vec<u8>, &str); N]) {
    let (inputs, causes): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    for (result, cause) in decompress(&mut decoder(), &inputs).into_iter().zip(causes) {
        let message = result.expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

/// A frame of one compressed block, with a window of 1 KiB.
fn one_block(sections: &[u8]) -> Vec<u8> {
    frame_of(10, &[Block::Compressed(sections)])
}

#[test]
#[ignore = "needs an adapter"]
fn each_fault_that_the_host_finds_is_named() {
    let frame = libzstd::simple(&Random(12).bytes(300, 256), 3);
    let mut flipped = frame.clone();
    flipped[100] ^= 1;
    // A header that declares 5 bytes, and a last raw block of 1.
    let too_short = [&MAGIC[..], &[0x20, 5], &[0x09, 0, 0], b"a"].concat();
    let repeated_tables = 0b11_11_11_00;
    assert_refused([
        (flipped, "checksum"),
        (frame[..200].to_vec(), "cut short"),
        ([&frame[..], b"junk"].concat(), "no zstd frame"),
        (Vec::new(), "empty"),
        (too_short, "declares 5 bytes"),
        (
            frame_of(41, &[Block::Raw(b"")]),
            "the window takes 2199023255552 bytes, but one buffer holds 268435456",
        ),
        (one_block(&[0, 1, repeated_tables, NO_BITS]), "repeats an FSE table"),
    ]);
}

#[test]
#[ignore = "needs an adapter"]
fn each_fault_that_the_kernels_find_is_named() {
    // A block of one literal in one stream, whose tree stores one weight, and of no sequences.
    let one_literal = |weight: u8, stream: u8| one_block(&[0x12, 0xc0, 0, 0x80, weight << 4, stream, 0]);
    // A block of no literals, and one sequence that has offset value 1 and match length 3.
    let one_sequence = |literal_length: u8| one_block(&[0, 1, RLE_TABLES, literal_length, 0, 0, NO_BITS]);
    // The raw literal "a", and a match of 1,027 bytes: symbol 46, with ten extra bits of 0.
    let long_match = one_block(&[1 << 3, b'a', 1, RLE_TABLES, 1, 0, 46, 0, 0b100]);
    // 2,048 bytes, and a match of offset 2,045: symbol 11, with eleven extra bits of 0.
    let kib = [0; 1024];
    let far_block = Block::Compressed(&[0, 1, RLE_TABLES, 0, 11, 0, 0, 0b1000]);
    let far_match = frame_of(10, &[Block::Raw(&kib), Block::Raw(&kib), far_block]);
    assert_refused([
        (one_literal(0, 0b10), "the Huffman tree description is invalid"),
        (one_literal(1, 0b100), "does not end with its last literal"),
        (one_sequence(36), "an FSE table description is invalid"),
        (one_sequence(1), "do not match their bitstream or their literals"),
        (one_sequence(0), "starts before the frame"),
        (long_match, "more bytes than its frame allows in a block"),
        (far_match, "further back than the frame's window"),
    ]);
}

#[test]
#[ignore = "needs an adapter"]
fn lengths_that_wrap_round_are_refused() {
    // 32,769 sequences, each of 65,536 literals plus its 16 extra bits. Those add up to 2^32.
    let header = [0, 255, 1, 1, RLE_TABLES, 35, 0, 0];
    let extra_bits = [vec![0, 0, 0xff, 0x7f], vec![0xff; 2 * 32_767]].concat();
    let sections = [&header[..], &extra_bits, &[NO_BITS]].concat();
    let frame = frame_of(21, &[Block::Raw(b"abcdefgh"), Block::Compressed(&sections)]);
    assert_refused([(frame, "more bytes than its frame allows in a block")]);
}

/// Decodes `bad` between two frames of `content`, in a batch that gets its room before it is checked.
#[track_caller]
fn assert_fails_alone_on_trust(decoder: &mut Decoder, bad: &[u8], cause: &str, content: &[u8]) {
    let good = libzstd::simple(content, 3);
    let batch = decoder.upload(&[&good, bad, &good], None).unwrap();
    assert!(!batch.wants_measuring());
    let decoded = decoder.decode(&batch).unwrap();
    let mut results = decoder.read(&decoded).unwrap();
    let message = results.remove(1).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
    assert_all(&results, &[content.to_vec(), content.to_vec()]);
}

#[test]
#[ignore = "needs an adapter"]
fn a_false_size_harms_no_neighbour_and_names_its_block() {
    let content = Random(17).content(300_000);
    let chain = chained_matches(1000);
    let blocks = [Block::Raw(b"abcdefgh"), Block::Compressed(&chain), Block::Compressed(&chain)];
    let frame = |size| frame_declaring(size, &blocks);
    // So many sequences in so little room would take a workgroup past a driver's cap on trips.
    let crowd = frame_declaring(1, &[Block::Compressed(&chained_matches(300))]).repeat(12_000);
    let cases = [
        (frame(100), "block 1: the content does not have the size"),
        (frame(6007), "block 2: the content does not have the size"),
        (frame(6009), "block 2: the content does not have the size"),
        ([frame(6008), frame(6008), frame(200_000)].concat(), "frame 2, block 2: the content does not"),
        (crowd, "frame 0, block 0"),
    ];
    for mut decoder in both_decoders() {
        for (bad, cause) in &cases {
            assert_fails_alone_on_trust(&mut decoder, bad, cause, &content);
        }
    }
}

#[test]
#[ignore = "needs an adapter"]
fn a_false_size_across_waves_harms_no_neighbour() {
    const SIZE: u32 = 8 + 12 * 120_000;
    let content = Random(20).content(700_000);
    // A wave of this decoder's holds the sequences of one such block.
    let chain = chained_matches(40_000);
    let mut blocks = vec![Block::Raw(b"abcdefgh")];
    blocks.extend((0..12).map(|_| Block::Compressed(&chain)));
    let mut options = Options::default();
    options.scratch_bytes = 1 << 20;
    let mut decoder = decoder_with(Default::default(), &options);
    for size in [SIZE / 3, SIZE - 1, SIZE + 1, SIZE + 100_000] {
        let bad = frame_declaring(size, &blocks);
        assert_fails_alone_on_trust(&mut decoder, &bad, "the content does not have the size", &content);
    }
}

#[test]
#[ignore = "needs an adapter"]
fn sizes_past_belief_get_no_room_before_they_are_checked() {
    // Each declares 250 MB, and holds 6 kB.
    let one_match = chained_matches(1);
    let mut blocks = vec![Block::Raw(b"abcdefgh")];
    blocks.extend((0..2000).map(|_| Block::Compressed(&one_match)));
    let good = frame_declaring(6008, &blocks);
    let mut inputs = vec![frame_declaring(250_000_000, &blocks); 8];
    inputs.insert(0, good.clone());
    let mut decoder = decoder_with(Default::default(), &as_if_large());
    let batch = decoder.upload(&slices(&inputs), None).unwrap();
    assert!(batch.wants_measuring());
    let decoded = decoder.decode(&batch).unwrap();
    assert!(decoded.frames[0].as_ref().unwrap().buffer.size() < 10_000);
    let results = decoder.read(&decoded).unwrap();
    assert_all(&results[..1], &[libzstd::decode(&good).unwrap()]);
    assert!(results[1..].iter().all(|result| matches!(result, Err(Error::Damaged(_)))));
}
