//! `verify`: a file's own integrity, and whether it holds the same code as another.

mod comparison;
mod file;
mod options;
mod packages;
mod parts;
mod repeated;

pub use options::{Verified, VerifyOptions};

use crate::base::error::{Context, Result};
use crate::device::gpu::check_kept;
use crate::package::open::Node;
use comparison::compare;
use packages::Original;
use std::path::Path;

/// Checks the structure, wrappers, hashes and checksums of a file, package, directory or archive.
///
/// Against the wheel that they were split from, it takes one part or the directory of all, and needs no GPUs named.
/// A plain container carries no hash, so only a comparison can vouch for the code in it.
/// The check goes on past a fault: the error is the first, and has the rest as its [`others`](crate::base::error::Error::others).
pub fn verify(path: impl AsRef<Path>, options: &VerifyOptions) -> Result<Verified> {
    let path = path.as_ref();
    let against = options.against.as_deref();
    if let Some(against) = against
        && let Some(verified) = parts::verify(path, against, options)?
    {
        return Ok(Verified { path: path.into(), ..verified });
    }
    let node = Node::open(path, &options.work)?;
    let original = against.map(|against| Node::open(against, &options.work)).transpose()?;
    let original = original.as_ref().zip(against).map(|(node, path)| Original { node, path });
    let (verified, targets) = compare(&node, original, options).in_file(path)?;
    if let Some(against) = against {
        check_kept(&targets, &[&options.for_gpus[..], &options.keep].concat()).in_file(against)?;
    }
    Ok(Verified { path: path.into(), ..verified })
}
