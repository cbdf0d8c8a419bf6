//! Objects and static libraries.

use crate::hosts::linkers::compile;
use kernpress_fixtures::*;

#[test]
#[ignore = "needs the peers"]
fn a_fault_in_a_static_library_names_its_member() {
    let good = packed(2, &bundle(&["gfx1100"]));
    let dir = Dir::with(&patched(&good, 16, b"hash"));
    dir.run("mv in member.o; ar rcS lib.a member.o");
    dir.fails("kernpress verify lib.a", "lib.a: member.o: bundle 0 at 0x0: damaged");
}

#[test]
#[ignore = "needs the peers"]
fn objects_and_static_libraries_link_and_load() {
    let dir = compile("-fPIC");
    dir.run("clang-22 -shared blur.o power.o -o plain.so; ld -r blur.o power.o -o both.o; echo text >notes; ar rc lib.a blur.o notes power.o");
    let (expected, sizes) =
        (load(&dir, "gfx1100", "plain.so"), ["both.o", "lib.a"].map(|name| dir.len(name)));
    dir.run("nm -s lib.a 2>/dev/null | grep ' in ' >index; kernpress shrink --rocm 6.2 --in-place both.o lib.a; nm -s lib.a 2>/dev/null | grep ' in ' | cmp - index");
    assert!(dir.len("both.o") * 3 < sizes[0] && dir.len("lib.a") * 3 < sizes[1]);
    for inputs in [
        "-fuse-ld=bfd both.o",
        "-fuse-ld=lld both.o",
        "-Wl,-u,sample_answer,-u,_Z4blurIfLi2EEvPKT_PS0_j lib.a",
    ] {
        dir.run(&format!("clang-22 -shared {inputs} -o out.so"));
        assert_eq!(load(&dir, "gfx1100", "out.so"), expected, "{inputs}");
    }
}
