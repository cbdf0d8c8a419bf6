//! How much a package may hold. The largest real ones, container images, have a tenth of each.

use crate::base::error::{Result, fail};
use kernpress_format::bundle::MAX_LEN;
use std::path::Path;

const MAX_MEMBERS: usize = 2_000_000;
const MAX_UNPACKED: u128 = 512 << 30;
/// How many packages may lie around one that is still opened. A layer lies within its image.
pub const MAX_DEPTH: usize = 4;
/// A list of a package's files, such as a RECORD. That of 20,000 files takes 3 MB.
pub const MAX_MANIFEST: u64 = 256 << 20;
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

/// Refuses to unpack a member of this size.
pub fn check_member(name: &Path, len: u64) -> Result<()> {
    if len > MAX_LEN {
        fail!(Limit, "{} declares {len} bytes, over the limit of 16 GiB", name.display());
    }
    Ok(())
}
