//! One GPU's binary, which Intel calls a zebin: an ELF file whose notes name the GPU.
//!
//! See <https://github.com/intel/intel-graphics-compiler/tree/master/IGC/ZEBinWriter/zebin/spec>.

use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{EM_INTELGT, Header};
use kernpress_format::intel;
use kernpress_format::target::Target;
use memchr::memmem;
use std::ops::RangeInclusive;
use zerocopy::FromBytes;

const NOTES: &str = ".note.intelgt.compat";
/// The note with the IP version, up to its value: the lengths of its name and its value, its type, and its name.
const VERSION_NOTE: &[u8] = b"\x08\0\0\0\x04\0\0\0\x06\0\0\0IntelGT\0";
/// The kinds of section from which the driver builds code for any other GPU: SPIR-V and PISA.
const PORTABLE_SECTIONS: [u32; 2] = [0xff00_0009, 0xff00_0015];

/// The types of the ELF files, for no machine, in which `ocloc` puts SPIR-V or a binary of its older format.
const OPENCL_TYPES: RangeInclusive<u16> = 0xff01..=0xff05;
/// The kind of section that holds a binary of that format.
pub const OLDER_FORMAT_SECTION: u32 = 0xff00_0005;

/// Whether a file that begins with `head` is for Intel's driver, in either format.
pub fn starts_binary(head: &[u8]) -> bool {
    let Ok((header, _)) = Header::read_from_prefix(head) else { return false };
    let is_older = header.machine == 0 && OPENCL_TYPES.contains(&header.kind);
    head.starts_with(Elf::MAGIC) && (header.machine == EM_INTELGT || is_older)
}

#[derive(Debug, Default)]
pub struct Binary {
    /// Old compilers give none.
    pub gpu: Option<Target>,
    is_portable: bool,
}

impl Binary {
    pub fn parse(code: &[u8]) -> Option<Self> {
        let elf = Elf::parse(code).ok().filter(|elf| elf.header.machine == EM_INTELGT)?;
        let notes = elf.content_of(NOTES);
        let value =
            memmem::find(notes, VERSION_NOTE).and_then(|at| notes[at + VERSION_NOTE.len()..].first_chunk());
        // The architecture has the highest 10 bits, the release the next 8, and the revision the lowest 6.
        let version = |bits: u32| [bits >> 22, bits >> 14 & 0xff, bits & 0x3f].map(|number| number as u16);
        let bits = value.map(|&bytes| u32::from_le_bytes(bytes)).filter(|&bits| bits != 0);
        Some(Self {
            gpu: bits.map(|bits| intel::of_version(version(bits))),
            is_portable: elf.sections.iter().any(|section| PORTABLE_SECTIONS.contains(&section.kind)),
        })
    }

    /// The only GPUs that it runs on, if those are known. The driver also takes it on the rest of a family if it is
    /// built for the first.
    pub fn target(&self) -> Option<Target> {
        let gpu = self.gpu.clone().filter(|_| !self.is_portable)?;
        let family =
            intel::family_of(&gpu.processor).filter(|family| intel::members(family)[0] == gpu.processor);
        Some(family.map_or(gpu, intel::target))
    }
}
