//! Our own parser for the top levels, and the archive's transforms and tree for machine code.

use crate::device::properties::{edits, seeded};
use kernpress_engine::{Level, ShrinkOptions, code_object, code_objects, shrink};
use kernpress_fixtures::*;
use kernpress_format::transform::Transform;
use kernpress_loader::Archive;
use proptest::prelude::*;

/// A code object followed by pieces of others, a little altered, so that matches of every kind occur.
fn large_code(seed: u64, len: usize) -> Vec<u8> {
    let (mut code, source) = (sample_code("gfx1100"), [sample(), noise(seed, 20_000)].concat());
    for choice in noise(seed, len).as_chunks::<4>().0 {
        let (from, count) =
            (u32::from_le_bytes(*choice) as usize % (source.len() - 5000), 1 + usize::from(choice[0]));
        code.extend(&source[from..][..count * [1, 1, 2, 19][usize::from(choice[1] & 3)]]);
        code.push(choice[2]);
        if code.len() >= len {
            break;
        }
    }
    // Its instructions are said to be much of the rest, at any alignment.
    let elf = kernpress_binary::elf::Elf::parse(&code).unwrap();
    let header = elf.header.shoff as usize + 64 * elf.find(".text").unwrap().unwrap();
    let start = code.len() / 2 + seed as usize % (code.len() / 8);
    patched(
        &code,
        header + 24,
        &[start, (code.len() - start).min(len / 2 + 99)].map(usize::to_le_bytes).concat(),
    )
}

#[test]
fn the_parser_gives_the_same_frame_on_any_thread_count_and_reaches_far_back() {
    let code = large_code(1, 2_500_000);
    let plain = bundle_of(&[(id("gfx1100"), code.clone()), (id("gfx1101"), code)]);
    let dir = Dir::with(&plain);
    dir.run(
        "kernpress shrink in -o a --rocm 6.2 --best -j1; kernpress shrink in -o b --rocm 6.2 --best -j5; cmp a b
         kernpress shrink in -o c --rocm 6.2 --level 22",
    );
    let mut decoded = Vec::with_capacity(plain.len());
    zstd_safe::decompress(&mut decoded, &dir.read("a")[24..]).unwrap();
    assert!(decoded == plain);
    let once = zstd(&plain[..plain.len() / 2], 19).len();
    assert!(dir.len("c") <= dir.len("a") && dir.len("a") * 4 < once * 5, "{} {once}", dir.len("a"));
}

#[test]
fn large_files_that_resemble_each_other_share_by_default() {
    let dir = Dir::new();
    let table = noise(7, 1_200_000);
    for (gpu, seed) in [("gfx1100", 1), ("gfx1101", 2), ("gfx1102", 3)] {
        let code = [sample_code("gfx1100"), table.clone(), noise(seed, 1000)].concat();
        dir.write(&format!("bundles/{gpu}.fatbin"), bundle_of(&[(id(gpu), code.clone())]));
        dir.write(&format!("other/{gpu}.bin"), &code[1..]);
    }
    for name in ["bundles", "other"] {
        dir.run(&format!(
            "kernpress pack {name} -o k.kpa; kernpress extract k.kpa -o {name}.out; diff -r {name} {name}.out"
        ));
        assert!(dir.len("k.kpa") < table.len() * 11 / 10, "{name}: {}", dir.len("k.kpa"));
    }
    let bundle = dir.read("bundles/gfx1100.fatbin");
    let streams = Transform::Amdgcn.split(&bundle).unwrap();
    assert!(streams[3..].iter().any(|stream| !stream.is_empty()), "its instructions are split");
}

/// The section that is said to be code holds text, which the transform cuts up to no purpose.
#[test]
fn an_archive_is_no_larger_than_zstd_on_each_file() {
    const INDEX: usize = 200;
    let text = std::fs::read(format!("{ROOT}/Cargo.lock")).unwrap();
    let code = sample_code("gfx1100");
    let elf = kernpress_binary::elf::Elf::parse(&code).unwrap();
    let header = elf.header.shoff as usize + 64 * elf.find(".text").unwrap().unwrap();
    let range = [code.len(), text.len()].map(usize::to_le_bytes).concat();
    let file = patched(&[code.clone(), text].concat(), header + 24, &range);
    let dir = Dir::new();
    dir.write("k/a.co", &file);
    dir.run("kernpress pack k -o k.kpa; kernpress extract k.kpa -o out; diff -r k out");
    assert!(dir.len("k.kpa") <= zstd(&file, 19).len() + INDEX, "{}", dir.len("k.kpa"));
}

