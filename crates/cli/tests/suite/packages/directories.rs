//! Directories: links, modes, and a run that goes on after a bad file.

use kernpress_fixtures::*;

#[test]
fn a_folder_keeps_its_links_and_goes_on_after_a_bad_file() {
    let dir = Dir::new();
    dir.write("tree/lib/a.so.1", sample());
    dir.write("tree/bad.so", &sample()[..5000]);
    dir.write("tree/notes.txt", "text");
    dir.run("cd tree; ln -s a.so.1 lib/a.so; ln -s ../.. lib/up; ln lib/a.so.1 hard.so; mkdir -m 700 empty; chmod 664 notes.txt; cp -a . ../original");
    let listing = |folder: &str| {
        dir.run(&format!("cd {folder}; find . -mindepth 1 -printf '%p %y %m %l %n\\n' | sort"))
    };
    for (flags, result) in
        [("tree --dry-run", "original"), ("tree -o copy", "copy"), ("--in-place tree", "tree")]
    {
        let (printed, errors) = dir.exits(1, &format!("kernpress shrink --rocm 6.2 {flags}"));
        assert_has(&printed, "hard.so: 244.0 kB ->");
        assert!(errors.contains("bad.so: damaged") && !errors.contains("hard link"), "{errors}");
        assert_eq!(listing(result), listing("original"));
        assert_eq!(dir.len(&format!("{result}/lib/a.so")) < 100_000, result != "original");
        assert_eq!(dir.len(&format!("{result}/bad.so")), 5000);
    }
    assert_has(&dir.exits(1, "kernpress inspect tree").0, "in hard.so");
    dir.run("rm copy/notes.txt; ln -s ../tree/hard.so copy/notes.txt; rm tree/bad.so; kernpress shrink --rocm 6.2 tree -o copy; cmp tree/hard.so copy/hard.so");
    dir.fails("kernpress shrink --rocm 6.2 tree/lib -o tree", "or holds it");
    dir.exits(2, "kernpress inspect tree --html tree/hard.so");
    dir.run("rm */bad.so; kernpress verify copy --against original; kernpress inspect copy");
    dir.fails("kernpress shrink --rocm 6.2 tree -o tree/lib/inner", "lies inside it");
    dir.fails("kernpress shrink --rocm 6.2 --in-place tree --keep gfx900", "nothing here runs on gfx900");
    dir.fails(
        "rm copy/hard.so copy/lib/a.so.1; kernpress verify copy --against original",
        "hard.so is missing",
    );
}
