//! Opens an input as an archive, and checks every entry.

pub use kernpress_pack::internal::{open, read_all};

use crate::base::error::{Context, Error, ErrorKind, Faults, Result};
use crate::base::work::Work;
use crate::device::hip;
use crate::package::open::Node;
use kernpress_loader::{Archive, Entry};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Opens `node` if it is a file that begins as an archive does.
pub fn open_node(node: &Node) -> Result<Option<Archive<'_>>> {
    if let Node::File(map) = node { open(map) } else { Ok(None) }
}

/// The hash of each entry by its name and GPU. It is `None` for an entry that does not decode, or is not compared.
type Digests<'a> = BTreeMap<(&'a str, &'a str), Option<[u8; 8]>>;

fn digests<'a>(
    archive: &Archive<'a>,
    is_compared: bool,
    work: &Work,
    faults: &mut Faults,
) -> Result<Digests<'a>> {
    let mut digests = Digests::new();
    let digest = |_: &Entry, content: Result<Vec<u8>>| {
        Ok(content.map(|bytes| is_compared.then(|| hip::hash([bytes]))))
    };
    read_all(
        archive,
        work,
        |_| true,
        digest,
        |entry, digest| {
            digests.insert((entry.name, entry.gpu), faults.note(digest)?.flatten());
            Ok(())
        },
    )?;
    Ok(digests)
}

/// Decodes everything, and reports each fault. With an `original`, that must hold the same entries.
pub fn verify(archive: &Archive, original: Option<(Archive, &Path)>, work: &Work) -> Result<()> {
    let mut faults = Faults::default();
    let ours = digests(archive, original.is_some(), work, &mut faults)?;
    if let Some((original, path)) = original {
        let mut their_faults = Faults::default();
        let theirs = digests(&original, true, work, &mut their_faults).in_file(path)?;
        faults.note(their_faults.into_result().in_file(path))?;
        for key @ (name, gpu) in BTreeSet::from_iter(ours.keys().chain(theirs.keys())) {
            let what = match (ours.get(key), theirs.get(key)) {
                (Some(Some(a)), Some(Some(b))) if a != b => "differs from the original's",
                (Some(_), Some(_)) => continue,
                (Some(_), None) => "is not in the original",
                (None, _) => "is missing",
            };
            let entry = format!("{name} {gpu}");
            faults.add(Error::new(ErrorKind::Mismatch, format_args!("{} {what}", entry.trim_end())));
        }
    }
    faults.into_result()
}