#[test]
fn the_parser_beats_libzstd_on_real_code() {
    let gpus = ["gfx90a:xnack-", "gfx942", "gfx1030", "gfx1100", "gfx1200"];
    let objects = gpus.iter().flat_map(|gpu| code_objects(&sample(), &gpu.parse().unwrap()).unwrap());
    let plain =
        bundle_of(&Vec::from_iter((0..).zip(objects).map(|(n, code)| (id(&format!("gfx11{n:02}")), code))));
    let dir = Dir::with(&plain);
    dir.run("kernpress shrink in -o out --rocm 6.2 --best");
    assert!(dir.len("out") - 24 < zstd(&plain, 20).len());
}

#[test]
fn a_bundle_that_is_mostly_data_is_no_larger_than_libzstd_makes_it() {
    let data = noise(4, 600_000).into_iter().map(|byte| byte & 1);
    let plain = bundle_of(&[(id("gfx1100"), sample_code("gfx1100").into_iter().chain(data).collect())]);
    let dir = Dir::with(&plain);
    dir.run("kernpress shrink in -o out --rocm 6.2 --best");
    assert!(dir.len("out") * 100 < zstd(&plain, 20).len() * 101);
}

#[test]
fn the_parser_leaves_no_magic_in_a_payload() {
    let code = [large_code(2, 1_100_000), patched(&noise(3, 300_000), 150_000, b"CCOB")].concat();
    let dir = Dir::with(&bundle_of(&[(id("gfx1100"), code)]));
    dir.run("kernpress shrink in -o out --rocm 6.2 --level 16");
    assert!(dir.read("out").starts_with(b"CCOB") && find(&dir.read("out")[1..], b"CCOB").is_none());
}

