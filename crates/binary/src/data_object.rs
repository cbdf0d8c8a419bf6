//! Writes an object file that holds only data, with no assembler.

use crate::{Error, Result};
use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};

/// One section, and the symbols in it.
#[derive(Debug)]
pub struct Data<'a> {
    /// The name of the section.
    pub section: &'a str,
    /// Whether the program may write to it.
    pub writable: bool,
    /// What its start is aligned to.
    pub align: u64,
    /// Its bytes.
    pub content: &'a [u8],
    /// Whether an ELF library exports the symbols. The first is then protected.
    pub exported: bool,
    /// Each symbol's name, and its bytes within `content`.
    pub symbols: Vec<(&'a [u8], std::ops::Range<usize>)>,
}

/// The bytes of an object file with these sections.
pub fn write(format: BinaryFormat, architecture: Architecture, sections: &[Data]) -> Result<Vec<u8>> {
    let mut object = Object::new(format, architecture, Endianness::Little);
    let is_elf = format == BinaryFormat::Elf;
    for data in sections {
        let kind = if data.writable { SectionKind::Data } else { SectionKind::ReadOnlyData };
        // Only Mach-O names segments in an object file. It keeps constants in `__TEXT`.
        let segment = object.segment_name(object::write::StandardSegment::Text).to_vec();
        let section = object.add_section(segment, data.section.into(), kind);
        object.set_section_data(section, data.content, data.align);
        let exported = is_elf && data.exported;
        for (index, (name, range)) in data.symbols.iter().enumerate() {
            let protected = SymbolFlags::Elf {
                st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_OBJECT),
                st_other: elf::SymbolOther::default().with_visibility(elf::STV_PROTECTED),
            };
            object.add_symbol(Symbol {
                name: name.to_vec(),
                value: range.start as u64,
                size: range.len() as u64,
                kind: SymbolKind::Data,
                scope: if exported { SymbolScope::Dynamic } else { SymbolScope::Linkage },
                weak: false,
                section: SymbolSection::Section(section),
                flags: if exported && index == 0 { protected } else { SymbolFlags::None },
            });
        }
    }
    if is_elf {
        // Without this section, GNU ld makes the stack executable.
        object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
        note_control_flow_protection(&mut object, architecture);
    }
    object.write().map_err(|error| Error::Limit(error.to_string()))
}

/// A linker keeps each protection only if every object says that it allows it. Data allows them all.
fn note_control_flow_protection(object: &mut Object, architecture: Architecture) {
    /// The guarded control stack, which is Arm's shadow stack.
    const AARCH64_FEATURE_1_GCS: u32 = 1 << 2;
    let (property, features) = if architecture == Architecture::X86_64 {
        let features = elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK;
        (elf::GNU_PROPERTY_X86_FEATURE_1_AND, features)
    } else {
        let features = elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI | elf::GNU_PROPERTY_AARCH64_FEATURE_1_PAC;
        (elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND, features | AARCH64_FEATURE_1_GCS)
    };
    object.add_elf_gnu_property_u32(property, features);
}
