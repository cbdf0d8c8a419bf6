//! Conda's packages. The older form is one tar file. A `.conda` is a zip file with two: the files, and what
//! describes them.
//!
//! See <https://docs.conda.io/projects/conda-build/en/stable/resources/package-spec.html>.

use super::member_name;
use super::tar::{Tar, TarWriter};
use super::zip::{Record, Zip};
use crate::base::error::{Context, Error, ErrorKind, Faults, Result};
use crate::base::output::{Finished, Output};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::codec::Level;
use memchr::memmem;
use serde_json::Value;
use sha2::Sha256;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const PATHS: &str = "info/paths.json";
/// The older list, with a name on each line.
const FILES: &str = "info/files";
/// The indices of the two tar files in a `.conda`.
pub type Parts = [usize; 2];

pub struct Conda {
    pub files: Tar,
    split: Option<Split>,
    /// The content of `paths.json`, which the oldest packages lack.
    paths: Value,
    /// For each file in which the installer replaces text by its prefix, that text.
    placeholders: BTreeMap<PathBuf, Placeholder>,
}

struct Split {
    zip: Zip,
    parts: Parts,
    info: Tar,
}

struct Placeholder {
    text: String,
    /// Whether the places of the text are listed too.
    has_offsets: bool,
}

/// The items of `paths.json`, each with its file's name.
fn items(paths: &Value) -> impl Iterator<Item = (PathBuf, &Value)> {
    let items = paths["paths"].as_array().into_iter().flatten();
    items.filter_map(|item| Some((member_name(item["_path"].as_str()?.as_bytes()), item)))
}

impl Conda {
    /// Finds the tar files of a `.conda`: that with the files, and that with the description.
    pub fn parts(zip: &Zip) -> Option<Parts> {
        let find = |start: &str| {
            zip.members()
                .iter()
                .position(|member| member.name.starts_with(start) && member.name.contains(".tar"))
        };
        zip.members().iter().find(|member| member.name == "metadata.json")?;
        Some([find("pkg-")?, find("info-")?])
    }

    pub fn is_in(tar: &Tar) -> bool {
        tar.find(PATHS).is_some()
    }

    pub fn from_zip(zip: Zip, parts: Parts, work: &Work) -> Result<Self> {
        let [files, info] = parts.map(|index| {
            zip.open(index, None, work)
                .and_then(|bytes| Tar::open(bytes, work))
                .at(&zip.members()[index].name)
        });
        Self::new(files?, Some(Split { info: info?, zip, parts }), work)
    }

    pub fn from_tar(tar: Tar, work: &Work) -> Result<Self> {
        Self::new(tar, None, work)
    }

    fn new(files: Tar, split: Option<Split>, work: &Work) -> Result<Self> {
        let info = split.as_ref().map_or(&files, |split| &split.info);
        let paths = match info.manifest(PATHS, work)? {
            Some((_, text)) => super::json(&text).at(PATHS)?,
            None => Value::Null,
        };
        let mut placeholders = BTreeMap::new();
        for (name, item) in items(&paths) {
            if let Some(text) = item["prefix_placeholder"].as_str() {
                placeholders
                    .insert(name, Placeholder { text: text.into(), has_offsets: !item["offsets"].is_null() });
            }
        }
        Ok(Self { files, split, paths, placeholders })
    }

    pub fn bytes(&self) -> &[u8] {
        self.split.as_ref().map_or(&self.files.bytes, |split| split.zip.bytes())
    }

    /// Whether the installer would do to a file's `new` content what it does to its `old`. It would not if the
    /// placeholder is in device code, where compression hides it.
    pub fn keeps_placeholder(&self, name: &Path, old: &Mapped, new: &Mapped) -> bool {
        let Some(Placeholder { text, has_offsets }) = self.placeholders.get(name) else { return true };
        let count = |content: &Mapped| {
            let count = memmem::find_iter(content, text).count();
            content.release(content);
            count
        };
        !has_offsets && count(old) == count(new)
    }

