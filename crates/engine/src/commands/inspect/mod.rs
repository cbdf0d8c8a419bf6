//! `inspect`: where the bytes of a file, package or folder go.

mod archive;
mod demangle;
mod kernels;

pub use kernels::Kernel;

use crate::archive::read;
use crate::base::error::{Context, Error, Result, lossy};
use crate::base::work::Work;
use crate::device::container::{Container, share};
use crate::host::Host;
use crate::host::skipped::Skipped;
use crate::package::{Node, Passed};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const OVERHEAD: &str = "headers and padding";

/// The choices for [`inspect`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct InspectOptions {
    /// Also list the kernels, for which all code is decompressed.
    pub kernels: bool,
    /// Threads and cancellation.
    pub work: Work,
}

/// What the bytes of a [`Row`] are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RowKind {
    /// Code for one GPU target.
    Device,
    /// The containers' headers, tables and padding.
    Overhead,
    /// Everything else in the file.
    Host,
}

/// One share of a file.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Row {
    /// What the bytes are.
    pub kind: RowKind,
    /// The GPU target, or a description.
    pub name: String,
    /// How many code objects there are.
    pub count: u64,
    /// The bytes in the file. A compressed bundle is shared out in proportion to the plain sizes.
    pub stored: u64,
    /// The bytes once decompressed.
    pub plain: u64,
}

impl Row {
    pub(crate) fn new(kind: RowKind, name: &str, bytes: u64) -> Self {
        Self { kind, name: name.into(), count: 0, stored: bytes, plain: bytes }
    }
}

/// Where the bytes of a file, package or folder go.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The input, or for one of `files` its path in there.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// Its size, which the rows' stored bytes add up to.
    pub bytes: u64,
    /// How many containers there are of each form, such as `plain bundle` or `zstd bundle v2`.
    pub containers: BTreeMap<String, u64>,
    /// Whether it is a file of nothing but device code.
    pub loose: bool,
    /// One row for each GPU target, then the rest.
    pub rows: Vec<Row>,
    /// In a package or folder, each file that has device code.
    pub files: Vec<Inspection>,
    /// In a package or folder, each file that could not be read. It counts toward the other files.
    pub errors: Vec<Error>,
    /// The files that may hold device code and were not opened. They count toward the other files too.
    pub skipped: Vec<Skipped>,
    /// The kernels of a file, if they were asked for. A package's or folder's are in its `files`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<Kernel>,
}

/// Accounts for every byte. Unless kernels are asked for, only headers and entry tables are decoded.
pub fn inspect(path: impl AsRef<Path>, options: &InspectOptions) -> Result<Inspection> {
    let path = path.as_ref();
    let inspection = run(&Node::open(path, &options.work)?, options).in_file(path)?;
    let errors = inspection.errors.into_iter().map(|error| error.in_file(path));
    Ok(Inspection { path: path.into(), errors: errors.collect(), ..inspection })
}

fn run(node: &Node, options: &InspectOptions) -> Result<Inspection> {
    let mut whole = Inspection { bytes: node.len()?, ..Inspection::default() };
    if let Some(archive) = read::open_node(node)? {
        return Ok(Inspection {
            rows: archive::rows(&archive, whole.bytes)?,
            containers: [("archive".into(), 1)].into(),
            ..whole
        });
    }
    let Passed { skipped, errors } = node.for_each_sound(&options.work, &mut |leaf| {
        if leaf.name == "" || !leaf.host.containers.is_empty() {
            let kernels = if options.kernels { kernels::list(leaf.host, &options.work)? } else { Vec::new() };
            whole.files.push(Inspection { path: leaf.name.into(), kernels, ..file(leaf.host, leaf.stored) });
        }
        Ok(())
    })?;
    if let Node::File(_) = node {
        return Ok(Inspection { skipped, ..whole.files.remove(0) });
    }
    whole.skipped = skipped;
    whole.errors = errors;
    let rest = whole.bytes.saturating_sub(whole.files.iter().map(|file| file.bytes).sum());
    let others = Row::new(RowKind::Host, "other files", rest);
    whole.rows = merge(whole.files.iter().flat_map(|file| file.rows.clone()).chain([others]));
    for (form, count) in whole.files.iter().flat_map(|file| &file.containers) {
        *whole.containers.entry(form.clone()).or_default() += count;
    }
    Ok(whole)
}

/// The inspection of a file that takes `stored` bytes. In a package, each row is scaled to fit those.
fn file(host: &Host, stored: u64) -> Inspection {
    let mut rows = Vec::new();
    let mut containers = BTreeMap::new();
    let mut host_len = host.data.len();
    for container in &host.containers {
        *containers.entry(form(&**container)).or_default() += 1;
        host_len = host_len.saturating_sub(container.stored().len());
        rows.extend(container_rows(&**container));
    }
    // The gaps in other regions may be the host's own data.
    for region in host.regions.iter().filter(|region| region.family.can_shrink()) {
        let used: usize = host.containers_of(region).iter().map(|container| container.stored().len()).sum();
        let padding = region.range.len() - used;
        host_len = host_len.saturating_sub(padding);
        rows.push(Row::new(RowKind::Overhead, OVERHEAD, padding as u64));
    }
    let mut rows = merge(rows);
    let mut left = stored;
    for row in &mut rows {
        row.stored = (share(row.stored as usize, host.data.len(), stored as usize) as u64).min(left);
        left -= row.stored;
    }
    rows.push(Row { plain: host_len as u64, ..Row::new(RowKind::Host, "host code and data", left) });
    Inspection {
        bytes: stored,
        containers,
        loose: host.is_bare(),
        rows: merge(rows),
        ..Inspection::default()
    }
}

/// How a container is stored, and where if that is why it cannot shrink.
fn form(container: &dyn Container) -> String {
    let place = container.place();
    if place.family.can_shrink() || place.section.is_empty() {
        container.form()
    } else {
        format!("{} in {}", container.form(), place.section)
    }
}

/// A row for each image, and one for the bytes that are left. Images may overlap, so no share is taken to
/// be more than those.
fn container_rows(container: &dyn Container) -> Vec<Row> {
    let mut overhead = Row::new(RowKind::Overhead, OVERHEAD, container.stored().len() as u64);
    overhead.plain = container.plain_len() as u64;
    let mut rows = Vec::new();
    for image in container.images().into_iter().filter(|image| image.len > 0) {
        let stored = overhead.stored.min(image.stored_share as u64);
        let plain = overhead.plain.min(image.plain_share as u64);
        overhead.stored -= stored;
        overhead.plain -= plain;
        rows.push(Row { kind: RowKind::Device, name: image.label(), count: 1, stored, plain });
    }
    rows.push(overhead);
    rows
}

/// Adds up the rows of each name, and drops the empty ones.
fn merge(rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    let mut merged = BTreeMap::new();
    for row in rows.into_iter().filter(|row| row.count + row.stored + row.plain > 0) {
        let order = (row.kind as u8, row.name.clone());
        let sum = merged.entry(order).or_insert_with(|| Row::new(row.kind, &row.name, 0));
        sum.count += row.count;
        sum.stored += row.stored;
        sum.plain += row.plain;
    }
    merged.into_values().collect()
}
