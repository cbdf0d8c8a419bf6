//! What the report on a package says of many members at once.

use kernpress_fixtures::*;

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
