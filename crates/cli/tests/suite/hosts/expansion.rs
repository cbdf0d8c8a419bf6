//! `expand`, and the floors that are met by making a file longer. `linkers.rs` expands each way of linking too.

use crate::device::vendors::{SYCL, dump};
use crate::hosts::linkers::compile;
use kernpress_fixtures::*;

#[test]
#[ignore = "needs the peers"]
fn what_clang_has_compressed_loads_in_a_runtime_that_refused_it() {
    let plain = compile("-fPIC");
    plain.run("clang-22 -shared blur.o power.o -o in");
    let expected = load(&plain, "gfx1100", "in");
    let dir = compile("-fPIC --offload-compress");
    for linker in ["bfd", "gold", "lld", "mold"] {
        dir.run(&format!("clang-22 -fuse-ld={linker} -shared blur.o power.o -o in"));
        dir.exits(1, r#""$ROOT/tests/hip/load" gfx1100 in"#);
        dir.run("kernpress expand in -o out; kernpress shrink in -o same --rocm 5.7; cmp out same; kernpress verify in --against out");
        assert_has(&dir.run("kernpress inspect out"), "2 x plain bundle");
        for tool in ["true", "strip", "llvm-strip-22", "eu-strip", "patchelf --set-rpath /a/long/path/for/it"]
        {
            dir.run(&format!("cp out f; {tool} f"));
            let loaded = load(&dir, "gfx1100", "f");
            // The code objects have IDs that depend on the compiler's flags.
            assert_eq!(loaded.lines().count(), expected.lines().count(), "{linker} {tool}");
            assert_has(&loaded, "kernels 11/11");
        }
    }
}

#[test]
fn rounds_of_shrinking_and_expanding_leave_no_old_code_behind() {
    let dir = Dir::with(&sample());
    let round = "kernpress shrink --rocm 6.2 --in-place out; kernpress expand --in-place out";
    dir.run(&format!(
        "cp in out; {round}; cp out first; {round}; {round}; kernpress verify out --against in"
    ));
    assert!(dir.len("first") < dir.len("in") + 16_384 && dir.len("out") < dir.len("first") + 24_576);
    assert_has(&dir.run("kernpress expand out -o again; cmp out again"), "none of its code is compressed");
}

/// Rounds of shrinking and expanding `name` must settle at one size.
pub fn check_rounds_settle(dir: &Dir, name: &str, flags: &str) {
    let round = format!("kernpress shrink {flags} --in-place round; kernpress expand --in-place round");
    let sizes = dir.run(&format!(
        "cp {name} round; for n in 1 2 3 4 5 6; do {{ {round}; }} >&2; stat -c %s round; done
         kernpress verify round --against {name} >&2"
    ));
    let sizes = Vec::from_iter(sizes.lines());
    assert!(sizes[3..].iter().all(|size| *size == sizes[3]), "{sizes:?}");
}

#[test]
fn rounds_settle_at_one_size() {
    for link in ["", "-Wl,-z,max-page-size=65536", "-Wl,-z,noseparate-code"] {
        let dir = Dir::new();
        // Each of two sections moves behind the other.
        let more = ".section .nv_fatbin,\"a\"\n.balign 8\nf: .incbin \"fatbin\"
                    .section .nvFatBinSegment,\"aw\"\n.long 0x466243b1,1\n.quad f,0";
        dir.write("fatbin", cubins(&[75, 80, 86, 90, 100]));
        for more in ["", more] {
            HIP.source(&dir, &bundle(&["gfx90a", "gfx942", "gfx1100"]), 3, more);
            dir.run(&format!("cc -shared {link} lib.s -o in"));
            check_rounds_settle(&dir, "in", "--rocm 6.2 --cuda 12.4");
            dir.run(
                "python3 -c 'import ctypes; ctypes.CDLL(\"./round\")'; strip round; kernpress verify round",
            );
        }
    }
}

#[test]
fn packages_are_expanded_and_pruned() {
    let library = packed(2, &bundle(&["gfx906", "gfx1100"]));
    let dir = Dir::with(&wheel(&[("p/a", &library), ("p/b", &fatbin(&[zstd_entry(80)]))]));
    let (_, warnings) = dir.exits(
        0,
        "kernpress expand in -o out --keep gfx906; kernpress verify out --against in --keep gfx906",
    );
    assert_eq!(warnings, "");
    let out = dir.read("out");
    assert!(find(&out, &bundle(&["gfx906"])).is_some() && find(&out, &cubins(&[80])).is_some());
}

#[test]
fn a_pinned_container_keeps_its_section_from_moving() {
    let dir = HIP.library(&packed(2, &bundle(&["gfx906"])), NO_SIGN, ".data\n.quad c0");
    dir.fails(
        "kernpress expand in -o out",
        "bundle 0 at 0x2000 cannot be stored in the form that was asked for",
    );
    dir.run("mkdir tree; cp in tree");
    dir.fails("kernpress expand --in-place tree", "tree/in: .hip_fatbin: bundle 0");
    assert_eq!(dir.read("tree/in"), dir.read("in"));

    // The one that is pinned is plain already, and the other grows into it.
    let dir = Dir::new();
    let pinned = ".section .hip_fatbin\n.balign 4096\nc1: .incbin \"plain\"\n.section .hipFatBinSegment\n.long 0x48495046,1\n.quad c1,0\n.data\n.quad c1";
    dir.write("plain", bundle(&["gfx906"]));
    HIP.source(&dir, &packed(2, &bundle(&["gfx906"])), 1, pinned);
    dir.fails(
        "cc -shared lib.s -o plain; kernpress expand plain -o out",
        "cannot move because of .hip_fatbin: bundle 1",
    );
}

#[test]
fn a_floor_below_the_present_form_is_met() {
    let dir = CUDA.library(
        &fatbin(&[entry_of(CUBIN, 80, ZSTD, &zstd(&image(), 19), image().len())]),
        "libcudart.so.12",
        "",
    );
    dir.run("mkdir tree; cp in tree; kernpress shrink in -o out --cuda 12.0; kernpress shrink --in-place tree --cuda 12.0; cmp out tree/in");
    assert_eq!(codecs(&dir.read("out")), [(80, LZ4)]);

    let dir = sycl_library(&zstd(&image(), 3), 4, "libsycl.so.8", "2025.1.0");
    let report = dir.json("kernpress shrink in -o out --sycl 2025.1");
    assert!(newest_need(&report) == "2025.1" && find(&dir.read("out"), &image()).is_some());
}

#[test]
#[ignore = "needs the peers"]
fn cuobjdump_finds_the_same_images_stored() {
    let dir = Dir::new();
    dir.run(&format!("{NVCC}compile -c --concat -o in.o; c++ -shared in.o -o in.so; ar rc in.a in.o"));
    for name in ["in.o", "in.so", "in.a"] {
        dir.run(&format!("kernpress expand {name} -o out; kernpress verify out --against {name}"));
        assert_has(&dir.run("kernpress inspect out"), "1 x stored fatbin");
        assert!(dump(&dir, "out") == dump(&dir, name), "{name}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_sycl_program_computes_the_same_numbers() {
    let dir = Dir::new();
    let printed = dir.run(&format!(
        r#"{SYCL}icpx -fsycl -O2 --offload-compress -fsycl-targets=spir64,spir64_x86_64 "$ROOT/tests/sycl/squares.cpp" main.cpp -o in
           kernpress expand in -o out; kernpress verify out --against in; kernpress inspect out; strip out; ./out"#
    ));
    assert_has(&printed, "6000 of 6000");
    assert_lacks(&printed, "zstd SYCL image\n");
    assert_has(&printed, "plain SYCL image");
}
