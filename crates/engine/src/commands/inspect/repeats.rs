//! The data and the kernels that an input stores many times over.

use super::demangle::demangle;
use crate::base::error::{Result, lossy_list};
use crate::base::work::Work;
use crate::codec::{self, Level};
use crate::device::container::{Container, Reader};
use crate::device::cuda::trim::{Trim, unread_tables};
use crate::device::image::{Packing, share};
use crate::device::selection::Selection;
use crate::host::trims;
use crate::package::scan::Leaf;
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{EM_CUDA, ET_REL, SHT_DYNSYM, SHT_SYMTAB, Symbol};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use xxhash_rust::xxh64::xxh64;

const STT_OBJECT: u8 = 1;
const STT_FUNC: u8 = 2;
/// Less than this costs no more than its own name.
const MIN_LEN: u64 = 512;
/// The level at which data is compressed, to see what a copy costs.
const PRICING_LEVEL: u8 = 3;
const MOST_LISTED: usize = 100;
/// As much of a symbol as is kept until the end. Demangling fails on one that is cut, and then shows it as it is.
const MAX_SYMBOL: usize = 2000;

/// A symbol whose bytes are stored more than once.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Repeat {
    /// Its demangled name. Copies under other names count too.
    pub name: String,
    /// Whether it is a kernel, whose copies count only among the code for one GPU. Otherwise it is data.
    pub kernel: bool,
    /// The plain size of its largest copy.
    pub bytes: u64,
    /// How many copies there are.
    pub copies: u64,
    /// About what they all take of the input.
    pub stored: u64,
    /// About what one copy of the data, or of the kernel for each GPU, would save of that.
    pub wasted: u64,
    /// About what `--trim` would remove of all that they take.
    pub trimmed: u64,
    /// The files that have a copy, by their paths in a package or directory.
    #[serde(serialize_with = "lossy_list")]
    pub files: Vec<PathBuf>,
}

/// One symbol of one image.
struct Found {
    hash: u64,
    symbol: Box<[u8]>,
    is_kernel: bool,
    len: u64,
    cost: u64,
    is_trimmed: bool,
}

/// The copies of one content. Most contents have only one, so this is kept small.
struct Tally {
    first_file: u32,
    first_cost: u64,
    is_first_trimmed: bool,
    more: Option<Box<More>>,
}

struct More {
    symbol: Box<[u8]>,
    is_kernel: bool,
    len: u64,
    copies: u64,
    cost: u64,
    trimmed: u64,
    files: BTreeSet<u32>,
}

#[derive(Default)]
pub struct Repeats {
    files: Vec<PathBuf>,
    tallies: HashMap<u64, Tally>,
    /// The compressed size of each content of data.
    prices: Mutex<HashMap<u64, u64>>,
}

/// The symbols of an image that have bytes in it. One that lies within another of its section is part of that.
fn symbols(code: &[u8]) -> Vec<(&[u8], bool, &[u8])> {
    let Ok(elf) = Elf::parse(code) else { return Vec::new() };
    let section_of = |kind| elf.sections.iter().find(|section| section.kind == kind);
    let Some(table) = section_of(SHT_SYMTAB).or_else(|| section_of(SHT_DYNSYM)) else { return Vec::new() };
    let Ok(strings) = elf.section(table.link) else { return Vec::new() };
    let counts_from_section = elf.header.kind == ET_REL || elf.header.machine == EM_CUDA;
    let place = |symbol: &Symbol| -> Option<Range<usize>> {
        let section = elf.sections.get(usize::from(symbol.shndx))?;
        let start =
            if counts_from_section { symbol.value } else { symbol.value.checked_sub(section.addr)? };
        let range = section.file_range();
        let end = range.start.checked_add(start)?.checked_add(symbol.size).filter(|&end| end <= range.end)?;
        Some((end - symbol.size) as usize..end as usize)
    };
    let all = elf.records::<Symbol>(table).map(|(_, symbol)| symbol);
    let large =
        all.filter(|symbol| symbol.size >= MIN_LEN && [STT_OBJECT, STT_FUNC].contains(&symbol.kind()));
    let mut placed = Vec::from_iter(large.filter_map(|symbol| Some((place(&symbol)?, symbol))));
    placed.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
    placed.dedup_by(|(later, _), (earlier, _)| later.start < earlier.end);
    let name = |symbol: &Symbol| kernpress_binary::elf::string(elf.content(strings), symbol.name.into());
    placed
        .into_iter()
        .map(|(range, symbol)| (name(&symbol), symbol.kind() == STT_FUNC, &code[range]))
        .collect()
}

