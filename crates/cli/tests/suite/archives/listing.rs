//! `list`, and the names and patterns by which it and `extract` choose an archive's entries.

use kernpress_fixtures::*;
use serde_json::json;

const NAMES: [&str; 7] = ["-dash", "a", "a0", "a[0", "new/b c.cl", "old/a", "old/deep/d.cl"];

/// A directory with `in.kpa`, in which each of `NAMES` holds its own name.
fn with_names() -> Dir {
    let dir = Dir::new();
    for name in NAMES {
        dir.write(&format!("files/{name}"), name);
    }
    dir.run("kernpress pack files -o in.kpa");
    dir
}

/// A directory with `in.kpa`, which holds the sample's code as `in/0` and `in/1`, and the text `note`.
fn with_code() -> Dir {
    let dir = Dir::with(&sample());
    dir.write("note", "hello");
    dir.run("kernpress pack in note --level 1 -o in.kpa");
    dir
}

#[test]
fn list_gives_each_entry_as_text_and_as_json() {
    let dir = with_code();
    dir.run("kernpress extract in.kpa -o out");
    let listing = dir.json("kernpress list in.kpa");
    assert_eq!(listing["path"], "in.kpa");
    let entries = listing["entries"].as_array().unwrap();
    assert_eq!(entries.len(), 13);
    let bytes = dir.len("out/in/0.gfx1030");
    assert_eq!(
        entries[0],
        json!({ "name": "in/0", "gpu": "gfx1030", "kind": "code_object", "bytes": bytes })
    );
    assert_eq!(entries[12], json!({ "name": "note", "gpu": null, "kind": "text", "bytes": 5 }));

    let text = dir.run("kernpress list in.kpa");
    assert_eq!(text.lines().count(), 13);
    assert_eq!(text.lines().last(), Some("     5  text         -              note"));
}

#[test]
fn names_and_patterns_choose_the_same_entries_in_list_and_extract() {
    let cases: [(&str, &[&str]); 8] = [
        ("", &NAMES),
        ("a", &["a"]),
        ("'a[0'", &["a[0"]),
        ("'a[0-9]'", &["a0"]),
        ("'*.cl' 'new/b c.cl'", &["new/b c.cl", "old/deep/d.cl"]),
        ("old", &["old/a", "old/deep/d.cl"]),
        ("d.cl", &["old/deep/d.cl"]),
        ("-- -dash", &["-dash"]),
    ];
    let dir = with_names();
    for (index, (names, expected)) in cases.into_iter().enumerate() {
        let listing: serde_json::Value =
            serde_json::from_str(&dir.run(&format!("kernpress list --json in.kpa {names}"))).unwrap();
        let listed =
            listing["entries"].as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap());
        assert_eq!(Vec::from_iter(listed), expected, "{names}");

        dir.run(&format!("kernpress extract -o out{index} in.kpa {names}"));
        for name in NAMES {
            let content = std::fs::read_to_string(dir.path(format!("out{index}/{name}"))).ok();
            let expected = if expected.contains(&name) { Some(name) } else { None };
            assert_eq!(content.as_deref(), expected, "{names}");
        }
    }
}

#[test]
fn a_name_and_a_gpu_narrow_each_other() {
    let dir = with_code();
    assert_eq!(dir.run("kernpress extract in.kpa in/1 --gpu GFX942 -o out"), "out/in/1.gfx942\n");
    assert_eq!(dir.run("kernpress list in.kpa --gpu gfx90a").lines().count(), 4);
    dir.fails(
        "kernpress extract in.kpa in/1 note --gpu gfx942 -o none",
        "in.kpa: no entry that matches \"note\" runs on gfx942",
    );
}

#[test]
fn a_name_that_chooses_nothing_is_an_error_and_nothing_is_written() {
    let dir = with_names();
    dir.write("lib.so", sample());
    dir.fails("kernpress extract in.kpa a '*.cubin' -o out", "in.kpa: no entry matches \"*.cubin\"");
    dir.fails("kernpress list in.kpa b", "in.kpa: no entry matches \"b\"");
    dir.fails("kernpress extract in.kpa 'b[' -o out", "in.kpa: \"b[\" is not a pattern");
    dir.fails("kernpress extract lib.so a -o out", "lib.so: not an archive, so it has no entry \"a\"");
}

#[test]
fn list_refuses_what_is_not_a_whole_archive() {
    let dir = with_names();
    let mut archive = dir.read("in.kpa");
    dir.write("short.kpa", &archive[..archive.len() - 1]);
    let name_at = archive.windows(5).position(|bytes| bytes == b"-dash").unwrap();
    archive[name_at] = b'+';
    dir.write("renamed.kpa", archive);
    dir.fails("kernpress list short.kpa", "short.kpa: damaged");
    dir.fails("kernpress list renamed.kpa", "renamed.kpa: entry 0: damaged");
    dir.fails("kernpress list files/a", "files/a: not an archive");
    dir.fails("kernpress list files", "files: not an archive");
}
