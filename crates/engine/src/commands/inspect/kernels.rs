//! The kernels in a file's code objects, by their symbols.

use super::demangle::{Demangled, demangle};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::device::container::Reader;
use crate::device::spirv;
use crate::host::Host;
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{EM_CUDA, EM_INTELGT, SHT_DYNSYM, SHT_SYMTAB, Symbol};
use std::collections::{BTreeMap, HashMap};

/// The low half of a symbol's `info` is its type.
const TYPE_MASK: u8 = 0xf;
const STT_FUNC: u8 = 2;
/// The label at the end of each Intel kernel's prologue.
const INTEL_ENTRY: &[u8] = b"_entry";

/// One function's machine code for one GPU.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Kernel {
    /// The name of its row in the inspection.
    pub gpu: String,
    /// Its demangled name, cut at 300 characters.
    pub name: String,
    /// Its name without template arguments or parameters.
    pub template: String,
    /// Its plain size.
    pub bytes: u64,
}

/// A kernel whose name is still mangled.
struct Function {
    gpu: String,
    symbol: Vec<u8>,
    bytes: u64,
}

pub fn list(host: &Host, work: &Work) -> Result<Vec<Kernel>> {
    let mut kernels = Vec::new();
    for_each(host, work, |kernel| kernels.push(kernel))?;
    Ok(kernels)
}

pub fn for_each(host: &Host, work: &Work, mut see: impl FnMut(Kernel) + Send) -> Result<()> {
    let read = |index: usize| {
        let container = &host.containers[index];
        let reader = Reader::new(container, true, work);
        let mut found = Vec::new();
        for (position, image) in container.images().iter().enumerate() {
            found.extend(functions(&reader.get(position)?, &image.label()));
        }
        host.release(container.stored());
        Ok(found)
    };
    // Each GPU has the same symbols, and demangling is slow.
    let mut names = HashMap::new();
    work.in_order(&host.weights(), read, |_, found| {
        for Function { gpu, symbol, bytes } in found {
            let Demangled { name, template } =
                names.entry(symbol).or_insert_with_key(|symbol| demangle(symbol)).clone();
            see(Kernel { gpu, name, template, bytes });
        }
        Ok(())
    })
}

/// The functions of an ELF image. A SPIR-V module counts as a whole toward its first entry point.
fn functions(code: &[u8], gpu: &str) -> Vec<Function> {
    let function = |symbol: &[u8], bytes: u64| Function {
        gpu: gpu.into(),
        symbol: symbol.into(),
        bytes: bytes.min(code.len() as u64),
    };
    let Ok(elf) = Elf::parse(code) else {
        return Vec::from_iter(spirv::entry_point(code).map(|name| function(name, code.len() as u64)));
    };
    let section_of = |kind| elf.sections.iter().find(|section| section.kind == kind);
    let Some(table) = section_of(SHT_SYMTAB).or_else(|| section_of(SHT_DYNSYM)) else { return Vec::new() };
    let Ok(strings) = elf.section(table.link) else { return Vec::new() };
    let name = |symbol: &Symbol| kernpress_binary::elf::string(elf.content(strings), symbol.name.into());

    // Aliases share an address, and a cubin or an Intel binary has each kernel's internal functions in that
    // kernel's section. The largest stands for all.
    let mut largest = BTreeMap::<_, Symbol>::new();
    for (_, symbol) in elf.records::<Symbol>(table) {
        if symbol.info & TYPE_MASK == STT_FUNC && symbol.size > 0 && name(&symbol) != INTEL_ENTRY {
            let address = if matches!(elf.header.machine, EM_CUDA | EM_INTELGT) { 0 } else { symbol.value };
            let kept = largest.entry((symbol.shndx, address)).or_insert(symbol);
            if symbol.size >= kept.size {
                *kept = symbol;
            }
        }
    }
    largest.values().map(|symbol| function(name(symbol), symbol.size)).collect()
}
