//! AMDGCN instructions, gfx9 to gfx12, as an opcode stream and a stream for each encoding class.
//!
//! Only an instruction's class and length are worked out, and from bytes that the decoder already
//! has. Data, or an unknown GPU's code, is cut up wrongly and so compresses worse, but comes back.

use super::take;
use alloc::vec::Vec;

pub const STREAMS: usize = 10;
const OPCODES: usize = 0;
const VECTOR_2: usize = 1;
const VECTOR_1: usize = 2;
const SCALAR: usize = 3;
const PROGRAM: usize = 4;
const VECTOR_3: usize = 5;
const DUAL: usize = 6;
const LOCAL: usize = 7;
const MEMORY: usize = 8;
const LITERALS: usize = 9;

/// The generation that a code object's machine number belongs to. Later ones count as 12.
pub fn generation(file: &[u8]) -> u8 {
    match file.get(48) {
        Some(..=0x32 | 0x3f | 0x40 | 0x4b | 0x4c | 0x4f | 0x51 | 0x5f) => 9,
        Some(0x33..=0x3e | 0x42 | 0x45 | 0x52 | 0x53) => 10,
        Some(0x41 | 0x43 | 0x44 | 0x46 | 0x47 | 0x4a | 0x54 | 0x55 | 0x58) => 11,
        _ => 12,
    }
}

/// From an instruction's top byte: its class, how many top bytes are its opcode, and its length.
fn shape(generation: u8, top: u8) -> (usize, usize, usize) {
    match (top >> 2, generation) {
        (..=0x1e, _) => (VECTOR_2, 1, 4),
        (0x1f, _) => (VECTOR_1, 1, 4),
        _ if top == 0xbf => (PROGRAM, 2, 4),
        (0x20..=0x2f, _) => (SCALAR, 1, 4),
        (0x34, 9) | (0x33 | 0x35, 10..) => (VECTOR_3, 2, 8),
        (0x32, 11..) => (DUAL, 2, 8),
        (0x36, _) => (LOCAL, 2, 8),
        (0x31 | 0x34 | 0x39 | 0x3b, 12..) => (MEMORY, 2, 12),
        _ => (MEMORY, 2, 8),
    }
}

/// Whether a word with a constant or a modifier follows.
fn has_literal(generation: u8, class: usize, bytes: &[u8]) -> bool {
    let source = |at: usize, shift: u8| (u16::from_le_bytes([bytes[at], bytes[at + 1]]) >> shift) & 0x1ff;
    let extends = |source| matches!(source, 233 | 234 | 249 | 250 | 255);
    let inline_constant: [u8; 4] = if generation == 9 { [23, 24, 36, 37] } else { [44, 45, 55, 56] };
    match class {
        VECTOR_2 => extends(source(0, 0)) || inline_constant.contains(&(bytes[3] >> 1)),
        VECTOR_1 => extends(source(0, 0)),
        SCALAR => {
            !(0xb0..0xbe).contains(&bytes[3]) && (bytes[0] == 255 || (bytes[1] == 255 && bytes[3] != 0xbe))
        }
        PROGRAM => bytes[2] < 0x80 && (bytes[0] == 255 || bytes[1] == 255),
        VECTOR_3 => generation > 9 && (extends(source(4, 0)) || source(5, 1) == 255 || source(6, 2) == 255),
        DUAL => source(0, 0) == 255 || source(4, 0) == 255,
        _ => false,
    }
}

pub fn split(generation: u8, mut code: &[u8], streams: &mut [Vec<u8>]) {
    // The last bytes, which might not hold a whole instruction, go as they are.
    while code.len() >= 12 {
        let (class, opcode, mut len) = shape(generation, code[3]);
        streams[OPCODES].extend(code[4 - opcode..4].iter().rev());
        streams[class].extend(code[..4 - opcode].iter().chain(&code[4..len]));
        if has_literal(generation, class, code) {
            streams[LITERALS].extend(&code[len..len + 4]);
            len += 4;
        }
        code = &code[len..];
    }
    streams[LITERALS].extend(code);
}

pub fn join(generation: u8, streams: &mut [&[u8]; STREAMS], total: usize, code: &mut Vec<u8>) -> Option<()> {
    while total - code.len() >= 12 {
        let mut bytes = [0; 12];
        bytes[3] = *streams[OPCODES].split_off_first()?;
        let (class, opcode, mut len) = shape(generation, bytes[3]);
        let own = take(&mut streams[class], len - opcode)?;
        bytes[..2].copy_from_slice(&own[..2]);
        bytes[2] = if opcode == 2 { *streams[OPCODES].split_off_first()? } else { own[2] };
        bytes[4..len].copy_from_slice(&own[4 - opcode..]);
        if has_literal(generation, class, &bytes) {
            bytes[len..len + 4].copy_from_slice(take(&mut streams[LITERALS], 4)?);
            len += 4;
        }
        code.extend_from_slice(&bytes[..len]);
    }
    code.extend_from_slice(take(&mut streams[LITERALS], total - code.len())?);
    Some(())
}
