//! Damaged input and a hostile machine: a clear error, and nothing lost.

use kernpress_fixtures::*;

#[track_caller]
fn refused(bytes: &[u8], cause: &str) {
    let dir = Dir::with(bytes);
    dir.write("out", "old");
    for command in ["shrink --rocm 6.2 in -o out", "shrink --rocm 6.2 --in-place in", "verify in"] {
        dir.fails(&format!("kernpress {command}"), "error: in: ");
        dir.fails(&format!("kernpress {command}"), cause);
    }
    assert_eq!((dir.read("in"), dir.read("out")), (bytes.to_vec(), b"old".to_vec()));
}

#[test]
fn lying_plain_tables() {
    let good = bundle(&["gfx906"]);
    let second = 32 + 24 + HOST.len();
    refused(
        &good[..good.len() - 100],
        "bundle 0 at 0x0: damaged: entry 1 (hipv4-amdgcn-amd-amdhsa--gfx906) ends 100 bytes past",
    );
    refused(&good[..28], "cut short");
    refused(&patched(&good, 24, &[0xff; 8]), "cannot fit");
    refused(&patched(&good, second, &[0xff; 8]), "past the end");
    refused(&patched(&good, second, &[8, 0]), "overlaps");
    refused(&patched(&good, second + 16, &[0xff; 8]), "cut short");
    refused(&[&good[..], b"junk"].concat(), "expected a bundle or padding");
    refused(&[&patched(&good, 24, &[0, 8])[..], &[0; 1 << 16]].concat(), "over the limit of 1024");
}

#[test]
fn lying_compressed_headers() {
    let plain = bundle(&["gfx906"]);
    let good = packed(3, &plain);
    refused(&good[..good.len() - 1], "cut short");
    refused(&patched(&good, 4, &[9]), "unsupported: compressed header version 9");
    refused(&patched(&good, 6, &[7]), "unsupported: compression method 7");
    refused(&patched(&good, 8, &[0; 8]), "less than the header");
    refused(&patched(&good, 16, &(1u64 << 50).to_le_bytes()), "over the limit");
    refused(&patched(&good, 16, &(1u64 << 33).to_le_bytes()), "holds at most");
    refused(&patched(&good, 16, &(plain.len() as u64 + 1).to_le_bytes()), "but the payload holds");
    refused(&patched(&good, 24, &[0; 8]), "the header's hash is 0000000000000000");
    refused(&ccob(2, 0, &plain, &zlib(&[&plain[..], b"more"].concat())), "more than the declared");
    refused(&ccob(2, 0, &plain, &zlib(&plain)[..300]), "cut short");
    refused(&packed(2, &code("no bundle")), "not a binary offload bundle");
}

#[test]
fn a_failed_checksum() {
    let dir = Dir::with(&bundle_of(&[(id("gfx906"), noise(1, 300_000).repeat(2))]));
    dir.run("kernpress shrink --rocm 6.2 in -o out");
    let bad = patched(&dir.read("out"), 200_000, b"flip");
    refused(&bad, "checksum");
    dir.write("bad", &bad);
    dir.fails("kernpress expand bad -o plain", "checksum");
    dir.write("bad", [bundle(&["gfx900"]), bad].concat());
    dir.exits(1, "kernpress extract bad -o code");
    assert!(dir.names("code").is_empty());
}

#[test]
fn damaged_libraries() {
    let good = sample();
    refused(&good[..good.len() - 1], "cut short");
    refused(&good[..40], "cut short");
    let wrappers = section_offset(&good, ".hipFatBinSegment");
    refused(&patched(&good, wrappers, b"KPIH"), "not a version 1 HIP wrapper");
    let second = section_offset(&good, ".hip_fatbin");
    refused(&patched(&good, second, b"XX"), ".hip_fatbin: bundle 0 at");
}

#[test]
fn other_formats_are_unsupported_and_not_empty() {
    refused(b"MZ\x90\0", "unsupported: a Windows file with no PE header");
    refused(b"\xcf\xfa\xed\xfe", "unsupported: a Mach-O file");
    refused(b"", "an empty file");
    refused(&patched(&sample(), 4, &[1]), "64-bit");
    let dir = Dir::with(b"MZ");
    dir.run("mkfifo pipe");
    dir.fails("kernpress inspect in", "no PE header");
    dir.fails("kernpress inspect pipe", "pipe: unsupported: not a regular file");
    dir.fails("kernpress inspect absent", "absent: No such file");
    assert_has(&dir.exits(1, "kernpress inspect in --json").0, r#""kind":"unsupported""#);
}

#[test]
fn a_failed_write_leaves_the_old_output() {
    let dir = Dir::with(&sample());
    dir.write("out", "old");
    dir.fails("ulimit -f 8; kernpress shrink in -o out", "out: File too large");
    dir.fails("kernpress shrink in -o absent/out", "absent/out: No such file");
    dir.fails("kernpress shrink in -o .", "not a regular file");
    dir.run("ln -s nowhere link");
    dir.fails("kernpress shrink in -o link", "leads nowhere");
    assert_eq!(dir.read("out"), b"old");
}
