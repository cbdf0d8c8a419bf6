//! Pointers and symbols follow their containers.

use crate::harness::*;

fn targets(file: &[u8]) -> Vec<u64> {
    parse(file).pointers(|_| false, &sites(file)).unwrap().iter().map(|pointer| pointer.target).collect()
}

#[test]
fn each_encoding_of_a_pointer_is_updated() {
    use Pointers::*;
    for machine in [EM_X86_64, EM_AARCH64] {
        for pointers in [Relative, RelativeOverZeros, Symbolic, Packed, Fixed] {
            for layout in [SEPARATE, JOINED, GPU_LAST] {
                let recipe = Linked { machine, pointers, ..layout };
                let old = recipe.build();
                assert_eq!(targets(&old), [0, 1, 2].map(|index| container(&old, index)), "{recipe:?}");
                let start = container(&old, 0);
                assert_eq!(targets(&shrunk(&old)), [start, start + SHORT, start + 2 * SHORT], "{recipe:?}");
            }
        }
    }
}

#[test]
fn a_relocated_pointer_is_found_without_being_named() {
    for pointers in [Pointers::Relative, Pointers::Symbolic, Pointers::Packed] {
        let old = Linked { pointers, ..SEPARATE }.build();
        let unnamed = Shrink { starts: Vec::new(), ..usual(&old) };
        assert!(unnamed.apply(&old).unwrap() == shrunk(&old), "{pointers:?}");
    }
}

#[test]
fn a_pointer_to_an_end_follows_the_container_before_it() {
    let old = SEPARATE.build();
    let mut shrink = usual(&old);
    shrink.moves[0].to.end -= 8;
    shrink.ends.push(shrink.starts.remove(1));
    assert_eq!(targets(&checked(&old, &shrink))[1], container(&old, 0) + SHORT - 8);
}

#[test]
fn a_pointer_into_a_container_needs_it_to_stay() {
    let old = edit_record::<Rela>(&SEPARATE.build(), ".rela.dyn", 0, |rela| rela.addend += 5);
    assert_refused(&old, "in the middle of bytes that would move");
    let new = to_lengths(&old, [CONTAINER_LEN, SHORT, SHORT]).apply(&old).unwrap();
    assert_eq!(targets(&new)[0], container(&old, 0) + 5);
}

#[test]
fn pointers_that_cannot_be_updated_are_refused() {
    let file = SEPARATE.build();
    let refused =
        |file: &[u8], cause| assert_fails(Shrink { starts: Vec::new(), ..usual(file) }.apply(file), cause);
    let into_table =
        edit_record::<Rela>(&file, ".rela.dyn", 0, |rela| rela.addend = section(&file, ".hash").addr);
    refused(&into_table, "bytes that would move");
    let in_container = edit_record::<Rela>(&file, ".rela.dyn", 0, |rela| rela.offset = container(&file, 1));
    refused(&in_container, "bytes that would move");
    refused(&edit_section(&file, ".rela.dyn", |s| s.kind = SHT_REL), "the relocation format of .rela.dyn");
    refused(&edit_header(&file, |header| header.machine = 243), "ELF machine 243");
    let imported = edit_record::<Rela>(&file, ".rela.dyn", 0, |rela| rela.kind = R_X86_64_64);
    assert_refused(&imported, "leads out of this file");
}

#[test]
fn symbols_follow_their_containers_and_tables() {
    let old = JOINED.build();
    let new = shrunk(&old);
    let start = container(&old, 0);
    for table in [".dynsym", ".symtab"] {
        let place = |index| {
            let symbol: Symbol = record(&new, table, index);
            (usize::from(symbol.shndx), symbol.value, symbol.size)
        };
        let gpu = index(&new, ".gpu");
        assert_eq!(place(FIRST), (gpu, start, 0));
        assert_eq!(place(SECOND), (gpu, start + SHORT, SHORT));
        assert_eq!(place(END), (gpu, start + 3 * SHORT, 0));
        assert_eq!(place(TABLE), (index(&new, ".hash"), section(&new, ".hash").addr + 8, 0));
        assert_eq!(place(CODE), (index(&new, ".text"), section(&old, ".text").addr + 16, 4));
    }
    let amid = edit_record::<Symbol>(&old, ".symtab", SECOND, |symbol| symbol.value += 1);
    assert_refused(&amid, "is in the middle of .gpu");
}

#[test]
fn single_bytes_are_changed_where_they_end_up() {
    let old = SEPARATE.build();
    let shrink = Shrink { bytes: vec![(section(&old, ".after").offset + 3, 7)], ..usual(&old) };
    assert_eq!(content(&shrink.apply(&old).unwrap(), ".after")[..5], *b"zzz\x07z");
}

#[test]
fn a_byte_just_past_an_evicted_table_stays_in_its_own_section() {
    let old = JOINED.build();
    let shrink = Shrink { bytes: vec![(section(&old, ".dynsym").file_range().end, 7)], ..usual(&old) };
    assert_eq!(content(&shrink.apply(&old).unwrap(), ".dynstr")[0], 7);
}

#[test]
fn symbols_around_a_container_that_stays() {
    let old = edit_record::<Symbol>(&SEPARATE.build(), ".dynsym", SECOND, |symbol| symbol.size += 1);
    let mut shrink = usual(&old);
    // Padding lies on both sides of the second container, and the first moves off the section's start.
    let second = CONTAINER_LEN..2 * CONTAINER_LEN - 8;
    shrink.moves[0] = Move { from: 0..CONTAINER_LEN - 8, to: 8..SHORT };
    shrink.moves[1] = Move { from: second.clone(), to: second.clone() };
    shrink.moves[2].to = second.end..second.end + SHORT;
    let new = checked(&old, &shrink);
    assert_eq!(record::<Symbol>(&new, ".dynsym", SECOND).size, CONTAINER_LEN + 1);
    assert_eq!(record::<Symbol>(&new, ".dynsym", GPU_SECTION).value, container(&old, 0));

    let with_symbol_at = |offset| {
        edit_record::<Symbol>(&old, ".dynsym", END, |symbol| symbol.value = container(&old, 0) + offset)
    };
    let new = checked(&with_symbol_at(second.end), &shrink);
    assert_eq!(record::<Symbol>(&new, ".dynsym", END).value, container(&old, 0) + second.end);
    assert_fails(shrink.apply(&with_symbol_at(second.start - 1)), "is in the middle of .gpu");
}

#[test]
fn a_symbol_follows_its_table_only_from_within_or_from_its_end() {
    let file = JOINED.build();
    let hash = section(&file, ".hash");
    let with_value =
        |value| shrunk(&edit_record::<Symbol>(&file, ".dynsym", TABLE, |symbol| symbol.value = value));
    let new = with_value(hash.addresses().end);
    assert_eq!(record::<Symbol>(&new, ".dynsym", TABLE).value, section(&new, ".hash").addresses().end);
    assert_eq!(record::<Symbol>(&with_value(0x9000), ".dynsym", TABLE).value, 0x9000);
}

#[test]
fn what_is_no_address_is_left_alone() {
    let file = Linked { pointers: Pointers::RelativeOverZeros, ..JOINED }.build();
    let number = section(&file, ".hash").addr;
    let new = shrunk(&edit_tag(&file, DT_NEEDED, |tag| tag.value = number));
    let mut tags = parse(&new).records::<Dynamic>(&section(&new, ".dynamic"));
    assert_eq!(tags.find(|(_, record)| record.tag == DT_NEEDED).unwrap().1.value, number);
    assert_eq!(content(&new, ".data"), [0; 64]);
}
