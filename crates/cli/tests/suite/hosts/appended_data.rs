//! Files with unknown bytes appended, which their own code may read at a fixed or an aligned offset.

use kernpress_fixtures::*;

/// Appends noise to `name` at a multiple of `alignment`, and returns that noise.
fn append(dir: &Dir, name: &str, alignment: usize) -> Vec<u8> {
    let (mut file, weights) = (dir.read(name), noise(1, 50_000));
    file.resize(file.len().next_multiple_of(alignment), 0);
    dir.write(name, [file, weights.clone()].concat());
    weights
}

/// About 1.3 MB for sm_90, in each of two fatbins.
fn library() -> Dir {
    CUDA.library(&cubins(&[&[80][..], &[90; 40]].concat()), NO_SIGN, "")
}

#[test]
fn only_a_flag_that_asks_for_a_change_moves_them() {
    let dir = library();
    dir.run("cc -c lib.s -o in.o");
    append(&dir, "in", 1);
    append(&dir, "in.o", 1);
    dir.run("ar rc in.a in.o; mkdir tree; cp in tree");
    for name in ["in", "in.o", "in.a", "tree"] {
        for flags in ["", "--cuda 12.4 --best --strip-debug --keep 8.0,9.0"] {
            let printed =
                dir.run(&format!("rm -rf out; kernpress shrink {name} -o out {flags}; diff -r {name} out"));
            assert_has(&printed, "it has unknown bytes appended");
        }
        let script = format!(
            "rm -rf out; kernpress shrink {name} -o out --keep 8.0; kernpress verify out --against {name} --keep 8.0"
        );
        assert_has(&dir.exits(0, &script).1, "50.0 kB of unknown appended data moved");
    }
}

#[test]
fn they_stay_last_and_keep_their_alignment() {
    for alignment in [16 << 10, 1 << 20] {
        let dir = library();
        let weights = append(&dir, "in", alignment);
        dir.run("kernpress shrink in -o small --keep 8.0 --cuda 12.4; kernpress expand small -o plain");
        assert!(dir.len("small") < dir.len("in"));
        for name in ["small", "plain"] {
            assert!(
                dir.read(name).ends_with(&weights)
                    && (dir.len(name) - weights.len()).is_multiple_of(alignment)
            );
        }
    }
}

#[test]
fn verify_sees_them_changed_or_shifted() {
    let dir = library();
    let weights = append(&dir, "in", 4096);
    let good = dir.read("in");
    let (own, _) = good.split_at(good.len() - weights.len());
    for bad in [patched(&good, good.len() - 9, b"oops"), [own, &[0; 4096], &weights].concat(), own.to_vec()] {
        dir.write("bad", bad);
        dir.fails("kernpress verify bad --against in", "the bytes appended to it");
    }
}

#[test]
fn zeros_at_the_end_are_only_padding() {
    let dir = library();
    dir.run("truncate -s +5000 in; kernpress shrink in -o out");
    assert!(dir.len("out") < dir.len("in") / 2);
}
