//! The sizes and the verdicts that a shrink with some flags would give: the price of each file's plan, summed over the
//! packages that would be kept.

use super::model::{Content, File, Model, Package, Part};
use crate::base::error::{ErrorKind, Result, fail};
use crate::codec::Level;
use crate::device::verdict::{Change, Changes, Verdict};
use crate::package::deletion::Deletions;
use crate::package::format::Storage;
use crate::package::open::Address;
use crate::plan::accept::{self, Download};
use crate::plan::decide::{Extent, Limits, decide, draft};
use crate::plan::estimate::{Amount, Price};
use crate::plan::options::ShrinkOptions;
use crate::plan::settings::Settings;
use crate::plan::verdicts;
use crate::report::reason::Reason;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub struct Forecast {
    pub download: u64,
    pub installed: Option<u64>,
    pub verdicts: Vec<Verdict>,
}

/// How the new version of a file or package differs from the old.
#[derive(Default)]
struct Version {
    /// What it gains as a member, or as the input. A saving is negative.
    growth: Amount,
    /// The same for the files that it unpacks to.
    unpacked_growth: f64,
    newly_compressed: f64,
    is_required: bool,
    changes: Vec<(PathBuf, BTreeSet<Change>)>,
}

/// What the packages around a part mean for it.
#[derive(Clone, Copy)]
struct Around {
    /// The bytes of the input that the part takes.
    download: f64,
    is_signed: bool,
    is_read_only: bool,
}

struct Forecaster<'a> {
    model: &'a Model,
    settings: Settings,
    deletions: Deletions,
}

/// Fails as `shrink` would. `path` is that of the input.
pub fn forecast(model: &Model, options: &ShrinkOptions, path: &Path) -> Result<Forecast> {
    let [input] = &model.parts[..] else { fail!(Unsupported, "it could not be read") };
    let options = &options.completed()?;
    let selection = model.survey.checked_selection(options)?;
    let is_member = matches!(input.content, Content::Package(_));
    let mut deletions = Deletions::default();
    if options.delete_files {
        deletions = Deletions::new(&model.survey, &selection, &options.exclude)?;
    }
    let settings = Settings { options: options.clone(), selection, is_member, ..Settings::default() };
    let around = Around { download: model.len as f64, is_signed: model.is_signed, is_read_only: false };
    let version =
        Forecaster { model, settings, deletions }.part(input, around)?.unwrap_or_else(|| left(input));
    let mut changes = Changes::default();
    for (name, own) in version.changes {
        changes.add(if is_member { &name } else { path }, own);
    }
    Ok(Forecast {
        download: (model.len as f64 + version.growth.download) as u64,
        installed: model.installed().map(|installed| (installed as f64 + version.unpacked_growth) as u64),
        verdicts: changes.verdicts(&options.keep),
    })
}

/// What stands for a part that is opened and left as it is.
fn left(part: &Part) -> Version {
    let changes = match &part.content {
        Content::File(file) => vec![(part.address.path.clone(), file.unchanged.clone())],
        Content::Package(package) if package.is_read_only => Vec::new(),
        Content::Package(package) => package.parts.iter().flat_map(|own| left(own).changes).collect(),
    };
    Version { changes, ..Version::default() }
}

