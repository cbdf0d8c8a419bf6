//! Which forms each vendor's code may take, and what the report says that they need.

use kernpress_fixtures::*;
use serde_json::{Value, json};

/// Shrinks `in` to `out`. Returns the report and the warnings.
#[track_caller]
fn shrink(dir: &Dir, flags: &str) -> (Value, String) {
    let (printed, warnings) = dir.exits(0, &format!("kernpress shrink in -o out --json {flags}"));
    (serde_json::from_str(&printed).unwrap(), warnings)
}

/// A GPU's floor before and after.
#[track_caller]
fn floor(report: &Value, gpu: &str) -> Value {
    let floor = report["floors"].as_array().unwrap().iter().find(|floor| floor["gpu"] == gpu).unwrap();
    if floor["dropped"] == true { json!("dropped") } else { json!([floor["before"], floor["after"]]) }
}

/// Whether some code needs a newer driver or runtime than it did.
fn rises(report: &Value) -> bool {
    report["verdicts"].as_array().unwrap().iter().any(|verdict| !verdict["raised_to"].is_null())
}

#[test]
fn zstd_is_written_only_for_gpus_that_have_no_older_driver() {
    let entries = [stored_entry(CUBIN, 80), stored_entry(PTX, 90), zstd_entry(100), stored_entry(CUBIN, 120)];
    let dir = CUDA.library(&fatbin(&entries), "libcudart.so.12", "");
    for flags in ["", "--cuda 12.0"] {
        let (report, _) = shrink(&dir, flags);
        assert_eq!(codecs(&dir.read("out")), [(80, LZ4), (90, LZ4), (100, ZSTD), (120, ZSTD)], "{flags}");
        assert_eq!(floor(&report, "sm_80"), json!(["12.0", "12.0"]));
        assert_eq!(floor(&report, "sm_100"), json!(["12.8", "12.8"]));
        assert!(!rises(&report));
        assert_eq!(report["notes"].to_string().contains("--cuda 12.4 would save"), flags.is_empty());
    }
    let (report, warnings) = shrink(&dir, "--cuda 12.4");
    assert_eq!((floor(&report, "sm_80"), warnings.as_str()), (json!(["12.0", "12.4"]), ""));
    // The cubin for sm_80 serves sm_86 too.
    assert_eq!(floor(&report, "sm_86"), json!(["12.0", "12.4"]));
    let text = dir.run("kernpress shrink in -o out --cuda 12.4");
    assert_has(&text, "now needs a driver for CUDA 12.4 or later\n");
    assert_lacks(&text, "no newer");
}

#[test]
fn one_zstd_image_does_not_make_zstd_free_for_others() {
    let (plain, mixed) = (stored_entry(CUBIN, 90), fatbin(&[stored_entry(CUBIN, 90), zstd_entry(90)]));
    let dir = Dir::with(&[fatbin(&[plain]), mixed.clone()].concat());
    assert!(!rises(&shrink(&dir, "").0));
    assert_eq!(codecs(&dir.read("out")), [(90, LZ4)]);
    // The minimum for all of the code was 12.4 already, but the first fatbin ran on older drivers.
    let (report, _) = shrink(&dir, "--cuda 12.4");
    assert!(rises(&report) && floor(&report, "sm_90") == json!(["12.4", "12.4"]));
    dir.write("in", mixed);
    shrink(&dir, "");
    assert_eq!(codecs(&dir.read("out")), [(90, LZ4), (90, ZSTD)]);
}

#[test]
fn no_code_gets_a_form_that_the_last_driver_of_its_gpu_cannot_read() {
    let dir = Dir::with(&cubins(&[35, 70, 75, 80]));
    shrink(&dir, "--cuda 13.4");
    assert_eq!(codecs(&dir.read("out")), [(35, LZ4), (70, ZSTD), (0, ZSTD)]);
    // Rubin's first driver reads concatenated entries, but only the flag allows those.
    let dir = Dir::with(&fatbin_for("sm_107 sm_107a"));
    shrink(&dir, "--cuda 12.4");
    assert_eq!(codecs(&dir.read("out")), [(107, ZSTD), (107, ZSTD)]);
}

