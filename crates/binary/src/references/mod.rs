//! Finds the ways to an address that no relocation records: instructions, and bare stored numbers.
//!
//! A linked file does not mark these, so they are found by reading its code and data. A find may be
//! a coincidence. That costs the caller only the right to move one container.

pub mod aarch64;
pub mod x86_64;

use std::collections::BTreeSet;
use std::ops::Range;

/// A bare number counts as a reference if it falls in the first bytes of a container. These bytes are
/// shared out among the containers: with more, a large program's ordinary constants would hit them all.
const NUMBER_WINDOWS: u64 = 1 << 20;
/// Each container's share is at least its header.
const MIN_NUMBER_WINDOW: u64 = 16;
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
    pub containers: &'a [Range<u64>],
    /// The addresses of the eight-byte pointers that the caller knows of.
    pub known: &'a BTreeSet<u64>,
    /// The sections whose content is not the host's, and so holds no addresses.
    pub foreign: &'a [usize],
    /// Is shown each section's bytes once they have been read, so that it can give their memory back.
    pub done: &'a dyn Fn(&[u8]),
}

/// How a file's code may spell an address, besides relative to itself.
#[derive(Debug, Clone, Copy)]
pub struct CodeModel {
    /// Whether the file is linked to a fixed address, so that code may hold addresses as numbers.
    pub fixed: bool,
    /// The address of the global offset table, from which the large code model counts.
    pub got: Option<u64>,
    /// Whether code may add an address to a register that holds the start of the image, as Microsoft's does.
    pub has_image_base: bool,
}

/// Collects the first reference to each container.
pub struct Finder<'a> {
    containers: &'a [Range<u64>],
    /// From the first container's start to the last one's end.
    pub span: Range<u64>,
    /// How far into a container a bare number may lead, and still count.
    number_window: u64,
    pub found: Vec<Option<Reference>>,
}

impl<'a> Finder<'a> {
    pub fn new(containers: &'a [Range<u64>]) -> Self {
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

    pub fn is_start(&self, address: u64) -> bool {
        self.container_at(address).is_some_and(|index| self.containers[index].start == address)
    }

    /// Records what is certainly used as an address.
    pub fn address(&mut self, target: u64, reference: Reference) {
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
    pub fn number(&mut self, value: u64, reference: Reference) {
        if let Some(index) = self.container_at(value)
            && value - self.containers[index].start < self.number_window
        {
            self.found[index].get_or_insert(reference);
        }
    }
}
