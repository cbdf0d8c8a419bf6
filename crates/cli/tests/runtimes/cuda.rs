//! The rows of nvJitLink, NVIDIA's reader of fatbins that needs no GPU.

use crate::outcome::Outcome;
use crate::table::{Row, assert_documented};
use kernpress_fixtures::*;
use std::collections::BTreeSet;

pub const READERS: [&str; 4] =
    ["nvJitLink 12.3.101", "nvJitLink 12.4.127", "nvJitLink 13.1.115", "nvJitLink 13.2.86"];

/// Each column, the `--cuda` that writes it, and the layout of what that writes.
const FORMS: [(&str, &str, Layout); 3] = [
    ("LZ4", "12.0", Layout { codec: LZ4, concatenated: false }),
    ("zstd", "12.4", Layout { codec: ZSTD, concatenated: false }),
    ("Concatenated", "13.4", Layout { codec: ZSTD, concatenated: true }),
];
/// PTX and cubins go in separate fatbins, as a reader that skips a cubin falls back to PTX in silence.
const FATBINS: [&str; 2] = ["ptx", "elf"];
const GPUS: [u8; 2] = [80, 86];

const LZ4: u16 = 0x2000;
const ZSTD: u16 = 0x8000;

#[derive(Debug, PartialEq, Eq)]
struct Layout {
    codec: u16,
    concatenated: bool,
}

impl Layout {
    fn of_first_entry(fatbin: &[u8]) -> Self {
        let field = |at: usize| u16::from_le_bytes([fatbin[16 + at], fatbin[17 + at]]);
        let (kind, flags) = (field(0), field(40));
        Self { codec: flags & (LZ4 | ZSTD), concatenated: kind == 0x100 }
    }
}

/// A kernel that is named after its GPU, in PTX old enough for every reader.
fn ptx(gpu: u8) -> String {
    let steps = "  fma.rn.f32 %value, %value, %value, %value;\n".repeat(200);
    format!(
        ".version 8.0
.target sm_{gpu}
.address_size 64
.visible .entry only_for_{gpu}(.param .u64 values) {{
  .reg .u64 %at;
  .reg .f32 %value;
  ld.param.u64 %at, [values];
  ld.global.f32 %value, [%at];
{steps}  st.global.f32 [%at], %value;
  ret;
}}
"
    )
}

/// Writes each of `FATBINS` uncompressed, and again in each form as `NAME.FORM`.
fn write_fatbins(dir: &Dir) {
    for gpu in GPUS {
        dir.write(&format!("{gpu}.ptx"), ptx(gpu));
        // Only a relocatable cubin leaves its code in what is linked.
        dir.run(&format!(
            r#""$PEERS/ptxas-12.0/nvidia/cuda_nvcc/bin/ptxas" --compile-only -arch sm_{gpu} {gpu}.ptx -o {gpu}.elf"#
        ));
    }
    for name in FATBINS {
        let images = GPUS.map(|gpu| format!("--image3=kind={name},sm={gpu},file={gpu}.{name}")).join(" ");
        dir.run(&format!(
            r#""$PEERS"/cuda/lib/*/site-packages/nvidia/cu13/bin/fatbinary --create={name} --compress=false {images}"#
        ));
        assert_eq!(Layout::of_first_entry(&dir.read(name)), Layout { codec: 0, concatenated: false });
        for (form, cuda, layout) in FORMS {
            dir.run(&format!("kernpress shrink {name} -o {name}.{form} --cuda {cuda}"));
            assert_eq!(Layout::of_first_entry(&dir.read(&format!("{name}.{form}"))), layout, "{name}");
        }
    }
}

fn build_linker(dir: &Dir, reader: &str) {
    let version = reader.strip_prefix("nvJitLink ").unwrap();
    dir.run(&format!(
        r#"peer=$(echo "$PEERS"/nvjitlink-{version}/nvidia/*/lib)
           cc -I"$peer/../include" "$ROOT/tests/cuda/link.c" "$peer"/libnvJitLink.so.* \
             -Wl,--disable-new-dtags,-rpath,"$peer" -o link"#
    ));
}

/// Whether a form of a fatbin links to the same cubin as the uncompressed one, for each GPU.
fn read(dir: &Dir, name: &str, form: &str) -> Outcome {
    Outcome::of_all(GPUS.map(|gpu| {
        dir.run(&format!("./link -arch=sm_{gpu} {name} expected"));
        let expected = dir.read("expected");
        assert!(find(&expected, format!("only_for_{gpu}").as_bytes()).is_some(), "{name} links to nothing");
        let script = format!("rm -f linked; ./link -arch=sm_{gpu} {name}.{form} linked");
        Outcome::of(dir, &script, |_| dir.read("linked") == expected)
    }))
}

