//! Stores a bundle in the smallest form that the runtime reads.

use super::bundle::Bundle;
use super::debug::strip_debug;
use super::encode::{self, Kept};
use super::plan::Plan;
use crate::base::error::{Context, Result};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec::Level;
use crate::device::decision::Stored;
use kernpress_format::bundle::{Entry, Table};
use kernpress_format::entry_id::padded_host;
use std::borrow::Cow;

/// A plain bundle, after pruning and stripping.
struct Edited<'a> {
    table: Table,
    plain: Bytes<'a>,
    /// Whether it differs from the input's.
    is_new: bool,
    /// Whether it has lost entries or debug information.
    is_cut: bool,
}

fn edit<'a>(bundle: &Bundle<'a>, plan: &Plan, work: &Work) -> Result<Edited<'a>> {
    // A plain result has no MD5 to get right, and the frame's checksum finds damage several times as fast.
    let is_checked = plan.version(0).is_none() && bundle.packed.is_some_and(|packed| packed.checks_itself());
    let plain = bundle.decode(!is_checked, work)?;
    let kept = bundle.table.entries.iter().zip(&plan.kept).filter(|(_, is_kept)| **is_kept);
    let mut kept = Vec::from_iter(kept.map(|(entry, _)| entry.clone()));
    let content = |entry: &Entry| {
        let code = &plain[entry.range.clone()];
        let stripped = if plan.strip_debug { strip_debug(code) } else { None };
        stripped.map_or(Cow::Borrowed(code), Cow::Owned)
    };
    let contents: Vec<_> = kept.iter().map(content).collect();
    let is_cut = kept.len() < bundle.table.entries.len()
        || contents.iter().any(|content| matches!(content, Cow::Owned(_)));
    let mut is_new = is_cut;

    // Only a compressed bundle passes through LLVM's unbundler, and nothing loads the host's entry.
    if plan.version(contents.iter().map(|content| content.len()).sum()).is_some() {
        for entry in &mut kept {
            if let Some(id) = padded_host(&entry.id) {
                entry.id = id;
                is_new = true;
            }
        }
    }
    if !is_new {
        drop(contents);
        return Ok(Edited { table: bundle.table.clone(), plain, is_new, is_cut });
    }
    let entries = Vec::from_iter(kept.iter().zip(contents).map(|(entry, content)| Kept { entry, content }));
    let (table, rebuilt) = encode::rebuild(&entries, bundle.table.alignment()).at(&bundle.place)?;
    Ok(Edited { table, plain: Bytes::Large(rebuilt), is_new, is_cut })
}

pub fn store<'a>(bundle: &Bundle<'a>, plan: &Plan, level: Level, work: &Work) -> Result<Stored<'a>> {
    let Edited { table, plain, is_new, is_cut } = edit(bundle, plan, work)?;
    work.progress.advance(bundle.plain_len().saturating_sub(plain.len()));
    let version = plan.version(plain.len());
    let must_be_replaced =
        bundle.packed.is_some_and(|packed| is_new || version != bundle.version() || packed.contains_magic());
    let required = is_cut || must_be_replaced;
    let stored = |bytes| Stored { bytes, required, ..Stored::unchanged(bundle.stored) };
    let Some(version) = version else {
        work.progress.advance(plain.len());
        return Ok(stored(plain));
    };

    let compress = |level| encode::compress(&plain, &table, version, level, work).at(&bundle.place);
    let mut fresh = compress(level)?;
    // The input may have been compressed so hard that less code, compressed lightly, takes more room.
    let grown = fresh.as_ref().is_some_and(|fresh| fresh.len() > bundle.stored.len());
    if grown && is_new && level < Level::BEST {
        fresh = compress(Level::BEST)?;
    }
    // The input's own payload competes, and wins a tie.
    let old = match bundle.packed {
        Some(packed) if !is_new && !packed.contains_magic() => {
            Some(encode::convert(packed, version, &plain)?)
        }
        Some(_) | None => None,
    };
    Ok(match old.into_iter().chain(fresh).min_by_key(Vec::len) {
        Some(packed) if packed.len() < plain.len() || bundle.packed.is_some() => stored(Bytes::Small(packed)),
        _ => stored(plain),
    })
}
