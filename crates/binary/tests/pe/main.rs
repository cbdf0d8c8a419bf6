//! Tests of reading, rewriting and comparing Windows files.

mod bodies;
#[path = "../mutation/mod.rs"]
mod mutation;

use bodies::fixtures::*;
use bodies::{LONG, Resized, SHORT, pe, pe_seeds, resize};
use kernpress_binary::pe::{Coff, ImageSectionHeader};
use kernpress_binary::{Binary, Move, Reference, Replacement, Search};
use object::pe::{IMAGE_FILE_MACHINE_ARM64, IMAGE_SCN_MEM_EXECUTE, ImageFileHeader, ImageOptionalHeader64};
use object::{LittleEndian as LE, Pod, pod};
use std::collections::BTreeSet;
use std::fmt::Debug;

/// Where an image has its headers, unless those are full.
const FILE_HEADER_AT: usize = 0x84;
const OPTIONAL_HEADER_AT: usize = FILE_HEADER_AT + size_of::<ImageFileHeader>();
const SECTIONS_AT: usize = OPTIONAL_HEADER_AT + 240;

fn parse(file: &[u8]) -> Coff<'_> {
    Coff::parse(file).unwrap()
}

/// A copy of `file` in which the record at `offset` has been changed.
fn edit<T: Pod>(file: &[u8], offset: usize, change: impl FnOnce(&mut T)) -> Vec<u8> {
    let mut file = file.to_vec();
    change(pod::from_bytes_mut(&mut file[offset..]).unwrap().0);
    file
}

fn edit_section(image: &[u8], index: usize, change: impl FnOnce(&mut ImageSectionHeader)) -> Vec<u8> {
    edit(image, SECTIONS_AT + index * size_of::<ImageSectionHeader>(), change)
}

fn offset_of(file: &[u8], section: usize) -> usize {
    let coff = parse(file);
    coff.file_range(&coff.sections[section]).start
}

/// The result of resizing, which must pass the comparison.
#[track_caller]
fn checked(file: &[u8], len: u64) -> Resized {
    let resized = resize(file, len).unwrap();
    assert_eq!(resized.differences(file), []);
    resized
}

#[track_caller]
fn assert_says(report: impl Debug, cause: &str) {
    let text = format!("{report:?}");
    assert!(text.contains(cause), "{text} lacks {cause:?}");
}

fn targets(image: &[u8]) -> Vec<u64> {
    parse(image).pointers_at(&SITES).unwrap().into_values().collect()
}

#[test]
fn an_image_is_described() {
    let file = Image::default().build();
    let image = parse(&file);
    assert!(image.is_linked() && !image.is_signed() && image.appended().is_none());
    assert_eq!(image.page_size(), BLOCK as u64);
    assert_eq!(image.library_names().unwrap(), [b"first.dll", b"later.dll"]);
    assert_eq!(image.section_info(GPU).addresses, 0x3000..0x3c00);
    assert_eq!(image.pointers_into(GPU).unwrap(), image.pointers_at(&SITES).unwrap());
    assert_eq!(targets(&file), [0x3000, 0x3400, 0x3800]);
    let cut = edit_section(&file, GPU, |section| section.name = *b".nv_fatb");
    assert!(parse(&cut).is_named(GPU, ".nv_fatbin") && !parse(&cut).is_named(TEXT, ".nv_fatbin"));
}

#[test]
fn a_shorter_section_keeps_its_addresses() {
    let old = Image::default().build();
    let new = checked(&old, SHORT).file;
    assert_eq!(old.len() - new.len(), 3 * CONTAINER_LEN as usize - BLOCK);
    assert_eq!(parse(&new).section_info(GPU), parse(&old).section_info(GPU));
    assert_eq!(targets(&new), [0x3000, 0x3010, 0x3020]);
    assert!(new.ends_with(DEBUG_DATA));
}

