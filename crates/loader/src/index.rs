//! The header and the index, read in place. `docs/archive-format.md` specifies them.

use crate::reader::Chain;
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

impl Kind {
    /// A number from a later release reads as [`Kind::Binary`].
    fn from_number(number: u8) -> Self {
        use Kind::*;
        let in_order = [Binary, Text, Spirv, Ptx, Bitcode, CodeObject, Cubin];
        in_order.get(usize::from(number)).copied().unwrap_or(Binary)
    }
}

/// What the index says of one entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// Its place in the archive's order, which is by name and then by GPU.
    pub index: usize,
    /// Its name, with `/` between directories.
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
        Self::locate_parts(bytes, header, rest).ok_or(Error::Damaged)
    }

    /// Cuts the index out of what follows the header, or returns `None` if the bytes end too soon.
    fn locate_parts(bytes: &'a [u8], header: &Header, after_header: &'a [u8]) -> Option<Self> {
        let group_count = header.groups.get() as usize;
        let entry_count = header.entries.get() as usize;
        let (groups, rest) = <[wire::Group]>::ref_from_prefix_with_elems(after_header, group_count).ok()?;
        let (entries, rest) = <[wire::Entry]>::ref_from_prefix_with_elems(rest, entry_count).ok()?;
        let names = rest.get(..header.names_len.get() as usize)?;
        let bytes = bytes.get(..usize::try_from(header.len.get()).ok()?)?;
        Some(Self { bytes, groups, entries, names })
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
        // A binary search of our own, because any record that it looks at may be damaged.
        let mut low = 0;
        let mut high = self.len();
        while low < high {
            let middle = low + (high - low) / 2;
            if self.entry(middle)?.name < name { low = middle + 1 } else { high = middle }
        }
        let entry = self.entry(low)?;
        if entry.name == name { Ok(entry) } else { Err(Error::NotFound) }
    }

    /// The entry that best serves `gpu`, of those called `name` or of all.
    ///
    /// Code for the GPU itself is preferred to generic or older code, and that to PTX or to HIP's
    /// `amdgcnspirv`. Of equally good entries, the first is returned. One with no GPU is never returned.
    pub fn find_for_gpu(&self, name: Option<&str>, gpu: &str) -> Result<Entry<'a>> {
        let mut choice = Choice::new(Target::from_name(gpu).ok_or(Error::InvalidArgument)?);
        let first = match name {
            Some(name) => self.find(name)?.index,
            None => 0,
        };
        for index in first..self.len() {
            let entry = self.entry(index)?;
            if name.is_some_and(|name| name != entry.name) {
                break;
            }
            if let Some(target) = Target::split(entry.gpu) {
                choice.offer(target, entry);
            }
        }
        match choice.best() {
            Ok(Some(entry)) => Ok(entry),
            Ok(None) => Err(Error::NotFound),
            Err(_) => Err(Error::Ambiguous),
        }
    }

    /// A key to sort entries by. One [`Reader`] that reads them in this order decodes each group once,
    /// whereas in the order of their names it may decode a group for each.
    pub fn reading_key(&self, entry: &Entry) -> impl Ord + Copy + use<> {
        // Damage is for the read to report.
        let (_, record) = self.record(entry.index).ok()?;
        Some(Chain::of(self, record.group.get()).ok()?.path())
    }

    /// A decoder for this archive. It allocates nothing until it reads.
    pub fn reader(&self) -> Reader<'a> {
        Reader::new(*self)
    }

    /// An entry with its record, after checking both. Not part of the stable API.
    #[doc(hidden)]
    pub fn record(&self, index: usize) -> Result<(Entry<'a>, &'a wire::Entry)> {
        let record = self.entries.get(index).ok_or(Error::NotFound)?;
        let entry = self.check_entry(index, record).ok_or(Error::Damaged)?;
        Ok((entry, record))
    }

    /// What `record` says, or `None` if it is damaged.
    ///
    /// The C ABI relies on the NUL that this finds after the name and after the GPU. An entry with no
    /// GPU has an empty one just before the name's NUL.
    fn check_entry(&self, index: usize, record: &wire::Entry) -> Option<Entry<'a>> {
        let name_end = usize::from(record.name_len.get());
        let gpu_start = if record.gpu_len == 0 { name_end } else { name_end + 1 };
        let gpu_end = gpu_start + usize::from(record.gpu_len);
        let text = self.names.get(record.name_at.get() as usize..)?.get(..=gpu_end)?;
        let size = record.size.get() as usize;

        let has_nuls = text[name_end] == 0 && text[gpu_end] == 0;
        if record.check != record_check(record, index as u32, text) || !has_nuls || size > wire::MAX_ENTRY {
            return None;
        }
        let name = str::from_utf8(&text[..name_end]).ok()?;
        let gpu = str::from_utf8(&text[gpu_start..gpu_end]).ok()?;
        Some(Entry { index, name, gpu, kind: Kind::from_number(record.kind), size })
    }

    /// A group's checked record. Not part of the stable API.
    #[doc(hidden)]
    pub fn group(&self, index: u32) -> Result<&'a wire::Group> {
        match self.groups.get(index as usize) {
            Some(group) if group.check == record_check(group, index, &[]) => Ok(group),
            _ => Err(Error::Damaged),
        }
    }
}
