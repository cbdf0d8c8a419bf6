//! Bundles built byte by byte, with none of the product's code.

use md5::{Digest, Md5};
use std::io::Write;

pub const HOST: &str = "host-x86_64-unknown-linux-gnu-";

pub fn id(gpu: &str) -> String {
    format!("hipv4-amdgcn-amd-amdhsa--{gpu}")
}

/// Bytes that do not compress.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let words = std::iter::repeat_with(move || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state.to_le_bytes()
    });
    words.flatten().take(len).collect()
}

/// Compressible bytes that depend on `gpu`.
pub fn code(gpu: &str) -> Vec<u8> {
    (0..900).flat_map(|line| format!("{gpu} v{}, v{}\n", line % 37, line % 11).into_bytes()).collect()
}

pub fn bundle_of(entries: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut table = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    table.extend((entries.len() as u64).to_le_bytes());
    let mut bytes = vec![0; 4096];
    for (id, content) in entries {
        bytes.resize(bytes.len().next_multiple_of(4096), 0);
        table.extend(
            [bytes.len(), content.len(), id.len()].iter().flat_map(|&field| (field as u64).to_le_bytes()),
        );
        table.extend(id.as_bytes());
        bytes.extend(content);
    }
    bytes[..table.len()].copy_from_slice(&table);
    bytes
}

/// A plain bundle with an empty host entry and `code` for each GPU.
pub fn bundle(gpus: &[&str]) -> Vec<u8> {
    let devices = gpus.iter().map(|gpu| (id(gpu), code(gpu)));
    bundle_of(&Vec::from_iter([(HOST.into(), Vec::new())].into_iter().chain(devices)))
}

pub fn zstd(plain: &[u8], level: i32) -> Vec<u8> {
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(plain.len()));
    zstd_safe::compress(&mut frame, plain, level).unwrap();
    frame
}

pub fn zlib(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

pub fn ccob(version: u16, method: u16, plain: &[u8], payload: &[u8]) -> Vec<u8> {
    let sizes = match version {
        1 => (plain.len() as u32).to_le_bytes().to_vec(),
        2 => [payload.len() as u32 + 24, plain.len() as u32].map(u32::to_le_bytes).concat(),
        _ => [payload.len() as u64 + 32, plain.len() as u64].map(u64::to_le_bytes).concat(),
    };
    [b"CCOB", &version.to_le_bytes()[..], &method.to_le_bytes(), &sizes, &Md5::digest(plain)[..8], payload]
        .concat()
}

/// A weakly compressed bundle.
pub fn packed(version: u16, plain: &[u8]) -> Vec<u8> {
    ccob(version, 1, plain, &zstd(plain, -5))
}

pub fn find(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    haystack.windows(needle.len()).position(|window| window == needle)
}

/// A copy of `bytes` with `value` written at `offset`.
pub fn patched(bytes: &[u8], offset: usize, value: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[offset..][..value.len()].copy_from_slice(value);
    bytes
}

/// The file offset of a section of an ELF file.
pub fn section_offset(file: &[u8], name: &str) -> usize {
    let elf = kernpress_elf::Elf::parse(file).unwrap();
    elf.sections[elf.find(name).unwrap().unwrap()].offset as usize
}
