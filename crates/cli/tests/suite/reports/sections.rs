//! `inspect --sections`.

use kernpress_fixtures::*;
use serde_json::Value;

const PARTS: [&str; 7] = ["code", "ir", "data", "names", "metadata", "debug", "other"];

/// The row of one GPU, after checking that each row adds up to its images.
fn sections(dir: &Dir, name: &str, gpu: &str) -> Value {
    let inspection = dir.json(&format!("kernpress inspect {name} --sections"));
    let all = inspection["sections"].as_array().unwrap();
    let rows =
        Vec::from_iter(inspection["rows"].as_array().unwrap().iter().filter(|row| row["kind"] == "device"));
    assert_eq!(all.len(), rows.len());
    for (own, row) in all.iter().zip(rows) {
        assert_eq!(own["gpu"], row["name"]);
        assert_eq!(row["plain"], PARTS.iter().map(|part| own[part].as_u64().unwrap()).sum::<u64>());
    }
    all.iter().find(|own| own["gpu"] == gpu).unwrap().clone()
}

/// The size that readelf gives the sections whose names match.
fn size_of(dir: &Dir, name: &str, pattern: &str) -> u64 {
    let listed = dir.run(&format!(
        r"readelf -SW {name} 2>/dev/null | sed 's/.*\]//' | awk '$1 ~ /{pattern}/ {{ print $5 }}'"
    ));
    let size = listed.lines().map(|size| u64::from_str_radix(size, 16).unwrap()).sum();
    assert!(size > 0, "{pattern}");
    size
}

#[test]
fn the_parts_are_those_that_readelf_shows() {
    let dir = Dir::with(&sample());
    dir.write("amd", sample_code("gfx942"));
    dir.write("intel", intel_binary([12, 60, 7], ".section .debug_line\n.zero 99\n.data\n.zero 77"));
    dir.run("kernpress shrink in -o small --rocm 6.2");
    assert_eq!(sections(&dir, "small", "gfx942"), sections(&dir, "in", "gfx942"));
    let amd = sections(&dir, "amd", "gfx942");
    assert_eq!(amd["code"], size_of(&dir, "amd", r"^\.text"));
    assert_eq!(amd["names"], size_of(&dir, "amd", "sym|str|hash"));
    let intel = sections(&dir, "intel", "pvc");
    assert_eq!([&intel["code"], &intel["debug"], &intel["data"]], [4000, 99, 77]);
    assert_has(&dir.run("kernpress inspect in --sections"), "machine code");
    assert_lacks(&dir.run("kernpress inspect in --json"), "sections");
}

#[test]
#[ignore = "needs the peers"]
fn cubins_and_ptx_show_their_debug_information() {
    let dir = Dir::new();
    dir.run(&format!("{NVCC}compile -lineinfo -fatbin -o in; kernpress extract in -o code --gpu sm_75; mv code/*.cubin cubin"));
    let cubin = sections(&dir, "in", "sm_75");
    assert_eq!(cubin["code"], size_of(&dir, "cubin", r"^\.text"));
    assert_eq!(cubin["debug"], size_of(&dir, "cubin", "debug"));
    assert_eq!(cubin["data"], size_of(&dir, "cubin", r"^\.nv\.constant"));
    let ptx = sections(&dir, "in", "compute_75");
    assert!(ptx["ir"].as_u64() > Some(0) && ptx["debug"].as_u64() > Some(0) && ptx["code"] == 0);
}
