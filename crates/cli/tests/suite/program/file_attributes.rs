//! Owners, modes, dates and extended attributes of results and copies.

use kernpress_fixtures::*;

#[test]
fn a_copy_keeps_its_date_and_lends_no_rights() {
    let dir = Dir::new();
    dir.write("tree/p/m.py", "x = 1\n");
    dir.run(
        "ln -s m.py tree/p/link; touch -h -d @1000000000 tree/p/* tree/p tree; kernpress shrink tree -o copy",
    );
    assert_eq!(dir.run("stat -c %Y copy copy/p copy/p/*"), "1000000000\n".repeat(4));

    dir.run("cp /bin/true tool; chmod 4755 tool; touch -d @1000000000 tool");
    assert_has(
        &dir.exits(0, "umask 22; kernpress shrink tool -o out").1,
        "set-ID bits were not carried over",
    );
    assert_eq!(dir.run("stat -c '%a %Y' out"), "755 1000000000\n");
}

#[test]
#[ignore = "needs root, or sudo"]
fn owners_and_attributes_are_kept_or_their_loss_is_told() {
    let dir = Dir::new();
    dir.write("tree/a.so", sample());
    dir.write("tree/tool", "data");
    let run = |script: &str| dir.exits(0, &format!("{ROOT_COMMAND}\n{script}"));
    run(
        "root chown 61234:61235 tree/*; root chmod 6755 tree/*
         root setcap cap_ipc_lock+ep tree/a.so; root setfattr -n user.origin -v here tree/a.so
         root cp -a tree original; root kernpress shrink --rocm 6.2 tree -o copy; root kernpress shrink --rocm 6.2 --in-place tree",
    );
    let facts = |folder: &str| {
        run(&format!("cd {folder}; stat -c '%u %g %a' *; root getfattr -d -m - -e hex a.so")).0
    };
    assert_has(&facts("original"), "security.capability");
    assert_eq!([facts("tree"), facts("copy")], [facts("original"), facts("original")]);

    // Another user may replace the file in a directory that is open to all, but can keep none of its rights.
    run(r#"cp "$(command -v kernpress)" .; chmod 755 .; root chmod 777 original"#);
    let shrink =
        "root setpriv --reuid=61236 --regid=61236 --clear-groups ./kernpress shrink --rocm 6.2 original/a.so";
    for (lost, remove) in [("capabilities", "setcap -r"), ("set-ID bits", "chmod 755")] {
        for flags in ["--in-place", "--in-place --dry-run"] {
            assert_has(&run(&format!("{shrink} {flags}")).0, &format!("its {lost} cannot be kept"));
        }
        assert_has(&dir.exits(1, &format!("{ROOT_COMMAND}\n{shrink} --in-place --keep gfx942")).1, lost);
        assert_eq!(dir.read("original/a.so"), sample());
        run(&format!("root {remove} original/a.so"));
    }
    let (_, warnings) = run(&format!("{shrink} --in-place"));
    for loss in ["given to user 61234", "given to group 61235"] {
        assert_has(&warnings, loss);
    }
    assert_eq!(run("stat -c '%u %a' original/a.so; root rm -r tree copy original").0, "61236 755\n");
}
