//! The code and the files that `--for` leaves.

use super::{host_library, library, shrink, targets};
use crate::device::properties::seeded;
use crate::device::verdicts::with_status;
use kernpress_engine::{Gpu, ShrinkOptions, Status};
use kernpress_fixtures::*;
use proptest::prelude::*;
use proptest::sample::subsequence;

const BITCODE: &[u8] = b"BC\xc0\xde and so on";

#[test]
fn each_container_keeps_the_image_that_is_picked() {
    for (images, gpus, expected) in [
        ("sm_80 sm_86 sm_89 sm_90 compute_80", "L4", "sm_89"),
        ("sm_80 sm_86 sm_90", "L4", "sm_86"),
        ("sm_90 compute_75 compute_80", "L4", "compute_80"),
        ("sm_75 sm_80 sm_86 sm_90 compute_90", "T4,A40,B200", "sm_75 sm_86 compute_90"),
        // Which of the two a driver picks is not known.
        ("sm_80 sm_90 sm_90a compute_90a", "H100", "sm_90 sm_90a"),
    ] {
        let dir = Dir::with(&library(&CUDA, &fatbin_for(images), ""));
        let report = shrink(&dir, &format!("--for {gpus}"));
        assert_eq!(targets(&dir, "out"), expected);
        assert_eq!(report["notes"].to_string().find("stays"), None);
        dir.fails(&format!("kernpress verify in --against in --for {gpus}"), "are expected");
    }
    let dir = Dir::with(&bundle(&["gfx90a:xnack+", "gfx90a:xnack-", "gfx1100", "gfx11-generic"]));
    shrink(&dir, "--for 'MI210,RX 7900 XTX'");
    assert_eq!(targets(&dir, "out"), "gfx90a:xnack- gfx90a:xnack+ gfx1100");
    shrink(&dir, "--for 'RX 7600'");
    assert_eq!(targets(&dir, "out"), "gfx11-generic");
}

#[test]
fn a_gpu_without_code_or_another_choice_of_code_changes_nothing() {
    let dir = rocm_tree();
    dir.write("tree/a.so", library(&CUDA, &cubins(&[80, 90]), ""));
    dir.run("cp -a tree old");
    dir.fails("kernpress shrink --in-place tree --for A100,MI300X --strip", "nothing here runs on gfx942");
    for other in ["--keep sm_80", "--drop sm_90", "--ptx none"] {
        assert_has(&dir.exits(2, &format!("kernpress shrink --in-place tree --for A100 {other}")).1, "--for");
    }
    let mut options = ShrinkOptions::default();
    (options.for_gpus, options.keep) = (Gpu::parse_list("A100").unwrap(), Gpu::parse_list("H100").unwrap());
    let error = kernpress_engine::shrink(dir.path("tree"), dir.path("tree"), &options).unwrap_err();
    assert_has(&error.to_string(), "does not go with --keep");
    dir.run("diff -r --no-dereference tree old");
}

#[test]
fn other_gpus_files_go_whoever_makes_them() {
    let dir = rocm_tree();
    dir.run("mv tree in; rm expected/lib/k.ptx");
    shrink(&dir, "--for 'RX 7900'");
    dir.run("diff -r --no-dereference out expected");

    dir.write("in/cuda.so", library(&CUDA, &cubins(&[80, 90]), ""));
    dir.write("in/hip.so", library(&HIP, &bundle(&["gfx90a", "gfx1100"]), ""));
    // No AMD GPU of the input has such a name.
    dir.write("in/gfx7.dat", "a game's pictures");
    let report = shrink(&dir, "--for H100");
    assert_has(&with_status(&report, "lost"), "gfx1100");
    assert_lacks(&targets(&dir, "out"), "gfx");
    assert_eq!(dir.run("cd out; ls *.dat lib/*.dat"), "gfx7.dat\nlib/TensileLibrary_Type_SS_fallback.dat\n");
}

