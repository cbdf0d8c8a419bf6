//! LLVM's OffloadBinary, which is listed and extracted but never changed.

use crate::base::error::Result;
use crate::base::sys::map::Bytes;
use crate::device::image::{Image, Plain};
use crate::device::place::Place;
use kernpress_format::offload_binary::{self, Entry};
use kernpress_format::target::Target;

pub const SECTION: &str = ".llvm.offloading";

#[derive(Debug)]
pub struct OffloadBinary<'a> {
    pub place: Place,
    pub stored: &'a [u8],
    entries: Vec<Entry<'a>>,
}

impl<'a> OffloadBinary<'a> {
    pub fn parse(rest: &'a [u8], place: Place) -> Result<Self> {
        let (len, entries) = offload_binary::parse(rest)?;
        Ok(Self { place, stored: &rest[..len], entries })
    }

    pub fn form(&self) -> String {
        "OffloadBinary".into()
    }

    pub fn images(&self) -> Vec<Image> {
        let image = |Entry { triple, arch, image }: &Entry| {
            let id = format!("{triple}-{arch}").trim_end_matches('-').into();
            Image::plain(id, Target::from_name(arch), image.len())
        };
        self.entries.iter().map(image).collect()
    }

    pub fn plain_len(&self) -> usize {
        self.stored.len()
    }

    pub fn read(&self) -> Plain<'a> {
        Plain::of_whole(self.entries.iter().map(|entry| Bytes::Borrowed(entry.image)))
    }
}
