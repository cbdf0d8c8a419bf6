//! Conda's packages. The older form is one tar file. A `.conda` is a zip file with two: the files, and what
//! describes them.
//!
//! See <https://docs.conda.io/projects/conda-build/en/stable/resources/package-spec.html>.

use super::format::{Destination, Format, Placeholder};
use super::hash::Hasher;
use super::json::{Fields, Raw};
use super::limits::MAX_ROWS;
use super::listing::Listing;
use super::lists::conda::{parse_paths, paths};
use super::lists::rows::{self, List, Parser, Row};
use super::tar::file::Tar;
use super::tar::package::{Changes, Manifest, TarPackage, check_rows};
use super::tar::reader::Options;
use super::tar::writer::{Edits, NewTar, TarWriter};
use super::zip::archive::Zip;
use super::zip::edits::ZipEdits;
use super::zip::packed::Packed;
use crate::base::error::{Context, Result, fail};
use crate::base::output::{Finished, Output};
use crate::base::sys::map::Mapped;
use crate::base::text::decode_text;
use crate::base::work::Work;
use crate::host::compare::FAILED_CHECK;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The directory with the description. Conda's tools put it first.
pub const INFO: &str = "info";
const PATHS: &str = "info/paths.json";
/// The older list, with a name on each line.
const FILES: &str = "info/files";

/// The indices of the two tar files in a `.conda`.
#[derive(Debug, Clone, Copy)]
pub struct Parts {
    files: usize,
    info: usize,
}

struct Conda {
    /// The tar file with the description. In the older form it has the files too.
    info: Arc<Tar>,
    zip: Option<(Zip, Parts)>,
    /// The rows of `paths.json` that are regular files. The oldest packages lack it.
    files: Vec<Row>,
    placeholders: BTreeMap<PathBuf, Placeholder>,
}

/// Finds the tar files of a `.conda`.
pub fn parts(zip: &Zip) -> Option<Parts> {
    let names = || zip.members.iter().map(|member| &member.name);
    let find = |start: &str| names().position(|name| name.starts_with(start) && name.contains(".tar"));
    names().find(|name| *name == "metadata.json")?;
    Some(Parts { files: find("pkg-")?, info: find("info-")? })
}

pub fn may_be_in(tar: &Listing) -> bool {
    tar.find(PATHS).is_some()
}

/// Any tar file may have a file of that name, so its content counts.
pub fn is_in(tar: &Tar, work: &Work) -> Result<bool> {
    let Some((_, text)) = tar.manifest(PATHS, work)? else { return Ok(false) };
    let is_likely = memchr::memmem::find(&text, b"\"_path\"").is_some();
    Ok(is_likely && !List::parse(&text, parse_paths).at(PATHS)?.tables.is_empty())
}

pub fn from_zip(zip: Zip, parts: Parts, work: &Work) -> Result<Box<dyn Format>> {
    let open = |index: usize| zip.open(index, work).at(&zip.members[index].name);
    let [files, info] = [open(parts.files)?, open(parts.info)?].map(|bytes| Arc::new(Tar::new(bytes)));
    info.list(work).at(&zip.members[parts.info].name)?;
    Ok(TarPackage::with(files, Conda::new(info, Some((zip, parts)), work)?))
}

pub fn from_tar(tar: Arc<Tar>, work: &Work) -> Result<Box<dyn Format>> {
    Ok(TarPackage::with(tar.clone(), Conda::new(tar, None, work)?))
}

impl Conda {
    fn new(info: Arc<Tar>, zip: Option<(Zip, Parts)>, work: &Work) -> Result<Self> {
        let (mut files, mut placeholders) = (Vec::new(), BTreeMap::new());
        if let Some((_, content)) = info.manifest(PATHS, work)? {
            rows::check_len(content.len() as u64).at(PATHS)?;
            let text = decode_text(&content);
            let see = |row: &Row, fields: &Fields| {
                let string = |name: &str| fields.get(name).and_then(Raw::string);
                if string("path_type").is_some_and(|kind| kind == "hardlink") {
                    files.push(row.clone());
                }
                if let (Some(name), Some(text)) = (row.member_name(), string("prefix_placeholder")) {
                    let has_offsets = fields.get("offsets").is_some_and(|offsets| !offsets.is_null());
                    placeholders.insert(name, Placeholder { text, has_offsets });
                }
            };
            if Raw::new(&text).and_then(|top| paths(&text, top, see)).is_none() {
                fail!(Damaged, "{PATHS} is no list of up to {MAX_ROWS} paths in JSON");
            }
        }
        Ok(Self { info, zip, files, placeholders })
    }

    fn new_info(&self, changes: &Changes, work: &Work) -> Result<Edits> {
        let mut edits = Edits::new();
        for (name, parser) in [(PATHS, parse_paths as Parser), (FILES, rows::names)] {
            if let Some((index, text)) = self.info.manifest(name, work)? {
                edits.insert(index, vec![changes.update(&text, parser).at(name)?.into()]);
            }
        }
        Ok(edits)
    }
}

impl Manifest for Conda {
    fn hashes(&self) -> Options {
        Options { digest: Some(Hasher::sha256()), unpacks: self.zip.is_none(), ..Options::default() }
    }

    /// Checks each file that `paths.json` lists.
    fn check(&self, listing: &Listing) -> Result<()> {
        check_rows(self.files.iter(), listing, "paths.json")
    }

    fn placeholder(&self, name: &Path) -> Option<&Placeholder> {
        self.placeholders.get(name)
    }

    fn other_texts(&self, work: &Work) -> Result<Vec<(PathBuf, Mapped)>> {
        if self.zip.is_some() { self.info.texts("", PATHS, work) } else { Ok(Vec::new()) }
    }

    fn outer_file(&self) -> Option<&Mapped> {
        self.zip.as_ref().map(|(zip, _)| &zip.bytes)
    }

    fn finish(&self, new: NewTar, changes: &Changes, destination: &Destination) -> Result<Finished> {
        let Destination { start, level, work, .. } = *destination;
        let check = |info: Tar| Self::new(Arc::new(info), None, work)?.check(&new.listing);
        let Some((zip, parts)) = &self.zip else {
            // Here the manifest is a member, and has been updated as such.
            check(new.tar).at(FAILED_CHECK)?;
            return Ok(new.file);
        };
        let mut changed =
            BTreeMap::from([(parts.files, Packed::new(zip, parts.files, new.tar.bytes, level, work)?)]);
        let writer = TarWriter::new(&self.info, &Output::scratch, level, work);
        if let Some(info) = writer.apply(&self.new_info(changes, work)?, Options::default())? {
            changed.insert(parts.info, Packed::new(zip, parts.info, info.tar.bytes.clone(), level, work)?);
            check(info.tar).at(FAILED_CHECK)?;
        }
        super::zip::rewrite::rewrite(zip, ZipEdits { changed, ..ZipEdits::default() }, start()?, work)
    }
}
