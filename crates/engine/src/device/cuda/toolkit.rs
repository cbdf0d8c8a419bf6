//! The CUDA release that built a fat binary, as its images name it.

use super::driver::PTX_TO_CUDA;
use super::fatbin::Fatbin;
use crate::base::work::Work;
use crate::device::kind::{PTX_HEAD, has_old_cubin_abi};
use crate::device::release::Release;
use kernpress_binary::elf::raw::{EM_CUDA, Header};
use memchr::memmem;
use zerocopy::FromBytes;

/// Precedes the release in a cubin's `.note.nv.tkinfo`, and in the comment at the top of PTX.
const BANNER: &[u8] = b"Cuda compilation tools, release ";

impl Fatbin<'_> {
    /// The release that its smallest image names. Damage is left for the reader of all images to report.
    pub fn toolkit(&self, work: &Work) -> Option<Release> {
        let readable =
            self.entries.iter().filter(|entry| entry.images.iter().any(|image| !image.is_opaque()));
        let entry = readable.min_by_key(|entry| entry.plain_len)?;
        named_in(&self.decode(entry, work).ok()?[entry.images[0].range.clone()])
    }
}

fn named_in(image: &[u8]) -> Option<Release> {
    let after =
        |text: &[u8], marker: &[u8]| Release::leading(&text[memmem::find(text, marker)? + marker.len()..]);
    if let Ok((header, _)) = Header::read_from_prefix(image)
        && header.machine == EM_CUDA
        && has_old_cubin_abi(&header)
    {
        // Such a cubin has no banner, but its `e_version` is 129 for CUDA 12.9.
        let version = u16::try_from(header.version).ok()?;
        return Some(Release::new(version / 10, version % 10));
    }
    after(image, BANNER).or_else(|| {
        let ptx = after(&image[..image.len().min(PTX_HEAD)], b".version ")?;
        Some(Release::new(ptx.major.checked_add(PTX_TO_CUDA)?, 0))
    })
}
