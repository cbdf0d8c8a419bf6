//! What a path may hold: one file, a wheel, or a folder with both.

pub mod record;
mod wheel;

pub use wheel::Wheel;

use crate::error::{Context, fail};
use crate::file_kind::{ZIP_MAGIC, has_extension, is_candidate, is_other_elf};
use crate::host::Host;
use crate::sys::map::Mapped;
use crate::{Result, Work};
use kernpress_format::target::Target;
use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// How deep folders may nest.
const MAX_DEPTH: usize = 256;

#[derive(Debug)]
pub enum Node {
    File(Mapped),
    Wheel(Wheel),
    Folder(PathBuf),
}

/// A file that may hold device code.
#[derive(Debug)]
pub struct Leaf<'a> {
    /// Its path in the package. It is empty if the package is this file.
    pub name: &'a Path,
    /// The bytes that it takes there, which in a wheel are deflated.
    pub stored: u64,
    pub host: &'a Host<'a>,
}

/// Everything under `root`, by relative name and in order. Links are not followed.
pub fn walk(root: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        if folder.components().count() > MAX_DEPTH {
            fail!(Limit, "folders nest more than {MAX_DEPTH} deep");
        }
        let path = root.join(&folder);
        for entry in fs::read_dir(&path).in_file(&path)? {
            let entry = entry.in_file(&path)?;
            let (name, metadata) = (folder.join(entry.file_name()), entry.metadata().in_file(&entry.path())?);
            pending.extend(metadata.is_dir().then(|| name.clone()));
            found.push((name, metadata));
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// The regular files under `root`, each by the first of its names.
pub fn distinct_files(root: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
    let (mut files, mut seen) = (walk(root)?, BTreeSet::new());
    files.retain(|(_, metadata)| metadata.is_file() && seen.insert((metadata.dev(), metadata.ino())));
    Ok(files)
}

impl Node {
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self::Folder(path.into()));
        }
        let map = Mapped::open(path)?;
        Ok(if map.starts_with(ZIP_MAGIC) {
            Self::Wheel(Wheel::new(map).in_file(path)?)
        } else {
            Self::File(map)
        })
    }

    /// Opens a file in a folder, unless it plainly has no device code.
    pub fn open_candidate(path: &Path) -> Result<Option<Self>> {
        if has_extension(path, "whl") {
            return Self::open(path).map(Some);
        }
        Ok(Some(Mapped::open(path)?).filter(|map| is_candidate(map)).map(Self::File))
    }

    pub fn host(&self) -> Result<Host<'_>> {
        match self {
            Self::File(map) => Host::from_map(map),
            _ => fail!(Request, "a wheel or folder where one file is expected"),
        }
    }

    /// In a package, another kind of ELF file is not at fault: it has nothing to shrink.
    pub fn host_if_supported(&self) -> Result<Option<Host<'_>>> {
        (!matches!(self, Self::File(map) if is_other_elf(map))).then(|| self.host()).transpose()
    }

    /// The bytes that it takes on disk. Hard links count once.
    pub fn len(&self) -> Result<u64> {
        Ok(match self {
            Self::File(map) => map.len() as u64,
            Self::Wheel(wheel) => wheel.bytes().len() as u64,
            Self::Folder(root) => distinct_files(root)?.iter().map(|(_, metadata)| metadata.len()).sum(),
        })
    }

    /// The file at `name` in this package.
    pub fn child(&self, name: &Path, work: &Work) -> Result<Self> {
        match self {
            Self::Folder(root) => match name.ancestors().skip(1).find(|outer| root.join(outer).is_file()) {
                Some(outer) => {
                    Self::open(&root.join(outer))?.child(name.strip_prefix(outer).unwrap_or(name), work)
                }
                None => Self::open(&root.join(name)),
            },
            Self::Wheel(wheel) => {
                match wheel.members().iter().position(|member| Path::new(&member.name) == name) {
                    Some(index) => wheel.open(index, work).map(Self::File),
                    None => fail!(Mismatch, "the other wheel has no such member"),
                }
            }
            Self::File(_) => fail!(Mismatch, "a wheel or folder is compared with one file"),
        }
    }

    /// Shows `visit` each file that may hold device code. Its errors get the file's name.
    pub fn for_each(&self, work: &Work, visit: &mut dyn FnMut(Leaf) -> Result<()>) -> Result<()> {
        self.visit(Path::new(""), None, work, visit, &mut |result| result)
    }

    /// As `for_each`, but a bad file in a package does not stop the rest. Returns their errors.
    pub fn for_each_sound(
        &self,
        work: &Work,
        visit: &mut dyn FnMut(Leaf) -> Result<()>,
    ) -> Result<Vec<crate::Error>> {
        let mut errors = Vec::new();
        self.visit(Path::new(""), None, work, visit, &mut |result| {
            errors.extend(result.err());
            work.progress.check()
        })?;
        Ok(errors)
    }

    /// Every GPU target with code in the files that can be read.
    pub fn targets(&self, work: &Work) -> Result<BTreeSet<Target>> {
        let mut targets = BTreeSet::new();
        self.for_each_sound(work, &mut |leaf| {
            targets.extend(leaf.host.targets());
            Ok(())
        })?;
        Ok(targets)
    }

    fn visit(
        &self,
        name: &Path,
        stored: Option<u64>,
        work: &Work,
        visit: &mut dyn FnMut(Leaf) -> Result<()>,
        judge: &mut dyn FnMut(Result<()>) -> Result<()>,
    ) -> Result<()> {
        work.progress.check()?;
        match self {
            Self::File(map) => {
                let host = if name == "" { Some(self.host()?) } else { self.host_if_supported()? };
                host.map_or(Ok(()), |host| {
                    visit(Leaf { name, stored: stored.unwrap_or(map.len() as u64), host: &host })
                })
            }
            Self::Wheel(wheel) => wheel.members().iter().enumerate().try_for_each(|(index, member)| {
                let inner = |map| {
                    Self::File(map).visit(
                        &name.join(member.name.trim_start_matches('/')),
                        Some(member.stored),
                        work,
                        visit,
                        judge,
                    )
                };
                let result = wheel.open_candidate(index, work).and_then(|map| map.map_or(Ok(()), inner));
                judge(result.at(member.name.escape_debug()))
            }),
            Self::Folder(root) => {
                for (name, _) in &distinct_files(root)? {
                    let path = root.join(name);
                    let result = Self::open_candidate(&path).and_then(|node| {
                        let judge = &mut |result: Result<()>| judge(result.in_file(&path));
                        node.map_or(Ok(()), |node| node.visit(name, None, work, visit, judge))
                    });
                    judge(result.in_file(&path))?;
                }
                Ok(())
            }
        }
    }
}
