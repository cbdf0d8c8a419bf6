//! The records of PE and COFF files that are read or changed.

use zerocopy::{FromBytes, Immutable, IntoBytes};

pub const MACHINE_X86_64: u16 = 0x8664;
pub const MACHINE_ARM64: u16 = 0xaa64;

/// A section's flags.
pub const HAS_DATA: u32 = 0x40;
pub const HAS_ZEROS: u32 = 0x80;
/// The count of its relocations is in the first of them.
pub const MANY_RELOCATIONS: u32 = 0x0100_0000;
pub const DISCARDABLE: u32 = 0x0200_0000;
pub const EXECUTABLE: u32 = 0x2000_0000;

/// The positions of an image's directories.
pub const EXPORTS: usize = 0;
pub const IMPORTS: usize = 1;
/// The only one whose address is a file offset.
pub const CERTIFICATES: usize = 4;
pub const BASE_RELOCATIONS: usize = 5;
pub const DEBUG: usize = 6;
pub const DELAYED_IMPORTS: usize = 13;

/// The storage class of a symbol that other objects can use.
pub const EXTERNAL: u8 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct FileHeader {
    pub machine: u16,
    pub section_count: u16,
    pub date: u32,
    pub symbols_offset: u32,
    pub symbol_count: u32,
    pub optional_header_len: u16,
    pub flags: u16,
}

/// The header of an object from `/bigobj`, whose section numbers have 32 bits.
#[derive(Debug, Clone, Copy, FromBytes)]
#[repr(C)]
pub struct BigHeader {
    pub magic: [u8; 4],
    pub version: u16,
    pub machine: u16,
    pub date: u32,
    pub class: [u8; 16],
    pub unused: [u32; 4],
    pub section_count: u32,
    pub symbols_offset: u32,
    pub symbol_count: u32,
}

/// The optional header of a 64-bit image, up to its directories.
#[derive(Debug, Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct ImageHeader {
    pub magic: u16,
    pub linker_version: u16,
    pub code_len: u32,
    pub data_len: u32,
    pub zeros_len: u32,
    pub entry: u32,
    pub code_address: u32,
    pub base: u64,
    pub section_align: u32,
    pub file_align: u32,
    pub versions: [u32; 4],
    pub image_len: u32,
    pub headers_len: u32,
    pub checksum: u32,
    pub subsystem: u16,
    pub flags: u16,
    pub stack_and_heap: [u64; 4],
    pub loader_flags: u32,
    pub directory_count: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Directory {
    pub address: u32,
    pub len: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Section {
    pub name: [u8; 8],
    /// Its length in memory. What the file does not have of that is zeros.
    pub virtual_len: u32,
    pub address: u32,
    pub raw_len: u32,
    pub offset: u32,
    pub relocations_offset: u32,
    pub lines_offset: u32,
    pub relocation_count: u16,
    pub line_count: u16,
    pub flags: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, FromBytes)]
#[repr(C, packed)]
pub struct Relocation {
    /// Where in its section it applies. The addend is what is stored there.
    pub offset: u32,
    pub symbol: u32,
    pub kind: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, FromBytes)]
#[repr(C)]
pub struct DebugEntry {
    pub flags: u32,
    pub date: u32,
    pub version: u32,
    pub kind: u32,
    pub len: u32,
    pub address: u32,
    pub offset: u32,
}

#[derive(Debug, Clone, Copy, FromBytes)]
#[repr(C)]
pub struct Exports {
    pub unused: [u32; 5],
    pub address_count: u32,
    pub name_count: u32,
    pub addresses: u32,
}
