//! Chooses the groups of a set, and lays the archive out as `docs/archive-format.md` specifies.

use super::batches;
use super::grouping::{self, Group};
use super::payload::{self, Encoded, Method};
use super::set::{Content, Key, Set};
use super::streams::SplitContent;
use super::tree;
use kernpress_base::codec::Level;
use kernpress_base::error::{Result, fail};
use kernpress_base::work::Work;
use kernpress_format::archive::{self as wire, NO_PARENT, record_check};
use kernpress_format::transform::Transform;
use kernpress_loader::Kind;
use std::collections::BTreeMap;
use zerocopy::IntoBytes;

/// Groups that are stored uncompressed are still checked as a whole, so they are kept small.
const STORED_BUDGET: usize = 16 << 10;
/// A quick level, at which groupings are compared.
const TRIAL_LEVEL: u8 = 9;
/// The same for much machine code, where trials at that level would take as long as the compression itself.
const QUICK_TRIAL_LEVEL: u8 = 3;
/// Our parser's highest level below `--best`. It comes within 1% of libzstd's 19, several times faster.
const USUAL_CODE_LEVEL: u8 = 16;
/// Up to this size, libzstd's top levels take only a few seconds.
const MUCH_MACHINE_CODE: usize = 8 << 20;

/// Splitting a content takes about this many times its size in memory.
const SPLIT_COPIES: usize = 4;

/// How an archive is written.
#[derive(Debug, Clone, Copy)]
pub struct Settings<'a> {
    pub level: Level,
    /// Content smaller than this is stored uncompressed.
    pub threshold: usize,
    pub work: &'a Work,
}

/// What contents must have in common to share a group. Groups are written in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    is_compressed: bool,
    transform: Transform,
    /// For large images at the top levels, which get our parser and may go into a `tree`.
    is_code: bool,
}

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
        for (class, contents) in classify(set, &batch, settings)? {
            let groups = if class.is_compressed {
                best_grouping(&contents, class, settings)?
            } else {
                grouping::in_order(&contents, STORED_BUDGET)
            };
            let encoded =
                payload::encode(&contents, &groups, method(&contents, class, settings.level)?, work)?;
            layout.add_groups(&contents, &groups, encoded, class.transform);
        }
    }
    layout.finish(set)
}

/// Splits each content of a batch into streams, and sorts it into its class.
fn classify<'a>(
    set: &'a Set,
    batch: &[usize],
    settings: &Settings,
) -> Result<BTreeMap<Class, Vec<SplitContent<'a>>>> {
    let split = |index: usize| {
        let number = batch[index];
        let Content { len, kind, .. } = set.contents[number];
        let bytes = set.read(number)?;
        let is_compressed = len >= settings.threshold;
        let content = if is_compressed {
            SplitContent::transformed(number, bytes, kind)
        } else {
            SplitContent::whole(number, bytes)
        };
        let is_image = matches!(kind, Kind::CodeObject | Kind::Cubin | Kind::Ptx);
        let is_code = is_image && len >= tree::MIN_LEN && settings.level >= Level::BEST;
        Ok((Class { is_compressed, transform: content.transform, is_code }, content))
    };
    let weights = Vec::from_iter(batch.iter().map(|&number| SPLIT_COPIES * set.contents[number].len));
    let mut classes = BTreeMap::<Class, Vec<SplitContent>>::new();
    settings.work.in_order(&weights, split, |_, (class, content)| {
        classes.entry(class).or_default().push(content);
        Ok(())
    })?;
    Ok(classes)
}

fn is_much_machine_code(contents: &[SplitContent], class: Class) -> bool {
    matches!(class.transform, Transform::Amdgcn | Transform::Sass | Transform::Cubin)
        && contents.iter().map(SplitContent::len).sum::<usize>() > MUCH_MACHINE_CODE
}

/// How the groups of a class are stored.
fn method(contents: &[SplitContent], class: Class, level: Level) -> Result<Method> {
    if !class.is_compressed {
        return Ok(Method::Uncompressed);
    }
    let gains_by_own_parser = class.is_code || is_much_machine_code(contents, class);
    if !gains_by_own_parser || level < Level::OWN_PARSER {
        return Ok(Method::General(level));
    }
    if level >= Level::BEST {
        return Ok(Method::Code(level));
    }
    Ok(Method::Code(level.min(Level::new(USUAL_CODE_LEVEL)?)))
}

/// The grouping that comes out smallest in a trial, and the first among equals.
fn best_grouping(contents: &[SplitContent], class: Class, settings: &Settings) -> Result<Vec<Group>> {
    let work = &settings.work.uncounted();
    let mut candidates = grouping::candidates(contents, work)?;
    if class.is_code {
        candidates.push(tree::plant(contents));
    }
    if candidates.len() == 1 {
        return Ok(candidates.remove(0));
    }
    let level = if candidates[0].len() == 1 {
        // What fits in a single group is cheap enough to try in earnest.
        settings.level
    } else if is_much_machine_code(contents, class) && settings.level < Level::BEST {
        settings.level.min(Level::new(QUICK_TRIAL_LEVEL)?)
    } else {
        settings.level.min(Level::new(TRIAL_LEVEL)?)
    };
    let mut best = Vec::new();
    let mut best_size = usize::MAX;
    for groups in candidates {
        let encoded = payload::encode(contents, &groups, Method::General(level), work)?;
        let size: usize = encoded.iter().map(|group| size_of::<wire::Group>() + group.data.len()).sum();
        if size < best_size {
            best = groups;
            best_size = size;
        }
    }
    Ok(best)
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
    fn add_groups(
        &mut self,
        contents: &[SplitContent],
        groups: &[Group],
        encoded: Vec<Encoded>,
        transform: Transform,
    ) {
        let first = self.groups.len();
        for (group, Encoded { codec, data }) in groups.iter().zip(encoded) {
            for (index_in_group, &index) in group.contents.iter().enumerate() {
                self.places[contents[index].number] =
                    Place { group: self.groups.len() as u32, index_in_group: index_in_group as u16 };
            }
            self.groups.push(wire::Group {
                offset: (self.data.len() as u64).into(),
                stored_len: (data.len() as u32).into(),
                payload_len: (group.payload_len(contents) as u32).into(),
                contents: (group.contents.len() as u32).into(),
                parent: group.parent.map_or(NO_PARENT, |parent| (first + parent) as u32).into(),
                codec,
                transform: transform as u8,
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
