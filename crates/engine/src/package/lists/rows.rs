//! A manifest as rows that know their places in its text, so that an edit changes no other byte.

use super::digest::Field;
use crate::base::error::{Result, fail};
use crate::base::sys::os;
use crate::base::text::decode_text;
use crate::package::hash::Algorithm;
use crate::package::limits::{MAX_MANIFEST, MAX_ROWS};
use crate::package::listing::member_name;
use crate::package::splice::{self, Splice};
use std::ops::Range;
use std::path::PathBuf;

/// What a manifest says of one file. A line that says nothing is a row too.
#[derive(Debug, Clone, Default)]
pub struct Row {
    /// All of it: a line with its line break, or an item of a JSON list without its comma.
    pub range: Range<usize>,
    /// As the manifest gives it. It may be absolute, or have `..` in it.
    pub path: Option<PathBuf>,
    pub digests: Vec<Field>,
    pub size: Option<Size>,
}

impl Row {
    /// The name of its file, if the manifest is that of a whole package.
    pub fn member_name(&self) -> Option<PathBuf> {
        Some(member_name(self.path.as_ref()?.as_os_str().as_encoded_bytes()))
    }
}

#[derive(Debug, Clone)]
pub struct Size {
    range: Range<usize>,
    pub value: u64,
}

impl Size {
    pub fn parse(text: &[u8], range: Range<usize>) -> Option<Self> {
        Some(Self { value: str::from_utf8(&text[range.clone()]).ok()?.parse().ok()?, range })
    }
}

/// Rows that follow each other: the lines of a text, or the items of one JSON list.
pub type Table = Vec<Row>;

/// Reads the tables of one kind of manifest. There are none if the text is not of that kind.
pub type Parser = fn(&[u8]) -> Result<Vec<Table>>;

pub enum Edit {
    Keep,
    Remove,
    /// One value for each of the row's digests. Those that are `None` stay.
    Update {
        digests: Vec<Option<Vec<u8>>>,
        size: Option<u64>,
    },
}

impl Edit {
    /// For new content of which only the digest by one `algorithm` is known.
    pub fn with_digest(row: &Row, algorithm: Algorithm, digest: &[u8], size: u64) -> Self {
        let digests = row.digests.iter().map(|field| (field.algorithm == algorithm).then(|| digest.into()));
        Self::Update { digests: digests.collect(), size: Some(size) }
    }
}

#[derive(Debug, Default)]
pub struct List {
    /// A byte-order mark, if there is one.
    mark: Vec<u8>,
    pub text: Vec<u8>,
    pub tables: Vec<Table>,
}

impl List {
    pub fn parse(content: &[u8], parser: Parser) -> Result<Self> {
        check_len(content.len() as u64)?;
        let text = decode_text(content);
        let mark = content.strip_suffix(&text[..]).unwrap_or_default().into();
        Ok(Self { mark, tables: parser(&text)?, text })
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.tables.iter().flatten()
    }

    /// The new content, unless nothing changes.
    pub fn edited(&self, mut edit: impl FnMut(&Row) -> Result<Edit>) -> Result<Option<Vec<u8>>> {
        let mut splices = Vec::new();
        for table in &self.tables {
            let mut items = Vec::new();
            for row in table {
                let edit = edit(row)?;
                items.push((row.range.clone(), matches!(edit, Edit::Remove)));
                let Edit::Update { digests, size } = edit else { continue };
                for (old, new) in row.digests.iter().zip(digests) {
                    splices.extend(new.map(|new| Splice {
                        range: old.range.clone(),
                        text: wrapped_like(&self.text[old.range.clone()], old.spell(&new)),
                    }));
                }
                if let (Some(old), Some(new)) = (&row.size, size) {
                    splices.push(Splice { range: old.range.clone(), text: new.to_string() });
                }
            }
            splices.extend(splice::removals(&items));
        }
        let text = splice::apply(&self.text, splices);
        Ok((text != self.text).then(|| [&self.mark[..], &text].concat()))
    }
}

/// A digest may go on over several lines, and a new one breaks at the same places.
fn wrapped_like(old: &[u8], mut new: String) -> String {
    if old.contains(&b'\n') {
        for (at, &space) in old.iter().enumerate().filter(|(_, byte)| byte.is_ascii_whitespace()) {
            new.insert(at.min(new.len()), space.into());
        }
    }
    new
}

pub fn check_len(len: u64) -> Result<()> {
    if len > MAX_MANIFEST {
        fail!(Limit, "a manifest may have at most {} MiB", MAX_MANIFEST >> 20);
    }
    Ok(())
}

/// A table with one row for each line. `parse` gets the line's place without its line break, and fills the row in.
pub fn lines(text: &[u8], parse: impl Fn(Range<usize>) -> Option<Row>) -> Result<Table> {
    let mut rows = Table::new();
    let mut start = 0;
    while start < text.len() {
        if rows.len() == MAX_ROWS {
            fail!(Limit, "a manifest may have at most {MAX_ROWS} lines");
        }
        let is_break = |byte: &&u8| matches!(byte, b'\r' | b'\n');
        let end = memchr::memchr2(b'\r', b'\n', &text[start..]).map_or(text.len(), |len| start + len);
        let next = end + text[end..].iter().take_while(is_break).count();
        rows.push(Row { range: start..next, ..parse(start..end).unwrap_or_default() });
        start = next;
    }
    Ok(rows)
}

/// A list with one name on each line, as dpkg and conda have.
pub fn names(text: &[u8]) -> Result<Vec<Table>> {
    let row = |line: Range<usize>| Some(Row { path: Some(path_from(&text[line])), ..Row::default() });
    Ok(vec![lines(text, row)?])
}

pub fn path_from(bytes: &[u8]) -> PathBuf {
    os::name_from(bytes).into()
}
