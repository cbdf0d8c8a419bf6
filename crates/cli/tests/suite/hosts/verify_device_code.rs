//! `verify --against`, and so the check of every shrink, on pairs of files that differ in one way each.

use kernpress_fixtures::*;

#[track_caller]
fn differs(new: &[u8], old: &[u8], flags: &str, cause: &str) {
    let dir = Dir::with(old);
    dir.write("new", new);
    dir.fails(&format!("kernpress verify new --against in {flags}"), cause);
}

const DIFFERS: &str = "differs from the original's";

#[test]
fn containers_and_entries_must_be_the_same_ones() {
    let one = bundle(&["gfx906"]);
    differs(&one, &one.repeat(2), "", "it has 1 containers, but the original has 2");
    differs(&bundle(&["gfx906", "gfx908"]), &bundle(&["gfx908", "gfx906"]), "", "or another order");
    let under = |gpu: &str| bundle_of(&[(id(gpu), code("same"))]);
    differs(&under("gfx906"), &under("gfx908"), "", "gfx908 is missing");
    let both = cubins(&[80, 90]);
    differs(&both, &both, "--keep sm_90", "it has 2 entries where 1 are expected");
    differs(&patched(&packed(2, &one), 16, b"hash"), &one, "", "hash");
}

#[test]
fn only_a_fatbin_may_pad_an_image_and_only_with_zeros() {
    let in_fatbin = |content: &[u8]| fatbin(&[entry_of(PTX, 80, ZSTD, &zstd(content, 1), content.len())]);
    let in_bundle = |content: &[u8]| bundle_of(&[(id("gfx906"), content.into())]);
    let dir = Dir::with(&in_fatbin(b"twelve bytes"));
    dir.write("new", in_fatbin(b"twelve bytes\0\0\0\0"));
    dir.run("kernpress verify new --against in");
    differs(&in_fatbin(b"twelve bytes\0\0\0!"), &in_fatbin(b"twelve bytes"), "", DIFFERS);
    differs(&in_bundle(b"twelve bytes\0\0\0\0"), &in_bundle(b"twelve bytes"), "", DIFFERS);
    differs(&in_bundle(b""), &in_bundle(b"twelve bytes"), "", DIFFERS);
}

#[test]
fn each_image_of_a_fatbin_is_compared() {
    // All have one length, and are decoded one after another.
    let of = |last: &[u8]| {
        let entry = |sm, content: &[u8]| entry_of(CUBIN, sm, ZSTD, &zstd(content, 1), content.len());
        fatbin(&[entry(70, b"the same"), entry(80, b"the same"), entry(90, last)])
    };
    differs(&of(b"this one"), &of(b"that one"), "", "sm_90 differs");
}

#[test]
fn an_image_may_lose_its_debug_information_and_nothing_else() {
    let ptx = |text: &str| fatbin(&[entry_of(PTX, 80, 0, text.as_bytes(), 0)]);
    let old = ptx(".version 8.0\n.loc 1 2 3\nret;\n\0");
    let dir = Dir::with(&old);
    dir.write("new", ptx(".version 8.0\nret;\n"));
    assert_has(
        &dir.run("kernpress verify new --against in --strip-debug"),
        "but for the debug sections of 1",
    );
    differs(&ptx(".version 8.0\nexit;\n"), &old, "", DIFFERS);
    differs(&old, &old, "--strip-debug", "compute_80 still has its debug information");
}

#[test]
fn the_same_damage_on_both_sides_is_still_damage() {
    let dir = CUDA.library(&cubins(&[80]), NO_SIGN, "");
    dir.run("sed -i 's/quad c1,/quad c1+8,/' lib.s; cc -shared lib.s -o in");
    dir.fails("kernpress verify in --against in", "where no container starts");
}

#[test]
fn a_static_library_keeps_its_members_and_its_index() {
    let dir = Dir::new();
    CUDA.source(&dir, &cubins(&[80]), 1, ".data\n.globl x\nx: .byte 1");
    dir.run(
        "cc -c lib.s -o a.o; cp a.o b.o; echo text >notes; ar rcs in a.o notes
         ar rcs renamed b.o notes; ar rcS unindexed a.o notes; : >notes; ar rcs emptied a.o notes",
    );
    for (name, cause) in [
        ("renamed", "its members are not the original's"),
        ("unindexed", "its index of symbols differs"),
        ("emptied", "notes: it was not opened, and differs"),
        ("a.o", "only one of the two files is a static library"),
    ] {
        dir.fails(&format!("kernpress verify {name} --against in"), cause);
    }
}

#[test]
fn containers_stay_in_their_sections() {
    let library = |vendor: Vendor| vendor.library(&cubins(&[80]), NO_SIGN, "").read("in");
    differs(&library(RELOCATABLE_CUDA), &library(CUDA), "", "not in the same sections");
}

#[test]
fn the_result_must_agree_with_its_own_dynamic_tags() {
    const SYMBOL_TABLE: u64 = 6;
    let good = sample();
    let mut entries = (section_offset(&good, ".dynamic")..).step_by(16);
    let value = entries.find(|&at| good[at..at + 8] == SYMBOL_TABLE.to_le_bytes()).unwrap() + 8;
    differs(&patched(&good, value, &[good[value] ^ 0x30]), &good, "", "do not describe what the loader sees");
}

#[test]
fn a_pinned_container_keeps_both_its_place_and_its_bytes() {
    let dir = Dir::new();
    CUDA.source(&dir, &cubins(&[80]), 2, ".globl c1");
    dir.run(
        "cc -shared lib.s -o in; kernpress shrink container -o small
         sed 's/^c0: .*/c0: .incbin \"small\"/' lib.s >moved.s; cc -shared moved.s -o moved",
    );
    let old = dir.read("in");
    dir.write("changed", patched(&old, section_offset(&old, ".nv_fatbin") + cubins(&[80]).len() + 500, b"!"));
    for name in ["moved", "changed"] {
        dir.fails(&format!("kernpress verify {name} --against in"), "moved or changed, although other code");
    }
    dir.fails("kernpress verify changed --against in --keep sm_80", "sm_80 differs from the original's");
}

#[test]
fn a_descriptor_keeps_its_format_unless_its_image_is_compressed() {
    let old = sycl_library(&image(), 2, NO_SIGN, "").read("in");
    let format = find(&old, &[3, 0, 4, 2, 0, 0, 0, 0]).unwrap() + 3;
    differs(&patched(&old, format, &[1]), &old, "", "in .data differs");
}