#[test]
fn ptx_stays_readable_for_each_later_gpu_that_relies_on_it() {
    // sm_75 needs zstd already. sm_90 has only the PTX in the first fatbin, and does not.
    let first = fatbin(&[stored_entry(PTX, 75)]);
    let dir = Dir::with(&[first, fatbin(&[zstd_entry(75), stored_entry(CUBIN, 90)])].concat());
    let (report, _) = shrink(&dir, "");
    assert_eq!(codecs(&dir.read("out")), [(75, LZ4)]);
    assert_eq!(floor(&report, "sm_90"), json!(["11.8", "11.8"]));
}

#[test]
fn cuda_13_shows_in_library_names_and_in_images() {
    for (soname, codec) in [
        ("libcudart.so.13", ZSTD),
        ("libcudart-0badc0de.so.13.0.48", ZSTD),
        ("libcudart.so.12", LZ4),
        ("libcurand.so.13", LZ4),
    ] {
        let dir = CUDA.library(&cubins(&[80]), soname, "");
        assert!(!rises(&shrink(&dir, "").0));
        assert_eq!(codecs(&dir.read("out")), [(80, codec)], "{soname}");
    }
    for (head, codec) in [
        ("// Cuda compilation tools, release 13.0, V13.0.48\n", ZSTD),
        ("// Cuda compilation tools, release 12.9, V12.9.86\n", LZ4),
        (".version 9.0\n", ZSTD),
        (".version 8.8\n", LZ4),
    ] {
        let dir = Dir::with(&fatbin(&[entry_of(PTX, 80, 0, &[head.as_bytes(), &image()].concat(), 0)]));
        shrink(&dir, "");
        assert_eq!(codecs(&dir.read("out")), [(80, codec)], "{head}");
    }
}

#[test]
fn zstd_on_a_cuda_11_library_warns() {
    let dir = CUDA.library(&cubins(&[70]), "libcudart.so.11.0", "");
    let (report, warnings) = shrink(&dir, "--cuda 12.4");
    assert_has(&warnings, "built with CUDA 11");
    assert_eq!(floor(&report, "sm_70"), json!(["11.0", "12.4"]));
    assert_lacks(&shrink(&dir, "--cuda 11.8").1, "CUDA 11");
}

#[test]
fn code_that_cannot_take_the_form_that_a_flag_asks_for_is_an_error() {
    let pin = ".data\n.quad c0";
    for (dir, flags) in [
        (CUDA.library(&fatbin(&[zstd_entry(80)]), NO_SIGN, pin), "--cuda 12.0"),
        (HIP.library(&packed(2, &bundle(&["gfx906"])), NO_SIGN, pin), "--rocm 6.0"),
    ] {
        dir.write("in.whl", wheel(&[("p/a.so", &dir.read("in"))]));
        for input in ["in", "in.whl"] {
            dir.fails(&format!("kernpress shrink {input} -o out {flags}"), "cannot be stored in the form");
        }
    }
}

#[test]
fn a_member_that_needs_more_than_the_flag_in_any_form_does_not_fail_its_package() {
    let built_with_13 = CUDA.library(&cubins(&[80]), "libcudart.so.13", "").read("in");
    let dir = Dir::with(&wheel(&[("p/a.so", &built_with_13), ("p/b", &cubins(&[80]))]));
    let (report, warnings) = shrink(&dir, "--cuda 12.0");
    assert_has(&warnings, "p/a.so: it already needs a driver for CUDA 13.0");
    assert!(report["files"][0]["unchanged"].is_string() && report["files"][1]["unchanged"].is_null());
}

#[test]
fn a_folder_reports_the_floors_of_the_wheels_in_it() {
    let dir = Dir::new();
    dir.write("dist/p.whl", wheel(&[("p/kernels.fatbin", &cubins(&[80, 90]))]));
    let text = dir.run("kernpress shrink dist --dry-run --cuda 12.4 --keep sm_90");
    assert_has(&text, "now needs a driver for CUDA 12.4 or later");
    assert_has(&text, "GPUs lost: sm_80");
    assert_lacks(&text, "no newer");
}

#[test]
fn entries_with_unknown_flags_pass_through() {
    for flag in [0x1000, 0x4000, 0x1_0000, 0x8000_0000, LZ4 | ZSTD] {
        let odd = entry_of(CUBIN, 80, flag, &image(), 90_000);
        let dir = Dir::with(&fatbin(&[odd.clone(), stored_entry(CUBIN, 90)]));
        for flags in ["", "--cuda 11.0", "--cuda 13.4"] {
            shrink(&dir, flags);
            assert!(
                find(&dir.read("out"), &odd).is_some() && dir.len("out") < dir.len("in"),
                "{flag:#x} {flags}"
            );
        }
    }
}

