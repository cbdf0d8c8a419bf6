//! Where the bytes of kernpress's own archive go.

use super::rows::{Row, RowKind};
use crate::base::error::Result;
use kernpress_loader::Archive;
use std::collections::BTreeMap;

/// A row for each GPU and each kind of untagged entry. A group is shared out by plain size.
pub fn rows(archive: &Archive, file_len: u64) -> Result<Vec<Row>> {
    let mut plain_by_group = BTreeMap::<u32, u64>::new();
    for index in 0..archive.len() {
        let (entry, record) = archive.record(index)?;
        *plain_by_group.entry(record.group.get()).or_default() += entry.size as u64;
    }
    let mut rows = BTreeMap::new();
    let mut left = file_len;
    for index in 0..archive.len() {
        let (entry, record) = archive.record(index)?;
        let name = if entry.gpu.is_empty() {
            format!("{:?}", entry.kind).to_lowercase()
        } else {
            entry.gpu.escape_debug().to_string()
        };
        let group = record.group.get();
        let group_stored = u64::from(archive.group(group)?.stored_len.get());
        let plain = entry.size as u64;
        let stored = (plain * group_stored / plain_by_group[&group].max(1)).min(left);
        left -= stored;
        let row = rows.entry(name).or_insert_with_key(|name| Row::new(RowKind::Device, name, 0));
        row.count += 1;
        row.stored += stored;
        row.plain += plain;
    }
    Ok(rows.into_values().chain([Row::new(RowKind::Overhead, "index", left)]).collect())
}
