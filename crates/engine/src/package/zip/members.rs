//! Reads the central directory, and finds the bytes of each member.

use super::ending::Ending;
use super::headers::{Central, Content, HAS_DESCRIPTOR, IS_ENCRYPTED, Local, ZIP64_FIELD, find_field};
use super::names;
use crate::base::error::{Context, Result, fail};
use crate::package::limits;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub(super) const STORED: u16 = 0;
pub(super) const DEFLATED: u16 = 8;
/// The other methods that are in use. See section 4.4.5 of the APPNOTE.
const OTHER_METHODS: [(u16, &str); 6] =
    [(9, "Deflate64"), (12, "bzip2"), (14, "LZMA"), (93, "zstd"), (95, "xz"), (98, "PPMd")];

/// The systems, Unix and macOS, whose external attributes have a file's mode in their upper half.
const SYSTEMS_WITH_MODES: [u8; 2] = [3, 19];
const FILE_TYPE_MASK: u32 = 0o170_000;
const SYMBOLIC_LINK: u32 = 0o120_000;

/// A data descriptor may begin with this.
const DESCRIPTOR_MAGIC: &[u8] = b"PK\x07\x08";
const SIGNATURE_MAGIC: &[u8] = b"PK\x05\x05";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemberType {
    File,
    Directory,
    SymbolicLink,
}

#[derive(Debug)]
pub struct ZipMember {
    /// Its name as text, as a RECORD has it. Two files may have the same one.
    pub name: String,
    /// The file that it stands for.
    pub path: PathBuf,
    pub member_type: MemberType,
    /// Its size in the zip file. `len` is that once inflated.
    pub stored: u64,
    pub len: u64,
    pub crc: u32,
    method: u16,
    is_encrypted: bool,
    /// Whether a later member has the same path. pip takes the last.
    pub is_replaced: bool,
    /// Whether the members with its path differ in their content.
    pub(super) is_ambiguous: bool,
    /// Where its record is in the central directory.
    record_at: usize,
    /// The bytes in front of it that belong to no member.
    pub(super) gap: Range<usize>,
    /// Its header lies between the gap and this.
    pub(super) data: Range<usize>,
    /// Where it ends, with its data descriptor.
    pub(super) end: usize,
}

impl ZipMember {
    pub fn is_deflated(&self) -> bool {
        self.method == DEFLATED
    }

    pub fn is_stored(&self) -> bool {
        self.method == STORED
    }

    pub fn check_readable(&self) -> Result<()> {
        if self.is_encrypted {
            fail!(Unsupported, "it is encrypted");
        }
        if !self.is_stored() && !self.is_deflated() {
            let known = OTHER_METHODS.iter().find(|&&(method, _)| method == self.method);
            let method = known.map_or(format!("method {}", self.method), |&(_, name)| name.into());
            fail!(Unsupported, "it is compressed with {method}; make the zip file again with deflate");
        }
        Ok(())
    }

    pub(super) fn content(&self) -> Content {
        Content { len: self.len, stored: self.stored, crc: self.crc }
    }

    pub(super) fn local<'a>(&self, bytes: &'a [u8]) -> Result<Local<'a>> {
        let Some(header) = Local::parse(&bytes[self.gap.end..]) else {
            fail!(Damaged, "its header has changed")
        };
        Ok(header)
    }

    pub(super) fn central<'a>(&self, bytes: &'a [u8]) -> Result<Central<'a>> {
        let Some(record) = Central::parse(&bytes[self.record_at..]) else {
            fail!(Damaged, "its record has changed")
        };
        Ok(record)
    }

    fn new(bytes: &[u8], ending: &Ending, record: &Central, record_at: usize) -> Result<Self> {
        let (Content { len, stored, crc }, offset) = record.numbers()?;
        let header_at = offset.checked_add_signed(ending.origin).and_then(|at| usize::try_from(at).ok());
        let header = header_at.and_then(|at| Local::parse(bytes.get(at..)?));
        let (Some(header_at), Some(header)) = (header_at, header) else {
            fail!(Damaged, "its header is not at {offset:#x}, where the central directory says")
        };
        let start = header_at + header.len();
        if start > ending.directory.start || stored > (ending.directory.start - start) as u64 {
            fail!(Damaged, "its {stored} bytes do not end before the central directory");
        }
        let data = start..start + stored as usize;
        let common = record.fields.common;
        Ok(Self {
            name: names::text(record),
            path: PathBuf::new(),
            member_type: member_type(record),
            stored,
            len,
            crc,
            method: common.method.get(),
            is_encrypted: common.flags.get() & IS_ENCRYPTED != 0,
            is_replaced: false,
            is_ambiguous: false,
            record_at,
            gap: header_at..header_at,
            end: data.end,
            data,
        })
    }

    /// The length of its data descriptor, if the bytes `after` its content begin with one.
    fn descriptor_len(&self, header: &Local, after: &[u8]) -> usize {
        if header.common.flags.get() & HAS_DESCRIPTOR == 0 {
            return 0;
        }
        // Not every tool takes the width of the sizes from the header, as it should.
        let widths = if find_field(header.extra, ZIP64_FIELD).is_some() { [8, 4] } else { [4, 8] };
        let (crc, stored, len) = (self.crc.to_le_bytes(), self.stored.to_le_bytes(), self.len.to_le_bytes());
        let forms = widths.into_iter().flat_map(|width| {
            [DESCRIPTOR_MAGIC, b""].map(|magic| [magic, &crc, &stored[..width], &len[..width]].concat())
        });
        let lengths = Vec::from_iter(forms.filter(|form| after.starts_with(form)).map(|form| form.len()));
        if lengths.contains(&after.len()) { after.len() } else { lengths.first().copied().unwrap_or(0) }
    }
}