#[test]
fn bitcode_stays_for_the_gpu_or_the_nearest_before_it() {
    let dir = Dir::new();
    dir.write("in/a.so", library(&CUDA, &cubins(&[80, 90]), ""));
    for name in [
        "x_sm_75",
        "x_sm_80",
        "x_sm_89",
        "x_sm_90",
        "y-sm_75",
        "y-sm_80",
        "y-sm_90",
        "z_gfx942",
        "z_sm_90",
        "libdevice.10",
    ] {
        dir.write(&format!("in/bc/{name}.bc"), BITCODE);
    }
    dir.write("in/bc/text_sm_90.bc", "scale = 4");
    dir.write("in/hip.so", library(&HIP, &bundle(&["gfx942"]), ""));
    dir.run("ln -s z_sm_90.bc in/bc/z.bc");
    let report = shrink(&dir, "--for L4");
    assert_eq!(
        dir.names("out/bc").join(" "),
        "libdevice.10.bc text_sm_90.bc x_sm_89.bc y-sm_80.bc z.bc z_sm_90.bc"
    );
    assert_has(&with_status(&report, "unchanged"), "sm_89");
    dir.run("cp in/bc/x_sm_80.bc out/bc");
    dir.fails("kernpress verify out --against in --for L4", "x_sm_80.bc is for no GPU that stays");
    shrink(&dir, "--keep L4 --delete-files");
    assert_eq!(dir.names("out/bc"), dir.names("in/bc"));

    // In a wheel and in a stream, the list of files follows.
    let members = [("x_sm_80.bc", BITCODE), ("x_sm_90.bc", BITCODE), ("a.so", &dir.read("in/a.so"))];
    for package in [wheel(&members), Compression::Gzip.compress(&tar(&members))] {
        let dir = Dir::with(&package);
        assert_eq!(shrink(&dir, "--for H100")["deleted"][0]["path"], "x_sm_80.bc");
    }
}

#[test]
fn a_file_that_would_save_less_than_a_page_keeps_its_bytes() {
    let dir = Dir::new();
    let tiny = fatbin(&[entry_of(CUBIN, 75, 0, &[1; 200], 0)]);
    dir.write("in/large.so", library(&CUDA, &cubins(&[80, 90]), ""));
    dir.write("in/tiny.so", library(&CUDA, &tiny, ""));
    dir.write("in/host.so", host_library(100));
    for flags in ["--keep sm_80", "--for A100", "--for A100 --trim --strip"] {
        let report = shrink(&dir, flags);
        dir.run("cmp in/tiny.so out/tiny.so; cmp in/host.so out/host.so");
        assert_eq!(targets(&dir, "out"), "sm_75 sm_80");
        assert_has(report["files"][1]["unchanged"].as_str().unwrap(), "less than one page");
    }
    // Without `--for`, a flag that cleans a file is followed to the letter.
    shrink(&dir, "--strip");
    assert!(dir.len("out/host.so") < dir.len("in/host.so"));
}

#[test]
fn the_savings_are_those_of_the_shrink() {
    let dir = Dir::new();
    let large = |gpu: u32| entry_of(CUBIN, gpu, 0, &noise(gpu.into(), 400_000), 0);
    dir.write("in/a.so", library(&CUDA, &fatbin(&[80, 86, 90].map(large)), ""));
    dir.write("in/host.so", host_library(700_000));
    dir.write("in/a_sm_90.bc", [BITCODE, &[0; 300_000]].concat());
    let savings = dir.json("kernpress inspect in --savings --for L4")["savings"].clone();
    assert_eq!(savings.as_array().unwrap().len(), 2, "{savings:#}");
    for (row, flags) in [(&savings[0], "--strip"), (&savings[1], "")] {
        assert_eq!((row["flags"][0].as_str().unwrap_or_default(), &row["estimated"]), (flags, &true.into()));
        let real = shrink(&dir, &format!("--for L4 {flags}"))["bytes_after"].as_u64().unwrap();
        assert!(real.abs_diff(row["bytes_after"].as_u64().unwrap()) < 10_000, "{real}: {row:#}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn hip_loads_the_same_code() {
    let dir = Dir::with(&sample());
    shrink(&dir, "--for 'RX 6800' --strip");
    assert_eq!(targets(&dir, "out"), "gfx1030");
    assert_eq!(load(&dir, "gfx1030", "out"), load(&dir, "gfx1030", "in"));
}

const IMAGES: [&str; 12] = [
    "sm_75",
    "sm_80",
    "sm_86",
    "sm_87",
    "sm_90",
    "sm_90a",
    "sm_100f",
    "sm_120",
    "compute_75",
    "compute_86",
    "compute_90a",
    "compute_100",
];

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_named_gpu_is_unchanged(
        containers in prop::collection::vec(subsequence(&IMAGES, 1..6), 1..4),
        gpus in subsequence(&["T4", "A100", "Orin", "L4", "H100", "B300", "RTX 5090"], 1..3),
    ) {
        let dir = Dir::new();
        for (index, images) in containers.iter().enumerate() {
            dir.write(&format!("in/{index}.fatbin"), fatbin_for(&images.join(" ")));
        }
        let mut options = ShrinkOptions::default();
        options.for_gpus = Gpu::parse_list(&gpus.join(",")).unwrap();
        match kernpress_engine::shrink(dir.path("in"), dir.path("out"), &options) {
            Ok(report) => for gpu in &options.for_gpus {
                let verdict = report.verdicts.iter().find(|own| own.gpu == gpu.to_string()).unwrap();
                prop_assert_eq!((verdict.status, verdict.raised_to), (Status::Unchanged, None));
            },
            Err(error) => assert_has(&error.to_string(), "nothing here runs on"),
        }
    }
}
