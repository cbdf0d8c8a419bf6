//! What the program prints about a package and its members.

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

#[test]
#[ignore = "needs the peers"]
fn a_stream_that_would_grow_is_left() {
    let bits = Vec::from_iter(noise(1, 60_000).iter().map(|byte| byte & 1));
    let dir = Dir::new();
    dir.write("a.fatbin", fatbin(&[entry_of(CUBIN, 80, 0, &bits, 0)]));
    dir.run("tar cJf in a.fatbin");
    let report = dir.json("kernpress shrink --cuda 12.0 in -o out");
    assert_has(report["unchanged"].as_str().unwrap(), "the download would not get smaller");
    assert_eq!(report["files"][0]["bytes_after"], dir.len("a.fatbin"));
    assert_eq!(dir.read("out"), dir.read("in"));
    let (printed, warnings) = dir.exits(0, "kernpress shrink --cuda 12.0 in -o out --minimize installed");
    assert_has(&printed, "installed: 60.1 kB ->");
    assert_has(&warnings, "the package grew");
}

#[test]
#[ignore = "needs the peers"]
fn packages_within_packages_are_opened_to_a_depth() {
    let dir = Dir::new();
    dir.write("0.whl", wheel(&[("p/a.so", &sample())]));
    dir.run(
        "tar czf 1.tgz 0.whl; zip -q 2.zip 1.tgz; tar cf 3.tar 2.zip; tar cf 4.tar 3.tar; tar cf 5.tar 4.tar",
    );
    let printed =
        dir.run("kernpress shrink --rocm 6.2 4.tar -o out --verbose; kernpress verify out --against 4.tar");
    assert_has(&printed, "\n          p/a.so: 244.0 kB ->");
    dir.run("mkdir site; cd site; tar xf ../out; tar xf 3.tar; unzip -q 2.zip; tar xf 1.tgz; kernpress verify 0.whl --against ../0.whl");
    assert!(dir.len("site/0.whl") < 100_000);
    let report = dir.json("kernpress inspect 4.tar");
    assert!(report["files"][0]["bytes"].as_u64().unwrap() < dir.len("2.zip") as u64);
    assert_has(
        &dir.exits(0, "kernpress shrink --rocm 6.2 5.tar -o out; cmp 5.tar out").1,
        "0.whl: not opened, as it is a package within too many",
    );
}
