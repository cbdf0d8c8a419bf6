//! SYCL on Intel's runtime, and CUDA through NVIDIA's own reader.

use crate::device::properties::{edits, seeded, survives};
use kernpress_fixtures::*;
use proptest::prelude::*;

pub const SYCL: &str = r#"export PATH=$PATH:$PEERS/sycl/bin LD_LIBRARY_PATH=$PEERS/sycl/lib:.
    echo 'extern "C" int run(); int main() { return run(); }' >main.cpp
"#;

#[test]
#[ignore = "needs the peers"]
fn sycl_programs_compute_the_same_numbers() {
    let dir = Dir::new();
    let run = |script: &str| dir.run(&format!("{SYCL}{script}"));
    let json = |script: &str| dir.json(script);
    run(
        r#"icpx -fsycl -O2 -fPIC -fsycl-targets=spir64,spir64_x86_64 -c "$ROOT/tests/sycl/squares.cpp"; icpx -fPIC -c main.cpp"#,
    );
    for flags in [
        "",
        "-pie -s -fsycl-targets=spir64,spir64_x86_64 -fsycl-device-code-split=per_kernel",
        "--offload-compress --offload-compression-level=1",
    ] {
        run(&format!("icpx -fsycl {flags} main.o squares.o -o in"));
        let report = json("kernpress shrink in -o out");
        assert_eq!(newest_need(&report), "2025.3.2");
        assert!(flags.contains("compress") || dir.len("out") + 16_000 < dir.len("in"), "{flags}");
        assert_has(
            &run(
                "kernpress verify out --against in; kernpress shrink out -o again; cmp out again; ./out; strip out; ./out",
            ),
            "6000 of 6000",
        );
        run(
            "rm -rf a b; kernpress extract in -o a; kernpress extract out -o b; diff -r a b; test -s a/0000-sycl-spir64.spv; kernpress pack in -o in.kpa",
        );
    }
    run(
        "icpx -fsycl -shared squares.o -o in.so; kernpress shrink in.so -o libx.so; icpx -fsycl main.o -L. -lx -o program; ./program",
    );
    assert!(dir.len("libx.so") < dir.len("in.so"));
    run("kernpress shrink in.so -o same.so --threshold 1000000; cmp in.so same.so");
    assert_has(
        &run(
            "patchelf --replace-needed libsycl.so.8 libsycl.so.7 in.so; kernpress shrink in.so -o same.so; cmp in.so same.so",
        ),
        "libsycl.so.7",
    );
}

/// The images that cuobjdump extracts from a file, in no particular order. They stay in the directory `d`.
#[track_caller]
pub fn dump(dir: &Dir, name: &str) -> Vec<Vec<u8>> {
    dir.run(&format!(
        "{NVCC}rm -rf d; mkdir d; cd d; cuobjdump -all -xelf all ../{name}; cuobjdump -all -xptx all ../{name}"
    ));
    let mut images = Vec::from_iter(dir.names("d").iter().map(|name| dir.read(&format!("d/{name}"))));
    images.sort();
    images
}

/// Shrinks a file with all seven images to `out`, which must have the same. Returns all that was printed.
#[track_caller]
fn shrink_alike(dir: &Dir, name: &str, flags: &str) -> String {
    let said = dir
        .run(&format!("kernpress shrink {name} {flags} -o out 2>&1; kernpress verify out --against {name}"));
    let expected = dump(dir, name);
    assert!(expected.len() >= 7 && dump(dir, "out") == expected, "{name} {flags}");
    said
}

#[test]
#[ignore = "needs the peers"]
fn cuobjdump_extracts_the_same_images() {
    let dir = Dir::new();
    let run = |script: &str| dir.run(&format!("{NVCC}{script}"));
    run(
        "compile -c --compress-mode none -o plain.o; c++ -shared plain.o -o plain.so; ld -r plain.o -o joined.o; ar rc plain.a plain.o",
    );
    let mut last = dir.len("plain.so");
    for (flags, form, note) in [
        ("--cuda 12.0", "zstd", "the file needs a driver for CUDA 13.0"),
        ("", "zstd", "needs no newer driver or runtime"),
        ("--cuda 13.4", "concatenated zstd", "untried"),
    ] {
        assert_has(&shrink_alike(&dir, "plain.so", flags), note);
        assert_has(&run("kernpress inspect out; cp out shrunk.so"), &format!("1 x {form} fatbin"));
        shrink_alike(&dir, "shrunk.so", "");
        shrink_alike(&dir, "joined.o", flags);
        run("c++ -shared out -xnone -o linked.so");
        assert!(dump(&dir, "linked.so") == dump(&dir, "plain.so"), "{flags}");
        assert!(dir.len("shrunk.so") < last, "{flags}");
        last = dir.len("shrunk.so");
    }
    run("compile -fatbin --concat -o grouped");
    run(
        "compile -fatbin --compress-mode speed --compress-all -o lz4 2>/dev/null || compile -fatbin --compress-mode speed -o lz4",
    );
    for (name, flags) in [
        ("plain.a", "--cuda 12.4"),
        ("grouped", "--cuda 12.4"),
        ("grouped", "--cuda 11.8"),
        ("grouped", "--best"),
        ("lz4", "--cuda 12.4"),
    ] {
        shrink_alike(&dir, name, flags);
    }
    for (keep, expected) in [("8.6", "75.ptx 80.cubin 86.cubin"), ("sm_90", "75.ptx 90a.cubin")] {
        run(&format!("kernpress shrink plain.so -o out --keep {keep}"));
        dump(&dir, "out");
        assert_eq!(run("ls d | sed 's/.*sm_//' | sort | xargs").trim(), expected);
    }
    dir.fails("kernpress shrink plain.so -o out --keep SM_89,gfx90a", "nothing here runs on gfx90a");
    dump(&dir, "grouped");
    run(
        "kernpress extract grouped -o ours; cmp ours/0000-sm_86.cubin d/*sm_86.cubin; kernpress pack plain.so -o x.kpa",
    );
}

