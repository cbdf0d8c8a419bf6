//! Writes a fat binary as its plan says.
//!
//! One fat binary may be a gigabyte once decoded, so its entries are made side by side, and each image is
//! decoded only for its turn.

use super::debug::strip_image;
use super::fatbin::{Fatbin, IMAGE_PADDING, target};
use super::plan::{Item, Plan, WORTHWHILE};
use super::trim::without_tables;
use crate::base::error::Result;
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec::{self, Level};
use crate::device::decision::Stored;
use crate::device::image::Packing;
use kernpress_format::fatbin::{self, Codec, Entry, Image, MAX_IMAGE};

/// The level at which the saving of zstd is estimated.
const ESTIMATE_LEVEL: u8 = 3;
/// The head of a large image is one byte in this many.
const HEAD_SHARE: usize = 16;

pub fn store<'a>(fatbin: &Fatbin<'a>, plan: &Plan, level: Level, work: &Work) -> Result<Stored<'a>> {
    let stored = store_at(fatbin, plan, level, work)?;
    // The input may have been compressed so hard that less code, compressed lightly, takes more room.
    if stored.bytes.len() > fatbin.stored.len()
        && (plan.strip_debug || plan.is_trimmed)
        && level < Level::BEST
    {
        work.progress.repeat(fatbin.plain_len());
        return store_at(fatbin, plan, Level::BEST, work);
    }
    Ok(stored)
}

fn store_at<'a>(fatbin: &Fatbin<'a>, plan: &Plan, level: Level, work: &Work) -> Result<Stored<'a>> {
    let mut decoded = Vec::new();
    for entry in &fatbin.entries {
        decoded.push(if entry.is_concatenated { Some(fatbin.decode(entry, work)?) } else { None });
    }
    let mut sources = Vec::new();
    for (entry, shared) in fatbin.entries.iter().zip(&decoded) {
        sources.extend(entry.images.iter().map(|image| Source { entry, image, shared: shared.as_deref() }));
    }
    let writer = Writer { fatbin, sources, strip_debug: plan.strip_debug, level, work: &work.uncounted() };

    let plain_len =
        |items: &[Item]| items.iter().map(|item| writer.sources[item.index].image.range.len()).sum::<usize>();
    // The content, and what it is compressed to.
    let weight = |items: &Vec<Item>| {
        let level = if items.len() > 1 { level.for_concatenated() } else { level };
        2 * plain_len(items) + codec::table_memory(plain_len(items), level)
    };
    let weights = Vec::from_iter(plan.entries.iter().map(weight));
    let write = |index: usize| match &plan.entries[index][..] {
        [item] => writer.alone(item),
        items => writer.concatenated(items),
    };
    let mut bytes = fatbin::header(0);
    let header_len = bytes.len();
    let mut required = plan.is_required;
    let mut has_lost_tables = false;
    let mut missed_saving = 0;
    work.in_order(&weights, write, |index, entry| {
        bytes.extend_from_slice(&entry.bytes);
        required |= entry.is_stripped;
        has_lost_tables |= entry.has_lost_tables;
        missed_saving += entry.missed_saving;
        work.progress.advance(plain_len(&plan.entries[index]));
        Ok(())
    })?;
    // Zeros take as much room as tables in a plain cubin, and less only in its package.
    required |= has_lost_tables && bytes.len() <= fatbin.stored.len();
    if bytes.len() >= fatbin.stored.len() && !required {
        return Ok(Stored { missed_saving, ..Stored::unchanged(fatbin.stored) });
    }
    let header = fatbin::header(bytes.len() - header_len);
    bytes[..header_len].copy_from_slice(&header);
    Ok(Stored { bytes: Bytes::Small(bytes), required, missed_saving, ..Stored::unchanged(fatbin.stored) })
}

/// Where an image is in the input.
#[derive(Clone, Copy)]
struct Source<'a> {
    entry: &'a Entry<'a>,
    image: &'a Image<'a>,
    /// The decoded payload of a concatenated entry.
    shared: Option<&'a [u8]>,
}

struct NewEntry<'a> {
    bytes: Bytes<'a>,
    is_stripped: bool,
    has_lost_tables: bool,
    missed_saving: usize,
}

/// What an image is to hold.
struct Content<'a> {
    bytes: Bytes<'a>,
    /// Whether it has lost debug information.
    is_stripped: bool,
    /// Its description, with its new length.
    image: Image<'a>,
}

struct Writer<'a> {
    fatbin: &'a Fatbin<'a>,
    sources: Vec<Source<'a>>,
    strip_debug: bool,
    level: Level,
    work: &'a Work,
}

