//! The rows of `inspect --savings`, beside what `shrink` then writes. Each input is so large that the rows are estimates.

use kernpress_engine::{
    ErrorKind, Gpu, InspectOptions, Level, Result, ShrinkOptions, ShrinkReport, inspect, shrink,
};
use kernpress_fixtures::*;

const TOLERANCE: f64 = 0.03;
/// Three of these in two containers are more than `inspect` would shrink for each row.
const IMAGE_LEN: usize = 400_000;

/// Bytes that repeat beyond the reach of deflate, and within that of LZ4.
fn code(seed: u64) -> Vec<u8> {
    let parts = (0..).flat_map(|part| noise(1000 * seed + part + 1, 33_000).repeat(3));
    parts.take(IMAGE_LEN).collect()
}

/// Words at random, on which each codec and each level does differently.
fn text(seed: u64, len: usize) -> Vec<u8> {
    let letters = Vec::from_iter(noise(7, 2048).iter().map(|byte| b'a' + byte % 26));
    let word = |byte: u8| &letters[8 * usize::from(byte)..][..3 + usize::from(byte % 6)];
    noise(seed, len).into_iter().flat_map(word).copied().take(len).collect()
}

fn three_cubins(seed: u64, content: fn(u64) -> Vec<u8>) -> Vec<u8> {
    fatbin(&[75, 80, 90].map(|sm| entry_of(CUBIN, sm, 0, &content(seed + u64::from(sm)), 0)))
}

/// A library with two different fatbins, at the labels `c0` and `c1`.
fn library_of(content: fn(u64) -> Vec<u8>, soname: &str, more: &str) -> Vec<u8> {
    let [first, second] = [0, 100].map(|seed| three_cubins(seed, content));
    let library = CUDA.library(&first, soname, more).read("in");
    patched(&library, section_offset(&library, ".nv_fatbin") + first.len(), &second)
}

fn library() -> Vec<u8> {
    library_of(code, NO_SIGN, "")
}

fn options(flags: &str) -> ShrinkOptions {
    let mut options = ShrinkOptions::default();
    let mut words = flags.split_whitespace();
    while let Some(flag) = words.next() {
        let mut value = || words.next().unwrap();
        match flag {
            "--best" => options.level = Level::BEST,
            "--strip-debug" => options.strip_debug = true,
            "--trim" => options.trim = true,
            "--delete-files" => options.delete_files = true,
            "--drop-signature" => options.drop_signature = true,
            "--wrap-code-objects" => options.wrap_code_objects = true,
            "--keep" => options.keep.extend(Gpu::parse_list(value()).unwrap()),
            "--drop" => options.drop.extend(Gpu::parse_list(value()).unwrap()),
            "--exclude" => options.exclude.push(value().parse().unwrap()),
            "--level" => options.level = Level::new(value().parse().unwrap()).unwrap(),
            "--minimize" => options.minimize = value().parse().unwrap(),
            "--ptx" => options.ptx = value().parse().unwrap(),
            "--rocm" => options.rocm = Some(value().parse().unwrap()),
            "--cuda" => options.cuda = Some(value().parse().unwrap()),
            _ => panic!("{flag}"),
        }
    }
    options
}

fn dry_run(dir: &Dir, flags: &str) -> Result<ShrinkReport> {
    let mut options = options(flags);
    options.dry_run = true;
    shrink(dir.path("in"), dir.path("in"), &options)
}

fn savings_with(flags: &str) -> InspectOptions {
    let mut inspect = InspectOptions::default();
    (inspect.savings, inspect.shrink) = (true, options(flags));
    inspect
}

/// Checks each row for `in` against a shrink with the `given` flags and its own. Returns the rows' flags, in order.
#[track_caller]
fn checked_rows(dir: &Dir, given: &str) -> Vec<String> {
    let mut rows = Vec::new();
    let mut faults = Vec::new();
    for row in inspect(dir.path("in"), &savings_with(given)).unwrap().savings.unwrap() {
        let flags = row.flags.join(" ");
        let report = dry_run(dir, &format!("{given} {flags}")).expect(&flags);
        assert!(row.estimated);
        assert_eq!(row.verdicts, report.verdicts, "{flags}");
        assert_eq!(row.installed_bytes_after.is_some(), report.installed_bytes_after.is_some());
        let installed = row.installed_bytes_after.zip(report.installed_bytes_after);
        for (estimate, real) in [(row.bytes_after, report.bytes_after)].into_iter().chain(installed) {
            if (estimate as f64 / real as f64 - 1.0).abs() > TOLERANCE {
                faults.push(format!("{given} {flags}: {estimate} in place of {real}"));
            }
        }
        rows.push(flags);
    }
    assert!(faults.is_empty(), "{faults:#?}");
    rows.sort();
    rows
}

