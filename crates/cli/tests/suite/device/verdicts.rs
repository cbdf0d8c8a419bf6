//! Whether each GPU still runs, and the report that says so.

use crate::device::properties::seeded;
use kernpress_engine::{Gpu, Ptx, ShrinkOptions, Status, shrink};
use kernpress_fixtures::*;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

/// The GPUs that have this status in a report or a saving.
pub fn with_status(report: &Value, status: &str) -> String {
    let verdicts =
        report["verdicts"].as_array().unwrap().iter().filter(|verdict| verdict["status"] == status);
    Vec::from_iter(verdicts.map(|verdict| verdict["gpu"].as_str().unwrap())).join(" ")
}

fn verdict<'a>(report: &'a Value, gpu: &str) -> &'a Value {
    report["verdicts"].as_array().unwrap().iter().find(|verdict| verdict["gpu"] == gpu).unwrap()
}

#[test]
#[ignore = "needs the peers"]
fn the_empty_cubins_of_nvccs_link_step_are_not_code() {
    let dir = Dir::new();
    dir.write("kernel.cu", "__global__ void k(int *p) { *p = 1; }");
    dir.write("variable.cu", "__device__ int v = 1;");
    dir.run(&format!(
        r#"{NVCC}link() {{ nvcc -shared -Xcompiler -fPIC -L"$(dirname "$(command -v nvcc)")/../lib" -gencode arch=compute_90,code=sm_90 "$@"; }}
           link kernel.cu -gencode 'arch=compute_80,code=[sm_80,compute_80]' -o with-ptx.so
           link kernel.cu -gencode arch=compute_80,code=sm_80 -o kernel.so
           link variable.cu -gencode arch=compute_80,code=sm_80 -o variable.so"#
    ));
    for (library, status) in [("with-ptx.so", "fallback"), ("kernel.so", "lost"), ("variable.so", "lost")] {
        let report = dir.json(&format!("kernpress shrink --dry-run {library} --keep 8.0"));
        assert_eq!(verdict(&report, "sm_90")["status"], status, "{library}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_source_file_without_kernels_counts_for_no_gpu() {
    let dir = Dir::new();
    dir.write("kernel.cu", "__global__ void k(int *p) { *p = 1; }");
    dir.write("host.cu", "int f() { return 1; }");
    dir.write("variable.cu", "__device__ int v = 1;");
    dir.run(&format!(
        r#"{NVCC}nvcc -Xcompiler -fPIC -c -arch=sm_90 kernel.cu
           for other in host variable; do
             nvcc -Xcompiler -fPIC -c -arch=sm_75 $other.cu
             cc -shared kernel.o $other.o -o $other.so
           done"#
    ));
    let report = dir.json("kernpress shrink --dry-run host.so --ptx none");
    assert_eq!(with_status(&report, "unchanged"), "sm_90");
    assert_lacks(&with_status(&report, "lost"), "sm_8");
    let report = dir.json("kernpress shrink --dry-run variable.so --ptx none");
    assert_eq!(with_status(&report, "unchanged"), "sm_75");
}

#[test]
fn each_nvidia_gpu_is_judged_by_the_image_that_it_picks() {
    for (images, flags, fallback, lost) in [
        ("sm_80 sm_86 sm_89", "--drop sm_89", "sm_89", ""),
        ("sm_80 sm_90 compute_80", "--keep 8.0", "sm_90", ""),
        // The kernels of code with a suffix are stubs in all other code.
        ("sm_80 sm_90a compute_80", "--keep 8.0", "", "sm_90"),
        ("sm_90 sm_90a sm_120", "--drop sm_90a", "", "sm_90"),
        ("sm_90 sm_100f compute_90", "--drop sm_100", "", "sm_100 sm_103 sm_107"),
        ("compute_90 compute_90a", "--ptx newest", "", "sm_90"),
        // Code that no GPU picks costs nothing.
        ("sm_90a compute_90a", "--ptx none", "", ""),
        ("sm_90 sm_100", "--keep 9.0", "", "sm_100 sm_103 sm_107"),
        ("sm_90 sm_101", "--drop sm_110", "", "sm_110"),
        ("sm_86 compute_75 compute_90", "--ptx newest", "", "sm_75 sm_80"),
        ("sm_100 sm_120 compute_100", "--ptx none", "", "sm_110 future"),
        ("sm_120 compute_90 compute_120", "--drop compute_120", "future", ""),
        // Orin's cubins may not run on any other GPU.
        ("sm_86 sm_87", "--drop sm_86", "", "sm_86 sm_88 sm_89"),
        ("sm_86 sm_87", "--drop sm_87", "sm_87", ""),
    ] {
        for command in ["shrink", "expand"] {
            let report =
                Dir::with(&fatbin_for(images)).json(&format!("kernpress {command} in -o out {flags}"));
            let seen = ["fallback", "lost"].map(|status| with_status(&report, status));
            assert_eq!(seen, [fallback, lost], "{images} {flags}");
        }
    }
}

#[test]
fn each_amd_gpu_is_judged_by_the_image_that_it_picks() {
    let variants = &["gfx90a:xnack+", "gfx90a:xnack-", "gfx1030"][..];
    for (images, flags, unchanged, fallback, lost) in [
        (variants, "--keep gfx90a", "gfx90a", "", "gfx1030"),
        (variants, "--keep gfx1030", "gfx1030", "", "gfx90a"),
        (variants, "--keep gfx90a:xnack-", "gfx90a:xnack-", "", "gfx90a:xnack+ gfx1030"),
        (&["gfx1010", "gfx10-1-generic"], "--drop gfx1010", "gfx1011 gfx1012 gfx1013", "gfx1010", ""),
        (&["gfx1200", "gfx12-generic"], "--drop gfx12-generic", "gfx1200", "", "gfx1201"),
        (&["gfx906", "gfx14-generic"], "--keep gfx906", "gfx906", "", "gfx14-generic"),
    ] {
        let report = Dir::with(&bundle(images)).json(&format!("kernpress shrink in -o out {flags}"));
        let seen = ["unchanged", "fallback", "lost"].map(|status| with_status(&report, status));
        assert_eq!(seen, [unchanged, fallback, lost], "{images:?} {flags}");
    }
}

#[test]
fn an_amd_gpu_that_is_left_with_generic_code_needs_rocm_6_4() {
    let dir = Dir::with(&bundle(&["gfx1100", "gfx11-generic"]));
    let (printed, warnings) = dir.exits(0, "kernpress shrink in -o out --drop gfx1100 --rocm 6.2");
    assert_has(&printed, "now needs ROCm 6.4 or later");
    assert_has(&warnings, "needs ROCm 6.4, which is more than --rocm names");
}

#[test]
fn one_member_of_a_static_library_allows_nothing_for_another() {
    let plain = bundle(&["gfx906"]);
    let built_with_13 = fatbin(&[entry_of(PTX, 80, 0, &[b".version 9.0\n", &image()[..]].concat(), 0)]);
    for (vendor, newer, comment, other) in [
        (HIP, plain.clone(), ".ident \"roc-7.0.2\"", plain.clone()),
        (HIP, packed(2, &plain), "", plain.clone()),
        (CUDA, built_with_13, "", cubins(&[80])),
    ] {
        let dir = Dir::new();
        vendor.source(&dir, &newer, 1, comment);
        dir.run("cc -c lib.s -o newer.o");
        vendor.source(&dir, &other, 1, "");
        dir.run("cc -c lib.s -o other.o; ar rc in newer.o other.o; kernpress shrink in -o out; ar p out other.o >member");
        assert_lacks(&dir.run("kernpress inspect member"), "zstd");
        let report = dir.json("kernpress shrink in -o out --rocm 6.2 --cuda 12.4");
        assert!(report["verdicts"][0]["raised_to"].is_string(), "{report}");
    }
}

#[test]
fn a_verdict_is_for_the_whole_input_and_names_its_files() {
    let dir = Dir::new();
    dir.write("tree/a", fatbin_for("sm_80 sm_90 compute_80"));
    dir.write("tree/p.whl", wheel(&[("p/hopper", &fatbin_for("sm_90")), ("p/ada", &fatbin_for("sm_89"))]));
    let (printed, warnings) = dir.exits(0, "kernpress shrink tree --dry-run --keep sm_89 --cuda 12.4 --json");
    let report = serde_json::from_str(&printed).unwrap();
    // A fatbin that never had code for the GPU loses it nothing.
    assert_eq!(warnings, "");
    assert_eq!(
        *verdict(&report, "sm_89"),
        json!({
            "gpu": "sm_89", "products": "L4/RTX 40", "status": "unchanged", "runtime": "cuda",
            "minimum_before": "11.8", "minimum_after": "12.4", "raised_to": "12.4", "files": ["a", "p.whl/p/ada"],
        })
    );
    let hopper = verdict(&report, "sm_90");
    assert_eq!([&hopper["status"], &hopper["files"]], [&json!("lost"), &json!(["a", "p.whl/p/hopper"])]);
}

#[test]
fn orin_keeps_both_the_cubins_and_the_ptx_that_it_may_need() {
    let dir = Dir::with(&fatbin_for("sm_80 sm_90 compute_80"));
    dir.run("kernpress shrink in -o out --keep 8.7 --ptx none");
    assert_eq!(codecs(&dir.read("out")).len(), 2);
    let report = dir.json("kernpress shrink in -o out --ptx none");
    let orin = verdict(&report, "sm_87");
    assert_eq!(
        [&orin["status"], &orin["minimum_before"], &orin["minimum_after"]],
        ["unchanged", "11.4", "13.2"]
    );
}

#[test]
fn code_in_a_data_section_neither_holds_back_a_drop_nor_lists_a_gpu() {
    let dir = Dir::new();
    dir.write("tree/main", fatbin_for("sm_80 sm_90"));
    dir.write("tree/profiler.so", library_with_data(&fatbin_for("sm_35 sm_86")));
    let report = dir.json("kernpress shrink --in-place tree --drop sm_80");
    assert_eq!(codecs(&dir.read("tree/main")), [(90, 0)]);
    assert_eq!(with_status(&report, "unchanged"), "sm_90");
    assert_has(&with_status(&report, "lost"), "sm_86");
}

#[test]
fn a_large_tree_gets_a_report_that_fits_a_screen() {
    let dir = Dir::new();
    let all = "sm_75 sm_80 sm_86 sm_89 sm_90 sm_90a sm_100 sm_103 sm_120 sm_121 compute_75 compute_120";
    let library = CUDA.library(&fatbin_for(all), "libcudart.so.13", "").read("in");
    for index in 0..30 {
        dir.write(&format!("tree/lib{index}.so"), &library);
        dir.write(&format!("tree/data{index}.so"), library_with_data(&cubins(&vec![90; 1 + index % 3])));
    }
    for (command, mark) in [("inspect", " in lib"), ("shrink --dry-run --level 1 --keep sm_89", "  lib")] {
        let (printed, warnings) = dir.exits(0, &format!("kernpress {command} tree"));
        assert!(printed.lines().count() <= 25 && warnings.is_empty(), "{printed}{warnings}");
        assert_has(&printed, "1.9 MB of");
        let all = dir.run(&format!("kernpress {command} tree --verbose"));
        assert!((0..30).all(|index| all.contains(&format!("{mark}{index}.so"))), "{all}");
    }
    let table = dir.run("kernpress inspect tree --verbose");
    assert!(all.split(' ').map(|name| table.find(&format!("  {name} ")).unwrap()).is_sorted());
}

#[test]
fn hips_new_needs_are_stated_once() {
    let entry = |gpu: &str, seed| (id(gpu), noise(seed, 20_000).repeat(3));
    let bundle = bundle_of(&[entry("gfx1100", 1), entry("gfx1103", 2)]);
    let library = HIP.library(&bundle, "libamdhip64.so.7", "").read("in");
    let dir = Dir::with(&wheel(&[("p/a.so", &library), ("p/b.so", &library)]));
    let needs = |command: &str| {
        let printed = dir.run(&format!("kernpress {command} 2>&1"));
        ["temporary directory", "HIP_VISIBLE_DEVICES"].map(|need| printed.matches(need).count())
    };
    assert_eq!(needs("shrink in -o small"), [1, 0]);
    assert_eq!(needs("shrink small -o out --keep gfx1100"), [0, 1]);
    assert_eq!(needs("expand small -o out"), [0, 0]);
}

#[test]
fn one_line_says_what_rocm_6_2_would_save() {
    let dir = Dir::new();
    ["a.so", "b.so"].iter().for_each(|name| dir.write(&format!("tree/{name}"), sample()));
    dir.write("tree/loose", bundle(&["gfx906"]));
    let printed = dir.run("kernpress shrink tree -o out --verbose 2>&1; diff -r tree out");
    let [line] = Vec::from_iter(printed.lines().filter(|line| line.contains("--rocm")))[..] else {
        panic!("{printed}")
    };
    let said: f64 = line.split("about ").nth(1).unwrap().split(" kB").next().unwrap().parse().unwrap();
    let report = dir.json("kernpress shrink tree --dry-run --rocm 6.2");
    let saved = report["bytes_before"].as_f64().unwrap() - report["bytes_after"].as_f64().unwrap();
    assert!((said * 1e3 / saved - 1.0).abs() < 0.05, "{said} {saved}");
}

#[test]
fn a_bare_container_in_a_package_changes_only_for_a_flag() {
    let built_with_13 = entry_of(PTX, 80, 0, &[b".version 9.0\n", &image()[..]].concat(), 0);
    let fatbin = fatbin(&[built_with_13, stored_entry(CUBIN, 90)]);
    let compressed = packed(2, &bundle(&["gfx906", "gfx942"]));
    let dir = Dir::with(&wheel(&[("p/fatbin", &fatbin), ("p/bundle", &compressed)]));
    let changed = |flags: &str| {
        let report = dir.json(&format!("kernpress shrink in -o out {flags}"));
        [0, 1].map(|index| report["files"][index]["unchanged"].is_null())
    };
    assert_eq!(changed("--best"), [false, false]);
    assert_eq!(changed("--cuda 13.0"), [true, false]);
    assert_eq!(changed("--rocm 6.2"), [false, true]);
    assert_eq!(changed("--drop sm_90,gfx906"), [true, true]);
    assert_eq!(codecs(&dir.read("out")), [(80, 0)]);
}

#[test]
fn a_named_file_that_cannot_be_pruned_at_all_is_an_error() {
    let dir = CUDA.library(&cubins(&[80, 90]), NO_SIGN, ".data\n.quad c0, c1");
    dir.fails("kernpress shrink in -o out --keep sm_90", "fatbin 0 at 0x2000 cannot be pruned");
    let dir = Dir::with(&library_with_data(&cubins(&[80, 90])));
    dir.fails("kernpress shrink in -o out --keep sm_90", "none of its GPU code can be pruned");
}

const IMAGES: [&str; 12] = [
    "sm_75",
    "sm_80",
    "sm_86",
    "sm_87",
    "sm_90",
    "sm_90a",
    "sm_100f",
    "sm_101",
    "compute_75",
    "compute_80",
    "compute_90",
    "compute_90a",
];
const KEPT: [&str; 7] = ["7.5", "8.0", "8.7", "8.9", "9.0", "10.3", "11.0"];
const DROPPED: [&str; 6] = ["sm_80", "sm_86", "sm_90a", "sm_100", "compute_75", "compute_90"];

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_kept_gpu_is_always_listed_and_unchanged(
        fatbins in prop::collection::vec(subsequence(&IMAGES[..], 1..6), 1..4),
        keep in subsequence(&KEPT[..], 1..3),
        drop in subsequence(&DROPPED[..], 0..4),
        ptx in select(&[Ptx::All, Ptx::Newest, Ptx::None][..]),
    ) {
        let dir = Dir::with(&Vec::from_iter(fatbins.iter().flat_map(|names| fatbin_for(&names.join(" ")))));
        let parse = |names: &[&str]| Vec::from_iter(names.iter().map(|name| name.parse::<Gpu>().unwrap()));
        let mut options = ShrinkOptions::default();
        (options.keep, options.drop, options.ptx) = (parse(&keep), parse(&drop), ptx);
        match shrink(dir.path("in"), dir.path("out"), &options) {
            Ok(report) => {
                for gpu in &options.keep {
                    let verdict = report.verdicts.iter().find(|verdict| verdict.gpu == gpu.to_string());
                    prop_assert_eq!(verdict.map(|verdict| verdict.status), Some(Status::Unchanged));
                }
            }
            Err(error) => prop_assert_eq!(error.kind(), kernpress_engine::ErrorKind::Request),
        }
    }
}