#[test]
fn tegra_gpus_but_orin_share_no_cubins() {
    let dir = Dir::with(&cubins(&[50, 53, 70, 72, 80, 86, 87, 101]));
    for (keep, kept) in [
        ("sm_89", &[80, 86, 87][..]),
        ("sm_87", &[80, 86, 87]),
        ("sm_75", &[70]),
        ("sm_53", &[53]),
        ("sm_110", &[101]),
    ] {
        shrink(&dir, &format!("--keep {keep}"));
        assert_eq!(Vec::from_iter(codecs(&dir.read("out")).iter().map(|(sm, _)| *sm)), kept, "{keep}");
    }
}

#[test]
fn the_report_names_each_gpu_that_pruning_takes_code_from() {
    // sm_70 keeps the PTX in the first fatbin, but loses its only code in the second.
    let first = fatbin(&[stored_entry(PTX, 70), stored_entry(CUBIN, 90)]);
    let dir = Dir::with(&[first, cubins(&[70, 90])].concat());
    let (report, _) = shrink(&dir, "--keep sm_90");
    assert_eq!(
        (floor(&report, "sm_70"), floor(&report, "sm_90")),
        (json!("dropped"), json!(["11.8", "11.8"]))
    );
    assert_has(&dir.run("kernpress shrink in -o out --keep sm_90"), "GPUs lost: sm_70 (V100), sm_75");
    let text = Dir::with(&bundle(&["gfx906", "gfx1100"])).run("kernpress shrink in -o out --keep gfx906");
    assert_has(&text, "GPUs lost: gfx1100");
}

#[test]
#[ignore = "needs the peers"]
fn a_fatbin_that_pruning_empties_is_what_nvprune_leaves() {
    let dir = Dir::new();
    dir.run(
        r#"PATH=$PATH:$(echo "$PEERS"/cuda/lib/*/site-packages/nvidia/cu13/bin)
           for sm in 80 90; do nvcc -c -gencode arch=compute_$sm,code=sm_$sm "$ROOT/tests/cuda/kernels.cu" -o $sm.o; done
           ar rc in 80.o 90.o
           "$PEERS/nvprune/bin/nvprune" -arch sm_90 in -o theirs"#,
    );
    assert_eq!(shrink(&dir, "--keep sm_90").1, "");
    for name in ["theirs", "out"] {
        dir.run(&format!("ar p {name} 80.o >member; objcopy -O binary -j .nv_fatbin member {name}.fatbin"));
        assert_eq!(dir.read(&format!("{name}.fatbin")), fatbin(&[]), "{name}");
    }
}

#[test]
fn the_minimum_rocm_rises_only_with_the_flag() {
    let dir = HIP.library(&bundle(&["gfx906"]), "libamdhip64.so.6", "");
    assert_eq!(floor(&shrink(&dir, "").0, "gfx906"), json!(["6.0", "6.0"]));
    let (report, warnings) = shrink(&dir, "--rocm 6.2");
    assert_eq!((floor(&report, "gfx906"), warnings.as_str()), (json!(["6.0", "6.2"]), ""));
    let dir = HIP.library(&bundle(&["gfx906"]), "libamdhip64.so.7", "");
    let (report, warnings) = shrink(&dir, "");
    assert_eq!((floor(&report, "gfx906"), warnings.as_str()), (json!(["7.0", "7.0"]), ""));
    assert_has(&shrink(&dir, "--rocm 6.4").1, "the file needs ROCm 7.0, which is more than --rocm 6.4 names");
}

