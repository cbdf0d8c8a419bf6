//! Finds the ways to an address that no relocation records: instructions, and bare stored numbers.
//!
//! A linked file does not mark these, so they are found by reading its code and data. A find may be
//! a coincidence. That costs the caller only the right to move one container.

mod aarch64;
mod x86_64;

use crate::elf::Elf;
use crate::elf::raw::*;
use std::collections::BTreeSet;
use std::ops::Range;
use zerocopy::FromBytes;

/// A bare number counts as a reference if it falls in the first bytes of a container. These bytes are
/// shared out among the containers: with more, a large program's ordinary constants would hit them all.
const NUMBER_WINDOWS: u64 = 1 << 20;
/// Each container's share is at least its header.
const MIN_NUMBER_WINDOW: u64 = 16;
/// The length of a stored distance, and of an address that is stored in 32 bits.
const NARROW_LEN: u64 = 4;
/// Distances this close together are taken for one table, whose rows may have a second field.
const MAX_DISTANCE_STRIDE: u64 = 8;

/// Something that leads into a container, and that a rewrite cannot update.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reference {
    /// The instruction at this address.
    Code(u64),
    /// The word at this address, which has no relocation.
    Stored(u64),
}

/// What to search for.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    /// The addresses of the containers, in order and apart.
    pub objects: &'a [Range<u64>],
    /// The addresses of the eight-byte pointers that the caller knows of.
    pub known: &'a BTreeSet<u64>,
    /// The sections whose content is not the host's, and so holds no addresses.
    pub foreign: &'a [usize],
    /// Is shown each section's bytes once they have been read, so that it can give their memory back.
    pub done: &'a dyn Fn(&[u8]),
}

impl Elf<'_> {
    /// For each container, the first reference to it that was found.
    pub fn references(&self, search: Search) -> Vec<Option<Reference>> {
        let mut finder = Finder::new(search.objects);
        self.search_code(&mut finder, search.done);

        let mut distances = Vec::new();
        for (index, section) in self.sections.iter().enumerate() {
            if self.is_plain_data(section) && !search.foreign.contains(&index) {
                if self.header.kind == ET_EXEC {
                    finder.search_addresses(section.addr, self.content(section), search.known);
                }
                finder.search_distances(section.addr, self.content(section), &mut distances);
                (search.done)(self.content(section));
            }
        }
        self.confirm_distances(distances, &mut finder, search.done);
        finder.found
    }

    fn search_code(&self, finder: &mut Finder, done: &dyn Fn(&[u8])) {
        let model = Model {
            fixed: self.header.kind == ET_EXEC,
            got: self.global_offset_table(),
            has_image_base: false,
        };
        for section in self.sections.iter().filter(|section| section.is_code()) {
            let code = self.content(section);
            match self.header.machine {
                EM_X86_64 => x86_64::search(section.addr, code, model, finder),
                EM_AARCH64 => aarch64::search(section.addr, code, model, finder),
                // `pointers` refuses these files.
                _ => {}
            }
            done(code);
        }
    }

    /// The address of `_GLOBAL_OFFSET_TABLE_`. A file that was compiled with `-fno-plt` may lack its tag.
    fn global_offset_table(&self) -> Option<u64> {
        let start_of = |name| Some(self.sections[self.find(name).ok()??].addr);
        self.tags().get(&DT_PLTGOT).copied().or_else(|| start_of(".got.plt")).or_else(|| start_of(".got"))
    }

    /// Unwinding tables are full of distances, all of them to code.
    fn is_plain_data(&self, section: &Section) -> bool {
        section.is_loaded()
            && section.kind == SHT_PROGBITS
            && !section.is_code()
            && !matches!(self.name(section).as_str(), ".eh_frame" | ".eh_frame_hdr" | ".gcc_except_table")
    }

    /// Small numbers are common, so a word that happens to be its own distance from a container is
    /// too. It counts only if code takes its address, or that of a run of such words.
    fn confirm_distances(&self, mut distances: Vec<Distance>, finder: &mut Finder, done: &dyn Fn(&[u8])) {
        distances.sort_by_key(|distance| distance.site);
        let runs: Vec<&[Distance]> =
            distances.chunk_by(|a, b| b.site - a.site <= MAX_DISTANCE_STRIDE).collect();
        if runs.is_empty() {
            return;
        }
        let ranges: Vec<_> =
            runs.iter().map(|run| run[0].site..run[run.len() - 1].site + NARROW_LEN).collect();
        let mut users = Finder::new(&ranges);
        self.search_code(&mut users, done);
        for (run, user) in runs.into_iter().zip(users.found) {
            if user.is_some() {
                for distance in run {
                    finder.address(distance.target, Reference::Stored(distance.site));
                }
            }
        }
    }
}

