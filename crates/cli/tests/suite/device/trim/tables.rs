//! cuRAND's tables.

use super::{assert_no_gpu_is_worse_off, build, trim};
use crate::device::properties::seeded;
use crate::device::vendors::dump;
use kernpress_engine::{ShrinkOptions, shrink};
use kernpress_fixtures::*;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;
use std::collections::BTreeSet;
use std::ops::Range;

const SOURCE: &str = r#"-I "$PEERS/curand/nvidia/cu13/include" "$ROOT/tests/cuda/tables.cu""#;
const XORWOW: [&str; 2] = ["precalc_xorwow_matrix", "precalc_xorwow_offset_matrix"];
const MRG: [&str; 6] =
    ["mrg32k3aM1", "mrg32k3aM2", "mrg32k3aM1SubSeq", "mrg32k3aM2SubSeq", "mrg32k3aM1Seq", "mrg32k3aM2Seq"];

/// Each table of a cubin, and where it lies.
fn tables(cubin: &[u8]) -> Vec<(&'static str, Range<usize>)> {
    XORWOW.into_iter().chain(MRG).filter_map(|name| Some((name, symbol_range(cubin, name)?))).collect()
}

/// The tables that `new` still has. It must be `old` in all else.
#[track_caller]
fn remaining(new: &[u8], old: &[u8]) -> BTreeSet<&'static str> {
    let (mut expected, mut remaining) = (old.to_vec(), BTreeSet::new());
    for (name, range) in tables(old) {
        if new[range.clone()] == old[range.clone()] {
            remaining.insert(name);
        } else {
            expected[range].fill(0);
        }
    }
    assert!(new == expected);
    remaining
}

/// The tables whose slots nvdisasm shows to be read with no index.
fn read_by_nvdisasm(disassembly: &str) -> BTreeSet<&'static str> {
    let bank = disassembly.split_once("\n.nv.constant4:").unwrap().1.split("//--").next().unwrap();
    let is_read = |name: &&str| {
        let Some(line) = bank.lines().find(|line| line.ends_with(&format!("\t{name}"))) else { return false };
        let slot = u32::from_str_radix(&line.trim()[2..6], 16).unwrap();
        disassembly.contains(&format!("c[0x4][{slot:#x}]"))
            || (slot == 0 && ["c[0x4][RZ]", "c[0x4][URZ]"].iter().any(|own| disassembly.contains(own)))
    };
    XORWOW.into_iter().chain(MRG).filter(is_read).collect()
}

/// Builds the kernels with a macro for each of the `gpus`, and trims each cubin in a fatbin of its own.
fn check(way: &str, gpus: &[u32], expected: &[&str]) {
    let dir = Dir::new();
    build(&dir, &format!("nvcc -ptx -arch=compute_75 -D{way} {SOURCE}"));
    for &gpu in gpus {
        let disassembly = build(&dir, &format!("ptxas -arch=sm_{gpu} tables.ptx -o cubin; nvdisasm cubin"));
        let old = dir.read("cubin");
        assert_eq!(tables(&old).len(), 8);
        dir.write("in", fatbin(&[entry_of(CUBIN, gpu, ZSTD, &zstd(&old, 9), old.len())]));
        assert_no_gpu_is_worse_off(&trim(&dir, "in", ""));
        let remaining = remaining(&dump(&dir, "out")[0], &old);
        assert_eq!(remaining, BTreeSet::from_iter(expected.iter().copied()), "{way} on sm_{gpu}");
        assert!(read_by_nvdisasm(&disassembly).is_subset(&remaining), "{way} on sm_{gpu}");
        if way == "XORWOW" {
            assert_eq!(read_by_nvdisasm(&disassembly), remaining, "sm_{gpu}");
        }
    }
}

/// One GPU for each encoding of the instructions.
const GENERATIONS: [u32; 5] = [75, 86, 90, 100, 120];

#[test]
#[ignore = "needs the peers"]
fn each_generator_keeps_the_tables_that_it_reads() {
    check("CALLS", &GENERATIONS, &[]);
    check("XORWOW", &GENERATIONS, &XORWOW);
    check("MRG", &[80, 120], &MRG[..4]);
}

#[test]
#[ignore = "needs the peers"]
fn a_table_stays_if_its_address_is_stored_or_taken() {
    check("IN_DATA", &GENERATIONS, &[XORWOW[0]]);
    check("IN_CONSTANT", &[75, 90, 120], &[XORWOW[1], "mrg32k3aM1"]);
    check("IN_FUNCTION", &[75, 90, 120], &[XORWOW[0], "mrg32k3aM2"]);
    check("CHOSEN", &[75, 90, 120], &[XORWOW[1], "mrg32k3aM1Seq"]);
}

#[test]
#[ignore = "needs the peers"]
fn relocatable_cubins_and_unknown_gpus_keep_them() {
    let dir = Dir::new();
    build(
        &dir,
        &format!(
            "nvcc -ptx -arch=compute_75 {SOURCE}; ptxas -arch=sm_80 tables.ptx -o linked; ptxas -c -arch=sm_80 tables.ptx -o relocatable"
        ),
    );
    let for_gpu =
        |gpu: u8| fatbin(&[entry_of(CUBIN, gpu.into(), 0, &patched(&dir.read("linked"), 49, &[gpu]), 0)]);
    let relocatable = fatbin(&[entry_of(CUBIN, 80, 0, &dir.read("relocatable"), 0)]);
    for (input, is_trimmed) in
        [(for_gpu(80), true), (for_gpu(70), false), (for_gpu(130), false), (relocatable, false)]
    {
        dir.write("in", input);
        let report = trim(&dir, "in", "");
        assert_eq!(report["trimmed"]["curand_tables"] != 0, is_trimmed);
        dir.run("kernpress expand out -o plain");
        assert_eq!(dir.read("plain") != dir.read("in"), is_trimmed);
    }
}

