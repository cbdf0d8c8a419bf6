//! The kinds of code that the parser knows, and where their instructions are.

use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{EM_AMDGPU, EM_CUDA, Header, SHF_EXECINSTR};
use std::ops::Range;
use zerocopy::FromBytes;

/// The index of `EI_ABIVERSION` in an ELF header.
const ABI_VERSION: usize = 8;
/// Before this version, the lowest byte of a cubin's flags is its GPU. It came with sm_100.
const BLACKWELL_ABI: u8 = 8;
/// sm_70, the first GPU with instructions of 16 bytes.
const VOLTA: u8 = 70;

/// What most of a frame holds. It decides how all of the frame is searched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// AMD's code objects, or an archive's streams.
    Amd,
    /// Cubins for GPUs before sm_70.
    NarrowSass,
    /// Cubins for sm_70 and later.
    WideSass,
    /// PTX, or anything else that is not a cubin.
    Text,
}

impl Content {
    /// The content with the most bytes among NVIDIA's images at the sorted `starts`.
    pub fn of_images(plain: &[u8], starts: &[usize]) -> Self {
        let len_of = |content: &Self| -> usize {
            let images = entries(plain, starts).map(|range| &plain[range]);
            images.filter(|image| Self::of_image(image) == *content).map(<[u8]>::len).sum()
        };
        [Self::NarrowSass, Self::WideSass, Self::Text].into_iter().max_by_key(len_of).unwrap_or(Self::Text)
    }

    fn of_image(image: &[u8]) -> Self {
        match Header::read_from_prefix(image) {
            Ok((header, _)) if header.ident.starts_with(Elf::MAGIC) => {
                let [gpu, ..] = header.flags.to_le_bytes();
                let is_narrow = header.ident[ABI_VERSION] < BLACKWELL_ABI && gpu < VOLTA;
                if is_narrow { Self::NarrowSass } else { Self::WideSass }
            }
            _ => Self::Text,
        }
    }

    /// The bytes in a *word* of code. An AMD instruction is a whole number of words, and NVIDIA's is one.
    pub fn word_len(self) -> usize {
        match self {
            Self::Text => 1,
            Self::Amd => 4,
            Self::NarrowSass => 8,
            Self::WideSass => 16,
        }
    }

    /// The executable sections of the entries at the sorted `starts`. An entry that is damaged, or is
    /// for another vendor, has none.
    pub fn instructions(self, plain: &[u8], starts: &[usize]) -> Vec<Range<usize>> {
        let machine = match self {
            Self::Amd => EM_AMDGPU,
            Self::NarrowSass | Self::WideSass => EM_CUDA,
            Self::Text => return Vec::new(),
        };
        let mut found = Vec::new();
        for entry in entries(plain, starts) {
            let start = entry.start;
            let Ok(elf) = Elf::parse(&plain[entry]) else { continue };
            if elf.header.machine != machine {
                continue;
            }
            for section in elf.sections.iter().filter(|section| section.flags & SHF_EXECINSTR != 0) {
                let range = section.file_range();
                if !range.is_empty() {
                    found.push(start + range.start as usize..start + range.end as usize);
                }
            }
        }
        found.sort_by_key(|range| range.start);
        found
    }
}

/// Each entry runs up to the start of the next.
fn entries(plain: &[u8], starts: &[usize]) -> impl Iterator<Item = Range<usize>> {
    let ends = starts.iter().skip(1).copied().chain([plain.len()]);
    starts.iter().zip(ends).map(|(&start, end)| start..end)
}
