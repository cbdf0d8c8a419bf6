//! Names the guard macros that stand in for `#pragma once`, which means nothing in inlined text.

use super::directive::Directive;
use super::language::Language;
use super::lexer::{lines, normalise};
use super::search::{FileId, Found, find};
use kernpress_base::sys::map::Mapped;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh64::Xxh64;

/// How deep includes may nest.
pub const MAX_DEPTH: usize = 64;

pub struct StandIns<'a> {
    directories: &'a [PathBuf],
    language: Language,
    names: BTreeMap<FileId, String>,
    fingerprints: BTreeMap<FileId, u64>,
    /// How many of the names were made from each fingerprint.
    copies: BTreeMap<u64, usize>,
}

impl<'a> StandIns<'a> {
    pub fn new(directories: &'a [PathBuf], language: Language) -> Self {
        Self {
            directories,
            language,
            names: BTreeMap::new(),
            fingerprints: BTreeMap::new(),
            copies: BTreeMap::new(),
        }
    }

    /// The macro of a header, if it has been given one.
    pub fn get(&self, id: &FileId) -> Option<&str> {
        self.names.get(id).map(String::as_str)
    }

    /// The macro of the header at `path`, which is given one if need be.
    pub fn name(&mut self, path: &Path, id: &FileId) -> &str {
        let fingerprint = self.fingerprint(path, 0);
        self.names.entry(id.clone()).or_insert_with(|| {
            // Two copies of a file are two headers to a compiler.
            let copies = self.copies.entry(fingerprint).or_default();
            let name = format!("KERNPRESS_ONCE_{fingerprint:016X}_{copies}");
            *copies += 1;
            name
        })
    }

    /// A hash of a header's name and code, and of all that it includes. It tells the header from those of other entries
    /// that are compiled with this one, and is the same wherever the tree lies. A fault is reported by the inlining.
    fn fingerprint(&mut self, path: &Path, depth: usize) -> u64 {
        let (Ok(id), Ok(real), Ok(content)) = (FileId::of(path), path.canonicalize(), Mapped::open(path))
        else {
            return 0;
        };
        if self.fingerprints.contains_key(&id) || depth > MAX_DEPTH {
            return self.fingerprints.get(&id).copied().unwrap_or_default();
        }
        // This ends a cycle.
        self.fingerprints.insert(id.clone(), 0);
        let mut hash = Xxh64::default();
        hash.update(real.file_name().unwrap_or_default().as_encoded_bytes());
        let text = normalise(&content);
        for line in lines(&text, self.language).unwrap_or_default() {
            hash.update(&line.code);
            if let Some(include) = Directive::of(&line).filter(|directive| directive.name == "include")
                && let Found::File(inner) = find(&include.argument, path.parent(), self.directories)
            {
                hash.update(&self.fingerprint(&inner, depth + 1).to_le_bytes());
            }
        }
        self.fingerprints.insert(id, hash.digest());
        hash.digest()
    }
}
