//! A member's new content, in the form in which its zip file will hold it.

use super::archive::Zip;
use super::headers::Content;
use crate::base::error::Result;
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::codec::{DEFLATE_END, DEFLATE_PART, Level, MEMORY_FOR_PART, always_once, deflate_part};
use crate::package::spool::Spool;
use fastcdc::v2020::FastCDC;
use flate2::Crc;

const LEAST_SHARED_PART: usize = 256 << 10;
const USUAL_SHARED_PART: usize = 1 << 20;

#[derive(Debug)]
pub struct Packed {
    /// Deflate's blocks, or the content itself if the member was not deflated before.
    pub(super) bytes: Mapped,
    plain_len: u64,
    crc: u32,
}

impl Packed {
    /// The bytes that it takes in the zip file.
    pub fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub(super) fn content(&self) -> Content {
        Content { len: self.plain_len, stored: self.len(), crc: self.crc }
    }

    /// Prepares `content` to take the place of a member.
    pub fn new(zip: &Zip, index: usize, content: Mapped, level: Level, work: &Work) -> Result<Self> {
        let is_deflated = zip.members[index].is_deflated();
        let parts = cut(&content, work);
        let deflate = |at: usize| {
            if !is_deflated {
                return Ok(Vec::new());
            }
            always_once(("deflate", level, parts[at]), work, || deflate_part(parts[at], level))
        };
        // It waits until the whole zip file is written.
        let mut deflated = Spool::in_file()?;
        let mut crc = Crc::new();
        work.in_order(&vec![MEMORY_FOR_PART; parts.len()], deflate, |at, blocks| {
            deflated.push(&blocks)?;
            crc.update(parts[at]);
            content.release(parts[at]);
            Ok(())
        })?;
        deflated.push(&DEFLATE_END)?;
        let plain_len = content.len() as u64;
        let bytes = if is_deflated { deflated.finish()? } else { content };
        Ok(Self { bytes, plain_len, crc: crc.sum() })
    }

    /// The content that a member has now.
    pub fn of_member(zip: &Zip, index: usize) -> Self {
        let member = &zip.members[index];
        Self { bytes: zip.bytes.part(member.data.clone()), plain_len: member.len, crc: member.crc }
    }
}

/// The parts that are deflated apart. In a run with several outputs, the content decides where each ends. So host code
/// that has only moved is cut alike in all of them, and is deflated once.
fn cut<'a>(content: &'a Mapped, work: &Work) -> Vec<&'a [u8]> {
    if work.memo().is_none() {
        return content.chunks(DEFLATE_PART).collect();
    }
    let chunks = FastCDC::new(content, LEAST_SHARED_PART, USUAL_SHARED_PART, DEFLATE_PART);
    chunks
        .map(|chunk| &content[chunk.offset..][..chunk.length])
        .inspect(|part| content.release(part))
        .collect()
}
