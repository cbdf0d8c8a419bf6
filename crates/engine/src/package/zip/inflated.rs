//! The members of a zip file that is walked many times. They are inflated and checked once.

use super::archive::Zip;
use super::members::MemberType;
use crate::base::error::{Context, Result};
use crate::base::output::Output;
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::device::file_name;
use crate::host::file_kind::FileKind;
use std::ops::Range;

/// A member's bytes are aligned as those of a buffer would be.
const ALIGNMENT: u64 = 16;

pub struct Inflated {
    pub kinds: Vec<FileKind>,
    /// One temporary file has all that a shrink reads.
    file: Mapped,
    places: Vec<Option<Range<u64>>>,
}

impl Inflated {
    pub fn new(zip: &Zip, work: &Work) -> Result<Self> {
        let (mut kinds, mut places, mut len) = (Vec::new(), Vec::new(), 0_u64);
        for (index, member) in zip.members.iter().enumerate() {
            work.progress.check()?;
            let is_file = member.member_type == MemberType::File;
            let kind = if is_file { zip.kind(index).at(&member.name)? } else { FileKind::Other };
            let is_read = kind.may_hold_code() || kind == FileKind::Text || file_name::is_table(&member.path);
            kinds.push(kind);
            places.push(is_read.then_some(len..len + member.len));
            len += if is_read { member.len.next_multiple_of(ALIGNMENT) } else { 0 };
        }
        let output = Output::scratch()?;
        let inflate = |index: usize| {
            let mut position = places[index].as_ref().map(|place| place.start);
            let write = |part: &[u8]| {
                let Some(position) = &mut position else { return Ok(()) };
                output.write_at(*position, part)?;
                *position += part.len() as u64;
                Ok(())
            };
            zip.check_and_take(index, None, work, write).at(&zip.members[index].name)
        };
        work.in_order(&vec![0; places.len()], inflate, |_, ()| Ok(()))?;
        output.set_len(len)?;
        Ok(Self { kinds, file: output.finish().map()?, places })
    }

    pub fn content(&self, index: usize) -> Option<Mapped> {
        self.places[index].as_ref().map(|place| self.file.part(place.start as usize..place.end as usize))
    }
}
