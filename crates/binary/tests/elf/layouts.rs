//! Where sections and segments go, and which layouts are refused.

use crate::harness::*;

fn has_moved(old: &[u8], new: &[u8], name: &str) -> bool {
    section(old, name).addr != section(new, name).addr
}

#[test]
fn a_section_that_ends_its_segment_needs_no_split() {
    let old = GPU_LAST.build();
    let new = shrunk(&old);
    assert_eq!(old.len() - new.len(), 8192);
    assert_eq!(loads(&new).len(), loads(&old).len());
    assert_eq!(
        parse(&new).segments[load_index(&new, ".gpu")].file_range().end,
        section(&new, ".gpu").file_range().end
    );
    assert_eq!(content(&new, ".gpu"), [[b'a'; 32], [b'b'; 32], [b'c'; 32]].as_flattened());
}

#[test]
fn tables_slide_where_padding_follows_them() {
    let old = SEPARATE.build();
    let new = shrunk(&old);
    assert_eq!(old.len() - new.len(), 8192);
    assert_eq!(loads(&new).len(), loads(&old).len() + 1);
    assert_eq!(loads(&new)[0].filesz, loads(&old)[0].filesz + SEGMENT_LEN);
    for name in [".note.own", ".hash", ".dynsym", ".dynstr", ".rela.dyn"] {
        assert_eq!(section(&new, name).addr, section(&old, name).addr + SEGMENT_LEN, "{name}");
    }
    for name in [".text", ".rodata", ".gpu", ".after", ".data", ".bss"] {
        assert!(!has_moved(&old, &new, name), "{name}");
    }
}

#[test]
fn tables_are_evicted_where_code_follows_them() {
    let old = JOINED.build();
    let new = shrunk(&old);
    assert_eq!(section(&new, ".note.own").addr, section(&old, ".note.own").addr + SEGMENT_LEN);
    assert!(!has_moved(&old, &new, ".dynstr"));
    let elf = parse(&new);
    let names = Vec::from_iter(elf.sections[index(&new, ".gpu")..][..4].iter().map(|s| elf.name(s)));
    assert_eq!(names, [".gpu", ".hash", ".dynsym", ".after"]);
    assert_eq!(loads(&new)[1].vaddr, section(&new, ".hash").addr);
    assert_eq!(section(&new, ".hash").link as usize, index(&new, ".dynsym"));
    let flags = Vec::from_iter(loads(&new).iter().map(|load| load.flags));
    assert_eq!(flags, [PF_R | PF_X, PF_R, PF_R | PF_W]);
}

#[test]
fn a_second_shrink_needs_no_further_segment() {
    let old = JOINED.build();
    let once = checked(&old, &to_lengths(&old, [1600; 3]));
    let mut again = usual(&once);
    for (index, container) in (0..).zip(&mut again.moves) {
        container.from = index * 1600..(index + 1) * 1600;
    }
    let twice = checked(&once, &again);
    assert_eq!(once.len() - twice.len(), 4096);
    assert_eq!(loads(&twice).len(), loads(&once).len());
}

#[test]
fn only_whole_pages_are_cut() {
    let old = Linked { page: 8192, ..SEPARATE }.build();
    let new = checked(&old, &to_lengths(&old, [1600; 3]));
    assert_eq!(new.len(), old.len());
    assert_eq!(loads(&new).len(), loads(&old).len());
    assert_eq!(old.len() - shrunk(&old).len(), 8192);
}

#[test]
fn a_file_with_no_room_for_a_header_is_refused() {
    let no_room = |file: &[u8], cause: &str| {
        assert_refused(file, &format!("no room for another program header: {cause}"))
    };
    let file = SEPARATE.build();
    no_room(&edit_section(&file, ".note.own", |s| s.kind = SHT_PROGBITS), ".note.own follows the table");
    no_room(&edit_section(&file, ".note.own", |s| s.align = 16), ".note.own follows the table");
    no_room(&edit_tag(&file, DT_HASH, |tag| tag.tag = DT_NEEDED), ".hash follows the table");
    no_room(&edit_load(&file, ".hash", |load| load.offset = 128), "the table is in no segment");
    let stack = segment_index(&file, PT_GNU_STACK);
    let in_the_way = edit_segment(&file, stack, |segment| segment.filesz = section(&file, ".hash").offset);
    no_room(&in_the_way, "a segment of type 0x6474e551 is in the way");
}