#[test]
fn rocm_shows_in_library_names_and_in_comments() {
    for (soname, compiler, is_compressed) in [
        ("libamdhip64.so.5", "", false),
        ("libamdhip64-0badc0de.so.5.2.21153", "", false),
        ("libamdhip64-0badc0de-01234567.so.6.1.60100", "", false),
        ("libamdhip64-0badc0de.so.6.2.60200", "", true),
        ("libamdhip64.so.6", "roc-6.1.2", false),
        (NO_SIGN, "roc-5.7.1", false),
        ("libamdhip64.so.6", "roc-6.4.1", false),
        (NO_SIGN, "", false),
        (NO_SIGN, "roc-6.2.0", false),
        (NO_SIGN, "roc-7.0.2", true),
    ] {
        let dir = HIP.library(&bundle(&["gfx906"]), soname, &format!(".ident \"AMD clang ({compiler})\""));
        let (report, _) = shrink(&dir, "");
        assert_eq!(report["unchanged"].is_null(), is_compressed, "{soname} {compiler}");
        assert!(shrink(&dir, "--rocm 6.2").0["unchanged"].is_null(), "{soname} {compiler}");
    }
    // A bare bundle has only its code objects to go by.
    let dir = Dir::new();
    dir.run("echo '.ident \"AMD clang (roc-7.0.2)\"; .zero 9000' | cc -c -xassembler - -o code");
    dir.write("in", bundle_of(&[(id("gfx906"), dir.read("code"))]));
    assert!(shrink(&dir, "").0["unchanged"].is_null());
}

#[test]
fn generic_targets_are_compressed_only_from_rocm_7() {
    let generic = bundle(&["gfx11-generic", "gfx1100"]);
    let dir = Dir::with(&generic);
    for flags in ["", "--rocm 6.4"] {
        assert_has(shrink(&dir, flags).0["notes"][0].as_str().unwrap(), "--rocm 7.0 would save");
    }
    assert_eq!(newest_need(&shrink(&dir, "--rocm 7.0").0), "7.0");
    assert_has(&shrink(&dir, "--rocm 7.0 --keep gfx1101").1, "only generic code or SPIR-V runs on gfx1101");
    assert_eq!(newest_need(&shrink(&HIP.library(&generic, "libamdhip64.so.7", ""), "").0), "7.0");
    // Pruning may take away the only generic target.
    let dir = Dir::with(&bundle(&["gfx11-generic", "gfx906"]));
    assert_eq!(newest_need(&shrink(&dir, "--rocm 6.2 --keep gfx906").0), "6.2");
}

#[test]
fn amds_new_names_are_known() {
    let entries = ["gfx1250-strict", "gfx11-7-generic", "gfx13-generic"].map(|gpu| (id(gpu), code(gpu)));
    let new_triple = ("hip-amdgpu9.50-amd-amdhsa-unknown-gfx950".to_owned(), code("gfx950"));
    let bytes = bundle_of(&[&entries[..], &[new_triple]].concat());
    for (gpu, target) in [
        ("gfx1250-strict", "gfx1250-strict"),
        ("gfx1171", "gfx11-7-generic"),
        ("gfx1310", "gfx13-generic"),
        ("gfx950", "gfx950"),
    ] {
        assert_eq!(kernpress_engine::code_object(&bytes, &gpu.parse().unwrap()).unwrap(), code(target));
    }
}

#[test]
fn an_old_host_id_is_padded_only_where_it_is_compressed() {
    let plain = bundle_of(&[("host-x86_64-unknown-linux".into(), Vec::new()), (id("gfx906"), code("a"))]);
    let list = "kernpress verify out --against in >&2; kernpress-bundler -list -type=o -input=out";
    for input in [&plain, &packed(2, &plain)] {
        let dir = Dir::with(input);
        shrink(&dir, "--rocm 6.2");
        assert_eq!(dir.run(list), format!("host-x86_64-unknown-linux--\n{}\n", id("gfx906")));
    }
    let dir = Dir::with(&plain);
    shrink(&dir, "--rocm 5.7");
    assert_eq!(dir.read("out"), plain);
}

#[test]
fn a_bundle_of_4_gib_names_the_release_that_reads_it() {
    let head = patched(&bundle_of(&[(id("gfx906"), vec![1])]), 40, &(1u64 << 32).to_le_bytes());
    let dir = Dir::with(&head);
    let text = dir.run("truncate -s $((4096 + (1 << 32))) in; kernpress shrink in --dry-run");
    assert_has(&text, "--rocm 7.1 would save about 4.29 GB");
}

