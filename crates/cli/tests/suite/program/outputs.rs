//! No output takes the place of a file that it should not.

use kernpress_fixtures::*;

#[test]
fn a_side_output_replaces_only_its_own_kind() {
    let dir = Dir::with(&sample());
    let html = "kernpress inspect in --html side";
    let depfile = "kernpress pack in -o k.kpa --level 1 --depfile side";
    for (command, other_kind) in [(html, "a: b\n"), (depfile, "<!doctype html>")] {
        for old in [&sample()[..], other_kind.as_bytes(), b"all: a\n\tcc a.c\n", b"Note: one\nand two\n"] {
            dir.write("side", old);
            assert_has(&dir.exits(2, command).1, "would replace side");
            assert_eq!(dir.read("side"), old);
        }
        dir.write("side", "");
        dir.run(&format!("{command}; {command}"));
        assert!(dir.len("side") > 0);
    }
}

#[test]
fn two_outputs_never_share_a_name() {
    let dir = Dir::with(&bundle(&["gfx906", "gfx908"]));
    dir.run("ln -s . here");
    assert_has(&dir.exits(2, "kernpress pack in -o k --depfile here/k").1, "must not be the archive");
    let targets = format!("{},{}", id("gfx906"), id("gfx908"));
    dir.fails(
        &format!("kernpress-bundler -type=o -unbundle -targets={targets} -input=in -output=a -output=here/a"),
        "two outputs would both be written as",
    );
    dir.run("kernpress pack in -o k.kpa --level 1; touch k.c; ln -s k.c k.h");
    dir.fails("kernpress embed k.kpa --name k -o k.c", "k.h");
}

#[test]
fn more_outputs_than_open_files_are_written() {
    let dir = Dir::with(&bundle(&["gfx906"]).repeat(150));
    dir.run("prlimit --nofile=80 kernpress extract in -o code");
    assert_eq!(dir.names("code").len(), 150);
}

#[test]
fn preprocessed_source_and_dependencies_stay_text() {
    let dir = Dir::with(&code("text"));
    for (kind, is_compressed) in
        [("i", false), ("ii", false), ("cui", false), ("hipi", false), ("d", false), ("bc", true)]
    {
        dir.run(&format!(
            "kernpress-bundler -type={kind} -compress -targets={} -input=in -output=out",
            id("gfx906")
        ));
        assert_eq!(dir.read("out").starts_with(b"CCOB"), is_compressed, "{kind}");
    }
}
