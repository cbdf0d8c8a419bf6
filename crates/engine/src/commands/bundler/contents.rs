//! The entries of a file in any of the containers, decoded only when one is asked for.

use super::job::{FileType, Job};
use super::{sections, statistics, text};
use crate::base::error::{Result, fail};
use crate::base::sys::map::Bytes;
use crate::device::hip::{self, Packed};
use kernpress_binary::is_object;
use kernpress_format::bundle::{self, Entry};
use kernpress_format::ccob;
use kernpress_format::entry_id::EntryId;
use std::cell::OnceCell;
use std::ops::Range;
use std::time::Instant;

/// A file of fewer bytes may begin like the magic by chance.
const MIN_RECOGNISED: usize = 4;

/// One entry of one of a file's bundles.
#[derive(Debug)]
pub struct Item {
    pub id: String,
    bundle: usize,
    range: Range<usize>,
}

/// One of a file's bundles, which is decoded when it is first needed.
struct LazyBundle<'a> {
    packed: Option<Packed<'a>>,
    plain: OnceCell<Bytes<'a>>,
}

pub struct Contents<'a> {
    job: &'a Job,
    file: &'a [u8],
    bundles: Vec<LazyBundle<'a>>,
    /// Whether the entries are sections of an object file.
    in_sections: bool,
    pub entries: Vec<Item>,
}

impl<'a> Contents<'a> {
    /// A file that is no bundle has no entries: clang passes every object of a link through here.
    pub fn read(job: &'a Job, file: &'a [u8], file_type: FileType) -> Result<Self> {
        let mut contents = Self { job, file, bundles: Vec::new(), in_sections: false, entries: Vec::new() };
        let compressed = file.starts_with(ccob::MAGIC);
        if job.verbose && !compressed {
            (job.log)("Uncompressed bundle.");
        }
        if let FileType::Text(leader) = file_type {
            let mut rest = file;
            while !rest.is_empty() {
                let packed = if compressed { Some(Packed::parse(rest)?) } else { None };
                let index = contents.add_bundle(packed, rest)?;
                let entries = text::parse(leader, contents.plain(index)?)?;
                contents.add_entries(index, entries);
                rest = &rest[packed.map_or(rest.len(), |packed| packed.stored_len())..];
                rest = &rest[rest.iter().take_while(|&&byte| byte == 0).count()..];
            }
        } else if hip::starts_bundle(file) {
            for bundle in hip::bare_bundles(file)? {
                let index = contents.add_bundle(bundle.packed, bundle.stored)?;
                contents.add_entries(index, bundle.table.entries);
            }
        } else if file.len() >= MIN_RECOGNISED && bundle::MAGIC.starts_with(file) {
            fail!(Damaged, "cut short in the bundle magic");
        } else if file_type == FileType::Object && is_object(file) {
            contents.in_sections = true;
            let index = contents.add_bundle(None, file)?;
            contents.add_entries(index, sections::parse(file)?);
        }
        Ok(contents)
    }

    fn add_bundle(&mut self, packed: Option<Packed<'a>>, stored: &'a [u8]) -> Result<usize> {
        let plain = if packed.is_some() { OnceCell::new() } else { Bytes::Borrowed(stored).into() };
        self.bundles.push(LazyBundle { packed, plain });
        let index = self.bundles.len() - 1;
        if self.job.verbose {
            self.plain(index)?;
        }
        Ok(index)
    }

    fn add_entries(&mut self, bundle: usize, entries: Vec<Entry>) {
        self.entries.extend(entries.into_iter().map(|Entry { id, range }| Item { id, bundle, range }));
    }

    fn plain(&self, index: usize) -> Result<&[u8]> {
        let LazyBundle { packed, plain } = &self.bundles[index];
        if let (Some(packed), None) = (packed, plain.get()) {
            let started = Instant::now();
            // MD5 takes twice as long as the decoding, so it is only for what has no other check.
            let check_hash = self.job.verbose || !packed.checks_itself();
            let decoded = packed.decode(check_hash, &self.job.work)?;
            if self.job.verbose {
                (self.job.log)(&statistics::decompressed(packed, started.elapsed()));
            }
            return Ok(plain.get_or_init(|| Bytes::Large(decoded)));
        }
        Ok(plain.get().map_or(&[], |bytes| bytes))
    }

    /// An empty list is the truth only for an object file with no device code.
    pub fn check_listable(&self) -> Result<()> {
        if !self.entries.is_empty() || hip::starts_bundle(self.file) {
            return Ok(());
        }
        if !self.in_sections {
            fail!(Unsupported, "not an offload bundle of this type");
        }
        if object::Object::section_by_name(
            &object::File::parse(self.file).map_err(kernpress_binary::Error::from)?,
            hip::SECTION,
        )
        .is_some()
        {
            fail!(Unsupported, "its bundles are in {}; `kernpress inspect` lists those", hip::SECTION);
        }
        Ok(())
    }

    /// Each entry that can serve `target`, with its rank as `EntryId::rank` gives it.
    pub fn matches(&self, target: &EntryId) -> impl Iterator<Item = (&Item, (usize, bool))> {
        self.entries
            .iter()
            .filter_map(|item| Some((item, EntryId::parse(&item.id)?.rank(target, self.job.hip_is_openmp)?)))
    }

    /// The closest match, and of equally close ones the first.
    pub fn best_for(&self, target: &EntryId) -> Option<&Item> {
        let (best, _) = self.matches(target).min_by_key(|&(_, rank)| std::cmp::Reverse(rank))?;
        if self.matches(target).any(|(item, _)| item.bundle != best.bundle && !item.range.is_empty()) {
            (self.job.log)(&format!(
                "warning: several joined bundles have code for {target}; taking bundle {}'s",
                best.bundle
            ));
        }
        Some(best)
    }

    pub fn get(&self, item: &Item) -> Result<Bytes<'_>> {
        let content = &self.plain(item.bundle)?[item.range.clone()];
        if self.in_sections && item.id.starts_with("host-") {
            if content != sections::HOST_MARK && content.iter().all(|&byte| byte == 0) {
                fail!(Unsupported, "a partial link has run the entries of several objects together");
            }
            if content == sections::HOST_MARK {
                return sections::strip(self.job, self.file).map(Bytes::Small);
            }
        }
        Ok(Bytes::Borrowed(content))
    }

    /// The file itself, decompressed if it is one compressed bundle.
    pub fn whole(&self) -> Result<Bytes<'_>> {
        let packed = matches!(self.bundles[..], [LazyBundle { packed: Some(_), .. }]);
        Ok(Bytes::Borrowed(if packed { self.plain(0)? } else { self.file }))
    }
}
