//! `--strip-debug` on cubins and PTX, judged by NVIDIA's disassembler and linker.

use crate::device::properties::{edits, seeded};
use crate::device::vendors::dump;
use kernpress_binary::elf::Elf;
use kernpress_fixtures::*;
use proptest::prelude::*;

const SOURCE: &str = "__device__ __noinline__ float square(float x) { return x * x; }
__device__ __forceinline__ float inlined(float x) { return square(x) + 3; }
__device__ float zeros[100000];
__global__ void fill(int at) { zeros[at] = 1; }
__constant__ float table[4] = {1, 2, 3, 4};
__global__ void kernel(float *p) { __shared__ float s[12000]; s[threadIdx.x] = *p; *p = inlined(s[1]) * table[threadIdx.x & 3]; }
";

pub fn has_debug(image: &[u8]) -> bool {
    let Ok(elf) = Elf::parse(image) else {
        return [&b".loc\t"[..], b".file", b".debug_", b", debug"]
            .iter()
            .any(|mark| find(image, mark).is_some());
    };
    let names = elf.sections.iter().filter(|section| section.size > 0).map(|section| elf.name(section));
    names.into_iter().any(|name| name.contains("debug_") && !name.ends_with("debug_frame"))
}

/// The instructions of a fatbin or cubin, with their encodings.
pub fn sass(dir: &Dir, name: &str) -> String {
    let listing = dir.run(&format!(r#"{NVCC}cuobjdump -sass {name}"#));
    let lines = Vec::from_iter(listing.lines().filter(|line| line.contains("/*")));
    assert!(lines.len() > 20, "{listing}");
    lines.join("\n")
}

#[test]
#[ignore = "needs the peers"]
fn the_code_stays_the_same_and_still_links() {
    let dir = Dir::new();
    dir.write("k.cu", SOURCE);
    dir.run(
        r#"peer=$(echo "$PEERS"/nvjitlink-13.5.79/nvidia/*/lib)
           cc -I"$peer/../include" "$ROOT/tests/cuda/link.c" "$peer"/libnvJitLink.so.* -Wl,--disable-new-dtags,-rpath,"$peer" -o link"#,
    );
    for debug in ["-lineinfo", "-G"] {
        for (gpu, code, mode) in [
            (80, "sm", ""),
            (100, "sm", ""),
            (80, "sm", "-rdc=true"),
            (100, "sm", "-rdc=true"),
            (80, "compute", ""),
        ] {
            let case = format!("{debug} {mode} -gencode arch=compute_{gpu},code={code}_{gpu}");
            dir.run(&format!(
                "{NVCC}nvcc -fatbin {case} k.cu -o in
                 kernpress shrink in -o out --strip-debug; kernpress verify out --against in --strip-debug
                 kernpress shrink out -o again --strip-debug; cmp out again
                 ./link -arch=sm_{gpu} in in.cubin; ./link -arch=sm_{gpu} out out.cubin"
            ));
            let (before, after) = (dump(&dir, "in"), dump(&dir, "out"));
            assert!(
                has_debug(&before[0]) && !has_debug(&after[0]) && after[0].len() < before[0].len(),
                "{case}"
            );
            if code == "sm" {
                assert_eq!(sass(&dir, "out"), sass(&dir, "in"), "{case}");
            }
            // ptxas allots registers by `-G`'s information, so that PTX compiles to other code without it.
            // A cubin that is not relocatable links to nothing.
            if code == "compute" && debug == "-G" {
                assert_has(&sass(&dir, "out.cubin"), "FMUL");
            } else if code == "compute" || !mode.is_empty() {
                assert_eq!(sass(&dir, "out.cubin"), sass(&dir, "in.cubin"), "{case}");
            }
        }
    }
}

/// The words and punctuation of nvcc's PTX, which has no block comments and no blanks or `//` in its strings.
fn ptx_tokens(text: &str) -> Vec<String> {
    let code = Vec::from_iter(text.lines().map(|line| line.split("//").next().unwrap())).join(" ");
    code.replace(',', " , ").split_whitespace().map(String::from).collect()
}

#[test]
#[ignore = "needs the peers"]
fn ptx_in_any_layout_loses_the_same_tokens_and_still_assembles() {
    const GAPS: [&str; 6] = [" ", "\n", "\r\n", "\t/* .loc 1 \" } */ ", " // .file \"\n", "\n\n  "];
    let dir = Dir::new();
    dir.write("k.cu", SOURCE);
    let stripped = |text: &str| {
        dir.write("in.ptx", text);
        dir.run(&format!(
            "{NVCC}kernpress shrink in.ptx -o out.ptx --strip-debug
             ptxas -arch=sm_80 in.ptx -o in.cubin; ptxas -arch=sm_80 out.ptx -o out.cubin"
        ));
        ptx_tokens(&String::from_utf8(dir.read("out.ptx")).unwrap().replace(GAPS[3].trim(), " "))
    };
    for debug in ["-lineinfo", "-G"] {
        let original = dir.run(&format!("{NVCC}nvcc -ptx -arch=sm_80 {debug} k.cu; cat k.ptx"));
        // nvcc gives each directive its own line, and puts the sections last.
        let code = original.split("\t.section").next().unwrap().replace(", debug", "");
        let is_code = |line: &&str| !line.starts_with("\t.loc\t") && !line.starts_with("\t.file");
        let expected = ptx_tokens(&Vec::from_iter(code.lines().filter(is_code)).join("\n"));
        assert_eq!(stripped(&original), expected, "{debug}");

        // A loose file is known by a line that begins with its target.
        let (head, rest) = original.split_at(original.find(".target sm_80").unwrap() + ".target sm_80".len());
        let tokens = ptx_tokens(rest);
        for kinds in [1, 3, GAPS.len()] {
            let gaps = noise(1, tokens.len()).into_iter().map(|choice| GAPS[usize::from(choice) % kinds]);
            let text = String::from_iter(gaps.zip(&tokens).flat_map(|(gap, token)| [gap, token]));
            assert_eq!(stripped(&format!("{head}{text}")), expected, "{debug} {kinds}");
        }
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_build_without_it_has_nothing_to_strip() {
    let dir = Dir::new();
    dir.run(&format!("{NVCC}compile -fatbin -o in; kernpress shrink in -o out --strip-debug"));
    assert!(dump(&dir, "out") == dump(&dir, "in"));
}

/// An object that passes for a cubin, with debug sections before and between its others.
fn cubin() -> &'static [u8] {
    static CUBIN: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| {
        let dir = Dir::new();
        dir.write(
            "k.s",
            ".section .debug_line\n.fill 300, 1, 1\n.section .text.k,\"ax\"\n.balign 128\n.ascii \"code\"
             .section .nv_debug_ptx_txt\n.fill 500, 1, 2\n.section .debug_frame\n.ascii \"frame\"\n",
        );
        dir.run("cc -c k.s");
        patched(&dir.read("k.o"), 18, &kernpress_binary::elf::raw::EM_CUDA.to_le_bytes())
    });
    &CUBIN
}

/// The image after a shrink with `--strip-debug`.
fn stripped(image: &[u8]) -> Vec<u8> {
    let dir = Dir::with(&fatbin(&[entry_of(CUBIN, 80, ZSTD, &zstd(image, 1), image.len())]));
    let mut options = kernpress_engine::ShrinkOptions::default();
    options.strip_debug = true;
    kernpress_engine::shrink(dir.path("in"), dir.path("out"), &options).unwrap();
    kernpress_engine::code_object(&dir.read("out"), &"sm_80".parse().unwrap()).unwrap()
}

#[test]
fn other_sections_keep_their_bytes_and_their_alignment() {
    let new = stripped(cubin());
    let elf = Elf::parse(&new).unwrap();
    assert!(!has_debug(&new) && new.len() < cubin().len() - 500);
    assert_eq!((elf.content_of(".text.k"), elf.content_of(".debug_frame")), (&b"code"[..], &b"frame"[..]));
    assert_eq!(section_offset(&new, ".text.k") % 128, 0);
}

#[test]
fn sections_may_share_their_bytes_with_twins() {
    // The first section, which is empty, becomes the twin of a large one.
    let dir = Dir::new();
    dir.write(
        "k.s",
        ".section .debug_line\n.fill 300, 1, 1\n.section .nv.constant3,\"a\"\n.fill 9000, 1, 2\n",
    );
    dir.run("cc -c k.s");
    let object = patched(&dir.read("k.o"), 18, &kernpress_binary::elf::raw::EM_CUDA.to_le_bytes());
    let elf = Elf::parse(&object).unwrap();
    let header_at = |index: usize| elf.header.shoff as usize + 64 * index;
    let large = header_at(elf.find(".nv.constant3").unwrap().unwrap());
    let twins = patched(&object, header_at(1), &object[large..large + 64]);
    assert!(!has_debug(&stripped(&twins)));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_damaged_cubin_is_stripped_soundly_or_not_at_all(edits in edits()) {
        let mut old = cubin().to_vec();
        let tables = Elf::parse(&old).unwrap().header.shoff as usize..old.len();
        edits.into_iter().for_each(|(at, value)| old[tables.start + at.index(tables.len())] = value);
        let new = stripped(&old);
        if new != old {
            let (old, new) = (Elf::parse(&old).unwrap(), Elf::parse(&new).unwrap());
            for (before, after) in old.sections.iter().zip(&new.sections).filter(|(section, _)| section.offset > 64) {
                let overlaps_tables = before.file_range().end > old.header.shoff;
                prop_assert!(after.size == 0 || overlaps_tables || old.content(before) == new.content(after));
            }
        }
    }
}
