//! The manifests that are known. A name says which one a file may be, and its content must agree.

use super::rows::{self, List, Parser, Row};
use super::{conda, dpkg, jar, record, sbom};
use crate::base::error::Result;
use crate::host::file_kind::has_extension;
use crate::package::listing::{Entry, Listing};
use crate::package::wheel::variants;
use std::cmp::Reverse;
use std::path::Path;

/// Each may list those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Variant,
    Sbom,
    CondaFiles,
    DpkgList,
    Record,
    JarManifest,
    CondaPaths,
    CondaMeta,
    Md5sums,
}

/// What a file is if its content agrees.
#[derive(Debug, Clone, Copy)]
pub struct Known<'a> {
    pub kind: Kind,
    /// The directory that its paths count from.
    pub base: &'a Path,
}

impl<'a> Known<'a> {
    pub fn by_name(name: &'a Path) -> Option<Self> {
        let directory = name.parent()?;
        let above = |levels: usize| directory.ancestors().nth(levels);
        let is_dist_info = |directory: &Path| has_extension(directory, "dist-info");
        // Distroless images have `status.d`.
        let is_dpkg =
            directory.ends_with("var/lib/dpkg/info") || directory.ends_with("var/lib/dpkg/status.d");
        let (kind, base) = if is_dist_info(directory) && name.ends_with("RECORD") {
            (Kind::Record, above(1))
        } else if is_dist_info(directory) && name.ends_with(variants::FILE_NAME) {
            (Kind::Variant, above(1))
        } else if name.ends_with("info/paths.json") {
            (Kind::CondaPaths, above(1))
        } else if name.ends_with("info/files") {
            (Kind::CondaFiles, above(1))
        } else if directory.ends_with("conda-meta") && has_extension(name, "json") {
            (Kind::CondaMeta, above(1))
        } else if is_dpkg && has_extension(name, "md5sums") {
            (Kind::Md5sums, above(4))
        } else if is_dpkg && has_extension(name, "list") {
            (Kind::DpkgList, above(4))
        } else if name.ends_with("DEBIAN/md5sums") {
            (Kind::Md5sums, above(1))
        } else if name.ends_with("META-INF/MANIFEST.MF") {
            (Kind::JarManifest, above(1))
        } else {
            let sboms = directory.ancestors().find(|own| own.ends_with("sboms"))?;
            (Kind::Sbom, sboms.parent().filter(|own| is_dist_info(own))?.parent())
        };
        Some(Self { kind, base: base? })
    }

    /// A manifest is updated before those that may list it: those further out, and then those of a later kind.
    pub fn order(&self) -> impl Ord + use<> {
        (Reverse(self.base.iter().count()), self.kind)
    }

    /// The entry that a row names. dpkg's paths begin with a slash and count from the base all the same. pip's may be
    /// absolute too, and then count from the top.
    pub fn locate<'l>(&self, row: &Row, listing: &'l Listing) -> Option<&'l Entry> {
        let path = row.path.as_deref()?;
        let find = |name: &Path| listing.find(listing.resolve_directory_of(name)?);
        match path.strip_prefix("/") {
            Ok(relative) if self.base == "" => find(relative),
            Ok(relative) => find(&self.base.join(relative)).or_else(|| find(path)),
            Err(_) => find(&self.base.join(path)),
        }
    }

    /// It is `None` if the content is something else, or too large to be updated.
    pub fn parse(&self, content: &[u8]) -> Option<List> {
        let parser: Parser = match self.kind {
            Kind::Variant => without_rows,
            Kind::Sbom => sbom::parse,
            Kind::CondaFiles | Kind::DpkgList => rows::names,
            Kind::Record => record::parse,
            Kind::JarManifest => jar::parse,
            Kind::CondaPaths => conda::parse_paths,
            Kind::CondaMeta => conda::parse_installed,
            Kind::Md5sums => dpkg::parse,
        };
        List::parse(content, parser).ok().filter(|list| !list.tables.is_empty())
    }
}

/// A `variant.json` lists GPUs, and no files.
fn without_rows(text: &[u8]) -> Result<Vec<rows::Table>> {
    Ok(if variants::is_variant(text) { vec![Vec::new()] } else { Vec::new() })
}
