//! Transform 4: a cubin, section by section.
//!
//! Similar kernels differ by a few instructions, which move every later address. So the tables that hold
//! addresses, and the branches, are coded as steps, most of which then stay the same. The section headers
//! come first, and tell `join` how the rest was cut up.

use super::branches::{self, Encoding};
use super::elf::{E_SHNUM, E_SHOFF, IDENT, SHF_EXECINSTR, SHT_PROGBITS, SHT_SYMTAB};
use super::rows::Rows;
use super::section_table::{self, SectionHeader};
use super::{attributes, sass, take, take_byte};
use alloc::{vec, vec::Vec};
use core::ops::Range;
use zerocopy::FromBytes;

/// The streams ahead of the instructions' own. `split` and `join` name them.
const OWN_STREAMS: usize = 9;
pub const STREAMS: usize = OWN_STREAMS + sass::STREAMS;

const FILE_HEADER_LEN: usize = 64;

const SHT_STRTAB: u64 = 3;
const SHT_RELA: u64 = 4;
/// NVIDIA's `.nv.info`.
const SHT_INFO: u64 = 0x7000_0000;
/// From `sm_100`, a cubin has a second form of its code in `.nv.capmerc`, with tables in `.nv.merc`.
const SHT_CAPSULE: u64 = 0x7000_0016;
const SHT_CAPSULE_RELA: u64 = 0x7000_0082;
const SHT_CAPSULE_INFO: u64 = 0x7000_0083;
const SHT_CAPSULE_SYMTAB: u64 = 0x7000_0085;

/// How a section is coded.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Code,
    Strings,
    Capsule,
    Attributes,
    Rows,
}

impl Role {
    /// It is `None` for a section that is stored with the bytes between the others.
    fn of(header: &SectionHeader, len: usize) -> Option<Self> {
        let is_code = header.flags.get() & SHF_EXECINSTR != 0 && len.is_multiple_of(sass::INSTRUCTION_LEN);
        match header.kind.get().into() {
            SHT_PROGBITS if is_code => Some(Self::Code),
            SHT_STRTAB => Some(Self::Strings),
            SHT_CAPSULE => Some(Self::Capsule),
            SHT_INFO | SHT_CAPSULE_INFO => Some(Self::Attributes),
            SHT_SYMTAB | SHT_RELA | SHT_CAPSULE_SYMTAB | SHT_CAPSULE_RELA if Rows::ELF.fit(len) => {
                Some(Self::Rows)
            }
            _ => None,
        }
    }
}

/// A section that has a role.
struct Part {
    role: Role,
    range: Range<usize>,
}

/// Where the section headers lie, or `None` unless that is after the file's header and inside the file.
fn table_range(file: &[u8]) -> Option<Range<usize>> {
    // `Field::read` would bring the formatting of errors into the C loader, which cannot link that.
    let start = u64::from_le_bytes(*file.get(E_SHOFF.offset..)?.first_chunk()?);
    let count = u16::from_le_bytes(*file.get(E_SHNUM.offset..)?.first_chunk()?);
    let start = usize::try_from(start).ok()?;
    let end = start.checked_add(usize::from(count) * size_of::<SectionHeader>())?;
    if file.starts_with(IDENT) && start >= FILE_HEADER_LEN && end <= file.len() {
        Some(start..end)
    } else {
        None
    }
}

/// The sections that have a role, and lie after the last such one and before the section headers.
fn parts(headers: &[SectionHeader], table_start: usize) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut free = FILE_HEADER_LEN as u64;
    for header in headers {
        let start = header.offset.get();
        let end = start.saturating_add(header.len_in_file());
        if start < free || start == end || end > table_start as u64 {
            continue;
        }
        let range = start as usize..end as usize;
        if let Some(role) = Role::of(header, range.len()) {
            parts.push(Part { role, range });
            free = end;
        }
    }
    parts
}