#[test]
#[ignore = "needs the peers"]
fn llvm_and_the_hip_runtime_read_the_parsers_frames() {
    let dir = Dir::new();
    // Enough instructions that the parser alone is used.
    let kernel = r#"template <int N> __global__ void chain(float *x) {
        #pragma unroll
        for (int i = 0; i < 600; i++) x[i * N % 997] += x[i * i % 991] * (i + N);
    }"#;
    let instances: String =
        (1..12).map(|n| format!("template __global__ void chain<{n}>(float *);\n")).collect();
    dir.write("k.hip", format!("#include \"{ROOT}/samples/blur.hip\"\n{kernel}\n{instances}"));
    dir.run("clang-22 -x hip -nogpulib -nogpuinc -no-hip-rt -O2 -fPIC -shared --offload-arch=gfx1030,gfx1100 k.hip -o k.so; kernpress extract k.so -o code");
    assert!(dir.run("cat code/*gfx1100.co | wc -c").trim().parse::<usize>().unwrap() > 128 << 10);
    let flags = format!("-type=bc -targets={}", id("gfx1100"));
    dir.run(&format!(
        "kernpress-bundler {flags} -input code/*gfx1100.co -output=z -compress -compression-level=19
         for llvm in 19 22; do clang-offload-bundler-$llvm {flags} -unbundle -input=z -output=back; cmp back code/*gfx1100.co; done"
    ));
    dir.run(&format!(
        r#"clang-22 -x hip -nogpulib -nogpuinc -O2 -fPIC -c --offload-arch=gfx1100 "$ROOT/samples/blur.hip"
           kernpress extract blur.o -o small; cat small/* code/*gfx1100.co >padded.co
           kernpress-bundler -type=o -bundle-align=4096 -targets={HOST},{} -input=/dev/null -input=padded.co -output=fat
           objcopy --update-section .hip_fatbin=fat blur.o; clang-22 -shared blur.o -o big.so; kernpress shrink big.so -o best.so --rocm 6.2 --best"#,
        id("gfx1100")
    ));
    assert!(find(&dir.read("best.so"), b"CCOB").is_some());
    assert_eq!(load(&dir, "gfx1100", "best.so"), load(&dir, "gfx1100", "big.so"));
}

#[test]
fn derived_tables_and_instructions_leave_the_rest_stream() {
    for gpu in ["gfx942", "gfx1030", "gfx1100", "gfx1200"] {
        let code = sample_code(gpu);
        let elf = kernpress_binary::elf::Elf::parse(&code).unwrap();
        let size = |name| elf.sections[elf.find(name).unwrap().unwrap()].size as usize;
        let modelled: usize = [".text", ".symtab", ".dynsym", ".hash", ".gnu.hash"].map(size).iter().sum();
        assert_eq!(Transform::Amdgcn.split(&code).unwrap()[1].len(), code.len() - modelled, "{gpu}");
    }
}

#[test]
fn the_best_archive_codes_each_image_against_a_similar_one() {
    let dir = Dir::new();
    let image =
        |index: u64| [sample_code("gfx1100"), noise(index % 2, 1_200_000), noise(9 + index, 100)].concat();
    (0..8).for_each(|index| dir.write(&format!("set/{index}"), image(index)));
    dir.run("kernpress pack set -o set.kpa --best");
    let bytes = dir.read("set.kpa");
    assert!(bytes.len() < 2_500_000);
    let archive = Archive::open(&bytes).unwrap();
    for index in 0..8 {
        let mut reader = archive.reader();
        assert!(reader.read(&archive.entry(index).unwrap()).unwrap() == image(index as u64));
        assert!(reader.decoded_bytes() < 3 * 1_240_000);
    }
}

#[test]
fn the_best_archive_keeps_groups_where_a_tree_would_lose() {
    let dir = Dir::new();
    for index in 0..24 {
        let pieces =
            noise(index, 12).into_iter().flat_map(|choice| noise(100 + u64::from(choice % 48), 3000));
        dir.write(&format!("set/{index}"), Vec::from_iter(sample_code("gfx1100").into_iter().chain(pieces)));
    }
    dir.run("kernpress pack set -o best.kpa --best; kernpress pack set -o usual.kpa");
    assert!(dir.len("best.kpa") * 100 < dir.len("usual.kpa") * 105);
}

#[test]
fn much_machine_code_packs_the_same_on_any_thread_count() {
    let dir = Dir::new();
    (0..30).for_each(|index| {
        dir.write(&format!("set/{index}"), [large_code(index % 3, 300_000), noise(index, 99)].concat())
    });
    dir.run("kernpress pack set -o one.kpa -j1; kernpress pack set -o many.kpa -j5; cmp one.kpa many.kpa");
    dir.run("kernpress extract one.kpa -o out; diff -r set out");
}

#[test]
#[ignore = "needs the peers"]
fn the_example_loads_a_module_for_the_present_gpu() {
    let dir = Dir::with(&sample());
    dir.run(
        r#"kernpress sdk sdk; kernpress pack in --best -o kernels.kpa; kernpress embed kernels.kpa --name kernels -o kernels.o
           cc -D__HIP_PLATFORM_AMD__ -I. -Isdk/include -I"$PEERS/hip-headers/usr/include" "$ROOT/examples/module/load.c" kernels.o \
             sdk/lib/libkernpress.a -L"$PEERS/hip/lib" -lamdhip64 -Wl,--allow-shlib-undefined -o example"#,
    );
    for (gpu, target) in [("gfx1030", "gfx1030"), ("gfx90a:sramecc+:xnack-", "gfx90a:xnack-")] {
        let printed = dir.run(&format!(r#""$ROOT/tests/hip/load" {gpu} example _Z4blurIfLi2EEvPKT_PS0_j"#));
        assert_has(&printed, &format!("code {} ", sample_code(target).len()));
        assert_has(&printed, "found _Z4blur");
    }
    assert_has(&dir.exits(1, r#""$ROOT/tests/hip/load" gfx906 example k"#).1, "kernpress_find_for_gpu");
}

proptest! {
    #![proptest_config(seeded(600))]

    /// Any machine number, any bytes as instructions, and damaged headers and tables.
    #[test]
    fn the_splits_invert_or_decline(sass: bool, machine: u8, seed: u64, edits in edits(), damage: prop::sample::Index) {
        let transform = if sass { Transform::Sass } else { Transform::Amdgcn };
        let code = sample_code("gfx1100");
        let mut code = patched(&patched(&code, section_offset(&code, ".text") + 40, &noise(seed, 3000)), 48, &[machine]);
        prop_assert!(transform.split(&code).is_some());
        for (at, value) in edits {
            let at = code.len() - 1 - at.index(4000);
            code[at] = value;
        }
        let mut streams = transform.split(&code).unwrap();
        let mut back = vec![0xaa; code.len()];
        prop_assert!(transform.join(&mut Vec::from_iter(streams.iter().map(Vec::as_slice)), &mut back).is_some() && back == code);
        let stream = &mut streams[seed as usize % 4];
        if !stream.is_empty() {
            let at = damage.index(stream.len());
            stream[at] ^= machine | 1;
            let _ = transform.join(&mut Vec::from_iter(streams.iter().map(Vec::as_slice)), &mut back);
        }
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_parser_round_trips(seed: u64, len in prop_oneof![0..300_000usize, 2_000_000..2_400_000usize], level in 13..22u8) {
        let code = large_code(seed, len);
        let dir = Dir::with(&bundle_of(&[(id("gfx1100"), code.clone())]));
        let mut options = ShrinkOptions::default();
        options.rocm = Some("6.2".parse().unwrap());
        options.level = Level::new(level).unwrap();
        shrink(dir.path("in"), dir.path("out"), &options).unwrap();
        prop_assert!(dir.read("out").starts_with(b"CCOB"));
        prop_assert!(code_object(&dir.read("out"), &"gfx1100".parse().unwrap()).unwrap() == code);
    }
}
