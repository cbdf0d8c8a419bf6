//! Whether two cubins for different targets are the same in all that runs.
//!
//! Every header and every section is compared. These differences are allowed, and no others:
//!
//! - the targets in the flags of the ELF header, and in `.note.nv.cuinfo` or `.note.nv.cuver`;
//! - `.note.nv.tkinfo`, which has the assembler's version and command line;
//! - in `.nv.compat`, `EICOMPAT_ATTR_CUDA_ACCELERATOR_TARGET` and `EICOMPAT_ATTR_CAN_FASTPATH_FINALIZE`;
//! - in `.nv.info.*`, an `EIATTR_SW2861232_WAR` that only the cubin which stays has;
//! - the offsets and the padding in the file that follow from those.

use crate::device::kind::{ACCELERATORS_ATTRIBUTE, attributes, cubin_target_flags};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{Header, Section, Segment};
use std::ops::Range;
use zerocopy::IntoBytes;

const CAN_FASTPATH_FINALIZE: u8 = 0x0b;
/// A workaround for the GPUs before `sm_89`, which is harmless on those that also run their cubins.
const SW2861232_WAR: u8 = 0x35;
/// Where the note on a cubin has the target of the PTX that it was made from.
const NOTE_TARGET: Range<usize> = 26..28;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    Different,
    /// Only `cudaFuncGetAttributes` tells them apart, by the architecture that it reports.
    SameCode,
    /// Even that is the same, as for `sm_120a` and `sm_120`.
    SameArchitecture,
}

/// How a `cubin` compares with the one that would be loaded `instead`.
pub fn likeness(cubin: &[u8], instead: &[u8]) -> Likeness {
    let (Ok(own), Ok(other)) = (Elf::parse(cubin), Elf::parse(instead)) else { return Likeness::Different };
    let (architecture_flags, suffix_flag) = cubin_target_flags(&own.header);
    let header = |elf: &Elf| {
        let flags = elf.header.flags & !(architecture_flags | suffix_flag);
        Header { flags, phoff: 0, shoff: 0, ..elf.header }
    };
    let segments = |elf: &Elf| {
        Vec::from_iter(elf.segments.iter().map(|own| Segment { offset: 0, filesz: 0, memsz: 0, ..*own }))
    };
    if header(&own).as_bytes() != header(&other).as_bytes()
        || segments(&own).as_bytes() != segments(&other).as_bytes()
        || own.sections.len() != other.sections.len()
    {
        return Likeness::Different;
    }
    let mut has_same_architecture = (own.header.flags ^ other.header.flags) & architecture_flags == 0;
    for (section, other_section) in own.sections.iter().zip(&other.sections) {
        let (content, other_content) = (own.content(section), other.content(other_section));
        // The names are compared as the content of their own section.
        let is_same = match own.name(section).as_str() {
            _ if section.is_loaded() => section.size == other_section.size && content == other_content,
            ".note.nv.tkinfo" => true,
            ".note.nv.cuinfo" | ".note.nv.cuver" => {
                has_same_architecture &= content == other_content;
                around(content, NOTE_TARGET)
                    .is_some_and(|own| Some(own) == around(other_content, NOTE_TARGET))
            }
            ".nv.compat" => {
                let allowed = [ACCELERATORS_ATTRIBUTE, CAN_FASTPATH_FINALIZE];
                without(content, &allowed).eq(without(other_content, &allowed))
            }
            name if name.starts_with(".nv.info.") && content != other_content => {
                attributes(content).eq(without(other_content, &[SW2861232_WAR]))
            }
            _ => section.size == other_section.size && content == other_content,
        };
        let fields = |section: &Section| Section { offset: 0, size: 0, ..*section };
        if !is_same || fields(section).as_bytes() != fields(other_section).as_bytes() {
            return Likeness::Different;
        }
    }
    if has_same_architecture { Likeness::SameArchitecture } else { Likeness::SameCode }
}

fn around(bytes: &[u8], field: Range<usize>) -> Option<[&[u8]; 2]> {
    Some([bytes.get(..field.start)?, bytes.get(field.end..)?])
}

/// The attributes of a section, but for those with these `ids`.
fn without<'a>(section: &'a [u8], ids: &[u8]) -> impl Iterator<Item = &'a [u8]> {
    attributes(section).filter(|attribute| !attribute.get(1).is_some_and(|id| ids.contains(id)))
}