/// Checks that both commands refuse the `flags` for the same `cause`.
#[track_caller]
fn assert_refused(dir: &Dir, flags: &str, cause: &str) {
    for error in
        [dry_run(dir, flags).unwrap_err(), inspect(dir.path("in"), &savings_with(flags)).unwrap_err()]
    {
        assert_eq!(error.kind(), ErrorKind::Request);
        assert_has(&error.to_string(), cause);
    }
}

#[test]
fn a_signed_wheel_or_jar() {
    let library = library();
    let wheel = deflated_wheel(&[("p/a.so", &library), ("p-1.dist-info/RECORD.jws", b"{}")]);
    let jar = deflated_zip(&[("a.so", &library), ("META-INF/KEY.SF", b"x"), ("META-INF/KEY.RSA", b"x")]);
    for package in [wheel, jar] {
        let dir = Dir::with(&package);
        let rows = checked_rows(&dir, "");
        assert!(
            rows.len() > 3 && rows[1..].iter().all(|flags| flags.starts_with("--drop-signature")),
            "{rows:?}"
        );
        assert_refused(&dir, "--keep sm_80", "it is signed");
        assert_eq!(checked_rows(&dir, "--keep sm_80 --drop-signature"), ["", "--cuda 12.4"]);
    }
}

#[test]
fn a_manifest_that_cannot_be_updated() {
    let library = library();
    let members: [(&str, &[u8]); 2] = [("lib/a.so", &library), (".PKGINFO", b"x")];
    // In a stream, the manifest shows only after the library has gone by.
    for package in [deflated_zip(&members), Compression::Gzip.compress(&tar(&members))] {
        let dir = Dir::with(&package);
        assert_eq!(checked_rows(&dir, ""), [""]);
        assert_refused(&dir, "--drop sm_75", "manifest cannot be updated");
    }
}

#[test]
fn appended_bytes() {
    let dir = Dir::with(&[&library()[..], b"appended"].concat());
    assert_eq!(checked_rows(&dir, ""), ["", "--drop sm_75", "--drop sm_80", "--drop sm_90"]);
}

#[test]
fn pinned_containers() {
    // What a container before the pinned one saves turns into zeros, which only a package gains from.
    for pinned in ["c0", "c1"] {
        let library = library_of(code, NO_SIGN, &format!(".data\n.quad {pinned}"));
        for input in [deflated_wheel(&[("p/a.so", &library)]), library] {
            assert!(checked_rows(&Dir::with(&input), "").contains(&"--drop sm_75".into()));
        }
    }
    let dir = Dir::with(&library_of(code, NO_SIGN, ".data\n.quad c0, c1"));
    assert_eq!(checked_rows(&dir, ""), [""]);
    assert_refused(&dir, "--keep sm_80", "cannot be pruned");
}

#[test]
fn code_in_data_sections() {
    let dir = Dir::with(&library_with_data(&[three_cubins(0, code), three_cubins(100, code)].concat()));
    assert_eq!(checked_rows(&dir, ""), [""]);
    assert_refused(&dir, "--keep sm_80", "all of it is in data sections");
}

#[test]
fn gpus_that_the_input_lacks() {
    let dir = Dir::with(&library());
    assert_refused(&dir, "--keep sm_70", "sm_70");
    assert_refused(&dir, "--drop sm_75,sm_80,sm_90", "every GPU");
}

#[test]
fn a_toolkit_that_is_newer_than_the_flag() {
    let dir = Dir::new();
    dir.write("in/a.so", library_of(code, "libcudart.so.13", ""));
    assert!(checked_rows(&dir, "--cuda 12.0").contains(&"--cuda 12.4".into()));
}

#[test]
fn a_flag_that_makes_the_file_larger() {
    let plain = bundle_of(&[(id("gfx942"), text(1, 1_500_000)), (id("gfx1100"), text(2, 1_500_000))]);
    let dir = Dir::with(&packed(2, &plain));
    assert!(checked_rows(&dir, "--rocm 6.1").contains(&"--rocm 6.2".into()));
    assert_eq!(checked_rows(&dir, "--keep gfx942 --level 3"), ["", "--best"]);
}

#[test]
fn loose_fatbins_and_excluded_files() {
    let dir = Dir::new();
    dir.write("in/a.fatbin", three_cubins(200, code));
    dir.write("in/b.so", library());
    dir.write("in/c.whl", wheel(&[("p/c.so", &library())]));
    assert!(checked_rows(&dir, "").contains(&"--cuda 12.4".into()));
    checked_rows(&dir, "--exclude b.so --exclude *.whl");
}