#[test]
fn sycl_images_are_compressed_only_for_a_safe_runtime() {
    for (soname, compiler, flags, is_compressed) in [
        (NO_SIGN, "", "", false),
        ("libsycl.so.8", "", "", false),
        ("libsycl.so.8", "2025.3.1", "", false),
        ("libsycl.so.8", "2025.3.2", "", true),
        ("libsycl.so.8", "2025.3.2", "--sycl 2025.2", false),
        ("libsycl-0badc0de.so.9", "", "", true),
        ("libsycl.so.8", "2025.1.0", "--sycl 2025.3", true),
        ("libsycl.so.8", "2025.1.0", "--sycl 2025.3.1", false),
        ("libsycl.so.7", "2024.2.0", "--sycl 2026.0", false),
    ] {
        let (report, _) = shrink(&sycl_library(&image(), 2, soname, compiler), flags);
        assert!(!is_compressed || newest_need(&report).as_str() >= Some("2025.3.2"), "{soname} {flags}");
        assert_eq!(report["unchanged"].is_null(), is_compressed, "{soname} {compiler} {flags}");
        assert_eq!(rises(&report), flags == "--sycl 2025.3");
    }
    let dir = sycl_library(&zstd(&noise(1, 20_000).repeat(30), -5), 4, "libsycl.so.8", "2025.1.0");
    assert_eq!(shrink(&dir, "").0["floors"][0]["before"], "2025.3.2");
    let newer = sycl_library(&zstd(&image(), 1), 4, "libsycl.so.9", "2026.0.0");
    let (report, _) = shrink(&Dir::with(&wheel(&[("p/a.so", &newer.read("in"))])), "--sycl 2025.1");
    assert_has(
        report["files"][0]["unchanged"].as_str().unwrap(),
        "already needs Intel's SYCL runtime 2026.0",
    );
}

#[test]
fn a_member_that_needs_no_more_than_the_flag_is_shrunk() {
    let built_with_13 = CUDA.library(&cubins(&[80]), "libcudart.so.13", "").read("in");
    for (member, flags) in [
        (fatbin(&[stored_entry(CUBIN, 80), zstd_entry(100)]), "--cuda 12.0"),
        (fatbin(&[stored_entry(CUBIN, 80), zstd_entry(90)]), "--cuda 12.4"),
        (built_with_13, "--cuda 12.4"),
    ] {
        let (report, warnings) = shrink(&Dir::with(&wheel(&[("p/a", &member)])), flags);
        assert_eq!(report["unchanged"], Value::Null, "{flags}");
        assert_lacks(&warnings, "already needs");
    }
}

#[test]
fn entries_are_concatenated_only_for_cuda_13_4() {
    let apart = [(100, ZSTD), (120, ZSTD)];
    let dir = Dir::with(&cubins(&[100, 120]));
    shrink(&dir, "--cuda 13.3");
    assert_eq!(codecs(&dir.read("out")), apart);
    shrink(&dir, "--cuda 13.4");
    let joined = dir.read("out");
    assert_eq!(codecs(&joined), [(0, ZSTD)]);

    dir.write("in", &joined);
    shrink(&dir, "--cuda 12.9");
    assert_eq!(codecs(&dir.read("out")), apart);
    // With no flag, one such fatbin does not make its neighbours so.
    dir.write("in", [cubins(&[100, 120]), joined].concat());
    shrink(&dir, "");
    assert_eq!(codecs(&dir.read("out")), apart);
}

#[test]
fn zstd_that_no_driver_picks_stays_zstd() {
    let unused = entry_of(PTX, 75, ZSTD, &zstd(&image(), 1), image().len());
    let dir = Dir::with(&fatbin(&[stored_entry(CUBIN, 75), unused, stored_entry(PTX, 80)]));
    shrink(&dir, "");
    assert_eq!(codecs(&dir.read("out")), [(75, LZ4), (75, ZSTD), (80, LZ4)]);
}

#[test]
fn a_floor_that_falls_is_no_rise() {
    let text = Dir::with(&fatbin(&[zstd_entry(80)])).run("kernpress shrink in -o out --cuda 12.0");
    assert_has(&text, "needs no newer driver or runtime than before");
    assert_has(&text, "no longer needs a driver for CUDA 12.4");
}

