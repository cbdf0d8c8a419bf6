//! Other GPUs' code among a library's data.

use super::{build, cubins_in, trim};
use crate::device::verdicts::with_status;
use kernpress_fixtures::*;

/// A library `in` that has each part at a symbol in its `.rodata`, and then `more`.
fn library(dir: &Dir, parts: &[&str], more: &str) {
    let part = |name: &&str| {
        format!(".balign 8\n.globl p_{name}\np_{name}: .incbin \"{name}\"\n.ascii \"after it\"\n")
    };
    let data = String::from_iter(parts.iter().map(part));
    dir.write("lib.s", format!(".section .rodata\n{data}{more}\n.section .note.GNU-stack,\"\",%progbits\n"));
    dir.run("cc -shared lib.s -o in");
}

/// What `out` has where `in` has this part.
fn in_its_place(dir: &Dir, part: &str) -> Vec<u8> {
    dir.read("out")[find(&dir.read("in"), &dir.read(part)).unwrap()..][..dir.len(part)].to_vec()
}

#[test]
#[ignore = "needs the peers"]
fn it_is_cleared_where_it_lies() {
    let dir = Dir::new();
    dir.write("k.cu", "__global__ void k(float *p) { *p = sinf(*p); }");
    build(
        &dir,
        "nvcc -fatbin -Xfatbin -compress-all $(code 75 80 90) -gencode arch=compute_75,code=compute_75 k.cu -o mixed
         nvcc -fatbin $(code 100) k.cu -o other
         for gpu in 86 120; do nvcc -cubin -arch=sm_$gpu k.cu -o bare$gpu; zstd -q bare$gpu -o frame$gpu; done",
    );
    let parts = ["mixed", "other", "bare86", "bare120", "frame86", "frame120"];
    library(&dir, &parts, "");
    dir.fails("kernpress shrink in -o out --keep sm_89", "--trim can clear the CUDA code there");
    assert_eq!(trim(&dir, "in", "")["trimmed"]["data_sections"], 0);
    assert!(dir.read("out") == dir.read("in"));

    let report = trim(&dir, "in", "--keep sm_89 --ptx none");
    assert_has(&with_status(&report, "unchanged"), "sm_89");
    assert_has(&with_status(&report, "lost"), "sm_100 sm_103 sm_107 sm_120");
    let mut expected = dir.read("in");
    for part in parts {
        let new = in_its_place(&dir, part);
        assert_eq!(new == dir.read(part), part.ends_with("86"), "{part}");
        expected = patched(&expected, find(&dir.read("in"), &dir.read(part)).unwrap(), &new);
        dir.write(&format!("{part}.new"), new);
    }
    assert!(dir.read("out") == expected);
    assert_eq!([cubins_in(&dir, "mixed.new"), cubins_in(&dir, "other.new")], ["80", ""]);
    assert_has(&build(&dir, "cuobjdump -lptx mixed.new"), "sm_75.ptx");
    assert_eq!(
        build(&dir, "cuobjdump -sass -arch sm_80 mixed.new | grep '/\\*'"),
        build(&dir, "cuobjdump -sass -arch sm_80 mixed | grep '/\\*'")
    );
    dir.run("zstd -qd frame120.new -o decoded; cmp decoded bare120.new; python3 -c 'import ctypes; ctypes.CDLL(\"./out\")'");
    assert!(dir.read("decoded")[64..].iter().all(|&byte| byte == 0));

    assert_lacks(&dir.run("kernpress inspect out"), "sm_120");
    assert_has(
        &dir.run("kernpress verify out; kernpress shrink out -o again --trim --keep sm_89"),
        "trimmed: nothing",
    );
    dir.fails("kernpress verify out --against in --keep sm_89", "is missing");
    dir.fails("kernpress verify out --against in --trim --keep sm_89,sm_120", "sm_120 is missing");
}

#[test]
fn verify_sees_a_stray_byte_in_or_after_what_was_cleared() {
    let dir = Dir::new();
    dir.write("fatbin", cubins(&[80, 90]));
    library(&dir, &["fatbin"], "");
    trim(&dir, "in", "--keep sm_90");
    assert_eq!(codecs(&dir.read("out")), [(90, 0)]);
    let end = find(&dir.read("in"), b"after it").unwrap();
    for (at, cause) in
        [(end - 1, "where 1 are expected"), (end, "differs"), (end - 50_000, "with zeros in place")]
    {
        dir.write("bad", patched(&dir.read("out"), at, b"!"));
        dir.fails("kernpress verify bad --against in --trim --keep sm_90", cause);
    }
}

#[test]
fn a_dropped_gpu_s_code_stays_for_one_that_has_no_other() {
    let dir = Dir::new();
    dir.write("both", cubins(&[80, 86]));
    dir.write("one", cubins(&[80]));
    library(&dir, &["both", "one"], "");
    assert_has(&with_status(&trim(&dir, "in", "--drop sm_80"), "unchanged"), "sm_86");
    assert_eq!(codecs(&in_its_place(&dir, "both")), [(86, 0)]);
    assert_eq!(codecs(&dir.read("out")[find(&dir.read("in"), &dir.read("one")).unwrap()..]), [(80, 0)]);
}

#[test]
fn a_fatbin_stays_if_something_leads_into_its_middle() {
    let dir = Dir::new();
    dir.write("fatbin", cubins(&[80, 90]));
    let mut ways = vec![
        (".data\n.quad here+8", true),
        (".data\n.quad here+32144", false),
        (".globl cubin\ncubin = here+32144", false),
    ];
    if cfg!(target_arch = "x86_64") {
        ways.extend([(".text\nlea here(%rip),%rax", true), (".text\nlea here+32144(%rip),%rax", false)]);
    }
    for (more, is_cleared) in ways {
        library(&dir, &[], &format!("here: .incbin \"fatbin\"\n{more}"));
        trim(&dir, "in", "--keep sm_90");
        assert_eq!(dir.read("out") != dir.read("in"), is_cleared, "{more}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn it_counts_for_drop_but_does_not_make_up_for_the_main_code() {
    let dir = Dir::new();
    dir.write("main", cubins(&[80, 90]));
    dir.write("k.cu", "__global__ void k() {}");
    build(&dir, "for gpu in 75 86; do nvcc -cubin -arch=sm_$gpu k.cu -o bare$gpu; done");
    library(&dir, &["bare75", "bare86"], "");
    dir.fails("kernpress shrink in -o out --trim --keep sm_90", "nothing here runs on sm_90");
    library(&dir, &["bare75", "bare86"], ".section .nv_fatbin,\"a\"\n.balign 8\n.incbin \"main\"");
    dir.fails("kernpress shrink in -o out --trim --keep sm_75", "nothing here runs on sm_75");
    let printed = dir.run("kernpress shrink in -o out --trim --drop sm_86");
    assert_lacks(&printed, "for which nothing here is built");
    assert_has(&printed, "other GPUs' code in data sections (now zeros)");
}

#[test]
fn a_file_with_too_many_such_sections_is_left() {
    let dir = Dir::new();
    dir.write("fatbin", cubins(&[80, 90]));
    let section = |index| format!(".section part{index},\"a\"\n.balign 8\n.incbin \"fatbin\"\n");
    library(&dir, &[], &String::from_iter((0..16).map(section)));
    assert_ne!(trim(&dir, "in", "--keep sm_90")["trimmed"]["data_sections"], 0);
    library(&dir, &[], &String::from_iter((0..17).map(section)));
    dir.fails("kernpress shrink in -o out --trim --keep sm_90", "none of its GPU code can be pruned");
}
