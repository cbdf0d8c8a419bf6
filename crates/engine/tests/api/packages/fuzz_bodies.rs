//! What must hold of a package for any bytes. The seeded tests and the fuzzer share it.
//!
//! Random changes seldom get past a checksum. So the first byte of the fuzzer's data chooses a form, and the rest is
//! either the whole package, or only a part around which a package with true checksums is built.

use kernpress_engine::{
    Error, ExpandOptions, Gpu, InspectOptions, Minimize, ShrinkOptions, VerifyOptions, Work, expand, inspect,
    shrink, verify,
};
use kernpress_fixtures::*;
use std::num::NonZeroUsize;
use std::path::Path;

/// One fuzz target.
pub struct Target {
    /// Makes the package `in` from a form and the rest of the data.
    write: fn(&Dir, u8, &[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TAR: Target = Target { write: write_tar, seeds: tar_seeds };
pub const ZIP: Target = Target { write: write_zip, seeds: zip_seeds };
pub const DEB: Target = Target { write: write_deb, seeds: deb_seeds };
pub const RPM: Target = Target { write: write_rpm, seeds: rpm_seeds };
pub const IMAGE: Target = Target { write: write_image, seeds: image_seeds };

impl Target {
    /// Panics if the engine does wrong by the package. Returns whether the package was sound, and was made smaller.
    pub fn run(&self, data: &[u8]) -> bool {
        let Some((&form, rest)) = data.split_first() else { return false };
        let dir = Dir::new();
        (self.write)(&dir, form, rest);
        check(&dir)
    }
}

fn one_thread() -> Work {
    let mut work = Work::default();
    work.threads = Some(NonZeroUsize::MIN);
    work
}

fn check(dir: &Dir) -> bool {
    let input = dir.path("in");
    let mut options = InspectOptions::default();
    options.work = one_thread();
    if let Ok(inspection) = inspect(&input, &options)
        && input.is_file()
    {
        assert_eq!(inspection.rows.iter().map(|row| row.stored).sum::<u64>(), dir.len("in") as u64);
    }
    let mut options = VerifyOptions::default();
    options.work = one_thread();
    let is_sound = verify(&input, &options).is_ok();

    let mut options = ExpandOptions::default();
    options.work = one_thread();
    if let Err(error) = expand(&input, dir.path("expanded"), &options) {
        assert_names(&error, &input);
    }
    let choices = [(None, false), (Some("gfx1100"), false), (Some("gfx1100"), true)];
    let gains = choices.map(|(keep, delete_files)| check_shrink(dir, keep, delete_files, is_sound));
    is_sound && gains == [true; 3]
}

/// A shrink fails and leaves no file, or its result verifies against a sound input. Returns whether that has less code.
fn check_shrink(dir: &Dir, keep: Option<&str>, delete_files: bool, is_sound: bool) -> bool {
    let outputs = Dir::new();
    let (input, output) = (dir.path("in"), outputs.path("out"));
    let mut options = ShrinkOptions::default();
    options.rocm = Some("6.2".parse().unwrap());
    options.minimize = Minimize::Installed;
    options.keep = keep.map_or(Vec::new(), |gpus| Gpu::parse_list(gpus).unwrap());
    options.delete_files = delete_files;
    // Without `keep`, a signed package is left as it is.
    options.drop_signature = keep.is_some();
    options.work = one_thread();
    let report = match shrink(&input, &output, &options) {
        Ok(report) => report,
        Err(error) => {
            assert_names(&error, &input);
            assert!(!has_files(&outputs.path(".")), "{error}");
            return false;
        }
    };
    if is_sound {
        let mut against = VerifyOptions::default();
        against.against = Some(input);
        against.keep = options.keep;
        against.delete_files = delete_files;
        against.work = one_thread();
        if let Err(error) = verify(&output, &against) {
            panic!("keep {keep:?}, delete_files {delete_files}: {error}");
        }
    }
    report.device_bytes_after < report.device_bytes_before
}

fn has_files(path: &Path) -> bool {
    !path.is_dir() || path.read_dir().unwrap().any(|entry| has_files(&entry.unwrap().path()))
}

#[track_caller]
fn assert_names(error: &Error, input: &Path) {
    assert!(error.path().is_some_and(|path| path.starts_with(input)), "{error}");
}

/// A bundle that is small, so that most mutations meet the package around it.
fn small_bundle(gpus: [&str; 2]) -> Vec<u8> {
    let [first, second] = gpus.map(id);
    bundle_table(&[(&first, 192, 160), (&second, 352, 160)], TAR_BLOCK)
}

/// The files of a seed: one to prune, one to delete, a table to delete, and text.
fn with_files<T>(build: impl FnOnce(&[(&str, &[u8])]) -> T) -> T {
    build(&[
        ("lib/both.co", &small_bundle(["gfx906", "gfx1100"])),
        ("lib/other.co", &small_bundle(["gfx906", "gfx908"])),
        ("lib/table_gfx906.dat", b"table"),
        ("notes", b"text"),
    ])
}

/// The same files as a tar file, with links and a long name in each notation.
fn tar_with_every_kind_of_entry() -> Vec<u8> {
    let long = format!("lib/{}", "long/".repeat(25));
    let code = small_bundle(["gfx906", "gfx1100"]);
    let mut entries =
        vec![tar_entry(b'g', "global", "", b"15 comment=all\n"), tar_entry(b'5', "lib/", "", b"")];
    with_files(|files| entries.extend(files.iter().map(|(name, content)| tar_file(name, content))));
    entries.extend([
        tar_hard_link("lib/twin", "lib/both.co"),
        tar_symbolic_link("lib/link", "other.co"),
        pax_header(&[("path", &format!("{long}pax")), ("size", &code.len().to_string()), ("mtime", "1.5")]),
        tar_file("pax", &code),
        tar_entry(b'L', "././@LongLink", "", format!("{long}gnu\0").as_bytes()),
        tar_file("gnu", b"text"),
    ]);
    tar_of(&entries)
}

fn seed(form: u8, rest: &[u8]) -> Vec<u8> {
    [&[form], rest].concat()
}

fn repaired(tar: &[u8]) -> Vec<u8> {
    let mut tar = tar.to_vec();
    repair_tar_checksums(&mut tar);
    tar
}

/// Forms 0 to 4 are a tar file, which gets true checksums and each compression. Form 5 is the whole stream.
fn write_tar(dir: &Dir, form: u8, data: &[u8]) {
    match Compression::ALL.get(usize::from(form % 6)) {
        Some(compression) => dir.write("in", compression.compress(&repaired(data))),
        None => dir.write("in", data),
    }
}

fn tar_seeds() -> Vec<Vec<u8>> {
    let plain = tar_with_every_kind_of_entry();
    let mut seeds = Vec::from_iter((0..5).map(|form| seed(form, &plain)));
    seeds.extend(Compression::ALL[1..].iter().map(|compression| seed(5, &compression.compress(&plain))));
    // Conda's older form, and a package within a package.
    let info = with_files(conda_info);
    seeds.push(seed(0, &[&info[..info.len() - 2 * TAR_BLOCK], &with_files(tar)].concat()));
    seeds.push(seed(0, &tar(&[("inner.whl", &with_files(wheel)), ("inner.tar", &with_files(tar))])));
    seeds
}

fn write_zip(dir: &Dir, form: u8, data: &[u8]) {
    let package = with_files(|files| match form % 5 {
        0 => data.to_vec(),
        1 => deflated_zip(&[files, &[(RECORD, data)]].concat()),
        // The names of a wheel's members, one on each line.
        2 => {
            let names = String::from_utf8_lossy(&data[..data.len().min(u16::MAX as usize / 3)]);
            wheel(&Vec::from_iter(names.lines().zip(files.iter().map(|&(_, content)| content))))
        }
        3 => conda_of(&repaired(data), &tar(files)),
        _ => conda_of(&conda_info(&files[3..]), &repaired(data)),
    });
    dir.write("in", package);
}

fn zip_seeds() -> Vec<Vec<u8>> {
    with_files(|files| {
        let names = Vec::from_iter(files.iter().map(|&(name, _)| name)).join("\n");
        let mut seeds =
            Vec::from([zip, deflated_zip, wheel, deflated_wheel, conda].map(|build| seed(0, &build(files))));
        seeds.extend([
            seed(1, record(files).as_bytes()),
            seed(2, names.as_bytes()),
            seed(3, &conda_info(files)),
            seed(4, &tar_with_every_kind_of_entry()),
        ]);
        seeds
    })
}

fn control_tar(summed: &[(&str, &[u8])]) -> Vec<u8> {
    let sums = md5sums(summed);
    tar(&[
        ("./conffiles", b"/lib/table_gfx906.dat\n/notes\n"),
        ("./control", CONTROL.as_bytes()),
        ("./md5sums", sums.as_bytes()),
    ])
}

/// The form's remainder by three chooses the part, and its quotient the compression.
fn write_deb(dir: &Dir, form: u8, data: &[u8]) {
    let compression = Compression::ALL[usize::from(form / 3) % Compression::ALL.len()];
    let package = with_files(|files| match form % 3 {
        0 => data.to_vec(),
        1 => deb_of(&repaired(data), &tar(files), compression),
        _ => deb_of(&control_tar(&files[3..]), &repaired(data), compression),
    });
    dir.write("in", package);
}

fn deb_seeds() -> Vec<Vec<u8>> {
    with_files(|files| {
        // The first has no compression, and the others leave little but the `ar` headers to change.
        let mut seeds = Vec::from(Compression::ALL.map(|compression| seed(0, &deb(files, compression))));
        for compression in [0, 1] {
            seeds.push(seed(3 * compression + 1, &control_tar(files)));
            seeds.push(seed(3 * compression + 2, &tar_with_every_kind_of_entry()));
        }
        seeds
    })
}

/// The form's remainder by three chooses the part, and its quotient the kind of cpio archive and the compression.
fn write_rpm(dir: &Dir, form: u8, data: &[u8]) {
    let mut parts = rpm_parts(form);
    let package = match form % 3 {
        0 => data.to_vec(),
        1 => parts.with_main_header(data),
        _ => {
            parts.cpio = data.into();
            parts.build()
        }
    };
    dir.write("in", package);
}

fn rpm_parts(form: u8) -> RpmParts {
    let choice = usize::from(form / 3);
    let mut parts = with_files(|files| {
        let mut entries =
            Vec::from_iter(files.iter().map(|&(name, content)| (name, RpmFile::Regular(content))));
        entries.extend([
            ("lib/twin", RpmFile::HardLink("lib/both.co")),
            ("link", RpmFile::SymbolicLink("lib/other.co")),
            ("log", RpmFile::Ghost),
        ]);
        entries.sort_by_key(|&(name, _)| name);
        RpmParts::new(&entries, Cpio::ALL[choice % Cpio::ALL.len()])
    });
    parts.compression = Compression::ALL[choice % Compression::ALL.len()];
    parts
}

fn rpm_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for form in [0, 3, 6, 9, 12] {
        let parts = rpm_parts(form);
        seeds.extend([
            seed(form, &parts.build()),
            seed(form + 1, &parts.main_header()),
            seed(form + 2, &parts.cpio),
        ]);
    }
    seeds
}

/// The documents of an image that are not named by their digests.
const TOP_DOCUMENTS: [&str; 3] = ["index.json", "manifest.json", "repositories"];

/// The data is documents with a NUL between them: first those of [`TOP_DOCUMENTS`], and then the blobs.
///
/// Blobs are numbered from `a`. The first two are fixed layers, of which `b` is compressed. In a document, `@b` stands
/// for the hash of blob `b`, `#b` for its size, and `%b` for the hash of its plain content. A blob may name earlier ones.
/// An even form is a tarball, and an odd one a directory.
fn write_image(dir: &Dir, form: u8, data: &[u8]) {
    let layers = [with_files(|files| tar(&files[..1])), with_files(tar)];
    let mut layout = OciLayout::default();
    let mut placeholders = Vec::new();
    let mut add_blob =
        |placeholders: &mut Vec<(String, String)>, letter: char, stored: &[u8], plain: &[u8]| {
            layout.add_blob("", stored);
            let values = [('@', sha256(stored)), ('#', stored.len().to_string()), ('%', sha256(plain))];
            placeholders.extend(values.map(|(mark, value)| (format!("{mark}{letter}"), value)));
        };
    let fill = |placeholders: &[(String, String)], document: &[u8]| {
        let text = String::from_utf8_lossy(document).into_owned();
        placeholders.iter().fold(text, |text, (mark, value)| text.replace(mark, value)).into_bytes()
    };
    add_blob(&mut placeholders, 'a', &layers[0], &layers[0]);
    add_blob(&mut placeholders, 'b', &Compression::Gzip.compress(&layers[1]), &layers[1]);
    let documents = data.split(|&byte| byte == 0);
    for (letter, document) in ('c'..='z').zip(documents.clone().skip(TOP_DOCUMENTS.len())) {
        let blob = fill(&placeholders, document);
        add_blob(&mut placeholders, letter, &blob, &blob);
    }
    for (name, document) in TOP_DOCUMENTS.into_iter().zip(documents).filter(|(_, text)| !text.is_empty()) {
        layout.files.insert(name.into(), fill(&placeholders, document));
    }
    layout.files.insert("oci-layout".into(), br#"{"imageLayoutVersion":"1.0.0"}"#.into());
    if form.is_multiple_of(2) { dir.write("in", layout.tarball()) } else { layout.write(dir, "in") }
}

fn image_seeds() -> Vec<Vec<u8>> {
    let descriptor = |media_type: &str, blob: char| {
        format!(r#"{{"mediaType":"{media_type}","digest":"sha256:@{blob}","size":#{blob}}}"#)
    };
    let index =
        |descriptors: &[&str]| format!(r#"{{"schemaVersion":2,"manifests":[{}]}}"#, descriptors.join(","));
    let [plain, gzip] = [("", 'a'), ("+gzip", 'b')]
        .map(|(suffix, blob)| descriptor(&format!("application/vnd.oci.image.layer.v1.tar{suffix}"), blob));
    let (config, image) = (descriptor(OCI_CONFIG, 'c'), descriptor(OCI_MANIFEST, 'd'));
    let blobs = [
        r#"{"rootfs":{"type":"layers","diff_ids":["sha256:%a","sha256:%b"]}}"#.into(),
        format!(r#"{{"schemaVersion":2,"config":{config},"layers":[{plain},{gzip}]}}"#),
        index(&[&image]),
        // An attestation of a blob that never changes. A mutation can make it that of the image.
        format!(r#"{{"layers":[{}],"subject":{plain}}}"#, descriptor("application/vnd.in-toto+json", 'c')),
    ];
    let docker = format!(
        r#"[{{"Config":"blobs/sha256/@c","RepoTags":["demo:1"],"Layers":["blobs/sha256/@a","blobs/sha256/@b"],"LayerSources":{{"sha256:%b":{gzip}}}}}]"#
    );
    let tags = r#"{"demo":{"1":"@b"}}"#;
    let nested = index(&[&descriptor(OCI_INDEX, 'e'), &descriptor(OCI_MANIFEST, 'f')]);
    let documents =
        |top: [&str; 3], blob_count: usize| [top.join("\0"), blobs[..blob_count].join("\0")].join("\0");
    [
        (0, documents([&index(&[&image]), "", ""], 2)),
        (1, documents([&index(&[&image]), "", ""], 2)),
        (0, documents([&index(&[&image]), &docker, tags], 2)),
        (0, documents(["", &docker, tags], 1)),
        (0, documents([&nested, "", ""], 4)),
        (1, documents([&nested, "", ""], 4)),
    ]
    .map(|(form, text)| seed(form, text.as_bytes()))
    .into()
}
