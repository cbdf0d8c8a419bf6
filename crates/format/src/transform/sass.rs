//! NVIDIA's 128-bit instructions as opcodes, operands grouped by opcode, and control bytes.

use alloc::{vec, vec::Vec};

pub const STREAMS: usize = 3;
const OPERAND_LEN: usize = 11;

/// For each instruction in turn, where its operands are once they are grouped by opcode.
fn places(opcodes: &[[u8; 2]]) -> impl Iterator<Item = usize> {
    let group = |opcode: &[u8; 2]| usize::from(u16::from_le_bytes(*opcode) & 0xfff);
    let (mut next, mut end) = (vec![0; 1 << 12], 0);
    opcodes.iter().for_each(|opcode| next[group(opcode)] += OPERAND_LEN);
    next.iter_mut().for_each(|slot| (*slot, end) = (end, end + *slot));
    opcodes.iter().map(move |opcode| {
        next[group(opcode)] += OPERAND_LEN;
        next[group(opcode)] - OPERAND_LEN
    })
}

pub fn split(code: &[u8], streams: &mut [Vec<u8>]) {
    let instructions = code.as_chunks::<16>().0;
    let opcodes: Vec<_> = instructions.iter().map(|bytes| [bytes[0], bytes[1]]).collect();
    streams[1] = vec![0; instructions.len() * OPERAND_LEN];
    for (bytes, at) in instructions.iter().zip(places(&opcodes)) {
        streams[1][at..at + OPERAND_LEN].copy_from_slice(&bytes[2..13]);
        streams[2].extend(&bytes[13..]);
    }
    streams[0] = opcodes.into_flattened();
}

pub fn join(streams: &mut [&[u8]; STREAMS], len: usize, code: &mut Vec<u8>) -> Option<()> {
    let [opcodes, operands, controls] = core::mem::take(streams);
    let ((opcodes, []), (controls, [])) = (opcodes.as_chunks::<2>(), controls.as_chunks::<3>()) else {
        return None;
    };
    (len / 16 == opcodes.len()
        && controls.len() == opcodes.len()
        && operands.len() == opcodes.len() * OPERAND_LEN)
        .then_some(())?;
    for ((opcode, control), at) in opcodes.iter().zip(controls).zip(places(opcodes)) {
        code.extend_from_slice(opcode);
        code.extend_from_slice(&operands[at..at + OPERAND_LEN]);
        code.extend_from_slice(control);
    }
    Some(())
}
