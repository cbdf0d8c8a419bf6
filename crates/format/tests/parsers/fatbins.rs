//! NVIDIA's fat binary: what is read, what is written, and what is left alone.

use crate::fixtures::{concatenated_entry, fatbin_entry};
use crate::{assert_damaged, bodies};
use kernpress_fixtures::{CUBIN, LZ4, PTX, ZSTD, fatbin, patched};
use kernpress_format::Error;
use kernpress_format::fatbin::{self, Codec, Entry};

/// Where the second image's header starts in [`concatenated_entry`].
const SECOND_HEADER: usize = 152;

fn parse(entry: Vec<u8>) -> Result<Entry<'static>, Error> {
    let (_, mut entries) = fatbin::parse(fatbin(&[entry]).leak())?;
    Ok(entries.remove(0))
}

#[test]
fn images_are_named_by_kind_number_and_flags() {
    let name = |kind, sm, flags| parse(fatbin_entry(kind, sm, flags, b"")).unwrap().images[0].name();
    assert_eq!(name(CUBIN, 86, 0), "sm_86");
    assert_eq!(name(PTX, 90, 0x10_0000), "compute_90a");
    assert_eq!(name(CUBIN, 100, 0x120_0000), "sm_100f");
    assert_eq!(name(8, 90, 0), "lto_90");
}

#[test]
fn an_entry_is_rewritten_with_its_other_fields_untouched() {
    let forms =
        [(Codec::Stored, 0, &[7; 40][..]), (Codec::Lz4, LZ4, b"block"), (Codec::Zstd, ZSTD, b"some frame")];
    for (codec, flag, payload) in forms {
        let entry = parse(fatbin_entry(CUBIN, 80, flag, payload)).unwrap();
        assert_eq!((entry.codec, entry.payload, entry.plain_len), (codec, payload, 40));
        for (codec, flag, payload) in forms {
            assert_eq!(entry.images[0].to_entry(codec, payload), fatbin_entry(CUBIN, 80, flag, payload));
        }
    }
}

#[test]
fn images_are_concatenated_as_nvcc_does() {
    let first = parse(fatbin_entry(CUBIN, 80, 0, &[1; 8])).unwrap();
    let second = parse(fatbin_entry(CUBIN, 86, 0, &[2; 16])).unwrap();
    let written = fatbin::concatenate(&[&first.images[0], &second.images[0]], Codec::Zstd, b"frame");
    assert_eq!(written, concatenated_entry());

    let entry = parse(written).unwrap();
    assert!(entry.is_concatenated);
    assert_eq!(Vec::from_iter(entry.images.iter().map(|image| image.range.clone())), [0..8, 8..24]);
    assert_eq!(entry.images[1].to_entry(Codec::Stored, &[2; 16]), second.stored);
}

#[test]
fn only_images_that_would_come_back_have_a_class() {
    let class = |entry| parse(entry).unwrap().images[0].class();
    let cubin = fatbin_entry(CUBIN, 80, LZ4, b"block");
    let ptx = fatbin_entry(PTX, 80, LZ4, b"block");
    assert_eq!(class(cubin.clone()), Some((2, false)));
    assert_eq!(class(fatbin_entry(CUBIN, 120, 0x100_0000, b"")), Some((2, true)));
    let with_odd_length = |entry| patched(entry, 56, &[41]);
    assert_eq!(class(with_odd_length(&ptx)), Some((1, false)));
    assert_eq!(class(with_odd_length(&cubin)), None);
    let without_name = patched(&cubin, 32, &[0]);
    assert_eq!(class(without_name), None);
}

#[test]
fn options_among_the_fixed_fields_keep_an_image_apart() {
    // The options' offset is then the payload's length, which concatenation changes from 8 to 200.
    let entry = patched(&fatbin_entry(CUBIN, 80, LZ4, b"block"), 20, &[8]);
    bodies::fatbins(&fatbin(&[patched(&entry, 56, &[200])]));
}

#[test]
fn what_is_not_understood_is_opaque() {
    let entries = [
        fatbin_entry(8, 90, ZSTD, b"LTO"),
        fatbin_entry(PTX, 90, ZSTD | 0x1_0000, b"obfuscated"),
        fatbin_entry(CUBIN, 90, 0x1000, b"zlib"),
        fatbin_entry(CUBIN, 90, ZSTD | LZ4, b"both"),
        patched(&fatbin_entry(CUBIN, 90, LZ4, b"a later version"), 2, &[2]),
        patched(&concatenated_entry(), SECOND_HEADER, &[8]),
        patched(&concatenated_entry(), SECOND_HEADER + 41, &[0x20]),
    ];
    for bytes in entries {
        let entry = parse(bytes.clone()).unwrap();
        assert_eq!((entry.stored, entry.codec, entry.images.len()), (&bytes[..], Codec::Stored, 1));
        assert!(entry.images[0].is_opaque());
    }
}

#[test]
fn lengths_are_checked() {
    let entry = fatbin_entry(CUBIN, 80, LZ4, b"block");
    assert_damaged(parse(entry[..79].to_vec()), "an entry's header needs 80 bytes");
    assert_damaged(parse(entry[..87].to_vec()), "an entry's payload needs 8 bytes");
    assert_damaged(parse(patched(&entry, 16, &[9])), "compressed bytes needs 9 bytes");
    assert!(matches!(parse(patched(&entry, 60, &[1])), Err(Error::Limit(_))));
    for offset in [7, 9] {
        assert_damaged(parse(patched(&concatenated_entry(), SECOND_HEADER + 4, &[offset])), "lies outside");
    }
}
