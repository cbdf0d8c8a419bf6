//! The comparison finds each fault that a planner might make.

use crate::harness::*;

/// A good shrink, to whose result the tests add faults.
struct Case {
    old: Vec<u8>,
    new: Vec<u8>,
}

impl Case {
    fn of(old: Vec<u8>) -> Self {
        Self { new: shrunk(&old), old }
    }

    #[track_caller]
    fn finds(&self, faulty: Vec<u8>, cause: &str) {
        assert_says(differences(&self.old, &faulty, &usual(&self.old)), cause);
    }

    fn flipped(&self, name: &str, index: usize) -> Vec<u8> {
        edit_record::<u8>(&self.new, name, index, |byte| *byte ^= 1)
    }
}

#[test]
fn changed_bytes() {
    for layout in [SEPARATE, JOINED, GPU_LAST] {
        let case = Case::of(layout.build());
        for name in [".text", ".rodata", ".data"] {
            case.finds(case.flipped(name, 30), &format!("in {name} differs"));
        }
        for name in [".note.own", ".hash", ".dynstr"] {
            case.finds(case.flipped(name, 3), &format!("{name} differs"));
        }
        case.finds(edit_header(&case.new, |header| header.entry += 1), "the ELF header differs");
    }
}

#[test]
fn changed_tables() {
    let case = Case::of(JOINED.build());
    let new = &case.new;
    let stale = section(&case.old, ".hash").addr;
    case.finds(edit_tag(new, DT_HASH, |tag| tag.value = stale), "the dynamic tag 0x4");
    case.finds(edit_tag(new, DT_NEEDED, |tag| tag.value += 1), "the dynamic tag 0x1");
    case.finds(edit_section(new, ".hash", |s| s.size -= 8), ".hash is missing, or of another size");
    for (index, name) in [(SECOND, "second"), (END, "end"), (TABLE, "table"), (CODE, "code")] {
        let cause = format!("the dynamic symbol {name}");
        case.finds(edit_record::<Symbol>(new, ".dynsym", index, |symbol| symbol.value += 1), &cause);
        case.finds(edit_record::<Symbol>(new, ".dynsym", index, |symbol| symbol.size += 1), &cause);
        case.finds(edit_record::<Symbol>(new, ".dynsym", index, |symbol| symbol.shndx = SHN_UNDEF), &cause);
    }
    case.finds(edit_record::<Rela>(new, ".rela.dyn", 1, |rela| rela.addend += 1), "the relocation at");
    case.finds(edit_record::<Rela>(new, ".rela.dyn", 1, |rela| rela.offset += 8), "the relocation at");
}

#[test]
fn a_pointer_that_was_left_behind() {
    for pointers in [Pointers::Relative, Pointers::Packed, Pointers::Fixed] {
        let case = Case::of(Linked { pointers, ..SEPARATE }.build());
        let stale = container(&case.old, 1);
        case.finds(edit_record::<u64>(&case.new, ".data", 1, |word| *word = stale), "in .data differs");
    }
}

#[test]
fn changed_segments() {
    let case = Case::of(SEPARATE.build());
    let new = &case.new;
    let other = |kind, change: fn(&mut Segment)| edit_segment(new, segment_index(new, kind), change);
    case.finds(other(PT_GNU_STACK, |s| s.flags |= PF_X), "the segment of type 0x6474e551");
    case.finds(other(PT_PHDR, |s| s.filesz -= SEGMENT_LEN), "the segment of type 0x6 ");
    case.finds(other(PT_NOTE, |s| s.offset -= SEGMENT_LEN), "the segment of type 0x4 ");
    case.finds(edit_header(new, |header| header.phnum -= 1), "the program headers differ in number");
    case.finds(edit_load(new, ".after", |load| load.offset += 8), "misaligned, out of order or overlapping");
    case.finds(edit_load(new, ".data", |load| load.memsz += 1 << 20), "is not one of the original's");
    case.finds(edit_load(new, ".data", |load| load.memsz -= 8), "is not mapped");
    case.finds(edit_load(new, ".data", |load| load.filesz += 8), "the zeroed memory before");
}

