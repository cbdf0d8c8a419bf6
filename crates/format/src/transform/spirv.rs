//! Transform 1: a SPIR-V module as eight streams.
//!
//! An id that is already defined is coded as its ordinal among the globals, or by how far back it
//! is among the function's own, which makes variants of one shader nearly identical. The opcode
//! table only steers words to streams: a wrong guess costs bytes, never correctness. So it is
//! frozen, and does not follow the SPIR-V grammar.

use super::{apply_step, put_varint, step, take, take_varint};
use alloc::{collections::BTreeMap, vec, vec::Vec};

pub const STREAMS: usize = 8;
const OPCODES: usize = 0;
const TYPES: usize = 1;
const RESULTS: usize = 2;
const OPERANDS: usize = 3;
const STRINGS: usize = 4;
const TARGETS: usize = 5;
const DECORATIONS: usize = 6;
const GLOBALS: usize = 7;

const MAGIC: [u8; 4] = [3, 2, 0x23, 7];
const HEADER_LEN: usize = 20;
const FUNCTION: u32 = 54;
const FUNCTION_END: u32 = 56;

/// The role of each word after the first; the last letter repeats.
/// `t` type, `r` result, `i` id, `l` literal, `s` string, `a` annotated id, `d` decoration.
fn roles(opcode: u32) -> &'static [u8] {
    match opcode {
        2 | 4 | 10 | 15 | 330 => b"s",
        3 => b"lls",
        5 => b"as",
        6 => b"ads",
        7 | 11 => b"rs",
        8 | 39 | 247 | 256 | 257 => b"il",
        12 => b"trili",
        14 | 16 | 17 => b"l",
        21 | 22 => b"rl",
        23..=25 => b"ril",
        32 => b"rli",
        19..=38 | 73 | 248 | 4456 => b"ri",
        43 | 50 => b"trl",
        52 | 54 | 59 => b"trli",
        61 | 81 => b"tril",
        62 | 63 | 246 => b"iil",
        71 | 72 | 332 | 5632 | 5633 => b"ad",
        79 | 82 => b"triil",
        64 | 99 | 218..=221 | 224 | 225 | 228 | 249..=255 | 4458 => b"i",
        _ => b"tri",
    }
}

fn role(roles: &[u8], index: usize) -> u8 {
    roles[index.min(roles.len() - 1)]
}

/// What both directions know of the module so far.
#[derive(Default)]
struct Scope {
    globals: Vec<u32>,
    locals: Vec<u32>,
    in_function: bool,
    result: u32,
    annotated: u32,
}

impl Scope {
    fn define(&mut self, id: u32) {
        self.result = id;
        if self.in_function { &mut self.locals } else { &mut self.globals }.push(id);
    }

    fn finish(&mut self, opcode: u32) {
        if opcode == FUNCTION || opcode == FUNCTION_END {
            self.in_function = opcode == FUNCTION;
            self.locals.clear();
        }
    }

    fn stream(&self, role: u8) -> usize {
        match role {
            b'r' => RESULTS,
            b's' => STRINGS,
            b'a' => TARGETS,
            b'd' => DECORATIONS,
            _ if !self.in_function => GLOBALS,
            b't' => TYPES,
            b'i' => OPERANDS,
            _ => OPCODES,
        }
    }
}

pub fn split(module: &[u8]) -> Option<Vec<Vec<u8>>> {
    let (header, body) = module.split_at_checked(HEADER_LEN)?;
    let (mut words, []) = body.as_chunks::<4>() else { return None };
    let mut streams = vec![Vec::new(); STREAMS];
    streams[GLOBALS].extend(header.strip_prefix(&MAGIC)?);
    let (mut scope, mut ordinals) = (Scope::default(), BTreeMap::<u32, usize>::new());
    while let Some(&first) = words.first() {
        let (opcode, len) = (u32::from_le_bytes(first) & 0xffff, u32::from_le_bytes(first) >> 16);
        let operands = words.split_off(..len as usize)?.get(1..)?;
        put_varint(&mut streams[OPCODES], opcode.into());
        put_varint(&mut streams[OPCODES], operands.len() as u64);
        for (index, &bytes) in operands.iter().enumerate() {
            let (role, word) = (role(roles(opcode), index), u32::from_le_bytes(bytes));
            let stream = &mut streams[scope.stream(role)];
            let code = match role {
                b's' => {
                    stream.extend(bytes);
                    continue;
                }
                b'r' => {
                    ordinals.insert(
                        word,
                        if scope.in_function { scope.locals.len() } else { scope.globals.len() },
                    );
                    (step(scope.result, word), scope.define(word)).0
                }
                b'a' => step(core::mem::replace(&mut scope.annotated, word), word),
                b't' | b'i' => match ordinals.get(&word) {
                    Some(&at) if scope.locals.get(at) == Some(&word) => {
                        ((scope.locals.len() - 1 - at) as u64) << 1
                    }
                    Some(&at) if scope.globals.get(at) == Some(&word) => (at as u64) << 2 | 1,
                    _ => step(scope.result, word) << 2 | 3,
                },
                _ => word.into(),
            };
            put_varint(stream, code);
        }
        scope.finish(opcode);
    }
    Some(streams)
}

pub fn join(streams: &mut [&[u8]; STREAMS], module: &mut [u8]) -> Option<()> {
    let (header, body) = module.split_at_mut_checked(HEADER_LEN)?;
    let (mut words, []) = body.as_chunks_mut::<4>() else { return None };
    header[..4].copy_from_slice(&MAGIC);
    header[4..].copy_from_slice(take(&mut streams[GLOBALS], HEADER_LEN - 4)?);
    let mut scope = Scope::default();
    while let Some(first) = words.split_off_first_mut() {
        let opcode = u32::from(u16::try_from(take_varint(&mut streams[OPCODES])?).ok()?);
        let count = u16::try_from(take_varint(&mut streams[OPCODES])?).ok()?;
        *first = (u32::from(count.checked_add(1)?) << 16 | opcode).to_le_bytes();
        let roles = roles(opcode);
        for (index, bytes) in words.split_off_mut(..count.into())?.iter_mut().enumerate() {
            let role = role(roles, index);
            let stream = &mut streams[scope.stream(role)];
            if role == b's' {
                bytes.copy_from_slice(take(stream, 4)?);
                continue;
            }
            let code = take_varint(stream)?;
            let word = match role {
                b'r' => {
                    scope.define(apply_step(scope.result, code));
                    scope.result
                }
                b'a' => {
                    scope.annotated = apply_step(scope.annotated, code);
                    scope.annotated
                }
                b't' | b'i' => match code & 3 {
                    1 => *scope.globals.get((code >> 2) as usize)?,
                    3 => apply_step(scope.result, code >> 2),
                    _ => *scope.locals.iter().nth_back((code >> 1) as usize)?,
                },
                _ => code as u32,
            };
            *bytes = word.to_le_bytes();
        }
        scope.finish(opcode);
    }
    Some(())
}
