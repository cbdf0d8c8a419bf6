//! The addresses that AArch64 code takes. The encodings are in the Arm Architecture Reference Manual,
//! chapter C4: <https://developer.arm.com/documentation/ddi0487>.

use super::{CodeModel, Finder, Reference};

/// The unit in which `adrp` counts, whatever the size of the machine's pages.
const PAGE: u64 = 4096;
const INSTRUCTION_LEN: u64 = 4;
/// How many instructions after an `adrp` or `movz` are searched for the rest of its address.
const LOOK_AHEAD: usize = 256;

/// The instructions whose bits under `mask` are `bits`.
#[derive(Debug, Clone, Copy)]
struct Encoding {
    mask: u32,
    bits: u32,
}

const ADRP: Encoding = Encoding { mask: 0x9f00_0000, bits: 0x9000_0000 };
const ADR: Encoding = Encoding { mask: 0x9f00_0000, bits: 0x1000_0000 };
const LOAD_LITERAL: Encoding = Encoding { mask: 0x3b00_0000, bits: 0x1800_0000 };
/// `add` of 64 bits, with an immediate that is not shifted.
const ADD_IMMEDIATE: Encoding = Encoding { mask: 0xffc0_0000, bits: 0x9100_0000 };
const LOAD_STORE_UNSIGNED_OFFSET: Encoding = Encoding { mask: 0x3b00_0000, bits: 0x3900_0000 };
const MOVZ_OR_MOVK: Encoding = Encoding { mask: 0x5f80_0000, bits: 0x5280_0000 };
const B: Encoding = Encoding { mask: 0xfc00_0000, bits: 0x1400_0000 };
const BR_OR_RET: Encoding = Encoding { mask: 0xffbf_fc1f, bits: 0xd61f_0000 };
// Whole classes, of which it matters only that they write a register.
const DATA_PROCESSING_IMMEDIATE: Encoding = Encoding { mask: 0x1c00_0000, bits: 0x1000_0000 };
const DATA_PROCESSING_REGISTER: Encoding = Encoding { mask: 0x0e00_0000, bits: 0x0a00_0000 };
const INTEGER_LOAD: Encoding = Encoding { mask: 0x0e40_0000, bits: 0x0840_0000 };

/// Some bits of an instruction.
#[derive(Debug, Clone, Copy)]
struct Field {
    lowest: u32,
    width: u32,
}

// The names in brackets are the manual's.
/// The register that is written or stored (Rd, Rt).
const DESTINATION: Field = Field { lowest: 0, width: 5 };
/// The register to which an offset is added (Rn).
const BASE: Field = Field { lowest: 5, width: 5 };
/// That offset (imm12).
const OFFSET: Field = Field { lowest: 10, width: 12 };
/// A distance without its lowest two bits (immhi, imm19).
const DISTANCE_HIGH: Field = Field { lowest: 5, width: 19 };
/// Those two bits, which only `adr` and `adrp` have (immlo).
const DISTANCE_LOW: Field = Field { lowest: 29, width: 2 };
/// The logarithm of the number of bytes that are loaded or stored (size).
const ACCESS_SIZE: Field = Field { lowest: 30, width: 2 };
/// Whether the register that is loaded or stored is a vector register (V).
const IS_VECTOR: Field = Field { lowest: 26, width: 1 };
/// For a vector register, whether all its 16 bytes are accessed (the high bit of opc).
const IS_WHOLE_VECTOR: Field = Field { lowest: 23, width: 1 };
/// For an integer register, zero for a store (opc).
const LOAD_KIND: Field = Field { lowest: 22, width: 2 };
/// The sixteen bits that `movz` or `movk` sets (imm16).
const MOVE_BITS: Field = Field { lowest: 5, width: 16 };
/// Which quarter of the register they go to (hw).
const MOVE_QUARTER: Field = Field { lowest: 21, width: 2 };
/// Set for `movk` (the low bit of opc).
const MOVE_KEEPS_REST: Field = Field { lowest: 29, width: 1 };

impl Field {
    fn of(self, word: u32) -> u32 {
        (word >> self.lowest) & ((1 << self.width) - 1)
    }

    /// Shifting the field to the top and back again extends its sign.
    fn signed(self, word: u32) -> i64 {
        let at_top = word.cast_signed() << (u32::BITS - self.lowest - self.width);
        i64::from(at_top >> (u32::BITS - self.width))
    }
}

/// The instructions that build or use an address.
#[derive(Debug, Clone, Copy)]
enum Instruction {
    /// `adrp`: the page at this distance from the instruction's own.
    Page { distance: i64 },
    /// `adr`: the address at this distance.
    Address { distance: i64 },
    /// A load from the address at this distance.
    Literal { distance: i64 },
    /// `add`, or a load or store, of a register and an offset within a page.
    Offset { base: u32, offset: u64, writes: bool },
    /// `movz` or `movk`: sixteen bits of a number.
    Bits { value: u64, shift: u32, keeps_rest: bool },
    /// `ret`, or a jump, after which other code follows.
    Leave,
    /// Anything else, and whether it writes the register in its lowest bits.
    Other { writes: bool },
}

