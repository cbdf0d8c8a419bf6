//! Device code that is named and counted, but not changed.

use crate::deploy::targets;
use kernpress_fixtures::*;

fn kpack() -> Vec<u8> {
    let index = b"\x82\xa5group\xa1a\xaagfx_arches\x92\xa6gfx942\xa7gfx1100";
    [&b"KPAK\x01\0\0\0"[..], &u64s(&[1016]), &noise(1, 1000), index].concat()
}

fn metal(content: &[u8]) -> Vec<u8> {
    [b"MTLB\x01\x80\x02\0\x07\0\0\x81\x0e\0\0\0", content].concat()
}

#[test]
fn kpack_and_metal_files_are_named_and_stay() {
    let dir = Dir::new();
    dir.write("in/torch_gfx942.kpack", kpack());
    dir.write("in/default.metallib", metal(&code("a")));
    dir.write("in/notes", "KPAK is the magic of an archive");
    dir.write("in/lib.so", sample());
    let listed = dir.run("kernpress inspect in");
    for part in ["gfx942,gfx1100 (kpack archive)", "1 x bare Metal library", "1 x bare kpack archive"] {
        assert_has(&listed, part);
    }
    assert_lacks(&listed, "kernpress pack");
    let said = dir.run("kernpress shrink in -o out --for gfx90a --strip 2>&1; diff -r -x lib.so in out");
    assert_has(&said, "torch_gfx942.kpack: not deleted");
}

#[test]
fn the_report_says_when_packing_would_pay() {
    let dir = Dir::new();
    // The copies lie too far apart for deflate.
    dir.write(
        "in/a.metallib",
        metal(&noise(1, 100_000).iter().map(|byte| byte & 15).collect::<Vec<_>>().repeat(20)),
    );
    for command in ["inspect in", "inspect in/a.metallib", "shrink in -o out"] {
        assert_has(&dir.run(&format!("kernpress {command}")), "`kernpress pack` would make it");
    }
    dir.run("kernpress pack in -o a.kpa; gzip -k in/a.metallib");
    assert!(2 * dir.len("a.kpa") < dir.len("in/a.metallib.gz"));
}

#[test]
#[ignore = "needs the peers"]
fn optix_ir_and_loose_lto_ir_are_named_with_their_gpu() {
    let dir = Dir::new();
    dir.write("k.cu", "extern \"C\" __global__ void __raygen__k() {}");
    dir.run(&format!(
        "{NVCC}mkdir in; nvcc -optix-ir -arch sm_86 k.cu -o in/a; nvcc -ltoir -dlto -dc -arch sm_120 k.cu -o in/b"
    ));
    assert_eq!(targets(&dir, "in"), "sm_120 (LTO-IR) sm_86 (OptiX-IR)");
}

#[test]
fn ptx_is_known_after_a_long_comment() {
    let dir = Dir::new();
    for comment in
        ["// A licence.\n".repeat(9000), format!("/*{}*/", "x".repeat(4090)), "/".repeat(4085) + "\n"]
    {
        let ptx = format!("{comment}{PTX_TEXT}");
        let members = [("a.ptx", ptx.as_bytes())];
        dir.write("in/a.ptx", &ptx);
        dir.write("in.whl", deflated_wheel(&members));
        dir.write("in.tar", tar(&members));
        for name in ["in", "in/a.ptx", "in.whl", "in.tar"] {
            assert_eq!(targets(&dir, name), "compute_80", "{name}");
        }
    }
}

#[test]
fn ptx_in_a_string_is_counted_but_not_source_code_or_a_header() {
    let source = format!("const char *code = R\"({PTX_TEXT})\"; int main() {{}}");
    let strings =
        [PTX_TEXT, &source, ".version 8.0\n.target sm_%d\n{}", ".version 8.0\n.target sm_90\n", PTX_TEXT];
    let dir = Dir::with(&library_with_data(format!("\x01ab{}\0", strings.join("\0")).as_bytes()));
    let inspection = dir.json("kernpress inspect in");
    assert_eq!(inspection["embedded_bytes"], 2 * PTX_TEXT.len());
    assert_eq!(targets(&dir, "in"), "compute_80");
    dir.run("kernpress shrink in -o out --trim --strip-debug; cmp in out");
}

#[test]
fn llvm_23s_note_names_a_processor_that_is_not_known_here() {
    let code = sample_code("gfx1100");
    let at = find(&code, b"amdhsa--gfx1100").unwrap();
    let code = patched(&patched(&code, at - 7, b"amdhsa-unknown-gfx1170"), 48, &[0xfe]);
    assert_eq!(targets(&Dir::with(&code), "in"), "gfx1170");
}
