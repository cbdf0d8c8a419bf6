//! `inspect --kernels`, `--max-size` and `--html`, and the manual.

use kernpress_fixtures::*;

#[test]
fn kernels_are_demangled_and_grouped_by_template() {
    let dir = Dir::with(&sample());
    let printed = dir.run("kernpress shrink in -o out; kernpress inspect out --kernels");
    assert!(printed.contains(" 54  blur\n") && printed.ends_with(" 12  power\n"), "{printed}");
    assert_has(
        &dir.json("kernpress inspect in --kernels")["kernels"].to_string(),
        "blur<float, 2>(float const*, float*, unsigned int)",
    );
}

#[test]
fn max_size_fails_over_the_budget() {
    let dir = Dir::with(&sample());
    dir.run("kernpress inspect in --max-size 244kB; kernpress inspect . --max-size '0.25 MiB'");
    dir.fails("kernpress inspect in --max-size 243999", "244,000 bytes is 1 over the budget");
    dir.exits(2, "kernpress inspect in --max-size 5parsecs");
}

#[test]
fn the_manual_covers_every_command() {
    assert_has(&Dir::new().run("kernpress completions bash | bash -n; kernpress man"), "strip\\-debug");
}

#[test]
#[ignore = "needs the peers"]
fn the_page_works_with_100_000_kernels_and_markup_in_names() {
    let (dir, markup) = (Dir::new(), "</script><img src=x onerror=alert(1)>&amp;<!--");
    let function = |name: &str, len: usize| {
        format!(".type \"{name}\",@function; \"{name}\": .zero {len}; .size \"{name}\", {len}\n")
    };
    let many: String = (0..100_000).map(|index| function(&format!("_Z6kernelILi{index}EEvv"), 4)).collect();
    dir.write("k.s", many + &function(markup, 30_000_000));
    dir.run("as k.s -o k.o");
    dir.write("<b>in", bundle_of(&[(id("gfx906"), dir.read("k.o"))]));
    dir.run(&format!(r#"kernpress inspect '<b>in' --html page.html; for name in '{markup}' '<b>in'; do python3 "$ROOT/tests/report.py" page.html "$name"; done"#));
}
