//! `pack`, the other commands on archives, and the Rust loader.

use crate::device::properties::seeded;
use kernpress_fixtures::*;
use kernpress_format::archive as wire;
use kernpress_format::transform::Transform;
use kernpress_loader::{Archive, Error, Kind};
use proptest::prelude::*;
use proptest::sample::Index;

fn shader() -> Vec<u8> {
    std::fs::read(format!("{ROOT}/examples/rust/shaders/square.spv")).unwrap()
}

/// A directory `set` with every sort of entry, packed with the sample as `set.kpa`.
pub fn packed_set() -> Dir {
    let dir = Dir::new();
    for (name, content) in [
        ("a.cl", code("a")),
        ("sub folder/same é.cl", code("a")),
        ("empty", vec![]),
        ("noise", noise(1, 900)),
        ("square.spv", shader()),
        ("cut.spv", shader()[..102].to_vec()),
        ("k.ptx", b".version 8.0\n.target sm_80\n".to_vec()),
    ] {
        dir.write(&format!("set/{name}"), content);
    }
    dir.write("lib.so", sample());
    dir.run("kernpress pack set lib.so -o set.kpa --threshold 50");
    dir
}

#[test]
fn a_folder_round_trips_and_packs_the_same_every_time() {
    let dir = packed_set();
    dir.run("kernpress pack lib.so set -o again.kpa --threshold 50 -j1; cmp set.kpa again.kpa; kernpress verify set.kpa --against again.kpa");
    dir.run("kernpress extract set.kpa -o out; kernpress extract lib.so -o code; cmp out/lib.so/1.gfx942 code/0001*gfx942.co; rm -r out/lib.so; diff -r set out");
    let report = dir.json("kernpress inspect set.kpa");
    assert_eq!(
        report["rows"].as_array().unwrap().iter().map(|row| row["stored"].as_u64().unwrap()).sum::<u64>(),
        dir.len("set.kpa") as u64
    );
    dir.run("kernpress pack set -o set/own.kpa; cp set/own.kpa first; kernpress pack set -o set/own.kpa; cmp first set/own.kpa");
    dir.fails("kernpress verify first --against set.kpa", "lib.so/0 gfx1030 is missing");
    dir.write("other/a.cl", "else");
    dir.fails("kernpress pack set other -o x.kpa", "also named a.cl");
    dir.fails("kernpress pack lib.so -o lib.so", "both an input and the output");
}

#[test]
fn the_index_answers_without_decoding() {
    let bytes = packed_set().read("set.kpa");
    let archive = Archive::open(&bytes).unwrap();
    let kinds =
        ["a.cl", "noise", "square.spv", "k.ptx", "lib.so/0"].map(|name| archive.find(name).unwrap().kind);
    assert_eq!(kinds, [Kind::Text, Kind::Binary, Kind::Spirv, Kind::Ptx, Kind::CodeObject]);
    let best = |name, gpu| archive.find_for_gpu(name, gpu).map(|entry| (entry.name, entry.gpu));
    assert_eq!(best(Some("lib.so/1"), "GFX1200"), Ok(("lib.so/1", "gfx1200")));
    assert_eq!(best(None, "gfx90a:sramecc+:xnack-"), Ok(("lib.so/0", "gfx90a:xnack-")));
    assert_eq!(best(None, "8.6"), Ok(("k.ptx", "compute_80")));
    assert_eq!(best(None, "gfx90a"), Err(Error::Ambiguous));
    assert_eq!(best(None, "sm_75"), Err(Error::NotFound));
    assert_eq!(archive.find("a"), Err(Error::NotFound));
}

