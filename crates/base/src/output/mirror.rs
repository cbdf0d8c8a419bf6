//! The parts of a directory's copy that are not regular files.

use super::temporary::Named;
use super::{Attributes, Likeness, Loss, paths};
use crate::error::{Context, Result};
use crate::sys::os;
use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

/// Makes `to` a link like `from`, which has `metadata`.
pub fn symbolic_link(from: &Path, metadata: &Metadata, to: &Path) -> Result<()> {
    let target = fs::read_link(from).in_file(from)?;
    replace(to, |temporary| os::symbolic_link(&target, temporary))?;
    os::set_link_attributes(to, metadata);
    Ok(())
}

/// Makes `name` another name of `file`.
pub fn hard_link(file: &Path, name: &Path) -> Result<()> {
    replace(name, |temporary| fs::hard_link(file, temporary))
}

/// Gives the directory `to` the attributes of `from`. Returns what could not be carried over.
pub fn folder_attributes(from: &Path, to: &Path) -> Result<Vec<Loss>> {
    let attributes = Attributes::of(from).in_file(from)?;
    let folder = os::open_folder(to).in_file(to)?;
    attributes.pass_on(&folder, Likeness::Mirror { same_content: true }, None).in_file(to)
}

/// Puts the link that `make` creates at `path`, in one step.
fn replace(path: &Path, make: impl FnMut(&Path) -> io::Result<()>) -> Result<()> {
    let (link, ()) = Named::make(paths::folder_of(path), make).in_file(path)?;
    link.rename(path).in_file(path)
}
