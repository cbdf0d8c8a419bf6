//! Builds small images and objects. Each has three containers in `.gpu`, and a pointer to each in `.rdata`.

use object::pe::*;
use object::pod::{self, Pod, bytes_of};

pub const CONTAINER_LEN: u64 = 0x400;
/// The indices of the sections.
pub const TEXT: usize = 0;
pub const RDATA: usize = 1;
pub const GPU: usize = 2;
/// An image's sections lie a page apart.
pub const TEXT_ADDRESS: u32 = 0x1000;
pub const RDATA_ADDRESS: u32 = 0x2000;
pub const GPU_ADDRESS: u32 = 0x3000;
pub const RELOC_ADDRESS: u32 = 0x4000;
pub const SITES: [u64; 3] = [0x2000, 0x2008, 0x2010];
pub const BLOCK: usize = 0x200;
pub const DEBUG_DATA: &[u8] = b"RSDS and the name of a PDB file";
const IMAGE_BASE: u64 = 0x1_8000_0000;
/// The offsets in `.rdata` of what follows the pointers.
const EXPORTS: u32 = 0x20;
const FUNCTIONS: u32 = 0x50;
const IMPORTS: u32 = 0x60;
const DELAYED_IMPORTS: u32 = 0x90;
const DLL_NAME: u32 = 0xd0;
const DELAYED_DLL_NAME: u32 = 0xe0;
const DEBUG: u32 = 0x100;

#[derive(Debug, Clone, Copy, Default)]
pub struct Image<'a> {
    pub code: &'a [u8],
    /// The address that it exports, if that is not its code's.
    pub export: Option<u32>,
    /// Whether the section headers end at a whole block, so that another one needs more room.
    pub has_full_headers: bool,
    pub has_checksum: bool,
    /// Whether it has a symbol table, as MinGW leaves it.
    pub has_symbols: bool,
    pub appended: &'a [u8],
    pub is_signed: bool,
}

fn zeroed<T: Pod>() -> T {
    *pod::from_bytes(&[0; 256]).unwrap().0
}

fn put(file: &mut [u8], offset: u32, bytes: &[u8]) {
    file[offset as usize..][..bytes.len()].copy_from_slice(bytes);
}

fn short_name(name: &str) -> [u8; 8] {
    std::array::from_fn(|at| name.as_bytes().get(at).copied().unwrap_or(0))
}

fn containers() -> Vec<u8> {
    [b'a', b'b', b'c'].map(|byte| [byte; CONTAINER_LEN as usize]).concat()
}

/// Adds a section's `content` to the `file`, and returns its header.
fn add_section(file: &mut Vec<u8>, name: &str, content: &[u8]) -> ImageSectionHeader {
    let flags = match name {
        ".text" => IMAGE_SCN_CNT_CODE | IMAGE_SCN_MEM_EXECUTE,
        ".reloc" => IMAGE_SCN_CNT_INITIALIZED_DATA | IMAGE_SCN_MEM_DISCARDABLE,
        _ => IMAGE_SCN_CNT_INITIALIZED_DATA,
    };
    let header = ImageSectionHeader {
        name: short_name(name),
        size_of_raw_data: (content.len() as u32).into(),
        pointer_to_raw_data: (file.len() as u32).into(),
        characteristics: (flags | IMAGE_SCN_MEM_READ).into(),
        ..zeroed()
    };
    file.extend(content);
    header
}

const SYMBOL_COUNT: u32 = 4;
/// The indices of the symbols: the section's own, which has an auxiliary record, and the second container's.
const SECTION_SYMBOL: u32 = 0;
const SECOND_SYMBOL: u32 = 2;

