//! Writes an object file that holds only data, with no assembler.

use crate::base::error::{Error, ErrorKind, Result, fail};
use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};
use std::str::FromStr;

/// The processor and object format of a host, from a triple such as `x86_64-unknown-linux-gnu`,
/// `aarch64-linux-android`, `x86_64-pc-windows-msvc` or `arm64-apple-darwin`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HostTriple {
    pub(crate) format: BinaryFormat,
    architecture: Architecture,
}

impl FromStr for HostTriple {
    type Err = Error;
    fn from_str(triple: &str) -> Result<Self> {
        let lower = triple.trim().to_ascii_lowercase();
        let (arch, system) = lower.split_once('-').unwrap_or((&lower, ""));
        let architecture = match arch {
            "x86_64" | "amd64" => Architecture::X86_64,
            "aarch64" | "arm64" => Architecture::Aarch64,
            _ => fail!(Request, "{triple:?} is not a triple for x86_64 or aarch64"),
        };
        let has = |names: &[&str]| names.iter().any(|name| system.contains(name));
        let format = if has(&["windows", "msvc", "mingw"]) {
            BinaryFormat::Coff
        } else if has(&["apple", "darwin", "macos"]) {
            BinaryFormat::MachO
        } else if has(&["linux", "android", "bsd", "elf"]) {
            BinaryFormat::Elf
        } else {
            fail!(Request, "{triple:?} names no known system, such as linux, windows or darwin")
        };
        Ok(Self { format, architecture })
    }
}

impl HostTriple {
    /// The host that an object file is for, if it is x86-64 or AArch64.
    pub(crate) fn of_object(bytes: &[u8]) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        match object::Object::architecture(&file) {
            architecture @ (Architecture::X86_64 | Architecture::Aarch64) => {
                Some(Self { format: file.format(), architecture })
            }
            _ => None,
        }
    }

    /// The triple as clang writes it into a bundle.
    pub(crate) fn canonical(self) -> String {
        let arch = if self.architecture == Architecture::X86_64 { "x86_64" } else { "aarch64" };
        let system = if self.format == BinaryFormat::Coff { "pc-windows-msvc" } else { "unknown-linux-gnu" };
        format!("{arch}-{system}")
    }
}

/// One section, and the symbols in it.
#[derive(Debug)]
pub struct Data<'a> {
    pub section: &'a str,
    pub writable: bool,
    pub align: u64,
    pub content: &'a [u8],
    /// Whether an ELF library exports the symbols. The first is then protected.
    pub exported: bool,
    /// Each symbol's name, and its bytes within `content`.
    pub symbols: Vec<(&'a [u8], std::ops::Range<usize>)>,
}

/// The bytes of an object file for `host` with these sections.
pub fn write(host: HostTriple, sections: &[Data]) -> Result<Vec<u8>> {
    let mut object = Object::new(host.format, host.architecture, Endianness::Little);
    let is_elf = host.format == BinaryFormat::Elf;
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
        note_control_flow_protection(&mut object, host.architecture);
    }
    object.write().map_err(|error| Error::new(ErrorKind::Limit, error))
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
