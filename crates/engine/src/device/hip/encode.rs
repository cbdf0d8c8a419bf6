//! Builds plain and compressed bundles.

use super::decode::Packed;
use super::hash::hash;
use crate::base::error::{Result, fail};
use crate::base::sys::map::{Buffer, CHUNK};
use crate::base::work::Work;
use crate::codec::Level;
use crate::device::image::Packing;
use kernpress_format::Cursor;
use kernpress_format::bundle::{Entry, Table};
use kernpress_format::ccob::{self, Header, Method, Version};
use kernpress_format::zstd::{FrameHeader, skip_frame};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use xxhash_rust::xxh64::xxh64;

/// Where a zstd frame has its descriptor, and the bit there that announces a checksum. That is the low
/// half of the content's XXH64. See section 3.1.1 of RFC 8878.
const FRAME_DESCRIPTOR_AT: usize = 4;
const HAS_CHECKSUM: u8 = 1 << 2;

/// The header version that the most runtimes read, of those that can hold `plain_len`.
pub fn widest_read(plain_len: usize) -> Version {
    // What does not compress grows a little, and the total must fit too.
    if Version::V2.holds(zstd_safe::compress_bound(plain_len) + Version::V3.header_len()) {
        Version::V2
    } else {
        Version::V3
    }
}

/// A plain bundle of `entries`. Each part of their content is passed to `done` once it is copied.
pub fn assemble(
    entries: &[(String, &[u8])],
    align: usize,
    work: &Work,
    done: impl Fn(&[u8]) + Sync,
) -> Result<(Table, Buffer)> {
    let table = lay_out(entries, align)?;
    let mut bundle = Buffer::new(table.len)?;
    let head = table.to_bytes();
    bundle[..head.len()].copy_from_slice(&head);
    // Fresh pages cost as much as the copying does, so two threads each fill a half.
    let fill = |half: &mut [u8], start: usize| {
        for (entry, (_, content)) in table.entries.iter().zip(entries) {
            let from = entry.range.start.max(start);
            let to = entry.range.end.min(start + half.len());
            if from < to {
                let sources = content[from - entry.range.start..to - entry.range.start].chunks(CHUNK);
                for (place, part) in half[from - start..to - start].chunks_mut(CHUNK).zip(sources) {
                    place.copy_from_slice(part);
                    done(part);
                }
            }
        }
    };
    let middle = table.len / 2;
    let (low, high) = bundle.split_at_mut(middle);
    work.join(|| fill(low, 0), || fill(high, middle));
    Ok((table, bundle))
}

/// As `assemble`, for entries whose contents are the files at `paths`. Where they lie on pages, as clang asks for, they
/// are mapped side by side. A copy would need as much fresh memory, which a virtual machine is slow to supply.
pub fn assemble_files(
    entries: &[(String, &[u8])],
    paths: &[&Path],
    align: usize,
    work: &Work,
    done: impl Fn(&[u8]) + Sync,
) -> Result<(Table, Buffer)> {
    let table = lay_out(entries, align)?;
    let ranges = table.entries.iter().map(|entry| entry.range.clone());
    let files = Vec::from_iter(ranges.zip(paths.iter().copied()).filter(|(range, _)| !range.is_empty()));
    let are_files = files.iter().all(|&(_, path)| path != "-" && path.is_file());
    if are_files && let Some(mut bundle) = Buffer::of_files(table.len, &files, align)? {
        let head = table.to_bytes();
        bundle[..head.len()].copy_from_slice(&head);
        return Ok((table, bundle));
    }
    assemble(entries, align, work, done)
}

fn lay_out(entries: &[(String, &[u8])], align: usize) -> Result<Table> {
    let items = Vec::from_iter(entries.iter().map(|(id, content)| (id.as_str(), content.len())));
    Ok(Table::lay_out(&items, align)?)
}

/// An entry of an old bundle, and its content in the new one.
#[derive(Debug)]
pub struct Kept<'a> {
    pub entry: &'a Entry,
    pub content: Cow<'a, [u8]>,
}

