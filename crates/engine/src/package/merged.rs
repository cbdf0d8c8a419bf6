//! An image's layers as one listing: what unpacking one over the other leaves.
//!
//! See <https://github.com/opencontainers/image-spec/blob/main/layer.md>.

use super::limits::MAX_MERGED;
use super::listing::{Entry, Listing, Role};
use crate::base::error::{Result, fail};
use crate::base::sys::os;
use std::collections::BTreeSet;
use std::path::Path;

/// A file with this before its name hides that of the lower layers, and one called `OPAQUE` all in its directory.
const WHITEOUT: &[u8] = b".wh.";
const OPAQUE: &str = ".wh..wh..opq";

/// The layers of one image, from the lowest, by their indices. A layer that is not in the input has none.
pub type Stack = Vec<Option<usize>>;

/// Where an entry is stored: the indices of its layer, and of itself in there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub layer: usize,
    pub entry: usize,
}

#[derive(Debug, Default)]
pub struct Merged {
    /// It has the entries that are no longer visible too. Names are those that links to directories lead to.
    pub listing: Listing,
    /// That of each entry.
    pub origins: Vec<Origin>,
    /// The entries that take the place of a directory with something in it.
    pub covering: BTreeSet<usize>,
}

/// Refuses to merge these `stacks`, if that would take too long. `len` gives the number of a layer's entries.
pub fn check_size<'a>(
    stacks: impl IntoIterator<Item = &'a Stack>,
    len: impl Fn(usize) -> usize,
) -> Result<()> {
    if stacks.into_iter().flatten().flatten().map(|&layer| len(layer)).sum::<usize>() > MAX_MERGED {
        fail!(Limit, "its images have more than {MAX_MERGED} files together; shrink fewer at a time");
    }
    Ok(())
}

impl Merged {
    pub fn new<'a>(layers: impl IntoIterator<Item = (usize, &'a Listing)>) -> Result<Self> {
        let mut merged = Self::default();
        for (layer, listing) in layers {
            // A whiteout hides nothing of its own layer, wherever it lies in there.
            listing.entries.iter().for_each(|entry| merged.apply_whiteout(&entry.name));
            for entry in &listing.entries {
                merged.add(entry)?;
                merged.origins.push(Origin { layer, entry: entry.index });
            }
        }
        Ok(merged)
    }

    fn apply_whiteout(&mut self, name: &Path) {
        let Some(hidden) = name.file_name().and_then(|own| own.as_encoded_bytes().strip_prefix(WHITEOUT))
        else {
            return;
        };
        let Some(mut name) = self.listing.resolve_directory_of(name) else { return };
        if name.ends_with(OPAQUE) {
            name.pop();
        } else {
            name.set_file_name(os::name_from(hidden));
            self.listing.hide(&name);
        }
        self.listing.hide_within(&name);
    }

    fn add(&mut self, entry: &Entry) -> Result<()> {
        let real = |name: &Path| self.listing.resolve_directory_of(name).unwrap_or_else(|| name.into());
        let role = match &entry.role {
            Role::HardLink(target) => Role::HardLink(real(target)),
            role => role.clone(),
        };
        let name = real(&entry.name);
        if role != Role::Other && name != Path::new("") && self.listing.hide_within(&name) {
            self.covering.insert(self.listing.entries.len());
        }
        self.listing.push_within_limits(Entry { name, role, len: entry.len, ..Entry::default() }).map(drop)
    }
}
