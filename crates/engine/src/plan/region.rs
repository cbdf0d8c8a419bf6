//! Stores the containers of one region again, and rewrites the file around them.

use super::container::{ContainerPlan, memory_to_store};
use super::options::ShrinkOptions;
use super::settings::Settings;
use crate::base::error::{Result, fail};
use crate::base::output::{Output, Start};
use crate::base::work::Work;
use crate::host::links::{Link, Links};
use crate::host::{Host, Region};
use kernpress_binary::{Binary, Edit, Move, Replacement};

/// What storing containers again came to.
#[derive(Debug, Default, Clone)]
pub struct Outcome {
    /// Whether a change was called for whatever it saves.
    pub required: bool,
    pub missed_saving: usize,
}

impl Outcome {
    pub fn add(&mut self, other: &Self) {
        self.required |= other.required;
        self.missed_saving += other.missed_saving;
    }
}

/// Whether a region whose containers have these `plans` is to be written again.
pub fn has_work(plans: &[&ContainerPlan]) -> bool {
    !plans.iter().all(|plan| plan.decision.is_idle) && !plans.iter().all(|plan| plan.is_pinned)
}

/// One region of a file, and what is to become of it.
#[derive(Debug, Clone, Copy)]
pub struct Rewrite<'a> {
    pub host: &'a Host<'a>,
    pub region: &'a Region,
    /// One for each of its containers.
    pub plans: &'a [&'a ContainerPlan],
    pub settings: &'a Settings,
}

/// Where the containers have been put.
#[derive(Debug, Default)]
struct Packing {
    len: u64,
    moves: Vec<Move>,
    /// For each container, the format that its descriptors must now name, if that has changed.
    new_formats: Vec<Option<u8>>,
    /// The same for the plain size in the host's table.
    new_plain_lens: Vec<Option<usize>>,
    /// Whether a container has grown into one that cannot move.
    collides: bool,
    outcome: Outcome,
}