/// A bundle of the `kept` entries. Content that was shared stays shared.
pub fn rebuild(kept: &[Kept], align: usize) -> Result<(Table, Buffer)> {
    // HIP 6.3 takes the end of the last entry for the end of the bundle, and would miss any code that
    // lay after it. So of the entries that share a content, the last one decides where that goes.
    let old_range = |kept: &Kept| (kept.entry.range.start, kept.entry.range.end);
    let last_with: BTreeMap<_, usize> = kept.iter().map(old_range).zip(0..).collect();
    let owners = Vec::from_iter(kept.iter().map(|kept| last_with[&old_range(kept)]));
    let mut items = Vec::new();
    for (index, Kept { entry, content }) in kept.iter().enumerate() {
        items.push((entry.id.as_str(), if owners[index] == index { content.len() } else { 0 }));
    }
    let mut table = Table::lay_out(&items, align)?;
    let mut bundle = Buffer::new(table.len)?;
    for (index, &owner) in owners.iter().enumerate() {
        let range = table.entries[owner].range.clone();
        bundle[range.clone()].copy_from_slice(&kept[index].content);
        table.entries[index].range = range;
    }
    let head = table.to_bytes();
    bundle[..head.len()].copy_from_slice(&head);
    Ok((table, bundle))
}

/// Compresses a plain bundle, or returns `None` if the result would contain its own magic again.
/// Some readers look for the next magic to find the end of a bundle.
pub fn compress(
    plain: &[u8],
    table: &Table,
    version: Version,
    level: Level,
    work: &Work,
) -> Result<Option<Vec<u8>>> {
    let mut starts: Vec<usize> = table.entries.iter().map(|entry| entry.range.start).collect();
    starts.sort_unstable();
    let (frame, hash) = work.join(|| Packing::Bundle.compress(plain, &starts, level, work), || hash([plain]));
    let Some(frame) = frame? else { return Ok(None) };
    let bundle = with_header(Header { version, method: Method::Zstd, plain_len: plain.len(), hash }, &frame)?;
    // The frame is free of the magic. The header's fields, and their border with the frame, may not be.
    let head = &bundle[1..version.header_len() + ccob::MAGIC.len() - 1];
    if memchr::memmem::find(head, ccob::MAGIC).is_some() {
        return Ok(None);
    }
    Ok(Some(bundle))
}

/// As `compress`, for a caller that does not read its output back. Our own parser's frame is decoded
/// and compared here.
pub fn compress_checked(
    plain: &[u8],
    table: &Table,
    version: Version,
    level: Level,
    work: &Work,
) -> Result<Option<Vec<u8>>> {
    let bundle = compress(plain, table, version, level, work)?;
    if let Some(bundle) = &bundle
        && level >= Level::OWN_PARSER
        && *Packed::parse(bundle)?.decode(false, work)? != *plain
    {
        fail!(Mismatch, "the compressed bundle does not decode to its source");
    }
    Ok(bundle)
}

/// The same payload under a header of `version`. If the header gets shorter and the payload is one
/// zstd frame with no checksum, that room is used to add one.
pub fn convert(old: Packed, version: Version, plain: &[u8]) -> Result<Vec<u8>> {
    let mut payload = old.payload.to_vec();
    if old.header.method == Method::Zstd && version < old.header.version {
        let mut cursor = Cursor::new(old.payload);
        let unchecked = FrameHeader::read(&mut cursor.clone())?.is_some_and(|frame| !frame.has_checksum);
        skip_frame(&mut cursor)?;
        if unchecked && cursor.rest().is_empty() {
            payload[FRAME_DESCRIPTOR_AT] |= HAS_CHECKSUM;
            payload.extend((xxh64(plain, 0) as u32).to_le_bytes());
        }
    }
    with_header(Header { version, ..old.header }, &payload)
}

fn with_header(header: Header, payload: &[u8]) -> Result<Vec<u8>> {
    Ok([&header.to_bytes(payload.len())?, payload].concat())
}