/// For each of the `containers` in a Windows image for x86-64, the first instruction that takes its address.
/// `code` has each section of code with its address. All addresses count from the start of the image.
pub fn references_in_image<'a>(
    containers: &[Range<u64>],
    code: impl Iterator<Item = (u64, &'a [u8])>,
) -> Vec<Option<Reference>> {
    let mut finder = Finder::new(containers);
    for (address, bytes) in code {
        x86_64::search(address, bytes, Model { fixed: false, got: None, has_image_base: true }, &mut finder);
    }
    finder.found
}

/// How a file's code may spell an address, besides relative to itself.
#[derive(Debug, Clone, Copy)]
struct Model {
    /// Whether the file is linked to a fixed address, so that code may hold addresses as numbers.
    fixed: bool,
    /// The address of the global offset table, from which the large code model counts.
    got: Option<u64>,
    /// Whether code may add an address to a register that holds the start of the image, as Microsoft's does.
    has_image_base: bool,
}

/// A word that holds the distance from itself to the start of a container.
#[derive(Debug, Clone, Copy)]
struct Distance {
    site: u64,
    target: u64,
}

/// Collects the first reference to each container.
struct Finder<'a> {
    containers: &'a [Range<u64>],
    /// From the first container's start to the last one's end.
    span: Range<u64>,
    /// How far into a container a bare number may lead, and still count.
    number_window: u64,
    found: Vec<Option<Reference>>,
}

impl<'a> Finder<'a> {
    fn new(containers: &'a [Range<u64>]) -> Self {
        let span = match (containers.first(), containers.last()) {
            (Some(first), Some(last)) => first.start..last.end,
            _ => 0..0,
        };
        let number_window = (NUMBER_WINDOWS / containers.len().max(1) as u64).max(MIN_NUMBER_WINDOW);
        Self { containers, span, number_window, found: vec![None; containers.len()] }
    }

    fn container_at(&self, address: u64) -> Option<usize> {
        if !self.span.contains(&address) {
            return None;
        }
        let index = self.containers.partition_point(|container| container.end <= address);
        if self.containers[index].contains(&address) { Some(index) } else { None }
    }

    fn is_start(&self, address: u64) -> bool {
        self.container_at(address).is_some_and(|index| self.containers[index].start == address)
    }

    /// Records what is certainly used as an address.
    fn address(&mut self, target: u64, reference: Reference) {
        if let Some(index) = self.container_at(target) {
            self.found[index].get_or_insert(reference);
        }
    }

    /// Records an address of which only a range is known.
    fn somewhere_in(&mut self, range: Range<u64>, reference: Reference) {
        let first = self.containers.partition_point(|container| container.end <= range.start);
        for (container, found) in self.containers[first..].iter().zip(&mut self.found[first..]) {
            if container.start >= range.end {
                break;
            }
            found.get_or_insert(reference);
        }
    }

    /// Records a number that may be an address.
    fn number(&mut self, value: u64, reference: Reference) {
        if let Some(index) = self.container_at(value)
            && value - self.containers[index].start < self.number_window
        {
            self.found[index].get_or_insert(reference);
        }
    }

    /// Looks for whole addresses, in a file that is linked to a fixed one.
    fn search_addresses(&mut self, base: u64, data: &[u8], known: &BTreeSet<u64>) {
        for (offset, site) in (0..data.len()).zip(base..) {
            let Ok((narrow, _)) = u32::read_from_prefix(&data[offset..]) else { break };
            let narrow = u64::from(narrow);
            let wide = u64::read_from_prefix(&data[offset..]).map_or(0, |(wide, _)| wide);
            if !self.span.contains(&narrow) && !self.span.contains(&wide) {
                continue;
            }
            let is_in_known_pointer =
                known.range(site.saturating_sub(POINTER_LEN - 1)..=site).next().is_some();
            if is_in_known_pointer {
                continue;
            }
            // An unaligned or a 32-bit pointer is rare, so it must hit a start to be believed.
            if site % POINTER_LEN == 0 || self.is_start(wide) {
                self.number(wide, Reference::Stored(site));
            }
            if site % NARROW_LEN == 0 && self.is_start(narrow) {
                self.address(narrow, Reference::Stored(site));
            }
        }
    }

    /// Looks for aligned 32-bit words that hold the distance from themselves to a container.
    fn search_distances(&self, base: u64, data: &[u8], distances: &mut Vec<Distance>) {
        let first = base.next_multiple_of(NARROW_LEN);
        let (words, _) = data.get((first - base) as usize..).unwrap_or_default().as_chunks();
        for (word, site) in words.iter().zip((first..).step_by(NARROW_LEN as usize)) {
            let target = site.wrapping_add_signed(i32::from_le_bytes(*word).into());
            if self.is_start(target) {
                distances.push(Distance { site, target });
            }
        }
    }
}
