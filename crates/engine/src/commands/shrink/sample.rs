//! Tries a few of a package's many small binaries, to learn what is worth doing to the rest.

use crate::base::error::{ErrorKind, Result};
use crate::base::sample::spread;
use crate::host::Host;
use crate::host::file_kind::FileKind;
use crate::package::listing::Entry;
use crate::package::open::Package;
use crate::plan::file::sample_member;
use crate::plan::settings::Settings;
use crate::plan::trials::Trials;

/// A package is sampled if it has this many binaries of at most `SMALL` stored bytes. Larger ones are
/// sampled by themselves.
const MANY: usize = 48;
const SMALL: u64 = 8 << 20;
const SAMPLED_MEMBERS: usize = 12;

pub fn sample(package: &Package, settings: &Settings) -> Result<Trials> {
    let mut trials = Trials::default();
    if settings.expands || !package.properties().has_random_access {
        return Ok(trials);
    }
    let work = &settings.options.work;
    let listing = package.list(work)?;
    let is_excluded = |entry: &Entry| {
        listing.names(entry).iter().any(|name| package.excludes(&settings.options.exclude, name))
    };
    let mut small =
        Vec::from_iter(listing.files().filter(|entry| entry.stored <= SMALL && !is_excluded(entry)));
    if small.len() >= MANY {
        small.retain(|entry| matches!(package.kind(entry), Ok(FileKind::Host)));
    }
    if small.len() < MANY {
        return Ok(trials);
    }
    let picks = spread(&Vec::from_iter(small.iter().map(|entry| entry.stored)), SAMPLED_MEMBERS);
    let try_entry = |entry: &Entry| {
        let content = package.content(entry, work)?;
        sample_member(&Host::from_map(&content)?, &settings.for_member(entry.is_deflated))
    };
    let try_pick = |at: usize| match try_entry(small[picks[at]]) {
        // A bad member is reported when its turn comes.
        Err(error) if error.kind() != ErrorKind::Interrupted => Ok(Trials::default()),
        result => result,
    };
    work.in_order(&vec![SMALL as usize; picks.len()], try_pick, |_, own| {
        trials.add(&own);
        Ok(())
    })?;
    Ok(trials)
}
