//! What is kept of an input after one pass over it, so that a shrink with any flags can be planned and priced.

use super::choice::{self, Choice, Choices};
use super::stream::{Ratios, Streams, stored_len};
use crate::base::error::Result;
use crate::base::glob::Glob;
use crate::commands::inspect::rows::{Prices, SYMBOLS_ROW};
use crate::device::file_name;
use crate::device::selection::Selection;
use crate::device::verdict::Change;
use crate::host::Host;
use crate::package::format::{Properties, Storage};
use crate::package::listing::Listing;
use crate::package::open::{Address, Node};
use crate::package::scan::{Leaf, Scanned};
use crate::package::survey::Survey;
use crate::plan::decide::{Limits, draft};
use crate::plan::description::Description;
use crate::plan::estimate::{Amount, Estimator, Packaged, Sampled};
use crate::plan::options::ShrinkOptions;
use crate::plan::settings::Settings;
use crate::plan::verdicts;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An input with at most this much installed is shrunk for each row. That takes a moment, and counts whole pages.
const SMALL: u64 = 2 << 20;
/// A stream shows what a range of its bytes costs only if the range is about this long.
const LEAST_PRICED_RANGE: u64 = 1 << 20;
/// Containers that lie this close together count as one range.
const MOST_PADDING: u64 = 4096;

/// Between them, these give code every packing that a row can give it. The vendors' flags do not affect each other.
const SAMPLED_CHOICES: [&[Choice]; 3] = [
    &[],
    &[Choice::Rocm6, Choice::Sycl, Choice::Cuda12, Choice::Wrap],
    &[Choice::Rocm7, Choice::Sycl, Choice::Cuda13, Choice::Wrap],
];

/// A file or a package that `shrink` would open.
pub struct Part {
    pub address: Address,
    pub content: Content,
}

pub enum Content {
    File(Box<File>),
    Package(Box<Package>),
}

pub struct File {
    pub sampled: Sampled,
    /// What `--strip` saves on the host.
    pub symbols: Amount,
    /// What its containers mean for each GPU if it is left as it is.
    pub unchanged: BTreeSet<Change>,
    /// Whether a signature outside the file covers it.
    pub is_signed: bool,
    /// Whether it is a member of a zip file, and so is kept only if it gets smaller in there.
    pub is_deflated_alone: bool,
    /// Whether a change would hide or move text that its installer replaces.
    pub has_placeholder_in_code: bool,
    /// Where its containers lie.
    device_ranges: Vec<Range<u64>>,
}

pub struct Package {
    pub properties: Properties,
    pub listing: Arc<Listing>,
    pub is_read_only: bool,
    pub has_faults: bool,
    pub ratios: Ratios,
    pub parts: Vec<Part>,
    /// The size of its files once unpacked.
    pub installed: u64,
}

pub struct Model {
    /// The flags that every row has.
    pub options: ShrinkOptions,
    pub len: u64,
    /// Whether an attribute of the input signs it.
    pub is_signed: bool,
    pub survey: Survey,
    /// The paths of the members whose digests are in a list that cannot be updated.
    pub listed: BTreeSet<PathBuf>,
    pub estimator: Estimator,
    /// The parts whose package has not ended yet. In the end, that is the input alone.
    pub parts: Vec<Part>,
    plain_len: u64,
}

impl Model {
    /// Unless it `combines` choices, it can price `--best` only with the given flags.
    pub fn new(input: &Node, is_signed: bool, options: ShrinkOptions, combines: bool) -> Result<Self> {
        // The installed size of a stream shows only at its end.
        let mut installed = input.len();
        if let Node::Package(package) = input
            && package.properties().compression.is_none()
        {
            installed = package.list(&options.work)?.entries.iter().map(|entry| entry.len).sum();
        }
        Ok(Self {
            options,
            len: input.len(),
            is_signed,
            survey: Survey::default(),
            listed: BTreeSet::new(),
            estimator: Estimator::new(installed, combines),
            parts: Vec::new(),
            plain_len: 0,
        })
    }

    /// The size of the input's files once unpacked, if it is a package.
    pub fn installed(&self) -> Option<u64> {
        let [Part { content: Content::Package(package), .. }] = &self.parts[..] else { return None };
        (package.properties.storage != Storage::SeparateFiles).then_some(package.installed)
    }

    pub fn is_small(&self) -> bool {
        self.installed().unwrap_or(self.len).max(self.plain_len) <= SMALL
    }

    pub fn files(&self) -> Vec<&File> {
        self.parts.iter().flat_map(Part::files).map(|(_, file)| file).collect()
    }

    pub fn descriptions(&self) -> impl Iterator<Item = &Description> {
        self.files().into_iter().map(|file| &file.sampled.description)
    }

    pub fn has_signed_code(&self) -> bool {
        self.files().iter().any(|file| self.is_signed || file.is_signed || file.sampled.description.is_signed)
    }

    pub fn has_tables(&self) -> bool {
        let mut files = self.survey.listings.values().flat_map(|listing| listing.files());
        files.any(|file| file_name::is_table(&file.name))
    }