fn member_type(record: &Central) -> MemberType {
    let [_version, system] = record.fields.version_made_by.to_bytes();
    let mode = record.fields.external_attributes.get() >> 16;
    if record.name.ends_with(b"/") || names::ends_with_backslash(record) {
        MemberType::Directory
    } else if SYSTEMS_WITH_MODES.contains(&system) && mode & FILE_TYPE_MASK == SYMBOLIC_LINK {
        MemberType::SymbolicLink
    } else {
        MemberType::File
    }
}

/// The members, in the order of the central directory. Its length counts, and not its number of members, as in Python.
pub(super) fn read(bytes: &[u8], ending: &Ending) -> Result<Vec<ZipMember>> {
    let (mut members, mut records) = (Vec::new(), Vec::new());
    let mut unpacked = 0;
    let mut at = ending.directory.start;
    while at < ending.directory.end {
        let rest = &bytes[at..ending.directory.end];
        if rest.starts_with(SIGNATURE_MAGIC) {
            fail!(Unsupported, "its central directory has a signature of PKWARE's");
        }
        let Some(record) = Central::parse(rest) else {
            fail!(Damaged, "its central directory has no whole record at {at:#x}")
        };
        let member = ZipMember::new(bytes, ending, &record, at).at(names::text(&record))?;
        limits::check_member(Path::new(&member.name), member.len)?;
        unpacked += u128::from(member.len);
        limits::check_totals(members.len() + 1, unpacked)?;
        at += record.len();
        members.push(member);
        records.push(record);
    }
    for (member, path) in members.iter_mut().zip(names::paths(&records)) {
        member.path = path;
    }
    mark_repeated(&mut members);
    find_gaps(bytes, ending, &mut members)?;
    Ok(members)
}

/// The indices of the members, in the order in which they lie in the file.
pub(super) fn file_order(members: &[ZipMember]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..members.len());
    order.sort_by_key(|&index| members[index].gap.end);
    order
}

fn find_gaps(bytes: &[u8], ending: &Ending, members: &mut [ZipMember]) -> Result<()> {
    let order = file_order(members);
    let mut previous_end = 0;
    for (position, &index) in order.iter().enumerate() {
        let next_at = order.get(position + 1).map_or(ending.directory.start, |&next| members[next].gap.end);
        let member = &mut members[index];
        let Some(after) = bytes.get(member.data.end..next_at) else {
            fail!(Damaged, "{} overlaps the member that follows it", member.name)
        };
        member.end += member.descriptor_len(&member.local(bytes)?, after);
        member.gap.start = previous_end;
        previous_end = member.end;
    }
    Ok(())
}

fn mark_repeated(members: &mut [ZipMember]) {
    let mut by_path = BTreeMap::<&Path, Vec<usize>>::new();
    for (index, member) in members.iter().enumerate() {
        if member.member_type != MemberType::Directory {
            by_path.entry(&member.path).or_default().push(index);
        }
    }
    for indices in Vec::from_iter(by_path.into_values().filter(|indices| indices.len() > 1)) {
        let last = indices[indices.len() - 1];
        let is_ambiguous = indices.iter().any(|&index| members[index].content() != members[last].content());
        for index in indices {
            members[index].is_replaced = index != last;
            members[index].is_ambiguous = is_ambiguous;
        }
    }
}
