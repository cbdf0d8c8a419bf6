//! An image's annotations and labels. Any tool may add its own, and several repeat a digest there.

use serde_json::Value;
use std::collections::BTreeMap;

/// The hashes that change in one image: each old one with the new.
#[derive(Debug, Default)]
pub struct Renames(BTreeMap<String, String>);

impl Renames {
    pub fn add(&mut self, old: &str, new: &str) {
        if old != new {
            self.0.insert(old.into(), new.into());
        }
    }

    /// Exchanges them in each value. A value may be JSON with many digests, as those of buildpacks are.
    pub fn apply(&self, annotations: Option<&mut Value>) {
        let Some(Value::Object(annotations)) = annotations.filter(|_| !self.0.is_empty()) else { return };
        for value in annotations.values_mut() {
            let Value::String(text) = value else { continue };
            let renamed = |word: &str| {
                let hash = word.trim_end_matches(|c: char| !c.is_ascii_hexdigit());
                self.0.get(hash).map_or(word.into(), |new| [new, &word[hash.len()..]].concat())
            };
            *text = text.split_inclusive(|c: char| !c.is_ascii_hexdigit()).map(renamed).collect();
        }
    }
}

/// Whether an annotation of this name gives a layer's size once unpacked. Each tool counts that in its own way, so it is
/// dropped from a layer that changes.
pub fn is_plain_size(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key.contains("uncompressed") && key.contains("size")
}
