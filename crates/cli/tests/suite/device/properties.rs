//! Seeded properties of the parsers and the rewrite, through the library.

use kernpress_engine::{
    ShrinkOptions, VerifyOptions, code_object, code_objects, expand, inspect, shrink, verify,
};
use kernpress_fixtures::*;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn compressing() -> ShrinkOptions {
    let mut options = ShrinkOptions::default();
    options.rocm = Some("6.2".parse().unwrap());
    options
}

/// Whatever the bytes, each operation gives an error that names the file, or a consistent result.
pub fn survives(bytes: &[u8]) {
    let dir = Dir::with(bytes);
    let (input, output) = (dir.path("in"), dir.path("out"));
    if let Ok(report) = inspect(&input, &Default::default()) {
        assert_eq!(report.rows.iter().map(|row| row.stored).sum::<u64>(), bytes.len() as u64);
    }
    let _ = verify(&input, &VerifyOptions::default());
    let gpu = "gfx1100".parse().unwrap();
    if let Err(error) = expand(&input, dir.path("plain"), &Default::default()) {
        assert_eq!(error.path(), Some(&*input), "{error}");
    }
    let _ = std::fs::remove_file(dir.path("plain"));
    match shrink(&input, &output, &compressing()) {
        Ok(_) => assert_eq!(code_objects(&dir.read("out"), &gpu).ok(), code_objects(bytes, &gpu).ok()),
        Err(error) => {
            assert_eq!(error.path(), Some(&*input), "{error}");
            assert_eq!(dir.names("."), ["in"]);
        }
    }
}

pub fn edits() -> impl Strategy<Value = Vec<(Index, u8)>> {
    prop::collection::vec((any::<Index>(), prop_oneof![Just(0), Just(0xff), 0..40u8, any::<u8>()]), 1..4)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn mutated_libraries(edits in edits()) {
        let mut bytes = sample();
        let fatbin = section_offset(&bytes, ".hip_fatbin");
        let headers = [0..700, 700..fatbin.min(6000), fatbin..fatbin + 400, bytes.len() - 2600..bytes.len()];
        for (index, (at, value)) in edits.into_iter().enumerate() {
            let range = &headers[(usize::from(value) + index) % 4];
            bytes[range.start + at.index(range.len())] = value;
        }
        survives(&bytes);
    }

    #[test]
    fn mutated_bundles(form in 0..7u16, edits in edits(), cut in prop::option::weighted(0.2, any::<Index>())) {
        let plain = bundle(&["gfx906", "gfx1100"]);
        let mut bytes = match form {
            0 => plain,
            1..=3 => packed(form, &plain),
            _ => ccob(form - 3, 0, &plain, &zlib(&plain)),
        };
        for (at, value) in edits {
            bytes[at.index(200)] = value;
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        survives(&bytes);
    }

    #[test]
    fn any_content_round_trips(pieces in prop::collection::vec((0..6u64, 1..3000usize), 1..30), level in 1..=22u8) {
        let piece = |&(seed, len): &(u64, usize)| if seed == 0 { b"CCOB".to_vec() } else { noise(seed, len) };
        let content: Vec<u8> = pieces.iter().flat_map(piece).collect();
        let dir = Dir::with(&bundle_of(&[(id("gfx906"), content.clone())]));
        let mut options = compressing();
        options.level = kernpress_engine::Level::new(level).unwrap();
        shrink(dir.path("in"), dir.path("out"), &options).unwrap();
        let out = dir.read("out");
        prop_assert!(out.starts_with(b"CCOB") && find(&out[1..], b"CCOB").is_none());
        prop_assert_eq!(code_object(&out, &"gfx906".parse().unwrap()).unwrap(), content);
    }
}
