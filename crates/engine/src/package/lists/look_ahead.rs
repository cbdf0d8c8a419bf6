//! Reads the text files of a package before any of its files is changed.

use super::index::Index;
use crate::base::error::{ErrorKind, Result};
use crate::host::file_kind::FileKind;
use crate::package::format::Storage;
use crate::package::member::Content;
use crate::package::open::{Node, Package};
use crate::package::walk::Walk;

/// Completes the `index`. A damaged member is passed over, as the shrink itself reports it.
pub fn look_ahead(input: &Package, index: &Index, walk: Walk) -> Result<()> {
    let walk = Walk { wants: |_, kind| matches!(kind, FileKind::Text | FileKind::Package), ..walk };
    read(input, index, walk)?;
    index.shelf.clear();
    index.complete(walk.work).map(drop)
}

fn read(package: &Package, index: &Index, walk: Walk) -> Result<()> {
    let walked = package.read(walk, |member| match member.treatment.kind {
        FileKind::Text => index.read(member, walk.work).map(drop),
        FileKind::Package if !member.treatment.is_excluded => {
            member.open(walk.work, |content| match content {
                Content::Node(Node::Package(inner)) => read(inner, index, walk),
                _ => Ok(()),
            })
        }
        _ => Ok(()),
    })?;
    index.end_package(package, &walked.listing, walk.work)?;
    // A list that the system could not give may have any file in it. In a directory, the shrink fails on that file too.
    let is_directory = package.properties().storage == Storage::SeparateFiles;
    walked.faults.into_iter().find(|fault| fault.kind() == ErrorKind::Io && !is_directory).map_or(Ok(()), Err)
}
