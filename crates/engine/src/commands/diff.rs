//! `diff`: what has grown between two builds.

use super::inspect::{InspectOptions, Inspection, inspect_node, kernels};
use crate::base::error::{Error, Result, lossy};
use crate::base::sys::os;
use crate::base::work::Work;
use crate::host::skipped::Skipped;
use crate::package::open::Node;
use crate::package::scan::{Event, Scanned};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// auditwheel and delvewheel add a hash of at least this many digits to the name of a library.
const MIN_HASH_LEN: usize = 8;

/// The choices for [`diff`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// Threads and cancellation.
    pub work: Work,
}

/// The size of one thing in both inputs. It is 0 where the thing is not.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Change {
    /// What it is called, in the new input if that has it.
    pub name: String,
    /// Its size in the old input.
    pub bytes_before: u64,
    /// Its size in the new one.
    pub bytes_after: u64,
}

impl Change {
    /// How many bytes it has gained, or below 0 has lost.
    pub fn growth(&self) -> i64 {
        self.bytes_after.wrapping_sub(self.bytes_before).cast_signed()
    }
}

/// What differs in size. Each list has the largest growth first, and the largest loss last.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The old input.
    #[serde(serialize_with = "lossy")]
    pub old: PathBuf,
    /// The new input.
    #[serde(serialize_with = "lossy")]
    pub new: PathBuf,
    /// The size of the old input.
    pub bytes_before: u64,
    /// The size of the new one.
    pub bytes_after: u64,
    /// The files of a package or directory, by what they take in there.
    pub files: Vec<Change>,
    /// The rows of an [`Inspection`]: each GPU, and the host's.
    pub gpus: Vec<Change>,
    /// The templates of kernels, by their plain size over all GPUs.
    pub templates: Vec<Change>,
    /// The files of either input that could not be read. They count only toward `files`.
    pub errors: Vec<Error>,
    /// The files of the new input that may hold device code and were not opened.
    pub skipped: Vec<Skipped>,
}

type Sizes = BTreeMap<String, u64>;

struct Side {
    inspection: Inspection,
    files: Sizes,
    gpus: Sizes,
    templates: Sizes,
}

/// Compares the sizes of two files, packages or directories. All of their code is decompressed.
pub fn diff(old: impl AsRef<Path>, new: impl AsRef<Path>, options: &DiffOptions) -> Result<Difference> {
    // A missing file is better found before the other has been read.
    let [old, new] =
        [old.as_ref(), new.as_ref()].map(|path| Ok::<_, Error>((Node::open(path, &options.work)?, path)));
    let [old, new] = [old?, new?].map(|(node, path)| read(&node, path, &options.work));
    let (old, new) = (old?, new?);
    Ok(Difference {
        files: changes(under_new_names(old.files, &new.files), new.files),
        gpus: changes(old.gpus, new.gpus),
        templates: changes(old.templates, new.templates),
        bytes_before: old.inspection.bytes,
        bytes_after: new.inspection.bytes,
        old: old.inspection.path,
        new: new.inspection.path,
        errors: [old.inspection.errors, new.inspection.errors].concat(),
        skipped: new.inspection.skipped,
    })
}

fn read(node: &Node, path: &Path, work: &Work) -> Result<Side> {
    let mut templates = Sizes::new();
    let options = InspectOptions { work: work.clone(), ..InspectOptions::default() };
    let mut files = Sizes::new();
    let inspection = inspect_node(node, path, &options, &mut |event| match event {
        Event::File(leaf) => kernels::for_each(leaf.host, work, |kernel| {
            *templates.entry(kernel.template).or_default() += kernel.bytes
        }),
        // The input itself comes last.
        Event::Package(Scanned { listing, .. }) => {
            files = listing.files().map(|file| (os::with_slashes(&file.name), file.stored)).collect();
            Ok(())
        }
    })?;
    let gpus = inspection.rows.iter().map(|row| (row.name.clone(), row.stored)).collect();
    Ok(Side { inspection, files, gpus, templates })
}

/// A name without what changes from one release to the next, as in `libfoo-1a2b3c4d.so.1.2` and `foo-1.2.dist-info`.
fn without_versions(name: &str) -> Vec<&str> {
    let is_version = |word: &&str| {
        word.bytes().all(|byte| byte.is_ascii_digit())
            || (word.len() >= MIN_HASH_LEN && word.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    name.split(['.', '-', '+', '/']).filter(|word| !is_version(word)).collect()
}

/// Renames each `old` file that has gone, if exactly one `new` one has come that differs only in a version.
fn under_new_names(old: Sizes, new: &Sizes) -> Sizes {
    let mut unpaired = BTreeMap::<_, [Vec<&String>; 2]>::new();
    for (side, (own, other)) in [(&old, new), (new, &old)].into_iter().enumerate() {
        for name in own.keys().filter(|name| !other.contains_key(*name)) {
            unpaired.entry(without_versions(name)).or_default()[side].push(name);
        }
    }
    let mut renamed = old.clone();
    for [gone, come] in unpaired.values() {
        if let ([gone], [come]) = (&gone[..], &come[..]) {
            renamed.remove(*gone);
            renamed.insert((*come).clone(), old[*gone]);
        }
    }
    renamed
}

fn changes(mut old: Sizes, new: Sizes) -> Vec<Change> {
    let mut all = Vec::new();
    for (name, bytes_after) in new {
        all.push(Change { bytes_before: old.remove(&name).unwrap_or(0), name, bytes_after });
    }
    all.extend(old.into_iter().map(|(name, bytes_before)| Change { name, bytes_before, bytes_after: 0 }));
    all.retain(|change| change.growth() != 0);
    all.sort_by_key(|change| Reverse(change.growth()));
    all
}
