//! Code and data that lead to a container with no relocation.

use crate::harness::*;
use kernpress_binary::{Reference, Search};
use zerocopy::IntoBytes;

const FIXED: Linked = Linked { pointers: Pointers::Fixed, ..SEPARATE };

// The starts of x86-64 instructions.
const LEA_RIP: &[u8] = b"\x48\x8d\x05";
const MOV_FROM_RIP: &[u8] = b"\x48\x8b\x05";
const MOV_TO_EAX: &[u8] = b"\xb8";
const MOV_TO_R8D: &[u8] = b"\x41\xb8";
const MOVABS: &[u8] = b"\x48\xb8";

fn references(file: &[u8]) -> Vec<Option<Reference>> {
    let containers = [0, 1, 2].map(|index| container(file, index)..container(file, index + 1));
    let known = sites(file).into_iter().collect();
    let foreign = [index(file, ".gpu")];
    parse(file).references(Search {
        containers: &containers,
        known: &known,
        foreign: &foreign,
        done: &|_| {},
    })
}

/// With `code` at the start of `.text`, the second container alone must be found in use.
#[track_caller]
fn assert_pins_second(file: &[u8], code: &[u8]) {
    let site = Reference::Code(section(file, ".text").addr);
    assert_eq!(references(&with_bytes(file, ".text", code)), [None, Some(site), None]);
}

/// An instruction for the start of `.text` that ends with its distance to `target`.
fn rip_relative(file: &[u8], opcode: &[u8], target: u64) -> Vec<u8> {
    let next = section(file, ".text").addr + opcode.len() as u64 + 4;
    [opcode, (target.wrapping_sub(next) as u32).as_bytes()].concat()
}

#[test]
fn known_pointers_are_no_references() {
    assert_eq!(references(&SEPARATE.build()), [None; 3]);
    assert_eq!(references(&FIXED.build()), [None; 3]);
}

#[test]
fn x86_64_code() {
    let file = SEPARATE.build();
    let second = container(&file, 1);
    assert_pins_second(&file, &rip_relative(&file, LEA_RIP, second));
    assert_pins_second(&file, &rip_relative(&file, MOV_FROM_RIP, second + 100));
    let from_got = second.wrapping_sub(section(&file, ".data").addr);
    assert_pins_second(&file, &[MOVABS, from_got.as_bytes()].concat());
    let number = [MOV_TO_EAX, (second as u32).as_bytes()].concat();
    assert_eq!(references(&with_bytes(&file, ".text", &number)), [None; 3]);

    let file = FIXED.build();
    let second = container(&file, 1);
    assert_pins_second(&file, &[MOV_TO_R8D, (second as u32).as_bytes()].concat());
    assert_pins_second(&file, &[MOVABS, second.as_bytes()].concat());
}

#[test]
fn aarch64_code() {
    const RET: u32 = 0xd65f_03c0;
    let file = Linked { machine: EM_AARCH64, ..FIXED }.build();
    let site = section(&file, ".text").addr as u32;
    let second = container(&file, 1) as u32;
    // Each of these instructions works on x0.
    let with_distance = |opcode: u32, distance: u32| opcode | ((distance & 3) << 29) | ((distance >> 2) << 5);
    let adrp = with_distance(0x9000_0000, second / 4096 - site / 4096);
    let adr = with_distance(0x1000_0000, second - site);
    let add = 0x9100_0000 | ((second % 4096) << 10);
    let ldr = 0xf940_0000 | ((second % 4096 / 8) << 10);
    let ldr_literal = 0x5800_0000 | (((second - site) / 4) << 5);
    let movz = 0xd2a0_0000 | ((second >> 16) << 5);
    let movk = 0xf280_0000 | ((second & 0xffff) << 5);
    for code in
        [[adrp, add, RET], [adrp, ldr, RET], [adr, RET, RET], [ldr_literal, RET, RET], [movz, movk, RET]]
    {
        assert_pins_second(&file, code.as_bytes());
    }
    // The rest of the address is not seen, so each container in that page may be meant.
    let found = references(&with_bytes(&file, ".text", [adrp, RET, add].as_bytes()));
    let is_in_page = |index| {
        container(&file, index) / 4096 <= u64::from(second) / 4096
            && container(&file, index + 1) > u64::from(second) / 4096 * 4096
    };
    assert_eq!(Vec::from_iter(found.iter().map(Option::is_some)), [0, 1, 2].map(is_in_page));
}

#[test]
fn a_stored_address_counts_only_at_a_fixed_address() {
    let stored = |file: &[u8]| references(&with_bytes(file, ".rodata", container(file, 1).as_bytes()));
    let file = FIXED.build();
    assert_eq!(stored(&file), [None, Some(Reference::Stored(section(&file, ".rodata").addr)), None]);
    assert_eq!(stored(&SEPARATE.build()), [None; 3]);
}

#[test]
fn a_stored_distance_counts_only_if_code_uses_it() {
    let file = SEPARATE.build();
    let site = section(&file, ".rodata").addr;
    let file = with_bytes(&file, ".rodata", ((container(&file, 1) - site) as u32).as_bytes());
    assert_eq!(references(&file), [None; 3]);
    let file = with_bytes(&file, ".text", &rip_relative(&file, LEA_RIP, site));
    assert_eq!(references(&file), [None, Some(Reference::Stored(site)), None]);
}

#[test]
fn x86_64_code_that_reaches_further_than_32_bits() {
    let far = |recipe: Linked| edit_section(&recipe.build(), ".gpu", |s| s.addr += 1 << 32);
    let file = far(SEPARATE);
    let from_got = container(&file, 1) - section(&file, ".data").addr;
    assert_pins_second(&file, &[MOVABS, from_got.as_bytes()].concat());
    let file = far(FIXED);
    assert_pins_second(&file, &[MOVABS, container(&file, 1).as_bytes()].concat());
}

#[test]
fn x86_64_code_that_counts_from_a_global_offset_table_with_no_tag() {
    let file = edit_tag(&SEPARATE.build(), DT_PLTGOT, |tag| tag.tag = DT_NEEDED);
    let got = section(&file, ".after");
    let name = section(&file, ".shstrtab").offset + u64::from(got.name);
    let file = edit::<[u8; 5]>(&file, name, |name| *name = *b".got\0");
    assert_pins_second(&file, &[MOVABS, container(&file, 1).wrapping_sub(got.addr).as_bytes()].concat());
}

#[test]
fn a_note_that_code_reads_does_not_slide() {
    let file = SEPARATE.build();
    let file = with_bytes(&file, ".text", &rip_relative(&file, LEA_RIP, section(&file, ".note.own").addr));
    assert_refused(&file, ".note.own follows the table, and the file's own code may read it");
}

#[test]
fn x86_64_code_with_an_address_in_its_second_byte() {
    let file = FIXED.build();
    assert_pins_second(&file, &[MOV_TO_EAX, (container(&file, 1) as u32).as_bytes()].concat());
}
