//! Bundles, fatbins and wheels built byte by byte, with none of the product's code.

use base64::Engine;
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
    let elf = kernpress_binary::elf::Elf::parse(file).unwrap();
    elf.sections[elf.find(name).unwrap().unwrap()].offset as usize
}

pub const PTX: u16 = 1;
pub const CUBIN: u16 = 2;
pub const LZ4: u64 = 0x2000;
pub const ZSTD: u64 = 0x8000;

/// A fatbin's entry whose `payload` decodes to `plain_len` bytes, if `flags` name a codec.
pub fn entry_of(kind: u16, sm: u32, flags: u64, payload: &[u8], plain_len: usize) -> Vec<u8> {
    let padded = payload.len().next_multiple_of(8);
    let (packed_len, plain_len) = if flags == 0 { (0, 0) } else { (payload.len(), plain_len) };
    let words = [
        u64::from(kind) | 0x101 << 16 | 64 << 32,
        padded as u64,
        packed_len as u64,
        u64::from(sm) << 32,
        0,
        0x11 | flags,
        0,
        plain_len as u64,
    ];
    let mut entry = [&words.map(u64::to_le_bytes).concat(), payload].concat();
    entry.resize(64 + padded, 0);
    entry
}

/// 32,000 bytes that compress well, and better with zstd than with LZ4.
pub fn image() -> Vec<u8> {
    code("cubin").repeat(3)[..32_000].to_vec()
}

pub fn stored_entry(kind: u16, sm: u32) -> Vec<u8> {
    entry_of(kind, sm, 0, &image(), 0)
}

pub fn zstd_entry(sm: u32) -> Vec<u8> {
    entry_of(CUBIN, sm, ZSTD, &zstd(&image(), 1), image().len())
}

pub fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let body = entries.concat();
    [b"\x50\xed\x55\xba\x01\x00\x10\x00", &(body.len() as u64).to_le_bytes()[..], &body].concat()
}

/// The GPU number and the codec flags of each entry of the first fatbin in `file`.
pub fn codecs(file: &[u8]) -> Vec<(u32, u64)> {
    let word = |at: usize| u64::from_le_bytes(file[at..at + 8].try_into().unwrap());
    let start = find(file, b"\x50\xed\x55\xba").unwrap();
    let mut at = start + 16;
    let mut found = Vec::new();
    while at < start + 16 + word(start + 8) as usize {
        found.push(((word(at + 24) >> 32) as u32, word(at + 40) & (LZ4 | ZSTD)));
        at += ((word(at) >> 32) + word(at + 8)) as usize;
    }
    found
}

/// A zip file whose members are stored. Names may repeat.
pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let (mut body, mut directory) = (Vec::new(), Vec::new());
    for (name, content) in members {
        let mut crc = flate2::Crc::new();
        crc.update(content);
        let sizes = [crc.sum(), content.len() as u32, content.len() as u32, name.len() as u32];
        // The version, the flag for UTF-8, no compression and a date. The last size takes in an empty extra field.
        let common =
            [&[20, 0, 0, 8, 0, 0, 0, 0, 0x21, 0][..], &sizes.map(u32::to_le_bytes).concat()].concat();
        let offset = (body.len() as u32).to_le_bytes();
        directory.extend([b"PK\x01\x02\x14\x00", &common[..], &[0; 10], &offset, name.as_bytes()].concat());
        body.extend([b"PK\x03\x04", &common[..], name.as_bytes(), content].concat());
    }
    let count = (members.len() as u16).to_le_bytes();
    let extent = [directory.len() as u32, body.len() as u32].map(u32::to_le_bytes).concat();
    [&body, &directory, &b"PK\x05\x06\0\0\0\0"[..], &count, &count, &extent, &[0, 0]].concat()
}

pub fn record(members: &[(&str, &[u8])]) -> String {
    let line = |(name, content): &(&str, &[u8])| {
        let hash = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(sha2::Sha256::digest(content));
        format!("{name},sha256={hash},{}\n", content.len())
    };
    members.iter().map(line).collect()
}

pub const RECORD: &str = "p-1.dist-info/RECORD";

pub fn wheel(members: &[(&str, &[u8])]) -> Vec<u8> {
    zip(&[members, &[(RECORD, record(members).as_bytes())]].concat())
}

pub fn cubins(gpus: &[u32]) -> Vec<u8> {
    fatbin(&Vec::from_iter(gpus.iter().map(|&sm| stored_entry(CUBIN, sm))))
}

/// A fatbin with an image for each name, such as `sm_80` or `compute_90a`.
pub fn fatbin_for(names: &str) -> Vec<u8> {
    let entry = |name: &str| {
        let (kind, model) = name.split_once('_').unwrap();
        let number = model.trim_end_matches(['a', 'f']);
        let flag: u64 = match &model[number.len()..] {
            "a" => 0x10_0000,
            "f" => 0x20_0000,
            _ => 0,
        };
        let entry = stored_entry(if kind == "sm" { CUBIN } else { PTX }, number.parse().unwrap());
        patched(&entry, 40, &(0x11 | flag).to_le_bytes())
    };
    fatbin(&Vec::from_iter(names.split(' ').map(entry)))
}
