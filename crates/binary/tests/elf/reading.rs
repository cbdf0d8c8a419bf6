//! Headers that contradict the format, or each other.

use crate::harness::*;

#[test]
fn impossible_headers_are_refused() {
    let file = SEPARATE.build();
    for (bad, cause) in [
        (file[..40].to_vec(), "cut short in the ELF header"),
        (file[..file.len() - 1].to_vec(), "the section header table at"),
        (edit_header(&file, |header| header.ident[4] = 1), "only 64-bit little-endian"),
        (edit_header(&file, |header| header.shoff = 0), "no section headers"),
        (edit_header(&file, |header| header.phentsize = 32), "a wrong size"),
        (edit_header(&file, |header| header.shstrndx = 99), "section 99, which does not exist"),
        (edit_section(&file, ".data", |s| s.size = 1 << 20), "bytes past the file"),
        (edit_section(&file, ".data", |s| s.align = 3), "impossible address, size or alignment"),
        (edit_section(&file, ".hash", |s| s.size = 9000), "overlaps other sections"),
        (edit_load(&file, ".data", |load| load.memsz = u64::MAX), "impossible address, size or alignment"),
        (edit_load(&file, ".data", |load| load.filesz = 1 << 20), "bytes past the file"),
    ] {
        assert_fails(Elf::parse(&bad), cause);
    }
}

#[test]
fn names_are_read() {
    let file = SEPARATE.build();
    let elf = parse(&file);
    assert_eq!(elf.library_names().unwrap(), [b"first"]);
    assert_eq!(Vec::from_iter(elf.exported_names().unwrap()).join(&b' '), b"code end first second table");
    assert_eq!(elf.symbols_in(index(&file, ".gpu")).unwrap().len(), 6);
    assert_eq!(elf.find(".gp"), Ok(None));
    let twice = edit_section(&file, ".after", |s| s.name = section(&file, ".gpu").name);
    assert_fails(parse(&twice).find(".gpu"), "more than one section");
}

#[test]
fn sections_must_describe_what_the_loader_sees() {
    let file = SEPARATE.build();
    let dynamic = segment_index(&file, PT_DYNAMIC);
    for (bad, cause) in [
        (edit_section(&file, ".data", |s| s.offset += 8), "no segment loads .data"),
        (edit_segment(&file, dynamic, |segment| segment.vaddr += 16), "is not the dynamic section"),
        (edit_tag(&file, DT_NULL, |tag| tag.tag = DT_NEEDED), "go on past their section"),
        (edit_tag(&file, DT_SYMTAB, |tag| tag.value += 24), "DT_SYMTAB leads to no section"),
        (edit_tag(&file, DT_RELASZ, |tag| tag.value -= 24), "DT_RELA and its section differ in size"),
        (edit_tag(&file, DT_RELA, |tag| tag.tag = DT_NEEDED), "no dynamic tag leads to .rela.dyn"),
        (edit_section(&file, ".dynsym", |s| s.link = 1), ".dynsym is linked to another table"),
    ] {
        assert_fails(parse(&bad).check_agreement(), cause);
    }
}

#[test]
fn names_must_not_go_on_past_their_section() {
    let bad = edit_section(&SEPARATE.build(), ".dynstr", |s| s.size -= 8);
    assert_fails(parse(&bad).check_agreement(), "DT_STRSZ goes on past its section");
}
