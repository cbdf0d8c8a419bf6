//! Writes an RPM again with some files changed or removed. The headers come first and describe all the files, so the
//! edits are collected, and everything is written at the end.

use super::files::{Edits, Files, NewContent};
use super::payload::{self, ALIGNMENT, Payload};
use super::sections::Sections;
use super::{integrity, signatures};
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Finished, Output};
use crate::base::sys::map::Mapped;
use crate::base::work::{Work, into_inner, lock};
use crate::codec::Encoder;
use crate::host::compare::FAILED_CHECK;
use crate::package::format::{Accept, Destination, Item, NewFile, Replacement, Writer, Written};
use crate::package::hash::{Hasher, for_each_chunk};
use crate::package::listing::Listing;
use crate::package::spool::Spool;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

/// The input.
#[derive(Clone, Copy)]
pub struct Old<'a> {
    pub sections: &'a Sections,
    pub files: &'a Files,
    pub payload: &'a Payload,
}

pub struct RpmWriter<'a> {
    old: Old<'a>,
    destination: &'a Destination<'a>,
    collected: Mutex<Collected>,
}

struct Collected {
    edits: Edits,
    /// The new contents share one file, as a process can map only so many.
    spool: Spool,
    ranges: BTreeMap<usize, Range<usize>>,
}

impl<'a> RpmWriter<'a> {
    pub fn new(old: Old<'a>, destination: &'a Destination) -> Result<Self> {
        let collected =
            Collected { edits: Edits::default(), spool: Spool::in_file()?, ranges: BTreeMap::new() };
        Ok(Self { old, destination, collected: Mutex::new(collected) })
    }
}

impl Writer for RpmWriter<'_> {
    fn prepare(&self, item: &Item, new: NewFile) -> Result<Replacement<'_>> {
        let work = self.destination.work;
        let content = new.file.map()?;
        let index = self.old.files.list[item.entry.index].first_link;
        let digest = Hasher::new(self.old.files.algorithm).of(&content, work)?;
        Ok(Replacement::new(move || {
            let Collected { edits, spool, ranges } = &mut *lock(&self.collected);
            let start = spool.len as usize;
            for_each_chunk(&content, work, |chunk| spool.push(chunk))?;
            ranges.insert(index, start..start + content.len());
            edits.replaced.insert(index, NewContent { size: content.len() as u64, digest });
            Ok(())
        }))
    }

    fn remove(&self, item: &Item) -> Result<()> {
        lock(&self.collected).edits.removed.insert(item.entry.index);
        Ok(())
    }

    fn finish(self: Box<Self>, _old: &Listing, accept: Accept) -> Result<Written> {
        let Self { old, destination, collected } = *self;
        let Collected { edits, spool, ranges } = into_inner(collected);
        if edits.replaced.is_empty() && edits.removed.is_empty() {
            return Ok(Written::default());
        }
        let spooled = spool.finish()?;
        let contents = ranges.into_iter().map(|(index, range)| (index, spooled.part(range))).collect();
        let kept = (0..old.files.list.len()).filter(|index| !edits.removed.contains(index)).collect();
        let file = Rewrite { old, contents, kept, destination }.run(&edits)?;
        Written::propose(
            NewFile { file, plain_hash: None },
            signatures::is_package_signed(old.sections),
            accept,
        )
    }
}

struct Rewrite<'a> {
    old: Old<'a>,
    /// The new contents, each by the old index of its file's first name.
    contents: BTreeMap<usize, Mapped>,
    /// The old indices of the files that stay, in order. A position in this is a new index.
    kept: Vec<usize>,
    destination: &'a Destination<'a>,
}

