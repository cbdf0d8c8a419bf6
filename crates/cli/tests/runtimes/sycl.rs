//! The rows of Intel's SYCL runtime, which runs the kernels on its CPU device.

use crate::outcome::Outcome;
use crate::table::{Row, assert_documented};
use kernpress_fixtures::*;

/// Each row, how many threads race to the images' first use, and how often that is tried.
pub const READERS: [(&str, usize, usize); 2] =
    [("SYCL 2025.3.2", 1, 1), ("SYCL 2025.3.2, eight threads", 8, 20)];

/// Each column, which is also the name of its program, and the magic of its images: SPIR-V's, and zstd's.
const FORMS: [(&str, u32); 2] = [("Plain", 0x0723_0203), ("Compressed", 0xfd2f_b528)];

const SYCL: &str = "export PATH=$PATH:$PEERS/sycl/bin LD_LIBRARY_PATH=$PEERS/sycl/lib";

#[test]
#[ignore = "needs the peers"]
fn the_runtime_reads_what_the_table_says() {
    let dir = Dir::new();
    dir.run(&format!(
        r#"{SYCL}; icpx -fsycl -O2 "$ROOT"/tests/sycl/{{threads,squares}}.cpp -o Plain
           kernpress shrink Plain -o Compressed"#
    ));
    for (form, magic) in FORMS {
        let program = dir.read(form);
        let images = &program[section_offset(&program, "__CLANG_OFFLOAD_BUNDLE__sycl-spir64")..];
        assert_eq!(images[..4], magic.to_le_bytes(), "{form} is stored in another form");
    }
    assert_documented(READERS.map(|(reader, threads, tries)| {
        let run = |form| {
            let script = format!("{SYCL}; ./{form} {threads}");
            Outcome::of(&dir, &script, |printed| printed == "6000 of 6000 are right\n")
        };
        Row::new(reader, FORMS.map(|(form, _)| (form, Outcome::of_all((0..tries).map(|_| run(form))))))
    }));
}