    /// Checks each file that `paths.json` lists.
    pub fn check(&self, work: &Work) -> Result<()> {
        let listings = self.files.listings::<Sha256>(work)?;
        let mut faults = Faults::default();
        for (name, item) in items(&self.paths).filter(|(_, item)| item["path_type"] == "hardlink") {
            let cause = match listings.get(name.as_path()) {
                Some(listing)
                    if item["sha256"].as_str().is_none_or(|hash| hash == listing.hash)
                        && item["size_in_bytes"].as_u64().is_none_or(|len| len == listing.len) =>
                {
                    continue;
                }
                Some(_) => "does not have the hash and size in paths.json",
                None if self.files.find(&name).is_some() => continue,
                None => "is in paths.json, but not in the package",
            };
            faults.add(Error::new(ErrorKind::Damaged, format_args!("{} {cause}", name.display())));
        }
        faults.into_result()
    }

    /// The text of `paths.json` for the new `files`. A symbolic link is listed with its target's hash and size.
    fn new_paths(&self, files: &Tar, work: &Work) -> Result<Vec<u8>> {
        let listings = files.listings::<Sha256>(work)?;
        let mut paths = self.paths.clone();
        let Some(list) = paths.get_mut("paths").and_then(Value::as_array_mut) else {
            return Ok(format!("{paths:#}").into_bytes());
        };
        list.retain(|item| {
            !item["_path"].as_str().is_some_and(|name| self.files.has_lost(name.as_bytes(), files))
        });
        for item in list.iter_mut().filter_map(Value::as_object_mut) {
            let name = member_name(item.get("_path").and_then(Value::as_str).unwrap_or_default().as_bytes());
            let Some(index) = files.resolve(&name) else { continue };
            let Some(listing) = listings.get(files.entries[index].name.as_path()) else { continue };
            let old = self.files.resolve(&name).map(|old| &self.files.entries[old]);
            if old.is_some_and(|old| !old.differs_from(&files.entries[index])) {
                continue;
            }
            for (key, value) in
                [("sha256", Value::from(&listing.hash[..])), ("size_in_bytes", listing.len.into())]
            {
                item.entry(key).and_modify(|old| *old = value);
            }
        }
        Ok(format!("{paths:#}").into_bytes())
    }

    /// Writes the package with the new `files`. The result is read back.
    pub fn rewrite(&self, files: &Tar, output: Output, level: Level, work: &Work) -> Result<Finished> {
        let with_new_paths = |info: &Tar, output: Output| {
            let mut writer = TarWriter::new(info, output, level, work)?;
            let mut changed = BTreeMap::new();
            if let Some(index) = info.find(PATHS) {
                changed.insert(index, self.new_paths(files, work)?);
            }
            if let Some((index, list)) = info.manifest(FILES, work)? {
                let lines = list.split_inclusive(|&byte| byte == b'\n');
                let kept = lines.filter(|line| !self.files.has_lost(line.trim_ascii_end(), files));
                changed.insert(index, kept.flatten().copied().collect());
            }
            for (index, content) in changed {
                writer.replace(index, &content, |_| {})?;
            }
            writer.finish()
        };
        let (output, new) = match &self.split {
            None => {
                let (output, tar) = with_new_paths(files, output)?;
                (output, Self::from_tar(tar, work))
            }
            Some(Split { zip, parts, info }) => {
                let (_, info) = with_new_paths(info, Output::scratch()?)?;
                let files = zip.pack(parts[0], files.bytes.clone(), level, work)?;
                let info = zip.pack(parts[1], info.bytes, level, work)?;
                let output = zip.rewrite(
                    &Record::default(),
                    &[(parts[0], &files), (parts[1], &info)].into(),
                    &BTreeSet::new(),
                    output,
                    work,
                )?;
                let new = Self::from_zip(Zip::new(output.map()?)?, *parts, work);
                (output, new)
            }
        };
        new.and_then(|new| new.check(work)).at(super::FAILED_CHECK)?;
        Ok(output)
    }
}
