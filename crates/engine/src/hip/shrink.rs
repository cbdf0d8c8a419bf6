//! Stores each bundle of a file in its smallest allowed form, and rewrites the file around them.

use super::{Bundle, Runtime, Wrappers, encode};
use crate::error::{Context, fail};
use crate::host::Host;
use crate::output::Output;
use crate::sys::map::Bytes;
use crate::{Level, Result, ShrinkOptions};
use kernpress_elf::{Edit, Move, Replacement};
use kernpress_format::ccob::Version;

/// Clang's alignment for bundles, which tools that list them rely on.
const ALIGNMENT: u64 = 4096;

/// What was written.
#[derive(Debug, Default)]
pub struct Shrunk {
    pub file_len: u64,
    /// The bytes of all bundles, without the padding between them.
    pub device_len: u64,
    /// The header version of each bundle.
    pub versions: Vec<Option<Version>>,
    /// Whether a change was called for whatever it saves: pruning, or a form that more readers load.
    pub required: bool,
}

/// One bundle in its new form.
struct Stored<'a> {
    bytes: Bytes<'a>,
    version: Option<Version>,
    required: bool,
}

/// Writes the shrunk file to `output`. Bundles go out as they are finished, so few are in memory.
pub fn shrink(host: &Host, runtime: &Runtime, options: &ShrinkOptions, output: &Output) -> Result<Shrunk> {
    let wrappers = Wrappers::find(host)?;
    let linked = host.elf.as_ref().zip(host.section);
    if linked.is_some() {
        check_all_wrapped(host, &wrappers)?;
    }
    let align = linked.map_or(ALIGNMENT, |(elf, index)| elf.sections[index].align.clamp(1, ALIGNMENT));
    let start = host.region.start as u64;
    let (mut shrunk, mut moves, mut len) = (Shrunk::default(), Vec::new(), 0u64);
    let weights = host.weights();
    options.work.progress.start(weights.iter().sum());
    let write_bundles = || {
        options.work.in_order(
            &weights,
            |index| {
                let bundle = &host.bundles[index];
                store(bundle, runtime, options).inspect(|_| host.release(bundle.stored))
            },
            |index, stored| {
                let bundle = &host.bundles[index];
                let from = bundle.place.offset as u64 - start;
                // A bundle that was packed more tightly than the section's alignment stays so.
                let to = len.next_multiple_of(align.min(1 << (from | ALIGNMENT).trailing_zeros()));
                output.write_at(start + to, &stored.bytes)?;
                host.release(bundle.stored);
                len = to + stored.bytes.len() as u64;
                moves.push(Move { from: from..from + bundle.stored.len() as u64, to: to..len });
                shrunk.device_len += len - to;
                shrunk.versions.push(stored.version);
                shrunk.required |= stored.required;
                Ok(())
            },
        )
    };
    // The bytes before the bundles do not depend on them, so they go to disk in the meantime.
    let write_head =
        || host.copy(0..host.region.start, output, 0, &options.work).and_then(|()| output.sync());
    let (bundles, head) = options.work.join(write_bundles, write_head);
    bundles.and(head)?;
    shrunk.file_len = len;
    if let Some((elf, section)) = linked {
        if let Some(why) = runtime.bars_compression().filter(|_| len > host.region.len() as u64) {
            fail!(Request, "{why}, but this file has some, and no room to store them plain");
        }
        let plan = elf.plan(Replacement { section, len, moves: &moves, sites: &wrappers.sites })?;
        for edit in &plan.edits {
            match edit {
                Edit::Copy(from, to) => {
                    host.copy(from.start as usize..from.end as usize, output, *to, &options.work)?
                }
                Edit::Write(at, bytes) => output.write_at(*at, bytes)?,
            }
        }
        output.set_len(plan.len)?;
        shrunk.file_len = plan.len;
    }
    Ok(shrunk)
}

/// Code that reaches a bundle without a wrapper cannot be repointed, and may not decompress.
fn check_all_wrapped(host: &Host, wrappers: &Wrappers) -> Result<()> {
    let mut wrapped = vec![false; host.bundles.len()];
    wrappers.bundles.iter().for_each(|&index| wrapped[index] = true);
    if let Some(index) = wrapped.iter().position(|wrapped| !wrapped) {
        fail!(
            Unsupported,
            "{}: no HIP wrapper points at it, so its reader is unknown",
            host.bundles[index].place
        );
    }
    Ok(())
}

fn store<'a>(bundle: &Bundle<'a>, runtime: &Runtime, options: &ShrinkOptions) -> Result<Stored<'a>> {
    let work = &options.work;
    let mut plain = bundle.plain(work)?;
    let mut table = bundle.table.clone();
    let kept = bundle.kept(&options.keep);
    let pruned = kept.len() < table.entries.len();
    if pruned {
        let (new_table, buffer) = encode::prune(&plain, &kept, table.alignment()).at(bundle.place)?;
        (table, plain) = (new_table, Bytes::Large(buffer));
    }
    work.progress.advance(bundle.plain_len().saturating_sub(plain.len()));
    let version = runtime.version_for(bundle.version(), plain.len());
    let faulty = bundle.packed.is_some_and(|packed| version != bundle.version() || packed.contains_magic());
    let required = pruned || faulty;
    let Some(version) = version else {
        work.progress.advance(plain.len());
        return Ok(Stored { bytes: plain, version: None, required });
    };

    let compress = |level| encode::compress(&plain, &table, version, level, work).at(bundle.place);
    let mut fresh = compress(options.level)?;
    // The input may have been compressed so hard that less code, compressed lightly, takes more room.
    let grown = fresh.as_ref().is_some_and(|fresh| fresh.len() > bundle.stored.len());
    if grown && pruned && options.level < Level::BEST {
        fresh = compress(Level::BEST)?;
    }
    let old = bundle.packed.filter(|packed| !pruned && !packed.contains_magic());
    let old = old.map(|old| encode::convert(old, version, &plain)).transpose()?;
    Ok(match old.into_iter().chain(fresh).min_by_key(Vec::len) {
        Some(packed) if packed.len() < plain.len() || bundle.packed.is_some() => {
            Stored { bytes: Bytes::Small(packed), version: Some(version), required }
        }
        _ => Stored { bytes: plain, version: None, required },
    })
}