/// The symbol table and the string table. The third container's symbol is external, and has a long name.
fn symbol_tables(is_big: bool) -> Vec<u8> {
    let symbol = |name, container: u32, storage_class, number_of_aux_symbols| {
        let value = (container * CONTAINER_LEN as u32).into();
        let number = GPU as u16 + 1;
        if is_big {
            let section_number = SymbolSection(number.into()).into();
            bytes_of(&ImageSymbolEx {
                name,
                value,
                section_number,
                storage_class,
                number_of_aux_symbols,
                ..zeroed()
            })
            .to_vec()
        } else {
            let section_number = number.into();
            bytes_of(&ImageSymbol {
                name,
                value,
                section_number,
                storage_class,
                number_of_aux_symbols,
                ..zeroed()
            })
            .to_vec()
        }
    };
    let mut tables = symbol(short_name(".gpu"), 0, IMAGE_SYM_CLASS_STATIC, 1);
    let symbol_len = tables.len();
    tables.extend((3 * CONTAINER_LEN as u32).to_le_bytes());
    tables.resize(2 * symbol_len, 0);
    tables.extend(symbol(short_name("second"), 1, IMAGE_SYM_CLASS_STATIC, 0));
    tables.extend(symbol([0, 0, 0, 0, 4, 0, 0, 0], 2, IMAGE_SYM_CLASS_EXTERNAL, 0));
    let strings = b"third_container\0";
    tables.extend((4 + strings.len() as u32).to_le_bytes());
    tables.extend(strings);
    tables
}

/// The first two pointers count from the section's symbol, and the third from the second container's.
pub fn object_file(is_big: bool) -> Vec<u8> {
    let header_len = if is_big { size_of::<AnonObjectHeaderBigobj>() } else { size_of::<ImageFileHeader>() };
    let mut file = vec![0; header_len + 3 * size_of::<ImageSectionHeader>()];
    let addends = [0, CONTAINER_LEN, CONTAINER_LEN].map(u64::to_le_bytes).concat();
    let mut sections = [
        add_section(&mut file, ".text", b"\xc3"),
        add_section(&mut file, ".rdata", &addends),
        add_section(&mut file, ".gpu", &containers()),
    ];
    sections[RDATA].pointer_to_relocations = (file.len() as u32).into();
    sections[RDATA].number_of_relocations = 3.into();
    for (offset, symbol) in [(0, SECTION_SYMBOL), (8, SECTION_SYMBOL), (16, SECOND_SYMBOL)] {
        file.extend(bytes_of(&ImageRelocation {
            virtual_address: offset.into(),
            symbol_table_index: symbol.into(),
            typ: IMAGE_REL_AMD64_ADDR64.into(),
        }));
    }
    let machine = IMAGE_FILE_MACHINE_AMD64.into();
    let pointer_to_symbol_table = (file.len() as u32).into();
    let number_of_symbols = SYMBOL_COUNT.into();
    file.extend(symbol_tables(is_big));
    if is_big {
        let header = AnonObjectHeaderBigobj {
            sig2: 0xffff.into(),
            version: 2.into(),
            machine,
            class_id: ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID,
            number_of_sections: 3.into(),
            pointer_to_symbol_table,
            number_of_symbols,
            ..zeroed()
        };
        put(&mut file, 0, bytes_of(&header));
    } else {
        let header = ImageFileHeader {
            machine,
            number_of_sections: 3.into(),
            pointer_to_symbol_table,
            number_of_symbols,
            ..zeroed()
        };
        put(&mut file, 0, bytes_of(&header));
    }
    put(&mut file, header_len as u32, pod::bytes_of_slice(&sections));
    file
}

