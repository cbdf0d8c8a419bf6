//! Small ELF files, built in code. Each has three containers in its section `.gpu`.

use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::*;
use zerocopy::{FromZeros, IntoBytes};

pub const PT_NOTE: u32 = 4;
pub const PT_GNU_STACK: u32 = 0x6474_e551;
pub const CONTAINER_LEN: u64 = 3200;
/// The length of `.text` and of `.rodata`.
pub const ROOM: usize = 256;
/// The zeros between two segments in the file.
const SEGMENT_GAP: usize = 128;
const SYMBOL_NAMES: &[u8] = b"\0first\0second\0end\0table\0code\0";

// The indices of the symbols.
pub const FIRST: usize = 1;
pub const SECOND: usize = 2;
pub const END: usize = 3;
pub const TABLE: usize = 4;
pub const CODE: usize = 5;
pub const GPU_SECTION: usize = 6;

/// How the three pointers at the start of `.data` come to hold the containers' addresses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pointers {
    /// By relative relocations, with the address stored in place too, as GNU ld has it.
    Relative,
    /// The same with zeros in place, as lld has it.
    RelativeOverZeros,
    /// By relocations that count from the symbol `second`.
    Symbolic,
    /// By packed relative relocations.
    Packed,
    /// They are just stored, in a program at a fixed address.
    Fixed,
}

/// A library or a program.
#[derive(Debug, Clone, Copy)]
pub struct Linked {
    pub machine: u16,
    pub page: u64,
    pub pointers: Pointers,
    /// Whether code has its own segment. If not, it follows the dynamic tables at once.
    pub separate_code: bool,
    /// Whether a section `.after` follows `.gpu` in its segment.
    pub has_after: bool,
    /// How many more notes and symbols there are than the usual few.
    pub more_notes: usize,
    pub more_symbols: usize,
}

/// Its tables can slide into the padding before its code.
pub const SEPARATE: Linked = Linked {
    machine: EM_X86_64,
    page: 4096,
    pointers: Pointers::Relative,
    separate_code: true,
    has_after: true,
    more_notes: 0,
    more_symbols: 0,
};
/// Its first tables must be evicted.
pub const JOINED: Linked = Linked { separate_code: false, ..SEPARATE };
/// Its segment need not be split.
pub const GPU_LAST: Linked = Linked { has_after: false, ..SEPARATE };

/// A section that has no place yet.
struct Draft {
    name: String,
    header: Section,
    content: Vec<u8>,
    /// The permissions of the segment that begins with it, if one does.
    opens: Option<u32>,
}

impl Draft {
    fn new(name: &str, kind: u32, flags: u64, content: &[u8]) -> Self {
        let header = Section { kind, flags, size: content.len() as u64, align: 8, ..Section::new_zeroed() };
        Self { name: name.into(), header, content: content.into(), opens: None }
    }

    fn loaded(name: &str, kind: u32, content: &[u8]) -> Self {
        Self::new(name, kind, SHF_ALLOC, content)
    }

    fn refers_to(self, link: u32, info: u32) -> Self {
        Self { header: Section { link, info, ..self.header }, ..self }
    }

    fn opening(self, flags: u32) -> Self {
        Self { opens: Some(flags), ..self }
    }
}

/// Sections hold each other's addresses, indices and sizes. So a file is built once with zeros for
/// these, and again with those of the first build.
struct Places<'a>(Option<Elf<'a>>);

impl Places<'_> {
    fn index(&self, name: &str) -> u32 {
        self.0.as_ref().map_or(0, |elf| elf.find(name).unwrap().unwrap() as u32)
    }

    fn of(&self, name: &str) -> Section {
        self.0.as_ref().map_or(Section::new_zeroed(), |elf| elf.sections[self.index(name) as usize])
    }

    fn symbols(&self, table: &str) -> Vec<Symbol> {
        const GLOBAL_DATA: u8 = 0x11;
        let symbol = |name: &[u8], section: &str, offset: u64, size: u64| Symbol {
            name: SYMBOL_NAMES.windows(name.len()).position(|window| window == name).unwrap() as u32,
            info: GLOBAL_DATA,
            other: 0,
            shndx: self.index(section) as u16,
            value: self.of(section).addr + offset,
            size,
        };
        vec![
            Symbol::new_zeroed(),
            symbol(b"first", ".gpu", 0, 0),
            symbol(b"second", ".gpu", CONTAINER_LEN, CONTAINER_LEN),
            symbol(b"end", ".gpu", 3 * CONTAINER_LEN, 0),
            symbol(b"table", table, 8, 0),
            symbol(b"code", ".text", 16, 4),
            Symbol { info: STT_SECTION, ..symbol(b"\0", ".gpu", 0, 0) },
        ]
    }
}

