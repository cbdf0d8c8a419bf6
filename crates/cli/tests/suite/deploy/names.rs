//! Products' names, and `native`.

use super::{library, shrink, targets};
use kernpress_engine::Gpu;
use kernpress_fixtures::*;

fn parsed(text: &str) -> String {
    match Gpu::parse_list(text) {
        Ok(gpus) => Vec::from_iter(gpus.iter().map(Gpu::to_string)).join(" "),
        Err(error) => error.to_string(),
    }
}

#[test]
fn a_product_goes_by_the_name_that_its_tools_print() {
    for (text, expected) in [
        ("L4,h100;MI300X", "sm_89 sm_90 gfx942"),
        ("RTX 4090 RX 7900 XTX gfx90a 8.6", "sm_89 gfx1100 gfx90a sm_86"),
        ("rtx4090, RTX-3060-Ti, rx7900xt", "sm_89 sm_86 gfx1100"),
        ("NVIDIA A100-SXM4-80GB, NVIDIA H100 80GB HBM3, Tesla V100-PCIE-16GB", "sm_80 sm_90 sm_70"),
        (
            "NVIDIA GeForce RTX 4070 Ti SUPER, AMD Instinct MI250X, AMD Radeon RX 9070 XT",
            "sm_89 gfx90a gfx1201",
        ),
        ("NVIDIA RTX 6000 Ada Generation Ada", "sm_89 sm_89"),
        ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "sm_120"),
        ("Jetson Orin Nano, Jetson Nano, A100 90", "sm_87 sm_53 sm_80 sm_90"),
    ] {
        assert_eq!(parsed(text), expected, "{text}");
    }
    assert_eq!("RTX 4090".parse::<Gpu>().unwrap().to_string(), "sm_89");
}

#[test]
fn an_unknown_or_ambiguous_name_gets_the_closest() {
    for (text, expected) in [
        (
            "L4 RTX 6000 H100",
            &["\"RTX 6000\" is not", "Quadro RTX 6000 (sm_75)", "6000 Ada (sm_89)", "PRO 6000 (sm_120)"][..],
        ),
        ("H10", &["H100 (sm_90)"]),
        ("4090", &["RTX 4090 (sm_89)"]),
        // A laptop's product of the same number has another GPU.
        ("RX 6800M", &["\"RX 6800M\" is not", "RX 6800 (gfx1030)"]),
        ("NVIDIA", &["nor a product such as L4"]),
    ] {
        expected.iter().for_each(|part| assert_has(&parsed(text), part));
    }
}

/// `$GPUS` lists its compute capabilities, and `$STATUS` is what starting it gives.
const DRIVER: &str = r#"#include <stdlib.h>
#include <string.h>
int cuInit(unsigned flags) { return getenv("STATUS") ? atoi(getenv("STATUS")) : *getenv("GPUS") ? 0 : 100; }
int cuDeviceGetCount(int *count) { *count = getenv("CUDA_VISIBLE_DEVICES") ? 1 : strlen(getenv("GPUS")) / 4; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 4 * ordinal; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  int gpu = atoi(getenv("GPUS") + device);
  *value = attribute == 75 ? gpu / 10 : gpu % 10;
  return attribute != 75 && attribute != 76;
}"#;

/// Returns the start of a script that runs on a machine with these GPUs.
fn machine(dir: &Dir, nvidia: &[u32], amd: &[u32]) -> String {
    dir.write("driver.c", DRIVER);
    dir.run("rm -rf topology; cc -shared -fPIC driver.c -o libcuda.so.1");
    dir.write("topology/nodes/0/properties", "cpu_cores_count 8\nsimd_count 0\ngfx_target_version 0\n");
    for (index, version) in amd.iter().enumerate() {
        let properties = format!("cpu_cores_count 0\nsimd_count 4\ngfx_target_version {version}\n");
        dir.write(&format!("topology/nodes/{}/properties", index + 1), properties);
    }
    let gpus = String::from_iter(nvidia.iter().map(|gpu| format!("{gpu:03} ")));
    format!("export LD_LIBRARY_PATH=$PWD KERNPRESS_KFD_TOPOLOGY=topology GPUS='{gpus}';")
}

#[test]
fn native_is_every_gpu_of_the_machine() {
    let dir = Dir::new();
    dir.write("in/cuda.so", library(&CUDA, &cubins(&[80, 86, 90, 120]), ""));
    dir.write(
        "in/hip.so",
        library(&HIP, &bundle(&["gfx90a", "gfx942", "gfx1030", "gfx1036", "gfx1100"]), ""),
    );
    for (nvidia, amd, more, expected) in [
        (&[89, 120, 89][..], &[][..], "CUDA_VISIBLE_DEVICES=0", "sm_86 sm_120"),
        (&[], &[90010, 100_306], "", "gfx90a gfx1036"),
        (&[90], &[90402], "STATUS=34", "gfx942"),
        // Nothing here is built for the integrated GPU.
        (&[90], &[110_003], "", "sm_90"),
        (&[], &[110_003], "HSA_OVERRIDE_GFX_VERSION=11.0.0", "gfx1100"),
    ] {
        let start = machine(&dir, nvidia, amd);
        dir.run(&format!("{start} rm -rf out; {more} kernpress shrink in -o out --for native"));
        assert_eq!(targets(&dir, "out"), expected);
    }
    dir.run("rm -r out");
    for (nvidia, amd, more, code, cause) in [
        (&[][..], &[][..], "", 2, "no GPU was found on this machine, as in most image builds; name the one"),
        (&[90], &[90402], "STATUS=803", 2, "CUDA error 803"),
        (&[], &[0], "", 2, "does not say which GPU it is"),
        (&[75], &[110_003], "", 1, "nothing here runs on"),
    ] {
        let script = format!("{} {more} kernpress shrink in -o out --for native", machine(&dir, nvidia, amd));
        assert_has(&dir.exits(code, &script).1, cause);
        assert!(!dir.path("out").exists());
    }
}

#[test]
fn keep_and_drop_take_products_too() {
    let dir = Dir::with(&fatbin_for("sm_75 sm_80 sm_89 sm_90 compute_90"));
    shrink(&dir, "--keep 'RTX 4090'");
    assert_eq!(targets(&dir, "out"), "sm_80 sm_89");
    shrink(&dir, "--drop T4,H100");
    assert_eq!(targets(&dir, "out"), "sm_80 sm_89 compute_90");
}
