//! The ELF64 records and constants in use: <https://gabi.xinuos.com/elf/>.
//!
//! Fields have the specification's names without their prefix, and `kind` stands for its `type`.
#![allow(missing_docs, reason = "the names are the specification's")]

use std::ops::Range;
use zerocopy::{FromBytes, Immutable, IntoBytes};

// Kinds of file: an object file, a program at a fixed address, and a library or a program at any.
pub const ET_REL: u16 = 1;
pub const ET_EXEC: u16 = 2;
pub const ET_DYN: u16 = 3;

// Machines.
pub const EM_X86_64: u16 = 62;
pub const EM_AARCH64: u16 = 183;
pub const EM_CUDA: u16 = 190;
pub const EM_INTELGT: u16 = 205;
pub const EM_AMDGPU: u16 = 224;

// Kinds of segment, and their permissions.
pub const PT_LOAD: u32 = 1;
pub const PT_DYNAMIC: u32 = 2;
pub const PT_INTERP: u32 = 3;
pub const PT_PHDR: u32 = 6;
pub const PT_GNU_RELRO: u32 = 0x6474_e552;
pub const PF_X: u32 = 1;
pub const PF_W: u32 = 2;
pub const PF_R: u32 = 4;

// Kinds of section.
pub const SHT_NULL: u32 = 0;
pub const SHT_PROGBITS: u32 = 1;
pub const SHT_SYMTAB: u32 = 2;
pub const SHT_STRTAB: u32 = 3;
pub const SHT_RELA: u32 = 4;
pub const SHT_HASH: u32 = 5;
pub const SHT_DYNAMIC: u32 = 6;
pub const SHT_NOTE: u32 = 7;
pub const SHT_NOBITS: u32 = 8;
pub const SHT_REL: u32 = 9;
pub const SHT_DYNSYM: u32 = 11;
pub const SHT_GROUP: u32 = 17;
pub const SHT_SYMTAB_SHNDX: u32 = 18;
pub const SHT_RELR: u32 = 19;
pub const SHT_CREL: u32 = 0x4000_0014;
pub const SHT_ANDROID_REL: u32 = 0x6000_0001;
pub const SHT_ANDROID_RELA: u32 = 0x6000_0002;
pub const SHT_ANDROID_RELR: u32 = 0x6fff_ff00;
pub const SHT_GNU_HASH: u32 = 0x6fff_fff6;
pub const SHT_GNU_VERDEF: u32 = 0x6fff_fffd;
pub const SHT_GNU_VERNEED: u32 = 0x6fff_fffe;
pub const SHT_GNU_VERSYM: u32 = 0x6fff_ffff;
/// A relocatable cubin's types for global, local and shared memory. On x86-64 and AArch64, no section with content
/// has these numbers.
const CUDA_NOBITS: [u32; 3] = [0x7000_0007, 0x7000_0009, 0x7000_000a];

// Flags of a section.
pub const SHF_ALLOC: u64 = 2;
pub const SHF_EXECINSTR: u64 = 4;
pub const SHF_INFO_LINK: u64 = 0x40;
pub const SHF_EXCLUDE: u64 = 0x8000_0000;

// Section numbers with a special meaning.
pub const SHN_UNDEF: u16 = 0;
/// No number from this one on is an index.
pub const SHN_LORESERVE: u16 = 0xff00;
/// The index is too large for its field, and is kept elsewhere.
pub const SHN_XINDEX: u16 = 0xffff;

// The kind of symbol that stands for a whole section, and the bindings of one that is private and one that is unique.
pub const STT_SECTION: u8 = 3;
pub const STB_LOCAL: u8 = 0;
pub const STB_GLOBAL: u8 = 1;

// The relocations that store a whole address. `RELATIVE` adds the addend to the address at which the
// file is loaded, and the others add it to that of a symbol.
pub const R_X86_64_64: u32 = 1;
pub const R_X86_64_GLOB_DAT: u32 = 6;
pub const R_X86_64_RELATIVE: u32 = 8;
pub const R_AARCH64_ABS64: u32 = 257;
pub const R_AARCH64_GLOB_DAT: u32 = 1025;
pub const R_AARCH64_RELATIVE: u32 = 1027;

// Tags of the dynamic section.
pub const DT_NULL: u64 = 0;
pub const DT_NEEDED: u64 = 1;
pub const DT_PLTRELSZ: u64 = 2;
pub const DT_PLTGOT: u64 = 3;
pub const DT_HASH: u64 = 4;
pub const DT_STRTAB: u64 = 5;
pub const DT_SYMTAB: u64 = 6;
pub const DT_RELA: u64 = 7;
pub const DT_RELASZ: u64 = 8;
pub const DT_STRSZ: u64 = 10;
pub const DT_SONAME: u64 = 14;
pub const DT_REL: u64 = 17;
pub const DT_RELSZ: u64 = 18;
pub const DT_JMPREL: u64 = 23;
pub const DT_RELRSZ: u64 = 35;
pub const DT_RELR: u64 = 36;
pub const DT_CREL: u64 = 0x4000_0026;
pub const DT_ANDROID_REL: u64 = 0x6000_000f;
pub const DT_ANDROID_RELA: u64 = 0x6000_0011;
pub const DT_ANDROID_RELR: u64 = 0x6fff_e000;
pub const DT_ANDROID_RELRSZ: u64 = 0x6fff_e001;
pub const DT_GNU_HASH: u64 = 0x6fff_fef5;
pub const DT_VERSYM: u64 = 0x6fff_fff0;
pub const DT_VERDEF: u64 = 0x6fff_fffc;
pub const DT_VERNEED: u64 = 0x6fff_fffe;