#[test]
fn a_section_that_outgrows_its_addresses_becomes_the_last() {
    let [roomy, full] = [false, true].map(|has_full_headers| {
        let new =
            checked(&Image { has_full_headers, has_symbols: true, ..Image::default() }.build(), LONG).file;
        assert_eq!([GPU, 4].map(|index| parse(&new).section_info(index).name), [".vacated", ".gpu"]);
        assert_eq!(targets(&new), [0x5000, 0x5800, 0x6000]);
        new.len()
    });
    assert_eq!(full, roomy + BLOCK);
}

#[test]
fn a_pointer_in_an_executable_section_is_updated() {
    let old = edit_section(&Image::default().build(), RDATA, |section| {
        section.characteristics = IMAGE_SCN_MEM_EXECUTE.into()
    });
    assert_eq!(targets(&checked(&old, SHORT).file), [0x3000, 0x3010, 0x3020]);
}

#[test]
fn a_signature_is_dropped() {
    let signed = Image { is_signed: true, ..Image::default() }.build();
    assert!(parse(&signed).is_signed());
    assert_eq!(checked(&signed, SHORT).file, checked(&Image::default().build(), SHORT).file);
}

#[test]
fn appended_bytes_stay_last_and_aligned() {
    let old = Image { appended: b"payload", has_symbols: true, ..Image::default() }.build();
    assert_eq!(parse(&old).appended().unwrap().bytes(&old), b"payload");
    assert_eq!(parse(&old).page_size(), 64 << 10);
    for (len, growth) in [(SHORT, 0), (LONG, 64 << 10)] {
        let new = checked(&old, len).file;
        assert!(new.ends_with(b"payload") && new.len() == old.len() + growth);
    }
}

#[test]
fn the_checksum_is_the_same_however_the_file_is_written() {
    let old = Image { has_checksum: true, ..Image::default() }.build();
    let Resized { file, content, expected } = checked(&old, SHORT);
    let moves = &expected.sections[0].moves;
    let len = content.len() as u64;
    let plan =
        parse(&old).plan(Replacement { section: GPU, len, moves, sites: &SITES, ends: &[], bytes: &[] });
    let blank =
        edit(&file, OPTIONAL_HEADER_AT, |header: &mut ImageOptionalHeader64| header.check_sum.set(LE, 0));
    let read = |offset: u64, len: usize| Ok::<_, ()>(blank[offset as usize..][..len].to_vec());
    let (offset, checksum) = plan.unwrap().checksum(read).unwrap().unwrap();
    assert_eq!(file[offset as usize..][..4], checksum);
    // Adding with an end-around carry is adding modulo 0xffff.
    let sum: usize = blank.iter().enumerate().map(|(at, &byte)| usize::from(byte) << (at % 2 * 8)).sum();
    assert_eq!(u32::from_le_bytes(checksum) as usize, sum % 0xffff + file.len());
}

#[test]
fn code_and_exports_that_lead_to_a_container_are_found() {
    let containers = [0x3000..0x3400, 0x3400..0x3800, 0x3800..0x3c00];
    // `lea 0x3408(%rip), %rax`, which is 7 bytes long, and `mov 0x3800(%rax,%rcx), %dl`.
    let code =
        [b"\x48\x8d\x05", &(0x3408_u32 - 0x1007).to_le_bytes()[..], b"\x8a\x94\x08\x00\x38\0\0"].concat();
    let file = Image { code: &code, export: Some(0x3000), ..Image::default() }.build();
    let search = Search { containers: &containers, known: &BTreeSet::new(), foreign: &[], done: &|_| {} };
    let image = parse(&file);
    assert_eq!(
        image.references(search),
        [None, Some(Reference::Code(0x1000)), Some(Reference::Code(0x1007))]
    );
    let [export] = image.symbols(GPU).unwrap()[..] else { panic!("not one export") };
    assert_eq!((export.name, export.address, export.is_exported), (None, 0x3000, true));
}

