//! What goes into an archive: its entries, and their distinct contents.

use super::store::Store;
use kernpress_base::error::{Result, fail};
use kernpress_base::kernel::kind::identify;
use kernpress_format::archive::MAX_ENTRY;
use kernpress_loader::Kind;
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

const MAX_NAME: usize = 4096;
/// Two contents above this size never fit in one group, so they can share only as parent and child.
pub const LARGE: usize = 1 << 20;

/// What tells one entry from another. Its order is that of the archive's index.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub name: String,
    /// It is empty for an entry that is for no GPU in particular.
    pub gpu: String,
}

/// What is known of a content without reading it.
#[derive(Debug, Clone, Copy)]
pub struct Content {
    pub len: usize,
    pub kind: Kind,
    number_in_store: usize,
}

#[derive(Debug)]
pub struct Set {
    /// Each entry, with an index into `contents`.
    pub entries: BTreeMap<Key, usize>,
    /// They are in the order of the first entry that has each.
    pub contents: Vec<Content>,
    store: Store,
}

impl Set {
    /// The bytes of the content with this index into `contents`.
    pub fn read(&self, number: usize) -> Result<Cow<'_, [u8]>> {
        self.store.read(self.contents[number].number_in_store)
    }
}

/// Collects entries in any order, and holds equal contents once.
#[derive(Debug, Default)]
pub struct SetBuilder {
    entries: BTreeMap<Key, Content>,
    store: Store,
}

impl SetBuilder {
    /// `file` is a file that holds `content` and nothing else, if there is one.
    pub fn add(&mut self, name: &str, gpu: String, content: &[u8], file: Option<&Path>) -> Result<()> {
        if content.len() > MAX_ENTRY || name.len() > MAX_NAME || gpu.len() > usize::from(u8::MAX) {
            fail!(Limit, "an entry may have 1 GiB, a name of {MAX_NAME} bytes and a GPU name of 255");
        }
        let number_in_store = self.store.add(content, file)?;
        let content = Content { len: content.len(), kind: identify(content).kind, number_in_store };
        let earlier = self.entries.insert(Key { name: name.into(), gpu }, content);
        if earlier.is_some_and(|earlier| earlier.number_in_store != number_in_store) {
            fail!(
                Request,
                "another input with other content is also named {name}; pack their common directory"
            );
        }
        Ok(())
    }

    /// Numbers the contents anew, so that the archive does not depend on the order of arrival.
    pub fn finish(self) -> Set {
        let mut set = Set { entries: BTreeMap::new(), contents: Vec::new(), store: self.store };
        let mut numbers = HashMap::new();
        for (key, content) in self.entries {
            let number = *numbers.entry(content.number_in_store).or_insert_with(|| {
                set.contents.push(content);
                set.contents.len() - 1
            });
            set.entries.insert(key, number);
        }
        set
    }
}
