//! Reversible splits of content into streams that compress better.
//!
//! A compressor does best on bytes of one sort, so each transform deals its content out to streams:
//! opcodes to one, constants to another, and so on. `docs/archive-format.md` specifies the streams.
//! Each `split` has its inverse, `join`, beside it. A `join` consumes its streams from the front, and
//! returns `None` for streams that it cannot use, whatever they hold.
//!
//! An id and its meaning are frozen once released. A better transform takes a new id.

mod amdgcn;
mod attributes;
mod branches;
mod cubin;
mod elf;
mod layout;
mod object;
mod rows;
mod sass;
mod section_table;
mod spirv;
mod spirv_roles;
mod symbols;
mod tables;
mod varint;

use alloc::vec::Vec;
use object::Isa;

/// A way to split content. The values are the ids that an archive stores.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transform {
    /// One stream: the content itself.
    None = 0,
    /// A little-endian SPIR-V module.
    Spirv = 1,
    /// An AMD GPU code object, or a plain bundle of them.
    Amdgcn = 2,
    /// An ELF file with NVIDIA's instructions.
    Sass = 3,
    /// An NVIDIA cubin, with its branches and tables too.
    Cubin = 4,
}

impl Transform {
    /// The transform with this id.
    pub fn from_id(id: u8) -> Option<Self> {
        [Self::None, Self::Spirv, Self::Amdgcn, Self::Sass, Self::Cubin].get(usize::from(id)).copied()
    }

    /// How many streams it makes.
    pub fn streams(self) -> usize {
        match self {
            Self::None => 1,
            Self::Spirv => spirv::STREAMS,
            Self::Amdgcn => Isa::Amdgcn.streams(),
            Self::Sass => Isa::Sass.streams(),
            Self::Cubin => cubin::STREAMS,
        }
    }

    /// Splits `content`, or returns `None` if this transform cannot model it.
    pub fn split(self, content: &[u8]) -> Option<Vec<Vec<u8>>> {
        match self {
            Self::None => Some(alloc::vec![content.into()]),
            Self::Spirv => spirv::split(content),
            Self::Amdgcn => object::split(Isa::Amdgcn, content),
            Self::Sass => object::split(Isa::Sass, content),
            Self::Cubin => cubin::split(content),
        }
    }

    /// Fills `content` from its streams, or returns `None` if they do not make exactly that much.
    pub fn join(self, streams: &mut [&[u8]], content: &mut [u8]) -> Option<()> {
        match self {
            Self::None => content.copy_from_slice(take(streams.first_mut()?, content.len())?),
            Self::Spirv => spirv::join(streams.try_into().ok()?, content)?,
            Self::Amdgcn => object::join(Isa::Amdgcn, streams, content)?,
            Self::Sass => object::join(Isa::Sass, streams, content)?,
            Self::Cubin => cubin::join(streams, content)?,
        }
        let has_leftovers = streams.iter().any(|stream| !stream.is_empty());
        if has_leftovers { None } else { Some(()) }
    }
}

/// Removes the next `len` bytes from a stream.
#[inline]
fn take<'a>(stream: &mut &'a [u8], len: usize) -> Option<&'a [u8]> {
    stream.split_off(..len)
}

/// Removes the next byte from a stream.
#[inline]
fn take_byte(stream: &mut &[u8]) -> Option<u8> {
    stream.split_off_first().copied()
}
