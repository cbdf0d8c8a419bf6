//! Builds the parts, checks that each runs on its GPUs, and finds the driver that each needs.

use super::fewest::{MOST_MEMBERS, Members, fewest};
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Finished, Output};
use crate::base::sys::map::Mapped;
use crate::base::text::Size;
use crate::base::work::Work;
use crate::commands::shrink::prepared::Prepared;
use crate::device::gpu::Maker;
use crate::device::release::Release;
use crate::device::runtime::Floor;
use crate::device::verdict::{Status, Verdict, name_gpus};
use crate::package::wheel::architectures::{Architectures, Group};
use crate::package::wheel::dist_info::Wheel;
use crate::package::wheel::name::Naming;
use crate::package::wheel::variants::{Variant, Variants};
use crate::report::shrink_report::ShrinkReport;
use std::collections::{BTreeMap, BTreeSet};

/// A part that still has the whole wheel's metadata.
pub struct Built {
    wheel: Wheel,
    pub report: ShrinkReport,
    /// The verdicts of the GPUs that get it, and that the wheel runs on.
    pub gpus: Vec<Verdict>,
}

impl Built {
    /// The oldest driver that runs one of its main files. A wheel may have a library for each release of CUDA.
    fn oldest_driver(&self) -> Option<Release> {
        /// A main file has at least one byte of device code for this many in the largest.
        const MAIN_SHARE: u64 = 4;
        let files = &self.report.files;
        let largest = files.iter().map(|file| file.device_bytes_after).max()?;
        let main = files.iter().filter(|file| file.device_bytes_after * MAIN_SHARE >= largest);
        let is_served = |floor: &&Floor| self.gpus.iter().any(|own| Some(&own.gpu) == floor.gpu.as_ref());
        main.flat_map(|file| &file.floors).filter(is_served).map(|floor| floor.after).min().flatten()
    }
}

pub struct Parts<'a> {
    pub input: &'a Mapped,
    pub architectures: &'a Architectures,
    pub prepared: Prepared<'a>,
    pub naming: Naming,
    /// The release's providers.
    pub index: &'a Variants,
    pub work: &'a Work,
    pub built: BTreeMap<Group, Built>,
}

impl Parts<'_> {
    pub fn build(&mut self, group: &Group) -> Result<()> {
        if self.built.contains_key(group) {
            return Ok(());
        }
        let served = self.architectures.gpus(group);
        let label = self.architectures.label(group);
        let (new, report) = self.prepared.shrink_for(served.clone()).at(format_args!("the part {label}"))?;
        let mut gpus = Vec::new();
        for gpu in &served {
            let verdict = report.verdicts.iter().find(|own| own.gpu == gpu.to_string());
            let Some(verdict) = verdict.filter(|own| own.status == Status::Unchanged) else {
                fail!(Mismatch, "the part {label} would be installed on {gpu}, but lacks some of its code")
            };
            gpus.extend(self.architectures.runs_on(gpu).then(|| verdict.clone()));
        }
        let bytes = new.map_or_else(|| Ok(self.input.clone()), |new| new.map())?;
        self.built.insert(group.clone(), Built { wheel: Wheel::new(bytes)?, report, gpus });
        Ok(())
    }

    /// Gives a part that has been built its own metadata.
    pub fn write(&self, group: &Group, variant: &Variant, output: Output) -> Result<Finished> {
        let wheel = &self.built[group].wheel;
        match self.naming {
            Naming::Variant => wheel.write_variant(&self.index.only(variant), output, self.work),
            Naming::LocalVersion => wheel.write_local_version(&variant.label, output, self.work),
        }
    }

    /// The variant of one of the `groups`, all of which have been built.
    pub fn variant(&self, group: &Group, groups: &[Group]) -> Variant {
        let mut variant = self.architectures.variant(group);
        if variant.maker == Maker::Nvidia {
            // An installer looks at the driver before the GPU. So the parts that one GPU can choose from must all name
            // one driver, or it would take another GPU's part.
            let rivals =
                if self.naming == Naming::Variant { self.rivals(group, groups) } else { vec![group] };
            variant.oldest_driver = oldest_driver(rivals.into_iter().map(|own| &self.built[own]));
        }
        variant
    }

    /// The `group`, and those that share a generation with it or with one of these.
    fn rivals<'g>(&self, group: &'g Group, groups: &'g [Group]) -> Vec<&'g Group> {
        let generations = |group| self.architectures.members(group).filter_map(|own| own.generation);
        let mut rivals = vec![group];
        loop {
            let known = BTreeSet::from_iter(rivals.iter().flat_map(|&own| generations(own)));
            let all =
                Vec::from_iter(groups.iter().filter(|&own| generations(own).any(|own| known.contains(&own))));
            if all.len() <= rivals.len() {
                return rivals;
            }
            rivals = all;
        }
    }

    fn size(&mut self, group: &Group) -> Result<u64> {
        self.build(group)?;
        let part = self.write(group, &self.variant(group, &[]), Output::scratch()?)?;
        Ok(part.map()?.len() as u64)
    }

    /// Joins the `smallest` groups into the fewest that each fit the `limit`.
    pub fn fit(&mut self, smallest: &[Group], limit: u64) -> Result<Vec<Group>> {
        if smallest.len() > MOST_MEMBERS {
            fail!(Limit, "--max-size groups at most {MOST_MEMBERS} GPUs");
        }
        let sizes = smallest.iter().map(|group| self.size(group)).collect::<Result<Vec<_>>>()?;
        self.check_sizes(smallest.iter().zip(sizes.iter().copied()), limit)?;
        let mut all = Vec::new();
        for maker in Maker::ALL {
            let own =
                smallest.iter().zip(&sizes).filter(|(group, _)| self.architectures.maker(group) == maker);
            let (groups, alone): (Vec<&Group>, Vec<u64>) = own.unzip();
            let joined = |members: Members| {
                let chosen = groups.iter().enumerate().filter(|(member, _)| members >> member & 1 == 1);
                Group::from_iter(chosen.flat_map(|(_, &group)| group).copied())
            };
            all.extend(fewest(&alone, limit, |members| self.size(&joined(members)))?.into_iter().map(joined));
        }
        all.sort();
        Ok(all)
    }

    /// Fails if any of the parts with these `sizes` is over the `limit`, and names each that is.
    pub fn check_sizes<'g>(&self, sizes: impl Iterator<Item = (&'g Group, u64)>, limit: u64) -> Result<()> {
        let describe = |(group, size): (&Group, u64)| {
            format!("{} takes {}", name_gpus(&Vec::from_iter(&self.built[group].gpus), true), Size(size))
        };
        let too_large = Vec::from_iter(sizes.filter(|&(_, size)| size > limit).map(describe));
        if !too_large.is_empty() {
            fail!(Request, "some GPUs do not fit in {} even alone: {}", Size(limit), too_large.join("; "));
        }
        Ok(())
    }
}

/// The oldest driver on which one of the `parts` runs, and on which none needs more than the whole wheel did.
fn oldest_driver<'a>(parts: impl Iterator<Item = &'a Built> + Clone) -> Option<Release> {
    let oldest = parts.clone().map(Built::oldest_driver).min().flatten();
    let gpus = parts.flat_map(|part| &part.gpus);
    oldest.max(gpus.filter_map(|gpu| gpu.raised_to).max())
}
