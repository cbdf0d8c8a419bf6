//! Where `kernpress-bundler` differs from LLVM's tool on purpose.

use crate::bundler::same_as_llvm::NAMES;
use crate::device::properties::seeded;
use kernpress_fixtures::*;
use proptest::prelude::*;

fn script(text: &str) -> String {
    format!(
        "{} B() {{ kernpress-bundler \"$@\"; }}\n{text}",
        NAMES.rsplit_once("\n    printf").unwrap().0.to_owned() + "\n"
    )
}

fn folder() -> Dir {
    let dir = Dir::new();
    dir.run(NAMES);
    dir
}

#[test]
fn both_dialects_are_read_and_no_processor_is_dropped_or_confused() {
    let dir = folder();
    let listed = dir.run(&script(
        "G=hip-amdgcn-amd-amdhsa
         B -type=bc -targets=host-x86_64-unknown-linux,$G-gfx906,$G--gfx9999,$G-gfx10-3-generic,$G-gfx11-generic,hip-amdgpu-amd-amdhsa--future \
           -input=empty -input=a -input=b -input=a -input=b -input=a -output=out
         B -type=bc -unbundle -input=out -targets=$G-unknown-gfx906,$G-gfx9999,$G--gfx11-generic,$G--future -output=1 -output=2 -output=3 -output=4
         cmp a 1; cmp b 2; cmp b 3; cmp a 4; B -type=bc -list -input=out",
    ));
    let gpus = ["gfx906", "gfx9999", "gfx10-3-generic", "gfx11-generic"]
        .map(|gpu| format!("hip-amdgcn-amd-amdhsa--{gpu}\n"));
    assert_eq!(
        listed,
        format!("host-x86_64-unknown-linux--\n{}hip-amdgpu-amd-amdhsa--future\n", gpus.concat())
    );
    dir.fails(
        &script("B -type=bc -unbundle -input=out -targets=hip-amdgcn-amd-amdhsa--gfx9998 -output=x"),
        "Can't find",
    );
}

#[test]
fn an_exact_match_wins_and_old_host_ids_do_no_harm() {
    let entries = [
        ("host-x86_64-unknown-linux".into(), vec![]),
        (id("gfx90a"), code("any")),
        (id("gfx90a:xnack+"), code("exact")),
    ];
    let dir = Dir::with(&bundle_of(&entries));
    dir.run(&script("B -type=o -unbundle -input=in -targets=$X:xnack+,$X:xnack- -output=plus -output=minus; ar rc in.a in"));
    assert_eq!((dir.read("plus"), dir.read("minus")), (code("exact"), code("any")));
    dir.fails(
        &script("B -type=a -unbundle -input=in.a -targets=$X -output=x -check-input-archive"),
        "conflicting TargetIDs",
    );
}

#[test]
fn joined_and_padded_bundles_are_read() {
    let dir = Dir::with(
        &[packed(3, &bundle(&["gfx906"])), vec![0; 99], bundle(&["gfx908", "gfx906"]), vec![0; 5]].concat(),
    );
    let (listed, warned) = dir.exits(
        0,
        &script(
            "B -type=o -list -input=in; B -type=o -unbundle -input=in -targets=$C,$A -output=c -output=a",
        ),
    );
    assert_eq!((listed.lines().count(), dir.read("c"), dir.read("a")), (5, code("gfx908"), code("gfx906")));
    assert_has(&warned, "several joined bundles have code for hip-amdgcn-amd-amdhsa--gfx906");
}

