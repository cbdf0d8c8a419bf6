//! A wheel's software bill of materials. Its digests are found by their values alone.
//!
//! An SBOM may be CycloneDX or SPDX, in JSON, XML or tags, and need not name a file by its path.
//! See <https://peps.python.org/pep-0770/>.

use super::digest::Field;
use super::rows::{Row, Table};
use super::search;
use crate::base::error::Result;
use crate::package::limits::MAX_ROWS;

const FORMATS: [&str; 4] = ["cyclonedx", "spdxversion", "spdx.org", "\"components\""];
/// SPDX's verification code is a digest of digests, and CycloneDX may hold a signature. Neither is updated here.
const SEALS: [&str; 3] = ["verificationcode", "\"signature\"", "xmldsig"];

fn digests(text: &[u8]) -> Vec<Table> {
    let row = |field: Field| Row { range: field.range.clone(), digests: vec![field], ..Row::default() };
    let rows = Table::from_iter(search::fields(text).take(MAX_ROWS + 1).map(row));
    if rows.len() > MAX_ROWS { Vec::new() } else { vec![rows] }
}

pub fn parse(text: &[u8]) -> Result<Vec<Table>> {
    let lower = text.to_ascii_lowercase();
    let has = |word: &&str| memchr::memmem::find(&lower, word.as_bytes()).is_some();
    Ok(if FORMATS.iter().any(has) && !SEALS.iter().any(has) { digests(text) } else { Vec::new() })
}
