//! The part of a file in which containers are looked for.

use crate::base::error::{Context, Result};
use crate::device::place::Place;
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{SHF_EXECINSTR, SHT_PROGBITS, Section};
use std::ops::Range;

/// Whether a section is loaded from the file, and holds no code.
pub fn is_loaded_data(section: &Section) -> bool {
    section.is_loaded() && section.kind == SHT_PROGBITS && section.flags & SHF_EXECINSTR == 0
}

/// The bytes to look for containers in: one section, or all of a bare file.
#[derive(Debug)]
pub struct Area<'a, 'e> {
    /// The file, up to the area's end.
    pub data: &'a [u8],
    /// The place of a container at the area's start.
    pub start: Place,
    /// Its section, in an ELF file.
    pub section: Option<(&'e Elf<'e>, &'e Section)>,
}

impl<'a> Area<'a, '_> {
    pub fn place(&self, index: usize, offset: usize) -> Place {
        Place { index, offset, ..self.start.clone() }
    }

    /// Finds containers that have only zeros between them.
    ///
    /// Each step is a container's own length, as a magic may also occur inside a payload.
    pub fn step_through<C>(
        &self,
        parse: impl Fn(&'a [u8], Place) -> Result<C>,
        stored_len: impl Fn(&C) -> usize,
        mut add: impl FnMut(C) -> Result<()>,
    ) -> Result<()> {
        let mut offset = self.start.offset;
        let mut index = 0;
        while let Some(padding) = self.data[offset..].iter().position(|&byte| byte != 0) {
            offset += padding;
            let place = self.place(index, offset);
            let container = parse(&self.data[offset..], place.clone()).at(place)?;
            offset += stored_len(&container);
            index += 1;
            add(container)?;
        }
        Ok(())
    }
}

/// The records in a host that give the bounds of containers which have no header to give them.
#[derive(Debug, Default)]
pub struct Descriptors {
    /// In the order of their containers.
    pub list: Vec<Descriptor>,
    /// The rows of the table through which tools list the containers.
    pub rows: Vec<TableRow>,
}

/// A pointer to a container's start, which may have no relocation, and then the container's plain size.
#[derive(Debug, Clone, Copy)]
pub struct TableRow {
    /// The address of the pointer, and where in the section it leads.
    pub site: u64,
    pub start: usize,
    /// The file offset and the address of the size.
    pub len_offset: u64,
    pub len_address: u64,
}

/// One record. Several may describe one container.
#[derive(Debug, Clone)]
pub struct Descriptor {
    /// The container's bytes, counted from the start of its section.
    pub extent: Range<usize>,
    /// The addresses of the pointers to its start and its end.
    pub start_site: u64,
    pub end_site: u64,
    /// The address of the pointer to the name of its target.
    pub target_site: u64,
    pub is_compressed: bool,
    /// The file offset of the byte that names its format, and that byte's address.
    pub format_offset: u64,
    pub format_address: u64,
}