    /// Takes in one file, whose rows have these `prices`.
    pub fn add_file(&mut self, leaf: &Leaf, prices: &Prices) -> Result<()> {
        let Leaf { host, around, .. } = *leaf;
        let work = &self.options.work;
        self.survey.add_file(leaf.address, host);
        if around.is_excluded {
            return Ok(());
        }
        self.plain_len += host.weights().iter().sum::<usize>() as u64;
        let mut description = Description::read(host, work)?;
        // Rows add `--strip-debug` for signed code only together with `--drop-signature`.
        let may_strip = self.options.strip_debug || self.options.strip || !description.is_signed;
        if may_strip && (description.needs_debug_info() || around.is_read_only) {
            description.find_debug_info(host, work)?;
        }
        description.find_pins(host);
        if description.fault.is_none() {
            description.find_trims(host, &Selection::default(), work)?;
        }

        let mut settings = Vec::new();
        for choices in SAMPLED_CHOICES {
            let options =
                choice::options(&self.options, &Choices::from_iter(choices.iter().cloned()))?.completed()?;
            // The files so far may have code only for GPUs that are dropped.
            let removable = self.survey.removable_with(options.trim);
            let selection = options.selection(&removable);
            let (selection, is_member) = (selection.unwrap_or_default(), leaf.name != "");
            settings.push(Settings { options, selection, is_member, ..Settings::default() });
        }
        let runtimes = draft(&description, &settings[0], &Limits::default()).runtimes;
        let packaged = Packaged { download: leaf.stored, shares: prices, compression: around.compression };
        let installed = if description.fault.is_none() { host.strip_saving() as f64 } else { 0.0 };
        let file = File {
            symbols: Amount { installed, download: installed * prices.get(SYMBOLS_ROW).unwrap_or(&1.0) },
            unchanged: verdicts::unchanged(&description, &runtimes),
            sampled: self.estimator.sample(host, description, &settings, packaged)?,
            is_signed: around.is_signed,
            is_deflated_alone: around.is_deflated && around.compression.is_none(),
            has_placeholder_in_code: leaf.placeholder.is_some_and(|placeholder| {
                placeholder.has_offsets || host.shrinkable().any(|own| placeholder.count(own.stored()) > 0)
            }),
            device_ranges: device_ranges(host),
        };
        self.parts.push(Part { address: leaf.address.clone(), content: Content::File(Box::new(file)) });
        Ok(())
    }

    /// Takes in a package after its files.
    pub fn add_package(&mut self, scanned: &Scanned, streams: &Streams) -> Result<()> {
        let &Scanned { package, listing, is_read_only, has_faults, .. } = scanned;
        let properties = package.properties().clone();
        self.survey.add_package(scanned);
        let (is_input, address) = (package.is_input(), package.address());
        let given = self.options.completed()?;
        if is_input && given.delete_files {
            self.survey.add_tables(&given.keep);
        }
        let first = self.parts.iter().rposition(|part| !part.address.lies_in(&address));
        let mut installed: u64 = listing.entries.iter().map(|entry| entry.len).sum();
        let mut parts = Vec::new();
        for mut part in self.parts.split_off(first.map_or(0, |index| index + 1)) {
            // The files of an inner package that could not be read to its end have no entry here.
            let Some(entry) = part.address.index_in(&address).and_then(|index| listing.entries.get(index))
            else {
                continue;
            };
            match (&mut part.content, &properties.compression) {
                (Content::File(file), Some(compression)) => {
                    let ranges = &file.device_ranges;
                    let len: u64 = ranges.iter().map(|range| range.end - range.start).sum();
                    if len >= LEAST_PRICED_RANGE * ranges.len() as u64 && !listing.checkpoints.is_empty() {
                        let start = entry.seen.offset;
                        let stored = |own: &Range<u64>| {
                            stored_len(listing, compression, &(start + own.start..start + own.end))
                        };
                        file.sampled.set_device_download(ranges.iter().map(stored).sum());
                    }
                }
                (Content::Package(layer), _) if properties.has_layers => {
                    installed = installed.saturating_sub(entry.len) + layer.installed;
                }
                _ => {}
            }
            parts.push(part);
        }
        let ratios = streams.finish(package, listing)?;
        if is_input || !Glob::any_matches(&self.options.exclude, &package.path) {
            let own = Package {
                properties,
                listing: listing.clone(),
                is_read_only,
                has_faults,
                ratios,
                parts,
                installed,
            };
            self.parts.push(Part { address, content: Content::Package(Box::new(own)) });
        }
        Ok(())
    }
}

impl Part {
    /// The files that it is or holds, at any depth, with their paths.
    pub fn files(&self) -> Vec<(&Path, &File)> {
        match &self.content {
            Content::File(file) => vec![(&self.address.path, file)],
            Content::Package(package) => package.parts.iter().flat_map(Self::files).collect(),
        }
    }
}

fn device_ranges(host: &Host) -> Vec<Range<u64>> {
    let mut all = Vec::from_iter(host.containers.iter().map(|container| host.range_of(container.stored())));
    all.sort_by_key(|range| range.start);
    let mut ranges = Vec::<Range<u64>>::new();
    for Range { start, end } in all {
        match ranges.last_mut() {
            Some(last) if start as u64 <= last.end + MOST_PADDING => last.end = last.end.max(end as u64),
            _ => ranges.push(start as u64..end as u64),
        }
    }
    ranges
}
