//! The few fields of NVIDIA's 128-bit instructions that show what constant bank 4 is read for.
//!
//! NVIDIA does not document the encoding. It is taken from what nvdisasm prints, and the tests compare the two for each
//! of `KNOWN_GPUS`. Whatever is not recognised gets the answer that keeps a table.

use std::ops::Range;

/// The compute capabilities whose instructions have been compared with nvdisasm's.
pub const KNOWN_GPUS: [u16; 13] = [75, 80, 86, 87, 88, 89, 90, 100, 103, 107, 110, 120, 121];
/// From this one on, a branch has the low bits of its distance in the place of a destination register.
const SPLIT_BRANCHES: u16 = 90;

pub const LEN: usize = 16;
/// The bank that holds the addresses of a cubin's variables and functions.
const ADDRESS_BANK: u32 = 4;

// The fields, in bits. An opcode is an operation and the form of its operands.
const OPCODE: Range<u32> = 0..12;
const OPERATION: Range<u32> = 0..9;
const FORM: Range<u32> = 9..12;
const GUARD: Range<u32> = 12..16;
const DESTINATION: Range<u32> = 16..24;
const INDEX: Range<u32> = 24..32;
const IMMEDIATE: Range<u32> = 32..64;
const OFFSET: Range<u32> = 38..54;
const WIDE_OFFSET: Range<u32> = 37..54;
const BANK: Range<u32> = 54..59;
const MOVED_BYTES: Range<u32> = 72..76;
const LOAD_SIZE: Range<u32> = 73..76;
/// Unless it is zero, `LDC` adds the high half of its index to the bank.
const LOAD_MODE: Range<u32> = 78..80;
const USES_UNIFORM_REGISTER: Range<u32> = 91..92;
/// In words, from the next instruction.
const DISTANCE: Range<u32> = 34..64;

/// The two forms that have an operand in a constant bank.
const CONSTANT_FORMS: [u32; 2] = [3, 5];
const ALWAYS: u32 = 7;
const ZERO_REGISTER: u32 = 255;
const ALL_BYTES: u32 = 0xf;
/// The values of `LOAD_SIZE` up to this one load at most an address.
const LOADS_64_BITS: u32 = 5;
const LOADS_128_BITS: u32 = 6;

// Opcodes, by nvdisasm's names.
const MOV_IMMEDIATE: u32 = 0x802;
const LDC: u32 = 0xb82;
const ULDC: u32 = 0xab9;
const LDCU: u32 = 0x7ac;
/// The operations of those three, and of `ULDC` with an index.
const CONSTANT_LOADS: [u32; 4] = [0x182, 0x0b9, 0x1ac, 0x0bb];
/// Arithmetic on ordinary registers, and conversions. A constant operand of these has at most 64 bits.
const ARITHMETIC: [Range<u32>; 2] = [0..0x80, 0x100..0x120];

const CONTROL: Range<u32> = 0x140..0x160;
const BRA: u32 = 0x147;
const CALL_RELATIVE: u32 = 0x944;
const BSSY: u32 = 0x945;
const WARPSYNC: u32 = 0x148;
const LEPC_RELATIVE: u32 = 0x94e;
/// These go on with the next instruction, leave the function, or return to a place that a call or `LEPC` names:
/// `BSYNC`, `BREAK`, `CALL.ABS`, `YIELD`, `EXIT`, `LEPC`, `RET`, two of `BMOV`, `BPT` and `NANOSLEEP`.
const WITHOUT_TARGET: [u32; 11] =
    [0x141, 0x142, 0x143, 0x146, 0x14d, 0x14e, 0x150, 0x155, 0x156, 0x15c, 0x15d];

/// These write at most a pair of registers: `MOV`, `CS2R`, `SEL`, `IADD3`, `LEA`, `LOP3`, `IMAD`, `IMAD.WIDE`, `HFMA2`,
/// `IADD` and `VIADD`.
const WRITES_PAIR: [u32; 11] = [0x002, 0x005, 0x007, 0x010, 0x011, 0x012, 0x024, 0x025, 0x031, 0x035, 0x036];
/// These write no ordinary register: `ISETP`, `UMOV`, `UIADD3`, `ULDC`, `LDCU`, `STL` and `BRA`.
const WRITES_NONE: [u32; 7] = [0x00c, 0x082, 0x090, 0x0b9, 0x1ac, 0x187, BRA];

#[derive(Debug, Clone, Copy)]
pub struct Instruction(u128);