#[test]
fn llvms_crashes_and_silent_wrong_results_are_errors() {
    let plain = bundle(&["gfx906"]);
    let good = packed(3, &plain);
    let entry = 32 + 24 + HOST.len();
    for (bytes, cause) in [
        (patched(&good, 24, b"hash"), "hash"),
        (patched(&good, 16, &(1u64 << 50).to_le_bytes()), "over the limit"),
        (patched(&good, 8, &[0; 8]), "less than the header"),
        (patched(&good, 8, &[0xff; 4]), "cut short"),
        (plain[..plain.len() - 100].to_vec(), "past the end"),
        (plain[..36].to_vec(), "cannot fit"),
        (plain[..10].to_vec(), "cut short"),
        (patched(&plain, entry, &[0xff; 16]), "past the end"),
    ] {
        let unbundle = script("B -type=o -unbundle -input=in -targets=$A -output=out -allow-missing-bundles");
        Dir::with(&bytes).fails(&unbundle, cause);
    }
    let dir = folder();
    dir.write("lib", sample());
    dir.run(&script("B -type=s -targets=$H -input=a -output=text; head -n 3 text >cut"));
    for (flags, cause) in [
        ("-type=o -list -input=lib", "error: 'lib': unsupported: its bundles are in .hip_fatbin"),
        ("-type=o -list -input=a", "not an offload bundle"),
        ("-type=s -list -input=empty", "not an offload bundle"),
        ("-type=s -list -input=cut", "no END line"),
        ("-type=s -targets=$H -input=text -output=x", "END line"),
        ("-type=o -targets=$A -input=lib -output=x", "no target is a host"),
        ("-type=o -targets=$A -input=a -output=x -bundle-align=0", "at least 1"),
        ("-type=o -targets=$A -input=a -output=/dev/full", "No space left"),
    ] {
        dir.fails(&script(&format!("B {flags}")), cause);
    }
    dir.fails(&script("ulimit -f 8; B -type=bc -targets=$A -input=lib -output=a"), "File too large");
    assert_eq!(dir.read("a"), b"first\n");
    dir.write("loop", "@loop");
    dir.fails("kernpress-bundler @loop", "recursive expansion");
}

#[test]
fn the_input_may_be_the_output_under_either_name() {
    let dir = folder();
    dir.run(&script(
        r#"echo 'int main(void) { return 0; }' >m.c; cc -c m.c; ln -s "$(which kernpress-bundler)" clang-offload-bundler
           ./clang-offload-bundler -type=o -targets=$H,$A -input=m.o -input=b -output=m.o
           B -type=o -unbundle -targets=$H,$A -input=m.o -output=m.o -output=b2
           cmp b b2; cc m.o -o m; ./m"#,
    ));
    assert_eq!(dir.run("kernpress-bundler -type=o -list -input=m.o"), "");
}

#[test]
fn the_default_header_is_version_2_and_any_level_is_accepted() {
    let dir = folder();
    for level in [-5, 0, 99] {
        dir.run(&script(&format!("B -type=o -targets=$A -input=a -output=out -compress -compression-level={level}; kernpress verify out")));
        assert_eq!(dir.read("out")[..6], *b"CCOB\x02\0");
    }
}

#[test]
fn a_text_bundle_saved_with_crlf_is_read() {
    let dir = folder();
    dir.run(&script(
        r"B -type=ll -targets=$H,$A -input=a -input=b -output=- | sed 's/$/\r/' >in
                      B -type=ll -unbundle -targets=$A -input=in -output=out; cmp b out",
    ));
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn mutated_files_never_crash_it(edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 40)) {
        let dir = folder();
        dir.run(&script("echo 'int x;' >m.c; cc -c m.c; B -type=o -targets=$H,$A -input=m.o -input=m.o -output=o; ar rc l o
                         B -type=s -targets=$H,$A -input=a -input=b -output=s"));
        for (name, kind) in [("o", "o"), ("l", "a"), ("s", "s")] {
            let good = dir.read(name);
            for (index, (at, value)) in edits.iter().enumerate() {
                dir.write(&format!("bad/{index}.{kind}"), patched(&good, at.index(good.len()), &[*value]));
            }
        }
        dir.run(&script(r#"for f in bad/*; do B -type=${f#*.} -unbundle -targets=$H,$A -input=$f -output=1 -output=2 || [ $? = 1 ]; done"#));
    }
}
