//! What the images are made of.

use crate::base::error::Result;
use crate::base::work::Work;
use crate::device::container::Reader;
use crate::device::image::Image;
use crate::device::kind::identify;
use crate::device::{cuda, intel, spirv};
use crate::host::Host;
use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{
    SHF_EXECINSTR, SHT_DYNSYM, SHT_GNU_HASH, SHT_HASH, SHT_STRTAB, SHT_SYMTAB, Section,
};
use kernpress_format::target::Target;
use kernpress_loader::Kind;
use std::collections::BTreeMap;

/// Parts of the names of the sections with debug information, and of those with its relocations.
const DEBUG_NAMES: [&str; 4] = [".debug_", ".zdebug_", ".nv_debug", ".visaasm"];
/// How the names begin of the sections with code that is still to be compiled. From Blackwell on, a cubin has its
/// kernels once more in such a form.
const IR_NAMES: [&str; 6] = [".spv", "SPIRV Object", ".llvmbc", ".llvm.lto", ".nv.capmerc", ".nv.merc"];
const DATA_NAMES: [&str; 5] = [".rodata", ".data", ".nv.constant", ".nv.global", ".nv.shared"];

/// The plain bytes of one row's images, by what they are. The parts add up to the images' sizes.
#[derive(Debug, Clone, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Sections {
    /// The name of the row in the inspection.
    pub gpu: String,
    /// Machine code.
    pub code: u64,
    /// Code that is still to be compiled, such as PTX, SPIR-V and LTO-IR.
    pub ir: u64,
    /// Constants and variables.
    pub data: u64,
    /// Symbols and their names.
    pub names: u64,
    /// Notes, attributes, relocations, headers and padding.
    pub metadata: u64,
    /// Debug information.
    pub debug: u64,
    /// The images in a format that is not looked into.
    pub other: u64,
}

impl Sections {
    fn add(&mut self, other: &Self) {
        self.code += other.code;
        self.ir += other.ir;
        self.data += other.data;
        self.names += other.names;
        self.metadata += other.metadata;
        self.debug += other.debug;
        self.other += other.other;
    }

    fn of(image: &Image, content: &[u8]) -> Self {
        let len = content.len() as u64;
        let empty = Self { gpu: image.label(), ..Self::default() };
        if let Ok(elf) = Elf::parse(content) {
            return empty.with_sections(&elf, len);
        }
        let stripped = match identify(content).kind {
            Kind::Ptx => cuda::strip_file(content),
            Kind::Spirv => spirv::strip_debug(content),
            Kind::Bitcode => None,
            _ if image.target.as_ref().is_some_and(Target::is_lto) => None,
            _ => return Self { other: len, ..empty },
        };
        let ir = stripped.map_or(len, |stripped| len.min(stripped.len() as u64));
        Self { ir, debug: len - ir, ..empty }
    }

    fn with_sections(mut self, elf: &Elf, len: u64) -> Self {
        let mut sections = Vec::from_iter(&elf.sections);
        sections.sort_by_key(|section| section.offset);
        // Two sections of a cubin may have the same bytes, which count for the first.
        let (mut end, mut counted) = (0, 0);
        for section in sections {
            let range = section.file_range();
            let own = range.end.saturating_sub(range.start.max(end)).min(len - counted);
            if own > 0 {
                *self.part_for(&elf.name(section), section) += own;
                (end, counted) = (range.end, counted + own);
            }
        }
        self.metadata += len - counted;
        self
    }

    fn part_for(&mut self, name: &str, section: &Section) -> &mut u64 {
        let begins_with = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        if section.flags & SHF_EXECINSTR != 0 {
            &mut self.code
        } else if section.kind == intel::OLDER_FORMAT_SECTION {
            &mut self.other
        } else if DEBUG_NAMES.iter().any(|part| name.contains(part)) {
            &mut self.debug
        } else if begins_with(&IR_NAMES) {
            &mut self.ir
        } else if matches!(section.kind, SHT_SYMTAB | SHT_DYNSYM | SHT_STRTAB | SHT_HASH | SHT_GNU_HASH) {
            &mut self.names
        } else if begins_with(&DATA_NAMES) {
            &mut self.data
        } else {
            &mut self.metadata
        }
    }
}

/// The sums for each row, over all files so far.
#[derive(Debug, Default)]
pub struct Sums(BTreeMap<String, Sections>);

impl Sums {
    pub fn add(&mut self, host: &Host, work: &Work) -> Result<()> {
        let read = |index: usize| {
            let container = &host.containers[index];
            let reader = Reader::new(container, true, work);
            let mut found = Vec::new();
            // Content that several images share counts for the first, as it does in the rows.
            for (position, image) in
                container.images().iter().enumerate().filter(|(_, image)| image.plain_share > 0)
            {
                found.push(Sections::of(image, &reader.get(position)?));
            }
            host.release(container.stored());
            Ok(found)
        };
        work.in_order(&host.weights(), read, |_, found| {
            for own in found {
                let empty = || Sections { gpu: own.gpu.clone(), ..Sections::default() };
                self.0.entry(own.gpu.clone()).or_insert_with(empty).add(&own);
            }
            Ok(())
        })
    }

    /// In the order of the rows with these `names`.
    pub fn in_order<'a>(mut self, names: impl Iterator<Item = &'a String>) -> Vec<Sections> {
        names.filter_map(|name| self.0.remove(name)).collect()
    }
}
