//! A corrupt frame fails alone, and the decoder agrees with libzstd on what is corrupt.

use crate::differential::varied;
use crate::harness::*;
use kernpress_gpu::Error;

#[test]
#[ignore = "needs an adapter"]
fn mutations_harm_no_neighbour_and_never_yield_other_bytes_than_libzstd() {
    let (frames, contents) = varied(10, 200, 14, &[]);
    let (mut decoder, random) = (decoder(), &mut Random(11));
    let (mut accepted, mut refused, mut stricter) = (0, 0, 0);
    for _ in 0..30 {
        let mut inputs = Vec::new();
        for frame in &frames {
            let mut bad = frame.clone();
            let at = 4 + (random.below(bad.len() - 4) >> random.below(3));
            match random.below(8) {
                0 => bad.truncate(at),
                1 => bad[at] = random.below(256) as u8,
                _ => bad[at] ^= 1 << random.below(8),
            }
            inputs.extend([bad, frame.clone()]);
        }
        let results = decompress(&mut decoder, &inputs);
        for (index, pair) in results.chunks(2).enumerate() {
            assert_all(&pair[1..], &contents[index..=index]);
            let bad = &inputs[2 * index];
            match (&pair[0], libzstd(bad)) {
                (Ok(ours), theirs) => {
                    assert!(Some(ours) == theirs.as_ref(), "{bad:02x?}");
                    accepted += 1;
                }
                (Err(Error::Device(why)), _) => panic!("{why}: {bad:02x?}"),
                (Err(_), None) => refused += 1,
                // libzstd's fast paths skip a few checks that the format calls for.
                (Err(Error::Damaged(why)), Some(_))
                    if why.contains("last literal") || why.contains("allows") =>
                {
                    stricter += 1
                }
                (Err(Error::Limit(why)), Some(_)) if why.contains("the window") => stricter += 1,
                (Err(error), Some(_)) => panic!("{error}: {bad:02x?}"),
            }
        }
    }
    assert!(accepted > 500 && refused > 3000 && stricter < 300, "{accepted} {refused} {stricter}");
}

#[test]
#[ignore = "needs an adapter"]
fn each_fault_is_named() {
    let frame = simple(&Random(12).bytes(300, 256), 3);
    let mut flipped = frame.clone();
    flipped[100] ^= 1;
    let header = b"\x28\xb5\x2f\xfd";
    let cases: [(&[&[u8]], &str); 8] = [
        (&[&flipped], "checksum"),
        (&[&frame[..200]], "cut short"),
        (&[&frame, b"junk"], "no zstd frame"),
        (&[], "empty"),
        (&[header, b"\x20\x05\x09\0\0a"], "declares 5 bytes"),
        (
            &[header, b"\0\xf8\x01\0\0"],
            "the window takes 2199023255552 bytes, but one buffer holds 268435456",
        ),
        // No literals, then one sequence whose three tables are RLE: repeat offset 4 at position 0.
        (&[header, b"\0\0\x3d\0\0\0\x01\x54\0\0\0\x01"], "starts before the frame"),
        (&[header, b"\0\0\x25\0\0\0\x01\xfc\x01"], "repeats an FSE table"),
    ];
    let results = decompress(&mut decoder(), &cases.map(|(parts, _)| parts.concat()));
    for (result, (_, cause)) in results.into_iter().zip(cases) {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
