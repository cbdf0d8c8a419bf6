//! A cubin's `.nv.info` sections: a list of attributes, of which some are tables of addresses in the code.
//!
//! An attribute is a format, an ID and two more bytes. In one format those are the length of a value that
//! follows. NVIDIA publishes no layout, so only the size depends on these guesses being right.

use super::rows::Rows;
use super::take;
use alloc::vec::Vec;

const HEAD_LEN: usize = 4;
const SIZED_FORMAT: u8 = 4;

/// The IDs of the tables, by the names that `cuobjdump` prints after `EIATTR_`.
const EXIT_INSTR_OFFSETS: u8 = 0x1c;
const COOP_GROUP_INSTR_OFFSETS: u8 = 0x28;
const INT_WARP_WIDE_INSTR_OFFSETS: u8 = 0x31;
const INDIRECT_BRANCH_TARGETS: u8 = 0x34;
const MBARRIER_INSTR_OFFSETS: u8 = 0x39;

/// What follows the head of an attribute.
struct Value {
    len: usize,
    /// Its arrangement, if it is a table.
    rows: Option<Rows>,
}

impl Value {
    /// A value that claims more than the `room` left in its section ends with that section.
    fn after([format, id, low, high]: [u8; HEAD_LEN], room: usize) -> Self {
        let claimed = if format == SIZED_FORMAT { u16::from_le_bytes([low, high]) } else { 0 };
        let len = room.min(claimed.into());
        let rows = match id {
            EXIT_INSTR_OFFSETS
            | COOP_GROUP_INSTR_OFFSETS
            | INT_WARP_WIDE_INSTR_OFFSETS
            | INDIRECT_BRANCH_TARGETS => Some(Rows::by_address(1)),
            MBARRIER_INSTR_OFFSETS => Some(Rows::by_address(4)),
            _ => None,
        };
        Self { len, rows: rows.filter(|rows| rows.fit(len)) }
    }
}

/// Appends the tables of `section` to `keys` and `values`, and all else to `plain`.
pub fn split(mut section: &[u8], plain: &mut Vec<u8>, keys: &mut Vec<u8>, values: &mut Vec<u8>) {
    while let Some((head, rest)) = section.split_first_chunk() {
        plain.extend(head);
        let value = Value::after(*head, rest.len());
        let bytes;
        (bytes, section) = rest.split_at(value.len);
        match value.rows {
            Some(rows) => rows.split(bytes, keys, values),
            None => plain.extend(bytes),
        }
    }
    plain.extend(section);
}

/// Fills `section`.
pub fn join(plain: &mut &[u8], keys: &mut &[u8], values: &mut &[u8], mut section: &mut [u8]) -> Option<()> {
    while section.len() >= HEAD_LEN {
        let (head, rest) = section.split_first_chunk_mut::<HEAD_LEN>()?;
        head.copy_from_slice(take(plain, HEAD_LEN)?);
        let value = Value::after(*head, rest.len());
        let bytes;
        (bytes, section) = rest.split_at_mut(value.len);
        match value.rows {
            Some(rows) => rows.join(keys, values, bytes)?,
            None => bytes.copy_from_slice(take(plain, value.len)?),
        }
    }
    section.copy_from_slice(take(plain, section.len())?);
    Some(())
}
