//! Finds device code among a host's own data: fatbins, bare kernels, and cubins in Zstandard frames.
//!
//! Each has a mark of four bytes, which other data has now and then. So a find counts only if all of it parses.

use crate::base::error::{Context, Result};
use crate::base::work::Work;
use crate::codec;
use crate::device::container::{Container, Image, Place, Plain, Stored};
use crate::device::cuda::Fatbin;
use crate::device::floor::Runtime;
use crate::device::kernel::{self, Kernel};
use crate::device::kind::{SPIRV_MAGIC, cubin_model};
use crate::device::policy::Policy;
use crate::device::vendor::{Add, Area, Descriptors, Family, Vendor, is_loaded_data};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{EM_AMDGPU, EM_CUDA, Header, Section, Segment};
use kernpress_format::target::Target;
use kernpress_format::zstd::{FrameHeader, skip_frame};
use kernpress_format::{Cursor, fatbin};
use memchr::memmem;
use zerocopy::{FromBytes, IntoBytes};

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
/// The search for one kind of kernel ends after this many marks that lead to none. Each may cost a pass over the
/// section, and real libraries have a handful.
const MAX_MISSES: usize = 1000;

/// From <https://registry.khronos.org/SPIR-V/specs/unified1/SPIRV.html>.
const SPIRV_HEADER_WORDS: usize = 5;
const OP_MEMORY_MODEL: u16 = 14;
const OP_CAPABILITY: u16 = 17;
const OP_FUNCTION_END: u16 = 56;
/// What may follow a function: `OpFunction`, `OpLine` and `OpNoLine`.
const AFTER_FUNCTION: [u16; 3] = [54, 8, 317];

#[derive(Debug)]
pub struct AmongData;

type Parse = for<'a> fn(&'a [u8], Place) -> Option<Box<dyn Container + 'a>>;

/// Each mark, with the parser of what begins with it.
const KINDS: [(&[u8], Parse); 4] = [
    (fatbin::MAGIC, |rest, place| Some(Box::new(Fatbin::parse(rest, place).ok()?))),
    (Elf::MAGIC, |rest, place| Some(Box::new(Kernel::new(&rest[..elf_len(rest)?], as_kernel(place))))),
    (SPIRV_MAGIC, |rest, place| Some(Box::new(Kernel::new(&rest[..spirv_len(rest)?], as_kernel(place))))),
    (ZSTD_MAGIC, |rest, place| Some(Box::new(PackedCubin::parse(rest, as_kernel(place))?))),
];

fn as_kernel(place: Place) -> Place {
    Place { family: Family::Kernel, ..place }
}

impl Vendor for AmongData {
    fn noun(&self) -> &'static str {
        "fatbin"
    }

    fn runtime(&self) -> Option<Runtime> {
        None
    }

    fn alignment(&self) -> u64 {
        1
    }

    fn begins_file(&self, _: &[u8]) -> bool {
        false
    }

    fn claims_section(&self, _: &Elf, section: &Section, _: &str) -> bool {
        is_loaded_data(section)
    }

    fn shares_sections(&self) -> bool {
        true
    }

    fn find<'a>(&self, area: &Area<'a, '_>, add: &mut Add<'a, '_>) -> Result<Descriptors> {
        let search = |mark: &[u8], from: usize| memmem::find(&area.data[from..], mark).map(|at| from + at);
        let mut next = KINDS.map(|(mark, _)| search(mark, area.start.offset));
        let mut misses = [0; KINDS.len()];
        let mut index = 0;
        while let Some((offset, kind)) = (0..KINDS.len()).filter_map(|kind| Some((next[kind]?, kind))).min() {
            let (mark, parse) = KINDS[kind];
            let mut end = offset + mark.len();
            if let Some(container) = parse(&area.data[offset..], area.place(index, offset)) {
                end = offset + container.stored().len();
                index += 1;
                add(container)?;
            } else if mark != fatbin::MAGIC {
                misses[kind] += 1;
            }
            // A mark within a find is part of that.
            for (kind, (mark, _)) in KINDS.iter().enumerate() {
                if next[kind].is_some_and(|at| at < end) {
                    next[kind] = if misses[kind] < MAX_MISSES { search(mark, end) } else { None };
                }
            }
        }
        Ok(Descriptors::default())
    }
}