impl Rewrite<'_> {
    fn section(&self) -> Option<(&dyn Binary, usize)> {
        self.host.binary.as_deref().zip(self.region.section)
    }

    /// Hands each container to `write`, with its offset in the region, as soon as it is ready.
    fn pack(&self, mut write: impl FnMut(u64, &[u8]) -> Result<()> + Send) -> Result<Packing> {
        let Self { host, region, plans, settings } = *self;
        let usual = region.family.alignment();
        let align = self
            .section()
            .map_or(usual, |(binary, index)| binary.section_info(index).alignment.clamp(1, usual));
        let containers = host.containers_of(region);
        self.check_padding()?;

        let ShrinkOptions { level, work, .. } = &settings.options;
        let weights = Vec::from_iter(containers.iter().map(|container| memory_to_store(container, *level)));
        let store = |index: usize| {
            let stored = plans[index].store(&containers[index], *level, work)?;
            host.release(containers[index].stored());
            Ok(stored)
        };
        let extents = Vec::from_iter(host.extents(region));
        let mut packing = Packing::default();
        work.in_order(&weights, store, |index, stored| {
            let from = extents[index].clone();
            // A container that was packed more tightly than the section's alignment stays so.
            let own_align = 1 << from.start.trailing_zeros().min(align.trailing_zeros());
            let mut to = packing.len.next_multiple_of(own_align);
            if plans[index].is_pinned {
                packing.collides |= to > from.start;
                to = to.max(from.start);
            }
            write(to, &stored.bytes)?;
            host.release(containers[index].stored());
            packing.len = to + stored.bytes.len() as u64;
            packing.moves.push(Move { from, to: to..packing.len });
            packing.new_formats.push(stored.new_format);
            packing.new_plain_lens.push(stored.new_plain_len);
            packing.outcome.required |= stored.required;
            packing.outcome.missed_saving += stored.missed_saving;
            Ok(())
        })?;
        Ok(packing)
    }

    /// Only the containers are written again, so anything else in the region would be lost.
    fn check_padding(&self) -> Result<()> {
        let Self { host, region, .. } = *self;
        let containers = host.containers_of(region);
        let is_padding = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
        let mut previous_end = region.range.start;
        for (index, container) in containers.iter().enumerate() {
            let place = container.place();
            let end = place.offset + container.stored().len();
            let after = if index + 1 == containers.len() { end..region.range.end } else { end..end };
            if !is_padding(&host.data[previous_end..place.offset]) || !is_padding(&host.data[after]) {
                fail!(Unsupported, "{place}: beside it are bytes that no known descriptor accounts for");
            }
            host.release(&host.data[previous_end..end]);
            previous_end = end;
        }
        Ok(())
    }

    /// An object file, or a bare container, with the region stored again.
    pub fn in_memory(&self) -> Result<(Vec<u8>, Outcome)> {
        let mut content = Vec::new();
        let packing = self.pack(|offset, bytes| {
            content.resize(offset as usize, 0);
            content.extend_from_slice(bytes);
            Ok(())
        })?;
        let file = match self.section() {
            None => content,
            Some((binary, section)) => binary.replace_in_object(section, &content, &packing.moves)?,
        };
        Ok((file, packing.outcome))
    }

    /// Writes the file with the region stored again, into an output that `start` begins. Few containers are in
    /// memory at a time. Returns `None` if a linked file has no room for them.
    pub fn to_file(self, start: Start) -> Result<Option<(Output, Outcome)>> {
        match self.section() {
            Some((binary, section)) if binary.is_linked() => self.to_linked_file(binary, section, start),
            Some(_) => {
                let (object, outcome) = self.in_memory()?;
                let output = start()?;
                output.write_at(0, &object)?;
                Ok(Some((output, outcome)))
            }
            None => {
                let output = start()?;
                let packing = self.pack(|offset, bytes| output.write_at(offset, bytes))?;
                Ok(Some((output, packing.outcome)))
            }
        }
    }

    /// The bytes that change in the descriptors and in the table of images, by their file offsets.
    fn descriptor_edits(&self, packing: &Packing) -> Vec<(u64, u8)> {
        let descriptors = &self.region.descriptors;
        let index_of = |start: usize| packing.moves.partition_point(|image| image.from.start < start as u64);
        let mut edits = Vec::new();
        for descriptor in &descriptors.list {
            let format = packing.new_formats[index_of(descriptor.extent.start)];
            edits.extend(format.map(|format| (descriptor.format_offset, format)));
        }
        for row in &descriptors.rows {
            if let Some(&Some(len)) = packing.new_plain_lens.get(index_of(row.start)) {
                edits.extend((row.len_offset..).zip((len as u64).to_le_bytes()));
            }
        }
        edits
    }

    /// Whether the section may take another address, to find room for what a flag has called for.
    fn may_move(&self, packing: &Packing) -> bool {
        let may_grow = self.region.family.runtime().is_some_and(|runtime| self.settings.may_grow(runtime));
        may_grow && packing.outcome.required && !self.plans.iter().any(|plan| plan.is_pinned)
    }

    fn to_linked_file(
        self,
        binary: &dyn Binary,
        section: usize,
        start: Start,
    ) -> Result<Option<(Output, Outcome)>> {
        let Self { host, region, .. } = self;
        let work = &self.settings.options.work;
        let head = 0..region.range.start;
        let links = Links::find(host, region)?;
        let mut output = start()?;
        // The bytes before the region do not depend on it, so they go to disk in the meantime.
        let write_head = || host.copy(head.clone(), &output, 0, work).and_then(|()| output.sync());
        let write = |offset: u64, bytes: &[u8]| output.write_at(head.end as u64 + offset, bytes);
        let (packing, written) = work.join(|| self.pack(write), write_head);
        let packing = packing?;
        written?;
        if packing.collides || !(binary.has_room(section, packing.len) || self.may_move(&packing)) {
            return Ok(None);
        }

        let plan = binary.plan(Replacement {
            section,
            len: packing.len,
            moves: &packing.moves,
            sites: &sites(&links.starts),
            ends: &sites(&links.ends),
            bytes: &self.descriptor_edits(&packing),
        })?;
        let mut edits = &plan.edits[..];
        if plan.content_offset == head.end as u64 {
            // The bytes before the region have been copied already.
            while let [Edit::Copy(from, to), rest @ ..] = edits
                && from.start == *to
                && from.end <= plan.content_offset
            {
                edits = rest;
            }
        } else {
            let first_try = std::mem::replace(&mut output, start()?).finish();
            let map = first_try.map()?;
            output.copy_at(plan.content_offset, &map[head.end..], work, |chunk| map.release(chunk))?;
        }
        apply(host, edits, &output, work)?;
        output.set_len(plan.len)?;
        if let Some((offset, checksum)) = plan.checksum(|offset, len| output.read_at(offset, len))? {
            output.write_at(offset, &checksum)?;
        }
        Ok(Some((output, packing.outcome)))
    }
}

/// Makes the `edits` that were planned for `host`.
pub fn apply(host: &Host, edits: &[Edit], output: &Output, work: &Work) -> Result<()> {
    for edit in edits {
        match edit {
            Edit::Copy(from, to) => host.copy(from.start as usize..from.end as usize, output, *to, work)?,
            Edit::Write(at, bytes) => output.write_at(*at, bytes)?,
        }
    }
    Ok(())
}

fn sites(links: &[Link]) -> Vec<u64> {
    links.iter().map(|link| link.site).collect()
}
