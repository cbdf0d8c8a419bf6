//! Reversible splits of content into streams that compress better.
//!
//! An id and its meaning are frozen once released. A better transform takes a new id.

mod amdgcn;
mod object;
mod sass;
mod spirv;
mod tables;

use alloc::vec::Vec;
use object::Isa;

/// A way to split content.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transform {
    /// One stream: the content itself.
    None = 0,
    /// A little-endian SPIR-V module.
    Spirv = 1,
    /// An AMD GPU code object.
    Amdgcn = 2,
    /// An NVIDIA cubin.
    Sass = 3,
}

impl Transform {
    /// The transform with this id.
    pub fn from_id(id: u8) -> Option<Self> {
        [Self::None, Self::Spirv, Self::Amdgcn, Self::Sass].get(usize::from(id)).copied()
    }

    /// How many streams it makes.
    pub fn streams(self) -> usize {
        match self {
            Self::None => 1,
            Self::Spirv => spirv::STREAMS,
            Self::Amdgcn => Isa::Amdgcn.streams(),
            Self::Sass => Isa::Sass.streams(),
        }
    }

    /// Splits `content`, or returns `None` if this transform cannot model it.
    pub fn split(self, content: &[u8]) -> Option<Vec<Vec<u8>>> {
        match self {
            Self::None => Some(alloc::vec![content.into()]),
            Self::Spirv => spirv::split(content),
            Self::Amdgcn => object::split(Isa::Amdgcn, content),
            Self::Sass => object::split(Isa::Sass, content),
        }
    }

    /// Fills `content` from its streams, or returns `None` if they do not make exactly that much.
    pub fn join(self, streams: &mut [&[u8]], content: &mut [u8]) -> Option<()> {
        match self {
            Self::None => content.copy_from_slice(take(streams.first_mut()?, content.len())?),
            Self::Spirv => spirv::join(streams.try_into().ok()?, content)?,
            Self::Amdgcn => object::join(Isa::Amdgcn, streams, content)?,
            Self::Sass => object::join(Isa::Sass, streams, content)?,
        }
        streams.iter().all(|stream| stream.is_empty()).then_some(())
    }
}

fn take<'a>(stream: &mut &'a [u8], len: usize) -> Option<&'a [u8]> {
    stream.split_off(..len)
}

/// Appends seven bits at a time, lowest first. The top bit of a byte says that more follow.
fn put_varint(stream: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        stream.push(value as u8 | 0x80);
        value >>= 7;
    }
    stream.push(value as u8);
}

fn take_varint(stream: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *stream.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// The step from `from` to `to`, with its sign in the lowest bit.
fn step(from: u32, to: u32) -> u64 {
    let difference = to.wrapping_sub(from) as i32;
    u64::from((difference << 1 ^ difference >> 31) as u32)
}

fn apply_step(from: u32, step: u64) -> u32 {
    from.wrapping_add((step >> 1) as u32 ^ ((step & 1) as u32).wrapping_neg())
}
