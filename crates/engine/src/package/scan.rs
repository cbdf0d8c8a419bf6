//! Shows a command every file of an input that may hold device code, in order and at any depth.

use super::format::Placeholder;
use super::listing::Listing;
use super::member::{Content, Member};
use super::open::{Address, Node, Package};
use super::walk::Walk;
use crate::base::error::{Error, Faults, Result};
use crate::base::work::{Work, lock};
use crate::codec::Compression;
use crate::host::Host;
use crate::host::file_kind::{Unread, is_import_library};
use crate::host::skipped::Skipped;
use std::path::Path;
use std::sync::{Arc, Mutex};

/// A file that may hold device code.
#[derive(Debug)]
pub struct Leaf<'a> {
    /// Its path in the input. It is empty if the input is this file.
    pub name: &'a Path,
    pub address: &'a Address,
    /// About how many bytes of the input it takes, which may be compressed.
    pub stored: u64,
    pub host: &'a Host<'a>,
    pub around: Surroundings<'a>,
    /// Text in it that its installer replaces.
    pub placeholder: Option<&'a Placeholder>,
}

/// What the packages around a file mean for it.
#[derive(Debug, Clone, Copy)]
pub struct Surroundings<'a> {
    /// What a byte of its own package takes in the input.
    pub scale: f64,
    /// The compression of the stream that it lies in directly, if it does.
    pub compression: Option<&'a Compression>,
    pub is_deflated: bool,
    /// Whether a signature outside the file covers it.
    pub is_signed: bool,
    pub is_excluded: bool,
    /// Whether a manifest that cannot be updated covers it.
    pub is_read_only: bool,
}

/// A package whose files have all been shown.
pub struct Scanned<'a> {
    pub package: &'a Package,
    pub listing: &'a Arc<Listing>,
    pub is_read_only: bool,
    /// Whether one of its files could not be read.
    pub has_faults: bool,
    /// What one of its bytes takes in the input.
    pub scale: f64,
}

pub enum Event<'a> {
    File(Leaf<'a>),
    Package(Scanned<'a>),
}

/// The files that a scan did not show.
#[derive(Debug, Default)]
pub struct Unseen {
    pub skipped: Vec<Skipped>,
    pub errors: Vec<Error>,
}

type See<'a> = &'a mut (dyn FnMut(Event) -> Result<()> + Send);

impl Node {
    /// Shows `see` each file that may hold device code, and stops at the first fault. Returns the files that were not
    /// opened.
    pub fn for_each(
        &self,
        work: &Work,
        see: &mut (dyn FnMut(Leaf) -> Result<()> + Send),
    ) -> Result<Vec<Skipped>> {
        let walk = Walk { stops_at_fault: true, may_repeat: false, ..Walk::new(work) };
        let mut see = |event: Event| if let Event::File(leaf) = event { see(leaf) } else { Ok(()) };
        Ok(self.scan(walk, &mut see)?.skipped)
    }

    /// Shows `see` each file, and each package after its files. Excluded files are shown too. An error gets its file's
    /// name.
    pub fn scan(&self, walk: Walk, see: See) -> Result<Unseen> {
        let scan = Scan { walk: Walk { one_at_a_time: true, ..walk }, see: Mutex::new(see) };
        let around = Surroundings {
            scale: 1.0,
            compression: None,
            is_deflated: false,
            is_signed: false,
            is_excluded: false,
            is_read_only: false,
        };
        scan.node(self, None, around)
    }
}

struct Scan<'a> {
    walk: Walk<'a>,
    see: Mutex<See<'a>>,
}

impl Scan<'_> {
    fn node(&self, node: &Node, member: Option<&Member>, around: Surroundings) -> Result<Unseen> {
        let stored = member.map_or(node.len(), |member| member.item.entry.stored);
        let bytes = match node {
            Node::File(bytes) => bytes,
            Node::Package(package) => {
                let scale = around.scale * stored as f64 / node.len().max(1) as f64;
                return self.package(package, Surroundings { scale, ..around });
            }
        };
        let address = &member.map(Member::address).unwrap_or_default();
        let name = &address.path;
        let host = Host::from_map(bytes)?;
        let mut skipped = Vec::from_iter(host.skipped.iter().map(|skipped| skipped.under(name)));
        // It has the name that a static library would, and may have been named in its DLL's place.
        if member.is_none() && host.containers.is_empty() && is_import_library(bytes) {
            skipped.push(Skipped::new("", Unread::ImportLibrary));
        }
        let stored = (stored as f64 * around.scale) as u64;
        let placeholder = member.and_then(Member::placeholder);
        lock(&self.see)(Event::File(Leaf { name, address, stored, host: &host, around, placeholder }))?;
        Ok(Unseen { skipped, errors: Vec::new() })
    }

    fn package(&self, package: &Package, outer: Surroundings) -> Result<Unseen> {
        let walked = package.read(self.walk, |member| {
            let around = Surroundings {
                scale: outer.scale,
                compression: package.properties().compression.as_ref(),
                is_deflated: member.item.entry.is_deflated,
                is_signed: outer.is_signed || package.properties().is_signed || member.is_signed(),
                is_excluded: outer.is_excluded || member.treatment.is_excluded,
                is_read_only: outer.is_read_only || member.treatment.is_read_only,
            };
            member.open(self.walk.work, |content| match content {
                Content::Node(node) => {
                    let Unseen { skipped, errors } = self.node(node, Some(member), around)?;
                    Faults::from_iter(errors).into_result().map(|()| skipped)
                }
                Content::Unread(what) => Ok(vec![Skipped::new(member.path(), what)]),
                Content::Other => Ok(Vec::new()),
            })
        })?;
        let (is_read_only, has_faults) = (walked.is_read_only, !walked.faults.is_empty());
        lock(&self.see)(Event::Package(Scanned {
            package,
            listing: &walked.listing,
            is_read_only,
            has_faults,
            scale: outer.scale,
        }))?;
        let mut skipped = Vec::from_iter(walked.answers.into_values().flatten());
        skipped.extend(
            package.unopened(&walked.listing, &[]).iter().map(|skipped| skipped.under(&package.path)),
        );
        Ok(Unseen { skipped, errors: walked.faults })
    }
}
