//! A wheel's RECORD: one line of CSV for each member, with its path, hash and size.
//!
//! See <https://packaging.python.org/en/latest/specifications/binary-distribution-format/>.

use crate::base::error::{Result, fail};
use base64::Engine;
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// The hash and size fields for content that arrives in parts.
#[derive(Default)]
pub struct Fields {
    hash: Sha256,
    len: u64,
}

impl Fields {
    pub fn add(&mut self, part: &[u8]) {
        self.hash.update(part);
        self.len += part.len() as u64;
    }

    pub fn finish(self) -> String {
        format!(
            "sha256={},{}",
            base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(self.hash.finalize()),
            self.len
        )
    }
}

/// One line.
struct Row {
    path: Vec<u8>,
    /// Where in the line the hash and the size are.
    fields: Range<usize>,
}

impl Row {
    /// Only a path can need quotes, so the last two commas are the ones between the fields.
    fn parse(line: &[u8]) -> Option<Self> {
        let line = line.trim_ascii_end();
        let comma = memchr::memrchr_iter(b',', line).nth(1)?;
        let path = match &line[..comma] {
            [b'"', quoted @ .., b'"'] => String::from_utf8_lossy(quoted).replace("\"\"", "\"").into(),
            bare => bare.into(),
        };
        Some(Self { path, fields: comma + 1..line.len() })
    }
}

/// The default is that of a zip file that has none.
#[derive(Debug, Default)]
pub struct Record {
    /// Its index among the members.
    pub member: Option<usize>,
    text: Vec<u8>,
    /// The hash and size fields of each path.
    rows: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Record {
    pub fn parse(member: usize, text: &[u8]) -> Self {
        let row = |line: &[u8]| Row::parse(line).map(|row| (row.path, line[row.fields].to_vec()));
        let rows = text.split(|&byte| byte == b'\n').filter_map(row).collect();
        Self { member: Some(member), text: text.into(), rows }
    }

    /// The paths that it gives a hash for.
    pub fn hashed_paths(&self) -> impl Iterator<Item = &[u8]> {
        self.rows.iter().filter(|(_, fields)| fields.starts_with(b"sha")).map(|(path, _)| &path[..])
    }

    /// The fields that a member must have, if they are of the kind that [`Fields`] makes.
    pub fn expected(&self, name: &str) -> Option<&[u8]> {
        self.rows.get(name.as_bytes()).map(Vec::as_slice).filter(|fields| fields.starts_with(b"sha256="))
    }

    /// The text with new fields for the members that `changed`, and without the `removed`. Every other byte stays.
    pub fn updated(
        &self,
        mut changed: BTreeMap<&[u8], String>,
        removed: &BTreeSet<&[u8]>,
    ) -> Result<Vec<u8>> {
        let mut updated = Vec::new();
        for line in self.text.split_inclusive(|&byte| byte == b'\n') {
            let row = Row::parse(line);
            if row.as_ref().is_some_and(|row| removed.contains(&row.path[..])) {
                continue;
            }
            if let Some(Row { path, fields: old }) = row
                && let Some(fields) = changed.remove(&path[..])
            {
                updated.extend([&line[..old.start], fields.as_bytes(), &line[old.end..]].concat());
            } else {
                updated.extend(line);
            }
        }
        if let Some(name) = changed.keys().next() {
            fail!(Damaged, "the RECORD does not list {}", name.escape_ascii());
        }
        Ok(updated)
    }
}
