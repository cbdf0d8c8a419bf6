//! Keeps stored members aligned, so that they can still be mapped from the zip file.
//!
//! The format does not record an alignment, and any offset is aligned to something. So it is inferred: from padding in
//! front of any stored member, or else from what all of them have in common.

use super::archive::Zip;
use super::headers::{ExtraField, Local, ZIP64_FIELD, extra_fields};
use super::members::ZipMember;
use crate::base::error::{Result, fail};
use std::ops::Range;

/// That of zipalign.
const LEAST: u64 = 4;
/// The largest page size. More padding would not fit into a header.
const MOST: u64 = 64 << 10;

/// The extra fields with which Android's tools and Rust's zip crate pad. They begin with the alignment, in two bytes.
const DECLARING_FIELDS: [u16; 2] = [0xd935, 0xa11e];
const DECLARATION_LEN: usize = 2;
/// PyTorch's field is nothing but padding, so it serves for a member that had none.
const PYTORCH_FIELD: u16 = u16::from_le_bytes(*b"FB");
/// Any other field is padding if it repeats one byte this often. Fewer zeros may be a date or an owner.
const LEAST_FILLER: usize = 16;

/// The alignments in one zip file.
pub struct Alignments<'a> {
    zip: &'a Zip,
    /// No member is aligned to more than this on purpose.
    limit: u64,
}

impl<'a> Alignments<'a> {
    pub fn new(zip: &'a Zip) -> Result<Self> {
        let mut all = Self { zip, limit: MOST };
        let stored = || zip.members.iter().filter(|member| member.is_stored());
        for member in stored() {
            let is_first = member.gap.start == 0;
            let follows_zeros = !is_first && zip.bytes[member.gap.clone()].ends_with(&[0]);
            if follows_zeros || Padding::find(member.local(&zip.bytes)?.extra).is_some() {
                return Ok(all);
            }
        }
        all.limit = stored().filter(|member| member.len > 0).map(|member| all.of(member)).min().unwrap_or(1);
        Ok(all)
    }

    /// The content of a member may move only by a multiple of this.
    pub fn of(&self, member: &ZipMember) -> u64 {
        // Behind a stub, the content may be aligned from either start.
        let position = member.data.start as u64;
        let zeros = position.trailing_zeros().max(self.zip.ending.offset_of(position).trailing_zeros());
        let alignment = 1 << zeros.min(self.limit.ilog2());
        if member.is_stored() && alignment >= LEAST { alignment } else { 1 }
    }

    /// A member's `header`, with the padding that it needs if it is written at `position`.
    pub fn padded(&self, member: &ZipMember, header: Vec<u8>, position: u64) -> Result<Vec<u8>> {
        let alignment = self.of(member);
        let shortfall = |len: usize| {
            ((member.data.start as u64).wrapping_sub(position + len as u64) % alignment) as usize
        };
        let Some(local) = Local::parse(&header).filter(|_| shortfall(header.len()) > 0) else {
            return Ok(header);
        };
        let Padding { range, id, start, filler } =
            Padding::find(local.extra).unwrap_or_else(|| Padding::new(local.extra));
        let least = id.map_or(0, |_| ExtraField::HEADER_LEN) + start.len();
        let body = [start, &vec![filler; shortfall(header.len() - range.len() + least)]].concat();
        if local.extra.len() - range.len() + ExtraField::HEADER_LEN + body.len() > u16::MAX.into() {
            fail!(
                Unsupported,
                "its header has no room for the padding that keeps it aligned to {alignment} bytes"
            );
        }
        let padding = match id {
            Some(id) => ExtraField::to_bytes(id, &body)?,
            None => body,
        };
        local.with_extra(&[&local.extra[..range.start], &padding, &local.extra[range.end..]].concat())
    }
}

/// Padding among a header's extra fields. New padding takes the same form.
struct Padding<'a> {
    range: Range<usize>,
    /// zipalign appends zeros that are no field.
    id: Option<u16>,
    /// What the field has before its filler.
    start: &'a [u8],
    filler: u8,
}

impl<'a> Padding<'a> {
    /// The place for padding in a header that has none.
    fn new(extra: &[u8]) -> Self {
        let end = extra_fields(extra).last().map_or(0, |field| field.end());
        Self { range: end..end, id: Some(PYTORCH_FIELD), start: &[], filler: b'Z' }
    }

    fn find(extra: &'a [u8]) -> Option<Self> {
        let mut end = 0;
        for field in extra_fields(extra) {
            let ExtraField { id, body, .. } = field;
            if extra[end..].iter().all(|&byte| byte == 0) {
                break;
            }
            end = field.end();
            let declares = DECLARING_FIELDS.contains(&id);
            let is_filler =
                id != ZIP64_FIELD && body.len() >= LEAST_FILLER && body.iter().all(|&byte| byte == body[0]);
            if declares || id == PYTORCH_FIELD || is_filler {
                let (start, rest) = body.split_at(if declares { DECLARATION_LEN.min(body.len()) } else { 0 });
                let filler = rest.first().copied().unwrap_or(0);
                return Some(Self { range: field.start..end, id: Some(id), start, filler });
            }
        }
        let rest = &extra[end..];
        let is_zeros = !rest.is_empty() && rest.iter().all(|&byte| byte == 0);
        is_zeros.then_some(Self { range: end..extra.len(), id: None, start: &[], filler: 0 })
    }
}
