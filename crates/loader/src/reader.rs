//! Reads entries, decoding their groups on demand and keeping the last ones.

use crate::payload::{Payload, transform_of};
use crate::{Archive, Entry, Error, Result};
use alloc::vec::Vec;
use kernpress_format::archive::{MAX_CHAIN, NO_PARENT};

/// The format allows an entry to be this many times as large as its group's payload.
const MAX_EXPANSION: usize = 8;

/// One thread's decoder. It keeps the group that it last read, so neighbours cost only a copy.
#[derive(Debug)]
pub struct Reader<'a> {
    archive: Archive<'a>,
    /// The decoded groups, each at its depth in the tree, so that siblings share their parent's slot.
    slots: [Slot; MAX_CHAIN],
    decoded_bytes: u64,
}

#[derive(Debug, Default)]
struct Slot {
    /// The group whose payload this is, or `None` if it holds nothing of use.
    group: Option<u32>,
    payload: Payload,
}

/// A group and its ancestors.
pub(crate) struct Chain {
    /// From the group itself up to its root.
    groups: [u32; MAX_CHAIN],
    len: usize,
}

impl Chain {
    /// A chain that is too long is damage, which also rules out a circle.
    pub(crate) fn of(archive: &Archive, mut group: u32) -> Result<Self> {
        let mut groups = [0; MAX_CHAIN];
        for index in 0..MAX_CHAIN {
            groups[index] = group;
            group = archive.group(group)?.parent.get();
            if group == NO_PARENT {
                return Ok(Self { groups, len: index + 1 });
            }
        }
        Err(Error::Damaged)
    }

    /// The groups from the root down. Paths sort so that all below a group come right after it.
    pub(crate) fn path(&self) -> [Option<u32>; MAX_CHAIN] {
        let mut groups = self.root_first();
        core::array::from_fn(|_| groups.next())
    }

    fn root_first(&self) -> impl Iterator<Item = u32> {
        self.groups[..self.len].iter().rev().copied()
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn new(archive: Archive<'a>) -> Self {
        Self { archive, slots: Default::default(), decoded_bytes: 0 }
    }

    /// How many bytes of groups this reader has decoded so far.
    #[doc(hidden)]
    pub fn decoded_bytes(&self) -> u64 {
        self.decoded_bytes
    }

    /// Decodes an entry into a new vector.
    pub fn read(&mut self, entry: &Entry) -> Result<Vec<u8>> {
        let (entry, record) = self.archive.record(entry.index)?;
        // The group is loaded first, so that the size is one that real data stands behind.
        let payload = self.load(record.group.get())?;
        if entry.size / MAX_EXPANSION > payload.len() {
            return Err(Error::Damaged);
        }
        let mut content = Vec::new();
        content.try_reserve_exact(entry.size).or(Err(Error::OutOfMemory))?;
        content.resize(entry.size, 0);
        self.read_into(&entry, &mut content)?;
        Ok(content)
    }

    /// Decodes an entry into the start of `buffer`.
    pub fn read_into(&mut self, entry: &Entry, buffer: &mut [u8]) -> Result<()> {
        // The caller can change an entry's fields, so only its index is used.
        let (entry, record) = self.archive.record(entry.index)?;
        let content = buffer.get_mut(..entry.size).ok_or(Error::BufferTooSmall)?;
        let group = self.archive.group(record.group.get())?;
        let transform = transform_of(group)?;
        let payload = self.load(record.group.get())?;

        let content_count = group.contents.get() as usize;
        let content_index = usize::from(record.position.get());
        if content_index >= content_count {
            return Err(Error::Damaged);
        }
        let pieces =
            (0..transform.streams()).map(|stream| payload.piece(stream * content_count + content_index));
        let mut streams = pieces.collect::<Option<Vec<_>>>().ok_or(Error::Damaged)?;
        transform.join(&mut streams, content).ok_or(Error::Damaged)
    }

    /// Decodes what is missing of a group and its ancestors, and returns the group's payload.
    fn load(&mut self, group: u32) -> Result<&Payload> {
        let chain = Chain::of(&self.archive, group)?;
        let mut parent: Option<&Payload> = None;
        for (slot, group) in self.slots.iter_mut().zip(chain.root_first()) {
            if slot.group != Some(group) {
                // If decoding fails, the slot holds neither the old group nor the new.
                slot.group = None;
                let prefix = parent.map(Payload::pieces).unwrap_or_default();
                slot.payload.decode(self.archive.group(group)?, self.archive.bytes, prefix)?;
                slot.group = Some(group);
                self.decoded_bytes += slot.payload.len() as u64;
            }
            parent = Some(&slot.payload);
        }
        Ok(&self.slots[chain.len - 1].payload)
    }
}
