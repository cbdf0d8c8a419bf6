//! Checks one file or archive, alone or against its original.

use super::options::{Verified, VerifyOptions};
use crate::archive::read;
use crate::base::error::{Context, Error, ErrorKind, Faults, Result};
use crate::base::sys::map::Mapped;
use crate::base::work::{Work, lock};
use crate::device::selection::Selection;
use crate::host::compare::{Changed, Comparison};
use crate::host::small_gain::{Asked, is_too_small};
use crate::host::{Host, links};
use kernpress_format::target::Target;
use kernpress_loader::Archive;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub bytes: &'a Mapped,
    /// What errors call it.
    pub path: &'a Path,
    /// Which of its code must have stayed.
    pub selection: &'a Selection,
    /// Its GPU targets are added to these.
    pub targets: &'a Mutex<BTreeSet<Target>>,
    pub is_member: bool,
}

pub fn verify(bytes: &Mapped, original: Option<Original>, options: &VerifyOptions) -> Result<Verified> {
    let work = &options.work;
    if let Some(archive) = read::open(bytes)? {
        let original = original
            .map(|Original { bytes, path, .. }| open_archive(bytes).in_file(path).map(|old| (old, path)));
        read::verify(&archive, original.transpose()?, work)?;
        return Ok(Verified { containers: 1, code_objects: archive.len(), ..Verified::default() });
    }
    let host = Host::from_map(bytes)?;
    let mut changed = Changed::default();
    match original {
        Some(Original { bytes: old_bytes, path, selection, targets, is_member }) => {
            let old = Host::from_map(old_bytes).in_file(path)?;
            lock(targets).extend(old.targets());
            let VerifyOptions { strip_debug, strip, trim, .. } = *options;
            let least_len = old.data.len() - if strip { old.strip_saving() as usize } else { 0 };
            let asked = Asked { selection, trim, strip_debug, is_member };
            if bytes.has_same_bytes(old_bytes) && is_too_small(&old, least_len, asked, work).in_file(path)? {
                alone(&host, work)?;
            } else {
                changed = Comparison {
                    new: &host,
                    old: &old,
                    old_path: Some(path),
                    selection,
                    is_stripped: strip_debug,
                    is_host_stripped: strip,
                    is_trimmed: trim,
                    work,
                }
                .run()?;
            }
        }
        None => alone(&host, work)?,
    }
    let images = host.containers.iter().flat_map(|container| container.images());
    let code_objects = images.filter(|image| image.len > 0).count();
    let (containers, skipped) = (host.containers.len(), host.skipped.clone());
    let Changed { stripped, trimmed } = changed;
    Ok(Verified { containers, code_objects, stripped, trimmed, skipped, ..Verified::default() })
}

/// Checks the wrappers, and decodes each container.
fn alone(host: &Host, work: &Work) -> Result<()> {
    let mut faults = Faults::default();
    faults.note(links::check(host))?;
    let decode = |index: usize| {
        let container = &host.containers[index];
        Ok(container.read(true, work).map(|_| host.release(container.stored())))
    };
    work.in_order(&host.weights(), decode, |_, result| faults.note(result).map(drop))?;
    faults.into_result()
}

pub fn open_archive(bytes: &[u8]) -> Result<Archive<'_>> {
    read::open(bytes)?.ok_or_else(|| Error::new(ErrorKind::Request, "it is not a kernpress archive"))
}
