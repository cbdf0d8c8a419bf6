//! `verify`: a file's own integrity, and whether it holds the same code as another.

use crate::compare::compare;
use crate::container::check_kept;
use crate::error::{Context, fail, lossy};
use crate::file_kind::has_extension;
use crate::links::Links;
use crate::pack::unpack;
use crate::package::{Leaf, Node, distinct_files};
use crate::sys::map::Mapped;
use crate::{Gpu, Result, Work};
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
        let map = against.map(Mapped::open).transpose()?;
        let open = |(map, path)| match unpack::open(map).in_file(path)? {
            Some(original) => Ok((original, path)),
            None => fail!(Request, "an archive is compared with {}, which is none", path.display()),
        };
        unpack::verify(&archive, map.as_deref().zip(against).map(open).transpose()?, work)?;
        return Ok(Verified { containers: 1, code_objects: archive.len(), ..Verified::default() });
    }
    check_packaging(node, work)?;
    let original = against.map(|path| Node::open(path).map(|node| (node, path))).transpose()?;
    let (mut verified, mut names) = (Verified::default(), BTreeSet::new());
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

/// Checks what lies around the device code: each wheel's RECORD, and the archives in a folder.
fn check_packaging(node: &Node, work: &Work) -> Result<()> {
    match node {
        Node::Wheel(wheel) => wheel.check_complete(work).and_then(|()| wheel.check_record(|_| true, work)),
        Node::File(map) => unpack::open(map)?.map_or(Ok(()), |archive| unpack::verify(&archive, None, work)),
        Node::Folder(root) => distinct_files(root)?
            .into_iter()
            .filter(|(name, _)| has_extension(name, "whl kpa"))
            .map(|(name, _)| root.join(name))
            .try_for_each(|path| check_packaging(&Node::open(&path)?, work).in_file(&path)),
    }
}
