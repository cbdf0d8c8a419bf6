//! LTO-IR, of which nvJitLink picks one image as the driver picks PTX.

use super::verdicts::with_status;
use crate::deploy::targets;
use kernpress_fixtures::*;

#[test]
fn it_is_pruned_apart_from_cubins_and_ptx() {
    let dir = Dir::with(&fatbin_for("sm_75 sm_90 compute_90 lto_75 lto_80 lto_90a lto_120"));
    for (flags, left) in [
        ("--keep sm_75", "lto_75 sm_75"),
        ("--keep sm_89", "lto_75 lto_80"),
        ("--for H100", "lto_80 lto_90a sm_90"),
        ("--for B200", "lto_80 compute_90"),
        ("--ptx none", "lto_75 sm_75 lto_80 lto_90a sm_90 lto_120"),
        ("--drop sm_75", "lto_80 lto_90a sm_90 lto_120 compute_90"),
        ("--drop lto_120", "lto_75 sm_75 lto_80 lto_90a sm_90 compute_90"),
        // The H100 needs it unless it is linked as sm_90a.
        ("--drop sm_80", "lto_75 sm_75 lto_80 lto_90a sm_90 lto_120 compute_90"),
    ] {
        dir.run(&format!("kernpress shrink in -o out {flags}; kernpress verify out --against in {flags}"));
        assert_eq!(targets(&dir, "out"), left, "{flags}");
    }
}

#[test]
fn no_other_code_stands_in_for_it() {
    let dir = Dir::with(&fatbin_for("sm_80 compute_80 lto_90"));
    let report = dir.json("kernpress shrink in -o out --keep sm_80");
    assert_has(&with_status(&report, "lost"), "sm_90");
    assert_lacks(&with_status(&report, "lost"), "sm_89");
    let code = kernpress_engine::code_objects(&fatbin_for("lto_80"), &"sm_80".parse().unwrap());
    assert_has(&code.unwrap_err().to_string(), "nothing here is known to run on sm_80");
}

#[test]
#[ignore = "needs the peers"]
fn nvjitlink_links_the_same_code() {
    let dir = Dir::new();
    dir.write("k.cu", "extern \"C\" __global__ void which(int *p) { *p = __CUDA_ARCH__; }");
    dir.run(&format!(
        r#"{NVCC}peer=$(echo "$PEERS"/nvjitlink-13.5.79/nvidia/*/lib)
           cc -I"$peer/../include" "$ROOT/tests/cuda/link.c" "$peer"/libnvJitLink.so.* -Wl,--disable-new-dtags,-rpath,"$peer" -o link
           nvcc -fatbin -rdc=true k.cu -o in $(for n in 75 80 90a 100f 120; do echo -gencode arch=compute_$n,code=lto_$n; done)"#
    ));
    assert_eq!(targets(&dir, "in"), "lto_75 lto_80 lto_90a lto_100f lto_120");
    for (gpu, architectures) in
        [("75", "75"), ("89", "89"), ("90", "90 90a"), ("103", "103 103f"), ("110", "110"), ("121", "121")]
    {
        for flag in ["--for", "--keep"] {
            dir.run(&format!(
                "kernpress shrink in -o out {flag} sm_{gpu} --trim --strip-debug
                 for n in {architectures}; do ./link -arch=sm_$n in a -lto; ./link -arch=sm_$n out b -lto; cmp a b; done"
            ));
        }
    }
    // Other LTO-IR does give other code.
    dir.exits(1, "kernpress shrink in -o out --for sm_75; ./link -arch=sm_89 in a -lto; ./link -arch=sm_89 out b -lto; cmp a b");
}