impl Instruction {
    fn decode(word: u32) -> Self {
        let is = |encoding: Encoding| word & encoding.mask == encoding.bits;
        let base = BASE.of(word);
        let offset = u64::from(OFFSET.of(word));
        let distance_high = DISTANCE_HIGH.signed(word) << DISTANCE_LOW.width;
        let distance = distance_high | i64::from(DISTANCE_LOW.of(word));
        if is(ADRP) {
            Self::Page { distance: distance * PAGE as i64 }
        } else if is(ADR) {
            Self::Address { distance }
        } else if is(LOAD_LITERAL) {
            Self::Literal { distance: distance_high }
        } else if is(ADD_IMMEDIATE) {
            Self::Offset { base, offset, writes: true }
        } else if is(LOAD_STORE_UNSIGNED_OFFSET) {
            let is_vector = IS_VECTOR.of(word) == 1;
            // The offset counts in units of the access.
            let unit: u64 =
                if is_vector && IS_WHOLE_VECTOR.of(word) == 1 { 16 } else { 1 << ACCESS_SIZE.of(word) };
            Self::Offset { base, offset: offset * unit, writes: !is_vector && LOAD_KIND.of(word) != 0 }
        } else if is(MOVZ_OR_MOVK) {
            Self::Bits {
                value: MOVE_BITS.of(word).into(),
                shift: MOVE_BITS.width * MOVE_QUARTER.of(word),
                keeps_rest: MOVE_KEEPS_REST.of(word) == 1,
            }
        } else if is(B) || is(BR_OR_RET) {
            Self::Leave
        } else {
            Self::Other {
                writes: is(DATA_PROCESSING_IMMEDIATE) || is(DATA_PROCESSING_REGISTER) || is(INTEGER_LOAD),
            }
        }
    }

    /// Whether it overwrites the register in its `DESTINATION` field.
    fn writes(self) -> bool {
        match self {
            Self::Offset { writes, .. } | Self::Other { writes } => writes,
            Self::Leave => false,
            Self::Page { .. } | Self::Address { .. } | Self::Literal { .. } | Self::Bits { .. } => true,
        }
    }
}

/// Searches `code`, which is loaded at the address `base`.
pub fn search(base: u64, code: &[u8], model: CodeModel, finder: &mut Finder) {
    let (words, _) = code.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u32::from_le_bytes(*word);
        let site = base + INSTRUCTION_LEN * index as u64;
        let following = words[index + 1..].iter().take(LOOK_AHEAD).map(|word| u32::from_le_bytes(*word));
        let register = DESTINATION.of(word);
        let reference = Reference::Code(site);
        match Instruction::decode(word) {
            Instruction::Page { distance } => {
                let page = (site - site % PAGE).wrapping_add_signed(distance);
                follow_page(page, register, following, reference, finder);
            }
            Instruction::Address { distance } | Instruction::Literal { distance } => {
                let target = site.wrapping_add_signed(distance);
                finder.address(target, reference);
                // To avoid an erratum of the Cortex-A53, linkers turn some `adrp` into `adr`.
                if target % PAGE == 0 {
                    follow_page(target, register, following, reference, finder);
                }
            }
            Instruction::Bits { value, shift, keeps_rest: false } if model.fixed => {
                if let Some(number) = follow_number(value << shift, register, following) {
                    finder.number(number, reference);
                }
            }
            _ => {}
        }
    }
}

/// Records each address that is built from the `page` in `register`. If none is seen, it may be any.
fn follow_page(
    page: u64,
    register: u32,
    following: impl Iterator<Item = u32>,
    reference: Reference,
    finder: &mut Finder,
) {
    if page >= finder.span.end || page + PAGE <= finder.span.start {
        return;
    }
    let mut used = false;
    for word in following {
        let instruction = Instruction::decode(word);
        if let Instruction::Offset { base, offset, .. } = instruction
            && base == register
        {
            finder.address(page + offset, reference);
            used = true;
        }
        if matches!(instruction, Instruction::Leave)
            || (instruction.writes() && DESTINATION.of(word) == register)
        {
            break;
        }
    }
    if !used {
        finder.somewhere_in(page..page + PAGE, reference);
    }
}

/// The number that `movk` instructions complete in `register`, if any does.
fn follow_number(start: u64, register: u32, following: impl Iterator<Item = u32>) -> Option<u64> {
    let mut number = None;
    for word in following.filter(|&word| DESTINATION.of(word) == register) {
        match Instruction::decode(word) {
            Instruction::Bits { value, shift, keeps_rest: true } => {
                let rest = number.unwrap_or(start) & !(0xffff << shift);
                number = Some(rest | (value << shift));
            }
            other if other.writes() => break,
            _ => {}
        }
    }
    number
}
