//! dpkg's `md5sums`. See <https://manpages.debian.org/deb-md5sums.5>.

use super::digest::Field;
use super::rows::{self, Row, Table};
use crate::base::error::Result;
use std::ops::Range;

const SUM_LEN: usize = 32;

/// The sum comes first, then a space, and another or a star.
pub fn parse(text: &[u8]) -> Result<Vec<Table>> {
    let row = |line: Range<usize>| {
        let name = text[line.clone()].get(SUM_LEN..)?.strip_prefix(b" ")?;
        let name = name.strip_prefix(b" ").or(name.strip_prefix(b"*")).unwrap_or(name);
        let digests = vec![Field::hex(text, line.start..line.start + SUM_LEN)?];
        Some(Row { path: Some(rows::path_from(name)), digests, ..Row::default() })
    };
    Ok(vec![rows::lines(text, row)?])
}