#[test]
#[ignore = "needs the peers"]
fn nvjitlink_reads_what_the_table_says() {
    let dir = Dir::new();
    write_fatbins(&dir);
    assert_documented(READERS.map(|reader| {
        build_linker(&dir, reader);
        let cells = FORMS.map(|(form, ..)| {
            let [of_ptx, of_cubins] = FATBINS.map(|name| read(&dir, name, form));
            assert_eq!(of_ptx, of_cubins, "{reader} treats PTX and cubins differently in the form {form}");
            (form, of_ptx)
        });
        Row::new(reader, cells)
    }));
}

#[test]
#[ignore = "needs the peers"]
fn nvjitlink_reads_a_fatbin_that_was_cleared_in_a_data_section() {
    let dir = Dir::new();
    write_fatbins(&dir);
    // A compressed entry is padded, and a plain one is followed by a filler.
    let forms = ["elf", "elf.LZ4"];
    for name in forms {
        dir.write("in.so", library_with_data(&dir.read(name)));
        dir.run("kernpress shrink in.so -o out.so --trim --drop sm_80");
        let start = find(&dir.read("in.so"), &dir.read(name)).unwrap();
        dir.write(&format!("{name}.cleared"), &dir.read("out.so")[start..][..dir.len(name)]);
    }
    for reader in READERS {
        build_linker(&dir, reader);
        for name in forms {
            dir.run(&format!("./link -arch=sm_86 elf expected; ./link -arch=sm_86 {name}.cleared linked; cmp expected linked"));
            assert_eq!(codecs(&dir.read(&format!("{name}.cleared"))).len(), 1);
        }
    }
}

/// The GPUs that keep `sm_100`'s and `sm_103`'s code although nvJitLink takes none for them. PyTorch runs on it there.
const KEEPS_MORE_THAN_NVJITLINK_TAKES: [&str; 1] = ["sm_107"];

#[test]
#[ignore = "needs the peers"]
fn the_table_of_gpus_agrees_with_nvcc_and_nvjitlink() {
    let dir = Dir::new();
    let tools = r#"PATH=$PATH:$(echo "$PEERS"/cuda/lib/*/site-packages/nvidia/cu13/bin)"#;
    let listed = dir.run(&format!("{tools}; nvcc --list-gpu-code"));
    let gpus = Vec::from_iter(listed.split_whitespace());
    assert!(gpus.len() >= 13, "{listed}");
    build_linker(&dir, "nvJitLink 13.5.79");
    dir.write("k.cu", "__global__ void k(int *p) { *p = 1; }");
    dir.run(&format!("{tools}; nvcc -ptx -rdc=true -arch=compute_75 k.cu; fatbinary --create=ptx --image3=kind=ptx,sm=75,file=k.ptx"));
    // The oldest PTX runs on them all, so its report lists every GPU that kernpress knows from there on.
    let names = |report: serde_json::Value| {
        let verdicts = report["verdicts"].as_array().unwrap().iter();
        BTreeSet::from_iter(verdicts.map(|verdict| verdict["gpu"].as_str().unwrap().to_owned()))
    };
    assert_eq!(
        names(dir.json("kernpress shrink ptx --dry-run")),
        gpus.iter().map(|&gpu| gpu.into()).collect()
    );

    for code in gpus.iter().copied().chain(["sm_100f", "sm_120f"]) {
        let sm = code.trim_start_matches("sm_");
        dir.run(&format!(
            "{tools}; ptxas --compile-only -arch {code} k.ptx -o k.cubin; fatbinary --create=cubin --image3=kind=elf,sm={sm},file=k.cubin"
        ));
        for gpu in &gpus {
            let succeeds = |script: String| dir.command(&script).output().unwrap().status.success();
            let links = succeeds(format!("./link -arch={gpu} cubin linked"));
            let is_kept = succeeds(format!("kernpress shrink cubin --dry-run --keep {gpu}"));
            let is_exception =
                KEEPS_MORE_THAN_NVJITLINK_TAKES.contains(gpu) && ["100", "100f", "103"].contains(&sm);
            assert_eq!(is_kept, links || is_exception, "{code} on {gpu}");
        }
    }
}