impl Rewrite<'_> {
    fn run(&self, edits: &Edits) -> Result<Finished> {
        let work = self.destination.work;
        self.old.sections.check_tags_are_known()?;
        let mut sections = self.old.sections.clone();
        signatures::drop_stale(&mut sections, self.old.files, edits)?;
        let files = self.old.files.edit(&mut sections.main, edits)?;
        sections.payload = self.write_payload()?;
        // This is the one time that the result is decompressed, both for its digests and for the check.
        let payload = Payload::unpack(&sections.payload, &files, work).at(FAILED_CHECK)?;
        integrity::update(&mut sections, &payload.plain, work)?;
        let file = sections.write((self.destination.start)()?, work)?;

        let check = || {
            let written = Sections::read(&file.map()?)?;
            if !written.payload.has_same_bytes(&sections.payload) || Files::read(&written.main)? != files {
                fail!(Mismatch, "its payload or its list of files is not the one that was checked");
            }
            let (headers, contents) = work.join(
                || integrity::check(&written, &payload.plain, work),
                || self.check_files(&files, &payload),
            );
            headers.and(contents)
        };
        check().at(FAILED_CHECK)?;
        Ok(file)
    }

    fn new_content(&self, old_index: usize) -> Option<&Mapped> {
        self.contents.get(&self.old.files.list[old_index].first_link)
    }

    /// The new payload, with the compression of the old. Records keep their order.
    fn write_payload(&self) -> Result<Mapped> {
        let Old { sections, files, payload } = self.old;
        let Destination { level, work, .. } = *self.destination;
        let encoder = Encoder::new(&sections.payload, level)?;
        let mut sink = Sink { encoder, output: Output::scratch()?, len: 0, work };
        let copy = |sink: &mut Sink, range: Range<usize>| {
            sink.write(&payload.plain.part(range.clone()), Some(range.start))
        };
        for record in &payload.records {
            let Ok(new_index) = self.kept.binary_search(&record.file) else { continue };
            let new =
                self.new_content(record.file).filter(|_| files.list[record.file].last_link == record.file);
            let old_header = &payload.plain[record.start..record.content.start];
            let mut header = old_header.to_vec();
            payload::update_header(&mut header, new_index, new, work)?;
            let origin = (header == old_header).then_some(record.start);
            sink.write(&header.into(), origin)?;
            if let Some(content) = new {
                sink.write(content, None)?;
                sink.write(&vec![0; padded(content.len()) - content.len()].into(), None)?;
            } else {
                copy(&mut sink, record.content.start..padded(record.content.end))?;
            }
        }
        copy(&mut sink, payload.trailer_start..payload.plain.len())?;
        sink.finish()
    }

    /// Checks that the new `files` are those that should be, and that the changed ones have their digests. The others
    /// have been checked in the input.
    fn check_files(&self, files: &Files, payload: &Payload) -> Result<()> {
        let Old { files: old_files, payload: old_payload, .. } = self.old;
        let old_names = self.kept.iter().map(|&index| &old_files.list[index].name);
        if !files.list.iter().map(|file| &file.name).eq(old_names) {
            fail!(Mismatch, "its files are not those that were written");
        }
        for (index, (file, &old_index)) in files.list.iter().zip(&self.kept).enumerate() {
            self.destination.work.progress.check()?;
            let old_content = old_payload.content(old_files, old_index);
            let expected = self.new_content(old_index).unwrap_or(&old_content);
            if file.first_link == index && !payload.content(files, index).has_same_bytes(expected) {
                fail!(Mismatch, "{} is not the file that was written", file.name.display());
            }
            if self.new_content(old_index).is_some() || file.digest != old_files.list[old_index].digest {
                payload.check_file(files, index, self.destination.work).at(file.name.display())?;
            }
        }
        Ok(())
    }
}

fn padded(len: usize) -> usize {
    len.next_multiple_of(ALIGNMENT as usize)
}

/// Compresses what it is given into a temporary file.
struct Sink<'a> {
    encoder: Encoder,
    output: Output,
    len: u64,
    work: &'a Work,
}

impl Sink<'_> {
    /// `origin` is where the same bytes lie in the old payload, if they do. An unchanged xz block is then copied.
    fn write(&mut self, plain: &Mapped, origin: Option<usize>) -> Result<()> {
        let mut origin = origin.map(|origin| origin as u64);
        for_each_chunk(plain, self.work, |chunk| {
            let ready = self.encoder.push(chunk, origin, self.work)?;
            self.output.write_at(self.len, &ready)?;
            self.len += ready.len() as u64;
            origin = origin.map(|origin| origin + chunk.len() as u64);
            Ok(())
        })
    }

    fn finish(self) -> Result<Mapped> {
        self.output.write_at(self.len, &self.encoder.finish(self.work)?)?;
        self.output.finish().map()
    }
}