#[test]
#[ignore = "needs the peers"]
fn loose_cubins_and_ptx_are_tagged_as_nvcc_built_them() {
    let dir = Dir::new();
    dir.run(&format!(
        r#"{NVCC}mkdir set; cp "$ROOT/tests/cuda/kernels.cu" .; nvcc -ptx -arch=sm_80 kernels.cu
           sed 's/^.target /.target\t/; s/$/\r/' kernels.ptx >set/compute_80
           for gpu in sm_90 sm_90a sm_100a; do nvcc -cubin -arch=$gpu kernels.cu -o set/$gpu; done; printf 'x\n.target(Arch::wasm_32)\n  .target sm_90\n' >set/a.js; kernpress pack set -o x.kpa"#
    ));
    let bytes = dir.read("x.kpa");
    let archive = kernpress_loader::Archive::open(&bytes).unwrap();
    assert_eq!(archive.entries().flatten().filter(|entry| entry.gpu == entry.name).count(), 4);
    assert_eq!(archive.find("a.js").unwrap().gpu, "");
    assert_eq!(archive.find_for_gpu(None, "sm_103").unwrap().name, "compute_80");
}

#[test]
fn unknown_entries_pass_through_and_loose_fatbins_stay() {
    let dir = Dir::with(&fatbin(&[stored_entry(CUBIN, 86), stored_entry(77, 86)]));
    dir.run("kernpress shrink in -o out --cuda 13.4");
    assert!(dir.len("out") < 36_000 && dir.read("out").ends_with(&stored_entry(77, 86)));
    dir.write("x.s", ".data\n.balign 8\n.incbin \"in\"\n.section .note.GNU-stack\n");
    assert_has(
        &dir.run(
            "cc -shared x.s -o x.so; kernpress shrink x.so -o y.so --cuda 12.4 --keep 8.6; cmp x.so y.so",
        ),
        "64.1 kB of GPU code is embedded in data sections",
    );
    assert_has(&dir.run("kernpress inspect x.so"), "stored fatbin in .data");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn mutated_fatbins(cuda in prop::sample::select(&["", "11.0", "12.4", "13.4"][..]), edits in edits()) {
        let dir = Dir::with(&fatbin(&[CUBIN, CUBIN, PTX].map(|kind| entry_of(kind, 86, 0, &image()[..8000], 0))));
        let mut options = kernpress_engine::ShrinkOptions::default();
        if let Ok(cuda) = cuda.parse() {
            options.cuda = Some(cuda);
            kernpress_engine::shrink(dir.path("in"), dir.path("in"), &options).unwrap();
        }
        let mut bytes = dir.read("in");
        edits.into_iter().for_each(|(at, value)| bytes[at.index(260)] = value);
        survives(&bytes);
    }
}

#[test]
fn lz4_entries_are_compressed_anew_where_that_wins() {
    // A block of nothing but literals: a token, the rest of their count, and the bytes.
    let plain = image();
    let count = [vec![0xf0], vec![0xff; (plain.len() - 15) / 255], vec![((plain.len() - 15) % 255) as u8]];
    let dir = Dir::with(&fatbin(&[entry_of(
        CUBIN,
        80,
        LZ4,
        &[count.concat(), plain.clone()].concat(),
        plain.len(),
    )]));
    dir.run("kernpress shrink in -o out --best; kernpress verify out --against in");
    assert!(dir.len("out") < dir.len("in") / 4 && codecs(&dir.read("out")) == [(80, LZ4)]);
    dir.run("kernpress shrink out -o again --level 1; cmp out again");
}
