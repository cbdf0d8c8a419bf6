//! `verify`: a file's own integrity, and whether it holds the same code as another.

use crate::compare::compare;
use crate::container::check_kept;
use crate::error::{Context, fail, lossy};
use crate::file_kind::has_extension;
use crate::links::Links;
use crate::pack::unpack;
use crate::package::{Leaf, Node, distinct_files};
use crate::sys::map::Mapped;
use crate::{Error, ErrorKind, Gpu, Result, Work};
use kernpress_loader::Archive;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The choices for [`verify`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// A file, wheel or folder whose code objects this one must hold, under the same IDs and wrappers.
    pub against: Option<PathBuf>,
    /// Expect only the code that shrinking `against` for these GPUs leaves.
    pub keep: Vec<Gpu>,
    /// Threads and cancellation.
    pub work: Work,
}

/// What [`verify`] found to be sound.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// The file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// How many containers of device code, such as bundles, it has.
    pub containers: usize,
    /// How many code objects it has.
    pub code_objects: usize,
    /// How many of those are the original's with their debug sections dropped.
    pub stripped: usize,
}

/// Checks the structure, wrappers, hashes and checksums of a file, wheel, folder or archive.
///
/// A plain container carries no hash, so only a comparison can vouch for the code in it.
pub fn verify(path: impl AsRef<Path>, options: &VerifyOptions) -> Result<Verified> {
    let path = path.as_ref();
    run(&Node::open(path)?, options).map(|verified| Verified { path: path.into(), ..verified }).in_file(path)
}

fn run(node: &Node, options: &VerifyOptions) -> Result<Verified> {
    let (work, against) = (&options.work, options.against.as_deref());
    if let Some(archive) = unpack::open_node(node)? {
        let code_objects = check_archive(&archive, against, work)?;
        return Ok(Verified { containers: 1, code_objects, ..Verified::default() });
    }
    let mut verified = Verified::default();
    check_packaging(node, against, work, &mut verified)?;
    let original = against.map(|path| Node::open(path).map(|node| (node, path))).transpose()?;
    let mut names = BTreeSet::new();
    node.for_each(work, &mut |leaf| {
        let host = leaf.host;
        if let Some((original, path)) =
            original.as_ref().filter(|_| leaf.name == "" || !host.containers.is_empty())
        {
            let child = (leaf.name != "").then(|| original.child(leaf.name, work)).transpose()?;
            verified.stripped += compare(
                host,
                &child.as_ref().unwrap_or(original).host().in_file(path)?,
                Some(path),
                &options.keep,
                work,
            )?;
            names.insert(leaf.name.to_owned());
        } else {
            Links::all(host)?;
            let decode = |index: usize| {
                host.containers[index].read(true, work).map(|_| host.release(host.containers[index].stored()))
            };
            work.in_order(&host.weights(), decode, |_, ()| Ok(()))?;
        }
        verified.containers += host.containers.len();
        verified.code_objects += host
            .containers
            .iter()
            .flat_map(|container| container.images())
            .filter(|image| image.len > 0)
            .count();
        Ok(())
    })?;
    if let Some((original, path)) = &original {
        let (mut targets, mut missing) = (BTreeSet::new(), None);
        let mut note = |leaf: Leaf| {
            targets.extend(leaf.host.targets());
            if !leaf.host.containers.is_empty() && !names.contains(leaf.name) {
                missing = Some(leaf.name.to_owned());
            }
            Ok(())
        };
        original.for_each(work, &mut note).in_file(path)?;
        check_kept(&targets, &options.keep).in_file(path)?;
        if let Some(name) = missing {
            fail!(Mismatch, "the device code of {} is missing", name.display());
        }
    }
    Ok(verified)
}

fn open_archive<'a>(map: &'a Mapped, path: &Path) -> Result<Archive<'a>> {
    let refuse = || Error::new(ErrorKind::Request, "it is not a kernpress archive");
    unpack::open(map).and_then(|archive| archive.ok_or_else(refuse)).in_file(path)
}

/// Returns how many entries it has.
fn check_archive(archive: &Archive, against: Option<&Path>, work: &Work) -> Result<usize> {
    let map = against.map(Mapped::open).transpose()?;
    let original = map.as_ref().zip(against).map(|(map, path)| open_archive(map, path)).transpose()?;
    unpack::verify(archive, original.zip(against), work).map(|()| archive.len())
}

/// Checks what lies around the libraries: each wheel's RECORD, and the archives in a folder.
fn check_packaging(node: &Node, against: Option<&Path>, work: &Work, verified: &mut Verified) -> Result<()> {
    let root = match node {
        Node::File(_) => return Ok(()),
        Node::Wheel(wheel) => {
            return wheel.check_complete(work).and_then(|()| wheel.check_record(|_| true, work));
        }
        Node::Folder(root) => root,
    };
    for (name, _) in distinct_files(root)? {
        let path = root.join(&name);
        if has_extension(&name, "whl") {
            check_packaging(&Node::open(&path)?, None, work, verified).in_file(&path)?;
        } else if has_extension(&name, "kpa") {
            let original = against.filter(|against| against.is_dir()).map(|against| against.join(&name));
            let map = Mapped::open(&path)?;
            verified.code_objects +=
                check_archive(&open_archive(&map, &path)?, original.as_deref(), work).in_file(&path)?;
            verified.containers += 1;
        }
    }
    Ok(())
}