#[test]
fn a_section_that_is_not_accounted_for_is_refused() {
    let file = SEPARATE.build();
    let gpu = section(&file, ".gpu");
    assert_refused(&edit_section(&file, ".gpu", |s| s.addr += 8), "no segment loads .gpu");
    assert_refused(&edit_section(&file, ".rodata", |s| s.size += 8), "overlaps .gpu");
    assert_refused(&edit_section(&file, ".after", |s| s.size = 0), "no section accounts for");
    assert_refused(&edit::<u8>(&file, gpu.file_range().end, |byte| *byte = 1), "data outside any section");
    assert_refused(&edit_header(&file, |header| header.kind = 4), "only shared libraries and executables");
}

#[test]
fn a_section_that_grows_gets_the_last_segment() {
    for file in crate::bodies::planner_seeds().iter().filter(|file| parse(file).header.kind != ET_REL) {
        let growth = to_lengths(file, [CONTAINER_LEN + 5000; 3]);
        let grown = growth.apply(file).unwrap();
        let (old, new) = (parse(file), parse(&grown));
        new.check_agreement().unwrap();
        let expected = growth.expected(&old, &new).unwrap();
        assert_eq!(new.differences(&old, &expected, &|_| {}), [""; 0]);
        let home = new.segments.iter().rposition(|segment| segment.kind == PT_LOAD).unwrap();
        assert_eq!(new.segments[home].file_range().end, section(&grown, ".gpu").file_range().end);
        assert_eq!(new.content_of(".gpu"), growth.content(&old));

        let executable = edit_segment(&grown, home, |segment| segment.flags |= PF_X);
        assert!(
            parse(&executable).differences(&old, &expected, &|_| {})[0].contains("not one of the original's")
        );
    }
}

#[test]
fn program_headers_at_the_end_of_the_file_grow_there() {
    // This is where patchelf puts them.
    let file = SEPARATE.build();
    let (mut old, load) = with_last_load(&file, parse(&file).segments.len() as u64 * SEGMENT_LEN);
    old = edit_segment(&old, segment_index(&old, PT_PHDR), |s| *s = Segment { kind: PT_PHDR, ..load });
    let phoff = parse(&old).header.phoff as usize;
    old.copy_within(phoff..phoff + load.filesz as usize, load.offset as usize);
    old = edit_header(&old, |header| header.phoff = load.offset);
    assert_eq!(shrunk(&old).len(), old.len() - 8192 + SEGMENT_LEN as usize);

    let section_headers = &file[parse(&file).header.shoff as usize..];
    let crowded = edit_header(&[&old, section_headers].concat(), |header| header.shoff = old.len() as u64);
    assert_refused(&crowded, "the section headers follow the table");
}

#[test]
fn tables_are_evicted_wherever_they_cannot_slide() {
    let evicts = |file: &[u8]| {
        let new = usual(file).apply(file).unwrap();
        index(&new, ".hash") > index(&new, ".gpu")
    };
    let file = SEPARATE.build();
    let tables_end = section(&file, ".rela.dyn").file_range().end;
    let with_padding = |len| edit_section(&file, ".text", |s| s.offset = tables_end + len);
    assert!(!evicts(&with_padding(SEGMENT_LEN)));
    assert!(evicts(&with_padding(SEGMENT_LEN - 1)));
    assert!(evicts(&edit_load(&file, ".text", |load| load.vaddr = 4000)), "the next segment shares a page");
    assert!(evicts(&edit_load(&file, ".hash", |load| load.memsz += 8)), "zeros follow");
    assert!(evicts(&edit_tag(&file, DT_RELASZ, |tag| tag.value += 24)), "a tag spans more than one section");
}

