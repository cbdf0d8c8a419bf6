//! A random package of each format is shrunk with random flags, and both are unpacked by the format's own tool. Only the
//! files in the report may differ, and each list must be true or be named.

use super::calls::*;
use kernpress_engine::{ErrorKind, Gpu, Level, ShrinkOptions, ShrinkReport};
use kernpress_fixtures::mutation::Random;
use kernpress_fixtures::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// `$KERNPRESS_ROUNDS` asks for more.
const ROUNDS: u64 = 6;
const DIRECTORIES: [&str; 4] = ["lib", "lib/gfx942", "lib/gfx1100", "lib/größe 1"];
/// The content of the files that a later one of the same name hides.
const OLDER: &[u8] = b"older";
const SUMS: &str = "lib/SHA256SUMS";
const INSTALLED_RECORD: &str = "lib/q-1.dist-info/RECORD";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Format {
    Directory,
    Tar,
    Zip,
    Wheel,
    Debian,
    Conda,
    Rpm,
    Image,
}

enum Member {
    File(Vec<u8>),
    HardLink(String),
    SymbolicLink(String),
}

type Tree = Vec<(String, Member)>;

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.below(choices.len())]
}

fn one_in(random: &mut Random, count: usize) -> bool {
    random.below(count) == 0
}

/// The regular files, under all of their names.
fn files(tree: &Tree) -> Vec<(&str, &[u8])> {
    let content = |name: &str| match tree.iter().find(|(own, _)| own == name) {
        Some((_, Member::File(content))) => Some(&content[..]),
        _ => None,
    };
    let file = |(name, member): &'_ (String, Member)| match member {
        Member::HardLink(target) => content(target),
        _ => content(name),
    };
    tree.iter().filter_map(|own| Some((own.0.as_str(), file(own)?))).collect()
}

fn random_tree(random: &mut Random) -> Tree {
    let mut tree = vec![("lib/first.hipfb".to_owned(), Member::File(bundle(&["gfx1100", "gfx942"])))];
    for number in 0..3 + random.below(8) {
        let gpu = pick(random, &["gfx942", "gfx1100"]);
        let own_bundle = bundle_of(&[(id(gpu), [code(gpu), noise(random.word(), 9)].concat())]);
        let regular = Vec::from_iter(tree.iter().filter(|(_, own)| matches!(own, Member::File(_))));
        let target = pick(random, &regular).0.clone();
        let (name, member) = match random.below(8) {
            0 => ("so".into(), Member::File(sample())),
            1 | 2 => ("hipfb".into(), Member::File(own_bundle)),
            3 => (format!("{gpu}.dat"), Member::File(noise(random.word(), 700))),
            4 => ("whl".into(), Member::File(deflated_wheel(&[("p/a.hipfb", &own_bundle)]))),
            5 if !target.ends_with(".whl") => {
                (pick(random, &["link", "gfx1100.dat"]).into(), Member::HardLink(target))
            }
            6 => (pick(random, &["link", "gfx1100.dat"]).into(), Member::SymbolicLink(format!("/{target}"))),
            _ => ("txt".into(), Member::File(sha256(&noise(random.word(), 9)).into_bytes())),
        };
        tree.push((format!("{}/n{number}.{name}", pick(random, &DIRECTORIES)), member));
    }
    let all = files(&tree);
    let rows = record(&Vec::from_iter(all.iter().map(|&(name, content)| (&name["lib/".len()..], content))));
    let some = all.iter().filter(|_| one_in(random, 4));
    let sums: String = some.map(|(name, content)| format!("{}  {name}\n", sha256(content))).collect();
    for (name, text) in
        [(INSTALLED_RECORD, rows), (SUMS, sums), ("lib/info/paths.json", "{\"a\": 1.10}".into())]
    {
        if !text.is_empty() && !one_in(random, 3) {
            tree.insert(random.below(tree.len() + 1), (name.into(), Member::File(text.into_bytes())));
        }
    }
    tree
}

