//! A member's two headers, as in sections 4.3.7 and 4.3.12 of the APPNOTE. An edit changes only the numbers in them.

use crate::base::error::{Result, fail};
use crate::host::archives::ZIP_MAGIC;
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub const CENTRAL_MAGIC: &[u8] = b"PK\x01\x02";

pub const IS_ENCRYPTED: u16 = 1;
/// The flag that puts the sizes and the checksum after the content.
pub const HAS_DESCRIPTOR: u16 = 8;

/// The extra field with the numbers that take more than 32 bits, and the version that reads it.
pub const ZIP64_FIELD: u16 = 1;
pub const ZIP64_VERSION: u16 = 45;
/// What a header has in place of a number that is in that field.
const IN_ZIP64_FIELD: u32 = u32::MAX;

/// The fields that both headers have.
#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Common {
    version_needed: U16,
    pub flags: U16,
    pub method: U16,
    pub modified: U32,
    pub crc: U32,
    compressed_size: U32,
    uncompressed_size: U32,
    name_len: U16,
    extra_len: U16,
}

#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct CentralFields {
    magic: [u8; 4],
    pub version_made_by: U16,
    pub common: Common,
    comment_len: U16,
    disk_number: U16,
    internal_attributes: U16,
    pub external_attributes: U32,
    local_header_offset: U32,
}

const _: () = assert!(size_of::<Common>() == 26 && size_of::<CentralFields>() == 46);

/// The header in front of a member's content.
#[derive(Debug, Clone, Copy)]
pub struct Local<'a> {
    pub common: Common,
    pub name: &'a [u8],
    pub extra: &'a [u8],
}

/// A member's record in the central directory.
#[derive(Debug, Clone, Copy)]
pub struct Central<'a> {
    pub fields: CentralFields,
    pub name: &'a [u8],
    pub extra: &'a [u8],
    pub comment: &'a [u8],
}

/// What the headers say of a member's content.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Content {
    pub len: u64,
    pub stored: u64,
    pub crc: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct ExtraField<'a> {
    pub id: u16,
    pub body: &'a [u8],
    /// Its offset among the extra fields.
    pub start: usize,
}

impl ExtraField<'_> {
    /// Its ID, and the length of its body.
    pub const HEADER_LEN: usize = 4;

    pub fn end(&self) -> usize {
        self.start + Self::HEADER_LEN + self.body.len()
    }

    pub fn to_bytes(id: u16, body: &[u8]) -> Result<Vec<u8>> {
        Ok([&id.to_le_bytes(), extra_len(body)?.as_bytes(), body].concat())
    }
}

/// The fields up to the first that is cut short. Some tools pad with bytes that are no field.
pub fn extra_fields(extra: &[u8]) -> impl Iterator<Item = ExtraField<'_>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let ([id, len], rest) = <[U16; 2]>::read_from_prefix(&extra[start..]).ok()?;
        let field = ExtraField { id: id.get(), body: rest.get(..len.into())?, start };
        start = field.end();
        Some(field)
    })
}

pub fn find_field(extra: &[u8], id: u16) -> Option<ExtraField<'_>> {
    extra_fields(extra).find(|field| field.id == id)
}

fn extra_len(extra: &[u8]) -> Result<U16> {
    let Ok(len) = u16::try_from(extra.len()) else { fail!(Limit, "its extra fields would take over 64 KiB") };
    Ok(len.into())
}

fn name_len(name: &[u8]) -> Result<U16> {
    let Ok(len) = u16::try_from(name.len()) else { fail!(Limit, "a member's name would take over 64 KiB") };
    Ok(len.into())
}

/// The extra fields with this `body` for zip64's, which keeps its place.
fn with_zip64_field(extra: &[u8], body: &[u8]) -> Result<Vec<u8>> {
    let old = find_field(extra, ZIP64_FIELD).map_or(0..0, |field| field.start..field.end());
    let new = if body.is_empty() { Vec::new() } else { ExtraField::to_bytes(ZIP64_FIELD, body)? };
    Ok([&extra[..old.start], &new, &extra[old.end..]].concat())
}

/// Puts `value` into its `field`. If it is too large, or was in zip64's field before, it goes to the end of `zip64_body`.
fn set_number(field: &mut U32, value: u64, zip64_body: &mut Vec<u8>) {
    if *field != IN_ZIP64_FIELD {
        field.set(u32::try_from(value).unwrap_or(IN_ZIP64_FIELD));
    }
    if *field == IN_ZIP64_FIELD {
        zip64_body.extend(value.to_le_bytes());
    }
}

impl Common {
    /// The numbers of new content are known beforehand, so no descriptor follows it.
    fn set_new_crc(&mut self, crc: u32) {
        self.crc.set(crc);
        self.flags.set(self.flags.get() & !HAS_DESCRIPTOR);
    }

    fn set_sizes(&mut self, content: Content, zip64_body: &mut Vec<u8>) {
        set_number(&mut self.uncompressed_size, content.len, zip64_body);
        set_number(&mut self.compressed_size, content.stored, zip64_body);
    }

    /// The extra fields that follow from the `old` ones and `zip64_body`.
    fn new_extra(&mut self, old: &[u8], zip64_body: &[u8]) -> Result<Vec<u8>> {
        if !zip64_body.is_empty() && find_field(old, ZIP64_FIELD).is_none() {
            self.version_needed.set(self.version_needed.get().max(ZIP64_VERSION));
        }
        let extra = with_zip64_field(old, zip64_body)?;
        self.extra_len = extra_len(&extra)?;
        Ok(extra)
    }
}

