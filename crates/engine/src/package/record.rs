//! A wheel's RECORD: one line of CSV for each member, with its path, hash and size.

use crate::Result;
use crate::error::fail;
use base64::Engine;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::ops::Range;

/// The hash and size fields for `content`.
pub fn fields(content: &[u8]) -> String {
    format!(
        "sha256={},{}",
        base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(content)),
        content.len()
    )
}

/// A line's path, and where its other two fields are. Only a path can need quotes.
fn split(line: &[u8]) -> Option<(Vec<u8>, Range<usize>)> {
    let line = line.trim_ascii_end();
    let comma = memchr::memrchr_iter(b',', line).nth(1)?;
    let path = match line[..comma].strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line[..comma]) {
        [b'"', quoted @ .., b'"'] => String::from_utf8_lossy(quoted).replace("\"\"", "\"").into(),
        bare => bare.into(),
    };
    Some((path, comma + 1..line.len()))
}

/// The hash and size fields of each path.
pub fn parse(text: &[u8]) -> BTreeMap<Vec<u8>, &[u8]> {
    text.split(|&byte| byte == b'\n')
        .filter_map(|line| split(line).map(|(path, fields)| (path, &line[fields])))
        .collect()
}

/// The RECORD with new fields for the members that changed. Every other byte stays.
pub fn update<'a>(text: &[u8], changed: impl Iterator<Item = (&'a str, &'a [u8])>) -> Result<Vec<u8>> {
    let mut changed: BTreeMap<_, _> = changed.map(|(name, content)| (name.as_bytes(), content)).collect();
    let mut updated = Vec::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match split(line).and_then(|(path, old)| Some((changed.remove(&path[..])?, old))) {
            Some((content, old)) => {
                updated.extend([&line[..old.start], fields(content).as_bytes(), &line[old.end..]].concat())
            }
            None => updated.extend(line),
        }
    }
    if let Some(name) = changed.keys().next() {
        fail!(Damaged, "the RECORD does not list {}", name.escape_ascii());
    }
    Ok(updated)
}
