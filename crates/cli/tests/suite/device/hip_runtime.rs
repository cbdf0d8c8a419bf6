//! The sample in the real HIP runtime, over a mock GPU.

use kernpress_fixtures::*;

#[test]
#[ignore = "needs the peers"]
fn each_gpu_loads_the_same_code_objects() {
    let dir = Dir::with(&sample());
    dir.run("kernpress shrink --rocm 6.2 in -o fast; kernpress shrink --rocm 6.2 in -o best --best");
    let mut seen = Vec::new();
    for gpu in ["gfx1030", "gfx1100", "gfx90a:sramecc+:xnack-", "gfx90a:sramecc+:xnack+"] {
        let original = load(&dir, gpu, "in");
        assert_has(&original, "kernels 11/11");
        assert!(!seen.contains(&original));
        dir.run(&format!("kernpress shrink --rocm 6.2 fast -o pruned --keep {gpu}; kernpress shrink in -o plain --keep {gpu} --rocm 6.0"));
        for name in ["fast", "best", "pruned", "plain"] {
            assert_eq!(load(&dir, gpu, name), original, "{gpu} {name}");
        }
        seen.push(original);
    }
}

#[test]
#[ignore = "needs the peers"]
fn the_runtime_rejects_a_damaged_or_pruned_library() {
    let dir = Dir::with(&sample());
    dir.run("kernpress shrink --rocm 6.2 in -o out; kernpress shrink --rocm 6.2 in -o pruned --keep gfx1030");
    assert_has(&load(&dir, "gfx1100", "out"), "kernels 11/11");
    let out = dir.read("out");
    dir.write("damaged", patched(&out, section_offset(&out, ".hip_fatbin") + 900, b"oops"));
    for name in ["damaged", "pruned"] {
        let (printed, _) = dir.exits(1, &format!(r#""$ROOT/tests/hip/load" gfx1100 {name}"#));
        assert!(printed.contains("/11") && !printed.contains("11/11"), "{printed}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn version_3_loads_once_converted() {
    let dir = Dir::new();
    dir.run(
        r#"clang-22 -x hip -nogpulib -nogpuinc -no-hip-rt -O2 -fPIC -shared --offload-arch=gfx1100 --offload-compress \
             "$ROOT/samples/power.hip" -o in
           kernpress shrink in -o out --rocm 6.2"#,
    );
    assert_lacks(&dir.exits(1, r#""$ROOT/tests/hip/load" gfx1100 in"#).0, "kernels 2/2");
    assert_has(&load(&dir, "gfx1100", "out"), "kernels 2/2");
}