#[test]
fn similar_entries_share_bounded_groups() {
    let dir = Dir::new();
    // Names that sort together belong to different families, and all have a part in common.
    let content =
        |index: u64| [noise(99, 20_000), noise(index % 20, 80_000), noise(100 + index, 50)].concat();
    (0..120).for_each(|index| dir.write(&format!("set/{index:03}"), content(index)));
    dir.write("set/copy", content(0));
    dir.run("kernpress pack set -o set.kpa --level 3");
    let bytes = dir.read("set.kpa");
    assert!(bytes.len() < 2_100_000, "{}", bytes.len());
    let archive = Archive::open(&bytes).unwrap();
    for index in (0..120).step_by(7) {
        let (entry, mut reader) = (archive.entry(index).unwrap(), archive.reader());
        assert_eq!(reader.read(&entry).unwrap(), content(index as u64));
        let cold = reader.decoded_bytes();
        reader.read(&entry).unwrap();
        assert!(cold <= 2 << 20 && reader.decoded_bytes() == cold);
    }
}

/// Archives that released versions wrote. `tests/archives/README.md` says how.
#[test]
fn archives_of_every_version_still_open() {
    let dir = Dir::new();
    dir.run(r#"for kpa in "$ROOT"/tests/archives/*.kpa; do
                 rm -rf out; kernpress extract "$kpa" -o out; (cd out; sha256sum --quiet -c "${kpa%kpa}sha256")
               done"#);
    assert!(!dir.names("out").is_empty());
}

/// Makes every record's checksum true again, as a forger would.
fn reseal(bytes: &mut [u8]) {
    let field = |bytes: &[u8], at: usize, len: usize| {
        bytes[at..at + len].iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte))
    };
    let (groups, entries) = (field(bytes, 16, 4), field(bytes, 20, 4));
    let names = 32 + 38 * groups + 22 * entries;
    for index in 0..groups {
        let at = 32 + 38 * index;
        let stored = bytes.get(field(bytes, at, 8)..).and_then(|rest| rest.get(..field(bytes, at + 8, 4)));
        let check = wire::data_check(stored.unwrap_or_default());
        bytes[at + 26..at + 34].copy_from_slice(&check.to_bytes());
        let check =
            wire::record_check(&<[u8; 38]>::try_from(&bytes[at..at + 38]).unwrap(), index as u32, &[]);
        bytes[at + 34..at + 38].copy_from_slice(&check.to_bytes());
    }
    for index in 0..entries {
        let at = 32 + 38 * groups + 22 * index;
        let len = field(bytes, at + 4, 2) + 1 + field(bytes, at + 6, 1) + usize::from(bytes[at + 6] > 0);
        let text =
            bytes.get(names + field(bytes, at, 4)..).and_then(|rest| rest.get(..len)).unwrap_or_default();
        let check =
            wire::record_check(&<[u8; 22]>::try_from(&bytes[at..at + 22]).unwrap(), index as u32, text);
        bytes[at + 18..at + 22].copy_from_slice(&check.to_bytes());
    }
}

#[test]
fn no_entry_of_a_later_releases_group_is_called_damaged() {
    const FIRST_TRANSFORM: usize = 32 + 25;
    let dir = Dir::new();
    dir.write("set/a", "one");
    dir.write("set/b", "two");
    dir.run("kernpress pack set -o set.kpa");
    let mut later = patched(&dir.read("set.kpa"), FIRST_TRANSFORM, &[200]);
    reseal(&mut later);
    dir.write("later.kpa", later);
    assert_eq!(dir.exits(1, "kernpress verify later.kpa").1.matches("needs a later release").count(), 2);
}

#[test]
fn extraction_stays_inside_its_folder() {
    let dir = Dir::new();
    dir.write("set/ab/cd", "x");
    dir.run("kernpress pack set -o good.kpa; mkdir out away; ln -s ../away out/ab");
    dir.fails("kernpress extract good.kpa -o out", "symbolic link");
    let good = dir.read("good.kpa");
    for name in [b"../cd", b"/b/cd"] {
        let mut forged = patched(&good, find(&good, b"ab/cd").unwrap(), name);
        reseal(&mut forged);
        dir.write("forged.kpa", forged);
        dir.fails("kernpress extract forged.kpa -o out", "leads out of the output directory");
    }
    assert!(dir.names("away").is_empty());
}

