//! Lays the archive out as `docs/archive-format.md` specifies.

use super::batches;
use super::choice::{self, Chosen, Settings};
use super::payload::Encoded;
use super::set::{Key, Set};
use kernpress_base::codec::Level;
use kernpress_base::error::{Result, fail};
use kernpress_format::archive::{self as wire, NO_PARENT, record_check};
use zerocopy::IntoBytes;

/// The bytes of an archive that holds `set`.
pub fn archive(set: &Set, settings: &Settings) -> Result<Vec<u8>> {
    archive_in_batches(set, settings, batches::BUDGET)
}

fn archive_in_batches(set: &Set, settings: &Settings, batch_budget: usize) -> Result<Vec<u8>> {
    let work = settings.work;
    let mut layout =
        Layout { groups: Vec::new(), data: Vec::new(), places: vec![Place::default(); set.contents.len()] };
    work.progress.start(set.contents.iter().map(|content| content.len).sum());
    for batch in batches::divide(set, batch_budget, settings.level >= Level::BEST, work)? {
        for (class, contents) in choice::classify(set, &batch, settings)? {
            layout.add_groups(choice::choose(set, class, contents, settings)?);
        }
    }
    layout.finish(set)
}

/// Where a content is stored.
#[derive(Clone, Copy, Default)]
struct Place {
    group: u32,
    index_in_group: u16,
}

/// The groups so far.
struct Layout {
    /// Until `finish`, their offsets count from the start of `data`, and they have no check.
    groups: Vec<wire::Group>,
    data: Vec<u8>,
    /// One for each content of the set.
    places: Vec<Place>,
}

impl Layout {
    /// Adds the groups of one class.
    fn add_groups(&mut self, Chosen { contents, groups, encoded }: Chosen) {
        let first = self.groups.len();
        for (group, Encoded { codec, data }) in groups.iter().zip(encoded) {
            for (index_in_group, &index) in group.contents.iter().enumerate() {
                self.places[contents[index].number] =
                    Place { group: self.groups.len() as u32, index_in_group: index_in_group as u16 };
            }
            self.groups.push(wire::Group {
                offset: (self.data.len() as u64).into(),
                stored_len: (data.len() as u32).into(),
                payload_len: (group.payload_len(&contents) as u32).into(),
                contents: (group.contents.len() as u32).into(),
                parent: group.parent.map_or(NO_PARENT, |parent| (first + parent) as u32).into(),
                codec,
                transform: contents[group.contents[0]].transform as u8,
                data_check: wire::data_check(&data),
                ..Default::default()
            });
            self.data.extend(data);
        }
    }

    /// The record of each entry. Their texts are appended to `names`.
    fn entries(&self, set: &Set, names: &mut Vec<u8>) -> Vec<wire::Entry> {
        let mut entries = Vec::new();
        for (index, (Key { name, gpu }, &number)) in (0..).zip(&set.entries) {
            let text = if gpu.is_empty() { format!("{name}\0") } else { format!("{name}\0{gpu}\0") };
            // `SetBuilder::add` has checked that the lengths fit.
            let mut entry = wire::Entry {
                name_at: (names.len() as u32).into(),
                name_len: (name.len() as u16).into(),
                gpu_len: gpu.len() as u8,
                kind: set.contents[number].kind as u8,
                group: self.places[number].group.into(),
                position: self.places[number].index_in_group.into(),
                size: (set.contents[number].len as u32).into(),
                ..Default::default()
            };
            entry.check = record_check(&entry, index, text.as_bytes());
            entries.push(entry);
            names.extend(text.bytes());
        }
        entries
    }

    fn finish(mut self, set: &Set) -> Result<Vec<u8>> {
        let mut names = Vec::new();
        let entries = self.entries(set, &mut names);
        let Ok(names_len) = u32::try_from(names.len()) else {
            fail!(Limit, "the names come to more than 4 GiB")
        };
        let data_start =
            size_of::<wire::Header>() + self.groups.as_bytes().len() + entries.as_bytes().len() + names.len();
        for (index, group) in (0..).zip(&mut self.groups) {
            group.offset += data_start as u64;
            group.check = record_check(group, index, &[]);
        }
        let mut header = wire::Header {
            magic: wire::MAGIC,
            version: wire::VERSION.into(),
            len: ((data_start + self.data.len()) as u64).into(),
            groups: (self.groups.len() as u32).into(),
            entries: (entries.len() as u32).into(),
            names_len: names_len.into(),
            ..Default::default()
        };
        header.check = record_check(&header, 0, &[]);
        // The index goes in ahead of the data, which is then not held twice.
        let index = [header.as_bytes(), self.groups.as_bytes(), entries.as_bytes(), &names].concat();
        self.data.splice(..0, index);
        Ok(self.data)
    }
}

#[test]
fn a_set_beyond_the_budget_is_written_in_batches_of_contents_that_are_alike() {
    use super::set::SetBuilder;
    use kernpress_base::work::Work;

    const FAMILIES: u64 = 4;
    const SHARED_LEN: usize = 20_000;
    // Names that sort together belong to different families.
    let mut builder = SetBuilder::default();
    for index in 0..40 {
        let words = (0..SHARED_LEN as u64 / 8)
            .map(|word| xxhash_rust::xxh64::xxh64(word.as_bytes(), index % FAMILIES));
        let content = Vec::from_iter(words.chain([index]).flat_map(u64::to_le_bytes));
        builder.add(&format!("{index:02}"), String::new(), &content, None).unwrap();
    }
    builder.add("text", String::new(), b"of another kind", None).unwrap();
    let set = builder.finish();
    let work = Work::default();
    let budget = 10 * (SHARED_LEN + 8);

    let batches = batches::divide(&set, budget, false, &work).unwrap();
    assert_eq!(Vec::from_iter(batches.iter().map(Vec::len)), [10, 10, 10, 10, 1]);
    let settings = Settings { level: Level::new(3).unwrap(), threshold: 0, work: &work };
    let bytes = archive_in_batches(&set, &settings, budget).unwrap();
    super::read::check_against(&bytes, &set, &work).unwrap();
    assert!(bytes.len() < (FAMILIES as usize + 1) * SHARED_LEN, "{}", bytes.len());
}
