//! How often a package is decompressed, and what happens when a stream's end changes the meaning of its start.

use kernpress_engine::{
    Gpu, InspectOptions, ShrinkOptions, ShrinkReport, VerifyOptions, inspect, shrink, verify,
};
use kernpress_fixtures::*;

/// Large enough that a look at a stream's start, and the manifests, count for little.
const DATA_LEN: usize = 12 << 20;

fn data() -> Vec<u8> {
    noise(1, 2000).repeat(DATA_LEN / 2000)
}

fn keeping(gpu: &str) -> ShrinkOptions {
    let mut options = ShrinkOptions::default();
    options.keep = Gpu::parse_list(gpu).unwrap();
    options
}

/// Every format, with a large file on each side of the library.
fn packages() -> Vec<(String, Vec<u8>)> {
    let (library, data) = (sample(), data());
    let (first, last) = data.split_at(DATA_LEN / 2);
    let files = [("a/first", first), ("a/libsample.so", &library), ("a/last", last)];
    let mut packages = vec![
        ("wheel".into(), deflated_wheel(&files)),
        ("deb".into(), deb(&files, Compression::Xz)),
        ("conda".into(), conda(&files)),
        ("layer".into(), OciLayout::new(&[&tar(&files)], Compression::Gzip).tarball()),
        (
            "compressed image".into(),
            Compression::Gzip.compress(&OciLayout::new(&[&tar(&files)], Compression::None).tarball()),
        ),
    ];
    for compression in [Compression::Gzip, Compression::Xz, Compression::Zstd] {
        packages.push((format!("tar{}", compression.suffix()), compression.compress(&tar(&files))));
    }
    packages
}

/// How many times the large files were decompressed. Any partial pass is an error.
#[track_caller]
fn passes(unpacked_bytes: u64) -> u64 {
    let passes = unpacked_bytes as f64 / DATA_LEN as f64;
    assert!(passes.fract() < 0.3, "{passes} passes");
    passes as u64
}

#[test]
fn shrink_reads_a_package_once_and_its_result_once() {
    for (format, package) in packages() {
        let dir = Dir::with(&package);
        let options = keeping("gfx90a");
        let report = shrink(dir.path("in"), dir.path("out"), &options).unwrap();
        assert_eq!(report.unchanged, None, "{format}");
        // A zip file's other members are copied as they are, and need no second look.
        let expected = if format == "wheel" { 1 } else { 2 };
        assert_eq!(passes(options.work.progress.unpacked_bytes()), expected, "{format}");

        let mut check = VerifyOptions::default();
        check.against = Some(dir.path("in"));
        check.keep = options.keep;
        assert_eq!(verify(dir.path("out"), &check).unwrap().containers, 2, "{format}");
        assert!(passes(check.work.progress.unpacked_bytes()) <= 2, "{format}");

        let options = InspectOptions::default();
        assert_eq!(inspect(dir.path("in"), &options).unwrap().files.len(), 1, "{format}");
        assert!(passes(options.work.progress.unpacked_bytes()) <= 1, "{format}");
    }
}

#[test]
fn dropping_a_gpu_takes_one_look_ahead() {
    let (library, data) = (sample(), data());
    let dir = Dir::with(&Compression::Zstd.compress(&tar(&[("data", &data), ("libsample.so", &library)])));
    let mut options = ShrinkOptions::default();
    options.drop = Gpu::parse_list("gfx90a").unwrap();
    shrink(dir.path("in"), dir.path("out"), &options).unwrap();
    assert_eq!(passes(options.work.progress.unpacked_bytes()), 3);
}

#[test]
fn a_wrong_gpu_is_refused_before_anything_takes_its_name() {
    let dir = Dir::new();
    dir.write("in.tgz", Compression::Gzip.compress(&tar(&[("libsample.so", &sample())])));
    dir.write("tree/libsample.so", sample());
    OciLayout::new(&[&tar(&[("libsample.so", &sample())])], Compression::Gzip).write(&dir, "image");
    let before = dir.run("find . -type f | sort | xargs cksum");
    for input in ["in.tgz", "tree", "image"] {
        let error = shrink(dir.path(input), dir.path(input), &keeping("gfx906")).unwrap_err();
        assert_has(&error.to_string(), "gfx906");
        assert_eq!(dir.run("find . -type f | sort | xargs cksum"), before, "{input}");
    }
}

#[test]
fn an_excluded_file_counts_for_the_gpus_to_keep() {
    let other = bundle(&["gfx906"]);
    let dir =
        Dir::with(&Compression::Gzip.compress(&tar(&[("libsample.so", &sample()), ("b.hipfb", &other)])));
    let mut options = keeping("gfx906,gfx90a");
    options.exclude = vec!["b.hipfb".parse().unwrap()];
    assert_eq!(shrink(dir.path("in"), dir.path("out"), &options).unwrap().unchanged, None);
}

/// Shrinks the tar file with these entries as a stream, and returns the report with the result's entries.
fn shrink_stream(entries: &[Vec<u8>], mut options: ShrinkOptions) -> (ShrinkReport, Dir) {
    let dir = Dir::with(&Compression::Gzip.compress(&tar_of(entries)));
    options.rocm = Some("6.2".parse().unwrap());
    let report = shrink(dir.path("in"), dir.path("out"), &options).unwrap();
    dir.run("mkdir new; tar xf out -C new");
    (report, dir)
}

#[test]
fn a_later_hard_link_can_exclude_a_file() {
    let entries = [tar_file("a.so", &sample()), tar_file("b.so", &sample()), tar_hard_link("c.so", "a.so")];
    let mut options = ShrinkOptions::default();
    options.exclude = vec!["c.so".parse().unwrap()];
    let (report, dir) = shrink_stream(&entries, options);
    assert!(dir.read("new/c.so") == sample() && dir.len("new/b.so") < sample().len());
    assert_eq!(report.files.len(), 1);
}

