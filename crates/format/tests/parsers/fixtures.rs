//! Small inputs with fields that only the parsers look at. `kernpress-fixtures` builds the ordinary ones.

use kernpress_fixtures::{CUBIN, LZ4, ZSTD, ccob, u32s, u64s};

pub const GPU_ID: &str = "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-";

fn pad(bytes: &mut Vec<u8>, alignment: usize) {
    bytes.resize(bytes.len().next_multiple_of(alignment), 0);
}

/// A zstd frame of 9 bytes in two blocks: `abcd` as it is, and `x` five times.
pub const FRAME: &[u8] = b"\x28\xb5\x2f\xfd\x20\x09\x20\0\0abcd\x2b\0\0x";

/// A compressed bundle that holds [`FRAME`].
pub fn compressed_bundle(version: u8) -> Vec<u8> {
    ccob(version.into(), 1, b"abcdxxxxx", FRAME)
}

/// An OffloadBinary with one image for gfx90a. In version 2, no NUL ends the values.
pub fn offload_binary(version: u32) -> Vec<u8> {
    const STRINGS: u64 = 120;
    let mut bytes = b"\x10\xff\x10\xad".to_vec();
    bytes.extend(u32s(&[version]));
    bytes.extend(u64s(&[168, 32, if version == 1 { 40 } else { 1 }]));
    // The entry: its kinds, its table of two strings, and its image.
    bytes.extend(u64s(&[0x4_0001, 72, 2, 160, 5]));
    if version == 1 {
        bytes.extend(u64s(&[STRINGS, STRINGS + 12, STRINGS + 7, STRINGS + 30, 0, 0]));
        bytes.extend(b"triple\0arch\0amdgcn-amd-amdhsa\0gfx90a\0\0\0\0");
    } else {
        bytes.extend(u64s(&[STRINGS, STRINGS + 12, 17, STRINGS + 7, STRINGS + 30, 6]));
        bytes.extend(b"triple\0arch\0amdgcn-amd-amdhsa+gfx90a++++");
    }
    bytes.extend(b"image\0\0\0");
    bytes
}

/// Bitcode with only a symbol table, of these names and flags, and its strings.
pub fn bitcode(symbols: &[(&str, u32)]) -> Vec<u8> {
    let mut table = u32s(&[0, 0, 0, 0, 0, 0, 0, 36, symbols.len() as u32]);
    let mut strings = Vec::new();
    for &(name, flags) in symbols {
        table.extend(u32s(&[strings.len() as u32, name.len() as u32, 0, 0, u32::MAX, flags]));
        strings.extend(name.as_bytes());
    }
    [b"BC\xc0\xde".to_vec(), blob_block(25, &table), blob_block(23, &strings)].concat()
}

/// A blob of under 1,024 bytes, whose length takes one chunk of six bits or two.
fn blob_block(id: u32, blob: &[u8]) -> Vec<u8> {
    let len = blob.len() as u64;
    let mut body = match len {
        ..32 => u32s(&[(len as u32) << 24]),
        _ => u64s(&[(len % 32 + 32) << 24 | (len / 32) << 30]),
    };
    body.extend(blob);
    pad(&mut body, 4);
    body.extend(u32s(&[0]));
    [u32s(&[id << 2 | 1, body.len() as u32 / 4]), body].concat()
}

/// A fatbin entry with a header of 80 bytes, which ends with options and a name. If it has a codec's
/// flag, it claims to decode to 40 bytes.
pub fn fatbin_entry(kind: u16, sm: u32, flags: u64, payload: &[u8]) -> Vec<u8> {
    let is_compressed = flags & (LZ4 | ZSTD) != 0;
    let compressed_len = if is_compressed { payload.len() as u32 } else { 0 };
    let plain_len = if is_compressed { 40 } else { 0 };
    let mut bytes = u32s(&[0x101 << 16 | u32::from(kind), 80]);
    bytes.extend(u64s(&[payload.len().next_multiple_of(8) as u64]));
    bytes.extend(u32s(&[compressed_len, 64, 0x1_0007, sm, 72, 4]));
    bytes.extend(u64s(&[0x11 | flags, 0, plain_len]));
    bytes.extend(u32s(&[0, 0]));
    bytes.extend(b"k.cu\0\0\0\0");
    bytes.extend(payload);
    pad(&mut bytes, 8);
    bytes
}

/// A concatenated entry of two cubins, for sm_80 and sm_86, of 8 and 16 bytes.
pub fn concatenated_entry() -> Vec<u8> {
    let mut bytes = u32s(&[0x101 << 16 | 0x100, 64 + 168]);
    bytes.extend(u64s(&[8]));
    bytes.extend(u32s(&[5, 64, 1, 0, 0, 0]));
    bytes.extend(u64s(&[0x11 | ZSTD, 0, 24]));
    bytes.extend(u32s(&[2, 168]));
    for (sm, offset, len) in [(80, 0, 8), (86, 8, 16)] {
        let mut header = fatbin_entry(CUBIN, sm, 0, &vec![0; len]);
        header[4] = offset;
        bytes.extend(&header[..80]);
    }
    bytes.extend(b"frame\0\0\0");
    bytes
}

