//! A kernel, a bundle or a fat binary that is a `.zst` file, as Blender installs them. It is never changed.

use crate::base::error::{Error, ErrorKind, Result, fail};
use crate::device::image::{Image, Packing, Storage, share};
use crate::device::kind::LONG_PTX_HEAD;
use crate::device::place::Place;
use std::io::{self, Read};

pub const MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// Blender's largest has some 40 MB.
const MAX_PLAIN_LEN: u64 = 1 << 30;

fn decode_up_to(stored: &[u8], len: u64, plain: &mut Vec<u8>) -> io::Result<usize> {
    zstd::Decoder::with_buffer(stored)?.take(len).read_to_end(plain)
}

/// The first plain bytes of a Zstandard file, as far as its first stored ones give them.
pub fn head(stored: &[u8]) -> Option<Vec<u8>> {
    if !stored.starts_with(MAGIC) {
        return None;
    }
    let mut plain = Vec::new();
    // The frame may be cut short, or damaged further on.
    let _ = decode_up_to(stored, LONG_PTX_HEAD as u64, &mut plain);
    Some(plain)
}

pub fn decode(stored: &[u8]) -> Result<Vec<u8>> {
    let mut plain = Vec::new();
    decode_up_to(stored, MAX_PLAIN_LEN + 1, &mut plain)
        .map_err(|error| Error::new(ErrorKind::Damaged, format_args!("zstd: {error}")))?;
    if plain.len() as u64 > MAX_PLAIN_LEN {
        fail!(Limit, "it has more than 1 GiB once decompressed");
    }
    Ok(plain)
}

#[derive(Debug)]
pub struct CompressedFile<'a> {
    pub place: Place,
    pub stored: &'a [u8],
    /// The form, the images and the plain size of what it holds.
    pub inner_form: String,
    pub inner_images: Vec<Image>,
    pub plain_len: usize,
}

impl CompressedFile<'_> {
    pub fn form(&self) -> String {
        format!("{} in a .zst file", self.inner_form.trim_start_matches("bare "))
    }

    pub fn images(&self) -> Vec<Image> {
        let all: usize = self.inner_images.iter().map(|image| image.plain_share).sum();
        let image = |inner: &Image| Image {
            storage: Storage { packing: Packing::Bundle, ..inner.storage },
            stored_share: share(inner.plain_share, all, self.stored.len()),
            ..inner.clone()
        };
        self.inner_images.iter().map(image).collect()
    }

    pub fn plain_len(&self) -> usize {
        self.plain_len
    }
}