#[test]
fn the_oldest_sign_of_cuda_counts() {
    let built_with = |head: &str| fatbin(&[entry_of(PTX, 80, 0, &[head.as_bytes(), &image()].concat(), 0)]);
    let images = Dir::with(&[built_with(".version 9.0\n"), built_with(".version 8.8\n")].concat());
    let libraries = CUDA.library(&cubins(&[80]), "libcudart.so.12", "");
    libraries.run(
        "cc -shared -xc /dev/null -Wl,-soname,libcublas.so.13 -o newer.so
         cc -shared lib.s -Wl,--no-as-needed stub.so newer.so -o in",
    );
    for dir in [images, libraries] {
        shrink(&dir, "");
        assert_eq!(codecs(&dir.read("out")), [(80, LZ4)]);
    }
}

#[test]
fn a_compiler_of_rocm_sets_only_its_major_release_as_the_floor() {
    let dir = HIP.library(&bundle(&["gfx906"]), NO_SIGN, ".ident \"AMD clang (roc-6.4.1)\"");
    assert_eq!(floor(&shrink(&dir, "--rocm 6.2").0, "gfx906"), json!(["6.0", "6.2"]));
}

#[test]
fn generic_targets_go_by_all_that_the_file_needs() {
    let generic = bundle(&["gfx11-generic"]);
    assert_eq!(newest_need(&shrink(&HIP.library(&generic, "libamdhip64.so.7", ""), "--rocm 6.4").0), "7.0");
    let (_, warnings) = shrink(&HIP.library(&generic, "libamdhip64.so.6", ""), "--rocm 7.0");
    assert_has(&warnings, "links the HIP runtime of ROCm 6.0, but needs that of 7.0");
    // A header of version 3 fails on every GPU before ROCm 7.1. Compressed generic code fails only where it is picked.
    for (first, forms) in
        [(packed(3, &bundle(&["gfx906"])), "zstd bundle v2"), (packed(2, &generic), "plain bundle")]
    {
        let dir = Dir::with(&[first, generic.clone()].concat());
        assert_has(
            &dir.run("kernpress shrink in -o out; kernpress inspect out"),
            &format!("out: 1 x {forms}, 1 x"),
        );
    }
}

#[test]
fn a_bundle_with_spirv_is_compressed_only_for_rocm_7_2() {
    let plain =
        bundle_of(&[(id("gfx906"), code("a")), ("hipv4-spirv64-amd-amdhsa--amdgcnspirv".into(), code("b"))]);
    let dir = HIP.library(&plain, "libamdhip64.so.7", "");
    for flags in ["", "--rocm 7.1"] {
        let (report, _) = shrink(&dir, flags);
        assert_eq!(dir.read("out"), dir.read("in"));
        assert_has(report["notes"][0].as_str().unwrap(), "--rocm 7.2 would save");
    }
    assert_eq!(floor(&shrink(&dir, "--rocm 7.2").0, "gfx906"), json!(["7.0", "7.2"]));
    let dir = Dir::with(&packed(2, &plain));
    shrink(&dir, "--rocm 7.0");
    assert_eq!(dir.read("out"), plain);
}

#[test]
fn a_bundle_with_a_short_id_stays_plain() {
    let dir = Dir::with(&bundle_of(&[("hip-amdgcn-amd-amdhsa-gfx906".into(), code("a"))]));
    assert_has(shrink(&dir, "--rocm 7.0").0["unchanged"].as_str().unwrap(), "an entry ID lacks a field");
}

#[test]
fn a_compressed_sycl_image_may_be_compressed_anew_but_allows_no_other() {
    let nibbles = Vec::from_iter(noise(1, 100_000).iter().map(|byte| byte & 0xf));
    let dir = sycl_library(&zstd(&nibbles, -5), 4, "libsycl.so.8", "2025.1.0");
    assert_eq!(shrink(&dir, "").0["unchanged"], Value::Null);
    dir.write("plain", image());
    dir.write(
        "more.s",
        ".section \"__CLANG_OFFLOAD_BUNDLE__sycl-spir64\",\"a\"\n.balign 16\nstart: .incbin \"plain\"\nend:
         .data\n.balign 8\n.byte 3,0,4,2,0,0,0,0\n.quad 0,0,0,start,end\n.section .note.GNU-stack,\"\",%progbits\n",
    );
    dir.run("cc -shared lib.s more.s -Wl,--no-as-needed stub.so -o in");
    let (report, _) = shrink(&dir, "");
    assert!(find(&dir.read("out"), &image()).is_some() && !rises(&report));
    assert!(rises(&shrink(&dir, "--sycl 2025.3").0) && find(&dir.read("out"), &image()).is_none());
}
