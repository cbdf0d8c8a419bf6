//! NVIDIA's 128-bit instructions as opcodes, operands grouped by opcode, and control bytes.
//!
//! NVIDIA does not document the encoding. The cuts are only guesses at where its fields lie: any
//! whole number of instructions comes back, whatever they mean.

use alloc::{vec, vec::Vec};

pub const STREAMS: usize = 3;
const OPCODES: usize = 0;
const OPERANDS: usize = 1;
const CONTROLS: usize = 2;

/// The three parts of an instruction, in order. The control bytes say how it is scheduled.
const OPCODE_LEN: usize = 2;
const OPERANDS_LEN: usize = 11;
const CONTROL_LEN: usize = 3;
const CONTROL_START: usize = OPCODE_LEN + OPERANDS_LEN;
pub const INSTRUCTION_LEN: usize = CONTROL_START + CONTROL_LEN;

/// The low twelve bits of the opcode's bytes name the operation.
const OPERATIONS: usize = 1 << 12;

#[inline]
pub fn operation(opcode: &[u8; OPCODE_LEN]) -> usize {
    usize::from(u16::from_le_bytes(*opcode)) % OPERATIONS
}

/// Where the operands of each instruction lie in their stream.
///
/// Instructions with one operation have similar operands, so the stream is sorted by operation. This is
/// a counting sort, which needs only the opcodes, so `join` can repeat it.
struct Places {
    /// For each operation, the place of its next instruction.
    next: Vec<u32>,
}

impl Places {
    fn new(opcodes: &[[u8; OPCODE_LEN]]) -> Self {
        let mut next = vec![0; OPERATIONS];
        for opcode in opcodes {
            next[operation(opcode)] += 1;
        }
        let mut start = 0;
        for slot in &mut next {
            let count = *slot;
            *slot = start;
            start += count;
        }
        Self { next }
    }

    /// The place of the next instruction, which has `opcode`.
    #[inline]
    fn take(&mut self, opcode: &[u8; OPCODE_LEN]) -> usize {
        let slot = &mut self.next[operation(opcode)];
        *slot += 1;
        *slot as usize - 1
    }
}

/// Fills the empty streams from `code`, which is a whole number of instructions.
pub fn split(code: &[u8], streams: &mut [Vec<u8>]) {
    let (instructions, _) = code.as_chunks::<INSTRUCTION_LEN>();
    let opcodes: Vec<_> = instructions.iter().map(|bytes| [bytes[0], bytes[1]]).collect();
    let mut places = Places::new(&opcodes);
    let mut operands = vec![[0; OPERANDS_LEN]; instructions.len()];
    let mut controls = vec![[0; CONTROL_LEN]; instructions.len()];
    for ((bytes, opcode), control) in instructions.iter().zip(&opcodes).zip(&mut controls) {
        operands[places.take(opcode)].copy_from_slice(&bytes[OPCODE_LEN..CONTROL_START]);
        control.copy_from_slice(&bytes[CONTROL_START..]);
    }
    streams[OPCODES] = opcodes.into_flattened();
    streams[OPERANDS] = operands.into_flattened();
    streams[CONTROLS] = controls.into_flattened();
}

/// The instructions that are still to be joined.
pub struct Instructions<'a> {
    opcodes: &'a [[u8; OPCODE_LEN]],
    controls: &'a [[u8; CONTROL_LEN]],
    operands: &'a [[u8; OPERANDS_LEN]],
    places: Places,
}

impl<'a> Instructions<'a> {
    /// Takes all of the streams, or returns `None` unless they make `code_len` bytes.
    pub fn new(streams: &mut [&'a [u8]; STREAMS], code_len: usize) -> Option<Self> {
        let [opcodes, operands, controls] = core::mem::take(streams);
        let count = code_len / INSTRUCTION_LEN;
        if !code_len.is_multiple_of(INSTRUCTION_LEN)
            || opcodes.len() != count * OPCODE_LEN
            || operands.len() != count * OPERANDS_LEN
            || controls.len() != count * CONTROL_LEN
        {
            return None;
        }
        let (opcodes, _) = opcodes.as_chunks();
        let (controls, _) = controls.as_chunks();
        let (operands, _) = operands.as_chunks();
        Some(Self { opcodes, controls, operands, places: Places::new(opcodes) })
    }

    /// Fills `code`, which is a whole number of instructions, with the next ones.
    pub fn fill(&mut self, code: &mut [u8]) -> Option<()> {
        let (instructions, _) = code.as_chunks_mut::<INSTRUCTION_LEN>();
        let opcodes = self.opcodes.split_off(..instructions.len())?;
        let controls = self.controls.split_off(..instructions.len())?;
        for ((bytes, opcode), control) in instructions.iter_mut().zip(opcodes).zip(controls) {
            *bytes.first_chunk_mut()? = *opcode;
            *bytes[OPCODE_LEN..].first_chunk_mut()? = *self.operands.get(self.places.take(opcode))?;
            *bytes.last_chunk_mut()? = *control;
        }
        Some(())
    }
}
