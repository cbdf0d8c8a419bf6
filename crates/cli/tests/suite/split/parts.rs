//! Which parts there are, and what each holds.

use super::*;
use crate::device::properties::seeded;
use kernpress_engine::SplitOptions;
use proptest::prelude::*;
use proptest::sample::subsequence;
use serde_json::json;

#[test]
fn a_part_has_the_code_of_every_gpu_that_takes_it() {
    for (images, expected) in [
        ("sm_75 sm_80 sm_86 sm_90a compute_120", "sm75: sm_75; sm80: sm_80; sm86: sm_86; sm90: sm_90a"),
        // Jetson Orin takes this part too, and picks the PTX on older drivers.
        ("sm_80 sm_90 compute_80", "sm80: sm_80 compute_80; sm90: sm_90"),
        // A B300 takes the B200's part, and cannot run its code.
        ("sm_90 sm_100a compute_90", "sm90: sm_90; sm100: sm_100a compute_90"),
        ("sm_100f sm_103a", "sm100: sm_100f; sm103: sm_100f sm_103a"),
        // So would a later GPU of the same generation.
        ("sm_120a sm_121a compute_120", "sm120: sm_120a; sm121: sm_121a compute_120"),
        // NVIDIA's provider knows no Kepler GPU.
        ("sm_35 sm_70", "sm70: sm_70"),
    ] {
        let dir = with_cuda_wheel(images);
        assert_eq!(contents(&dir, &split(&dir, "")), expected, "{images}");
    }
}

#[test]
fn code_in_data_sections_makes_no_part() {
    let stray = library_with_data(&cubins(&[70]));
    let dir = with_wheel(&[("p/a.so", &cuda_library("sm_80 sm_90")), ("p/b.so", &stray)]);
    assert_eq!(contents(&dir, &split(&dir, "")), "sm80: sm_70 sm_80; sm90: sm_70 sm_90");
}

