//! LLVM's formats: plain and compressed bundles, OffloadBinary, and bitcode's symbol table.

use crate::assert_damaged;
use crate::fixtures::{self, FRAME, GPU_ID, compressed_bundle};
use kernpress_fixtures::{HOST, bundle_table, patched, u64s};
use kernpress_format::bundle::{MAX_ENTRIES, MAX_ID_LEN, MAX_LEN, MAX_TABLE_LEN, Table};
use kernpress_format::ccob::{Header, Method, Version};
use kernpress_format::{Error, Result, bitcode, offload_binary};

fn parse(bytes: &[u8]) -> Result<Table> {
    Table::parse(bytes, bytes.len())
}

#[test]
fn a_bundle_is_laid_out_as_llvm_does() {
    let table = Table::lay_out(&[(HOST, 0), (GPU_ID, 10)], 4096).unwrap();
    let expected = bundle_table(&[(HOST, 4096, 0), (GPU_ID, 4096, 10)], 4106);
    assert_eq!(table.to_bytes(), expected[..148]);
    assert_eq!(parse(&expected), Ok(table));
}

#[test]
fn a_bundle_ends_with_its_furthest_entry() {
    let table = parse(&bundle_table(&[("a", 160, 9), ("b", 128, 8), ("empty", 3, 0)], 200)).unwrap();
    assert_eq!(table.len, 169);
    assert_eq!(table.alignment(), 32);
    assert_eq!(parse(&bundle_table(&[("a", 8192, 1)], 8193)).unwrap().alignment(), 4096);
}

#[test]
fn entries_share_all_of_their_bytes_or_none() {
    assert_eq!(parse(&bundle_table(&[("a", 96, 8), ("b", 96, 8)], 104)).unwrap().entries.len(), 2);
    assert_damaged(parse(&bundle_table(&[("a", 96, 8), ("b", 103, 1)], 104)), "entry b overlaps");
    assert_damaged(parse(&bundle_table(&[("a", 56, 8)], 104)), "entry a overlaps");
}

#[test]
fn a_damaged_table_says_what_is_wrong() {
    assert_damaged(parse(&bundle_table(&[("a", 96, 11)], 104)), "entry 0 (a) ends 3 bytes past");
    assert_damaged(
        parse(&bundle_table(&[("a", u64::MAX, 105)], 104)),
        "ends 18446744073709551616 bytes past",
    );
    assert_damaged(parse(&bundle_table(&[("\x1b[2J", 96, 8)], 104)), "the ID of entry 0 is not text");
    assert_damaged(parse(&patched(&bundle_table(&[], 104), 24, &[5])), "5 entries cannot fit in 104 bytes");
}

#[test]
fn a_table_may_reach_its_limits_but_not_pass_them() {
    let id = "x".repeat(MAX_ID_LEN);
    let largest = Table::lay_out(&vec![(id.as_str(), 0); MAX_ENTRIES], 1).unwrap().to_bytes();
    assert_eq!(parse(&largest).unwrap().len, MAX_TABLE_LEN);
    let over_limits = [
        parse(&bundle_table(&[(&(id + "x"), 0, 0)], 2000)),
        parse(&bundle_table(&vec![("", 0, 0); MAX_ENTRIES + 1], 30_000)),
        Table::parse(&bundle_table(&[("a", 64, MAX_LEN)], 64), usize::MAX),
        Table::lay_out(&[("a", usize::MAX)], 1),
    ];
    for result in over_limits {
        assert!(matches!(result, Err(Error::Limit(_))), "{result:?}");
    }
}

#[test]
fn each_compressed_header_is_read_and_written() {
    for (version, header_len) in [(Version::V1, 20), (Version::V2, 24), (Version::V3, 32)] {
        let header = Header {
            version,
            method: Method::Zstd,
            plain_len: 9,
            hash: 0x86cf_4240_1d53_3746_u64.to_be_bytes(),
        };
        let mut bytes = compressed_bundle(version as u8);
        assert_eq!(header.to_bytes(FRAME.len()).unwrap(), bytes[..header_len]);
        bytes.push(0);
        let payload = if version == Version::V1 { &bytes[header_len..] } else { FRAME };
        assert_eq!(Header::parse(&bytes), Ok((header, payload)));
    }
}

#[test]
fn a_compressed_header_is_damaged_unsupported_or_over_a_limit() {
    let bytes = compressed_bundle(3);
    assert_damaged(Header::parse(&patched(&bytes, 8, &[31])), "the total size, 31, is less");
    assert_damaged(Header::parse(&bytes[..bytes.len() - 1]), "the compressed payload needs 17 bytes");
    assert!(matches!(Header::parse(&patched(&bytes, 4, &[4])), Err(Error::Unsupported(_))));
    assert!(matches!(Header::parse(&patched(&bytes, 6, &[2])), Err(Error::Unsupported(_))));
    assert!(matches!(Header::parse(&patched(&bytes, 16, &u64s(&[MAX_LEN + 1]))), Err(Error::Limit(_))));

    let header = Header { version: Version::V2, method: Method::Zlib, plain_len: 0, hash: [0; 8] };
    assert!(header.to_bytes(u32::MAX as usize - 24).is_ok());
    assert!(matches!(header.to_bytes(u32::MAX as usize - 23), Err(Error::Limit(_))));
}

#[test]
fn both_versions_of_offload_binary_are_read() {
    for version in [1, 2] {
        let bytes = [fixtures::offload_binary(version), vec![0; 8]].concat();
        let (len, entries) = offload_binary::parse(&bytes).unwrap();
        assert_eq!((len, entries.len()), (168, 1));
        assert_eq!(entries[0].triple, "amdgcn-amd-amdhsa");
        assert_eq!(entries[0].arch, "gfx90a");
        assert_eq!(entries[0].image, b"image");
        assert_damaged(offload_binary::parse(&patched(&bytes, 64, &[9])), "an image needs 9 bytes, but 8");
    }
    assert!(matches!(offload_binary::parse(&fixtures::offload_binary(3)), Err(Error::Unsupported(_))));
}

#[test]
fn bitcode_gives_the_symbols_that_a_linker_sees() {
    let file = fixtures::bitcode(&[("defined", 0x400), ("local", 0), ("used", 0x408), ("llvm.trap", 0xc08)]);
    assert_eq!(bitcode::symbols(&file).unwrap(), [(&b"defined"[..], true), (b"used", false)]);
    assert_damaged(bitcode::symbols(&file[..file.len() - 1]), "a bitcode block");
    assert!(matches!(bitcode::symbols(bitcode::MAGIC), Err(Error::Unsupported(_))));
}
