//! Opens, decodes and checks an archive. `kernpress-loader` parses it, as `docs/archive-format.md` specifies.

use super::set::Set;
use kernpress_base::error::{Context, Result, fail};
use kernpress_base::work::Work;
use kernpress_format::archive::MAGIC;
use kernpress_loader::{Archive, Entry};

/// Opens `bytes` if they begin as an archive does.
pub fn open(bytes: &[u8]) -> Result<Option<Archive<'_>>> {
    if !bytes.starts_with(&MAGIC) {
        return Ok(None);
    }
    Ok(Some(Archive::open(bytes)?))
}

/// An entry, and where it is stored.
pub struct Located<'a> {
    /// The entry.
    pub entry: Entry<'a>,
    /// The index of the group that holds its content.
    pub group: u32,
}

/// The entries in an order in which reading them decodes no group twice.
pub fn in_reading_order<'a>(archive: &Archive<'a>) -> Result<Vec<Located<'a>>> {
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

#[test]
fn the_check_of_a_new_archive_sees_every_difference() {
    use super::set::SetBuilder;
    use super::write::{Settings, archive};
    use kernpress_base::error::ErrorKind;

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
