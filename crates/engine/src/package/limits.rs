//! How much a package may hold. The largest real ones, container images, have a tenth of each.

use crate::base::error::{Result, fail};
use kernpress_format::bundle::MAX_LEN;
use std::path::Path;

const MAX_MEMBERS: usize = 2_000_000;
const MAX_UNPACKED: u128 = 512 << 30;
/// How many packages may lie around one that is still opened. A layer lies within its image.
pub const MAX_DEPTH: usize = 4;
/// A name or a link's text, as in Linux, and how deep a name may lie.
pub const MAX_NAME_LEN: usize = 4096;
pub const MAX_DIRECTORIES: usize = 256;
/// All names and links together.
pub const MAX_NAMES_LEN: usize = 128 << 20;
/// A list of a package's files, such as a RECORD. That of 20,000 files takes 3 MB.
pub const MAX_MANIFEST: u64 = 64 << 20;
pub const MAX_ROWS: usize = 1_000_000;
/// All manifests of an input together. A large conda environment has 150 MB, and 1,000,000 rows.
pub const MAX_ALL_MANIFESTS: u64 = 512 << 20;
pub const MAX_ALL_ROWS: usize = 10_000_000;
/// The entries of all images in one layout, where a layer counts for each image that has it.
pub const MAX_MERGED: usize = 5_000_000;
/// How many of its rows are named if they are wrong.
pub const MOST_FAULTS: usize = 1000;
/// The values of a small JSON document, such as an image's manifest.
pub const MAX_JSON_VALUES: usize = 100_000;
/// The digests in all text files of an input.
pub const MAX_DIGESTS: usize = 10_000_000;
/// The most of one text file that is searched for digests. The index of conda-forge has 300 MB, or 50 MB compressed.
pub const MAX_TEXT: u64 = 1 << 30;
pub const MAX_COMPRESSED_TEXT: u64 = 128 << 20;

/// Refuses a package with this many members and bytes so far.
pub fn check_totals(members: usize, unpacked: u128) -> Result<()> {
    if members > MAX_MEMBERS {
        fail!(Limit, "it has more than {MAX_MEMBERS} members");
    }
    if unpacked > MAX_UNPACKED {
        fail!(Limit, "it unpacks to more than 512 GiB");
    }
    Ok(())
}

/// Refuses a member's name, or a link's text.
pub fn check_name(name: &Path) -> Result<()> {
    let start = || name.to_string_lossy().chars().take(60).collect::<String>();
    if name.as_os_str().len() > MAX_NAME_LEN {
        fail!(Limit, "the name that begins {} has more than {MAX_NAME_LEN} bytes", start());
    }
    if name.iter().count() > MAX_DIRECTORIES + 1 {
        fail!(Limit, "the name that begins {} lies more than {MAX_DIRECTORIES} directories deep", start());
    }
    Ok(())
}

/// What the listings that are in memory together may hold.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub members: usize,
    pub names_len: usize,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.members += other.members;
        self.names_len += other.names_len;
    }

    pub fn check(self) -> Result<()> {
        if self.names_len > MAX_NAMES_LEN {
            fail!(Limit, "the names of its members take more than {} MiB", MAX_NAMES_LEN >> 20);
        }
        check_totals(self.members, 0)
    }
}

/// Refuses to unpack a member of this size.
pub fn check_member(name: &Path, len: u64) -> Result<()> {
    if len > MAX_LEN {
        fail!(Limit, "{} declares {len} bytes, over the limit of 16 GiB", name.display());
    }
    Ok(())
}
