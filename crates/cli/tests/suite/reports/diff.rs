//! `diff`.

use kernpress_fixtures::*;

const MARKUP: &str = "a|b`<img src=x>**@all**";

/// A directory with the wheels `old` and `new`. The second has a GPU and a file more, and another version in its names.
fn releases() -> Dir {
    let dir = Dir::with(&sample());
    dir.run("kernpress shrink in -o pruned --drop gfx942 --rocm 6.0");
    let data = noise(1, 5000);
    dir.write(
        "old",
        wheel(&[("p/libk-0a1b2c3d.so.1", &dir.read("pruned")), ("p/same", &data), ("p/gone", &data[..900])]),
    );
    dir.write("new", wheel(&[("p/libk-ffee0011.so.2", &sample()), ("p/same", &data), (MARKUP, &data)]));
    dir
}

#[test]
fn growth_is_listed_by_file_gpu_and_template_with_the_largest_first() {
    let dir = releases();
    let difference = dir.json("kernpress diff old new");
    let names = |list: &str| {
        Vec::from_iter(
            difference[list].as_array().unwrap().iter().map(|change| change["name"].as_str().unwrap()),
        )
    };
    let mut files = names("files");
    files.retain(|name| !name.ends_with("RECORD"));
    assert_eq!(files, ["p/libk-ffee0011.so.2", MARKUP, "p/gone"]);
    assert!(difference["files"][0]["bytes_before"].as_u64().unwrap() > 0);
    assert_eq!(names("gpus").into_iter().find(|name| name.starts_with("gfx")), Some("gfx942"));
    assert_eq!(names("templates"), ["blur", "power"]);
    assert_eq!([&difference["bytes_before"], &difference["bytes_after"]], [dir.len("old"), dir.len("new")]);
    assert_eq!(dir.run("kernpress diff in in"), "in: 244.0 kB -> 244.0 kB (+0 bytes, +0.0%)\n");
    dir.fails("kernpress diff old absent", "absent: No such file");
}

#[test]
fn a_budget_fails_only_past_its_bound() {
    let dir = Dir::new();
    dir.write("old/a", [0; 1000]);
    dir.write("new/a", [0; 1050]);
    for (budget, code) in
        [("50", 0), ("49", 1), ("5%", 0), ("'4.9 %'", 1), ("1kB", 0), ("0", 1), ("NaN%", 2), ("x", 2)]
    {
        dir.exits(code, &format!("kernpress diff old new --max-growth {budget}"));
    }
    dir.run("kernpress diff new old --max-growth 0");
    let (printed, error) = dir.exits(1, "kernpress diff old new --max-growth 20 --markdown");
    assert_has(&printed, "**Over budget:**");
    assert_has(&error, "grew by 50 bytes, which is 30 bytes more");
}

#[test]
#[ignore = "needs the peers"]
fn names_stay_text_in_markdown_and_on_the_page() {
    let dir = releases();
    let rendered = dir.run("kernpress diff old new --markdown | cmark-gfm --unsafe -e table");
    assert_has(&rendered, "<td><code>a|b`&lt;img src=x&gt;**@all**</code></td>");
    dir.run("kernpress diff old new --html page.html");
    dir.run(&format!(r#"python3 "$ROOT/tests/report.py" page.html '{MARKUP}' '--drop gfx1100'"#));
}