static SET: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| packed_set().read("set.kpa"));

fn read_all(bytes: &[u8]) -> Vec<Result<Vec<u8>, Error>> {
    let Ok(archive) = Archive::open(bytes) else { return vec![Err(Error::Damaged)] };
    let mut reader = archive.reader();
    archive.entries().map(|entry| reader.read(&entry?)).collect()
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn damage_gives_errors_and_forgery_no_panic(at: Index, shift in 0..6usize, flip in 1..=255u8) {
        let mut bytes = SET.clone();
        let at = at.index(bytes.len()) >> shift;
        bytes[at] ^= flip;
        let found = read_all(&bytes);
        prop_assert!(found.iter().any(Result::is_err));
        prop_assert!(found.iter().zip(read_all(&SET)).all(|(found, right)| found.is_err() || *found == right));
        if at >= 32 {
            reseal(&mut bytes);
            read_all(&bytes);
        }
    }

    #[test]
    fn the_spirv_split_inverts_or_declines(edits in prop::collection::vec((any::<Index>(), any::<u8>()), 0..6), damage: Index) {
        let mut module = shader();
        for (at, value) in &edits {
            let at = at.index(module.len());
            module[at] = *value;
        }
        let split = Transform::Spirv.split(&module);
        prop_assert!(split.is_some() || !edits.is_empty());
        if let Some(mut streams) = split {
            let mut back = vec![0; module.len()];
            prop_assert!(Transform::Spirv.join(&mut Vec::from_iter(streams.iter().map(Vec::as_slice)), &mut back).is_some());
            prop_assert_eq!(&back, &module);
            streams[damage.index(8)].iter_mut().step_by(5).for_each(|byte| *byte ^= 0x85);
            let _ = Transform::Spirv.join(&mut Vec::from_iter(streams.iter().map(Vec::as_slice)), &mut back);
        }
    }
}

#[test]
fn a_named_library_gives_its_code_or_an_error_and_never_itself() {
    let dir = Dir::with(&sample());
    dir.run("kernpress pack in -o once.kpa; kernpress pack in in -o twice.kpa; cmp once.kpa twice.kpa");
    dir.write("future", patched(&packed(3, &bundle(&["gfx1100"])), 4, &[4]));
    dir.fails("kernpress pack future -o x.kpa", "future: bundle 0 at 0x0: unsupported");
    dir.write("zebin", patched(&sample(), 16, &[0x12, 0xff]));
    dir.run("kernpress pack zebin -o x.kpa; kernpress extract x.kpa -o out; cmp zebin out/zebin");
    dir.fails("kernpress verify x.kpa --against in", "in: it is not a kernpress archive");
    dir.run("mkdir a b; cp x.kpa a; cp once.kpa b/x.kpa");
    assert_eq!(dir.json("kernpress verify a")["code_objects"], 1);
    dir.fails("kernpress verify a --against b", "a/x.kpa: ");
    dir.write("a/x.kpa", "");
    dir.fails("kernpress verify a", "a/x.kpa: it is not a kernpress archive");
    dir.write("out/cut.kpa", &dir.read("x.kpa")[..200]);
    dir.fails("kernpress verify out", "cut.kpa: damaged");
}

#[test]
fn a_generic_target_serves_its_family() {
    let dir = Dir::with(&bundle(&["gfx1200", "gfx12-generic"]));
    dir.run("kernpress pack in -o set.kpa");
    let bytes = dir.read("set.kpa");
    let archive = Archive::open(&bytes).unwrap();
    assert_eq!(archive.find_for_gpu(None, "gfx1200").unwrap().gpu, "gfx1200");
    assert_eq!(archive.find_for_gpu(None, "gfx1201").unwrap().gpu, "gfx12-generic");
}
