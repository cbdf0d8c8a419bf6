//! AMDGCN instructions, gfx9 to gfx12, as an opcode stream and a stream for each class of encodings.
//!
//! An instruction is one to three little-endian words. The top bits of the first word name its
//! encoding, which gives its length. Some operands call for one more word, here called a literal.
//! The encodings go by AMD's names, such as VOP2; <https://llvm.org/docs/AMDGPUUsage.html> lists the
//! instruction set manuals and the machine numbers.
//!
//! Only an instruction's class and length are worked out, and from bytes that the decoder already
//! has. Data, or an unknown GPU's code, is cut up wrongly and so compresses worse, but comes back.

use super::take;
use alloc::vec::Vec;

pub const STREAMS: usize = 10;
/// The stream of opcodes. Streams 1 to 8 are those of the [`Class`]es.
const OPCODES: usize = 0;
/// The stream of literals, which also takes the last few bytes of the code.
const LITERALS: usize = 9;

const WORD_LEN: usize = 4;
/// The longest instruction, with its literal.
const MAX_LEN: usize = 12;
/// Its bytes but for the two of its opcode.
const MAX_OPERANDS_LEN: usize = MAX_LEN - 2;
/// The place in an instruction of its first word's top byte.
const TOP: usize = 3;

/// Encodings whose operands are alike. The values are their streams.
#[derive(Clone, Copy)]
enum Class {
    /// VOP2: vector arithmetic on two sources.
    Vector2 = 1,
    /// VOP1 and VOPC: vector arithmetic on one source, and comparisons.
    Vector1 = 2,
    /// SOP2, SOPK and SOP1: scalar arithmetic.
    Scalar = 3,
    /// SOPC and SOPP: scalar comparisons, branches and waits.
    Program = 4,
    /// VOP3 and VOP3P: vector arithmetic on up to three sources.
    Vector3 = 5,
    /// VOPD: two vector operations at once.
    Dual = 6,
    /// DS: access to a workgroup's local memory.
    Local = 7,
    /// All other access to memory, and whatever is left.
    Memory = 8,
}

/// The top six bits of the encodings. A `_LAST` ends a range, as fewer bits name those encodings.
mod prefix {
    pub const VOP2_LAST: u8 = 0x1e;
    pub const VOP1_OR_VOPC: u8 = 0x1f;
    pub const SCALAR_FIRST: u8 = 0x20;
    pub const SCALAR_LAST: u8 = 0x2f;
    pub const DS: u8 = 0x36;
    pub const GFX9_VOP3: u8 = 0x34;
    pub const GFX10_VOP3: u8 = 0x35;
    pub const GFX10_VOP3P: u8 = 0x33;
    pub const GFX11_VOPD: u8 = 0x32;
    pub const GFX12_VBUFFER: u8 = 0x31;
    pub const GFX12_VIMAGE: u8 = 0x34;
    pub const GFX12_VSAMPLE: u8 = 0x39;
    pub const GFX12_VFLAT: u8 = 0x3b;
}

/// The top bytes that tell the scalar encodings apart. Those below SOPK's are SOP2's.
const SOPK_FIRST: u8 = 0xb0;
const SOPK_LAST: u8 = 0xbd;
const SOP1: u8 = 0xbe;
const SOPC_OR_SOPP: u8 = 0xbf;
/// The bit of byte 2 that is set in SOPP and clear in SOPC.
const SOPP_BIT: u8 = 0x80;

/// The source operands that stand for a following word: a constant, or how to shuffle lanes (DPP)
/// or to select part of a register (SDWA).
const LITERAL: u16 = 255;
const DPP8: u16 = 233;
const DPP8_FETCH_INACTIVE: u16 = 234;
const SDWA: u16 = 249;
const DPP16: u16 = 250;

/// The VOP2 opcodes that always have a constant: `v_madmk` and `v_madak`, for `f32` and for `f16`.
const GFX9_WITH_CONSTANT: [u8; 4] = [23, 24, 36, 37];
/// Their successors, `v_fmamk` and `v_fmaak`.
const GFX10_WITH_CONSTANT: [u8; 4] = [44, 45, 55, 56];

/// The generation whose encodings a code object is taken to use: 9, 10, 11 or 12.
///
/// It is stored with the streams, so only the size depends on its being right.
pub fn generation(file: &[u8]) -> u8 {
    /// The low byte of the ELF header's `e_flags`, which holds `EF_AMDGPU_MACH`.
    const MACHINE_OFFSET: usize = 48;
    match file.get(MACHINE_OFFSET) {
        // Up to gfx90c; gfx90a, gfx940, gfx941, gfx942 and gfx950; gfx9-generic and gfx9-4-generic.
        Some(..=0x32 | 0x3f | 0x40 | 0x4b | 0x4c | 0x4f | 0x51 | 0x5f) => 9,
        // gfx1010 to gfx1035, with three older GPUs in their midst; gfx1013 and gfx1036; two generics.
        Some(0x33..=0x3e | 0x42 | 0x45 | 0x52 | 0x53) => 10,
        // gfx1100 to gfx1103, gfx1150 to gfx1153, and gfx11-generic.
        Some(0x41 | 0x43 | 0x44 | 0x46 | 0x47 | 0x4a | 0x54 | 0x55 | 0x58) => 11,
        _ => 12,
    }
}