fn random_options(random: &mut Random) -> ShrinkOptions {
    let mut options = if one_in(random, 3) { ShrinkOptions::default() } else { compressing() };
    match random.below(4) {
        0 => options.drop = Gpu::parse_list("gfx942").unwrap(),
        1 | 2 => options.keep = Gpu::parse_list("gfx1100").unwrap(),
        _ => {}
    }
    options.delete_files = options.keep.len() + options.drop.len() > 0 && !one_in(random, 3);
    if one_in(random, 4) {
        options.exclude = vec![format!("n{}.*", random.below(3)).parse().unwrap()];
    }
    options.level = Level::new(3).unwrap();
    on_threads(1 + random.below(3), if one_in(random, 2) { installed(options) } else { options })
}

fn tar_entries(tree: &Tree) -> Vec<Vec<u8>> {
    let entry = |(name, member): &(String, Member)| match member {
        Member::File(content) => tar_file(name, content),
        Member::HardLink(target) => tar_hard_link(name, target),
        Member::SymbolicLink(text) => tar_symbolic_link(name, text),
    };
    tree.iter().map(entry).collect()
}

/// Writes the package as `in`.
fn build(dir: &Dir, format: Format, tree: &Tree, random: &mut Random) {
    let mut entries = tar_entries(tree);
    dir.write("tree.tar", tar_of(&entries));
    dir.run("mkdir tree; tar xf tree.tar -C tree");
    let older =
        Vec::from_iter(tree.iter().filter(|_| one_in(random, 4)).map(|(name, _)| tar_file(name, OLDER)));
    let compression = pick(random, &[Compression::None, Compression::Gzip, Compression::Zstd]);
    match format {
        Format::Directory => drop(dir.run("mv tree in")),
        Format::Tar => dir.write("in", compression.compress(&tar_of(&[older, entries].concat()))),
        Format::Zip => {
            drop(dir.run("cd tree; zip -qry ../a.zip lib; cd ..; (echo stub; cat a.zip; echo end) >in"))
        }
        Format::Wheel => dir.write("in", deflated_wheel(&files(tree))),
        Format::Debian => {
            dir.write("tree/DEBIAN/control", CONTROL);
            dir.write("tree/DEBIAN/md5sums", md5sums(&files(tree)));
            dir.run(&format!("dpkg-deb -Z{} -b tree in", pick(random, &["gzip", "xz", "zstd", "none"])));
        }
        Format::Conda => dir.write("in", conda_of(&conda_info(&files(tree)), &tar_of(&entries))),
        Format::Rpm => {
            rpmbuild_tree(dir, &[], &[]);
            dir.run("mv in.rpm in");
        }
        Format::Image => {
            let top = entries.split_off(random.below(entries.len()));
            let layers = [older, entries, top].map(|entries| tar_of(&entries));
            // umoci reads no Zstandard.
            let compression = pick(random, &[Compression::None, Compression::Gzip]);
            OciLayout::new(&layers.each_ref().map(Vec::as_slice), compression).write(dir, "in");
        }
    }
}

/// Unpacks the package at `name`, and returns its files' contents and its links' texts.
fn unpack(dir: &Dir, format: Format, name: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    dir.run("rm -rf root bundle");
    match format {
        Format::Rpm => rpm_install(dir, name, "root"),
        _ => drop(dir.run(&match format {
            Format::Directory => format!("cp -a {name} root"),
            Format::Tar => format!("mkdir root; tar xf {name} -C root"),
            // unzip ends with 1 for the stub's sake.
            Format::Zip => format!("set +e; unzip -q {name} -d root; test $? = 1"),
            Format::Wheel => format!("python3 -m zipfile -e {name} root"),
            Format::Debian => {
                format!("dpkg-deb -x {name} root; dpkg-deb -I {name} md5sums | (cd root; md5sum -c)")
            }
            Format::Conda => format!("cp {name} p-1-0.conda; micromamba package extract p-1-0.conda root"),
            Format::Image | Format::Rpm => {
                format!("umoci unpack --rootless --image {name}:a bundle; mv bundle/rootfs root")
            }
        })),
    }
    let read = |name: &str| match std::fs::read_link(dir.path("root").join(name)) {
        Ok(text) => text.into_os_string().into_encoded_bytes(),
        Err(_) => dir.read(&format!("root/{name}")),
    };
    dir.run("cd root; find lib -not -type d").lines().map(|name| (name.into(), read(name))).collect()
}

