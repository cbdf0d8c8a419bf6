//! Replacing, adding and removing the sections of an object file.

use crate::harness::*;
use kernpress_binary::elf::Sections;

#[test]
fn relocations_and_symbols_follow_their_containers() {
    let targets = |file: &[u8]| {
        let relocations = parse(file).relocations_into(index(file, ".gpu")).unwrap();
        Vec::from_iter(relocations.iter().map(|relocation| relocation.target))
    };
    let old = object_file();
    let new = shrunk(&old);
    assert_eq!(targets(&old), [0, CONTAINER_LEN, 2 * CONTAINER_LEN]);
    assert_eq!(targets(&new), [0, SHORT, 2 * SHORT]);
    let second: Symbol = record(&new, ".symtab", SECOND);
    assert_eq!((second.value, second.size), (SHORT, SHORT));
    assert_eq!((old.len() - new.len()) as u64, 3 * (CONTAINER_LEN - SHORT));
}

#[test]
fn what_cannot_follow_is_refused() {
    let file = object_file();
    assert_refused(
        &edit_record::<Rela>(&file, ".rela.data", 1, |rela| rela.addend += 1),
        "into the middle of .gpu",
    );
    assert_refused(
        &edit_record::<Symbol>(&file, ".symtab", SECOND, |s| s.value += 1),
        "into the middle of .gpu",
    );
    assert_refused(
        &edit_section(&file, ".rela.data", |s| s.kind = SHT_CREL),
        "the relocations in .rela.data",
    );
    assert_refused(&edit_section(&file, ".symtab", |s| s.kind = SHT_PROGBITS), "no symbol table");
}

#[test]
fn an_added_section_can_be_removed_again() {
    let old = object_file();
    let elf = parse(&old);
    let mut sections = Sections::new(&elf);
    assert!(sections.write().unwrap() == old);
    sections.add_excluded(b".extra", b"odd");
    let added = sections.write().unwrap();
    assert_eq!(content(&added, ".extra"), b"odd");
    assert_eq!(section(&added, ".extra").flags, SHF_EXCLUDE);

    let elf = parse(&added);
    let mut sections = Sections::new(&elf);
    sections.remove(|section| elf.name(section) == ".extra");
    assert_eq!(parse(&sections.write().unwrap()).sections.len(), parse(&old).sections.len());
}

#[test]
fn removing_a_section_changes_no_index() {
    let old = object_file();
    let elf = parse(&old);
    let mut sections = Sections::new(&elf);
    sections.remove(|section| elf.name(section) == ".gpu");
    let new = sections.write().unwrap();
    let emptied = parse(&new).sections[index(&old, ".gpu")];
    assert_eq!((emptied.name, emptied.size, emptied.flags), (0, 0, SHF_EXCLUDE));
    assert_eq!(index(&new, ".data"), index(&old, ".data"));
}

#[test]
fn loaded_sections_of_a_linked_file_cannot_change() {
    let old = SEPARATE.build();
    let elf = parse(&old);
    let mut sections = Sections::new(&elf);
    assert!(sections.write().unwrap() == old);
    let (_, code) = &mut sections.list[index(&old, ".text")];
    code.to_mut()[0] ^= 1;
    assert_fails(sections.write(), ".text lies among loaded bytes");
}

#[test]
fn the_symbol_of_a_container_that_stays_keeps_its_size() {
    let old = edit_record::<Symbol>(&object_file(), ".symtab", SECOND, |symbol| symbol.size += 1);
    let new = checked(&old, &to_lengths(&old, [CONTAINER_LEN, CONTAINER_LEN, SHORT]));
    assert_eq!(record::<Symbol>(&new, ".symtab", SECOND).size, CONTAINER_LEN + 1);
}

#[test]
fn a_section_that_has_relocations_itself_is_refused() {
    let file = object_file();
    let gpu = index(&file, ".gpu") as u32;
    assert_refused(&edit_section(&file, ".rela.data", |s| s.info = gpu), "the relocations in .rela.data");
}

#[test]
fn a_last_section_with_a_symbol_keeps_its_index() {
    let old = object_file();
    let elf = parse(&old);
    let mut sections = Sections::new(&elf);
    sections.add_excluded(b".extra", b"odd");
    let added = sections.write().unwrap();
    let extra = index(&added, ".extra");
    let added = edit_record::<Symbol>(&added, ".symtab", CODE, |symbol| symbol.shndx = extra as u16);

    let elf = parse(&added);
    let mut sections = Sections::new(&elf);
    sections.remove(|section| elf.name(section) == ".extra");
    assert_eq!(parse(&sections.write().unwrap()).sections.len(), extra + 1);
}

#[test]
fn a_large_count_of_sections_goes_in_section_0() {
    let old = object_file();
    let elf = parse(&old);
    let mut sections = Sections::new(&elf);
    while sections.list.len() < SHN_LORESERVE.into() {
        sections.add_excluded(b"", b"");
    }
    let new = sections.write().unwrap();
    assert_eq!(parse(&new).header.shnum, 0);
    assert_eq!(parse(&new).sections.len(), usize::from(SHN_LORESERVE));
}