/// How an instruction is cut up.
struct Shape {
    class: Class,
    /// How many top bytes of the first word go to the opcode stream: 1 or 2.
    opcode_len: usize,
    /// Its length without a literal.
    len: usize,
}

impl Shape {
    fn of(generation: u8, top_byte: u8) -> Self {
        use prefix::*;
        match (top_byte >> 2, generation) {
            (..=VOP2_LAST, _) => Self { class: Class::Vector2, opcode_len: 1, len: 4 },
            (VOP1_OR_VOPC, _) => Self { class: Class::Vector1, opcode_len: 1, len: 4 },
            _ if top_byte == SOPC_OR_SOPP => Self { class: Class::Program, opcode_len: 2, len: 4 },
            (SCALAR_FIRST..=SCALAR_LAST, _) => Self { class: Class::Scalar, opcode_len: 1, len: 4 },
            (GFX9_VOP3, 9) | (GFX10_VOP3 | GFX10_VOP3P, 10..) => {
                Self { class: Class::Vector3, opcode_len: 2, len: 8 }
            }
            (GFX11_VOPD, 11..) => Self { class: Class::Dual, opcode_len: 2, len: 8 },
            (DS, _) => Self { class: Class::Local, opcode_len: 2, len: 8 },
            (GFX12_VBUFFER | GFX12_VIMAGE | GFX12_VSAMPLE | GFX12_VFLAT, 12..) => {
                Self { class: Class::Memory, opcode_len: 2, len: 12 }
            }
            _ => Self { class: Class::Memory, opcode_len: 2, len: 8 },
        }
    }
}

/// Whether the VOP2 instruction with this top byte always has a constant.
fn has_constant(generation: u8, top_byte: u8) -> bool {
    let with_constant = if generation == 9 { GFX9_WITH_CONSTANT } else { GFX10_WITH_CONSTANT };
    with_constant.contains(&(top_byte >> 1))
}

/// Whether a word with a constant or a modifier follows the instruction at the start of `bytes`.
fn has_literal(generation: u8, class: Class, bytes: &[u8; MAX_LEN]) -> bool {
    // A vector source is nine bits wide, and a scalar one is byte 0 or byte 1.
    let source_at = |bit: usize| {
        let pair = u16::from_le_bytes([bytes[bit / 8], bytes[bit / 8 + 1]]);
        (pair >> (bit % 8)) & 0x1ff
    };
    let scalar_is_literal = |source: usize| u16::from(bytes[source]) == LITERAL;
    let needs_word = |source| matches!(source, LITERAL | DPP8 | DPP8_FETCH_INACTIVE | SDWA | DPP16);
    match class {
        Class::Vector2 => needs_word(source_at(0)) || has_constant(generation, bytes[TOP]),
        Class::Vector1 => needs_word(source_at(0)),
        Class::Scalar => match bytes[TOP] {
            // Bytes 0 and 1 are a constant.
            SOPK_FIRST..=SOPK_LAST => false,
            // Byte 1 is the opcode.
            SOP1 => scalar_is_literal(0),
            _ => scalar_is_literal(0) || scalar_is_literal(1),
        },
        Class::Program => bytes[2] & SOPP_BIT == 0 && (scalar_is_literal(0) || scalar_is_literal(1)),
        Class::Vector3 => {
            generation > 9
                && (needs_word(source_at(32)) || source_at(41) == LITERAL || source_at(50) == LITERAL)
        }
        Class::Dual => source_at(0) == LITERAL || source_at(32) == LITERAL,
        Class::Local | Class::Memory => false,
    }
}

/// Appends `code` to the streams.
pub fn split(generation: u8, mut code: &[u8], streams: &mut [Vec<u8>]) {
    while let Some(bytes) = code.first_chunk::<MAX_LEN>() {
        let Shape { class, opcode_len, mut len } = Shape::of(generation, bytes[TOP]);
        let (low_bytes, opcode) = bytes[..WORD_LEN].split_at(WORD_LEN - opcode_len);
        // The top byte goes first, because `join` needs it to know what follows.
        streams[OPCODES].extend(opcode.iter().rev());
        streams[class as usize].extend(low_bytes.iter().chain(&bytes[WORD_LEN..len]));
        if has_literal(generation, class, bytes) {
            streams[LITERALS].extend(&bytes[len..len + WORD_LEN]);
            len += WORD_LEN;
        }
        code = &code[len..];
    }
    // The last bytes, which might not hold a whole instruction, go as they are.
    streams[LITERALS].extend(code);
}

