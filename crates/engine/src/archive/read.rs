//! Opens, decodes and checks an archive. `kernpress-loader` parses it, as `docs/archive-format.md` specifies.

use super::set::Set;
use crate::base::error::{Context, Error, ErrorKind, Faults, Result, fail};
use crate::base::work::Work;
#[cfg(feature = "full")]
use crate::device::hip;
#[cfg(feature = "full")]
use crate::package::Node;
use kernpress_format::archive::MAGIC;
use kernpress_loader::{Archive, Entry};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

impl From<kernpress_loader::Error> for Error {
    fn from(error: kernpress_loader::Error) -> Self {
        use kernpress_loader::Error::*;
        match error {
            Damaged => Self::new(ErrorKind::Damaged, "the archive is cut short or fails a checksum"),
            Unsupported => Self::new(ErrorKind::Unsupported, error),
            OutOfMemory => Self::new(ErrorKind::Io, error),
            _ => Self::new(ErrorKind::Request, error),
        }
    }
}

/// Opens `bytes` if they begin as an archive does.
pub fn open(bytes: &[u8]) -> Result<Option<Archive<'_>>> {
    if !bytes.starts_with(&MAGIC) {
        return Ok(None);
    }
    Ok(Some(Archive::open(bytes)?))
}

/// Opens `node` if it is a file that begins as an archive does.
#[cfg(feature = "full")]
pub fn open_node(node: &Node) -> Result<Option<Archive<'_>>> {
    if let Node::File(map) = node { open(map) } else { Ok(None) }
}

/// An entry, and the index of the group that holds its content.
struct Located<'a> {
    entry: Entry<'a>,
    group: u32,
}

/// The entries in an order in which reading them decodes no group twice.
fn in_reading_order<'a>(archive: &Archive<'a>) -> Result<Vec<Located<'a>>> {
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        let (entry, record) = archive.record(index).at(format_args!("entry {index}"))?;
        entries.push(Located { entry, group: record.group.get() });
    }
    // A loader searches the index by halves, so it would miss some of these entries.
    if !entries.is_sorted_by(|a, b| (a.entry.name, a.entry.gpu) < (b.entry.name, b.entry.gpu)) {
        fail!(Damaged, "the index is out of order");
    }
    entries.sort_by_cached_key(|located| archive.reading_key(&located.entry));
    Ok(entries)
}

/// Decodes the `wanted` entries.
pub fn read_all<'a>(
    archive: &Archive<'a>,
    work: &Work,
    wanted: impl Fn(&Entry) -> bool,
    mut visit: impl FnMut(Entry<'a>, Vec<u8>) -> Result<()>,
) -> Result<()> {
    let mut reader = archive.reader();
    for Located { entry, .. } in in_reading_order(archive)? {
        if wanted(&entry) {
            work.progress.check()?;
            visit(entry, reader.read(&entry).at(entry.name)?)?;
        }
    }
    Ok(())
}

/// Checks that the archive in `bytes` gives back exactly the entries of `set`.
pub fn check_against(bytes: &[u8], set: &Set, work: &Work) -> Result<()> {
    let archive = Archive::open(bytes)?;
    let expected = Vec::from_iter(&set.entries);
    if archive.len() != expected.len() {
        fail!(Mismatch, "it has {} entries for {} inputs", archive.len(), expected.len());
    }
    let compare = |entry: Entry, content: Vec<u8>| {
        let (key, &number) = expected[entry.index];
        if entry.name != key.name || entry.gpu != key.gpu || content != *set.read(number)? {
            fail!(Mismatch, "{} differs from its input", entry.name);
        }
        Ok(())
    };
    read_all(&archive, work, |_| true, compare)
}

/// The hash of each entry by its name and GPU. It is `None` for an entry that does not decode.
type Digests<'a> = BTreeMap<(&'a str, &'a str), Option<[u8; 8]>>;

#[cfg(feature = "full")]
fn digests<'a>(archive: &Archive<'a>, work: &Work, faults: &mut Faults) -> Result<Digests<'a>> {
    let mut reader = archive.reader();
    let mut digests = Digests::new();
    let mut failed_groups = BTreeMap::new();
    for Located { entry, group } in in_reading_order(archive)? {
        work.progress.check()?;
        // Decoding a failed group again for each of its entries would take the square of its size.
        let content = match failed_groups.get(&group) {
            Some(&error) => Err(error),
            None => reader.read(&entry),
        };
        if let Err(error) = content {
            failed_groups.insert(group, error);
        }
        let content = faults.note(content.at(entry.name))?;
        digests.insert((entry.name, entry.gpu), content.map(|content| hip::hash([content])));
    }
    Ok(digests)
}

/// Decodes everything, and reports each fault. With an `original`, that must hold the same entries.
#[cfg(feature = "full")]
pub fn verify(archive: &Archive, original: Option<(Archive, &Path)>, work: &Work) -> Result<()> {
    let mut faults = Faults::default();
    let ours = digests(archive, work, &mut faults)?;
    if let Some((original, path)) = original {
        let mut their_faults = Faults::default();
        let theirs = digests(&original, work, &mut their_faults).in_file(path)?;
        faults.note(their_faults.into_result().in_file(path))?;
        for key @ (name, gpu) in BTreeSet::from_iter(ours.keys().chain(theirs.keys())) {
            let what = match (ours.get(key), theirs.get(key)) {
                (Some(Some(a)), Some(Some(b))) if a != b => "differs from the original's",
                (Some(_), Some(_)) => continue,
                (Some(_), None) => "is not in the original",
                (None, _) => "is missing",
            };
            let entry = format!("{name} {gpu}");
            faults.add(Error::new(ErrorKind::Mismatch, format_args!("{} {what}", entry.trim_end())));
        }
    }
    faults.into_result()
}

#[test]
fn the_check_of_a_new_archive_sees_every_difference() {
    use super::set::SetBuilder;
    use super::write::{Settings, archive};

    let set_of = |entries: &[[&str; 3]]| {
        let mut builder = SetBuilder::default();
        for &[name, gpu, content] in entries {
            builder.add(name, gpu.into(), content.as_bytes(), None).unwrap();
        }
        builder.finish()
    };
    let work = Work::default();
    let set = set_of(&[["a", "gfx90a", "one"]]);
    let bytes = archive(&set, &Settings { level: Default::default(), threshold: 0, work: &work }).unwrap();
    check_against(&bytes, &set, &work).unwrap();
    for other in [
        set_of(&[["b", "gfx90a", "one"]]),
        set_of(&[["a", "gfx942", "one"]]),
        set_of(&[["a", "gfx90a", "two"]]),
        set_of(&[["a", "gfx90a", "one"], ["b", "", "lost"]]),
        set_of(&[]),
    ] {
        assert_eq!(check_against(&bytes, &other, &work).unwrap_err().kind(), ErrorKind::Mismatch);
    }
}
