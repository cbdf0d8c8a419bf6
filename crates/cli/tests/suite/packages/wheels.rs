//! A wheel that is damaged anywhere is an error, even where nothing of it is shrunk.

use crate::fixtures::*;
use crate::harness::*;
use crate::libraries::*;

#[track_caller]
fn refused(wheel: &[u8], cause: &str) {
    let dir = Dir::with(wheel);
    dir.fails("kernpress shrink in -o out", cause);
    dir.fails("kernpress verify in", cause);
}

#[test]
fn a_repeated_name_is_an_error() {
    let library = bundle(&["gfx906"]);
    for twin in ["p/x", "p//x", "p/./x"] {
        refused(&wheel(&[("p/a", &library), ("p/x", b"one"), (twin, b"two")]), "more than one member named");
    }
}

#[test]
fn a_damaged_member_is_an_error() {
    let library = bundle(&["gfx906"]);
    let text = noise(1, 5000);
    let members = [("p/a", &library[..]), ("p/x", &text)];
    let good = wheel(&members);
    refused(&patched(&good, find(&good, &text).unwrap() + 4000, b"oops"), "p/x: damaged");
    let with_record = |members: &[(&str, &[u8])], listed: &[(&str, &[u8])]| {
        zip(&[members, &[(RECORD, record(listed).as_bytes())]].concat())
    };
    refused(
        &with_record(&[members[0], ("p/x", b"other")], &members),
        "p/x: damaged: it does not have the hash",
    );
    refused(&with_record(&members, &[("p/a", b"other")]), "p/a: damaged: it does not have the hash");
    refused(&with_record(&members[..1], &members), "p/x is in the RECORD, but not in the wheel");
}

#[test]
fn one_warning_stands_for_all_members_that_have_it() {
    let library = CUDA.library(&cubins(&[70]), "libcudart.so.11.0", "").read("in");
    let dir = Dir::with(&wheel(&[("p/a", &library), ("p/b", &library), ("p/c", &library)]));
    let (_, warnings) = dir.exits(0, "kernpress shrink in -o out --cuda 12.4");
    assert_has(&warnings, "p/a and 2 more: it was built with CUDA 11");
    assert_eq!(warnings.lines().count(), 1);
}

#[test]
fn what_a_newer_driver_would_save_is_summed_over_the_members() {
    let saving = |members: &[(&str, &[u8])]| {
        let report = Dir::with(&wheel(members)).json("kernpress shrink in -o out");
        let [note] = &report["notes"].as_array().unwrap()[..] else { panic!("{report}") };
        let amount = note.as_str().unwrap().strip_prefix("--cuda 12.4 would save about ").unwrap();
        amount.split_once(" kB").unwrap().0.parse::<f64>().unwrap()
    };
    let [one, two] = [&[70][..], &[70, 80]].map(|gpus| CUDA.library(&cubins(gpus), NO_SIGN, "").read("in"));
    let (a, b) = (("p/a", &one[..]), ("p/b", &two[..]));
    assert!((saving(&[a, b]) - saving(&[a]) - saving(&[b])).abs() < 0.15);
}