impl<'a> Local<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (common, rest) = Common::read_from_prefix(bytes.strip_prefix(ZIP_MAGIC)?).ok()?;
        let (name, rest) = rest.split_at_checked(common.name_len.into())?;
        Some(Self { common, name, extra: rest.get(..common.extra_len.into())? })
    }

    pub fn len(&self) -> usize {
        ZIP_MAGIC.len() + size_of::<Common>() + self.name.len() + self.extra.len()
    }

    /// The bytes that the content takes, unless only a descriptor or zip64's field says that.
    pub fn stored(&self) -> Option<usize> {
        let Common { flags, compressed_size, .. } = self.common;
        (flags.get() & HAS_DESCRIPTOR == 0 && compressed_size != IN_ZIP64_FIELD)
            .then_some(compressed_size.get() as usize)
    }

    pub fn named(mut self, name: &'a [u8]) -> Result<Self> {
        self.common.name_len = name_len(name)?;
        Ok(Self { name, ..self })
    }

    /// This header with other extra fields.
    pub fn with_extra(mut self, extra: &[u8]) -> Result<Vec<u8>> {
        self.common.extra_len = extra_len(extra)?;
        Ok([ZIP_MAGIC, self.common.as_bytes(), self.name, extra].concat())
    }

    /// This header for new content.
    pub fn with_content(mut self, content: Content) -> Result<Vec<u8>> {
        self.common.set_new_crc(content.crc);
        // Here zip64's field has both sizes or neither.
        let is_large = content.len.max(content.stored) >= IN_ZIP64_FIELD.into();
        let mark = if is_large || find_field(self.extra, ZIP64_FIELD).is_some() { IN_ZIP64_FIELD } else { 0 };
        self.common.uncompressed_size.set(mark);
        self.common.compressed_size.set(mark);
        let mut zip64_body = Vec::new();
        self.common.set_sizes(content, &mut zip64_body);
        let extra = self.common.new_extra(self.extra, &zip64_body)?;
        self.with_extra(&extra)
    }
}

impl<'a> Central<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (fields, rest) = CentralFields::read_from_prefix(bytes).ok()?;
        let (name, rest) = rest.split_at_checked(fields.common.name_len.into())?;
        let (extra, rest) = rest.split_at_checked(fields.common.extra_len.into())?;
        let comment = rest.get(..fields.comment_len.into())?;
        (fields.magic == CENTRAL_MAGIC).then_some(Self { fields, name, extra, comment })
    }

    pub fn len(&self) -> usize {
        size_of::<CentralFields>() + self.name.len() + self.extra.len() + self.comment.len()
    }

    pub fn named(mut self, name: &'a [u8]) -> Result<Self> {
        self.fields.common.name_len = name_len(name)?;
        Ok(Self { name, ..self })
    }

    /// What it says of the content, and the offset of the local header.
    pub fn numbers(&self) -> Result<(Content, u64)> {
        let mut zip64_body = find_field(self.extra, ZIP64_FIELD).map_or(&[][..], |field| field.body);
        let mut read = |field: U32| {
            if field != IN_ZIP64_FIELD {
                return Ok(u64::from(field.get()));
            }
            let Ok((value, rest)) = U64::read_from_prefix(zip64_body) else {
                fail!(Damaged, "its zip64 extra field is missing or too short")
            };
            zip64_body = rest;
            Ok(value.get())
        };
        let Common { uncompressed_size, compressed_size, crc, .. } = self.fields.common;
        let content =
            Content { len: read(uncompressed_size)?, stored: read(compressed_size)?, crc: crc.get() };
        Ok((content, read(self.fields.local_header_offset)?))
    }

    /// This record for a member that is now at `offset`, and may have `new` content.
    pub fn edited(mut self, offset: u64, new: Option<Content>) -> Result<Vec<u8>> {
        let (old, old_offset) = self.numbers()?;
        let mut extra = self.extra.to_vec();
        if new.is_some() || offset != old_offset {
            let CentralFields { common, local_header_offset, disk_number, .. } = &mut self.fields;
            if let Some(new) = new {
                common.set_new_crc(new.crc);
            }
            let mut zip64_body = Vec::new();
            common.set_sizes(new.unwrap_or(old), &mut zip64_body);
            set_number(local_header_offset, offset, &mut zip64_body);
            // The last number in zip64's field is that of the disk, of which there is only one.
            if *disk_number == u16::MAX {
                zip64_body.extend(0_u32.to_le_bytes());
            }
            extra = common.new_extra(self.extra, &zip64_body)?;
        }
        Ok([self.fields.as_bytes(), self.name, &extra, self.comment].concat())
    }
}

#[test]
fn numbers_that_outgrow_32_bits_move_into_the_zip64_field() {
    let zip = kernpress_fixtures::zip(&[("a", b"text")]);
    let old = Central::parse(&zip[kernpress_fixtures::find(&zip, CENTRAL_MAGIC).unwrap()..]).unwrap();
    let content = Content { len: 5 << 30, stored: 7, crc: 1 };
    let record = old.edited(6 << 30, Some(content)).unwrap();
    let record = Central::parse(&record).unwrap();
    assert_eq!(record.numbers().unwrap(), (content, 6 << 30));
    assert_eq!(
        record.extra,
        [&[1, 0, 16, 0][..], &(5_u64 << 30).to_le_bytes(), &(6_u64 << 30).to_le_bytes()].concat()
    );
    assert_eq!(record.fields.common.version_needed, ZIP64_VERSION);
    let header = Local::parse(&zip).unwrap().with_content(content).unwrap();
    assert_eq!(Local::parse(&header).unwrap().extra[4..], *[5 << 30, 7].map(U64::new).as_bytes());
}
