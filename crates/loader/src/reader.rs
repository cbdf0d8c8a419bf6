//! Decodes groups on demand, and keeps the last ones.

use crate::{Archive, Entry, Error, Result};
use alloc::vec::Vec;
use kernpress_format::archive::{self as wire, Group, MAX_CHAIN, NO_PARENT};
use kernpress_format::transform::Transform;
use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

/// A zstd block of four bytes yields at most 128 KiB.
const MAX_RATIO: usize = 1 << 15;

/// One thread's decoder. It keeps the group that it last read, so neighbours cost only a copy.
#[derive(Debug)]
pub struct Reader<'a> {
    archive: Archive<'a>,
    /// The decoded groups, each at its depth in the tree.
    slots: [Slot; MAX_CHAIN],
    decoded: u64,
}

#[derive(Debug, Default)]
struct Slot {
    group: Option<u32>,
    /// A table of where each piece ends, then the pieces.
    payload: Vec<u8>,
    table_len: usize,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(archive: Archive<'a>) -> Self {
        Self { archive, slots: Default::default(), decoded: 0 }
    }

    /// How many bytes of groups this reader has decoded so far.
    #[doc(hidden)]
    pub fn decoded_bytes(&self) -> u64 {
        self.decoded
    }

    /// Decodes an entry into a new vector.
    pub fn read(&mut self, entry: &Entry) -> Result<Vec<u8>> {
        let (entry, record) = self.archive.record(entry.index)?;
        // The group is loaded first, so that the size is one that real data stands behind.
        let depth = self.load(record.group.get())?;
        if entry.size / 8 > self.slots[depth].payload.len() {
            return Err(Error::Damaged);
        }
        let mut content = Vec::new();
        content.try_reserve_exact(entry.size).or(Err(Error::OutOfMemory))?;
        content.resize(entry.size, 0);
        self.read_into(&entry, &mut content).map(|()| content)
    }

    /// Decodes an entry into the start of `buffer`.
    pub fn read_into(&mut self, entry: &Entry, buffer: &mut [u8]) -> Result<()> {
        let (entry, record) = self.archive.record(entry.index)?;
        let content = buffer.get_mut(..entry.size).ok_or(Error::BufferTooSmall)?;
        let group = self.archive.group(record.group.get())?;
        let (members, member) = (group.members.get() as usize, usize::from(record.member.get()));
        let transform = transform(group)?;
        let depth = self.load(record.group.get())?;
        let (table, data) = self.slots[depth].payload.split_at(self.slots[depth].table_len);
        let ends = <[U32]>::ref_from_bytes(table).or(Err(Error::Damaged))?;
        let piece = |stream: usize| {
            let index = stream * members + member;
            let start =
                index.checked_sub(1).map_or(Some(0), |before| ends.get(before).map(|end| end.get()))?;
            data.get(start as usize..ends.get(index).filter(|_| member < members)?.get() as usize)
        };
        let mut streams =
            (0..transform.streams()).map(piece).collect::<Option<Vec<_>>>().ok_or(Error::Damaged)?;
        transform.join(&mut streams, content).ok_or(Error::Damaged)
    }

    /// Decodes what is missing of a group and its ancestors. Returns the group's slot.
    fn load(&mut self, mut index: u32) -> Result<usize> {
        let (mut chain, mut len) = ([0; MAX_CHAIN], 0);
        while len == 0 || index != NO_PARENT {
            *chain.get_mut(len).ok_or(Error::Damaged)? = index;
            (index, len) = (self.archive.group(index)?.parent.get(), len + 1);
        }
        for (depth, &index) in chain[..len].iter().rev().enumerate() {
            let (ancestors, [slot, ..]) = self.slots.split_at_mut(depth) else { return Err(Error::Damaged) };
            if slot.group != Some(index) {
                slot.group = None;
                let prefix = ancestors.last().map_or(&[][..], |parent| &parent.payload[parent.table_len..]);
                slot.decode(self.archive.group(index)?, self.archive.bytes, prefix)?;
                slot.group = Some(index);
                self.decoded += slot.payload.len() as u64;
            }
        }
        Ok(len - 1)
    }
}

fn transform(group: &Group) -> Result<Transform> {
    Transform::from_id(group.transform).ok_or(Error::Unsupported)
}

impl Slot {
    fn decode(&mut self, group: &Group, archive: &[u8], prefix: &[u8]) -> Result<()> {
        let stored = usize::try_from(group.offset.get())
            .ok()
            .and_then(|offset| archive.get(offset..)?.get(..group.stored_len.get() as usize));
        let stored =
            stored.filter(|stored| wire::data_check(stored) == group.data_check).ok_or(Error::Damaged)?;
        let len = group.payload_len.get() as usize;
        self.table_len = (group.members.get() as usize).saturating_mul(4 * transform(group)?.streams());
        if len > wire::MAX_PAYLOAD.min(stored.len().saturating_mul(MAX_RATIO)) || self.table_len > len {
            return Err(Error::Damaged);
        }
        self.payload.clear();
        self.payload.try_reserve_exact(len).or(Err(Error::OutOfMemory))?;
        match group.codec {
            wire::STORED if stored.len() == len => self.payload.extend_from_slice(stored),
            wire::STORED => return Err(Error::Damaged),
            wire::ZSTD => {
                let mut context = zstd_safe::DCtx::try_create().ok_or(Error::OutOfMemory)?;
                context.ref_prefix(prefix).or(Err(Error::OutOfMemory))?;
                if context.decompress(&mut self.payload, stored) != Ok(len) {
                    return Err(Error::Damaged);
                }
            }
            _ => return Err(Error::Unsupported),
        }
        // The table is stored as lengths, which compress better than the ends that lookups need.
        let mut end = 0u32;
        for field in self.payload[..self.table_len].as_chunks_mut().0 {
            end = end.saturating_add(u32::from_le_bytes(*field));
            *field = end.to_le_bytes();
        }
        Ok(())
    }
}
