//! The transforms' streams, against `docs/archive-format.md`. They are released, and must never change.

use crate::bodies::join;
use crate::fixtures::{
    GFX900, GFX1030, GFX1100, GFX1200, code_object, cubin, instruction, spirv_module, varied_code,
};
use kernpress_fixtures::{patched, u32s};
use kernpress_format::transform::Transform;
use xxhash_rust::xxh64::Xxh64;

/// The streams of `content`, which must join to it again.
fn split(transform: Transform, content: &[u8]) -> Vec<Vec<u8>> {
    let streams = transform.split(content).unwrap();
    assert_eq!(join(transform, &streams, content.len(), 0xff).as_deref(), Some(content));
    streams
}

#[test]
fn ids_have_their_numbers_of_streams() {
    let streams = [0, 1, 2, 3, 4, 5].map(|id| Transform::from_id(id).map(Transform::streams));
    assert_eq!(streams, [Some(1), Some(8), Some(13), Some(6), Some(12), None]);
}

#[test]
fn spirv_words_go_to_the_streams_of_their_roles() {
    let module = spirv_module();
    let streams = split(Transform::Spirv, &module);
    let opcodes = [5, 2, 71, 3, 21, 3, 43, 3, 54, 4, 248, 1, 1, 128, 1, 4, 128, 1, 4, 249, 1, 1, 56, 0];
    assert_eq!(streams[0], opcodes);
    assert_eq!(streams[1], [1, 1], "types: global 0, twice");
    assert_eq!(streams[2], [2; 6], "results: each a step of 1");
    assert_eq!(streams[3], [5, 5, 2, 4, 19], "operands: global 1 twice, two locals, and a step of 2");
    assert_eq!(streams[4], b"abc\0");
    assert_eq!(streams[5], [6, 1], "annotated ids: steps of 3 and -1");
    assert_eq!(streams[6], [1, 7]);
    assert_eq!(streams[7], [&module[4..20], &[32, 0, 1, 0xac, 2, 1, 0, 1]].concat());
}

#[test]
fn only_whole_modules_and_elf_files_are_split() {
    let module = spirv_module();
    let big_endian = patched(&module, 0, &[7, 0x23, 2, 3]);
    let empty_instruction = patched(&module, 22, &[0]);
    for wrong in [&module[..19], &module[..21], &module[..24], &big_endian, &empty_instruction] {
        assert_eq!(Transform::Spirv.split(wrong), None);
    }
    let elf_32 = patched(&code_object(GFX900, b""), 4, &[1]);
    assert_eq!(Transform::Amdgcn.split(&elf_32), None);
}

#[test]
fn amd_instructions_go_to_the_streams_of_their_encodings() {
    /// An instruction as `llvm-mc` encodes it, with its stream, and how many of its bytes are its opcode.
    #[track_caller]
    fn check(machine: u8, words: &[u32], literal: Option<u32>, stream: usize, opcode_len: usize) {
        // The last eight bytes are too few to be looked at, and so follow the literal.
        let bytes = u32s(words);
        let literals = [u32s(literal.as_slice()), vec![0; 8]].concat();
        let mut expected = vec![Vec::new(); 13];
        expected[3] = bytes[4 - opcode_len..4].iter().rev().copied().collect();
        expected[stream] = [&bytes[..4 - opcode_len], &bytes[4..]].concat();
        expected[12] = literals.clone();
        let streams = split(Transform::Amdgcn, &code_object(machine, &[bytes, literals].concat()));
        assert_eq!(streams[3..], expected[3..]);
    }
    check(GFX900, &[0x2e00_0501], Some(0x4020_0000), 4, 1); // v_madmk_f32
    check(GFX1100, &[0x5800_0501], Some(0x4020_0000), 4, 1); // v_fmamk_f32
    check(GFX900, &[0x7d94_0300], None, 5, 1); // v_cmp_eq_u32
    check(GFX900, &[0x7e00_02f9], Some(0x0006_1601), 5, 1); // v_mov_b32_sdwa
    check(GFX900, &[0xb000_00ff], None, 6, 1); // s_movk_i32
    check(GFX900, &[0x8000_ff01], Some(0x1234_5678), 6, 1); // s_add_u32
    check(GFX900, &[0xbf06_ff00], Some(0x1234_5678), 7, 2); // s_cmp_eq_u32
    check(GFX900, &[0xbf81_0000], None, 7, 2); // s_endpgm
    check(GFX900, &[0xd1cb_0000, 0x040e_0501], None, 8, 2); // v_fma_f32
    check(GFX1100, &[0xd613_0000, 0x03fe_0501], Some(0x1234_5678), 8, 2); // v_fma_f32
    check(GFX1100, &[0xca10_00ff, 0x0102], Some(0x1234_5678), 9, 2); // v_dual_mov_b32
    check(GFX900, &[0xd86c_0000, 1], None, 10, 2); // ds_read_b32
    check(GFX900, &[0xc002_0000, 0], None, 11, 2); // s_load_dword
    check(GFX1200, &[0xee05_007c, 0, 0], None, 11, 2); // global_load_b32
}