#[test]
#[ignore = "needs the peers"]
fn they_go_from_every_form_and_the_other_commands_agree() {
    let dir = Dir::new();
    build(
        &dir,
        &format!(
            "nvcc -c -Xcompiler -fPIC -lineinfo --compress-mode size $(code 80 90) {SOURCE}; c++ -shared tables.o -o zstd.so
             kernpress shrink zstd.so -o lz4.so --cuda 12.0; kernpress shrink zstd.so -o joined.so --cuda 13.4
             kernpress expand zstd.so -o plain.so; ar rc lib.a tables.o"
        ),
    );
    let expected = dump(&dir, "zstd.so");
    for name in ["zstd.so", "lz4.so", "joined.so", "plain.so", "tables.o", "lib.a"] {
        let report = trim(&dir, name, "");
        assert!(dir.len("out") + 100_000 < dir.len(name), "{name}");
        assert!(report["trimmed"]["curand_tables"].as_u64() > Some(100_000), "{name}");
        let images = dump(&dir, "out");
        assert_eq!(images.len(), 2);
        images.iter().zip(&expected).for_each(|(new, old)| assert!(remaining(new, old).is_empty(), "{name}"));
        dir.fails(
            &format!("kernpress verify out --against {name}"),
            "has lost cuRAND's tables; if it was trimmed",
        );
    }
    assert_has(&dir.run("kernpress shrink out -o again --trim"), "trimmed: nothing");
    assert_no_gpu_is_worse_off(&trim(&dir, "zstd.so", "--strip-debug"));
    let printed = dir.run("kernpress shrink zstd.so -o out --trim");
    assert_has(&printed, "kB of unread cuRAND tables");
    assert_has(&printed, "--trim is untried on an NVIDIA driver");

    let inspection = dir.json("kernpress inspect zstd.so --savings --repeats");
    let mut savings = inspection["savings"].as_array().unwrap().iter();
    let row = savings.find(|row| row["flags"] == serde_json::json!(["--trim"])).unwrap();
    assert_eq!(row["bytes_after"], dir.len("out"));
    let repeat = &inspection["repeats"][0];
    assert!(repeat["name"].as_str().unwrap().starts_with("precalc_xorwow"));
    assert_eq!(repeat["trimmed"], repeat["stored"]);
}

#[test]
#[ignore = "needs the peers"]
fn verify_refuses_zeros_in_a_table_that_is_read() {
    let dir = Dir::new();
    build(&dir, &format!("nvcc -cubin -arch=sm_90 -DXORWOW {SOURCE}"));
    let mut cubin = dir.read("tables.cubin");
    dir.write("in", fatbin(&[entry_of(CUBIN, 90, 0, &cubin, 0)]));
    tables(&cubin.clone()).into_iter().for_each(|(_, range)| cubin[range].fill(0));
    dir.write("out", fatbin(&[entry_of(CUBIN, 90, 0, &cubin, 0)]));
    dir.fails("kernpress verify out --against in --trim", "sm_90 differs from the original's");
}

#[test]
#[ignore = "needs the peers"]
fn empty_tables_may_lie_past_the_end() {
    let dir = Dir::new();
    dir.write("k.cu", "__device__ int mrg32k3aM1[3] = {1, 2, 3};");
    build(&dir, "nvcc -cubin -arch=sm_80 k.cu");
    let mut cubin = dir.read("k.cubin");
    // The section's header has its offset and size, and the symbol its value and size.
    let pair = |first: usize, second: u64| [(first as u64).to_le_bytes(), second.to_le_bytes()].concat();
    let offset = section_offset(&cubin, ".nv.global.init");
    for (old, new) in [(pair(offset, 12), pair(1 << 30, 0)), (pair(0, 12), pair(0, 0))] {
        cubin = patched(&cubin, find(&cubin, &old).unwrap(), &new);
    }
    dir.write("in", fatbin(&[entry_of(CUBIN, 80, 0, &cubin, 0)]));
    assert_eq!(trim(&dir, "in", "")["trimmed"]["curand_tables"], 0);
}

#[test]
#[ignore = "needs the peers"]
fn a_damaged_cubin_is_trimmed_or_left() {
    let dir = Dir::new();
    build(&dir, &format!("nvcc -cubin -arch=sm_120 -DCALLS {SOURCE}"));
    let cubin = dir.read("tables.cubin");
    let all = tables(&cubin);
    let data = all.iter().map(|(_, own)| own.start).min().unwrap()
        ..all.iter().map(|(_, own)| own.end).max().unwrap();
    let mut options = ShrinkOptions::default();
    options.trim = true;
    options.level = kernpress_engine::Level::new(1).unwrap();
    let edits = prop::collection::vec((any::<Index>(), prop_oneof![Just(0), Just(0xff), any::<u8>()]), 1..40);
    let result = TestRunner::new(seeded(150)).run(&edits, |edits| {
        let mut damaged = cubin.clone();
        for (at, value) in edits {
            let at = at.index(cubin.len() - data.len());
            damaged[if at < data.start { at } else { at + data.len() }] = value;
        }
        let specific = patched(&entry_of(CUBIN, 120, 0, &damaged, 0), 42, &[0x10]);
        dir.write("in", fatbin(&[specific, entry_of(CUBIN, 120, 0, &cubin, 0)]));
        shrink(dir.path("in"), dir.path("out"), &options).unwrap();
        Ok(())
    });
    result.unwrap();
}
