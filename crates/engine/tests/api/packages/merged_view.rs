//! Deleting in an image follows what its layers unpack to together. umoci is the judge.

use super::calls::*;
use kernpress_engine::ShrinkReport;
use kernpress_fixtures::*;
use serde_json::json;

fn other() -> Vec<u8> {
    bundle(&["gfx942"])
}

fn layout(layers: &[&[Vec<u8>]]) -> OciLayout {
    let kept = [tar_file("kept.hipfb", &bundle(&["gfx1100"]))];
    let layers = Vec::from_iter([&kept[..]].iter().chain(layers).map(|entries| tar_of(entries)));
    OciLayout::new(&Vec::from_iter(layers.iter().map(Vec::as_slice)), Compression::Gzip)
}

/// The files and links under `k` that the image has once the other GPUs' files are deleted.
#[track_caller]
fn left_of(layout: &OciLayout) -> (Vec<String>, ShrinkReport) {
    let dir = Dir::new();
    layout.write(&dir, "in");
    let report = shrink_and_verify(&dir, "in", "out", &deleting_all_but("gfx1100"));
    let names = dir.run("umoci unpack --rootless --image out:a new >&2; cd new/rootfs; mkdir -p k; find k -mindepth 1 -not -type d -printf '%P\\n' | sort");
    assert_eq!(dir.run("find new/rootfs -lname '[a-z]*' -xtype l"), "");
    (names.lines().map(String::from).collect(), report)
}

#[test]
#[ignore = "needs the peers"]
fn a_link_in_another_layer_keeps_its_file_or_goes_with_it() {
    let files = [tar_file("k/t_gfx942.dat", b"table"), tar_file("k/b.hipfb", &other())];
    for link in [
        tar_hard_link("k/t_gfx1100.dat", "k/t_gfx942.dat"),
        tar_symbolic_link("k/t_gfx1100.dat", "t_gfx942.dat"),
    ] {
        assert_eq!(left_of(&layout(&[&files, &[link]])).0, ["t_gfx1100.dat", "t_gfx942.dat"]);
    }
    let links = [tar_hard_link("k/c.hipfb", "k/b.hipfb"), tar_symbolic_link("k/d", "c.hipfb")];
    assert_eq!(left_of(&layout(&[&files, &links])).0, [""; 0]);
    // The wanted link leads through a link that comes later, and the file is written through one that came earlier.
    let layers: [&[Vec<u8>]; 3] = [
        &[
            tar_entry(b'5', "k/", "", b""),
            tar_symbolic_link("via", "k"),
            tar_symbolic_link("k/t_gfx1100.dat", "next"),
        ],
        &[tar_file("via/t_gfx942.dat", b"table")],
        &[tar_symbolic_link("k/next", "/via/t_gfx942.dat")],
    ];
    let dir = Dir::new();
    layout(&layers).write(&dir, "in");
    assert!(shrink(&dir, "in", "out", &deleting_all_but("gfx1100")).deleted.is_empty());
}

#[test]
#[ignore = "needs the peers"]
fn no_older_file_comes_back() {
    let (older, newer) = ([tar_file("k/a", b"older")], tar_file("k/a", &other()));
    for lower in [&older[..], &[tar_file("k/a/inside", b"older")]] {
        let (left, report) = left_of(&layout(&[lower, std::slice::from_ref(&newer)]));
        assert_eq!((left, report.deleted.len()), (vec!["a".into()], 0));
        assert!(report.warning_codes.contains(&"not-deleted-other-layer"));
    }
    for whiteout in ["k/.wh.a", ".wh.k", "k/.wh..wh..opq"] {
        let (left, report) =
            left_of(&layout(&[&older, &[tar_file(whiteout, b"")], std::slice::from_ref(&newer)]));
        assert_eq!((left.len(), report.deleted.len()), (0, 1), "{whiteout}");
    }
    let (left, report) =
        left_of(&layout(&[std::slice::from_ref(&newer), &[newer.clone(), tar_file("k/b", b"")]]));
    assert_eq!((left, report.deleted.len()), (vec!["b".into()], 2));
    let hidden = [tar_file("k/gfx942/notes.txt", b"older")];
    assert_eq!(
        left_of(&layout(&[
            &hidden,
            &[tar_file("k/gfx942/.wh..wh..opq", b""), tar_file("k/gfx942/b", &other())]
        ]))
        .0,
        [""; 0]
    );
}

#[test]
#[ignore = "needs the peers"]
fn a_layer_that_two_images_share_keeps_what_either_needs() {
    let files = [tar_file("k/t_gfx942.dat", b"table"), tar_file("k/b.hipfb", &other())];
    let mut both = layout(&[&files]);
    let longer = layout(&[&files, &[tar_hard_link("k/t_gfx1100.dat", "k/t_gfx942.dat")]]);
    let mut descriptor = longer.manifests()[0].clone();
    descriptor["annotations"] = json!({"org.opencontainers.image.ref.name": "b"});
    both.files.extend(longer.files.into_iter().filter(|(name, _)| name.starts_with("blobs")));
    both.add_to_index(descriptor);
    assert_eq!(left_of(&both).0, ["t_gfx942.dat"]);
}