/// The length of the cubin or code object that `rest` begins with.
fn elf_len(rest: &[u8]) -> Option<usize> {
    kernel::machine(rest).filter(|machine| [EM_CUDA, EM_AMDGPU].contains(machine))?;
    let elf = Elf::parse(rest).ok()?;
    let tables = [(elf.header.shoff, elf.sections.as_bytes()), (elf.header.phoff, elf.segments.as_bytes())];
    let tables = tables.into_iter().map(|(offset, table)| offset..offset.saturating_add(table.len() as u64));
    let parts =
        elf.sections.iter().map(Section::file_range).chain(elf.segments.iter().map(Segment::file_range));
    let end = parts.chain(tables).filter(|part| !part.is_empty()).map(|part| part.end as usize).max()?;
    Elf::parse(rest.get(..end)?).is_ok().then_some(end)
}

/// A module does not give its length. It ends with its last function.
fn spirv_len(rest: &[u8]) -> Option<usize> {
    let words = rest.as_chunks::<4>().0;
    let &[_, [0, _, 1, 0], _, bound, [0, 0, 0, 0], first, ..] = words else { return None };
    let opcode = |word: [u8; 4]| u16::from_le_bytes([word[0], word[1]]);
    if bound == [0; 4] || opcode(first) != OP_CAPABILITY {
        return None;
    }
    let mut at = SPIRV_HEADER_WORDS;
    let mut end = None;
    let mut has_model = false;
    while let Some(&word) = words.get(at) {
        let len = usize::from(u16::from_le_bytes([word[2], word[3]]));
        if len == 0 || (end == Some(at) && !AFTER_FUNCTION.contains(&opcode(word))) {
            break;
        }
        at += len;
        has_model |= opcode(word) == OP_MEMORY_MODEL;
        if opcode(word) == OP_FUNCTION_END && len == 1 && has_model {
            end = Some(at);
        }
    }
    end.map(|words| words * size_of::<u32>())
}

/// A cubin that its library decompresses by itself.
#[derive(Debug)]
struct PackedCubin<'a> {
    place: Place,
    frame: &'a [u8],
    len: usize,
    /// It is read from the first block, and so lacks an `a` that only a later section gives.
    target: Target,
}

impl<'a> PackedCubin<'a> {
    fn parse(rest: &'a [u8], place: Place) -> Option<Self> {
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
        is_cubin.then_some(Self { place, frame, len: len as usize, target })
    }
}

impl Container for PackedCubin<'_> {
    fn place(&self) -> &Place {
        &self.place
    }

    fn stored(&self) -> &[u8] {
        self.frame
    }

    fn form(&self) -> String {
        "zstd cubin".into()
    }

    fn is_compressed(&self) -> bool {
        true
    }

    fn images(&self) -> Vec<Image> {
        let Self { len, frame, .. } = *self;
        let target = self.target.clone();
        vec![Image {
            id: target.to_string(),
            target: Some(target),
            len,
            stored_share: frame.len(),
            plain_share: len,
        }]
    }

    fn plain_len(&self) -> usize {
        self.len
    }

    fn read(&self, _: bool, work: &Work) -> Result<Plain<'_>> {
        let code = codec::unzstd(self.frame, self.len, work).at(&self.place)?;
        let mut plain = Plain::default();
        plain.add_whole(code);
        Ok(plain)
    }

    fn store(&self, _: &Policy) -> Result<Stored<'_>> {
        Ok(Stored::unchanged(self.frame))
    }
}
