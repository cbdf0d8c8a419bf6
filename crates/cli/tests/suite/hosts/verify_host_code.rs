//! `verify --against`, and so the check of every shrink, sees the host as the loader maps it.

use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{PF_X, PT_DYNAMIC, PT_LOAD, Segment};
use kernpress_fixtures::*;

const PF_W: u32 = 2;
const GNU_STACK: u32 = 0x6474_e551;
const GNU_RELRO: u32 = 0x6474_e552;

/// The file offset of the first program header that passes `wanted`.
fn header_offset(file: &[u8], wanted: impl Fn(&Segment) -> bool) -> usize {
    let elf = Elf::parse(file).unwrap();
    elf.header.phoff as usize + size_of::<Segment>() * elf.segments.iter().position(wanted).unwrap()
}

/// The file offset of the value of a dynamic tag.
fn tag_offset(file: &[u8], tag: u64) -> usize {
    let mut entries = (section_offset(file, ".dynamic")..).step_by(16);
    entries.find(|&at| file[at..at + 8] == tag.to_le_bytes()).unwrap() + 8
}

fn flipped(file: &[u8], offset: usize, bits: u8) -> Vec<u8> {
    patched(file, offset, &[file[offset] ^ bits])
}

#[test]
fn each_kind_of_change_to_the_host_is_found() {
    let dir = Dir::with(&sample());
    dir.run(
        "kernpress shrink --rocm 6.2 in -o out; kernpress verify out --against in; kernpress verify in --against out",
    );
    let good = dir.read("out");
    let section = |name| section_offset(&good, name);
    let code = header_offset(&good, |segment| segment.kind == PT_LOAD && segment.flags & PF_X != 0);
    let data = header_offset(&good, |segment| segment.kind == PT_LOAD && segment.flags & PF_W != 0);
    let (flags, memory_size) = (4, 40);
    for (offset, bits, cause) in [
        (section(".text") + 20, 1, "in .text differs"),
        (section(".rodata") + 1, 1, "in .rodata differs"),
        (section(".eh_frame") + 9, 1, "in .eh_frame differs"),
        (section(".hipFatBinSegment") + 16, 1, "in .hipFatBinSegment differs"),
        (section(".dynstr") + 3, 1, ".dynstr differs"),
        (section(".gnu.hash") + 17, 1, ".gnu.hash differs"),
        (section(".dynsym") + 24 + 4, 0x30, "the dynamic symbol"),
        (section(".rela.dyn") + 16, 8, "the relocation at"),
        (section(".rela.plt") + 12, 1, "the relocation at"),
        (tag_offset(&good, 12), 4, "the dynamic tag 0xc"),
        (24, 1, "the ELF header differs"),
        (code + flags, PF_X as u8, "the permissions at"),
        (data + flags, PF_W as u8, "the permissions"),
        (
            header_offset(&good, |segment| segment.kind == GNU_STACK) + flags,
            PF_X as u8,
            "the segment of type",
        ),
        (header_offset(&good, |segment| segment.kind == GNU_RELRO) + memory_size, 8, "the segment of type"),
    ] {
        dir.write("bad", flipped(&good, offset, bits));
        dir.fails("kernpress verify bad --against in", cause);
    }
}

#[test]
fn wrappers_must_lead_to_the_same_containers() {
    let dir = HIP.library(&bundle(&["gfx906"]), NO_SIGN, "");
    dir.run("sed -i 's/quad c1,/quad c0,/' lib.s; cc -shared lib.s -Wl,--no-as-needed stub.so -o other");
    dir.fails("kernpress verify other --against in", "wrappers do not point at the same containers");
}

#[test]
fn objects_and_static_libraries_are_compared_too() {
    let dir = Dir::new();
    HIP.source(&dir, &bundle(&["gfx906"]), 2, ".data\n.ascii \"host data\"");
    dir.run("cc -c lib.s -o x.o; echo 'other member' >notes; ar rc x.a x.o notes");
    for (name, text, cause) in [
        ("x.o", "host data", ".data differs"),
        ("x.a", "host data", "x.o: the host is not the original's: .data differs"),
        ("x.a", "other member", "notes: it was not opened, and differs"),
    ] {
        dir.run(&format!("kernpress shrink --rocm 6.2 {name} -o out; kernpress verify out --against {name}"));
        let good = dir.read("out");
        dir.write("out", flipped(&good, find(&good, text.as_bytes()).unwrap(), 1));
        dir.fails(&format!("kernpress verify out --against {name}"), cause);
    }
}

#[test]
fn a_file_whose_tags_and_sections_disagree_is_refused() {
    let good = sample();
    let (symbols, relocations, relocations_size) = (6, 7, 8);
    let dynamic = header_offset(&good, |segment| segment.kind == PT_DYNAMIC);
    for offset in [
        tag_offset(&good, symbols),
        tag_offset(&good, relocations),
        tag_offset(&good, relocations_size),
        dynamic + 16,
    ] {
        let dir = Dir::with(&flipped(&good, offset, 0x30));
        dir.fails("kernpress shrink --rocm 6.2 in -o out", "do not describe what the loader sees");
    }
}

#[test]
fn verify_reports_every_fault() {
    let good = packed(2, &bundle(&["gfx906"]));
    let bad = patched(&good, 16, b"hash");
    let dir = Dir::new();
    dir.write("tree/a", [&bad[..], &good, &bad].concat());
    dir.write("tree/b.whl", wheel(&[("p/x", &bad), ("p/y", &good), ("p/z", &bad)]));
    dir.write("tree/c.so", &sample()[..5000]);
    let (printed, errors) = dir.exits(1, "kernpress verify tree --json");
    let places =
        ["a: bundle 0", "a: bundle 2", "b.whl: p/x: bundle 0", "b.whl: p/z: bundle 0", "c.so: damaged"];
    assert_eq!(errors.lines().count(), places.len(), "{errors}");
    errors.lines().zip(places).for_each(|(line, place)| assert_has(line, place));
    let report: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(report["error"]["others"].as_array().unwrap().len(), places.len() - 1);
}