/// What `join` needs to know of an instruction, worked out once for each top byte.
#[derive(Clone, Copy)]
struct Recipe {
    class: Class,
    opcode_start: u8,
    opcode_len: u8,
    operands_len: u8,
    len: u8,
    /// See [`Recipe::may_have_literal`].
    literal_signs: u64,
}

/// Every source that calls for a literal has this bit set, and the two above it.
const LITERAL_SIGN: u32 = 5;
/// Among `literal_signs`, this says that the opcode alone calls for one.
const ALWAYS: u64 = 1;

impl Recipe {
    fn of(generation: u8, top_byte: u8) -> Self {
        let Shape { class, opcode_len, len } = Shape::of(generation, top_byte);
        let source_at = |bit: u32| 1 << (bit + LITERAL_SIGN);
        let literal_signs = match class {
            Class::Vector2 if has_constant(generation, top_byte) => ALWAYS,
            Class::Vector2 | Class::Vector1 => source_at(0),
            Class::Scalar | Class::Program => source_at(0) | source_at(8),
            Class::Vector3 if generation > 9 => source_at(32) | source_at(41) | source_at(50),
            Class::Dual => source_at(0) | source_at(32),
            Class::Vector3 | Class::Local | Class::Memory => 0,
        };
        Self {
            class,
            opcode_start: (WORD_LEN - opcode_len) as u8,
            opcode_len: opcode_len as u8,
            operands_len: (len - opcode_len) as u8,
            len: len as u8,
            literal_signs,
        }
    }

    /// A quick test on the sources in an instruction's first two words, which passes all that [`has_literal`] does.
    ///
    /// That function branches on the class, which a processor cannot predict. Few instructions pass this.
    #[inline(always)]
    fn may_have_literal(&self, words: u64) -> bool {
        let runs_of_three = words & words >> 1 & words >> 2;
        (runs_of_three | ALWAYS) & self.literal_signs != 0
    }
}

/// The next bytes of a stream, or a copy in `spare` of the few that are left.
/// Reading a fixed length needs no branch on the shape.
#[inline(always)]
fn peek<'a, const LEN: usize>(stream: &'a [u8], spare: &'a mut [u8; LEN]) -> &'a [u8; LEN] {
    if let Some(bytes) = stream.first_chunk() {
        return bytes;
    }
    core::hint::cold_path();
    spare[..stream.len()].copy_from_slice(stream);
    spare
}

/// Fills `code` from the streams.
pub fn join(generation: u8, streams: &mut [&[u8]; STREAMS], mut code: &mut [u8]) -> Option<()> {
    let mut recipes = [Recipe::of(generation, 0); 1 << u8::BITS];
    for (top_byte, recipe) in (0..=u8::MAX).zip(&mut recipes) {
        *recipe = Recipe::of(generation, top_byte);
    }
    let mut opcodes = streams[OPCODES];
    let mut spare_opcodes = [0; 2];
    let mut spare_operands = [0; MAX_OPERANDS_LEN];
    while let Some(bytes) = code.first_chunk_mut::<MAX_LEN>() {
        let [top_byte, second_opcode] = *peek(opcodes, &mut spare_opcodes);
        let recipe = &recipes[usize::from(top_byte)];
        take(&mut opcodes, recipe.opcode_len.into())?;
        let stream = &mut streams[recipe.class as usize];
        let operands = peek(stream, &mut spare_operands);
        take(stream, recipe.operands_len.into())?;

        // Every shape gets the same stores. What one puts in the wrong place, a later one replaces.
        let first_word: [u8; WORD_LEN] = *operands.first_chunk()?;
        let later_words: [u8; 2 * WORD_LEN] = *operands.last_chunk()?;
        *bytes.first_chunk_mut()? = first_word;
        *bytes.last_chunk_mut()? = later_words;
        bytes[usize::from(recipe.opcode_start) % WORD_LEN] = second_opcode;
        bytes[TOP] = top_byte;

        let mut len = usize::from(recipe.len);
        if recipe.may_have_literal(
            u64::from_le_bytes(later_words) << 32 | u64::from(u32::from_le_bytes(first_word)),
        ) && has_literal(generation, recipe.class, bytes)
        {
            core::hint::cold_path();
            *bytes[len..].first_chunk_mut::<WORD_LEN>()? =
                *take(&mut streams[LITERALS], WORD_LEN)?.first_chunk()?;
            len += WORD_LEN;
        }
        code = &mut code[len..];
    }
    streams[OPCODES] = opcodes;
    code.copy_from_slice(take(&mut streams[LITERALS], code.len())?);
    Some(())
}
