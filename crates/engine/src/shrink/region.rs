//! Stores the containers of one region anew, and rewrites the file around them.

use crate::container::{Family, Need};
use crate::error::fail;
use crate::host::{Host, Region};
use crate::links::Links;
use crate::output::Output;
use crate::policy::Policy;
use crate::sycl::Descriptor;
use crate::{Result, codec};
use kernpress_elf::raw::ET_REL;
use kernpress_elf::{Edit, Move, Replacement};

/// What storing containers anew came to.
#[derive(Debug, Default, Clone, Copy)]
pub struct Outcome {
    /// Whether a change was called for whatever it saves.
    pub required: bool,
    pub missed_saving: usize,
}

impl Outcome {
    pub fn add(&mut self, other: Self) {
        self.required |= other.required;
        self.missed_saving += other.missed_saving;
    }
}

#[derive(Debug, Default)]
struct Packing {
    len: u64,
    moves: Vec<Move>,
    needs: Vec<Option<Need>>,
    outcome: Outcome,
}

/// Hands each container to `write`, with its offset in the region, as soon as it is ready.
fn pack(
    host: &Host,
    region: &Region,
    policy: &Policy,
    mut write: impl FnMut(u64, &[u8]) -> Result<()>,
) -> Result<Packing> {
    // Tools that list bundles rely on clang's alignment.
    let usual: u64 = match region.family {
        Family::Hip => 4096,
        Family::Sycl => 16,
        _ => 8,
    };
    let align = host
        .elf
        .as_ref()
        .zip(region.section)
        .map_or(usual, |(elf, index)| elf.sections[index].align.clamp(1, usual));
    let containers = &host.containers[region.containers.clone()];
    let (mut packing, mut old_end) = (Packing::default(), region.range.start);
    let is_padding = |from: usize, to: usize| host.data[from..to].iter().all(|&byte| byte == 0);
    let tables =
        |len| if region.family == Family::Hip { codec::table_memory(len, policy.options.level) } else { 0 };
    let lens = containers.iter().map(|container| container.plain_len());
    policy.options.work.in_order(
        &Vec::from_iter(lens.map(|len| len + tables(len))),
        |index| containers[index].store(policy).inspect(|_| host.release(containers[index].stored())),
        |index, stored| {
            let (place, old) = (containers[index].place(), containers[index].stored());
            let last = index + 1 == containers.len();
            if !is_padding(old_end, place.offset)
                || (last && !is_padding(place.offset + old.len(), region.range.end))
            {
                fail!(Unsupported, "{place}: beside it are bytes that no known descriptor accounts for");
            }
            old_end = place.offset + old.len();
            let from = (place.offset - region.range.start) as u64;
            // A container that was packed more tightly than the section's alignment stays so.
            let to = packing.len.next_multiple_of(1 << (from | align).trailing_zeros());
            write(to, &stored.bytes)?;
            host.release(old);
            packing.len = to + stored.bytes.len() as u64;
            packing.moves.push(Move { from: from..from + old.len() as u64, to: to..packing.len });
            packing.needs.push(stored.need);
            packing.outcome.add(Outcome { required: stored.required, missed_saving: stored.missed_saving });
            Ok(())
        },
    )?;
    Ok(packing)
}

/// An object file, or a bare container, with one region stored anew.
pub fn in_memory(host: &Host, region: &Region, policy: &Policy) -> Result<(Vec<u8>, Outcome)> {
    let mut content = Vec::new();
    let packing = pack(host, region, policy, |offset, bytes| {
        content.resize(offset as usize, 0);
        content.extend_from_slice(bytes);
        Ok(())
    })?;
    match host.elf.as_ref().zip(region.section) {
        Some((elf, section)) => {
            Ok((elf.replace_in_object(section, &content, &packing.moves)?, packing.outcome))
        }
        None => Ok((content, packing.outcome)),
    }
}

/// Writes the file with one region stored anew. Few containers are in memory at a time.
pub fn to_file(host: &Host, region: &Region, policy: &Policy, output: &Output) -> Result<Outcome> {
    let (work, start) = (&policy.options.work, region.range.start);
    let write = |offset: u64, bytes: &[u8]| output.write_at(start as u64 + offset, bytes);
    let Some((elf, section)) = host.elf.as_ref().zip(region.section) else {
        return Ok(pack(host, region, policy, write)?.outcome);
    };
    if elf.header.kind == ET_REL {
        let (object, outcome) = in_memory(host, region, policy)?;
        return output.write_at(0, &object).map(|()| outcome);
    }
    let links = Links::find(host, region)?;
    check_all_linked(host, region, &links)?;
    // The bytes before the region do not depend on it, so they go to disk in the meantime.
    let write_head = || host.copy(0..start, output, 0, work).and_then(|()| output.sync());
    let (packing, head) = work.join(|| pack(host, region, policy, write), write_head);
    let packing = packing.and_then(|packing| head.map(|()| packing))?;
    if packing.len > region.range.len() as u64 {
        let why = policy.rocm.bars_compression().filter(|_| region.family == Family::Hip);
        let why = why.unwrap_or_else(|| "the named runtime cannot read the present form".into());
        fail!(Request, "{why}, and {} has no room for a form that it can", elf.name(&elf.sections[section]));
    }
    let is_compressed = |descriptor: &&Descriptor| {
        let index = packing.moves.partition_point(|object| object.from.start < descriptor.image.start as u64);
        packing.needs[index] == Some(Need::CompressedSycl)
    };
    let bytes: Vec<_> = region
        .descriptors
        .iter()
        .filter(is_compressed)
        .map(|descriptor| (descriptor.format_at, Descriptor::COMPRESSED))
        .collect();
    let sites: Vec<_> = links.starts.iter().map(|(site, _)| *site).collect();
    let plan = elf.plan(Replacement {
        section,
        len: packing.len,
        moves: &packing.moves,
        sites: &sites,
        ends: &links.ends,
        bytes: &bytes,
    })?;
    for edit in &plan.edits {
        match edit {
            Edit::Copy(from, to) => host.copy(from.start as usize..from.end as usize, output, *to, work)?,
            Edit::Write(at, bytes) => output.write_at(*at, bytes)?,
        }
    }
    output.set_len(plan.len).map(|()| packing.outcome)
}

/// Code that reaches a container without a pointer cannot be repointed, and may not decompress.
/// NVIDIA's libraries begin with such a fat binary; it stays where it is, and only the driver reads it.
fn check_all_linked(host: &Host, region: &Region, links: &Links) -> Result<()> {
    let mut linked = vec![false; region.containers.len()];
    links.starts.iter().for_each(|&(_, index)| linked[index] = true);
    let containers = &host.containers[region.containers.clone()];
    linked[0] |= region.family == Family::Cuda && containers[0].place().offset == region.range.start;
    if let Some(index) = linked.iter().position(|linked| !linked) {
        fail!(
            Unsupported,
            "{}: no wrapper points at it, so its reader is unknown",
            containers[index].place()
        );
    }
    Ok(())
}
