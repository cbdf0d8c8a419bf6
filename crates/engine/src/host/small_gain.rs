//! When a file keeps its bytes although a flag names some of its code: the one rule that a shrink follows and `verify`
//! applies. Any change gives a file another hash, and copies all of it into an image's next layer.

use crate::base::error::Result;
use crate::base::work::Work;
use crate::device::selection::Selection;
use crate::host::{Host, pins, trims};

const PAGE: usize = 4096;
/// Code that frees no whole page becomes zeros. More of those than this are worth having in a compressed package.
const MOST_ZEROS: usize = 4 * PAGE;

/// What is asked of a file.
#[derive(Debug, Clone, Copy)]
pub struct Asked<'a> {
    pub selection: &'a Selection,
    pub trim: bool,
    pub strip_debug: bool,
    /// Whether the file was found in a package or directory, and not named by the user.
    pub is_member: bool,
}

/// Whether a new version of `new_len` bytes gains too little.
pub fn is_too_small(host: &Host, new_len: usize, asked: Asked, work: &Work) -> Result<bool> {
    let Asked { selection, trim, strip_debug, is_member } = asked;
    let least = if selection.is_exact() {
        PAGE
    } else if is_member && host.is_linked() && !selection.keeps_all() && !trim && !strip_debug {
        1
    } else {
        return Ok(false);
    };
    if new_len + least <= host.data.len() {
        return Ok(false);
    }
    let possible = trim.then(|| trims::possible(host, selection, work)).transpose()?;
    let mut zeros = 0;
    for (index, (container, pin)) in host.containers.iter().zip(pins::of_all(host)?).enumerate() {
        let is_pruned = container.place().is_free() && pin.is_none();
        let kept = container.kept(selection);
        let trims = trims::chosen(container, possible.map_or(&[], |all| &all[index]), selection);
        for (image, trim) in container.images().iter().zip(trims).filter(|_| pin.is_none()) {
            let is_removed = trim.removal.is_some() || (is_pruned && !kept.has(image.target.as_ref()));
            zeros += if is_removed { image.stored_share } else { trim.table_bytes };
        }
    }
    Ok(zeros < MOST_ZEROS)
}
