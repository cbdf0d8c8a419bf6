//! Finds device code among a host's own data: fatbins, bare kernels, and cubins in Zstandard frames.
//!
//! Each has a mark of four bytes, which other data has now and then. So a find counts only if all of it parses.

use crate::base::error::Result;
use crate::device::area::Area;
use crate::device::container::Container;
use crate::device::cuda::Fatbin;
use crate::device::kernel::{self, Kernel};
use crate::device::kind::SPIRV_MAGIC;
use crate::device::packed_cubin::PackedCubin;
use crate::device::place::{Family, Mobility, Place};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{EM_AMDGPU, EM_CUDA, Section, Segment};
use kernpress_format::fatbin;
use memchr::memmem;
use zerocopy::IntoBytes;

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// The search for one kind of kernel ends after this many marks that lead to none. Each may cost a pass over the
/// section, and real libraries have a handful.
const MAX_MISSES: usize = 1000;

/// From <https://registry.khronos.org/SPIR-V/specs/unified1/SPIRV.html>.
const SPIRV_HEADER_WORDS: usize = 5;
const OP_MEMORY_MODEL: u16 = 14;
const OP_CAPABILITY: u16 = 17;
const OP_FUNCTION_END: u16 = 56;
/// What may follow a function: `OpFunction`, `OpLine` and `OpNoLine`.
const AFTER_FUNCTION: [u16; 3] = [54, 8, 317];

type Parse = for<'a> fn(&'a [u8], Place) -> Option<Container<'a>>;

/// Each mark, with the parser of what begins with it.
const KINDS: [(&[u8], Parse); 4] = [
    (fatbin::MAGIC, |rest, place| Some(Container::Fatbin(Fatbin::parse(rest, as_fatbin(place)).ok()?))),
    (Elf::MAGIC, |rest, place| {
        Some(Container::Kernel(Kernel::new(&rest[..elf_len(rest)?], as_kernel(place))))
    }),
    (SPIRV_MAGIC, |rest, place| {
        Some(Container::Kernel(Kernel::new(&rest[..spirv_len(rest)?], as_kernel(place))))
    }),
    (ZSTD_MAGIC, |rest, place| Some(Container::PackedCubin(PackedCubin::parse(rest, as_kernel(place))?))),
];

fn as_fatbin(place: Place) -> Place {
    Place { family: Family::Cuda, mobility: Mobility::InPlace, ..place }
}

fn as_kernel(place: Place) -> Place {
    Place { family: Family::Kernel, mobility: Mobility::Frozen, ..place }
}

/// Hands each container in a data section to `add`.
pub fn find<'a>(area: &Area<'a, '_>, mut add: impl FnMut(Container<'a>) -> Result<()>) -> Result<()> {
    let search = |mark: &[u8], from: usize| memmem::find(&area.data[from..], mark).map(|at| from + at);
    let mut next = KINDS.map(|(mark, _)| search(mark, area.start.offset));
    let mut misses = [0; KINDS.len()];
    let mut index = 0;
    while let Some((offset, kind)) = (0..KINDS.len()).filter_map(|kind| Some((next[kind]?, kind))).min() {
        let (mark, parse) = KINDS[kind];
        let mut end = offset + mark.len();
        if let Some(container) = parse(&area.data[offset..], area.place(index, offset)) {
            end = offset + container.stored().len();
            index += 1;
            add(container)?;
        } else if mark != fatbin::MAGIC {
            misses[kind] += 1;
        }
        // A mark within a find is part of that.
        for (kind, (mark, _)) in KINDS.iter().enumerate() {
            if next[kind].is_some_and(|at| at < end) {
                next[kind] = if misses[kind] < MAX_MISSES { search(mark, end) } else { None };
            }
        }
    }
    Ok(())
}

/// The length of the cubin or code object that `rest` begins with.
fn elf_len(rest: &[u8]) -> Option<usize> {
    kernel::machine(rest).filter(|machine| [EM_CUDA, EM_AMDGPU].contains(machine))?;
    let elf = Elf::parse(rest).ok()?;
    let tables = [(elf.header.shoff, elf.sections.as_bytes()), (elf.header.phoff, elf.segments.as_bytes())];
    let tables = tables.into_iter().map(|(offset, table)| offset..offset.saturating_add(table.len() as u64));
    let parts =
        elf.sections.iter().map(Section::file_range).chain(elf.segments.iter().map(Segment::file_range));
    let end = parts.chain(tables).filter(|part| !part.is_empty()).map(|part| part.end as usize).max()?;
    Elf::parse(rest.get(..end)?).is_ok().then_some(end)
}

/// A module does not give its length. It ends with its last function.
fn spirv_len(rest: &[u8]) -> Option<usize> {
    let words = rest.as_chunks::<4>().0;
    let &[_, [0, _, 1, 0], _, bound, [0, 0, 0, 0], first, ..] = words else { return None };
    let opcode = |word: [u8; 4]| u16::from_le_bytes([word[0], word[1]]);
    if bound == [0; 4] || opcode(first) != OP_CAPABILITY {
        return None;
    }
    let mut at = SPIRV_HEADER_WORDS;
    let mut end = None;
    let mut has_model = false;
    while let Some(&word) = words.get(at) {
        let len = usize::from(u16::from_le_bytes([word[2], word[3]]));
        if len == 0 || (end == Some(at) && !AFTER_FUNCTION.contains(&opcode(word))) {
            break;
        }
        at += len;
        has_model |= opcode(word) == OP_MEMORY_MODEL;
        if opcode(word) == OP_FUNCTION_END && len == 1 && has_model {
            end = Some(at);
        }
    }
    end.map(|words| words * size_of::<u32>())
}