#[test]
fn each_maker_gets_parts_and_generic_code_serves_the_rest() {
    let bundle = bundle(&["gfx90a:xnack+", "gfx90a:xnack-", "gfx1100", "gfx11-generic", "gfx1250"]);
    let dir = with_wheel(&[
        ("p/cuda.so", &cuda_library("sm_90")),
        ("p/hip.so", &HIP.library(&bundle, NO_SIGN, "").read("in")),
        ("p/TensileLibrary_lazy_gfx90a.dat", b"a table"),
    ]);
    assert_eq!(
        contents(&dir, &split(&dir, "")),
        "sm90: sm_90; gfx90a: gfx90a:xnack- gfx90a:xnack+; gfx1100: gfx1100; gfx1250: gfx1250; gfx11generic: gfx11-generic"
    );
    assert_eq!(split(&dir, "--drop gfx1250")["warning_codes"], json!(["part-for-other-makers-gpu"]));
    let generic = variants(&dir)["gfx11generic"]["amd"]["gfx_arch"].to_string();
    assert_has(&generic, r#"["gfx1101","gfx1102","gfx1103","gfx1150""#);
    assert_eq!(dir.run("grep -l TensileLibrary_lazy out/*any-*").trim(), part_path("gfx90a"));
    dir.fails(&format!("kernpress split {WHEEL} -o new --group H100,MI210"), "cannot share a part");
}

#[test]
fn flags_choose_the_parts() {
    let dir = with_cuda_wheel("sm_75 sm_80 sm_86 sm_90 compute_90");
    for (flags, expected) in [
        ("--group T4,H100 --group A100,L4", "sm75_90: sm_75 sm_90; sm80_86: sm_80 sm_86"),
        ("--for L4,H100", "sm86: sm_86; sm90: sm_90"),
        // An L4 then takes the A100's part.
        ("--keep A100", "sm80_86: sm_80 sm_86"),
        ("--drop sm_75,sm_86", "sm80_86: sm_80 sm_86; sm90: sm_90"),
    ] {
        assert_eq!(contents(&dir, &split(&dir, flags)), expected, "{flags}");
    }
    for (flags, cause) in [
        ("--for B200", "sm_100 can have no part"),
        ("--group A10,T4 --group L4,H100", "sm_89 gets the part sm75_86 of an earlier --group"),
        ("--for H100 --group T4,H100", "leaves without a part"),
        ("--drop 'T4 A100 A10 H100'", "no GPU with a part"),
        ("--drop L4", "sm_89 has no part of its own to drop, and gets sm86"),
        ("--ptx none", "does not take --ptx"),
    ] {
        dir.fails(&format!("kernpress split {WHEEL} -o new/er {flags}"), cause);
    }
    for members in [&[][..], &[("p/a.so", &cuda_library("compute_80")[..])]] {
        with_wheel(members).fails(&format!("kernpress split {WHEEL} -o out"), "nothing to split");
    }
}

#[test]
fn the_parts_that_one_gpu_can_take_name_one_driver() {
    let drivers = |dir: &Dir| {
        let all = variants(dir);
        ["sm80", "sm89", "sm120"].map(|label| all[label]["nvidia"]["cuda_version_lower_bound"].clone())
    };
    let dir = with_cuda_wheel("sm_80 sm_89 sm_120");
    split(&dir, "");
    assert_eq!(drivers(&dir), [json!(["12.0"]), json!(["12.0"]), json!(["12.8"])]);
    assert_has(
        &dir.run(&format!("kernpress split {WHEEL} --dry-run --cuda 12.4")),
        "now needs a driver for CUDA 12.4",
    );
    split(&dir, "--cuda 12.4");
    assert_eq!(drivers(&dir), [json!(["12.4"]), json!(["12.4"]), json!(["12.8"])]);

    // A wheel may have a library for each release, and opens the one that fits.
    let newer = CUDA.library(&cubins(&[80, 89]), "libcudart.so.13", "").read("in");
    for (members, expected) in [
        (&[("p/13.so", &newer[..])][..], "13.0"),
        (&[("p/13.so", &newer), ("p/12.so", &cuda_library("sm_80 sm_89"))], "12.0"),
    ] {
        let dir = with_wheel(members);
        split(&dir, "");
        assert_eq!(drivers(&dir)[..2], [json!([expected]), json!([expected])]);
    }

    // Only the A100's code gets smaller, and so needs zstd.
    let images = fatbin(&[stored_entry(CUBIN, 80), entry_of(CUBIN, 89, 0, &noise(1, 40_000), 0)]);
    let dir = with_wheel(&[("p/a.so", &CUDA.library(&images, "libcudart.so.12", "").read("in"))]);
    split(&dir, "--cuda 12.4");
    assert_eq!(drivers(&dir)[..2], [json!(["12.4"]), json!(["12.4"])]);
}

/// Each image has so many kB that do not compress, beside `host` kB of other files.
fn with_sizes(images: &[(u32, usize)], host: usize) -> Dir {
    let entry = |&(gpu, len): &(u32, usize)| entry_of(CUBIN, gpu, 0, &noise(gpu.into(), len * 1000), 0);
    let fatbin = fatbin(&Vec::from_iter(images.iter().map(entry)));
    with_wheel(&[("p/a.fatbin", &fatbin), ("p/data", &noise(1, host * 1000))])
}

#[test]
fn max_size_finds_the_fewest_parts() {
    let dir = with_sizes(&[(70, 40), (75, 40), (80, 30), (86, 30), (90, 30), (100, 30)], 10);
    // To put the largest together first would take three.
    for (limit, count) in [(220_000, 1), (114_000, 2), (85_000, 3), (75_000, 4), (55_000, 6)] {
        let report = split(&dir, &format!("--max-size {limit}"));
        let parts = report["parts"].as_array().unwrap();
        assert_eq!(parts.len(), count, "{report:#}");
        assert!(parts.iter().all(|part| dir.len(part["path"].as_str().unwrap()) <= limit));
        assert_eq!(report["warning_codes"] == json!(["fallback-too-large"]), count > 1);
    }
    assert_has(&contents(&dir, &split(&dir, "--max-size 114kB --group V100,T4")), "sm70_75: ");
    let (_, error) = dir.exits(1, &format!("kernpress split {WHEEL} -o new --max-size 45kB"));
    assert_has(&error, "even alone: sm_70 (V100) takes 5");
    assert_has(&error, "; sm_75 (T4/RTX 20) takes 5");
    assert_lacks(&error, "sm_80");
}

#[test]
fn the_report_says_when_little_is_gained() {
    let printed = |images, host| with_sizes(images, host).run(&format!("kernpress split {WHEEL} --dry-run"));
    assert_lacks(&printed(&[(80, 50), (90, 50)], 10), "gains little");
    assert_has(&printed(&[(80, 50), (90, 50)], 150), "gains little, as most of the wheel is host code");
    assert_has(&printed(&[(80, 50)], 10), "gains little: even the smallest");
}

#[test]
fn the_input_is_inflated_once() {
    const HOST: usize = 3_000_000;
    let images = cubins(&[70, 75, 80, 86, 90]);
    let dir = with_wheel(&[("p/a.fatbin", &images), ("p/host.so", &library_with_data(&[7; HOST]))]);
    let options = SplitOptions::default();
    kernpress_engine::split(dir.path(WHEEL), dir.path("out"), &options).unwrap();
    assert_eq!(options.shrink.work.progress.unpacked_bytes() as usize / HOST, 1);
}

#[test]
#[ignore = "needs the peers"]
fn a_windows_wheel_is_split_and_hip_loads_a_linux_part() {
    let dir = with_wheel(&[("p/a.so", &sample()), ("p/a.dll", &hip_dll("", "").read("in.dll"))]);
    dir.write("whole.so", sample());
    split(&dir, "--rocm 6.2");
    for gpu in ["gfx1030", "gfx1100"] {
        dir.run(&format!("unzip -q {} -d {gpu}", part_path(gpu)));
        assert_eq!(targets(&dir, &format!("{gpu}/p/a.dll")), gpu);
        assert_eq!(load(&dir, gpu, &format!("{gpu}/p/a.so")), load(&dir, gpu, "whole.so"));
    }
}

const IMAGES: [&str; 14] = [
    "sm_75",
    "sm_80",
    "sm_86",
    "sm_87",
    "sm_89",
    "sm_90a",
    "sm_100a",
    "sm_100f",
    "sm_101",
    "sm_103",
    "sm_120a",
    "compute_75",
    "compute_86",
    "compute_100",
];

proptest! {
    #![proptest_config(seeded(12))]

    /// The installer's choice is made here from the index alone, and `shrink --for` says what each GPU needs.
    #[test]
    #[ignore = "needs the peers"]
    fn whichever_part_a_gpu_takes_has_its_code(
        containers in prop::collection::vec(subsequence(&IMAGES, 2..7), 1..3),
    ) {
        let fatbins = Vec::from_iter(containers.iter().map(|images| fatbin_for(&format!("sm_70 {}", images.join(" ")))));
        let members = Vec::from_iter(["p/a.fatbin", "p/b.fatbin"].into_iter().zip(fatbins.iter().map(Vec::as_slice)));
        let dir = with_wheel(&members);
        split(&dir, "");
        let variants = variants(&dir);
        for gpu in [72, 75, 80, 86, 87, 88, 89, 90, 100, 103, 107, 110, 120, 121, 125] {
            let offers = |number| {
                let is_offered = |own: &Value| own["nvidia"]["sm_arch"] == json!([format!("{number}_real")]);
                variants.as_object().unwrap().iter().find(|(_, own)| is_offered(own))
            };
            let Some((label, _)) = (gpu / 10 * 10..=gpu).rev().find_map(offers) else { continue };
            let needed = |wheel: &str| {
                dir.run(&format!("rm -rf p code; unzip -q {wheel} 'p/*'"));
                let shrunk = dir.command(&format!("kernpress shrink --in-place p --for sm_{gpu}")).output().unwrap();
                shrunk.status.success().then(|| dir.run(&format!("kernpress extract p -o code --gpu sm_{gpu}")))
            };
            prop_assert_eq!(needed(&part_path(label)), needed(WHEEL), "sm_{} takes {}", gpu, label);
        }
    }
}
