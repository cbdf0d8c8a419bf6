//! Finds device code among a host's own data: fatbins, bare kernels, PTX in strings, and cubins in Zstandard frames.
//!
//! Each has a short mark, which other data has now and then. So a find counts only if all of it parses.

use crate::base::error::Result;
use crate::device::area::Area;
use crate::device::container::Container;
use crate::device::cuda::Fatbin;
use crate::device::kernel::{self, Kernel};
use crate::device::kind::{SPIRV_MAGIC, begins_ptx};
use crate::device::packed_cubin::PackedCubin;
use crate::device::place::{Family, Mobility, Place};
use crate::device::ptx_tokens::Tokens;
use crate::device::{compressed_file, spirv};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{Section, Segment};
use kernpress_format::fatbin;
use memchr::memmem;
use zerocopy::IntoBytes;

/// The search for one kind of kernel ends after this many marks that lead to none. Each may cost a pass over the
/// section, and real libraries have a handful.
const MAX_MISSES: usize = 1000;

/// PTX has no magic. This is its first directive, which only comments may precede.
const PTX_MARK: &[u8] = b".version";
/// How far before that its first comment is looked for.
const MAX_PTX_COMMENTS: usize = 64 << 10;

type Parse = for<'a> fn(&'a [u8], Place) -> Option<Container<'a>>;

/// Each mark, with the parser of what begins with it.
const KINDS: [(&[u8], Parse); 5] = [
    (fatbin::MAGIC, |rest, place| Some(Container::Fatbin(Fatbin::parse(rest, as_fatbin(place)).ok()?))),
    (Elf::MAGIC, |rest, place| {
        Some(Container::Kernel(Kernel::new(&rest[..elf_len(rest)?], as_kernel(place))))
    }),
    (SPIRV_MAGIC, |rest, place| {
        Some(Container::Kernel(Kernel::new(&rest[..spirv::len(rest)?], as_kernel(place))))
    }),
    (compressed_file::MAGIC, |rest, place| {
        Some(Container::PackedCubin(PackedCubin::parse(rest, as_kernel(place))?))
    }),
    (PTX_MARK, ptx),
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
    let mut previous_end = area.start.offset;
    while let Some((offset, kind)) = (0..KINDS.len()).filter_map(|kind| Some((next[kind]?, kind))).min() {
        let (mark, parse) = KINDS[kind];
        let mut end = offset + mark.len();
        let lead =
            if mark == PTX_MARK { ptx_comments_len(&area.data[previous_end..offset]) } else { Some(0) };
        if let Some(start) = lead.map(|len| offset - len)
            && let Some(container) = parse(&area.data[start..], area.place(index, start))
            && start + container.stored().len() >= end
        {
            end = start + container.stored().len();
            previous_end = end;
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

/// The length of the ELF kernel that `rest` begins with.
fn elf_len(rest: &[u8]) -> Option<usize> {
    if !kernel::starts_elf_kernel(rest) {
        return None;
    }
    let elf = Elf::parse(rest).ok()?;
    let tables = [(elf.header.shoff, elf.sections.as_bytes()), (elf.header.phoff, elf.segments.as_bytes())];
    let tables = tables.into_iter().map(|(offset, table)| offset..offset.saturating_add(table.len() as u64));
    let parts =
        elf.sections.iter().map(Section::file_range).chain(elf.segments.iter().map(Segment::file_range));
    let end = parts.chain(tables).filter(|part| !part.is_empty()).map(|part| part.end as usize).max()?;
    Elf::parse(rest.get(..end)?).is_ok().then_some(end)
}

fn is_text(byte: u8) -> bool {
    !byte.is_ascii_control() || byte.is_ascii_whitespace()
}

/// How many of the bytes `before` a mark of PTX are its comments. It is `None` if the mark is within other text.
fn ptx_comments_len(before: &[u8]) -> Option<usize> {
    /// So many bytes of the data before a string may happen to look like text.
    const MOST_STRAY: usize = 8;
    let len = before.iter().rev().take(MAX_PTX_COMMENTS).take_while(|&&byte| is_text(byte)).count();
    let text = &before[before.len() - len..];
    let has_only_comments = |&start: &usize| Tokens::new(&text[start..]).next().is_none();
    (0..=len.min(MOST_STRAY)).find(has_only_comments).map(|start| len - start)
}

/// The PTX that `rest` begins with, up to its NUL or else its last brace. A compiler's own strings have headers with no code after them.
fn ptx<'a>(rest: &'a [u8], place: Place) -> Option<Container<'a>> {
    if !begins_ptx(rest) {
        return None;
    }
    let text = &rest[..rest.iter().position(|&byte| !is_text(byte)).unwrap_or(rest.len())];
    let code = &text[..=memchr::memrchr(b'}', text)?];
    let kernel = Kernel::new(if rest.get(text.len()) == Some(&0) { text } else { code }, as_kernel(place));
    kernel.has_target().then_some(Container::Kernel(kernel))
}
