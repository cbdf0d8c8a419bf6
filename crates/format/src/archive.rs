//! The records of a kernpress archive, as `docs/archive-format.md` specifies them.
//!
//! Each record ends with a checksum of itself, so that a reader trusts only what it has touched.

use xxhash_rust::xxh64::{Xxh64, xxh64};
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The first bytes of an archive.
pub const MAGIC: [u8; 4] = *b"\x89KPA";
/// The newest format version.
pub const VERSION: u32 = 1;
/// The largest entry.
pub const MAX_ENTRY: usize = 1 << 30;
/// The largest decoded group. A transform may grow an entry by up to half.
pub const MAX_PAYLOAD: usize = 3 << 29;
/// The most groups that one read decodes: an entry's own, and its ancestors.
pub const MAX_CHAIN: usize = 3;
/// The parent of a group that has none.
pub const NO_PARENT: u32 = u32::MAX;
/// The codec of a group that is stored as it is.
pub const STORED: u8 = 0;
/// The codec of a group that is one Zstandard frame.
pub const ZSTD: u8 = 1;

/// The start of the archive. The groups, the entries, the names and the data follow, in that order.
#[derive(Debug, Clone, Copy, Default, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Header {
    pub magic: [u8; 4],
    pub version: U32,
    pub len: U64,
    pub groups: U32,
    pub entries: U32,
    pub names_len: U32,
    pub check: U32,
}

/// Contents that are compressed together.
#[derive(Debug, Clone, Copy, Default, FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Group {
    pub offset: U64,
    pub stored_len: U32,
    pub payload_len: U32,
    pub members: U32,
    pub parent: U32,
    pub codec: u8,
    pub transform: u8,
    pub data_check: U64,
    pub check: U32,
}

/// A name for one member of a group.
#[derive(Debug, Clone, Copy, Default, FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Entry {
    pub name_at: U32,
    pub name_len: U16,
    pub gpu_len: u8,
    pub kind: u8,
    pub group: U32,
    pub member: U16,
    pub size: U32,
    pub check: U32,
}

const _: () = assert!(size_of::<Header>() == 32 && size_of::<Group>() == 38 && size_of::<Entry>() == 22);

/// The checksum of record number `index`, whose last four bytes hold it, and of the text it names.
pub fn record_check<T: IntoBytes + Immutable>(record: &T, index: u32, text: &[u8]) -> U32 {
    let mut hash = Xxh64::new(index.into());
    hash.update(&record.as_bytes()[..size_of::<T>() - 4]);
    hash.update(text);
    (hash.digest() as u32).into()
}

/// The checksum of a group's stored bytes.
pub fn data_check(stored: &[u8]) -> U64 {
    xxh64(stored, 0).into()
}