#[test]
fn an_objects_symbols_and_addends_follow_their_containers() {
    for is_big in [false, true] {
        let old = object_file(is_big);
        assert_eq!(parse(&old).referring_sections(GPU).unwrap(), [RDATA; 3]);
        let file = checked(&old, SHORT).file;
        let new = parse(&file);
        let symbols = new.symbols(GPU).unwrap();
        let symbols = symbols.iter().map(|symbol| (symbol.name.unwrap(), symbol.address, symbol.is_exported));
        assert!(symbols.eq([
            (&b".gpu"[..], 0, false),
            (b"second", 16, false),
            (b"third_container", 32, true)
        ]));
        assert_eq!(new.content(&new.sections[RDATA]), [0, SHORT, SHORT].map(u64::to_le_bytes).concat());
    }
}

#[test]
fn a_symbol_in_the_middle_of_a_changed_container_is_refused() {
    let whole = [Move { from: 0..3 * CONTAINER_LEN, to: 0..1 }];
    assert_says(parse(&object_file(false)).replace_in_object(GPU, b"x", &whole), "into the middle of .gpu");
}

#[test]
fn what_is_not_understood_is_refused() {
    let file = Image::default().build();
    let header = |change: fn(&mut ImageOptionalHeader64)| edit(&file, OPTIONAL_HEADER_AT, change);
    let gpu_offset = (offset_of(&file, GPU) as u32).into();
    for (bad, cause) in [
        (file[..SECTIONS_AT + 8].to_vec(), "cut short in the section headers"),
        (file[..0x900].to_vec(), "section 3 ends 2816 bytes past the file"),
        (
            edit(&file, FILE_HEADER_AT, |header: &mut ImageFileHeader| {
                header.machine = IMAGE_FILE_MACHINE_ARM64.into()
            }),
            "only x86-64 is known",
        ),
        (header(|header| header.number_of_rva_and_sizes.set(LE, 5)), "no base relocations"),
        (header(|header| header.section_alignment.set(LE, 0x200)), "not aligned and ordered"),
        (header(|header| header.size_of_image.set(LE, 0x9000)), "no room for another section header"),
        (edit_section(&file, TEXT, |section| section.pointer_to_raw_data = gpu_offset), "has a part in .gpu"),
        (edit(&file, offset_of(&file, 3) + 9, |kind: &mut u8| *kind = 0x30), "is no pointer of the host"),
        (
            [&Image { is_signed: true, ..Image::default() }.build()[..], b"x"].concat(),
            "do not end where the file does",
        ),
    ] {
        assert_says(resize(&bad, LONG).err(), cause);
    }
}

#[test]
fn the_comparison_notices_each_kind_of_fault() {
    let image = Image { has_symbols: true, ..Image::default() }.build();
    let summed = Image { has_checksum: true, ..Image::default() }.build();
    let object = object_file(false);
    type Locate = fn(&[u8]) -> usize;
    let cases: [(&[u8], Locate, &str); 9] = [
        (&image, |new| offset_of(new, TEXT), ".text differs"),
        (&image, |new| offset_of(new, RDATA) + 8, "the pointer at 0x2008 has not followed"),
        (&image, |new| offset_of(new, 3) + BLOCK, "the debug data differs"),
        (&image, |new| new.len() - 2, "the table of symbols differs"),
        (&image, |_| SECTIONS_AT, "the header or the relocations of .text differ"),
        (&image, |_| OPTIONAL_HEADER_AT + 16, "the header differs"),
        (&summed, |new| offset_of(new, GPU), "its checksum is wrong"),
        (&object, |new| offset_of(new, RDATA) + 16, "has not followed its container"),
        (&object, |new| new.len() - 30, "the symbol third_container has not followed"),
    ];
    for (old, locate, cause) in cases {
        let mut resized = checked(old, SHORT);
        let offset = locate(&resized.file);
        resized.file[offset] ^= 1;
        assert_says(resized.differences(old), cause);
    }
}

#[test]
fn every_seed_can_shrink_and_grow() {
    for seed in pe_seeds() {
        checked(&seed, SHORT);
        checked(&seed, LONG);
    }
}

#[test]
fn a_damaged_file_is_refused_or_stays_whole() {
    let containers = |seed: &[u8]| offset_of(seed, GPU)..offset_of(seed, GPU) + 3 * CONTAINER_LEN as usize;
    mutation::run_damaged(&pe_seeds(), containers, pe);
}