/// A SPIR-V module with an id of each sort: annotated, global, local and not yet defined.
pub fn spirv_module() -> Vec<u8> {
    let instructions: [(u32, &[u32]); 10] = [
        (5, &[3, u32::from_le_bytes(*b"abc\0")]), // OpName %3 "abc"
        (71, &[2, 1, 7]),                         // OpDecorate %2 SpecId 7
        (21, &[1, 32, 0]),                        // %1 = OpTypeInt 32 0
        (43, &[1, 2, 300]),                       // %2 = OpConstant %1 300
        (54, &[1, 3, 0, 1]),                      // %3 = OpFunction %1 None %1
        (248, &[4]),                              // %4 = OpLabel
        (128, &[1, 5, 2, 2]),                     // %5 = OpIAdd %1 %2 %2
        (128, &[1, 6, 5, 4]),                     // %6 = OpIAdd %1 %5 %4
        (249, &[8]),                              // OpBranch %8
        (56, &[]),                                // OpFunctionEnd
    ];
    let mut words = vec![0x0723_0203, 0x1_0000, 0, 9, 0];
    for (opcode, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | opcode);
        words.extend(operands);
    }
    u32s(&words)
}

/// Values of `EF_AMDGPU_MACH`.
pub const GFX900: u8 = 0x2c;
pub const GFX1030: u8 = 0x36;
pub const GFX1100: u8 = 0x41;
pub const GFX1200: u8 = 0x48;

/// An ELF file with `code` and two functions, and the tables that lld would derive from them.
pub fn code_object(machine: u8, code: &[u8]) -> Vec<u8> {
    const PRINTF_HASH: u32 = 0x156b_2bb8;
    const EXIT_HASH: u32 = 0x7c96_7e3f;
    let function = |name: u32, value: u64| [u32s(&[name, 0x1_0012]), u64s(&[value, 100])].concat();
    let names = b"\0printf\0exit\0".to_vec();
    let symbols = [vec![0; 24], function(1, 0), function(8, 256)].concat();
    // The System V hashes are 0x077905a6 and 0x0006cf04, which are 2 and 1 modulo three.
    let hash = u32s(&[3, 3, 0, 2, 1, 0, 0, 0]);
    let bits = |hash: u32| 1u64 << (hash % 64) | 1 << (hash >> 26);
    let filter = u64s(&[bits(PRINTF_HASH) | bits(EXIT_HASH)]);
    let gnu_hash = [u32s(&[1, 1, 1, 26]), filter, u32s(&[1, PRINTF_HASH & !1, EXIT_HASH | 1])].concat();

    let sections = [
        (1, 6, 0, code.to_vec()),
        (2, 0, 3, symbols.clone()),
        (3, 0, 0, names.clone()),
        (11, 2, 5, symbols),
        (3, 2, 0, names),
        (5, 2, 4, hash),
        (0x6fff_fff6, 2, 4, gnu_hash),
    ];
    elf_file(machine, &sections)
}

/// An NVIDIA instruction with these first eight bytes.
pub fn instruction(bits: u64) -> Vec<u8> {
    u64s(&[bits, 0x000f_e200_0380_0000])
}

/// A cubin with `code`, and one section of each other sort that its transform knows.
pub fn cubin(code: &[u8]) -> Vec<u8> {
    let exits = u32s(&[0x0008_1c04, 0x100, 0x130]);
    let barriers = u32s(&[0x0020_3904, 0x200, 7, 40, 1, 0x210, 7, 48, 1]);
    let others = u32s(&[0x0080_1b03, 0x0004_3704, 0x81]);
    let sections = [
        (3, 0, 0, b"\0kernel\0".to_vec()),
        (0x7000_0000, 0, 0, [exits, barriers, others].concat()),
        (4, 0, 0, u64s(&[16, 2, 0, 8, 2, 0])),
        (1, 2, 0, b"constants".to_vec()),
        (1, 6, 0, code.to_vec()),
        (0x7000_0016, 0, 0, b"capsule".to_vec()),
    ];
    elf_file(0, &sections)
}

/// An ELF file whose sections have these types, flags, links and contents.
fn elf_file(machine: u8, sections: &[(u32, u64, u64, Vec<u8>)]) -> Vec<u8> {
    let mut file = b"\x7fELF\x02\x01\x01".to_vec();
    file.resize(64, 0);
    file[48] = machine;
    file[60] = sections.len() as u8 + 1;
    let mut headers = vec![0; 64];
    for &(kind, flags, link, ref content) in sections {
        headers.extend(u32s(&[0, kind]));
        headers.extend(u64s(&[flags, 0, file.len() as u64, content.len() as u64, link, 0, 0]));
        file.extend(content);
    }
    let headers_offset = u64s(&[file.len() as u64]);
    file[40..48].copy_from_slice(&headers_offset);
    [file, headers].concat()
}

/// Bytes that pass through every encoding, with many operands that call for a literal.
pub fn varied_code(len: usize) -> Vec<u8> {
    let mut state: u32 = 1;
    let next = |_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let [.., choice, byte] = state.to_le_bytes();
        if choice < 40 { 0xff } else { byte }
    };
    (0..len).map(next).collect()
}