#[test]
fn an_unknown_manifest_at_the_end_protects_the_files_before_it() {
    let (report, dir) =
        shrink_stream(&[tar_file("a.so", &sample()), tar_file(".PKGINFO", b"")], Default::default());
    assert!(dir.read("out") == dir.read("in"));
    assert_eq!(report.warning_codes, ["not-opened"]);
}

#[test]
fn a_conda_manifest_at_the_end_is_updated() {
    let item = serde_json::json!({"_path": "a.so", "path_type": "hardlink", "sha256": sha256(&sample())});
    let paths = serde_json::json!({"paths": [item]}).to_string();
    let entries = [tar_file("a.so", &sample()), tar_file("info/paths.json", paths.as_bytes())];
    let (_, dir) = shrink_stream(&entries, Default::default());
    assert!(dir.len("new/a.so") < sample().len());
    assert_has(&dir.run("cat new/info/paths.json"), &sha256(&dir.read("new/a.so")));
}

#[test]
fn an_image_that_begins_with_another_file_is_still_an_image() {
    let dir = Dir::new();
    OciLayout::new(&[&tar(&[("libsample.so", &sample())])], Compression::Gzip).write(&dir, "image");
    // Docker's layers have the names of packages.
    dir.write(&format!("image/{}.tar", sha256(b"")), tar(&[("stray.so", &sample())]));
    dir.run("cd image; echo hello > README; tar czf ../in README *.tar blobs index.json oci-layout");
    let path = "layer-1/libsample.so";
    assert_eq!(inspect(dir.path("in"), &InspectOptions::default()).unwrap().files[0].path, *path);
    let options = keeping("gfx90a");
    assert_eq!(shrink(dir.path("in"), dir.path("out"), &options).unwrap().unchanged, None);
    let mut check = VerifyOptions::default();
    check.against = Some(dir.path("in"));
    assert_has(&verify(dir.path("out"), &check).unwrap_err().to_string(), "is missing");
    check.keep = options.keep;
    assert_eq!(verify(dir.path("out"), &check).unwrap().containers, 2);
}

#[test]
fn streams_are_compared_in_any_order_and_through_hard_links() {
    let (library, other) = (sample(), bundle(&["gfx906"]));
    let dir = Dir::new();
    let write =
        |name: &str, entries: &[Vec<u8>]| dir.write(name, Compression::Gzip.compress(&tar_of(entries)));
    write("linked", &[tar_file("a", &library), tar_hard_link("b", "a"), tar_file("c", &other)]);
    write("copied", &[tar_file("c", &other), tar_file("b", &library), tar_file("a", &library)]);
    write("differs", &[tar_file("a", &library), tar_file("b", &other), tar_file("c", &other)]);
    let compare = |new: &str, old: &str| {
        let mut options = VerifyOptions::default();
        options.against = Some(dir.path(old));
        verify(dir.path(new), &options)
    };
    for (new, old) in [("linked", "copied"), ("copied", "linked")] {
        compare(new, old).unwrap();
    }
    for (new, old) in [("linked", "differs"), ("differs", "linked")] {
        assert_has(&compare(new, old).unwrap_err().to_string(), "containers, but the original has");
    }
}

#[test]
fn a_later_entry_can_excuse_a_damaged_library() {
    let mut options = ShrinkOptions::default();
    options.exclude = vec!["h.so".parse().unwrap()];
    let damaged = tar_file("a.so", &sample()[..5000]);
    for last in [tar_hard_link("h.so", "a.so"), tar_file(".PKGINFO", b"")] {
        let (report, _) = shrink_stream(&[damaged.clone(), tar_file("data", &data()), last], options.clone());
        assert_eq!(report.skipped.len(), 1);
    }
}

#[test]
fn nothing_counts_from_an_inner_stream_that_proves_unreadable() {
    let dir = Dir::new();
    let whole =
        Compression::Gzip.compress(&tar(&[("libsample.so", &sample()), ("data", &noise(1, 3 << 20))]));
    dir.write("tree/cut.tgz", &whole[..whole.len() - 100]);
    dir.write("tree/b.hipfb", bundle(&["gfx906"]));
    let error = shrink(dir.path("tree"), dir.path("tree"), &keeping("gfx90a")).unwrap_err();
    assert_has(&error.to_string(), "gfx90a");
    let found = inspect(dir.path("tree"), &InspectOptions::default()).unwrap();
    assert_eq!((found.files.len(), found.skipped.len()), (1, 1));
}

#[test]
fn a_directory_whose_files_have_changed_gets_its_report() {
    let dir = Dir::new();
    dir.write("tree/libsample.so", sample());
    let stale = record(&[("b.hipfb", b"other")]);
    dir.write(
        "tree/p.whl",
        zip(&[("b.hipfb", &bundle(&["gfx906"])), ("p-1.dist-info/RECORD", stale.as_bytes())]),
    );
    let report = shrink(dir.path("tree"), dir.path("tree"), &keeping("gfx90a,gfx906")).unwrap();
    assert_eq!((report.files.len(), report.errors.len()), (1, 1));
}

#[test]
fn a_small_member_is_not_charged_for_its_neighbour() {
    for compression in [Compression::Gzip, Compression::Xz] {
        let alone = compression.compress(&tar(&[("a.so", &sample())])).len() as u64;
        let dir =
            Dir::with(&compression.compress(&tar(&[("a.so", &sample()), ("noise", &noise(1, 200_000))])));
        let stored = inspect(dir.path("in"), &InspectOptions::default()).unwrap().files[0].bytes;
        assert!(stored.abs_diff(alone) < alone / 20, "{stored} of {alone}");
    }
}