fn build_twice(build: impl Fn(&Places) -> Vec<u8>) -> Vec<u8> {
    let first = build(&Places(None));
    build(&Places(Some(Elf::parse(&first).unwrap())))
}

fn gpu() -> Draft {
    let content = [b'a', b'b', b'c'].map(|byte| [byte; CONTAINER_LEN as usize]);
    Draft::loaded(".gpu", SHT_PROGBITS, content.as_flattened())
}

fn text() -> Draft {
    const NOP: u8 = 0x90;
    Draft::new(".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, &[NOP; ROOM])
}

impl Linked {
    pub fn build(self) -> Vec<u8> {
        build_twice(|places| {
            let is_fixed = self.pointers == Pointers::Fixed;
            let layout = Layout {
                kind: if is_fixed { ET_EXEC } else { ET_DYN },
                machine: self.machine,
                base: if is_fixed { 0x40_0000 } else { 0 },
                page: self.page,
            };
            layout.write(self.sections(places), self.other_segments(places))
        })
    }

    fn sections(self, places: &Places) -> Vec<Draft> {
        let mut symbols = places.symbols(".hash");
        symbols.resize(symbols.len() + self.more_symbols, symbols[CODE]);
        let targets = [0, 1, 2].map(|index| places.of(".gpu").addr + index * CONTAINER_LEN);
        let stores_zeros = matches!(self.pointers, Pointers::RelativeOverZeros | Pointers::Symbolic);
        let mut data = [0; 8];
        if !stores_zeros {
            data[..3].copy_from_slice(&targets);
        }
        let names = places.index(".dynstr");
        let first_flags = if self.separate_code { PF_R } else { PF_R | PF_X };

        let mut drafts = vec![Draft::loaded(".note.own", SHT_NOTE, &[b'n'; 24]).opening(first_flags)];
        for index in 0..self.more_notes {
            drafts.push(Draft::loaded(&format!(".note.{index}"), SHT_NOTE, &[b'n'; 8]));
        }
        drafts.extend([
            Draft::loaded(".hash", SHT_HASH, &[b'h'; 40]).refers_to(places.index(".dynsym"), 0),
            Draft::loaded(".dynsym", SHT_DYNSYM, symbols.as_bytes()).refers_to(names, 1),
            Draft::loaded(".dynstr", SHT_STRTAB, SYMBOL_NAMES),
        ]);
        drafts.extend(self.relocations(places, targets));
        let rodata = Draft::loaded(".rodata", SHT_PROGBITS, &[b'r'; ROOM]);
        if self.separate_code {
            drafts.extend([text().opening(PF_R | PF_X), rodata.opening(PF_R), gpu()]);
        } else {
            drafts.extend([text(), rodata, gpu()]);
        }
        if self.has_after {
            let mut after = Draft::loaded(".after", SHT_PROGBITS, &[b'z'; 40]);
            // With this, padding follows `.gpu`.
            after.header.align = 256;
            drafts.push(after);
        }
        drafts.extend([
            Draft::loaded(".dynamic", SHT_DYNAMIC, self.tags(places).as_bytes())
                .refers_to(names, 0)
                .opening(PF_R | PF_W),
            Draft::loaded(".data", SHT_PROGBITS, data.as_bytes()),
            Draft::loaded(".bss", SHT_NOBITS, &[0; 64]),
            Draft::new(".symtab", SHT_SYMTAB, 0, places.symbols(".hash").as_bytes()).refers_to(names, 1),
        ]);
        drafts
    }

    fn relocations(self, places: &Places, targets: [u64; 3]) -> Option<Draft> {
        let data = places.of(".data").addr;
        let is_x86 = self.machine == EM_X86_64;
        let rela = |kind: u32, symbol: usize, base: u64| {
            let sites = (data..).step_by(8);
            let records = Vec::from_iter(sites.zip(targets).map(|(offset, target)| Rela {
                offset,
                kind,
                symbol: symbol as u32,
                addend: target.wrapping_sub(base),
            }));
            Draft::loaded(".rela.dyn", SHT_RELA, records.as_bytes())
                .refers_to(places.index(".dynsym"), places.index(".text"))
        };
        match self.pointers {
            Pointers::Relative | Pointers::RelativeOverZeros => {
                Some(rela(if is_x86 { R_X86_64_RELATIVE } else { R_AARCH64_RELATIVE }, 0, 0))
            }
            Pointers::Symbolic => {
                Some(rela(if is_x86 { R_X86_64_64 } else { R_AARCH64_ABS64 }, SECOND, targets[1]))
            }
            // One address, then a bitmap with the two pointers that follow it.
            Pointers::Packed => Some(Draft::loaded(".relr.dyn", SHT_RELR, [data, 0b111].as_bytes())),
            Pointers::Fixed => None,
        }
    }

    fn tags(self, places: &Places) -> Vec<Dynamic> {
        let tag = |tag, value| Dynamic { tag, value };
        let mut tags = vec![
            tag(DT_HASH, places.of(".hash").addr),
            tag(DT_SYMTAB, places.of(".dynsym").addr),
            tag(DT_STRTAB, places.of(".dynstr").addr),
            tag(DT_STRSZ, places.of(".dynstr").size),
            tag(DT_PLTGOT, places.of(".data").addr),
            tag(DT_NEEDED, 1),
        ];
        let table = |name, address_tag, size_tag| {
            [tag(address_tag, places.of(name).addr), tag(size_tag, places.of(name).size)]
        };
        match self.pointers {
            Pointers::Fixed => {}
            Pointers::Packed => tags.extend(table(".relr.dyn", DT_RELR, DT_RELRSZ)),
            _ => tags.extend(table(".rela.dyn", DT_RELA, DT_RELASZ)),
        }
        tags.push(tag(DT_NULL, 0));
        tags
    }

    fn other_segments(self, places: &Places) -> Vec<Segment> {
        let covering = |kind, name| {
            let Section { offset, addr, size, .. } = places.of(name);
            Segment {
                kind,
                flags: PF_R,
                offset,
                vaddr: addr,
                paddr: addr,
                filesz: size,
                memsz: size,
                align: 8,
            }
        };
        let stack = Segment { kind: PT_GNU_STACK, flags: PF_R | PF_W, ..Segment::new_zeroed() };
        vec![covering(PT_DYNAMIC, ".dynamic"), covering(PT_NOTE, ".note.own"), stack]
    }
}

/// An object file. Its relocations reach the containers from the section, and from `second`.
pub fn object_file() -> Vec<u8> {
    build_twice(|places| {
        let rela =
            |offset, symbol: usize, addend| Rela { offset, kind: R_X86_64_64, symbol: symbol as u32, addend };
        let relocations = [
            rela(0, GPU_SECTION, 0),
            rela(8, GPU_SECTION, CONTAINER_LEN),
            rela(16, SECOND, CONTAINER_LEN),
            rela(24, CODE, CONTAINER_LEN),
        ];
        let mut symbols = places.symbols(".data");
        // In an object file, a symbol at the end of the section is refused.
        symbols[END].value = 0;
        let drafts = vec![
            text(),
            gpu(),
            Draft::loaded(".data", SHT_PROGBITS, &[0; 32]),
            Draft::loaded(".bss", SHT_NOBITS, &[0; 64]),
            Draft::new(".rela.data", SHT_RELA, SHF_INFO_LINK, relocations.as_bytes())
                .refers_to(places.index(".symtab"), places.index(".data")),
            Draft::new(".strtab", SHT_STRTAB, 0, SYMBOL_NAMES),
            Draft::new(".symtab", SHT_SYMTAB, 0, symbols.as_bytes()).refers_to(places.index(".strtab"), 1),
        ];
        Layout { kind: ET_REL, machine: EM_X86_64, base: 0, page: 0 }.write(drafts, Vec::new())
    })
}

/// What decides where sections go.
struct Layout {
    kind: u16,
    machine: u16,
    base: u64,
    page: u64,
}

impl Layout {
    fn write(&self, mut drafts: Vec<Draft>, other_segments: Vec<Segment>) -> Vec<u8> {
        name_sections(&mut drafts);
        let load_count = drafts.iter().filter(|draft| draft.opens.is_some()).count();
        let phnum = if self.kind == ET_REL { 0 } else { 1 + load_count + other_segments.len() };
        let phoff = size_of::<Header>() as u64;
        let headers_len = phnum as u64 * SEGMENT_LEN;
        let mut file = vec![0; (phoff + headers_len) as usize];
        let mut loads = Vec::new();
        let mut sections = vec![Section::new_zeroed()];
        sections.extend(drafts.iter().map(|draft| self.append(draft, &mut file, &mut loads)));

        let mut segments = Vec::new();
        if let Some(&first) = loads.first() {
            let vaddr = self.base + phoff;
            segments.push(Segment {
                kind: PT_PHDR,
                offset: phoff,
                vaddr,
                paddr: vaddr,
                filesz: headers_len,
                memsz: headers_len,
                align: 8,
                ..first
            });
        }
        segments.extend(loads.into_iter().chain(other_segments));
        file.resize(file.len().next_multiple_of(8), 0);
        let header = Header {
            ident: *b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0",
            kind: self.kind,
            machine: self.machine,
            version: 1,
            phoff,
            shoff: file.len() as u64,
            ehsize: size_of::<Header>() as u16,
            phentsize: SEGMENT_LEN as u16,
            phnum: phnum as u16,
            shentsize: SECTION_LEN as u16,
            shnum: sections.len() as u16,
            shstrndx: sections.len() as u16 - 1,
            ..Header::new_zeroed()
        };
        let front = [header.as_bytes(), segments.as_bytes()].concat();
        file[..front.len()].copy_from_slice(&front);
        file.extend(sections.as_bytes());
        file
    }

    /// Adds a section to the file and to the last segment, and returns its header.
    fn append(&self, draft: &Draft, file: &mut Vec<u8>, loads: &mut Vec<Segment>) -> Section {
        let mut header = draft.header;
        let gap = if draft.opens.is_some() && !loads.is_empty() { SEGMENT_GAP } else { 0 };
        file.resize((file.len() + gap).next_multiple_of(header.align as usize), 0);
        header.offset = file.len() as u64;
        if header.kind != SHT_NOBITS {
            file.extend(&draft.content);
        }
        if let Some(flags) = draft.opens {
            // The first segment takes in the headers. Each is two pages further from its offset.
            let offset = if loads.is_empty() { 0 } else { header.offset };
            let vaddr = self.base + offset + loads.len() as u64 * 2 * self.page;
            loads.push(Segment {
                kind: PT_LOAD,
                flags,
                offset,
                vaddr,
                paddr: vaddr,
                filesz: 0,
                memsz: 0,
                align: self.page,
            });
        }
        if let Some(load) = loads.last_mut()
            && header.is_loaded()
        {
            header.addr = load.vaddr + (header.offset - load.offset);
            load.filesz = file.len() as u64 - load.offset;
            load.memsz = header.addresses().end - load.vaddr;
        }
        header
    }
}

/// Adds the section that holds the sections' names.
fn name_sections(drafts: &mut Vec<Draft>) {
    let mut names = b"\0.shstrtab\0".to_vec();
    for draft in drafts.iter_mut() {
        draft.header.name = names.len() as u32;
        names.extend(draft.name.bytes().chain([0]));
    }
    let mut table = Draft::new(".shstrtab", SHT_STRTAB, 0, &names);
    table.header.name = 1;
    drafts.push(table);
}
