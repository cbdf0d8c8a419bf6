//! Stores a bundle in the smallest form that the runtime reads.

use super::{Bundle, encode, strip_debug};
use crate::container::{Container, Need, Stored};
use crate::error::Context;
use crate::policy::Policy;
use crate::sys::map::Bytes;
use crate::{Gpu, Level, Result};
use kernpress_format::bundle::Entry;
use kernpress_format::target::Target;
use std::borrow::Cow;

pub fn store<'a>(bundle: &Bundle<'a>, policy: &Policy) -> Result<Stored<'a>> {
    let (options, work) = (policy.options, &policy.options.work);
    let mut plain = bundle.decode(true, work)?;
    let mut table = bundle.table.clone();
    let content = |entry: &Entry| {
        let code = &plain[entry.range.clone()];
        options.strip_debug.then(|| strip_debug(code)).flatten().map_or(Cow::Borrowed(code), Cow::Owned)
    };
    let kept = bundle
        .table
        .entries
        .iter()
        .filter(|entry| Gpu::keeps(&options.keep, Target::of_entry(&entry.id).as_ref()));
    let kept: Vec<_> = kept.map(|entry| (entry, content(entry))).collect();
    let edited =
        kept.len() < table.entries.len() || kept.iter().any(|(_, content)| matches!(content, Cow::Owned(_)));
    let rebuilt = edited.then(|| encode::rebuild(&kept, table.alignment())).transpose().at(&bundle.place)?;
    drop(kept);
    if let Some((new_table, buffer)) = rebuilt {
        (table, plain) = (new_table, Bytes::Large(buffer));
    }
    work.progress.advance(bundle.plain_len().saturating_sub(plain.len()));
    let version = policy.rocm.version_for(bundle.version(), plain.len());
    let required =
        edited || bundle.packed.is_some_and(|packed| version != bundle.version() || packed.contains_magic());
    let stored = |bytes, need| Stored { bytes, need: Some(need), required, missed_saving: 0 };
    let Some(version) = version else {
        work.progress.advance(plain.len());
        return Ok(stored(plain, Need::PlainBundle));
    };

    let compress = |level| encode::compress(&plain, &table, version, level, work).at(&bundle.place);
    let mut fresh = compress(options.level)?;
    // The input may have been compressed so hard that less code, compressed lightly, takes more room.
    let grown = fresh.as_ref().is_some_and(|fresh| fresh.len() > bundle.stored.len());
    if grown && edited && options.level < Level::BEST {
        fresh = compress(Level::BEST)?;
    }
    let old = bundle.packed.filter(|packed| !edited && !packed.contains_magic());
    let old = old.map(|old| encode::convert(old, version, &plain)).transpose()?;
    Ok(match old.into_iter().chain(fresh).min_by_key(Vec::len) {
        Some(packed) if packed.len() < plain.len() || bundle.packed.is_some() => {
            stored(Bytes::Small(packed), Need::Bundle(version))
        }
        _ => stored(plain, Need::PlainBundle),
    })
}
