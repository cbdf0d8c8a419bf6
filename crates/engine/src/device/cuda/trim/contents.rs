//! What is kept of one image after it has been decoded.

use super::tables::unread_tables;
use kernpress_binary::elf::raw::{ET_EXEC, SHN_UNDEF, SHT_SYMTAB, STB_GLOBAL, Symbol};
use kernpress_binary::elf::{Elf, string};
use memchr::memmem;
use xxhash_rust::xxh64::{Xxh64, xxh64};

/// The flag in `st_other` of a function that the host can launch.
const STO_CUDA_ENTRY: u8 = 0x10;
/// The kernel that CUB asks for its architecture.
const CUB_PROBE: &[u8] = b"EmptyKernel";

#[derive(Debug, Clone, Default)]
pub struct Contents {
    /// A hash of its machine code, if it is a cubin that needs no more linking.
    pub code_hash: Option<u64>,
    /// The hashes of its kernels' names, and of those among them that no other object file can define too.
    pub kernels: Vec<u64>,
    pub own_kernels: Vec<u64>,
    pub has_cub_probe: bool,
    pub table_bytes: usize,
}

impl Contents {
    /// `image` is a cubin or PTX.
    pub fn of(image: &[u8]) -> Self {
        let Ok(elf) = Elf::parse(image) else { return Self { kernels: entries(image), ..Self::default() } };
        let mut contents = Self::default();
        for table in elf.sections.iter().filter(|section| section.kind == SHT_SYMTAB) {
            let names = elf.section(table.link).map_or(&[][..], |names| elf.content(names));
            for (_, symbol) in elf.records::<Symbol>(table) {
                if symbol.other & STO_CUDA_ENTRY != 0 && symbol.shndx != SHN_UNDEF {
                    let name = string(names, symbol.name.into());
                    contents.has_cub_probe |= memmem::find(name, CUB_PROBE).is_some();
                    let name = xxh64(name, 0);
                    contents.kernels.push(name);
                    contents.own_kernels.extend((symbol.binding() == STB_GLOBAL).then_some(name));
                }
            }
        }
        if elf.header.kind == ET_EXEC {
            let mut hash = Xxh64::default();
            elf.sections.iter().filter(|own| own.is_code()).for_each(|own| hash.update(elf.content(own)));
            contents.code_hash = Some(hash.digest());
            contents.table_bytes = unread_tables(image).iter().map(|table| table.len()).sum();
        }
        contents
    }
}

/// The hashes of the names that follow `.entry` in PTX.
fn entries(ptx: &[u8]) -> Vec<u64> {
    const DIRECTIVE: &[u8] = b".entry";
    let name = |at: usize| {
        let rest = ptx[at + DIRECTIVE.len()..].trim_ascii_start();
        let len = rest.iter().take_while(|&&c| c.is_ascii_alphanumeric() || b"_$%".contains(&c)).count();
        // This cuts a long name as a cubin's is cut.
        xxh64(string(&rest[..len], 0), 0)
    };
    memmem::find_iter(ptx, DIRECTIVE).map(name).collect()
}
