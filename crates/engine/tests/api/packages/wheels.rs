//! A wheel that is damaged anywhere is an error, even where nothing of it is shrunk.

use crate::harness::*;
use kernpress_engine::{shrink, verify};
use kernpress_fixtures::*;

#[track_caller]
fn refused(wheel: &[u8], cause: &str) {
    let dir = Dir::with(wheel);
    assert_fails(&dir, cause, || shrink(dir.path("in"), dir.path("out"), &Default::default()));
    assert_fails(&dir, cause, || verify(dir.path("in"), &Default::default()));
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
