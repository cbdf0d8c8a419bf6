//! The addresses that x86-64 code takes. The code models are in the System V psABI, section 3.5:
//! <https://gitlab.com/x86-psABIs/x86-64-ABI>.
//!
//! Decoding all of a large library would take longer than compressing it. So the bytes are searched
//! for a field that would lead to a container, and only the code just before such a field is decoded.

use super::{CodeModel, Finder, Reference};
use iced_x86::{Decoder, DecoderOptions, Instruction, OpKind, Register};
use std::ops::Range;

/// How far before a field decoding starts. From any byte, a decoder falls into step with the true
/// instructions within a few of them.
const RUN_UP: usize = 128;
/// An immediate of up to this many bytes may lie between a displacement and its instruction's end.
const MAX_IMMEDIATE: u64 = 4;
/// The length of a displacement, and of an address that an instruction holds in 32 bits.
const FIELD_LEN: u64 = 4;
/// The opcode of `lea`, which computes an address.
const LEA: u8 = 0x8d;

/// Searches `code`, which is loaded at the address `base`.
pub fn search(base: u64, code: &[u8], model: CodeModel, finder: &mut Finder) {
    let near = finder.span.start.saturating_sub(MAX_IMMEDIATE)..finder.span.end;
    // The loop needs two bytes before a field, and the first instruction may have only one.
    record(&Decoder::with_ip(64, code, base, DecoderOptions::NONE).decode(), model, finder);
    // The offset up to which the code has been decoded.
    let mut decoded = 0;
    for (start, window) in code.array_windows().enumerate() {
        // If the last four bytes are a field, the first two end the opcode and say what kind it is.
        let &[earlier, previous, a, b, c, d] = window;
        let field = i32::from_le_bytes([a, b, c, d]);
        let at = start + 2;
        let relative = (base + at as u64 + FIELD_LEN).wrapping_add_signed(field.into());
        let may_lead_there = (is_rip_relative(previous) && near.contains(&relative))
            || (model.fixed && near.contains(&u64::from(field.cast_unsigned())))
            || (model.has_image_base && finder.is_start(field.cast_unsigned().into()))
            || (is_movabs(earlier, previous) && wide_field_leads_to(&near, &code[at..], model));
        if !may_lead_there {
            continue;
        }
        // This needs no decoder, which padding or data just before the instruction could mislead.
        if earlier == LEA && is_rip_relative(previous) && finder.is_start(relative) {
            // The instruction begins one byte before its opcode, with a REX prefix.
            let site = base + start.saturating_sub(1) as u64;
            finder.address(relative, Reference::Code(site));
        }
        if at >= decoded {
            let from = decoded.max(at.saturating_sub(RUN_UP));
            let mut decoder = Decoder::with_ip(64, &code[from..], base + from as u64, DecoderOptions::NONE);
            if let Some(instruction) = decoder.iter().find(|found| found.next_ip() > base + at as u64) {
                record(&instruction, model, finder);
                decoded = (instruction.next_ip() - base) as usize;
            }
        }
    }
}

/// Whether the 64 bits that `bytes` begin with are an address in `range`, or its distance from the
/// global offset table. All of them count, as this form is for what is more than 2 GiB away.
fn wide_field_leads_to(range: &Range<u64>, bytes: &[u8], model: CodeModel) -> bool {
    let Some(&field) = bytes.first_chunk() else { return false };
    let field = u64::from_le_bytes(field);
    (model.fixed && range.contains(&field))
        || model.got.is_some_and(|got| range.contains(&got.wrapping_add(field)))
}

/// Whether a ModR/M byte says that a displacement from the next instruction follows: its `mod`
/// is 0 and its `r/m` is 5, whichever register is between them.
fn is_rip_relative(mod_rm: u8) -> bool {
    mod_rm & 0b1100_0111 == 0b0000_0101
}

/// Whether these are the REX.W prefix and the opcode of a move with a 64-bit immediate.
/// The bits that are masked out name the register.
fn is_movabs(prefix: u8, opcode: u8) -> bool {
    prefix & 0xfe == 0x48 && opcode & 0xf8 == 0xb8
}

/// Records each operand that is, or may be, an address.
fn record(instruction: &Instruction, model: CodeModel, finder: &mut Finder) {
    let reference = Reference::Code(instruction.ip());
    for operand in 0..instruction.op_count() {
        let kind = instruction.op_kind(operand);
        if kind == OpKind::Memory {
            let address = instruction.memory_displacement64();
            match instruction.memory_base() {
                // The decoder has already added the instruction's own address.
                Register::RIP => finder.address(address, reference),
                Register::None if model.fixed => finder.address(address, reference),
                _ if model.fixed => finder.number(address, reference),
                // A large stack frame has such offsets by chance.
                Register::RSP => {}
                _ if model.has_image_base && finder.is_start(address) => finder.address(address, reference),
                _ => {}
            }
        } else if let Ok(immediate) = instruction.try_immediate(operand) {
            if model.fixed {
                finder.number(immediate, reference);
            }
            if let (OpKind::Immediate64, Some(got)) = (kind, model.got) {
                finder.number(got.wrapping_add(immediate), reference);
            }
        }
    }
}
