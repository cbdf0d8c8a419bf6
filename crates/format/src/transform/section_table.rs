//! An ELF file's section headers as varints, with each name and offset as a step from a guess.

use super::elf::SHT_NOBITS;
use super::varint;
use alloc::vec::Vec;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The System V ABI's `Elf64_Shdr`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct SectionHeader {
    name: U32,
    pub kind: U32,
    pub flags: U64,
    address: U64,
    pub offset: U64,
    size: U64,
    link: U32,
    info: U32,
    alignment: U64,
    entry_size: U64,
}

impl SectionHeader {
    /// How many bytes of the file it describes.
    pub fn len_in_file(&self) -> u64 {
        if u64::from(self.kind.get()) == SHT_NOBITS { 0 } else { self.size.get() }
    }
}

/// What the last header says of the next.
#[derive(Default)]
struct Guess {
    name: u32,
    end: u64,
}

impl Guess {
    fn after(header: &SectionHeader) -> Self {
        Self { name: header.name.get(), end: header.offset.get().wrapping_add(header.len_in_file()) }
    }

    fn offset(&self, alignment: u64) -> u64 {
        self.end.checked_next_multiple_of(alignment).unwrap_or(self.end)
    }
}

/// Appends the fields that differ between similar files to `varying`, and the others to `steady`.
pub fn split(headers: &[SectionHeader], steady: &mut Vec<u8>, varying: &mut Vec<u8>) {
    let mut guess = Guess::default();
    for header in headers {
        let alignment = header.alignment.get();
        let fields = [
            header.kind.get().into(),
            header.flags.get(),
            header.address.get(),
            header.link.get().into(),
            header.info.get().into(),
            alignment,
            header.entry_size.get(),
            varint::step_64(guess.offset(alignment), header.offset.get()),
        ];
        for field in fields {
            varint::put(steady, field);
        }
        varint::put(varying, varint::step_32(guess.name, header.name.get()));
        varint::put(varying, header.size.get());
        guess = Guess::after(header);
    }
}

/// Fills `headers`.
pub fn join(steady: &mut &[u8], varying: &mut &[u8], headers: &mut [SectionHeader]) -> Option<()> {
    let mut guess = Guess::default();
    for header in headers {
        let mut fields = [0; 8];
        for field in &mut fields {
            *field = varint::take(steady)?;
        }
        let [kind, flags, address, link, info, alignment, entry_size, offset_step] = fields;
        *header = SectionHeader {
            name: varint::apply_step_32(guess.name, varint::take(varying)?).into(),
            kind: (kind as u32).into(),
            flags: flags.into(),
            address: address.into(),
            offset: varint::apply_step_64(guess.offset(alignment), offset_step).into(),
            size: varint::take(varying)?.into(),
            link: (link as u32).into(),
            info: (info as u32).into(),
            alignment: alignment.into(),
            entry_size: entry_size.into(),
        };
        guess = Guess::after(header);
    }
    Some(())
}
