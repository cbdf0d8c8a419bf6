//! `inspect`: where the bytes of a file go.

use crate::Result;
use crate::error::{Context, lossy};
use crate::hip::Bundle;
use crate::host::Host;
use crate::pack::unpack;
use crate::sys::map::Mapped;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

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

/// Where the bytes of one file go.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// The size of the file, which the rows' stored bytes add up to.
    pub bytes: u64,
    /// How many containers there are of each form, such as `plain bundle` or `zstd bundle v2`.
    pub containers: BTreeMap<String, u64>,
    /// One row for each GPU target, then the rest.
    pub rows: Vec<Row>,
}

/// Accounts for every byte of a file. Only headers and entry tables are read.
pub fn inspect(path: impl AsRef<Path>) -> Result<Inspection> {
    let path = path.as_ref();
    let map = Mapped::open(path)?;
    if let Some(archive) = unpack::open(&map).in_file(path)? {
        let rows = unpack::rows(&archive, map.len() as u64).in_file(path)?;
        return Ok(Inspection {
            path: path.into(),
            bytes: map.len() as u64,
            containers: [("archive".into(), 1)].into(),
            rows,
        });
    }
    let host = Host::from_map(&map).in_file(path)?;
    let row = |kind, name: &str, bytes: usize| Row::new(kind, name, bytes as u64);
    let mut overhead = row(RowKind::Overhead, "headers and padding", host.region.len());
    let (mut devices, mut containers) = (BTreeMap::new(), BTreeMap::new());
    for bundle in &host.bundles {
        *containers.entry(form(bundle)).or_default() += 1;
        overhead.plain = overhead.plain - bundle.stored.len() as u64 + bundle.plain_len() as u64;
        let mut seen = BTreeSet::new();
        for (entry, target) in bundle.entries().filter(|(entry, _)| !entry.range.is_empty()) {
            let name = target.map_or_else(|| entry.id.clone(), |target| target.to_string());
            let device = devices.entry(name).or_insert_with_key(|name| row(RowKind::Device, name, 0));
            device.count += 1;
            // Content that entries share counts toward the first of them.
            if seen.insert(entry.range.start) {
                let plain = entry.range.len() as u64;
                let stored =
                    (u128::from(plain) * bundle.stored.len() as u128 / bundle.plain_len() as u128) as u64;
                (device.stored, device.plain) = (device.stored + stored, device.plain + plain);
                (overhead.stored, overhead.plain) = (overhead.stored - stored, overhead.plain - plain);
            }
        }
    }
    let rest = [overhead, row(RowKind::Host, "host code and data", map.len() - host.region.len())];
    let rows =
        devices.into_values().chain(rest.into_iter().filter(|row| row.stored + row.plain > 0)).collect();
    Ok(Inspection { path: path.into(), bytes: map.len() as u64, containers, rows })
}

fn form(bundle: &Bundle) -> String {
    match bundle.packed {
        Some(packed) => {
            format!("{:?} bundle {:?}", packed.header.method, packed.header.version).to_lowercase()
        }
        None => "plain bundle".into(),
    }
}
