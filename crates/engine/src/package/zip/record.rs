//! What a wheel's own RECORD says of its members. `lists` updates it, as it does any other.

use crate::base::error::Result;
use crate::package::lists::digest::Field;
use crate::package::lists::record;
use crate::package::lists::rows::{List, Row};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The default is that of a zip file that has none.
#[derive(Debug, Default)]
pub struct Record(BTreeMap<PathBuf, Field>);

impl Record {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let hashed = |row: &Row| Some((row.member_name()?, row.digests.first()?.clone()));
        Ok(Self(List::parse(text, record::parse)?.rows().filter_map(hashed).collect()))
    }

    /// The paths that it gives a hash for.
    pub fn hashed_paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }

    /// The digest that a member must have, if that can be checked.
    pub fn expected(&self, name: &Path) -> Option<&Field> {
        self.0.get(name).filter(|field| !field.is_unknown())
    }
}
