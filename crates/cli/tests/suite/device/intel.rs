//! Code that is built ahead of time for Intel's GPUs: in SYCL libraries, and as loose files.

use super::properties::{edits, seeded, survives};
use super::vendors::SYCL;
use super::verdicts::with_status;
use crate::deploy::targets;
use kernpress_fixtures::*;
use proptest::prelude::*;

const MEMBERS: &str = "64.12.60.7 64.bmg 64.20.1.0 64.20.2.0 generic_ir";
const CURRENT: &str = "libsycl.so.9";
/// It reads no compressed images.
const OLD: &str = "libsycl.so.7";

fn library(runtime: &str) -> Dir {
    let archive = ocloc_archive(MEMBERS);
    huge_sycl_library(&[&archive, &archive], runtime, "")
}

/// Shrinks `in` to `out`, and returns what is left, the GPUs that fall back and those that are lost.
#[track_caller]
fn pruned(dir: &Dir, flags: &str) -> [String; 3] {
    let report = dir.json(&format!("kernpress shrink in -o out {flags}"));
    dir.run(&format!("kernpress verify out --against in {flags}"));
    [targets(dir, "out"), with_status(&report, "fallback"), with_status(&report, "lost")]
}

#[test]
fn a_section_of_any_name_is_found_by_its_descriptors() {
    let dir = library(CURRENT);
    dir.run("readelf -W --dyn-syms in | grep -w _end; kernpress shrink in -o out; kernpress verify out --against in");
    assert!(dir.len("out") < dir.len("in") / 2);
    for name in ["in", "out"] {
        assert_eq!(targets(&dir, name), "bmg bmg-g21 bmg-g31 generic_ir pvc");
    }
    dir.run("kernpress expand out -o plain; kernpress verify plain --against in; python3 -c 'import ctypes; ctypes.CDLL(\"./stub.so\"); ctypes.CDLL(\"./out\")'");
    assert_eq!(targets(&huge_sycl_library(&[&code("a")], CURRENT, ""), "in"), "sycl-spir64_gen");
}

#[test]
fn a_section_with_other_data_or_another_symbol_is_left_alone() {
    let archive = ocloc_archive(MEMBERS);
    for more in [".asciz \"the host's own\"", ".globl images_end\nimages_end:"] {
        huge_sycl_library(&[&archive], CURRENT, more).run("kernpress shrink in -o out; cmp in out");
    }
}

#[test]
fn each_gpu_keeps_the_member_that_its_driver_picks() {
    for runtime in [CURRENT, OLD] {
        let dir = library(runtime);
        for (flags, left, falling_back) in [
            ("--for 'Arc B580'", "bmg-g21 generic_ir", "bmg-g31 lnl-m pvc"),
            ("--for 20.4.4", "bmg generic_ir", "bmg-g21 bmg-g31 pvc"),
            ("--for bmg", "bmg bmg-g21 bmg-g31 generic_ir", "pvc"),
            ("--keep intel_gpu_bmg_g31", "bmg bmg-g31 generic_ir", "bmg-g21 pvc"),
            ("--keep 'Max 1550'", "generic_ir pvc", "bmg-g21 bmg-g31 lnl-m"),
            ("--for A770", "generic_ir", "bmg-g21 bmg-g31 lnl-m pvc"),
            ("--drop bmg", "generic_ir pvc", "bmg-g21 bmg-g31 lnl-m"),
            ("--drop bmg-g21", "bmg bmg-g31 generic_ir pvc", "bmg-g21"),
        ] {
            assert_eq!(pruned(&dir, flags), [left, falling_back, ""], "{flags}");
        }
        dir.fails("kernpress verify out --against in", "64.20.1.0 is missing");
        assert_has(&dir.run("kernpress shrink in -o out --for A770 2>&1"), "nothing is built for acm-g10");
    }
}

#[test]
fn a_gpu_with_no_member_and_no_spirv_is_lost() {
    let images = ["64.12.60.7 64.12.55.8 64.12.55.4 64.skl", "64.12.60.7"].map(ocloc_archive);
    let dir = huge_sycl_library(&[&images[0], &images[1]], CURRENT, "");
    assert_eq!(pruned(&dir, "--for pvc"), ["64.skl pvc", "", "12.55.4 acm-g10"]);
    // The second image is left with no member.
    assert_eq!(pruned(&dir, "--keep acm-g10"), ["12.55.4 64.skl acm-g10", "", "pvc"]);
    dir.fails("kernpress shrink in -o out --for B580", "nothing here runs on bmg-g21");
}