#[test]
fn changed_permissions() {
    let case = Case::of(SEPARATE.build());
    let new = &case.new;
    case.finds(edit_load(new, ".text", |load| load.flags &= !PF_X), "the permissions at");
    case.finds(edit_load(new, ".after", |load| load.flags |= PF_W), "the permissions at");
    case.finds(edit_load(new, ".gpu", |load| load.flags = 0), "the permissions of .gpu");
    case.finds(edit_load(new, ".hash", |load| load.flags = 0), "the permissions of .hash");
}

#[test]
fn an_expected_byte_must_change() {
    let case = Case::of(SEPARATE.build());
    let old = parse(&case.old);
    let mut expected = usual(&case.old).expected(&old, &parse(&case.new)).unwrap();
    expected.bytes.insert(section(&case.old, ".after").addr, b'z' ^ 1);
    assert_says(parse(&case.new).differences(&old, &expected, &|_| {}), "in .after differs");
    assert_eq!(parse(&case.flipped(".after", 0)).differences(&old, &expected, &|_| {}), [""; 0]);
}

#[test]
fn changes_to_an_object_file() {
    let case = Case::of(object_file());
    let new = &case.new;
    case.finds(case.flipped(".text", 0), ".text differs");
    case.finds(edit_section(new, ".gpu", |s| s.align = 1), ".gpu differs");
    case.finds(edit_record::<Symbol>(new, ".symtab", CODE, |symbol| symbol.value += 1), ".symtab differs");
    case.finds(edit_record::<Symbol>(new, ".symtab", SECOND, |symbol| symbol.size += 1), ".symtab differs");
    for index in 0..4 {
        case.finds(
            edit_record::<Rela>(new, ".rela.data", index, |rela| rela.addend += 1),
            ".rela.data differs",
        );
    }
}

#[test]
fn many_tables_and_many_symbols_take_linear_time() {
    let file = Linked { more_notes: 60_000, more_symbols: 200_000, ..SEPARATE }.build();
    let elf = parse(&file);
    let start = std::time::Instant::now();
    assert_eq!(elf.differences(&elf, &Default::default(), &|_| {}), [""; 0]);
    // Looking through all the tables for each symbol takes a hundred times as long as it should.
    assert!(start.elapsed().as_secs() < 5, "{:?}", start.elapsed());
}

#[test]
fn a_table_or_header_that_was_written_over_other_bytes() {
    // The move itself is flawless: the bytes, the tag and the symbol all agree on the new place.
    let case = Case::of(SEPARATE.build());
    let rodata = section(&case.new, ".rodata");
    let faulty = with_bytes(&case.new, ".rodata", content(&case.new, ".hash"));
    let faulty = edit_tag(&faulty, DT_HASH, |tag| tag.value = rodata.addr);
    let faulty = edit_record::<Symbol>(&faulty, ".dynsym", TABLE, |symbol| symbol.value = rodata.addr + 8);
    let faulty =
        edit_section(&faulty, ".hash", |s| *s = Section { addr: rodata.addr, offset: rodata.offset, ..*s });
    case.finds(faulty, ".rodata has been overwritten");

    // If the note is ordinary data, the longer program header table has no right to its place.
    let as_data = |file: &[u8]| edit_section(file, ".note.own", |s| s.kind = SHT_PROGBITS);
    let found = differences(&as_data(&case.old), &as_data(&case.new), &usual(&case.old));
    assert_says(found, ".note.own has been overwritten");
}

