//! SPIR-V modules: <https://registry.khronos.org/SPIR-V/specs/unified1/SPIRV.html>.

use crate::device::kind::SPIRV_MAGIC;
use kernpress_binary::elf::string;
use std::collections::BTreeSet;

const WORD: usize = 4;
const HEADER_LEN: usize = 5 * WORD;

const OP_SOURCE_CONTINUED: u16 = 2;
const OP_SOURCE: u16 = 3;
const OP_NAME: u16 = 5;
const OP_STRING: u16 = 7;
const OP_LINE: u16 = 8;
const OP_EXT_INST_IMPORT: u16 = 11;
const OP_EXT_INST: u16 = 12;
const OP_MEMORY_MODEL: u16 = 14;
const OP_ENTRY_POINT: u16 = 15;
const OP_CAPABILITY: u16 = 17;
const OP_FUNCTION: u16 = 54;
const OP_FUNCTION_END: u16 = 56;
const OP_DECORATE: u16 = 71;
const OP_NO_LINE: u16 = 317;
const OP_EXECUTION_MODE_ID: u16 = 331;
const OP_DECORATE_ID: u16 = 332;
const OP_EXT_INST_WITH_FORWARD_REFS: u16 = 4433;

/// `OpSource` has these words before its file and its text: its opcode, the language and the language's version.
const SOURCE_WORDS: usize = 3;
/// The words of an extended instruction: its opcode, its type, its result, its set, its number, and then its operands.
const RESULT_AT: usize = 2;
const SET_AT: usize = 3;
const OPERANDS_AT: usize = 5;
/// How the names begin of the sets of extended instructions that only debuggers read.
const DEBUG_SETS: [&[u8]; 4] =
    [b"NonSemantic.Shader.DebugInfo.", b"OpenCL.DebugInfo.", b"DebugInfo", b"SPIRV.debug"];

/// OpenCL's compilers keep the types of a kernel's arguments in strings that begin so. Nothing refers to those, but a
/// number in a debug instruction may equal the ID of one.
const ARGUMENT_TYPES: &[u8] = b"kernel_arg_";

#[derive(Clone, Copy)]
struct Instruction<'a>(&'a [u8]);

impl<'a> Instruction<'a> {
    fn opcode(self) -> u16 {
        u16::from_le_bytes([self.0[0], self.0[1]])
    }