impl Image<'_> {
    /// The debug data follows the last section, at `debug_offset`.
    fn rdata(&self, debug_offset: u32) -> Vec<u8> {
        let mut rdata = vec![0; BLOCK];
        let pointers = [0, 1, 2].map(|index| IMAGE_BASE + u64::from(GPU_ADDRESS) + index * CONTAINER_LEN);
        put(&mut rdata, 0, &pointers.map(u64::to_le_bytes).concat());
        let address = |offset: u32| (RDATA_ADDRESS + offset).into();
        let exports = ImageExportDirectory {
            number_of_functions: 1.into(),
            address_of_functions: address(FUNCTIONS),
            ..zeroed()
        };
        put(&mut rdata, EXPORTS, bytes_of(&exports));
        put(&mut rdata, FUNCTIONS, &self.export.unwrap_or(TEXT_ADDRESS).to_le_bytes());
        put(&mut rdata, IMPORTS, bytes_of(&ImageImportDescriptor { name: address(DLL_NAME), ..zeroed() }));
        let delayed = ImageDelayloadDescriptor { dll_name_rva: address(DELAYED_DLL_NAME), ..zeroed() };
        put(&mut rdata, DELAYED_IMPORTS, bytes_of(&delayed));
        put(&mut rdata, DLL_NAME, b"first.dll");
        put(&mut rdata, DELAYED_DLL_NAME, b"later.dll");
        let debug = ImageDebugDirectory {
            size_of_data: (DEBUG_DATA.len() as u32).into(),
            pointer_to_raw_data: debug_offset.into(),
            ..zeroed()
        };
        put(&mut rdata, DEBUG, bytes_of(&debug));
        rdata
    }

    pub fn build(self) -> Vec<u8> {
        let padded = |bytes: &[u8]| [bytes, &vec![0; BLOCK - bytes.len()]].concat();
        // One block of 16 bytes: three 64-bit pointers, and an entry that pads it.
        let entries = [0xa000, 0xa008, 0xa010, 0].map(u16::to_le_bytes).concat();
        let relocations = [&[RDATA_ADDRESS, 16].map(u32::to_le_bytes).concat()[..], &entries].concat();
        let headers_len = 2 * BLOCK;
        let sections_end = headers_len + 3 * BLOCK + containers().len();
        let mut file = vec![0; headers_len];
        let mut sections = [
            add_section(&mut file, ".text", &padded(&[self.code, b"\xc3"].concat())),
            add_section(&mut file, ".rdata", &self.rdata(sections_end as u32)),
            add_section(&mut file, ".gpu", &containers()),
            add_section(&mut file, ".reloc", &padded(&relocations)),
        ];
        for (section, address) in
            sections.iter_mut().zip([TEXT_ADDRESS, RDATA_ADDRESS, GPU_ADDRESS, RELOC_ADDRESS])
        {
            section.virtual_address = address.into();
            section.virtual_size = section.size_of_raw_data;
        }
        file.extend(DEBUG_DATA);

        let mut directories = [[0_u32; 2]; IMAGE_NUMBEROF_DIRECTORY_ENTRIES];
        directories[IMAGE_DIRECTORY_ENTRY_EXPORT] = [RDATA_ADDRESS + EXPORTS, 40];
        directories[IMAGE_DIRECTORY_ENTRY_IMPORT] = [RDATA_ADDRESS + IMPORTS, 40];
        directories[IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT] = [RDATA_ADDRESS + DELAYED_IMPORTS, 64];
        directories[IMAGE_DIRECTORY_ENTRY_DEBUG] = [RDATA_ADDRESS + DEBUG, 28];
        directories[IMAGE_DIRECTORY_ENTRY_BASERELOC] = [RELOC_ADDRESS, 16];
        let mut header = ImageFileHeader {
            machine: IMAGE_FILE_MACHINE_AMD64.into(),
            number_of_sections: 4.into(),
            size_of_optional_header: ((size_of::<ImageOptionalHeader64>() + size_of_val(&directories))
                as u16)
                .into(),
            ..zeroed()
        };
        if self.has_symbols {
            header.pointer_to_symbol_table = (file.len() as u32).into();
            header.number_of_symbols = SYMBOL_COUNT.into();
            file.extend(symbol_tables(false));
        }
        file.extend(self.appended);
        if self.is_signed {
            directories[IMAGE_DIRECTORY_ENTRY_SECURITY] = [file.len() as u32, 9];
            file.extend(b"signature");
        }
        let optional = ImageOptionalHeader64 {
            magic: IMAGE_NT_OPTIONAL_HDR64_MAGIC.into(),
            image_base: IMAGE_BASE.into(),
            section_alignment: 0x1000.into(),
            file_alignment: (BLOCK as u32).into(),
            size_of_image: 0x5000.into(),
            size_of_headers: (headers_len as u32).into(),
            check_sum: u32::from(self.has_checksum).into(),
            number_of_rva_and_sizes: (directories.len() as u32).into(),
            ..zeroed()
        };
        let headers = [
            b"PE\0\0",
            bytes_of(&header),
            bytes_of(&optional),
            bytes_of(&directories),
            pod::bytes_of_slice(&sections),
        ]
        .concat();
        let headers_at = if self.has_full_headers { headers_len - headers.len() } else { 0x80 } as u32;
        let dos =
            ImageDosHeader { e_magic: IMAGE_DOS_SIGNATURE.into(), e_lfanew: headers_at.into(), ..zeroed() };
        put(&mut file, 0, bytes_of(&dos));
        put(&mut file, headers_at, &headers);
        file
    }
}