fn code_ranges(parts: &[Part]) -> impl Iterator<Item = Range<usize>> {
    parts.iter().filter(|part| part.role == Role::Code).map(|part| part.range.clone())
}

/// Returns `None` unless `file` is an ELF file whose code is in order, ahead of its section headers, as a cubin's is.
pub fn split(file: &[u8]) -> Option<Vec<Vec<u8>>> {
    let table = table_range(file)?;
    let headers = <[SectionHeader]>::ref_from_bytes(&file[table.clone()]).ok()?;
    let parts = parts(headers, table.start);
    let mut code = Vec::new();
    for range in code_ranges(&parts) {
        code.extend_from_slice(&file[range]);
    }
    let is_code =
        |header: &&SectionHeader| Role::of(header, header.len_in_file() as usize) == Some(Role::Code);
    let misses_code = headers.iter().filter(is_code).filter(|header| header.len_in_file() > 0).count()
        > code_ranges(&parts).count();
    if misses_code {
        return None;
    }
    let encoding = Encoding::of(&code);

    let mut streams = vec![Vec::new(); STREAMS];
    let (own, code_streams) = streams.split_first_chunk_mut::<OWN_STREAMS>()?;
    let [layout, sizes, rest, strings, capsules, plain_attributes, keys, values, distances] = own;
    layout.push(encoding as u8);
    layout.extend(&file[..FILE_HEADER_LEN]);
    section_table::split(headers, layout, sizes);

    let mut end = FILE_HEADER_LEN;
    let mut later_code = code.as_mut_slice();
    for Part { role, range } in parts {
        rest.extend(&file[end..range.start]);
        end = range.end;
        let bytes = &file[range];
        match role {
            Role::Code => branches::split(encoding, later_code.split_off_mut(..bytes.len())?, distances),
            Role::Strings => strings.extend(bytes),
            Role::Capsule => capsules.extend(bytes),
            Role::Attributes => attributes::split(bytes, plain_attributes, keys, values),
            Role::Rows => Rows::ELF.split(bytes, keys, values),
        }
    }
    rest.extend(&file[end..table.start]);
    rest.extend(&file[table.end..]);
    sass::split(&code, code_streams);
    Some(streams)
}

/// Fills all of `file` from the streams.
pub fn join(streams: &mut [&[u8]], file: &mut [u8]) -> Option<()> {
    let (own, code_streams) = streams.split_first_chunk_mut::<OWN_STREAMS>()?;
    let [layout, sizes, rest, strings, capsules, plain_attributes, keys, values, distances] = own;
    let encoding = Encoding::from_number(take_byte(layout)?)?;
    fill(file.get_mut(..FILE_HEADER_LEN)?, layout)?;
    let table = table_range(file)?;
    let headers = <[SectionHeader]>::mut_from_bytes(&mut file[table.clone()]).ok()?;
    section_table::join(layout, sizes, headers)?;
    let parts = parts(headers, table.start);
    let code_len = code_ranges(&parts).map(|range| range.len()).sum();
    let mut instructions = sass::Instructions::new(code_streams.try_into().ok()?, code_len)?;

    let mut end = FILE_HEADER_LEN;
    for Part { role, range } in parts {
        fill(&mut file[end..range.start], rest)?;
        end = range.end;
        let bytes = &mut file[range];
        match role {
            Role::Code => {
                instructions.fill(bytes)?;
                branches::join(encoding, distances, bytes)?;
            }
            Role::Strings => fill(bytes, strings)?,
            Role::Capsule => fill(bytes, capsules)?,
            Role::Attributes => attributes::join(plain_attributes, keys, values, bytes)?,
            Role::Rows => Rows::ELF.join(keys, values, bytes)?,
        }
    }
    fill(&mut file[end..table.start], rest)?;
    fill(&mut file[table.end..], rest)
}

fn fill(bytes: &mut [u8], stream: &mut &[u8]) -> Option<()> {
    bytes.copy_from_slice(take(stream, bytes.len())?);
    Some(())
}