#[test]
fn deleted_files_and_those_that_a_link_keeps() {
    let dir = Dir::new();
    for (seed, sm) in [(1, 75), (2, 80), (3, 90)] {
        for name in ["a", "b"] {
            dir.write(&format!("in/{name}_{sm}.fatbin"), fatbin(&[entry_of(CUBIN, sm, 0, &code(seed), 0)]));
        }
    }
    dir.write("in/c.ptx", [PTX_TEXT.replace("sm_80", "sm_120").as_bytes(), &text(4, IMAGE_LEN)].concat());
    dir.run("ln -s a_75.fatbin in/a_sm_90.fatbin");
    assert!(checked_rows(&dir, "").contains(&"--drop sm_75 --delete-files".into()));
    assert!(checked_rows(&dir, "--keep sm_90").contains(&"--delete-files".into()));
}

#[test]
fn a_placeholder_in_the_code() {
    let placeholder = "/opt/placeholder_placeholder";
    let library = library();
    let dir = Dir::new();
    dir.write(
        "tree/lib/a.so",
        patched(&library, section_offset(&library, ".nv_fatbin") + 1000, placeholder.as_bytes()),
    );
    let [package, _] = pack_for_conda(&dir, Some(placeholder));
    dir.write("in", dir.read(package));
    assert_eq!(checked_rows(&dir, "--minimize installed"), [""]);
    assert_refused(&dir, "--keep sm_80", "placeholder");
}

#[test]
fn a_download_that_would_grow() {
    let library = library_of(|seed| text(seed, IMAGE_LEN), NO_SIGN, "");
    let members: [(&str, &[u8]); 1] = [("p/a.so", &library)];
    for package in [deflated_wheel(&members), Compression::Xz.compress(&tar(&members))] {
        let dir = Dir::with(&package);
        assert!(dry_run(&dir, "").unwrap().unchanged.is_some());
        checked_rows(&dir, "");
        checked_rows(&dir, "--minimize installed --keep sm_80,sm_90");
    }
}

#[test]
fn a_stale_manifest() {
    let library = library();
    let listed = [("a.so", &library[..]), ("text", b"old")];
    let files = [listed[0], ("text", b"new")];
    let (record, sums) = (record(&listed), md5sums(&listed));
    let wheel = zip(&[files[0], files[1], ("p-1.dist-info/RECORD", record.as_bytes())]);
    let deb = deb_of(&tar(&[("md5sums", sums.as_bytes())]), &tar(&files), Compression::Zstd);
    for package in [wheel, deb] {
        let dir = Dir::with(&package);
        assert!(dry_run(&dir, "").is_err() && checked_rows(&dir, "").is_empty());
    }
}

#[test]
fn a_damaged_file() {
    let library = library();
    let package = zip(&[("a.so", &library), ("cut.so", &library[..5000])]);
    let dir = Dir::with(&package);
    assert!(dry_run(&dir, "").is_err() && checked_rows(&dir, "").is_empty());
    // A directory goes on without the package.
    let dir = Dir::new();
    dir.write("in/a.zip", package);
    dir.write("in/b.so", library);
    assert!(checked_rows(&dir, "").len() > 3);
}

/// Two GPUs with much in common, further apart than the windows of the fixtures' codecs, beside other files.
fn files() -> Vec<(&'static str, Vec<u8>)> {
    let shared = text(1, 1_350_000);
    let entry = |gpu, seed| {
        let own = text(seed, 150_000);
        let parts = shared.chunks(9000).zip(own.chunks(1000));
        (id(gpu), parts.flat_map(|(shared, own)| [shared, own].concat()).collect())
    };
    let dir = Dir::new();
    HIP.source(&dir, &bundle_of(&[entry("gfx942", 2), entry("gfx1100", 3)]), 1, ".ident \"roc-7.0\"");
    dir.run("cc -shared lib.s -o in");
    vec![
        ("lib/first.txt", text(4, 1_000_000)),
        ("lib/a.so", dir.read("in")),
        ("lib/last.txt", text(5, 500_000)),
    ]
}

#[test]
fn every_format() {
    let files = files();
    let files = Vec::from_iter(files.iter().map(|(name, content)| (*name, &content[..])));
    let plain = tar(&files);
    let mut packages = Vec::from_iter(Compression::ALL.map(|own| (own.suffix(), own.compress(&plain))));
    packages.extend([
        ("wheel", deflated_wheel(&files)),
        ("deb", deb(&files, Compression::Xz)),
        ("conda", conda(&files)),
        ("image", OciLayout::new(&[&plain], Compression::Gzip).tarball()),
        ("gzip in a zip file", zip(&[("a.tar.gz", &Compression::Gzip.compress(&plain))])),
        ("wheel in a tar file", tar(&[("a.whl", &deflated_wheel(&files))])),
    ]);
    let has_passed = |package: &[u8]| {
        std::panic::catch_unwind(|| checked_rows(&Dir::with(package), "").len() > 2).unwrap_or(false)
    };
    let failed =
        Vec::from_iter(packages.iter().filter(|(_, package)| !has_passed(package)).map(|(name, _)| name));
    assert!(failed.is_empty(), "{failed:?}");
}