#[test]
fn nvidia_operands_are_sorted_by_operation() {
    let instruction = |opcode: [u8; 2], fill: u8| [&opcode[..], &[fill; 11], &[fill + 10; 3]].concat();
    let code = [instruction([2, 0x70], 1), instruction([1, 0x80], 2), instruction([2, 0], 3)].concat();
    let streams = split(Transform::Sass, &code_object(0, &code));
    assert_eq!(streams[3], [2, 0x70, 1, 0x80, 2, 0]);
    assert_eq!(streams[4], [[2; 11], [1; 11], [3; 11]].concat());
    assert_eq!(streams[5], [[11; 3], [12; 3], [13; 3]].concat());

    let streams = split(Transform::Sass, &code_object(0, &code[..47]));
    assert!(streams[3..].concat().is_empty(), "a part of an instruction keeps the section raw");
}

#[test]
fn a_cubins_sections_go_to_the_streams_of_their_types() {
    let code = instruction(0x7918);
    let file = cubin(&code);
    let streams = split(Transform::Cubin, &file);
    assert_eq!(streams[0][..65], [&[0], &file[..64]].concat());
    assert_eq!(streams[0][65..81], [0, 0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 128]);
    assert_eq!(streams[1], [0, 0, 0, 8, 0, 60, 0, 48, 0, 9, 0, 16, 0, 7], "each name's step, and size");
    assert_eq!(streams[2..5], [&b"constants"[..], b"\0kernel\0", b"capsule"]);
    assert_eq!(streams[5], u32s(&[0x0008_1c04, 0x0020_3904, 0x0080_1b03, 0x0004_3704, 0x81]));
    assert_eq!(streams[6], [32, 6, 64, 2, 32, 15], "two exits, two barriers and two relocations");
    assert_eq!(streams[7], [14, 80, 2, 0, 16, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(streams[8..], [&[], &code[..2], &code[2..13], &code[13..]]);

    // A cubin of data alone must share groups with the others, which may hold the same data.
    assert_eq!(split(Transform::Cubin, &cubin(&[]))[2], b"constants");
    let code_offset = file.len() - 2 * 64 + 24;
    assert_eq!(Transform::Cubin.split(&patched(&file, code_offset, &[64])), None, "code out of order");
    assert_eq!(Transform::Cubin.split(&file[..file.len() - 1]), None, "a header is cut short");
}

#[test]
fn a_branch_is_coded_from_itself_or_from_the_last_far_target() {
    const BRANCH: u64 = 0x7947;
    let whole = |distance: i64| BRANCH | (distance.cast_unsigned() & 0x3f_ffff) << 36;
    let divided = |distance: i64| {
        let bits = distance.cast_unsigned();
        BRANCH | (bits & 0x3f) << 18 | (bits >> 6 & 0xff_ffff) << 34
    };
    let distances = [3, 1000, -1, 1001];
    for (encoding, branches) in [(0, distances.map(whole)), (1, distances.map(divided))] {
        let streams = split(Transform::Cubin, &cubin(&branches.map(instruction).concat()));
        assert_eq!(streams[0][0], encoding);
        assert_eq!(streams[8], [12, 0xa0, 31, 2, 13], "the last goes 3 past the second's target");
        assert_eq!(streams[10], instruction(BRANCH)[2..13].repeat(4));
    }
}

#[test]
fn any_bits_in_a_branch_come_back() {
    for low_bits in [0, 0xff] {
        let mut code = varied_code(1 << 14);
        for bytes in code.chunks_mut(32) {
            bytes[..2].copy_from_slice(&[0x47, 0x79]);
            bytes[2] &= low_bits;
        }
        assert!(split(Transform::Cubin, &cubin(&code))[8].len() > 512);
    }
}

#[test]
fn tables_are_stored_only_where_they_cannot_be_derived() {
    let file = code_object(GFX1030, &[0; 16]);
    let streams = split(Transform::Amdgcn, &file);
    let header = [152, 1, 13, 80, 72, 237, 1, 13, 165, 1, 72, 1, 1, 1, 26, 10];
    let spans = [0, 64, 1, 16, 0, 0, 2, 72, 0, 13, 3, 72, 0, 13, 4, 32, 0, 0, 5, 36, 0, 128, 4];
    assert_eq!(streams[0], [&header[..], &spans].concat());
    let predicted_function = [0x12, 0, 1, 0, 0, 0, 100];
    assert_eq!(streams[2], [[0; 7], predicted_function, predicted_function].concat());

    let other_hash = patched(&file, 258, &[9]);
    assert_eq!(split(Transform::Amdgcn, &other_hash)[1].len(), streams[1].len() + 32);
}

/// The digests cover every SPIR-V opcode's roles, and every machine number's generation.
#[test]
fn the_frozen_tables_have_not_changed() {
    fn digest(transform: Transform, contents: impl Iterator<Item = Vec<u8>>) -> u64 {
        let mut hash = Xxh64::new(0);
        for stream in contents.flat_map(|content| split(transform, &content)) {
            hash.update(&(stream.len() as u64).to_le_bytes());
            hash.update(&stream);
        }
        hash.digest()
    }
    let module = spirv_module();
    let before_function_end = &module[..module.len() - 4];
    let modules =
        (0..6000).map(|opcode| [before_function_end, &u32s(&[7 << 16 | opcode, 1, 2, 3, 4, 5, 6])].concat());
    let code = varied_code(1 << 15);
    let objects = (0..0x70).map(|machine| code_object(machine, &code));
    let digests = [digest(Transform::Spirv, modules), digest(Transform::Amdgcn, objects)];
    assert_eq!(digests, [0xd3c0_42af_8379_a10b, 0xccd4_43c3_4374_1f97]);
}
