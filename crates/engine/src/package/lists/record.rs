//! pip's RECORD, in a wheel or beside installed files: one line of CSV for each file, with its path, hash and size.
//!
//! See <https://packaging.python.org/en/latest/specifications/recording-installed-packages/>. Real tools also write
//! the hash in hexadecimal or with padding, leave either field empty, quote every field, and use backslashes.

use super::digest::{Alphabet, Field};
use super::rows::{self, Row, Size, Table};
use crate::base::error::Result;
use crate::package::hash::Algorithm;
use std::ops::Range;

const ALGORITHMS: [(&str, Algorithm); 5] = [
    ("md5", Algorithm::Md5),
    ("sha1", Algorithm::Sha1),
    ("sha256", Algorithm::Sha256),
    ("sha384", Algorithm::Sha384),
    ("sha512", Algorithm::Sha512),
];

pub fn parse(text: &[u8]) -> Result<Vec<Table>> {
    Ok(vec![rows::lines(text, |line| row(text, line))?])
}

/// A field without the white space and the quotes around it.
fn bare(text: &[u8], field: Range<usize>) -> Range<usize> {
    let is_around = |byte: &&u8| byte.is_ascii_whitespace() || **byte == b'"';
    let start = field.start + text[field.clone()].iter().take_while(is_around).count();
    start..field.end - text[start..field.end].iter().rev().take_while(is_around).count()
}

fn row(text: &[u8], line: Range<usize>) -> Option<Row> {
    // Some tools do not quote a path that has commas, so the other two fields are found from the end.
    let mut commas = memchr::memrchr_iter(b',', &text[line.clone()]).map(|at| line.start + at);
    let (second, first) = (commas.next()?, commas.next()?);
    let mut path = match &text[line.start..first] {
        [b'"', quoted @ .., b'"'] => String::from_utf8_lossy(quoted).replace("\"\"", "\"").into(),
        unquoted => unquoted.to_vec(),
    };
    path.iter_mut().filter(|byte| **byte == b'\\').for_each(|byte| *byte = b'/');
    Some(Row {
        path: Some(rows::path_from(&path)),
        digests: Vec::from_iter(digest(text, bare(text, first + 1..second))),
        size: Size::parse(text, bare(text, second + 1..line.end)),
        ..Row::default()
    })
}

fn digest(text: &[u8], field: Range<usize>) -> Option<Field> {
    let equals = field.start + memchr::memchr(b'=', &text[field.clone()])?;
    let is_named = |(name, _): &&(&str, _)| name.as_bytes().eq_ignore_ascii_case(&text[field.start..equals]);
    let algorithm = ALGORITHMS.iter().find(is_named).map(|&(_, algorithm)| algorithm);
    let padding = text[equals + 1..field.end].iter().rev().take_while(|&&byte| byte == b'=').count();
    let digits = equals + 1..field.end - padding;
    let readings = [Field::hex(text, digits.clone()), Field::base64(text, digits, Alphabet::UrlSafe)];
    let known = readings.into_iter().flatten().find(|own| Some(own.algorithm) == algorithm);
    Some(known.unwrap_or_else(|| Field::unknown(field)))
}