/// The paths in the report of all that has changed, without their layers, and with their hard links.
fn reported(report: &ShrinkReport, format: Format, tree: &Tree) -> BTreeSet<PathBuf> {
    let packages = if format == Format::Image { Vec::from_iter(&report.files) } else { vec![report] };
    let files = packages.into_iter().flat_map(|own| &own.files).filter(|file| file.unchanged.is_none());
    let others = report.updated.iter().chain(report.deleted.iter().map(|file| &file.path));
    let others =
        others.map(|path| PathBuf::from_iter(path.iter().skip(usize::from(format == Format::Image))));
    let mut paths = BTreeSet::from_iter(files.map(|file| file.path.clone()).chain(others));
    let links = tree
        .iter()
        .filter_map(|(name, own)| if let Member::HardLink(to) = own { Some([name, to]) } else { None });
    // Each format has its own first name for a file. The first round reaches the file, and the second its other links.
    for names in links.clone().chain(links).filter(|_| !matches!(format, Format::Zip | Format::Wheel)) {
        if names.iter().any(|name| paths.contains(Path::new(name))) {
            paths.extend(names.map(PathBuf::from));
        }
    }
    paths
}

/// Returns whether anything has changed.
fn check(format: Format, seed: u64) -> bool {
    println!("{format:?}, seed {seed}");
    let (dir, random) = (Dir::new(), &mut Random::new(seed * 8 + format as u64 + 1));
    let (tree, options) = (random_tree(random), random_options(random));
    build(&dir, format, &tree, random);
    if let Err(error) = try_shrink(&dir, "in", "out", &options) {
        assert!(error.kind() == ErrorKind::Request && !dir.path("out").exists(), "{error}");
        return false;
    }
    dir.run("mv out first");
    let report = shrink_and_verify(&dir, "in", "out", &on_threads(2, options));
    dir.run("diff -r --no-dereference first out");

    let (old, new) = (unpack(&dir, format, "in"), unpack(&dir, format, "out"));
    let differing =
        BTreeSet::from_iter(old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)));
    let reported = reported(&report, format, &tree);
    assert_eq!(differing, reported.iter().filter(|name| old.contains_key(*name)).collect());
    assert!(new.values().all(|content| content != OLDER));

    let is_left =
        |(name, _): &(&str, &[u8])| old.contains_key(Path::new(name)) && new.contains_key(Path::new(name));
    if let Some(rows) = new.get(Path::new(INSTALLED_RECORD)) {
        let listed = files(&tree)
            .into_iter()
            .filter(is_left)
            .filter(|(name, _)| name.contains("/n") || name.contains("first"));
        let expected = record(&Vec::from_iter(
            listed.map(|(name, _)| (&name["lib/".len()..], &new[Path::new(name)][..])),
        ));
        assert_eq!(String::from_utf8_lossy(rows), expected);
    }
    if new.contains_key(Path::new(SUMS)) && !warnings(&report).contains(SUMS) {
        dir.run(&format!("cd root; sha256sum -c {SUMS}"));
    }
    !differing.is_empty()
}

#[test]
#[ignore = "needs the peers"]
fn only_the_reported_files_differ() {
    use Format::*;
    let rounds = std::env::var("KERNPRESS_ROUNDS").map_or(ROUNDS, |rounds| rounds.parse().unwrap());
    for format in [Directory, Tar, Zip, Wheel, Debian, Conda, Rpm, Image] {
        let changed = (0..rounds).filter(|&seed| check(format, seed)).count() as u64;
        assert!(changed >= rounds / 3, "only {changed} of {format:?} changed");
    }
}