#[test]
fn a_compressed_image_is_pruned_too_and_its_table_follows() {
    let dir = library(CURRENT);
    dir.run("kernpress shrink in -o small; kernpress shrink small -o out --keep pvc; kernpress verify out --against in --keep pvc
             kernpress expand out -o plain");
    let plain = dir.read("plain");
    let len = u64::from_le_bytes(plain[section_offset(&plain, ".tgtimg") + 8..][..8].try_into().unwrap());
    dir.write("image.a", &plain[section_offset(&plain, "OFFLOAD_DEVICE_CODE")..][..len as usize]);
    assert_eq!(dir.run("ar t image.a | grep -v pad_"), "64.12.60.7\ngeneric_ir\n");
    assert_eq!(targets(&dir, "image.a"), "generic_ir pvc");

    let out = dir.read("out");
    dir.write("stale", patched(&out, section_offset(&out, ".tgtimg") + 8, &(len + 8).to_le_bytes()));
    dir.fails("kernpress verify stale --against in --keep pvc", "the host is not the original's");
}

#[test]
fn another_makers_gpu_takes_intels_code_only_with_for() {
    let dir = library(CURRENT);
    dir.write("tree/intel.so", dir.read("in"));
    dir.write("tree/amd.so", sample());
    dir.run("kernpress shrink tree -o kept --keep gfx942; kernpress shrink tree -o exact --for gfx942");
    assert_eq!(targets(&dir, "kept/intel.so"), targets(&dir, "in"));
    assert_eq!(targets(&dir, "exact/intel.so"), "");

    dir.write("topology/nodes/1/properties", "simd_count 4\ngfx_target_version 90402\n");
    dir.run("KERNPRESS_KFD_TOPOLOGY=topology kernpress shrink tree -o native --for native");
    assert_eq!(targets(&dir, "native/intel.so"), targets(&dir, "in"));
}

#[test]
fn a_loose_binary_is_deleted_only_if_no_gpu_that_stays_can_take_it() {
    let dir = Dir::new();
    dir.write("in/pvc.bin", intel_binary([12, 60, 7], ""));
    dir.write("in/portable.bin", intel_binary([12, 60, 7], ".section .spv,\"\",%0xff000009\n.long 1"));
    dir.write("in/family.bin", intel_binary([20, 1, 0], ""));
    dir.write("in/other.bin", intel_binary([20, 2, 0], ""));
    dir.write("in/pvc.ar", ocloc_archive("64.12.60.7"));
    dir.write("in/both.ar", ocloc_archive("64.12.60.7 64.bmg"));
    assert_has(&dir.run("kernpress inspect in --kernels"), "scale");
    dir.run("kernpress shrink in -o same; diff -r in same; kernpress shrink in -o out --for 'Arc 140V'");
    assert_eq!(dir.names("out"), ["both.ar", "family.bin", "portable.bin"]);
    assert_eq!(
        dir.run("kernpress verify out --against in --for lnl-m >&2; ar t out/both.ar | grep -v pad_"),
        "64.bmg\n"
    );
}

#[test]
#[ignore = "needs the peers"]
fn ocloc_reads_a_pruned_archive_and_agrees_on_the_names() {
    let dir = Dir::new();
    dir.write("k.cl", "kernel void scale(global float *p) { p[get_global_id(0)] *= 2; }");
    dir.run("ocloc compile -q -file k.cl -device tgllp,acm-g10,acm-g11,pvc --format zebin; mv k.ar in");
    assert_eq!(targets(&dir, "in"), "acm-g10 acm-g11 pvc tgllp");
    assert_eq!(dir.json("kernpress inspect in --kernels")["kernels"][0]["name"], "scale");
    for name in ["tgllp", "acm-g10", "acm-g11", "pvc"] {
        let version = dir.run(&format!("ocloc ids {name} | tail -1"));
        assert_eq!(pruned(&dir, &format!("--for {}", version.trim()))[0], name);
        // ocloc reads both archives with the driver's own code.
        let members = dir.run(&format!(
            "ocloc concat out in -out joined >&2; ar p out 64.{0} >one.bin
             for name in in joined; do ar p $name 64.{0} | cmp - one.bin; done; ocloc validate -q -file one.bin >&2; ar t joined | grep -vc pad_",
            version.trim()
        ));
        assert_eq!(members, "5\n");
        assert_eq!(find(&dir.read("out"), b"\x7fELF").unwrap() % 8, 0);
    }
    // It has no binary for the third of the family.
    assert_eq!(pruned(&dir, "--keep dg2")[0], "acm-g10 acm-g11");
    assert_lacks(
        &dir.run("kernpress shrink in -o out --keep dg2 2>&1; kernpress shrink in -o out --drop dg2 2>&1"),
        "warning",
    );

    dir.run(
        "ocloc compile -q -file k.cl -device tgllp,pvc; mv k.ar in; ar p in 64.12.60.7 >older; zstd -q in",
    );
    assert_eq!(pruned(&dir, "--keep pvc")[0], "pvc");
    assert_eq!([targets(&dir, "older"), targets(&dir, "in.zst")], ["Intel GPU binary", "pvc tgllp"]);
    assert!(dir.json("kernpress inspect older --sections")["sections"][0]["other"].as_u64() > Some(0));
}

#[test]
#[ignore = "needs the peers"]
fn a_program_with_huge_device_code_computes_the_same_numbers() {
    let dir = Dir::new();
    let printed = dir.run(&format!(
        r#"{SYCL}icpx -fsycl -O2 -fPIC -c "$ROOT/tests/sycl/squares.cpp"; icpx -fPIC -c main.cpp
           icpx -fsycl -flink-huge-device-code main.o squares.o -o in; readelf -SW in | grep OFFLOAD_DEVICE_CODE >&2
           icpx -fsycl -flink-huge-device-code -shared squares.o -o in.so
           kernpress shrink in -o out >&2; ./out
           kernpress shrink in.so -o libx.so >&2; icpx -fsycl main.o -L. -lx -o program; ./program"#
    ));
    assert_eq!(printed.matches("6000 of 6000").count(), 2, "{printed}");
    assert!(dir.len("out") + 8000 < dir.len("in") && dir.len("libx.so") + 8000 < dir.len("in.so"));
    assert_eq!(targets(&dir, "out"), "sycl-spir64");
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn mutated_archives(edits in edits()) {
        let mut bytes = ocloc_archive("64.12.60.7 64.bmg");
        edits.into_iter().for_each(|(at, value)| bytes[at.index(80)] = value);
        survives(&bytes);
        let dir = Dir::with(&bytes);
        let mut options = kernpress_engine::ShrinkOptions::default();
        options.keep = vec!["lnl-m".parse().unwrap()];
        if let Err(error) = kernpress_engine::shrink(dir.path("in"), dir.path("out"), &options) {
            assert_lacks(&error.to_string(), "failed its check");
        }
    }
}
