//! An RPM as a package. Its payload is unpacked once, when it is opened.

use super::files::{Files, Kind};
use super::payload::Payload;
use super::sections::Sections;
use super::writer::{Old, RpmWriter};
use super::{integrity, signatures, tags};
use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::codec::Compression;
use crate::host::file_kind::FileKind;
use crate::package::format::{Destination, Format, Properties, Writer};
use crate::package::listing::{Entry, Listing, Role, Seen};
use crate::package::{kind, limits};
use std::path::PathBuf;
use std::sync::Arc;

/// The values of the tag for the payload's compressor that can be read and written.
const COMPRESSORS: [&[u8]; 4] = [b"gzip", b"xz", b"zstd", b"bzip2"];

struct Rpm {
    len: u64,
    sections: Sections,
    files: Files,
    payload: Payload,
    /// Each entry has the index of its file in the main header.
    listing: Arc<Listing>,
}

pub fn open(bytes: Mapped, work: &Work) -> Result<Box<dyn Format>> {
    let sections = Sections::read(&bytes)?;
    // rpm tells compressions apart by this tag. Their magic numbers serve as well, but lzma has none.
    if let Some(name) = sections.main.string(tags::PAYLOAD_COMPRESSOR)?
        && !COMPRESSORS.contains(&name)
        && !sections.payload.starts_with(b"0707")
    {
        fail!(
            Unsupported,
            "its payload is compressed with {}; build it with xz or zstd",
            name.escape_ascii()
        );
    }
    let files = Files::read(&sections.main).at("main header")?;
    let payload = Payload::unpack(&sections.payload, &files, work)?;
    let listing = Arc::new(list(&sections, &files, &payload)?);
    Ok(Box::new(Rpm { len: bytes.len() as u64, sections, files, payload, listing }))
}

fn list(sections: &Sections, files: &Files, payload: &Payload) -> Result<Listing> {
    let signed = signatures::signed_files(sections, files)?;
    let is_deflated = matches!(Compression::of(&sections.payload), Compression::Gzip { .. });
    let mut listing = Listing::default();
    listing.checkpoints.clone_from(&payload.checkpoints);
    for (index, file) in files.list.iter().enumerate() {
        let role = match &file.kind {
            Kind::Regular if file.first_link == index => Role::File,
            Kind::Regular => Role::HardLink(files.list[file.first_link].name.clone()),
            Kind::SymbolicLink(target) => Role::SymbolicLink(target.clone()),
            Kind::Ghost | Kind::Other => Role::Other,
        };
        let mut entry = Entry { name: file.name.clone(), role, is_deflated, ..Entry::default() };
        // The listing has a file under its first name, and the payload under its last.
        if let (Role::File, Some(record)) = (&entry.role, payload.record_of(file.last_link)) {
            entry.len = file.size;
            entry.stored = if payload.checkpoints.is_empty() { file.size } else { record.stored };
            let (offset, is_signed) = (record.content.start as u64, signed.contains(&index));
            entry.seen = Seen { offset, is_signed, ..Seen::default() };
        }
        listing.push_within_limits(entry)?;
    }
    Ok(listing)
}

impl Format for Rpm {
    fn properties(&self) -> Properties {
        Properties {
            len: self.len,
            compression: Some(Compression::of(&self.sections.payload))
                .filter(|own| *own != Compression::None),
            is_signed: signatures::is_package_signed(&self.sections),
            is_checked_on_install: true,
            ..Properties::default()
        }
    }

    fn list(&self, _work: &Work) -> Result<Arc<Listing>> {
        Ok(self.listing.clone())
    }

    fn kind(&self, entry: &Entry) -> Result<FileKind> {
        let content = self.payload.content(&self.files, entry.index);
        let kind = kind::of_member(&content, &entry.name, entry.len);
        content.release(&content);
        Ok(kind)
    }

    fn content(&self, entry: &Entry, _work: &Work) -> Result<Mapped> {
        limits::check_member(&entry.name, entry.len)?;
        Ok(self.payload.content(&self.files, entry.index))
    }

    fn unpacked_stream(&self) -> Option<Mapped> {
        Some(self.payload.plain.clone())
    }

    fn check_entry(&self, entry: &Entry, _content: Option<&Mapped>, work: &Work) -> Result<()> {
        self.payload.check_file(&self.files, entry.index, work)
    }

    fn check(&self, _listing: &Listing, work: &Work) -> Result<()> {
        integrity::check(&self.sections, &self.payload.plain, work)
    }

    fn other_texts(&self, _work: &Work) -> Result<Vec<(PathBuf, Mapped)>> {
        let script = |&(tag, name): &(_, &str)| {
            Ok((name.into(), self.sections.main.strings(tag)?.join(&b'\n').into()))
        };
        tags::SCRIPTS.iter().map(script).collect()
    }

    fn writer<'a>(&'a self, destination: &'a Destination) -> Result<Box<dyn Writer + 'a>> {
        let old = Old { sections: &self.sections, files: &self.files, payload: &self.payload };
        Ok(Box::new(RpmWriter::new(old, destination)?))
    }
}
