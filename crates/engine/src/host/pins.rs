//! Every other way in which a file reaches its containers, and so which of them may not move.

use crate::base::error::Result;
use crate::device::vendor::Family;
use crate::host::links::{Links, Placed};
use crate::host::{Host, Region};
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::STB_LOCAL;
use kernpress_binary::pe::raw::DISCARDABLE;
use kernpress_binary::pe::{self, Coff};
use kernpress_binary::{Binary, ar};
use kernpress_binary::{Reference, Search};
use std::collections::BTreeSet;
use std::fmt;

/// How the names begin that clang exports for relocatable device code. Only wrappers use them.
const HIP_SYMBOL: &[u8] = b"__hip_fatbin";

/// Why a container must keep its address and its bytes. Whatever else reaches it may know its size, or
/// read it as it is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pin {
    /// The instruction at this address takes its address.
    Code(u64),
    /// The word at this address leads to it, and is no wrapper's.
    Pointer(u64),
    /// A symbol leads to it that other files can use, or that lies within it.
    Symbol(String),
    /// A Windows image exports this address.
    Export(u64),
    /// In an object file, a relocation in this section leads to one of the containers.
    Relocation(String),
    /// Nothing is seen to lead to it, so something unseen may.
    NoWrapper,
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(address) => write!(f, "the code at {address:#x} takes its address"),
            Self::Pointer(address) => write!(f, "the data at {address:#x} points at it, and is no wrapper"),
            Self::Symbol(name) => write!(f, "other code may use the symbol {name}"),
            Self::Export(address) => write!(f, "other code may use the export at {address:#x}"),
            Self::Relocation(section) => {
                write!(f, "{section} refers to it or a neighbour, and holds no wrappers")
            }
            Self::NoWrapper => write!(f, "no wrapper points at it, so its reader is unknown"),
        }
    }
}

/// For each container of a file, its pin. One of a family that cannot shrink has none.
pub fn of_all(host: &Host) -> Result<Vec<Option<Pin>>> {
    let mut pins = Vec::new();
    if ar::is_archive(host.data) {
        for ar::Member { name, content } in ar::members(host.data)? {
            if let Some(member) = host.member(name, content)? {
                pins.extend(of_all(&member)?);
            }
        }
    }
    for region in &host.regions {
        if region.family.can_shrink() {
            pins.extend_from_slice(find(host, region)?);
        } else {
            pins.resize(region.containers.end, None);
        }
    }
    Ok(pins)
}

/// For each container of a region that can shrink, why it must stay as it is, if it must.
pub fn find<'a>(host: &Host, region: &'a Region) -> Result<&'a [Option<Pin>]> {
    let find = || match Placed::new(host, region) {
        None => Ok(vec![None; region.containers.len()]),
        Some(placed) if host.is_linked() => linked_pins(host, region, &placed),
        Some(placed) => {
            // Where in its section an instruction leads depends on its encoding, so one stray use pins them all.
            let pin = match placed.binary {
                Binary::Elf(elf) => elf_object_pin(elf, &placed)?,
                Binary::Coff(coff) => windows_object_pin(coff, &placed)?,
            };
            Ok(vec![pin; region.containers.len()])
        }
    };
    region.pins.get_or_init(find).as_deref().map_err(Clone::clone)
}

fn elf_object_pin(elf: &Elf, placed: &Placed) -> Result<Option<Pin>> {
    for relocation in elf.relocations_into(placed.index)? {
        let holder = &elf.sections[relocation.section];
        let name = elf.name(holder);
        let holds_wrappers =
            Family::ALL.iter().any(|family| family.vendor().wrapper_section() == Some(&name));
        if holder.is_loaded() && !holds_wrappers {
            return Ok(Some(Pin::Relocation(name)));
        }
    }
    let mut symbols = elf.symbols_in(placed.index)?.into_iter();
    let stray = symbols.find(|(symbol, name)| {
        let is_shared = symbol.binding() != STB_LOCAL && !name.starts_with(HIP_SYMBOL);
        is_shared || (symbol.value > 0 && placed.starting_at(placed.addresses.start + symbol.value).is_none())
    });
    Ok(stray.map(|(_, name)| Pin::Symbol(name.escape_ascii().to_string())))
}

