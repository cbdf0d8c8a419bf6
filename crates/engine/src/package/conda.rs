//! Conda's packages. The older form is one tar file. A `.conda` is a zip file with two: the files, and what
//! describes them.
//!
//! See <https://docs.conda.io/projects/conda-build/en/stable/resources/package-spec.html>.

use super::format::{Destination, Format, Placeholder};
use super::listing::{Listing, Role, member_name};
use super::manifest::{Hasher, json};
use super::tar::file::Tar;
use super::tar::package::{Changes, Manifest, TarPackage};
use super::tar::reader::Options;
use super::tar::writer::{Edits, NewTar, TarWriter};
use super::zip::archive::Zip;
use super::zip::packed::Packed;
use crate::base::error::{Context, Error, ErrorKind, Faults, Result};
use crate::base::output::{Finished, Output};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::host::compare::FAILED_CHECK;
use serde_json::Value;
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
    /// The content of `paths.json`, which the oldest packages lack.
    paths: Value,
    placeholders: BTreeMap<PathBuf, Placeholder>,
}

/// Finds the tar files of a `.conda`.
pub fn parts(zip: &Zip) -> Option<Parts> {
    let names = || zip.members.iter().map(|member| &member.name);
    let find = |start: &str| names().position(|name| name.starts_with(start) && name.contains(".tar"));
    names().find(|name| *name == "metadata.json")?;
    Some(Parts { files: find("pkg-")?, info: find("info-")? })
}

pub fn is_in(tar: &Listing) -> bool {
    tar.find(PATHS).is_some()
}

pub fn from_zip(zip: Zip, parts: Parts, work: &Work) -> Result<Box<dyn Format>> {
    let open = |index: usize| zip.open(index, work).at(&zip.members[index].name);
    let [files, info] = [open(parts.files)?, open(parts.info)?].map(|bytes| Arc::new(Tar::new(bytes, false)));
    info.list(work).at(&zip.members[parts.info].name)?;
    Ok(TarPackage::with(files, Conda::new(info, Some((zip, parts)), work)?))
}

pub fn from_tar(tar: Arc<Tar>, work: &Work) -> Result<Box<dyn Format>> {
    Ok(TarPackage::with(tar.clone(), Conda::new(tar, None, work)?))
}

/// The items of `paths.json`, each with its file's name.
fn items(paths: &Value) -> impl Iterator<Item = (PathBuf, &Value)> {
    let items = paths["paths"].as_array().into_iter().flatten();
    items.filter_map(|item| Some((member_name(item["_path"].as_str()?.as_bytes()), item)))
}

impl Conda {
    fn new(info: Arc<Tar>, zip: Option<(Zip, Parts)>, work: &Work) -> Result<Self> {
        let paths = match info.manifest(PATHS, work)? {
            Some((_, text)) => json(&text).at(PATHS)?,
            None => Value::Null,
        };
        let mut placeholders = BTreeMap::new();
        for (name, item) in items(&paths) {
            if let Some(text) = item["prefix_placeholder"].as_str() {
                let has_offsets = !item["offsets"].is_null();
                placeholders.insert(name, Placeholder { text: text.into(), has_offsets });
            }
        }
        Ok(Self { info, zip, paths, placeholders })
    }

    /// The new text of `paths.json`. A symbolic link is listed with its target's hash and size.
    fn new_paths(&self, changes: &Changes) -> Vec<u8> {
        let mut paths = self.paths.clone();
        if let Some(list) = paths.get_mut("paths").and_then(Value::as_array_mut) {
            list.retain(|item| !item["_path"].as_str().is_some_and(|name| changes.has_lost(name.as_bytes())));
            for item in list.iter_mut().filter_map(Value::as_object_mut) {
                let name = item.get("_path").and_then(Value::as_str).unwrap_or_default();
                let entry = changes.old.resolve_file(&member_name(name.as_bytes()));
                if let Some(new) = entry.and_then(|entry| changes.new_content(entry)) {
                    item.entry("sha256").and_modify(|old| *old = new.digest.clone().into());
                    item.entry("size_in_bytes").and_modify(|old| *old = new.len.into());
                }
            }
        }
        format!("{paths:#}").into_bytes()
    }

    fn new_info(&self, changes: &Changes, work: &Work) -> Result<Edits> {
        let mut edits = Edits::new();
        if let Some((index, _)) = self.info.manifest(PATHS, work)? {
            edits.insert(index, vec![Mapped::from(self.new_paths(changes)).into()]);
        }
        if let Some((index, list)) = self.info.manifest(FILES, work)? {
            let lines = list.split_inclusive(|&byte| byte == b'\n');
            let kept = lines.filter(|line| !changes.has_lost(line.trim_ascii_end()));
            edits.insert(index, vec![Mapped::from(Vec::from_iter(kept.flatten().copied())).into()]);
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
        let mut faults = Faults::default();
        for (name, item) in items(&self.paths).filter(|(_, item)| item["path_type"] == "hardlink") {
            let cause = match listing.find_file(&name) {
                Some(entry) if entry.role != Role::File => continue,
                Some(entry)
                    if item["sha256"]
                        .as_str()
                        .is_none_or(|hash| Some(hash) == entry.seen.digest.as_deref())
                        && item["size_in_bytes"].as_u64().is_none_or(|len| len == entry.len) =>
                {
                    continue;
                }
                Some(_) => "does not have the hash and size in paths.json",
                None => "is in paths.json, but not in the package",
            };
            faults.add(Error::new(ErrorKind::Damaged, format_args!("{} {cause}", name.display())));
        }
        faults.into_result()
    }

    fn placeholder(&self, name: &Path) -> Option<&Placeholder> {
        self.placeholders.get(name)
    }

    fn outer_file(&self) -> Option<&Mapped> {
        self.zip.as_ref().map(|(zip, _)| &zip.bytes)
    }

    fn update_within(&self, changes: &Changes, work: &Work) -> Result<Edits> {
        if self.zip.is_some() { Ok(Edits::new()) } else { self.new_info(changes, work) }
    }

    fn finish(&self, new: NewTar, changes: &Changes, destination: &Destination) -> Result<Finished> {
        let Destination { start, level, work, .. } = *destination;
        let check = |info: Tar| Self::new(Arc::new(info), None, work)?.check(&new.listing);
        let Some((zip, parts)) = &self.zip else {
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
        super::zip::rewrite::rewrite(zip, changed, &Default::default(), start()?, work)
    }
}
