//! Pairs the files of a name that a tar file has more than once.

use crate::package::deletion::Deletion;
use crate::package::listing::{Entry, Listing};
use std::collections::BTreeMap;
use std::path::Path;

/// For a file of the result, the original's that it is compared with, both by their indices. One that unpacking does
/// not leave need have none.
pub type Pairs = BTreeMap<usize, Option<usize>>;

/// The last file of a name goes with the last in the original, the one before with the one before, and so on. Only the
/// names are listed under which either has hidden a file that may hold device code.
pub fn pairs(new: &Listing, old: &Listing, removed: &Deletion) -> Pairs {
    let mut by_name = BTreeMap::<&Path, [Vec<&Entry>; 2]>::new();
    for listing in [new, old] {
        for file in listing.files().filter(|file| !listing.is_visible(file)) {
            by_name.entry(&file.name).or_default();
        }
    }
    for (side, listing) in [new, old].into_iter().enumerate() {
        for file in listing.files().filter(|file| side == 0 || !removed.removes(file.index)) {
            by_name.get_mut(&*file.name).into_iter().for_each(|files| files[side].push(file));
        }
    }
    let may_hold_code = |file: &&Entry| file.seen.kind.is_some_and(|kind| kind.may_hold_code());
    let mut pairs = Pairs::new();
    for [own, others] in by_name.into_values().filter(|files| files.iter().flatten().any(may_hold_code)) {
        let mut others = others.into_iter().rev().peekable();
        for file in own.into_iter().rev() {
            let is_visible = new.is_visible(file);
            let other = others.next_if(|other| old.is_visible(other) == is_visible);
            // Otherwise the original has that name as a link, or not at all, and the usual lookup says which.
            if other.is_some() || !is_visible {
                pairs.insert(file.index, other.map(|other| other.index));
            }
        }
    }
    pairs
}