/// What an instruction reads of the bank of addresses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Read {
    Nothing,
    /// At most `len` bytes at `offset`, to which the register `index` is added.
    At {
        offset: u32,
        len: u32,
        index: Option<u32>,
    },
    Unknown,
}

/// Where an instruction may lead besides the next one. Distances are in bytes, from the next one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Jump {
    Nowhere,
    Branch(i64),
    /// Some other instruction may lead there, as to a function or to a place where threads meet again.
    Entry(i64),
    Unknown,
}

/// What an instruction does to one register.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Keeps,
    Sets(u32),
    /// It does so only in the threads that its guard lets through.
    MaySet(u32),
    Unknown,
}

impl Instruction {
    pub fn new(bytes: &[u8; LEN]) -> Self {
        Self(u128::from_le_bytes(*bytes))
    }

    fn get(self, field: Range<u32>) -> u32 {
        ((self.0 >> field.start) & ((1 << field.len()) - 1)) as u32
    }

    fn get_signed(self, field: Range<u32>) -> i32 {
        let unused = u32::BITS - field.len() as u32;
        (self.get(field) << unused).cast_signed() >> unused
    }

    pub fn read(self) -> Read {
        let (opcode, operation) = (self.get(OPCODE), self.get(OPERATION));
        if opcode == LDC && self.get(LOAD_MODE) != 0 {
            return Read::Unknown;
        }
        if self.get(BANK) != ADDRESS_BANK {
            return Read::Nothing;
        }
        let is_load = CONSTANT_LOADS.contains(&operation);
        if !is_load && !CONSTANT_FORMS.contains(&self.get(FORM)) {
            return Read::Nothing;
        }
        let len = match self.get(LOAD_SIZE) {
            _ if !is_load => 8,
            ..=LOADS_64_BITS => 8,
            LOADS_128_BITS => 16,
            _ => 32,
        };
        let index = Some(self.get(INDEX)).filter(|&register| register != ZERO_REGISTER);
        let is_arithmetic = ARITHMETIC.iter().any(|range| range.contains(&operation));
        let offset = self.get_signed(OFFSET).cast_unsigned();
        match opcode {
            LDCU if index.is_none() => Read::At { offset: self.get(WIDE_OFFSET), len, index: None },
            _ if self.get(USES_UNIFORM_REGISTER) != 0 => Read::Unknown,
            LDC => Read::At { offset, len, index },
            _ if opcode == ULDC || is_arithmetic => Read::At { offset, len, index: None },
            _ => Read::Unknown,
        }
    }

    pub fn jump(self, gpu: u16) -> Jump {
        let (opcode, operation) = (self.get(OPCODE), self.get(OPERATION));
        let words = i64::from(self.get_signed(DISTANCE));
        let distance = words * 4;
        let branch_distance = if gpu >= SPLIT_BRANCHES {
            (words << DESTINATION.len() | i64::from(self.get(DESTINATION))) * 4
        } else {
            distance
        };
        match (opcode, operation) {
            (_, BRA) => Jump::Branch(branch_distance),
            (CALL_RELATIVE, _) => Jump::Entry(branch_distance),
            (BSSY, _) => Jump::Entry(distance),
            (LEPC_RELATIVE, _) => Jump::Entry(self.get_signed(INDEX.start..INDEX.start + 32).into()),
            (_, WARPSYNC) if gpu >= SPLIT_BRANCHES => Jump::Entry(branch_distance),
            (_, WARPSYNC) => Jump::Nowhere,
            _ if !CONTROL.contains(&operation) || WITHOUT_TARGET.contains(&operation) => Jump::Nowhere,
            _ => Jump::Unknown,
        }
    }

    pub fn effect_on(self, register: u32) -> Effect {
        let (operation, destination) = (self.get(OPERATION), self.get(DESTINATION));
        if self.get(OPCODE) == MOV_IMMEDIATE && destination == register && self.get(MOVED_BYTES) == ALL_BYTES
        {
            let value = self.get(IMMEDIATE);
            return if self.get(GUARD) == ALWAYS { Effect::Sets(value) } else { Effect::MaySet(value) };
        }
        // A pair begins with an even register.
        let is_in_pair = register == destination || register == destination | 1;
        let writes_pair = WRITES_PAIR.contains(&operation)
            || (self.get(OPCODE) == LDC && self.get(LOAD_SIZE) <= LOADS_64_BITS);
        if WRITES_NONE.contains(&operation) || (writes_pair && !is_in_pair) {
            Effect::Keeps
        } else {
            Effect::Unknown
        }
    }
}