impl<'a> Writer<'a> {
    fn content(&self, item: &Item) -> Result<Content<'a>> {
        let Source { entry, image, shared } = self.sources[item.index];
        let mut bytes = match shared {
            Some(plain) => Bytes::Borrowed(&plain[image.range.clone()]),
            None => self.fatbin.decode(entry, self.work)?,
        };
        if item.has_unread_tables
            && let Some(zeroed) = without_tables(&bytes)
        {
            bytes = Bytes::Small(zeroed);
        }
        let mut is_stripped = false;
        if self.strip_debug
            && target(image).is_some_and(|target| !target.is_lto())
            && let Some(stripped) = strip_image(&bytes)
        {
            bytes = Bytes::Small(stripped);
            is_stripped = true;
        }
        let mut image = image.clone();
        image.range = 0..bytes.len();
        Ok(Content { bytes, is_stripped, image })
    }

    /// An entry of one image: the one that it has, or a new one.
    fn alone(&self, item: &Item) -> Result<NewEntry<'a>> {
        let old = self.sources[item.index].entry;
        let mut entry = NewEntry {
            bytes: Bytes::Borrowed(old.stored),
            is_stripped: false,
            has_lost_tables: false,
            missed_saving: 0,
        };
        let may_stay = item.keeps_entry() || self.loses_on_its_head(item);
        if may_stay && !self.strip_debug && !item.has_unread_tables && !item.reports_missed_saving {
            return Ok(entry);
        }
        let content = self.content(item)?;
        entry.is_stripped = content.is_stripped;
        let resumed = self.resumed_entry(item, &content)?;
        let needs_new = !may_stay || content.is_stripped || (item.has_unread_tables && resumed.is_none());
        let new = needs_new.then(|| self.new_entry(item, &content)).transpose()?;
        if let Some(new) = resumed.into_iter().chain(new).min_by_key(Vec::len) {
            let gains =
                new.len() < old.stored.len() || (item.has_unread_tables && new.len() == old.stored.len());
            if !item.has_usable_entry() || content.is_stripped || gains {
                entry.bytes = Bytes::Small(new);
                entry.has_lost_tables = item.has_unread_tables;
            }
        }
        if item.reports_missed_saving {
            let frame = codec::compress_after(&[], &content.bytes, Level::new(ESTIMATE_LEVEL)?, self.work)?;
            entry.missed_saving =
                entry.bytes.len().saturating_sub(content.image.to_entry(Codec::Zstd, &frame).len());
        }
        Ok(entry)
    }

    /// Whether a large zstd image begins with blocks that this level does not beat, so that the rest is not worth
    /// the time. Damage is left for the decoder of the whole image to report.
    fn loses_on_its_head(&self, item: &Item) -> bool {
        let entry = self.sources[item.index].entry;
        if entry.codec != Codec::Zstd || !item.has_usable_entry() || !item.image.is_large {
            return false;
        }
        let Ok(head) = codec::unzstd_head(entry.payload, entry.plain_len, entry.plain_len / HEAD_SHARE)
        else {
            return false;
        };
        // A head that is all zeros, say, tells nothing: a few bytes of its headers would decide.
        if head.compressed_len <= head.plain.len() / WORTHWHILE {
            return false;
        }
        let ours = item.packing().compress(&head.plain, &[0], self.level, self.work);
        matches!(ours, Ok(Some(ours)) if ours.len() > head.compressed_len)
    }

    /// The entry of a zstd image that has only lost its tables. They follow its code, whose blocks stay as they are.
    fn resumed_entry(&self, item: &Item, content: &Content) -> Result<Option<Vec<u8>>> {
        let old = self.sources[item.index].entry;
        if !item.has_unread_tables
            || content.is_stripped
            || old.codec != Codec::Zstd
            || !item.has_usable_entry()
        {
            return Ok(None);
        }
        let resume = || codec::resume_frame(old.payload, &content.bytes, self.level, self.work);
        let frame = codec::once(("resumed", self.level, old.payload, &*content.bytes), self.work, resume)?;
        Ok(frame.map(|frame| content.image.to_entry(Codec::Zstd, &frame)))
    }

    fn new_entry(&self, item: &Item, Content { bytes, image, .. }: &Content) -> Result<Vec<u8>> {
        let stays_plain = self.sources[item.index].entry.codec == Codec::Stored && item.keeps_entry();
        if !stays_plain
            && (bytes.len() as u64) < MAX_IMAGE
            && let Some(payload) = item.packing().compress(bytes, &[0], self.level, self.work)?
        {
            let codec = if item.packing() == Packing::Lz4 { Codec::Lz4 } else { Codec::Zstd };
            return Ok(image.to_entry(codec, &payload));
        }
        Ok(image.to_entry(Codec::Stored, bytes))
    }

    /// One entry with the images of all `items` in one frame.
    fn concatenated(&self, items: &[Item]) -> Result<NewEntry<'a>> {
        let lens = items.iter().map(|item| self.sources[item.index].image.range.len());
        let mut plain = Vec::with_capacity(lens.map(|len| len.next_multiple_of(IMAGE_PADDING)).sum());
        let (mut images, mut starts) = (Vec::new(), Vec::new());
        let mut is_stripped = false;
        for item in items {
            let content = self.content(item)?;
            starts.push(plain.len());
            plain.extend_from_slice(&content.bytes);
            plain.resize(plain.len().next_multiple_of(IMAGE_PADDING), 0);
            images.push(content.image);
            is_stripped |= content.is_stripped;
        }
        let compress = || codec::compress_images(&plain, &starts, self.level.for_concatenated(), self.work);
        let frame = codec::always_once(("concatenated", self.level, &starts, &plain), self.work, compress)?;
        let bytes = fatbin::concatenate(&Vec::from_iter(&images), Codec::Zstd, &frame);
        let has_lost_tables = items.iter().any(|item| item.has_unread_tables);
        Ok(NewEntry { bytes: Bytes::Small(bytes), is_stripped, has_lost_tables, missed_saving: 0 })
    }
}