impl Repeats {
    pub fn add(&mut self, leaf: &Leaf, work: &Work) -> Result<()> {
        let file = self.files.len() as u32;
        self.files.push(leaf.name.into());
        let Self { tallies, prices, .. } = self;
        // A file that a shrink would refuse is not trimmed. Damage shows below.
        let possible = trims::possible(leaf.host, &Selection::default(), work).ok();
        let read = |index: usize| {
            let container = &leaf.host.containers[index];
            let trims =
                trims::chosen(container, possible.map_or(&[], |all| &all[index]), &Selection::default());
            let found = copies(container, &trims, leaf, prices, work);
            leaf.host.release(container.stored());
            found
        };
        work.in_order(&leaf.host.weights(), read, |_, copies| {
            for Found { hash, symbol, is_kernel, len, cost, is_trimmed } in copies {
                let Some(tally) = tallies.get_mut(&hash) else {
                    tallies.insert(
                        hash,
                        Tally {
                            first_file: file,
                            first_cost: cost,
                            is_first_trimmed: is_trimmed,
                            more: None,
                        },
                    );
                    continue;
                };
                let (files, first_cost) = (BTreeSet::from([tally.first_file]), tally.first_cost);
                let trimmed = if tally.is_first_trimmed { first_cost } else { 0 };
                let first =
                    || Box::new(More { symbol, is_kernel, len, copies: 1, cost: first_cost, trimmed, files });
                let more = tally.more.get_or_insert_with(first);
                more.copies += 1;
                more.cost += cost;
                more.trimmed += if is_trimmed { cost } else { 0 };
                more.files.insert(file);
            }
            Ok(())
        })
    }

    /// The most wasteful first. A kernel has one item for all of its GPUs.
    pub fn finish(self) -> Vec<Repeat> {
        let mut by_symbol = BTreeMap::<_, (Repeat, BTreeSet<u32>)>::new();
        for Tally { first_cost, more, .. } in self.tallies.into_values() {
            let Some(more) = more else { continue };
            let More { symbol, is_kernel: kernel, len, copies, cost, trimmed, files } = *more;
            let empty = Repeat {
                name: String::new(),
                kernel,
                bytes: 0,
                copies: 0,
                stored: 0,
                wasted: 0,
                trimmed: 0,
                files: Vec::new(),
            };
            let (repeat, all_files) = by_symbol.entry((symbol, kernel)).or_insert((empty, BTreeSet::new()));
            repeat.bytes = repeat.bytes.max(len);
            repeat.copies += copies;
            repeat.stored += cost;
            repeat.wasted += cost - first_cost;
            repeat.trimmed += trimmed;
            all_files.extend(files);
        }
        let mut all = Vec::from_iter(by_symbol.into_iter().filter(|(_, (repeat, _))| repeat.wasted > 0));
        all.sort_by_key(|(_, (repeat, _))| Reverse(repeat.wasted));
        all.truncate(MOST_LISTED);
        let mut list = Vec::new();
        for ((symbol, _), (repeat, files)) in all {
            let files = files.into_iter().map(|file| self.files[file as usize].clone());
            let files = files.filter(|path| !path.as_os_str().is_empty()).collect();
            list.push(Repeat { name: demangle(&symbol).name, files, ..repeat });
        }
        list
    }
}

fn copies(
    container: &Container,
    trims: &[Trim],
    leaf: &Leaf,
    prices: &Mutex<HashMap<u64, u64>>,
    work: &Work,
) -> Result<Vec<Found>> {
    let (file_len, file_stored) = (leaf.host.data.len(), leaf.stored as usize);
    let lock = || prices.lock().unwrap_or_else(PoisonError::into_inner);
    let mut copies = Vec::new();
    let reader = Reader::new(container, true, work);
    // A frame stores a content once, however many of its images have it.
    let mut in_frames = BTreeSet::new();
    for (position, (image, holder)) in container.images().iter().zip(container.holders()).enumerate() {
        let (code, packing) = (reader.get(position)?, image.storage.packing);
        // Entries that share their bytes have no share of the container.
        let own = if image.plain_share > 0 { symbols(&code) } else { Vec::new() };
        let Trim { removal, table_bytes } = trims[position];
        let tables = if table_bytes > 0 { unread_tables(&code) } else { Vec::new() };
        for (symbol, is_kernel, content) in own {
            let is_trimmed =
                removal.is_some() || tables.iter().any(|own| std::ptr::eq(&code[own.clone()], content));
            let seed = if is_kernel { xxh64(image.label().as_bytes(), 0) } else { 0 };
            let hash = xxh64(content, seed);
            let is_shared = matches!(packing, Packing::Bundle | Packing::Joined);
            let cost = if is_shared && !in_frames.insert((holder.as_ptr(), hash)) {
                0
            } else if packing == Packing::Plain && (is_kernel || file_stored == file_len) {
                share(content.len(), file_len, file_stored) as u64
            } else if is_kernel {
                share(content.len(), image.len, image.stored_share) as u64
            } else {
                // Data compresses unlike the code around it.
                let known = lock().get(&hash).copied();
                let price = match known {
                    Some(price) => price,
                    None => {
                        codec::compress_after(&[], content, Level::new(PRICING_LEVEL)?, work)?.len() as u64
                    }
                };
                lock().insert(hash, price);
                price.min(holder.len() as u64)
            };
            let symbol = symbol[..symbol.len().min(MAX_SYMBOL)].into();
            copies.push(Found { hash, symbol, is_kernel, len: content.len() as u64, cost, is_trimmed });
        }
    }
    Ok(copies)
}