#[test]
fn evicted_tables_are_aligned_and_leave_nothing_behind() {
    let old = edit_section(&JOINED.build(), ".hash", |s| s.size -= 4);
    let new = shrunk(&old);
    assert_eq!(section(&new, ".hash").addr % 8, 0);
    let vacated = section(&new, ".note.own").file_range().end..section(&new, ".dynstr").offset;
    assert!(new[vacated.start as usize..vacated.end as usize].iter().all(|&byte| byte == 0));
}

#[test]
fn nothing_is_cut_if_the_evicted_tables_would_fill_the_freed_page() {
    let old = Linked { more_symbols: 50, ..JOINED }.build();
    let new = checked(&old, &to_lengths(&old, [CONTAINER_LEN, 2 * CONTAINER_LEN - 4096 - SHORT, SHORT]));
    assert_eq!(new.len(), old.len());
}

#[test]
fn the_second_half_takes_all_that_followed_the_section() {
    let file = edit_load(&SEPARATE.build(), ".gpu", |load| load.memsz += 64);
    let gpu = section(&file, ".gpu");
    // No padding lies between the two.
    let old = edit_section(&file, ".after", |s| {
        *s = Section { offset: gpu.file_range().end, addr: gpu.addresses().end, align: 1, ..*s }
    });
    let new = shrunk(&old);
    let half = parse(&new).segments[load_index(&new, ".after")];
    assert_eq!(half.memsz, half.filesz + 64);
    assert_eq!(half.paddr, half.vaddr);
    assert_refused(&edit_load(&GPU_LAST.build(), ".gpu", |load| load.memsz += 64), "no section accounts for");
}

#[test]
fn what_lies_across_a_boundary_is_refused() {
    let file = JOINED.build();
    let start = |name| section(&file, name).offset;
    assert_refused(&with_segment_over(&file, start(".gpu"), 8), "overlaps .gpu");
    assert_refused(&with_segment_over(&file, start(".dynsym") + 64, 8), "is in the way");
    assert_refused(&edit_section(&file, ".note.own", |s| s.offset -= 8), ".note.own follows the table");

    let file = SEPARATE.build();
    let note = section(&file, ".note.own").offset;
    assert_refused(&with_segment_over(&file, note, section(&file, ".text").offset - note), "is in the way");
    assert_refused(&edit_load(&file, ".hash", |load| load.filesz = note + 8), ".note.own follows the table");
}

#[test]
fn section_numbers_are_updated_or_refused() {
    let file = JOINED.build();
    let text = index(&file, ".text") as u32;
    let new = shrunk(&edit_section(&file, ".data", |s| {
        *s = Section { flags: s.flags | SHF_INFO_LINK, info: text, ..*s }
    }));
    assert_eq!(section(&new, ".data").info as usize, index(&new, ".text"));
    assert_eq!(section(&new, ".rela.dyn").info as usize, index(&new, ".text"));
    assert_refused(&edit_section(&file, ".symtab", |s| s.kind = SHT_GROUP), "holds section numbers");
    let crowded = Linked { more_notes: SHN_LORESERVE.into(), ..GPU_LAST }.build();
    assert_refused(&crowded, "more sections than a symbol can number");
}

#[test]
fn a_segment_within_a_slid_section_follows_it() {
    let file = SEPARATE.build();
    let note = segment_index(&file, PT_NOTE);
    let old = edit_segment(&file, note, |s| {
        *s = Segment { offset: s.offset + 8, vaddr: s.vaddr + 8, filesz: 8, memsz: 8, ..*s }
    });
    let new = shrunk(&old);
    assert_eq!(parse(&new).segments[segment_index(&new, PT_NOTE)].vaddr, section(&new, ".note.own").addr + 8);
}

#[test]
fn an_empty_table_of_headers_far_past_the_file_is_refused() {
    let old = SEPARATE.build();
    let stray =
        |segment: &mut Segment| *segment = Segment { offset: 1 << 40, filesz: 0, memsz: 0, ..*segment };
    assert_refused(
        &edit_segment(&old, segment_index(&old, PT_PHDR), stray),
        "does not start where the program",
    );
}