fn windows_object_pin(coff: &Coff, placed: &Placed) -> Result<Option<Pin>> {
    for relocation in coff.relocations_into(placed.index)? {
        let holder = &coff.sections[relocation.section];
        let name = coff.name(holder);
        let mut wrappers = Family::ALL.iter().filter_map(|family| family.vendor().wrapper_section());
        if holder.flags & DISCARDABLE == 0 && !wrappers.any(|full| pe::is_named(&name, full)) {
            return Ok(Some(Pin::Relocation(name)));
        }
    }
    let stray = coff.symbols_in(placed.index).into_values().find(|symbol| {
        let is_shared = symbol.is_external && !symbol.name.starts_with(HIP_SYMBOL);
        is_shared || (symbol.value > 0 && placed.starting_at(placed.addresses.start + symbol.value).is_none())
    });
    Ok(stray.map(|symbol| Pin::Symbol(symbol.name.escape_ascii().to_string())))
}

fn linked_pins(host: &Host, region: &Region, placed: &Placed) -> Result<Vec<Option<Pin>>> {
    let links = Links::find(host, region)?;
    let known: BTreeSet<u64> = links.starts.iter().chain(&links.ends).map(|link| link.site).collect();
    let mut pins = match placed.binary {
        Binary::Elf(elf) => elf_pins(host, elf, placed, &known)?,
        Binary::Coff(coff) => windows_pins(coff, placed, &known)?,
    };
    let mut wrapped = vec![false; pins.len()];
    links.starts.iter().for_each(|link| wrapped[link.container] = true);
    if region.family.vendor().may_begin_unwrapped() && placed.containers[0].start == placed.addresses.start {
        wrapped[0] = true;
    }
    for (pin, _) in pins.iter_mut().zip(wrapped).filter(|(_, wrapped)| !wrapped) {
        pin.get_or_insert(Pin::NoWrapper);
    }
    Ok(pins)
}

fn pins_of(references: Vec<Option<Reference>>) -> Vec<Option<Pin>> {
    let pin = |reference| match reference {
        Reference::Code(address) => Pin::Code(address),
        Reference::Stored(address) => Pin::Pointer(address),
    };
    references.into_iter().map(|reference| reference.map(pin)).collect()
}

/// `known` has the sites of the wrappers' pointers.
fn windows_pins(coff: &Coff, placed: &Placed, known: &BTreeSet<u64>) -> Result<Vec<Option<Pin>>> {
    let mut pins = pins_of(coff.references(&placed.containers));
    let pointers =
        coff.pointers_into(&placed.addresses)?.into_iter().filter(|(site, _)| !known.contains(site));
    let pointers = pointers.map(|(site, target)| (target, Pin::Pointer(site)));
    for (target, pin) in pointers.chain(coff.exports().map(|address| (address, Pin::Export(address)))) {
        // The next section may begin where the last container ends.
        if let Some(index) = placed.holding(target).filter(|_| placed.addresses.contains(&target)) {
            pins[index].get_or_insert(pin);
        }
    }
    Ok(pins)
}

fn elf_pins(host: &Host, elf: &Elf, placed: &Placed, known: &BTreeSet<u64>) -> Result<Vec<Option<Pin>>> {
    // Device code may hold any bytes, and none of them is a pointer of the host.
    let foreign = host.regions.iter().filter(|region| !region.family.vendor().shares_sections());
    let references = elf.references(Search {
        objects: &placed.containers,
        known,
        foreign: &Vec::from_iter(foreign.filter_map(|region| region.section)),
        done: &|bytes| host.release(bytes),
    });
    let mut pins = pins_of(references);

    for pointer in elf.pointers(|target| placed.addresses.contains(&target), &[])? {
        if let Some(index) = placed.holding(pointer.target)
            && !known.contains(&pointer.site)
        {
            pins[index].get_or_insert(Pin::Pointer(pointer.site));
        }
    }
    let exported = elf.exported_names()?;
    for (symbol, name) in elf.symbols_in(placed.index)? {
        let is_shared = exported.contains(name) && !name.starts_with(HIP_SYMBOL);
        let is_within = placed.starting_at(symbol.value).is_none() && symbol.value < placed.addresses.end;
        if let Some(index) = placed.holding(symbol.value)
            && (is_shared || is_within)
        {
            pins[index].get_or_insert(Pin::Symbol(name.escape_ascii().to_string()));
        }
    }
    Ok(pins)
}