#[test]
fn each_field_of_a_linked_file_counts() {
    const SHN_ABS: u16 = 0xfff1;
    let case = Case::of(SEPARATE.build());
    let new = &case.new;
    let stack = segment_index(new, PT_GNU_STACK);
    case.finds(edit_header(new, |header| header.flags = 1), "the ELF header differs");
    case.finds(edit_segment(new, stack, |s| s.vaddr += 8), "the segment of type");
    case.finds(edit_segment(new, stack, |s| s.memsz += 8), "the segment of type");
    case.finds(edit_tag(new, DT_NEEDED, |record| record.tag = DT_SONAME), "the dynamic tag 0x1");
    case.finds(edit_record::<Rela>(new, ".rela.dyn", 0, |rela| rela.kind = R_X86_64_64), "the relocation at");
    case.finds(edit_record::<Symbol>(new, ".dynsym", CODE, |s| s.shndx = SHN_ABS), "the dynamic symbol code");
}

#[test]
fn each_field_of_an_object_file_counts() {
    let case = Case::of(object_file());
    let new = &case.new;
    case.finds(edit_section(new, ".symtab", |s| s.link -= 1), ".symtab differs");
    case.finds(edit_section(new, ".bss", |s| s.size += 1), ".bss differs");
    case.finds(edit_record::<Rela>(new, ".rela.data", 0, |rela| rela.offset += 1), ".rela.data differs");
    let longer = [new, &[0; SECTION_LEN as usize][..]].concat();
    case.finds(edit_header(&longer, |header| header.shnum += 1), "the number of sections differs");

    let case = Case::of(edit_record::<Rela>(&object_file(), ".rela.data", 3, |rela| rela.symbol = 99));
    case.finds(
        edit_record::<Rela>(&case.new, ".rela.data", 3, |rela| rela.addend += 1),
        ".rela.data differs",
    );
}

#[test]
fn loads_that_the_loader_would_map_wrongly() {
    let case = Case::of(Linked { pointers: Pointers::Fixed, page: 8192, ..SEPARATE }.build());
    let new = &case.new;
    case.finds(edit_load(new, ".gpu", |load| load.memsz += 3 * 4096), "out of order or overlapping");
    case.finds(edit_load(new, ".text", |load| load.vaddr += 4096), "misaligned");
    case.finds(edit_load(new, ".hash", |load| load.vaddr -= 8192), "is not one of the original's");
    case.finds(edit_load(new, ".text", |load| load.align = 4096), "is not one of the original's");
}

#[test]
fn being_readable_suffices_only_for_a_table_that_has_moved() {
    let case = Case::of(SEPARATE.build());
    let new = &case.new;
    case.finds(edit_load(new, ".gpu", |load| load.flags |= PF_W), "the permissions of .gpu");
    let read_only = section(new, ".rodata").addr;
    case.finds(edit_section(new, ".dynamic", |s| s.addr = read_only), "the permissions of .dynamic");
}

#[test]
fn only_padding_may_go_with_the_section() {
    let mut case = Case::of(SEPARATE.build());
    case.old = edit::<u8>(&case.old, section(&case.old, ".gpu").file_range().end, |byte| *byte = 1);
    case.finds(case.new.clone(), "is not mapped");

    let mut case = Case::of(GPU_LAST.build());
    case.old = edit_load(&case.old, ".gpu", |load| load.memsz += 64);
    case.finds(case.new.clone(), "is not mapped");
}

#[test]
fn a_pointer_may_be_zero_only_under_a_relocation_that_has_an_addend() {
    let case = Case::of(Linked { pointers: Pointers::Packed, ..SEPARATE }.build());
    case.finds(edit_record::<u64>(&case.new, ".data", 1, |word| *word = 0), "in .data differs");
}

#[test]
fn a_pointer_across_two_chunks_of_memory() {
    const CHUNK: u64 = 1 << 20;
    let (old, load) = with_last_load(&SEPARATE.build(), 2 * CHUNK);
    let new = edit::<u64>(&old, load.offset + CHUNK - 4, |word| *word = u64::MAX);
    let pointers = [(load.vaddr + CHUNK - 4, u64::MAX)].into();
    let expected = kernpress_binary::Expected { pointers, ..Default::default() };
    assert_eq!(parse(&new).differences(&parse(&old), &expected, &|_| {}), [""; 0]);
}
