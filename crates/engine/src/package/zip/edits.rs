//! What is to change in a zip file.

use super::packed::Packed;
use std::collections::{BTreeMap, BTreeSet};

/// Members go by their indices.
#[derive(Debug, Default)]
pub struct ZipEdits {
    pub changed: BTreeMap<usize, Packed>,
    pub removed: BTreeSet<usize>,
    /// These follow all others.
    pub added: Vec<Added>,
}

#[derive(Debug)]
pub struct Added {
    pub name: Vec<u8>,
    /// The member whose date, attributes and method it takes.
    pub like: usize,
    pub content: Packed,
}
