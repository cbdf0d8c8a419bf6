//! Every other way in which a file reaches its containers, and so which of them may not move.

use crate::base::error::Result;
use crate::device::place::Family;
use crate::host::links::{Links, Placed};
use crate::host::{Host, Region};
use kernpress_binary::{Binary, Reference, Search, SymbolInfo, ar};
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

/// How the names begin that clang exports for relocatable device code. Only wrappers use them.
const HIP_SYMBOL: &[u8] = b"__hip_fatbin";
/// The symbols that a linker puts where the data or the zeros of a file begin or end, whatever section is there.
const EDGE_SYMBOLS: &str = "_end end __end__ _edata edata __bss_start __bss_start__ __bss_end__ _bss_end__";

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
    if host.is_static_library() {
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
        // Where in its section an instruction leads depends on its encoding, so one stray use pins them all.
        Some(placed) => Ok(vec![object_pin(&placed)?; region.containers.len()]),
    };
    region.pins.get_or_init(find).as_deref().map_err(Clone::clone)
}

/// The pins that have been found in one file so far, by region.
#[derive(Debug, Default)]
pub struct Found(Vec<Option<Result<Vec<Option<Pin>>>>>);

impl Found {
    pub fn in_host(host: &Host) -> Self {
        Self(host.regions.iter().map(|region| region.pins.get().cloned()).collect())
    }

    /// Spares another `host` of the same bytes the search.
    pub fn pass_to(self, host: &Host) {
        for (region, pins) in host.regions.iter().zip(self.0) {
            if let Some(pins) = pins {
                region.pins.get_or_init(|| pins);
            }
        }
    }
}

fn object_pin(placed: &Placed) -> Result<Option<Pin>> {
    let Placed { binary, index, .. } = *placed;
    for holder in binary.referring_sections(index)? {
        let mut wrapper_sections = Family::ALL.iter().filter_map(|family| family.wrapper_section());
        let section = binary.section_info(holder);
        if section.is_loaded && !wrapper_sections.any(|name| binary.is_named(holder, name)) {
            return Ok(Some(Pin::Relocation(section.name)));
        }
    }
    let pin = |symbol: SymbolInfo| {
        let is_at_start =
            symbol.address == placed.addresses.start || placed.starting_at(symbol.address).is_some();
        symbol_pin(symbol, !is_at_start)
    };
    Ok(binary.symbols(index)?.into_iter().find_map(pin))
}

/// A symbol pins a container if other files can use the symbol, or if it lies in the container's middle.
fn symbol_pin(symbol: SymbolInfo, is_in_middle: bool) -> Option<Pin> {
    let Some(name) = symbol.name else { return Some(Pin::Export(symbol.address)) };
    let is_shared = symbol.is_exported && !name.starts_with(HIP_SYMBOL);
    (is_shared || is_in_middle).then(|| Pin::Symbol(name.escape_ascii().to_string()))
}

/// For each of these `ranges` of addresses, the first reference that no relocation records, but for the `known` pointers.
pub(super) fn references(
    host: &Host,
    binary: &dyn Binary,
    ranges: &[Range<u64>],
    known: &BTreeSet<u64>,
) -> Vec<Option<Reference>> {
    // Device code may hold any bytes, and none of them is a pointer of the host.
    let foreign = host.regions.iter().filter(|region| region.family != Family::AmongData);
    binary.references(Search {
        containers: ranges,
        known,
        foreign: &Vec::from_iter(foreign.filter_map(|region| region.section)),
        done: &|bytes| host.release(bytes),
    })
}

fn linked_pins(host: &Host, region: &Region, placed: &Placed) -> Result<Vec<Option<Pin>>> {
    let Placed { binary, index, .. } = *placed;
    let links = Links::find(host, region)?;
    let wrapper_sites: BTreeSet<u64> = links.starts.iter().chain(&links.ends).map(|link| link.site).collect();
    let references = references(host, binary, &placed.containers, &wrapper_sites);
    let mut pins = Vec::from_iter(references.into_iter().map(|reference| match reference? {
        Reference::Code(address) => Some(Pin::Code(address)),
        Reference::Stored(address) => Some(Pin::Pointer(address)),
    }));

    for (site, target) in binary.pointers_into(index)? {
        if let Some(container) = placed.holding(target)
            && !wrapper_sites.contains(&site)
        {
            pins[container].get_or_insert(Pin::Pointer(site));
        }
    }
    let marks_edge = |symbol: &SymbolInfo| {
        [placed.addresses.start, placed.addresses.end].contains(&symbol.address)
            && EDGE_SYMBOLS.split(' ').any(|name| symbol.name == Some(name.as_bytes()))
    };
    for symbol in binary.symbols(index)?.into_iter().filter(|symbol| !marks_edge(symbol)) {
        let is_in_middle =
            placed.starting_at(symbol.address).is_none() && symbol.address < placed.addresses.end;
        if let Some(container) = placed.holding(symbol.address)
            && let Some(pin) = symbol_pin(symbol, is_in_middle)
        {
            pins[container].get_or_insert(pin);
        }
    }

    let mut wrapped = BTreeSet::from_iter(links.starts.iter().map(|link| link.container));
    if region.family.may_begin_unwrapped() && placed.containers[0].start == placed.addresses.start {
        wrapped.insert(0);
    }
    for (container, pin) in pins.iter_mut().enumerate() {
        if !wrapped.contains(&container) {
            pin.get_or_insert(Pin::NoWrapper);
        }
    }
    Ok(pins)
}
