//! Kernels that are each a `.zst` file, as Blender installs them.

use crate::deploy::targets;
use kernpress_fixtures::*;

fn members() -> Vec<(&'static str, Vec<u8>)> {
    // More than a file's usual head is needed to decode the first block of this.
    let dense = bundle_of(&[(id("gfx90a"), noise(1, 300_000))]);
    [
        ("lib/a.fatbin.zst", dense),
        ("lib/b.hipfb.zst", packed(2, &bundle(&["gfx1100"]))),
        ("lib/c.co.zst", sample_code("gfx942")),
        ("lib/d.fatbin.zst", fatbin_for("sm_75 sm_86")),
        ("lib/e.ptx.zst", PTX_TEXT.into()),
        ("lib/notes.ptx.zst", b"no kernel".into()),
        ("lib/two.fatbin.zst", [fatbin_for("sm_75"), fatbin_for("sm_90")].concat()),
    ]
    .map(|(name, plain)| (name, zstd(&plain, 3)))
    .into()
}

#[test]
fn they_count_for_their_gpus_and_go_with_them() {
    let dir = Dir::new();
    let members = members();
    let members = Vec::from_iter(members.iter().map(|(name, content)| (*name, &content[..])));
    dir.write("in.whl", deflated_wheel(&members));
    dir.write("in.tar", tar(&members));
    members.iter().for_each(|(name, content)| dir.write(&format!("in/{name}"), content));
    for (name, out) in [("in", "out"), ("in.whl", "out.whl"), ("in.tar", "out.tar")] {
        assert_eq!(targets(&dir, name), "gfx90a gfx942 gfx1100 device code sm_75 sm_86 compute_80");
        let said = dir.run(&format!("kernpress shrink {name} -o {out} --rocm 6.2 --strip-debug 2>&1; diff -r {name} {out}; rm -r {out}"));
        assert_has(&said, "lib/notes.ptx.zst: not opened");
        assert_has(
            &dir.run(&format!("kernpress shrink {name} -o {out} --keep gfx942; rm -r {out}")),
            "--delete-files would save",
        );
        dir.run(&format!("kernpress shrink {name} -o {out} --for gfx1100,T4; kernpress verify {out} --against {name} --for gfx1100,T4"));
        assert_eq!(targets(&dir, out), "gfx1100 device code sm_75 sm_86");
    }
    assert_eq!(dir.names("out/lib"), ["b.hipfb.zst", "d.fatbin.zst", "notes.ptx.zst", "two.fatbin.zst"]);
    assert_has(
        &dir.run("kernpress inspect in --savings --verbose --exclude 'notes*'"),
        "--drop gfx90a --delete-files",
    );
    dir.run("kernpress extract in/lib/c.co.zst -o code; zstd -dc in/lib/c.co.zst | cmp - code/*");
    dir.run("kernpress pack in/lib/c.co.zst -o a.kpa; kernpress extract a.kpa -o back; cmp back/c.co.zst in/lib/c.co.zst");
}

#[test]
fn one_that_is_cut_short_is_an_error() {
    let (_, whole) = &members()[0];
    Dir::with(&whole[..whole.len() - 9]).fails("kernpress verify in", "in: damaged: zstd:");
}
