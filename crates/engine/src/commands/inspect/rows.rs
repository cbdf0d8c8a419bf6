//! The rows of one file, and what each costs in the package that holds it.

use crate::base::error::Result;
use crate::codec::deflated_share;
use crate::device::container::Container;
use crate::device::image::Packing;
use crate::host::Host;
use crate::host::parts::Owner;
use kernpress_format::target::Target;
use std::collections::BTreeMap;

pub const SYMBOLS_ROW: &str = "host symbols (strip)";
const OVERHEAD: &str = "headers and padding";
/// What deflates to more than this share of its size gains nothing from a better codec either.
const INCOMPRESSIBLE: f64 = 0.95;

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
    /// The bytes in the file, or about those in a package. A compressed bundle is shared out in proportion to the plain sizes.
    pub stored: u64,
    /// The bytes once decompressed.
    pub plain: u64,
    /// Whether it is PTX, which a driver must still compile.
    pub ptx: bool,
}

impl Row {
    pub(crate) fn new(kind: RowKind, name: &str, bytes: u64) -> Self {
        Self { kind, name: name.into(), count: 0, stored: bytes, plain: bytes, ptx: false }
    }
}

/// The rows of a file as it is once installed, and the bytes that stand for each.
pub struct Rows<'a> {
    pub list: Vec<Row>,
    parts: BTreeMap<String, Vec<&'a [u8]>>,
}

/// What an installed byte of each row takes in the package at hand, by the row's name.
pub type Prices = BTreeMap<String, f64>;

impl<'a> Rows<'a> {
    pub fn of(host: &'a Host) -> Result<Self> {
        let mut rows = Self { list: Vec::new(), parts: BTreeMap::new() };
        host.containers.iter().for_each(|container| rows.add_container(host, container));
        for (owner, part) in host.parts()? {
            let (kind, name) = match owner {
                Owner::Container => continue,
                Owner::Padding => (RowKind::Overhead, OVERHEAD),
                Owner::Code => (RowKind::Host, "host code"),
                Owner::Data => (RowKind::Host, "host data"),
                Owner::Symbols => (RowKind::Host, SYMBOLS_ROW),
            };
            rows.list.push(Row::new(kind, name, part.len() as u64));
            rows.parts.entry(name.into()).or_default().push(part);
        }
        rows.list = merge(rows.list);
        Ok(rows)
    }

    /// Adds a row for each image, and one for the bytes that are left. Images may overlap, so no share is taken to
    /// be more than those.
    fn add_container(&mut self, host: &'a Host, container: &'a Container) {
        let mut overhead = Row::new(RowKind::Overhead, OVERHEAD, container.stored().len() as u64);
        overhead.plain = container.plain_len() as u64;
        let mut held = Vec::new();
        let images = container.images().into_iter().zip(container.holders());
        for (image, holder) in images.filter(|(image, _)| image.len > 0) {
            let stored = overhead.stored.min(image.stored_share as u64);
            let plain = overhead.plain.min(image.plain_share as u64);
            overhead.stored -= stored;
            overhead.plain -= plain;
            let ptx = image.target.as_ref().is_some_and(|target| target.is_ptx());
            self.list.push(Row { kind: RowKind::Device, name: image.label(), count: 1, stored, plain, ptx });
            // Any part of a shared frame stands for the image's share of it.
            self.parts.entry(image.label()).or_default().push(&holder[..holder.len().min(stored as usize)]);
            if image.storage.packing != Packing::Bundle {
                held.push(host.range_of(holder));
            }
        }
        let whole = host.range_of(container.stored());
        held.sort_by_key(|range| range.start);
        held.push(whole.end..whole.end);
        let mut start = whole.start;
        for range in held {
            let gap = &host.data[start..range.start.max(start)];
            self.parts
                .entry(OVERHEAD.into())
                .or_default()
                .push(&gap[..gap.len().min(overhead.stored as usize)]);
            start = start.max(range.end);
        }
        self.list.push(overhead);
    }

    /// The price of each row, by its name, in a file that takes `stored` bytes in its package.
    pub fn prices(&self, stored: u64) -> Prices {
        let len: u64 = self.list.iter().map(|row| row.stored).sum();
        let deflated = |row: &Row| match self.list.len() {
            1 => stored as f64 / len as f64,
            _ => deflated_share(&self.parts[&row.name]).min(1.0),
        };
        let shares = Vec::from_iter(self.list.iter().map(|row| (row, deflated(row))));
        let sum = |is_dense: bool| -> f64 {
            let own = shares.iter().filter(|(_, share)| (*share > INCOMPRESSIBLE) == is_dense);
            own.map(|(row, share)| row.stored as f64 * share).sum()
        };
        let (dense, loose) = (sum(true), sum(false));
        // The package's codec may do better than deflate, but only on what compresses at all.
        let all_alike = stored as f64 / (dense + loose).max(1.0);
        let (dense_scale, loose_scale) = if loose > dense / 4.0 && stored as f64 > dense + loose / 4.0 {
            (1.0, (stored as f64 - dense) / loose)
        } else {
            (all_alike, all_alike)
        };
        let price = |deflated: f64| {
            let scale = if deflated > INCOMPRESSIBLE { dense_scale } else { loose_scale };
            deflated * scale
        };
        shares.iter().map(|&(row, deflated)| (row.name.clone(), price(deflated))).collect()
    }

    /// The rows with what each takes of the file's `stored` bytes in its package.
    pub fn priced(&self, stored: u64, prices: &Prices) -> Vec<Row> {
        let mut rows = self.list.clone();
        let mut left = stored;
        for row in &mut rows {
            row.stored = ((row.stored as f64 * prices[&row.name]) as u64).min(left);
            left -= row.stored;
        }
        // Rounding leaves a few bytes.
        if let Some(largest) = rows.iter_mut().max_by_key(|row| row.stored) {
            largest.stored += left;
        }
        rows
    }
}

/// Adds up the rows of each name, and drops the empty ones. GPUs sort by number, and machine code comes before PTX.
pub fn merge(rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    let mut merged = BTreeMap::new();
    for row in rows.into_iter().filter(|row| row.count + row.stored + row.plain > 0) {
        let order =
            (row.kind as u8, row.ptx, Target::split(&row.name).map(|gpu| gpu.sort_key()), row.name.clone());
        let sum =
            merged.entry(order).or_insert_with(|| Row { ptx: row.ptx, ..Row::new(row.kind, &row.name, 0) });
        sum.count += row.count;
        sum.stored += row.stored;
        sum.plain += row.plain;
    }
    merged.into_values().collect()
}
