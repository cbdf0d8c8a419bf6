//! Whose row each byte gets: device code among a host's data, the host's own parts, and their cost in a package.

use crate::device::properties::{edits, seeded, survives};
use kernpress_fixtures::*;
use proptest::prelude::*;
use serde_json::Value;

fn row(inspection: &Value, name: &str, column: &str) -> u64 {
    let mut rows = inspection["rows"].as_array().unwrap().iter();
    rows.find(|row| row["name"] == name).map_or(0, |row| row[column].as_u64().unwrap())
}

fn spirv() -> Vec<u8> {
    std::fs::read(format!("{ROOT}/examples/rust/shaders/square.spv")).unwrap()
}

#[test]
#[ignore = "needs the peers"]
fn kernels_among_data_are_found_and_left() {
    let dir = Dir::new();
    dir.run(&format!(
        r#"{NVCC}for gpu in 80 100; do nvcc -cubin -arch=sm_$gpu "$ROOT/tests/cuda/kernels.cu" -o $gpu; done"#
    ));
    let kernels = [dir.read("80"), spirv(), spirv(), sample_code("gfx942"), dir.read("100")];
    let mut data = [&b"odd"[..], &kernels[..4].concat(), &zstd(&kernels[4], 3), &noise(1, 99)].concat();
    let embedded = data.len() - 3 - 99;
    // Each mark once more, before something that is no kernel.
    for other in
        [&kernels[0][..900], &spirv()[..300], &zstd(b"text", 3), &std::fs::read("/bin/true").unwrap()]
    {
        data.extend([other, &[0xff; 20_000]].concat());
    }
    dir.write("lib.so", library_with_data(&data));
    let inspection = dir.json("kernpress inspect lib.so");
    assert_eq!(
        ["sm_80", "SPIR-V", "gfx942", "sm_100"].map(|name| row(&inspection, name, "count")),
        [1, 2, 1, 1]
    );
    assert_eq!(inspection["embedded_bytes"], embedded);
    assert_has(&dir.run("kernpress inspect lib.so"), "embedded in data sections");
    let extracted = dir.run("kernpress extract lib.so -o code");
    assert!(extracted.lines().map(|path| dir.read(path)).eq(kernels));
    let printed = dir
        .run("kernpress shrink lib.so -o out --keep sm_80 --strip-debug --wrap-code-objects; cmp lib.so out");
    assert_has(&printed, "43.9 kB of GPU code is embedded");
    // They make the library neither a set of kernels, nor a reason to empty another.
    assert_has(&dir.run("kernpress pack lib.so -o x.kpa"), "1 file,");
    dir.write("tree/bundle", bundle(&["gfx1100"]));
    dir.fails("cp lib.so tree; kernpress shrink tree --dry-run --drop gfx1100", "names every GPU");
}

#[test]
#[ignore = "needs the peers"]
fn ordinary_libraries_show_none() {
    // These have the marks of ELF, Zstandard and SPIR-V among their constants.
    let inspected = Dir::new().run(
        "cd /usr/lib/x86_64-linux-gnu; kernpress inspect libzstd.so.1 libelf.so.1 libc.so.6 libstdc++.so.6 libshaderc.so.1",
    );
    assert_eq!(inspected.matches("no linked device code").count(), 5, "{inspected}");
}

#[test]
fn the_hosts_rows_are_what_binutils_finds() {
    let dir = Dir::new();
    dir.write("a.c", "const char table[50000] = {1};\nvoid f(void) { asm(\".zero 30000\"); }\n");
    let many: String = (0..2000)
        .map(|index| format!("static int local_variable_{index} __attribute__((used));\n"))
        .collect();
    dir.write("b.c", many);
    dir.run("cc -g -shared -fPIC a.c b.c -o lib.so; strip lib.so -o bare.so; cc -g -c a.c b.c; ar rc lib.a a.o b.o");
    let inspection = dir.json("kernpress inspect lib.so");
    let stripped = (dir.len("lib.so") - dir.len("bare.so")) as u64;
    assert!(
        row(&inspection, "host symbols (strip)", "stored").abs_diff(stripped) < 1000,
        "{inspection} {stripped}"
    );
    assert_eq!(row(&dir.json("kernpress inspect bare.so"), "host symbols (strip)", "stored"), 0);
    for inspection in [inspection, dir.json("kernpress inspect lib.a")] {
        assert!((30_000..31_000).contains(&row(&inspection, "host code", "stored")), "{inspection}");
        assert!(row(&inspection, "host data", "stored") > 50_000);
    }
}

#[test]
fn a_row_in_a_package_is_what_its_bytes_cost_there() {
    let dir = Dir::new();
    let dense = fatbin(&[entry_of(2, 80, 0, &noise(1, 400_000), 400_000), stored_entry(1, 80)]);
    dir.write("lib.so", library_with_data(&[&dense[..], &[7; 4_000_000]].concat()));
    dir.run("python3 -m zipfile -c in.whl lib.so");
    let inspection = dir.json("kernpress inspect in.whl");
    assert!(row(&inspection, "sm_80", "stored").abs_diff(400_000) < 12_000, "{inspection}");
    assert!(row(&inspection, "host data", "stored") < 12_000, "{inspection}");
    let printed = dir.run("kernpress inspect in.whl");
    assert!(printed.find("  sm_80").unwrap() < printed.find("  compute_80 (PTX)").unwrap(), "{printed}");
}

#[test]
fn marks_by_the_million_take_no_long() {
    let dir = Dir::new();
    // Each header is a whole instruction of the module before it, and no module ends.
    let module: [u32; 8] = [0x0723_0203, 0x0001_0000, 0, 1, 0, 0x0002_0011, 1, 0x0006_0000];
    dir.write("lib.so", library_with_data(&module.map(u32::to_le_bytes).as_flattened().repeat(300_000)));
    assert_has(&dir.run("timeout 60 kernpress inspect lib.so"), "no linked device code");
}

#[test]
fn mutated_kernels_among_data() {
    let dir = Dir::new();
    let code = sample_code("gfx1100");
    let parts = [spirv(), zstd(&patched(&code, 18, &[190, 0]), 3), code];
    dir.write("lib.so", library_with_data(&parts.concat()));
    let library = dir.read("lib.so");
    let starts = parts.each_ref().map(|part| find(&library, part).unwrap());
    proptest!(seeded(150), |(edits in edits())| {
        let mut bytes = library.clone();
        for (at, value) in edits {
            bytes[starts[usize::from(value) % 3] + at.index(64)] = value;
        }
        survives(&bytes);
    });
}
