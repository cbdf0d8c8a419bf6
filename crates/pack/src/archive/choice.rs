//! Sorts the contents of a batch into classes, and chooses how each class is grouped and compressed.

use super::grouping::{self, Group};
use super::payload::{self, Encoded, Method};
use super::set::{Content, LARGE, Set};
use super::streams::SplitContent;
use super::tree;
use kernpress_base::codec::Level;
use kernpress_base::error::Result;
use kernpress_base::work::Work;
use kernpress_format::transform::Transform;
use kernpress_loader::Kind;
use std::collections::BTreeMap;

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
/// A quick trial that gains one part in this many on compressing each file alone is trusted to gain at every level.
const CLEAR_GAIN: usize = 8;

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
pub struct Class {
    is_compressed: bool,
    transform: Transform,
    /// For large contents, and at the top levels for most images.
    may_form_tree: bool,
    /// For those of them that are code objects, cubins or PTX, and are not split.
    is_whole_image: bool,
}

/// A class as it goes into the archive.
pub struct Chosen<'a> {
    pub contents: Vec<SplitContent<'a>>,
    pub groups: Vec<Group>,
    /// One for each group.
    pub encoded: Vec<Encoded>,
}

/// Splits each content of a batch into streams, and sorts it into its class.
pub fn classify<'a>(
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
        let may_form_tree =
            len > LARGE || (is_image && len >= tree::MIN_LEN && settings.level >= Level::BEST);
        let transform = content.transform;
        let is_whole_image = may_form_tree && is_image && transform == Transform::None;
        Ok((Class { is_compressed, transform, may_form_tree, is_whole_image }, content))
    };
    let weights = Vec::from_iter(batch.iter().map(|&number| SPLIT_COPIES * set.contents[number].len));
    let mut classes = BTreeMap::<Class, Vec<SplitContent>>::new();
    settings.work.in_order(&weights, split, |_, (class, content)| {
        classes.entry(class).or_default().push(content);
        Ok(())
    })?;
    Ok(classes)
}

/// Groups and compresses a class. Where that might be worse than plain Zstandard on each file, both are tried.
pub fn choose<'a>(
    set: &'a Set,
    class: Class,
    contents: Vec<SplitContent<'a>>,
    settings: &Settings,
) -> Result<Chosen<'a>> {
    if !class.is_compressed {
        let groups = grouping::in_order(&contents, STORED_BUDGET);
        let encoded = payload::encode(&contents, &groups, Method::Uncompressed, settings.work)?;
        return Ok(Chosen { contents, groups, encoded });
    }
    let groups = best_grouping(&contents, class, settings)?;
    let method = method(&contents, class, settings.level)?;
    let encoded = payload::encode(&contents, &groups, method, settings.work)?;
    let own = Chosen { contents, groups, encoded };

    let is_each_alone = own.groups.iter().all(|group| group.contents.len() == 1 && group.parent.is_none());
    let is_plain =
        is_each_alone && class.transform == Transform::None && matches!(method, Method::General(_));
    let work = &settings.work.uncounted();
    if is_plain || gains_clearly(set, &own, work)? {
        return Ok(own);
    }
    let alone = each_alone(set, &own.contents, settings.level, work)?;
    if payload::stored_len(&alone) >= payload::stored_len(&own.encoded) {
        return Ok(own);
    }
    let whole = |content: SplitContent| Ok(SplitContent::whole(content.number, set.read(content.number)?));
    let contents = own.contents.into_iter().map(whole).collect::<Result<Vec<_>>>()?;
    Ok(Chosen { groups: grouping::each_alone(contents.len()), contents, encoded: alone })
}

fn gains_clearly(set: &Set, own: &Chosen, work: &Work) -> Result<bool> {
    let level = Level::new(QUICK_TRIAL_LEVEL)?;
    let grouped =
        payload::stored_len(&payload::encode(&own.contents, &own.groups, Method::General(level), work)?);
    let alone = payload::stored_len(&each_alone(set, &own.contents, level, work)?);
    Ok(grouped <= alone - alone / CLEAR_GAIN)
}

/// Each content as it came, in a group of its own.
fn each_alone(set: &Set, contents: &[SplitContent], level: Level, work: &Work) -> Result<Vec<Encoded>> {
    let encode = |index: usize| {
        let number = contents[index].number;
        let whole = SplitContent::whole(number, set.read(number)?);
        payload::encode(&[whole], &grouping::each_alone(1), Method::General(level), work)
    };
    let mut encoded = Vec::new();
    let lens = Vec::from_iter(contents.iter().map(SplitContent::len));
    work.in_order(&lens, encode, |_, group| {
        encoded.extend(group);
        Ok(())
    })?;
    Ok(encoded)
}

fn is_machine_code(class: Class) -> bool {
    class.is_whole_image || matches!(class.transform, Transform::Amdgcn | Transform::Sass | Transform::Cubin)
}

fn is_much_machine_code(contents: &[SplitContent], class: Class) -> bool {
    is_machine_code(class) && contents.iter().map(SplitContent::len).sum::<usize>() > MUCH_MACHINE_CODE
}

/// How the groups of a class are compressed.
fn method(contents: &[SplitContent], class: Class, level: Level) -> Result<Method> {
    let is_best = level >= Level::BEST;
    let gains_by_own_parser =
        is_much_machine_code(contents, class) || (is_best && class.may_form_tree && is_machine_code(class));
    if !gains_by_own_parser || level < Level::OWN_PARSER {
        return Ok(Method::General(level));
    }
    let level = if is_best { level } else { level.min(Level::new(USUAL_CODE_LEVEL)?) };
    Ok(if class.is_whole_image { Method::Images(level) } else { Method::Code(level) })
}

/// The grouping that comes out smallest in a trial, and the first among equals.
fn best_grouping(contents: &[SplitContent], class: Class, settings: &Settings) -> Result<Vec<Group>> {
    let work = &settings.work.uncounted();
    let mut candidates = grouping::candidates(contents, work)?;
    if class.may_form_tree {
        // A tree is a group for each content, and what its parents add.
        candidates.retain(|groups| groups.len() < contents.len());
        candidates.push(tree::plant(contents, work)?);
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
        let size = payload::stored_len(&payload::encode(contents, &groups, Method::General(level), work)?);
        if size < best_size {
            best = groups;
            best_size = size;
        }
    }
    Ok(best)
}