    fn words_from(self, first: usize) -> impl Iterator<Item = u32> + use<'a> {
        self.0.as_chunks::<WORD>().0.iter().skip(first).map(|&word| u32::from_le_bytes(word))
    }

    fn word(self, at: usize) -> Option<u32> {
        self.words_from(at).next()
    }

    fn text_from(self, word: usize) -> &'a [u8] {
        string(self.0, (word * WORD) as u64)
    }

    fn is_extended(self) -> bool {
        matches!(self.opcode(), OP_EXT_INST | OP_EXT_INST_WITH_FORWARD_REFS)
    }

    /// The IDs that it uses, as far as they may be those of strings or of debug instructions.
    fn references(self) -> Vec<u32> {
        match self.opcode() {
            _ if self.is_extended() => self.words_from(OPERANDS_AT).collect(),
            OP_NAME | OP_DECORATE | OP_LINE => self.word(1).into_iter().collect(),
            OP_SOURCE => self.word(SOURCE_WORDS).into_iter().collect(),
            OP_DECORATE_ID | OP_EXECUTION_MODE_ID => {
                self.word(1).into_iter().chain(self.words_from(3)).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// They end at the first that is empty or cut short.
fn instructions(module: &[u8]) -> impl Iterator<Item = Instruction<'_>> {
    let mut rest = module.get(HEADER_LEN..).filter(|_| module.starts_with(SPIRV_MAGIC)).unwrap_or_default();
    std::iter::from_fn(move || {
        // The first word has the opcode, and then the length in words.
        let &[_, _, low, high] = rest.first_chunk()?;
        let len = usize::from(u16::from_le_bytes([low, high])) * WORD;
        rest.split_off(..len).filter(|own| !own.is_empty()).map(Instruction)
    })
}

/// The name of a module's first kernel.
pub fn entry_point(module: &[u8]) -> Option<&[u8]> {
    instructions(module).find(|own| own.opcode() == OP_ENTRY_POINT).map(|own| own.text_from(3))
}

/// The length of the module that `rest` begins with. It does not give that, and ends with its last function.
pub fn len(rest: &[u8]) -> Option<usize> {
    let &[_, [0, _, 1, 0], _, bound, [0, 0, 0, 0], ..] = rest.as_chunks::<WORD>().0 else { return None };
    if bound == [0; WORD] || instructions(rest).next()?.opcode() != OP_CAPABILITY {
        return None;
    }
    let (mut at, mut end, mut has_model) = (HEADER_LEN, None, false);
    for own in instructions(rest) {
        if end == Some(at) && ![OP_FUNCTION, OP_LINE, OP_NO_LINE].contains(&own.opcode()) {
            break;
        }
        at += own.0.len();
        has_model |= own.opcode() == OP_MEMORY_MODEL;
        if own.opcode() == OP_FUNCTION_END && own.0.len() == WORD && has_model {
            end = Some(at);
        }
    }
    end
}

/// The module without its source text and its line information. It is `None` if it has none, or is not understood.
///
/// Names stay, as programs find their resources by them.
pub fn strip_debug(module: &[u8]) -> Option<Vec<u8>> {
    let all = Vec::from_iter(instructions(module));
    if HEADER_LEN + all.iter().map(|own| own.0.len()).sum::<usize>() != module.len() {
        return None;
    }
    let is_debug_set = |own: &Instruction| {
        own.opcode() == OP_EXT_INST_IMPORT && DEBUG_SETS.iter().any(|name| own.text_from(2).starts_with(name))
    };
    let sets = BTreeSet::from_iter(all.iter().filter(|own| is_debug_set(own)).filter_map(|own| own.word(1)));
    let is_in_debug_set =
        |own: &Instruction| own.is_extended() && own.word(SET_AT).is_some_and(|set| sets.contains(&set));
    let goes = |own: &Instruction| {
        matches!(own.opcode(), OP_SOURCE_CONTINUED | OP_LINE | OP_NO_LINE)
            || is_debug_set(own)
            || is_in_debug_set(own)
    };
    let (used_for_debugging, used) = {
        let (debug, rest): (Vec<&Instruction>, Vec<_>) =
            all.iter().partition(|own| goes(own) || own.opcode() == OP_SOURCE);
        let references =
            |own: Vec<&Instruction>| BTreeSet::from_iter(own.iter().flat_map(|own| own.references()));
        (references(debug), references(rest))
    };
    let results = all.iter().filter(|own| is_in_debug_set(own)).filter_map(|own| own.word(RESULT_AT));
    if results.chain(sets.iter().copied()).any(|result| used.contains(&result)) {
        return None;
    }
    let is_debug_string = |own: &Instruction| {
        own.opcode() == OP_STRING
            && !own.text_from(2).starts_with(ARGUMENT_TYPES)
            && own.word(1).is_some_and(|id| used_for_debugging.contains(&id) && !used.contains(&id))
    };
    let mut stripped = module[..HEADER_LEN].to_vec();
    for own in all.iter().filter(|own| !goes(own) && !is_debug_string(own)) {
        if own.opcode() == OP_SOURCE && own.0.len() > SOURCE_WORDS * WORD {
            // A driver may go by the language.
            stripped.extend([OP_SOURCE, SOURCE_WORDS as u16].map(u16::to_le_bytes).concat());
            stripped.extend(&own.0[WORD..SOURCE_WORDS * WORD]);
        } else {
            stripped.extend(own.0);
        }
    }
    (stripped.len() < module.len()).then_some(stripped)
}
