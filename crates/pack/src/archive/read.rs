//! Opens, decodes and checks an archive. `kernpress-loader` parses it, as `docs/archive-format.md` specifies.

use super::set::Set;
use kernpress_base::error::{Context, Result, fail};
use kernpress_base::work::Work;
use kernpress_format::archive::{MAGIC, MAX_CHAIN};
use kernpress_loader::{Archive, Entry};
use std::iter::successors;
use std::sync::{Mutex, PoisonError};

/// Opens `bytes` if they begin as an archive does.
pub fn open(bytes: &[u8]) -> Result<Option<Archive<'_>>> {
    if !bytes.starts_with(&MAGIC) {
        return Ok(None);
    }
    Ok(Some(Archive::open(bytes)?))
}

/// An entry, and where it is stored.
struct Located<'a> {
    entry: Entry<'a>,
    /// The index of the group that holds its content.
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

/// Decodes the `wanted` entries on all threads, where `process` gets each. `visit` gets its results in reading order.
pub fn read_all<'a, T: Send>(
    archive: &Archive<'a>,
    work: &Work,
    wanted: impl Fn(&Entry) -> bool,
    process: impl Fn(&Entry<'a>, Result<Vec<u8>>) -> Result<T> + Sync,
    mut visit: impl FnMut(Entry<'a>, T) -> Result<()> + Send,
) -> Result<()> {
    let mut entries = in_reading_order(archive)?;
    entries.retain(|located| wanted(&located.entry));
    let groups = Vec::from_iter(entries.chunk_by(|a, b| a.group == b.group));
    // A reader holds a group with its ancestors, and one entry. A record that is damaged fails later.
    let weight = |entries: &[Located]| {
        let own = archive.group(entries[0].group).ok();
        let chain = successors(own, |group| archive.group(group.parent.get()).ok()).take(MAX_CHAIN);
        let largest = entries.iter().map(|located| located.entry.size).max().unwrap_or(0);
        largest + chain.map(|group| group.payload_len.get() as usize).sum::<usize>()
    };
    // A reader that is used again still has the parent of the last group, which the next one mostly shares.
    let readers = Mutex::new(Vec::new());
    let idle = || readers.lock().unwrap_or_else(PoisonError::into_inner);
    let read = |index: usize| {
        let mut reader = idle().pop().unwrap_or_else(|| archive.reader());
        let mut results = Vec::new();
        let mut failure = None;
        for Located { entry, .. } in groups[index] {
            work.progress.check()?;
            // Decoding a failed group again for each of its entries would take the square of its size.
            let content = match failure {
                Some(error) => Err(error),
                None => reader.read(entry),
            };
            failure = content.as_ref().err().copied();
            results.push(process(entry, content.at(entry.name))?);
        }
        idle().push(reader);
        Ok(results)
    };
    work.in_order(&Vec::from_iter(groups.iter().map(|group| weight(group))), read, |index, results| {
        groups[index].iter().zip(results).try_for_each(|(located, result)| visit(located.entry, result))
    })
}

/// Checks that the archive in `bytes` gives back exactly the entries of `set`.
pub fn check_against(bytes: &[u8], set: &Set, work: &Work) -> Result<()> {
    let archive = Archive::open(bytes)?;
    let expected = Vec::from_iter(&set.entries);
    if archive.len() != expected.len() {
        fail!(Mismatch, "it has {} entries for {} inputs", archive.len(), expected.len());
    }
    let compare = |entry: &Entry, content: Result<Vec<u8>>| {
        let (key, &number) = expected[entry.index];
        if entry.name != key.name || entry.gpu != key.gpu || content? != *set.read(number)? {
            fail!(Mismatch, "{} differs from its input", entry.name);
        }
        Ok(())
    };
    read_all(&archive, work, |_| true, compare, |_, ()| Ok(()))
}

#[test]
fn the_check_of_a_new_archive_sees_every_difference() {
    use super::choice::Settings;
    use super::set::SetBuilder;
    use super::write::archive;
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