impl Forecaster<'_> {
    /// It is `None` if the part would be left as it is.
    fn part(&self, part: &Part, around: Around) -> Result<Option<Version>> {
        let (version, is_signed) = match &part.content {
            Content::File(file) => (self.file(file, &part.address.path, around)?, file.is_signed),
            Content::Package(package) => {
                (self.package(package, &part.address, around)?, package.properties.is_signed)
            }
        };
        let Some(version) = version else { return Ok(None) };
        if accept::keeps_signature(is_signed || around.is_signed, &self.settings.options) {
            return accept::give_up(&Reason::Signed, version.is_required).map(|()| None);
        }
        Ok((version.is_required || !self.model.listed.contains(&part.address.path)).then_some(version))
    }

    fn file(&self, file: &File, path: &Path, around: Around) -> Result<Option<Version>> {
        let (settings, sampled) = (&self.settings, &file.sampled);
        let symbols = Some(file.symbols).filter(|symbols| settings.options.strip && symbols.installed > 0.0);
        if around.is_read_only {
            let is_required =
                symbols.is_some() || draft(&sampled.description, settings, &Limits::default()).is_required;
            return accept::leave_under_manifest(is_required && settings.calls_for_changes()).map(|()| None);
        }
        let attempt = |extent: Extent| {
            let plan = decide(&sampled.description, settings, &Limits { extent, ..Limits::default() })?;
            let mut price = self.model.estimator.price(sampled, &plan, &settings.options);
            if let Some(symbols) = symbols {
                let (size, newly_compressed) =
                    price.map_or((sampled.size, 0.0), |own| (own.size, own.newly_compressed));
                price = Some(Price { size: size - symbols, newly_compressed, is_required: true });
            }
            Result::Ok(price.map(|price| (plan, price)))
        };
        let Some((mut plan, mut price)) = attempt(Extent::All)? else { return Ok(None) };
        if file.has_placeholder_in_code {
            return accept::give_up(&Reason::PrefixInCode, price.is_required).map(|()| None);
        }
        let is_smaller = !file.is_deflated_alone || price.size.download < sampled.size.download;
        match accept::by_download(is_smaller, price.is_required, &settings.options) {
            Download::Accept => {}
            Download::GiveUp => return Ok(None),
            Download::TryLess => {
                if let Some(less) =
                    attempt(Extent::Required)?.filter(|(_, own)| own.size.download < price.size.download)
                {
                    (plan, price) = less;
                }
            }
        }
        let Price { size, newly_compressed, is_required } = price;
        let changes = vec![(path.into(), verdicts::planned(&sampled.description, &plan))];
        Ok(Some(Version {
            growth: size - sampled.size,
            unpacked_growth: 0.0,
            newly_compressed,
            is_required,
            changes,
        }))
    }

    fn package(&self, package: &Package, address: &Address, around: Around) -> Result<Option<Version>> {
        let Package { properties, listing, ratios, .. } = package;
        let options = &self.settings.options;
        // A bad file makes a shrink refuse a package, though not a directory.
        let is_directory = properties.storage == Storage::SeparateFiles;
        if package.has_faults && !is_directory {
            fail!(Damaged, "one of its files could not be read");
        }
        let scale = around.download / properties.len.max(1) as f64;
        let is_read_only = around.is_read_only || package.is_read_only;
        let mut all = Version::default();
        let mut has_changed = false;

        let deletion = self.deletions.of(address);
        for (&index, file) in deletion.files.iter().filter(|_| !is_read_only) {
            let entry = &listing.entries[index];
            all.growth += Amount { installed: -(entry.len as f64), download: -(entry.stored as f64) * scale };
            all.unpacked_growth -= entry.len as f64;
            all.changes.push((address.path.join(&entry.name), (*file.changes).clone()));
            (all.is_required, has_changed) = (true, true);
        }
        for part in &package.parts {
            let entry = part.address.index_in(address).map(|index| &listing.entries[index]);
            let Some(entry) = entry.filter(|entry| is_read_only || !deletion.removes(entry.index)) else {
                continue;
            };
            let is_signed = around.is_signed || properties.is_signed;
            let own = match self
                .part(part, Around { download: entry.stored as f64 * scale, is_signed, is_read_only })
            {
                Err(error) if (is_directory || is_read_only) && error.kind() != ErrorKind::Request => {
                    continue;
                }
                result => result?,
            };
            has_changed |= own.is_some();
            let own = own.unwrap_or_else(|| left(part));
            all.growth += own.growth;
            all.unpacked_growth +=
                if properties.has_layers { own.unpacked_growth } else { own.growth.installed };
            all.newly_compressed += own.newly_compressed;
            all.is_required |= own.is_required;
            all.changes.extend(own.changes);
        }
        if !has_changed {
            return Ok(None);
        }

        let ratio = if options.level >= Level::BEST { ratios.best } else { ratios.usual };
        all.growth.download += (around.download + all.growth.download - all.newly_compressed) * (ratio - 1.0);
        if properties.compression.is_some() || listing.entries.iter().any(|entry| entry.stored != entry.len) {
            all.growth.installed = all.growth.download / scale;
        }
        let is_smaller = is_directory || all.growth.installed < 0.0;
        Ok((accept::by_download(is_smaller, all.is_required, options) != Download::GiveUp).then_some(all))
    }
}
