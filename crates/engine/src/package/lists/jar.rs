//! A JAR file's manifest. It has a section for each file, and a line that is too long goes on after a space.
//!
//! See <https://docs.oracle.com/en/java/javase/21/docs/specs/jar/jar.html>.

use super::digest::{Alphabet, Field};
use super::rows::{self, Row, Table};
use crate::base::error::Result;
use std::ops::Range;

fn unwrapped(text: &[u8]) -> Vec<u8> {
    let lines = text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines
        .enumerate()
        .flat_map(|(number, line)| if number > 0 && !line.is_empty() { &line[1..] } else { line })
        .copied()
        .collect()
}

fn add_header(section: &mut Row, text: &[u8], header: Range<usize>) -> Option<()> {
    let colon = header.start + memchr::memchr(b':', &text[header.clone()])?;
    let (name, value) = (&text[header.start..colon], (colon + 2).min(header.end)..header.end);
    let content = unwrapped(&text[value.clone()]);
    if name == b"Name" {
        section.path = Some(rows::path_from(&content));
    } else if name.ends_with(b"-Digest") {
        let digits = content.split(|&byte| byte == b'=').next()?;
        let len = text[value.clone()].split(|&byte| byte == b'=').next()?.trim_ascii_end().len();
        let mut field = Field::base64(digits, 0..digits.len(), Alphabet::Standard)?;
        field.range = value.start..value.start + len;
        section.digests.push(field);
    }
    Some(())
}

pub fn parse(text: &[u8]) -> Result<Vec<Table>> {
    if !text.starts_with(b"Manifest-Version:") {
        return Ok(Vec::new());
    }
    let lines = rows::lines(text, |_| None)?;
    let mut sections = vec![Row::default()];
    for header in lines.chunk_by(|_, next| text[next.range.start] == b' ') {
        let range = header[0].range.start..header[header.len() - 1].range.end;
        if text[range.clone()].starts_with(b"Name:") {
            sections.push(Row { range: range.clone(), ..Row::default() });
        }
        let last = sections.len() - 1;
        sections[last].range.end = range.end;
        add_header(&mut sections[last], text, range);
    }
    Ok(vec![sections])
}
