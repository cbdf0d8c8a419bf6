//! Which files `pack` takes, and what it calls them.

use kernpress_fixtures::*;
use kernpress_loader::Archive;

fn tree() -> Dir {
    let dir = Dir::new();
    for name in ["src/cl/a.cl", "src/cl/my é.cl", "src/cl/old/a.cl", "src/cl/notes.md", "src/b.cl", "far.cl"]
    {
        dir.write(name, code(name));
    }
    dir
}

#[track_caller]
fn names(dir: &Dir, arguments: &str) -> Vec<String> {
    dir.run(&format!("kernpress pack --level 1 -o k.kpa {arguments}"));
    let bytes = dir.read("k.kpa");
    Archive::open(&bytes).unwrap().entries().map(|entry| entry.unwrap().name.into()).collect()
}

#[test]
fn a_base_folder_names_the_entries() {
    let dir = tree();
    dir.run("ln -s ../far.cl src/link.cl; ln -s src alias");
    let inputs = "./src/cl/a.cl \"$PWD/src/cl/old/\" src/cl/../b.cl src/link.cl";
    for base in ["src", "./src/", "\"$PWD/src\"", "alias", "src/cl/.."] {
        let expected = ["b.cl", "cl/a.cl", "cl/old/a.cl", "link.cl"];
        assert_eq!(names(&dir, &format!("--base {base} {inputs}")), expected, "{base}");
    }
    dir.fails("kernpress pack --base src src/../far.cl -o x", "far.cl is not in the base directory src");
    dir.fails("kernpress pack --base nowhere far.cl -o x", "nowhere: No such file");
    dir.fails("kernpress pack --base far.cl far.cl -o x", "far.cl is not a directory");
}

#[test]
fn entries_take_explicit_names() {
    let dir = tree();
    dir.write("x=y.cl", "equals");
    let arguments = "src/b.cl --entry 'main kernel=x=y.cl' --entry v1/cl=src/cl/old";
    assert_eq!(names(&dir, arguments), ["b.cl", "main kernel", "v1/cl/a.cl"]);
    dir.run("kernpress extract k.kpa -o out");
    assert_eq!(dir.read("out/main kernel"), b"equals");
    for name in ["", "/a", "../a", "a/../b", "a/", "."] {
        dir.fails(&format!("kernpress pack --entry '{name}=far.cl' -o x"), "cannot name an entry");
    }
    dir.fails("kernpress pack --entry a=far.cl --entry a=src/b.cl -o x", "is also named a");
    dir.fails("kernpress pack --entry a=k.kpa -o k.kpa", "both an input and the output");
    assert_has(&dir.exits(2, "kernpress pack --entry far.cl -o x").1, "is not NAME=PATH");
    assert_has(&dir.exits(2, "kernpress pack --entry a=src -o x --depfile src/d").1, "in an input directory");
}

#[test]
fn what_is_excluded_is_not_read_but_can_be_included() {
    let dir = tree();
    dir.write("src/b.cl", "#include \"b.h\"\n");
    dir.write("src/b.h", "int b;\n");
    dir.run("ln -s nowhere 'src/.#lock'");
    let flags = "--exclude old --exclude '*.{md,h}' --exclude '.#*' --inline-includes --depfile d";
    assert_eq!(names(&dir, &format!("src {flags}")), ["b.cl", "cl/a.cl", "cl/my é.cl"]);
    let rule = String::from_utf8(dir.read("d")).unwrap();
    assert_has(&rule, "b.h");
    assert_lacks(&rule, "notes.md");
}

#[test]
#[ignore = "needs the peers"]
fn make_and_ninja_follow_a_file_of_any_name() {
    let dir = Dir::new();
    let pack = r#"kernpress pack k -o k.kpa --depfile d"#;
    dir.run(&format!(
        r#"printf '%s/k.kpa:\n\t{pack}\n-include d\n' "$PWD" >Makefile
           printf 'rule pack\n command = {pack}\n depfile = d\nbuild %s/k.kpa: pack\n' "$PWD" >build.ninja
           mkdir k; names=(gemm_gfx90a:xnack-.co 'a;b' 'a|b' a=b 'a\' $'a\nb' 'a b#$' 'k(1)' "it's" '*' 50%)
           for name in "${{names[@]}}"; do echo old >"k/$name"; done
           for tool in make ninja; do
             for name in k/*; do
               $tool >/dev/null; $tool | grep -E 'up to date|no work'
               sleep 0.02; echo $tool >"$name"; $tool | grep 'kernpress pack'
             done
           done"#
    ));
    for flags in ["-o a:b.kpa --depfile d", "-o k.kpa --depfile 'a|b'"] {
        assert_has(&dir.exits(2, &format!("kernpress pack k {flags}")).1, "Make cannot name");
    }
}

#[test]
fn a_broken_or_looping_link_is_an_error_unless_it_is_excluded() {
    let dir = Dir::new();
    dir.run("mkdir -p k/sub other; echo a >k/sub/a.cl; echo b >other/b.cl");
    dir.run("ln -s ../other k/linked; ln -s missing k/broken; ln -s .. k/sub/up");
    dir.fails("kernpress pack k --exclude up -o x", "k/broken: No such file");
    dir.fails("kernpress pack k --exclude broken -o x", "k/sub/up: too large: symbolic links");
    assert_eq!(names(&dir, "k --exclude broken --exclude up"), ["linked/b.cl", "sub/a.cl"]);
    assert_eq!(names(&dir, "k --exclude broken --exclude sub"), ["linked/b.cl"]);
}

#[test]
fn lists_are_read_as_editors_save_them() {
    let dir = tree();
    let text = "src/b.cl  \r\n\r\n\t\"far.cl\"\r\nsrc/cl/my é.cl";
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect();
    let lists: [Vec<u8>; 6] = [
        text.into(),
        text.replace('\r', "").into(),
        text.replace('\n', "").into(),
        format!("\u{feff}{text}\r\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for list in lists {
        dir.write("my list", list);
        assert_eq!(names(&dir, "'@my list' --depfile d"), ["b.cl", "far.cl", "my é.cl"]);
    }
    assert_has(&String::from_utf8(dir.read("d")).unwrap(), "my\\ list");
    dir.write("@scope/c.cl", "c");
    dir.write("named", "one=far.cl\r\n");
    assert_eq!(names(&dir, "@scope --entry @named"), ["c.cl", "one"]);

    dir.fails("kernpress pack @missing -o x", "missing: No such file");
    dir.fails("kernpress pack @k.kpa -o x", "k.kpa: it has zero bytes");
    dir.write("blank", "\r\n");
    dir.fails("kernpress pack @blank -o x", "blank: the list is empty");
    dir.write("named", "one=far.cl\r\ntwo\r\n");
    dir.fails("kernpress pack --entry @named -o x", "named: line 2: \"two\" is not NAME=PATH");
}