/// The file header, `Elf64_Ehdr`. Its `ph` fields locate the program headers, and its `sh` fields
/// the section headers.
#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Header {
    pub ident: [u8; 16],
    pub kind: u16,
    pub machine: u16,
    pub version: u32,
    pub entry: u64,
    pub phoff: u64,
    pub shoff: u64,
    pub flags: u32,
    pub ehsize: u16,
    pub phentsize: u16,
    pub phnum: u16,
    pub shentsize: u16,
    pub shnum: u16,
    pub shstrndx: u16,
}

/// A program header, `Elf64_Phdr`. The loader maps `filesz` bytes from `offset` at `vaddr`, and adds
/// zeros up to `memsz`.
#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    pub offset: u64,
    pub vaddr: u64,
    pub paddr: u64,
    pub filesz: u64,
    pub memsz: u64,
    pub align: u64,
}

/// A section header, `Elf64_Shdr`. `link` is the index of the section that this one's records refer
/// to: the names of its symbols, or the symbols of its relocations.
#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Section {
    pub name: u32,
    pub kind: u32,
    pub flags: u64,
    pub addr: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub align: u64,
    pub entsize: u64,
}

/// A symbol, `Elf64_Sym`. `shndx` is the index of its section. `value` is an address in a linked file,
/// and an offset into that section in an object file.
#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Symbol {
    pub name: u32,
    pub info: u8,
    pub other: u8,
    pub shndx: u16,
    pub value: u64,
    pub size: u64,
}

/// A relocation, `Elf64_Rela`, with `r_info` split into its halves. `offset` is the place to be filled
/// in: an address in a linked file, and an offset into a section in an object file.
#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Rela {
    pub offset: u64,
    pub kind: u32,
    pub symbol: u32,
    pub addend: u64,
}

/// A record of the dynamic section, `Elf64_Dyn`.
#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Dynamic {
    pub tag: u64,
    pub value: u64,
}

/// The length of one program header.
pub const SEGMENT_LEN: u64 = 56;
/// The length of one section header.
pub const SECTION_LEN: u64 = 64;
/// The length of the file header.
pub(crate) const HEADER_LEN: u64 = 64;
/// The length of a stored address.
pub(crate) const POINTER_LEN: u64 = 8;
/// The smallest page of any supported machine.
pub(crate) const MIN_PAGE: u64 = 4096;

const _: () = {
    assert!(size_of::<Header>() as u64 == HEADER_LEN);
    assert!(size_of::<Segment>() as u64 == SEGMENT_LEN);
    assert!(size_of::<Section>() as u64 == SECTION_LEN);
    assert!(size_of::<Symbol>() == 24);
    assert!(size_of::<Rela>() == 24);
};

impl Segment {
    /// The bytes of the file that the segment holds.
    pub fn file_range(&self) -> Range<u64> {
        self.offset..self.offset + self.filesz
    }

    /// The memory that it takes up, with the zeros that follow its bytes.
    pub(crate) fn addresses(&self) -> Range<u64> {
        self.vaddr..self.vaddr + self.memsz
    }

    /// The address of the byte at a file offset in the segment.
    pub(crate) fn address_of(&self, offset: u64) -> u64 {
        self.vaddr + (offset - self.offset)
    }
}

impl Section {
    /// The bytes that the section owns in the file.
    pub fn file_range(&self) -> Range<u64> {
        let has_no_bytes = matches!(self.kind, SHT_NULL | SHT_NOBITS) || CUDA_NOBITS.contains(&self.kind);
        let len = if has_no_bytes { 0 } else { self.size };
        self.offset..self.offset + len
    }

    pub fn addresses(&self) -> Range<u64> {
        self.addr..self.addr + self.size
    }

    pub fn is_loaded(&self) -> bool {
        self.flags & SHF_ALLOC != 0
    }

    /// Whether the loader takes any of its bytes from the file.
    pub(crate) fn has_loaded_bytes(&self) -> bool {
        self.is_loaded() && !self.file_range().is_empty()
    }

    /// Whether it lists symbols, be it for the loader or for other tools.
    pub(crate) fn holds_symbols(&self) -> bool {
        matches!(self.kind, SHT_SYMTAB | SHT_DYNSYM)
    }

    pub fn is_code(&self) -> bool {
        self.flags & SHF_EXECINSTR != 0
    }
}

impl Symbol {
    /// One of the `STT_` constants.
    pub fn kind(&self) -> u8 {
        self.info & 0xf
    }

    /// One of the `STB_` constants.
    pub fn binding(&self) -> u8 {
        self.info >> 4
    }
}
