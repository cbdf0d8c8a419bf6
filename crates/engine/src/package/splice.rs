//! Changes parts of a text, and keeps every other byte.

use std::ops::Range;

pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

/// A splice that overlaps an earlier one is passed over.
pub fn apply(old: &[u8], mut splices: Vec<Splice>) -> Vec<u8> {
    splices.sort_by_key(|splice| splice.range.start);
    let mut new = Vec::with_capacity(old.len());
    let mut copied = 0;
    for Splice { range, text } in splices {
        if range.start >= copied {
            new.extend([&old[copied..range.start], text.as_bytes()].into_iter().flatten());
            copied = range.end;
        }
    }
    new.extend(&old[copied..]);
    new
}

/// Takes items out of a sequence, each with one separator. Each item has its place, and whether it is removed.
pub fn removals(items: &[(Range<usize>, bool)]) -> Vec<Splice> {
    let cut = |range| Splice { range, text: String::new() };
    let Some((last, _)) = items.last() else { return Vec::new() };
    let Some(last_kept) = items.iter().rposition(|(_, is_removed)| !is_removed) else {
        return vec![cut(items[0].0.start..last.end)];
    };
    // The items after the last one that stays take the separator before them, and the others that after them.
    let inner = items[..=last_kept].windows(2).filter(|pair| pair[0].1);
    let inner = inner.map(|pair| cut(pair[0].0.start..pair[1].0.start));
    inner.chain([cut(items[last_kept].0.end..last.end)]).collect()
}
