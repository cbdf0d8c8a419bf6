//! Which files of an input `shrink` changes only with `--drop-signature`.

use crate::base::output::Attributes;
use crate::package::{Leaf, Node};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub struct Signatures<'a> {
    input: &'a Path,
    /// The signed packages and members that have been seen, by their paths in the input.
    signed: RefCell<BTreeSet<PathBuf>>,
}

impl<'a> Signatures<'a> {
    pub fn new(input: &'a Path) -> Self {
        Self { input, signed: RefCell::default() }
    }

    /// Takes in the package at `name` in the input, before its files.
    pub fn add_package(&self, package: &Node, name: &Path) {
        if let Node::Package(own) = package {
            self.signed.borrow_mut().extend(own.format.signed_paths().iter().map(|member| name.join(member)));
        }
    }

    /// Whether a signature covers a file: its own, or that of a package around it.
    pub fn cover(&self, leaf: &Leaf) -> bool {
        let is_signed = |name: &Path| {
            let on_disk: PathBuf = self.input.iter().chain(name).collect();
            self.signed.borrow().contains(name) || Attributes::of(&on_disk).is_ok_and(|own| own.is_signed())
        };
        leaf.host.is_signed() || leaf.name.ancestors().any(is_signed)
    }
}
