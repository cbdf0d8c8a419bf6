//! Stores a fat binary's images in the smallest form that the driver reads.

use super::{Fatbin, need, target};
use crate::container::{Container, Need, Stored};
use crate::policy::Policy;
use crate::sys::map::Bytes;
use crate::{Gpu, Level, Result, Work, codec};
use kernpress_format::fatbin::{self, Codec, Entry, MAX_IMAGE, Member};

/// One image that stays.
struct Item<'a> {
    entry: &'a Entry<'a>,
    member: &'a Member<'a>,
    content: &'a [u8],
}

pub fn store<'a>(fatbin: &Fatbin<'a>, policy: &Policy) -> Result<Stored<'a>> {
    let (options, driver) = (policy.options, policy.cuda);
    let (level, work) = (options.level.for_small_images(), &options.work);
    let plains = fatbin.entries.iter().map(|entry| fatbin.decode(entry, work)).collect::<Result<Vec<_>>>()?;
    let mut items = Vec::new();
    for (entry, plain) in fatbin.entries.iter().zip(&plains) {
        items.extend(entry.members.iter().map(|member| Item {
            entry,
            member,
            content: &plain[member.range.clone()],
        }));
    }
    let count = items.len();
    items.retain(|item| Gpu::keeps(&options.keep, target(item.member).as_ref()));
    let readable = |need: Option<Need>| need.is_none_or(|need| driver.reads(need));
    let required = items.len() < count || !readable(fatbin.need());
    let use_zstd = driver.reads(Need::CudaZstd);
    // Without a named driver, only a fat binary that already has groups gets them.
    let use_groups = driver.reads(Need::CudaConcatenated)
        && (driver.requested.is_some() || fatbin.need() == Some(Need::CudaConcatenated));

    if use_groups {
        items.sort_by_key(|item| !item.member.is_ptx());
    }
    let (mut entries, mut missed_saving) = (Vec::new(), 0);
    for run in items
        .chunk_by(|a, b| use_groups && a.member.class().is_some() && a.member.class() == b.member.class())
    {
        if run.len() > 1 && run.iter().map(|item| item.content.len() as u64 + 8).sum::<u64>() < MAX_IMAGE {
            let padded =
                run.iter().flat_map(|item| [item.content, &[0; 8][..item.content.len().wrapping_neg() % 8]]);
            let plain = Vec::from_iter(padded).concat();
            let members = Vec::from_iter(run.iter().map(|item| item.member));
            entries.extend(fatbin::group(
                &members,
                Codec::Zstd,
                &codec::compress_after(&[], &plain, level, work)?,
            ));
            continue;
        }
        for Item { entry, member, content } in run {
            let mut forms =
                Vec::from_iter((!entry.is_group && readable(need(entry))).then(|| entry.stored.to_vec()));
            if !member.is_opaque() && (content.len() as u64) < MAX_IMAGE {
                forms.push(match use_zstd {
                    true => member.to_entry(Codec::Zstd, &codec::compress_after(&[], content, level, work)?),
                    false => member.to_entry(Codec::Lz4, &lz4_flex::block::compress(content)),
                });
            }
            let best = forms
                .into_iter()
                .min_by_key(Vec::len)
                .unwrap_or_else(|| member.to_entry(Codec::Stored, content));
            if !use_zstd && !member.is_opaque() {
                work.progress.advance(content.len());
                if driver.requested.is_none() {
                    let quick = codec::compress_after(&[], content, Level::new(3)?, &Work::default())?;
                    missed_saving += best.len().saturating_sub(member.to_entry(Codec::Zstd, &quick).len());
                }
            }
            entries.extend(best);
        }
    }
    let bytes = fatbin::write(&entries);
    if bytes.len() >= fatbin.stored.len() && !required {
        return Ok(Stored {
            bytes: Bytes::Borrowed(fatbin.stored),
            need: fatbin.need(),
            required,
            missed_saving,
        });
    }
    let need = fatbin::parse(&bytes)?.1.iter().filter_map(need).max();
    Ok(Stored { bytes: Bytes::Small(bytes), need, required, missed_saving })
}
