//! The header and the index, read in place.

use crate::{Error, Reader, Result};
use kernpress_format::archive::{self as wire, Header, record_check};
use kernpress_format::target::{Choice, Target};
use zerocopy::FromBytes;

/// What an entry holds, as judged from its bytes when it was packed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Anything else.
    Binary = 0,
    /// Text, such as OpenCL or shader source.
    Text = 1,
    /// A SPIR-V module.
    Spirv = 2,
    /// NVIDIA PTX.
    Ptx = 3,
    /// LLVM bitcode.
    Bitcode = 4,
    /// An AMD GPU code object.
    CodeObject = 5,
    /// An NVIDIA cubin.
    Cubin = 6,
}

/// What the index says of one entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// Its place in the archive's order, which is by name and then by GPU.
    pub index: usize,
    /// Its name, with `/` between folders.
    pub name: &'a str,
    /// The GPU target that it is for, such as `gfx90a:xnack-` or `sm_86`, or nothing.
    pub gpu: &'a str,
    /// What it holds.
    pub kind: Kind,
    /// Its size once decoded.
    pub size: usize,
}

/// An open archive. It holds no state but the borrowed bytes.
#[derive(Debug, Clone, Copy)]
pub struct Archive<'a> {
    pub(crate) bytes: &'a [u8],
    groups: &'a [wire::Group],
    entries: &'a [wire::Entry],
    names: &'a [u8],
}

impl<'a> Archive<'a> {
    /// Checks the header. The bytes need no alignment.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let (header, rest) = Header::ref_from_prefix(bytes).or(Err(Error::Damaged))?;
        if header.magic != wire::MAGIC || header.check != record_check(header, 0, &[]) {
            return Err(Error::Damaged);
        }
        if header.version.get() > wire::VERSION {
            return Err(Error::Unsupported);
        }
        let parse = || {
            let (groups, rest) =
                <[_]>::ref_from_prefix_with_elems(rest, header.groups.get() as usize).ok()?;
            let (entries, rest) =
                <[_]>::ref_from_prefix_with_elems(rest, header.entries.get() as usize).ok()?;
            let bytes = bytes.get(..usize::try_from(header.len.get()).ok()?)?;
            Some(Self { bytes, groups, entries, names: rest.get(..header.names_len.get() as usize)? })
        };
        parse().ok_or(Error::Damaged)
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The entry at `index`.
    pub fn entry(&self, index: usize) -> Result<Entry<'a>> {
        self.record(index).map(|(entry, _)| entry)
    }

    /// Every entry, in order.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry<'a>>> {
        (0..self.len()).map(|index| self.entry(index))
    }

    /// The first entry called `name`.
    pub fn find(&self, name: &str) -> Result<Entry<'a>> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low + (high - low) / 2;
            if self.entry(middle)?.name < name { low = middle + 1 } else { high = middle }
        }
        self.entry(low).and_then(|entry| if entry.name == name { Ok(entry) } else { Err(Error::NotFound) })
    }

    /// The entry that best serves `gpu`, of those called `name` or of all.
    ///
    /// Code for the GPU itself is preferred to generic or older code, and that to PTX or to HIP's
    /// `amdgcnspirv`. Of equally good entries, the first is returned. One with no GPU is never returned.
    pub fn find_for_gpu(&self, name: Option<&str>, gpu: &str) -> Result<Entry<'a>> {
        let mut choice = Choice::new(Target::from_name(gpu).ok_or(Error::InvalidArgument)?);
        let first = name.map_or(Ok(0), |name| self.find(name).map(|entry| entry.index))?;
        for index in first..self.len() {
            let entry = self.entry(index)?;
            if name.is_some_and(|name| name != entry.name) {
                break;
            }
            if let Some(target) = Target::split(entry.gpu) {
                choice.offer(target, entry);
            }
        }
        choice.best().or(Err(Error::Ambiguous))?.ok_or(Error::NotFound)
    }

    /// A decoder for this archive. It allocates nothing until it reads.
    pub fn reader(&self) -> Reader<'a> {
        Reader::new(*self)
    }

    /// An entry with its record, after checking both. Not part of the stable API.
    #[doc(hidden)]
    pub fn record(&self, index: usize) -> Result<(Entry<'a>, &'a wire::Entry)> {
        use Kind::*;
        let record = self.entries.get(index).ok_or(Error::NotFound)?;
        let (name_len, gpu_len) = (usize::from(record.name_len.get()), usize::from(record.gpu_len));
        let parse = || {
            // The name and a NUL, then the GPU and a NUL if there is one.
            let len = name_len + 1 + gpu_len + usize::from(gpu_len > 0);
            let text = self.names.get(record.name_at.get() as usize..)?.get(..len)?;
            let sound = record.check == record_check(record, index as u32, text)
                && text[name_len] | text[len - 1] == 0;
            let name = str::from_utf8(&text[..name_len]).ok()?;
            let gpu = str::from_utf8(&text[len - 1 - gpu_len..len - 1]).ok()?;
            let kinds = [Binary, Text, Spirv, Ptx, Bitcode, CodeObject, Cubin];
            let kind = kinds.get(usize::from(record.kind)).copied().unwrap_or(Binary);
            let size = record.size.get() as usize;
            (sound && size <= wire::MAX_ENTRY).then_some((Entry { index, name, gpu, kind, size }, record))
        };
        parse().ok_or(Error::Damaged)
    }

    /// A group's checked record. Not part of the stable API.
    #[doc(hidden)]
    pub fn group(&self, index: u32) -> Result<&'a wire::Group> {
        self.groups
            .get(index as usize)
            .filter(|group| group.check == record_check(*group, index, &[]))
            .ok_or(Error::Damaged)
    }
}
