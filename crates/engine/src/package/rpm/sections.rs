//! Cuts a package into its lead, its two headers and its payload, and joins those again.

use super::header::Header;
use super::tags::{self, signature};
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Finished, Output};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use kernpress_format::Cursor;

/// rpm reads only the lead's magic number, so the rest is copied unread.
const LEAD_LEN: usize = 96;
/// The main header begins at a multiple of this.
const ALIGNMENT: usize = 8;
const NEWEST_FORMAT: u64 = 6;

#[derive(Clone)]
pub struct Sections {
    pub lead: Mapped,
    pub signature: Header,
    pub main: Header,
    /// The main header as it is stored, which is what digests cover.
    pub main_bytes: Mapped,
    /// Still compressed.
    pub payload: Mapped,
}

impl Sections {
    pub fn read(bytes: &Mapped) -> Result<Self> {
        let mut cursor = Cursor::new(bytes);
        cursor.take(LEAD_LEN as u64, "the lead")?;
        let signature = Header::read(&mut cursor, signature::REGION).at("signature header")?;
        let start = cursor.position().next_multiple_of(ALIGNMENT);
        cursor.take((start - cursor.position()) as u64, "the padding before the main header")?;
        let main = Header::read(&mut cursor, tags::REGION).at("main header")?;
        let end = cursor.position();

        if main.region.is_none() || main.has(tags::OLD_FILE_NAMES) {
            fail!(Unsupported, "it has the format of rpm 3; build it with a later rpm");
        }
        if let Some(format) = main.number(tags::RPM_FORMAT)?.filter(|&format| format > NEWEST_FORMAT) {
            fail!(Unsupported, "it has version {format} of the RPM format");
        }
        if let Some(format) = main.string(tags::PAYLOAD_FORMAT)?.filter(|&format| format != b"cpio") {
            fail!(Unsupported, "its payload has the format {}, and not cpio", format.escape_ascii());
        }
        let (lead, payload) = (bytes.part(0..LEAD_LEN), bytes.part(end..bytes.len()));
        Ok(Self { lead, signature, main, main_bytes: bytes.part(start..end), payload })
    }

    /// Fails if a tag is unknown, as a change to the files might make its value wrong.
    pub fn check_tags_are_known(&self) -> Result<()> {
        let in_signature = self.signature.tags().find(|tag| !signature::KNOWN.contains(tag));
        let in_main = self.main.tags().find(|tag| !tags::KNOWN.iter().any(|known| known.contains(tag)));
        for (header, unknown) in [("signature", in_signature), ("main", in_main)] {
            if let Some(tag) = unknown {
                fail!(
                    Unsupported,
                    "its {header} header has the unknown tag {tag}, which a change may make wrong; \
                     end the spec's %install with `kernpress shrink --in-place %{{buildroot}}`"
                );
            }
        }
        Ok(())
    }

    pub fn write(&self, output: Output, work: &Work) -> Result<Finished> {
        let mut start = [&self.lead[..], &self.signature.to_bytes()?].concat();
        start.resize(start.len().next_multiple_of(ALIGNMENT), 0);
        start.extend_from_slice(&self.main_bytes);
        output.write_at(0, &start)?;
        output.copy_at(start.len() as u64, &self.payload, work, |chunk| self.payload.release(chunk))?;
        Ok(output.finish())
    }
}
