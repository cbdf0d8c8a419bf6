//! A cubin in a Zstandard frame, which its library decompresses by itself.

use crate::base::error::{Context, Result};
use crate::base::sys::map::Bytes;
use crate::base::work::Work;
use crate::codec;
use crate::device::cuda::trim;
use crate::device::image::{Image, Packing, Storage};
use crate::device::kernel;
use crate::device::kind::cubin_model;
use crate::device::place::Place;
use kernpress_binary::elf::raw::{EM_CUDA, Header};
use kernpress_format::target::Target;
use kernpress_format::zstd::{FrameHeader, skip_frame};
use kernpress_format::{Cursor, fatbin};
use zerocopy::{FromBytes, IntoBytes};

#[derive(Debug)]
pub struct PackedCubin<'a> {
    pub place: Place,
    pub stored: &'a [u8],
    len: usize,
    /// It is read from the first block, and so lacks an `a` that only a later section gives.
    target: Target,
    header: Header,
}

impl<'a> PackedCubin<'a> {
    pub fn parse(rest: &'a [u8], place: Place) -> Option<Self> {
        let len = FrameHeader::read(&mut Cursor::new(rest)).ok()??.content_size?;
        let mut cursor = Cursor::new(rest);
        if len > skip_frame(&mut cursor).ok()?.min(fatbin::MAX_IMAGE) {
            return None;
        }
        let frame = &rest[..rest.len() - cursor.rest().len()];
        let head = codec::unzstd_head(frame, len as usize, size_of::<Header>()).ok()?.plain;
        let (header, _) = Header::read_from_prefix(&head).ok()?;
        let target = Target::split(&cubin_model(&header, false)).filter(Target::is_nvidia)?;
        let is_cubin = kernel::machine(&head) == Some(EM_CUDA) && header.shoff < len;
        is_cubin.then_some(Self { place, stored: frame, len: len as usize, target, header })
    }

    pub fn form(&self) -> String {
        "zstd cubin".into()
    }

    pub fn images(&self) -> Vec<Image> {
        if trim::is_cleared(self.header.as_bytes()) {
            return Vec::new();
        }
        let plain = Image::plain(self.target.to_string(), Some(self.target.clone()), self.len);
        let storage = Storage { packing: Packing::Zstd, minimum: None };
        vec![Image { storage, stored_share: self.stored.len(), ..plain }]
    }

    pub fn plain_len(&self) -> usize {
        self.len
    }

    /// A frame of the same length that holds no code.
    pub fn cleared(&self) -> Option<Vec<u8>> {
        trim::cleared_frame(self.header.as_bytes(), self.len, self.stored.len())
    }

    pub fn decode(&self, work: &Work) -> Result<Bytes<'a>> {
        codec::unzstd(self.stored, self.len, work).at(&self.place)
    }
}
