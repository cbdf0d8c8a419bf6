//! Splits a content into the streams of its transform. See "Payloads" in `docs/archive-format.md`.

use super::set::LARGE;
use kernpress_base::codec;
use kernpress_format::archive::MAX_PAYLOAD;
use kernpress_format::bundle;
use kernpress_format::transform::Transform;
use kernpress_loader::Kind;
use std::borrow::Cow;

/// A reader refuses an entry that is more than this many times as large as its group's payload.
const MAX_EXPANSION: usize = 8;
/// What each stream takes in the table of lengths that begins a payload.
pub const LENGTH_LEN: usize = size_of::<u32>();

/// One content, split into streams.
#[derive(Debug)]
pub struct SplitContent<'a> {
    /// Its index among the contents of the `Set`.
    pub number: usize,
    pub transform: Transform,
    pub streams: Vec<Cow<'a, [u8]>>,
}

impl<'a> SplitContent<'a> {
    /// The content as one stream.
    pub fn whole(number: usize, bytes: Cow<'a, [u8]>) -> Self {
        Self { number, transform: Transform::None, streams: vec![bytes] }
    }

    /// The content as the first transform for its `kind` that takes it splits it, or else whole.
    pub fn transformed(number: usize, bytes: Cow<'a, [u8]>, kind: Kind) -> Self {
        let transforms: &[Transform] = match kind {
            Kind::Spirv => &[Transform::Spirv],
            Kind::CodeObject => &[Transform::Amdgcn],
            Kind::Binary if bytes.starts_with(bundle::MAGIC) => &[Transform::Amdgcn],
            // The transforms cut code into instructions of 16 bytes, which loses more here than the tables gain.
            Kind::Cubin if bytes.len() > LARGE && codec::is_narrow_cubin(&bytes) => &[],
            Kind::Cubin => &[Transform::Cubin, Transform::Sass],
            _ => &[],
        };
        for &transform in transforms {
            let Some(mut streams) = transform.split(&bytes) else { continue };
            streams.iter_mut().for_each(Vec::shrink_to_fit);
            let split = Self { number, transform, streams: streams.into_iter().map(Cow::Owned).collect() };
            let is_readable = (bytes.len() / MAX_EXPANSION..=MAX_PAYLOAD).contains(&split.len());
            if is_readable {
                return split;
            }
        }
        Self::whole(number, bytes)
    }

    /// The bytes that it adds to its group's payload. It is never 0.
    pub fn len(&self) -> usize {
        self.streams.iter().map(|stream| LENGTH_LEN + stream.len()).sum()
    }
}
