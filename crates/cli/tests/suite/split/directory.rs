//! The directory of parts: what may be in it before, and what `verify` finds in it after.

use super::*;

#[test]
fn the_wheels_of_a_release_share_one_index() {
    let dir = with_cuda_wheel("sm_80 sm_90");
    let (arm, amd) = ("p-1-py3-none-linux_aarch64.whl", "p-1-py3-none-win_amd64.whl");
    dir.write(arm, installable(&[("p/a.so", &cuda_library("sm_90 sm_121"))]));
    dir.write(amd, installable(&[("p/a.so", &sample())]));
    dir.run("kernpress split *.whl -o out");
    let labels = Vec::from_iter(variants(&dir).as_object().unwrap().keys().cloned()).join(" ");
    assert_eq!(labels, "gfx1030 gfx1100 gfx1200 gfx90a gfx942 sm121 sm80 sm90");
    for wheel in [WHEEL, arm, amd] {
        dir.run(&format!("kernpress verify out --against {wheel}"));
    }
    dir.run("cp -a out old");
    dir.fails(
        &format!("kernpress split {WHEEL} -o out --cuda 12.4"),
        "has the variant sm90 for other GPUs or another driver",
    );
    dir.run("diff -r out old; rm out/*.json");
    dir.fails(&format!("kernpress split {WHEEL} -o out"), "but not the index");
}

#[test]
fn a_second_split_replaces_all_of_the_first_or_nothing() {
    let dir = with_cuda_wheel("sm_80 sm_86 sm_90");
    split(&dir, "");
    dir.run(&format!("cp -a out old; kernpress split {WHEEL} -o out -j1; diff -r out old"));
    dir.fails(
        &format!("kernpress split {WHEEL} -o out --group A100,A10"),
        "any-sm80.whl is left from another split",
    );
    dir.fails(&format!("kernpress split {WHEEL} -o out --local-version"), "is left from another split");
    // Other builds of the release are no parts.
    dir.run(&format!("cp {WHEEL} {}; cp {WHEEL} out/p-1+cpu-py3-none-any.whl", part_path("null")));
    dir.run(&format!("rm {0}; mkdir {0}; cp -a out blocked", part_path("sm90")));
    dir.fails(&format!("kernpress split {WHEEL} -o out --cuda 12.4"), "not a regular file");
    dir.run(&format!("diff -r out blocked; rmdir {0}; cp old/*sm90.whl out", part_path("sm90")));
    dir.run(&format!("kernpress split {WHEEL} -o out --cuda 12.4; kernpress verify out --against {WHEEL}"));
    assert_eq!(variants(&dir)["sm80"]["nvidia"]["cuda_version_lower_bound"][0], "12.4");
}

#[test]
fn the_parts_may_go_beside_the_wheel_or_nowhere() {
    let dir = with_cuda_wheel("sm_80 sm_90");
    dir.run(&format!("kernpress split {WHEEL} --dry-run; kernpress split {WHEEL} --dry-run -o out"));
    assert_eq!(dir.names("."), [WHEEL]);
    dir.run(&format!("kernpress split {WHEEL} -o .; kernpress verify . --against {WHEEL}"));
    assert_eq!(dir.names(".").len(), 4);
    dir.fails(&format!("kernpress split {WHEEL} -o {WHEEL}"), "is not a directory");
}

#[test]
fn verify_sees_what_would_give_a_gpu_the_wrong_code() {
    let dir = with_cuda_wheel("sm_80 sm_86 sm_90");
    split(&dir, "");
    let [sm80, sm86, sm90] = ["sm80", "sm86", "sm90"].map(part_path);
    assert_has(
        &dir.run(&format!("kernpress verify {sm86} --against {WHEEL} --for L4; cp -a out good")),
        "of 1 part (sm86)",
    );
    dir.fails(&format!("kernpress verify {sm86} --against {WHEEL} --for A100"), "it has no part for sm_80");
    let other = installable(&[("p/a.so", &cuda_library("sm_80 sm_86 sm_90a"))]);
    dir.write(&format!("other/{WHEEL}"), other);
    dir.write(
        &format!("more/{WHEEL}"),
        installable(&[("p/a.so", &cuda_library("sm_80 sm_86 sm_90")), ("p/a.py", b"")]),
    );
    dir.run(&format!(
        "kernpress split {WHEEL} -o newer --cuda 12.4; kernpress split {WHEEL} -o local --local-version"
    ));
    dir.write(
        "mixed.json",
        String::from_utf8(dir.read("out/p-1-variants.json")).unwrap().replacen("12.0", "12.4", 1),
    );
    for (damage, cause) in [
        (format!("rm {sm86}"), "the part for sm86 is missing, so its GPUs would get the one for sm80"),
        (format!("cp {sm80} {sm90}"), "does not have the GPUs of the label sm90"),
        (format!("mv {sm90} {}", part_path("sm100")), "sm100 does not name GPUs"),
        ("sed -i s/90_real/100_real/ out/*.json".into(), "differs from the variant.json of the part sm90"),
        ("sed -i s/nvidia-variant/other/ out/*.json".into(), "differs from the variant.json"),
        (
            "cp newer/*sm80.whl out; cp mixed.json out/p-1-variants.json".into(),
            "sm80 and sm86 name different drivers",
        ),
        ("cp local/*sm90* out".into(), "every GPU would get the local version sm90"),
        (
            format!("kernpress split more/{WHEEL} -o out; cp {WHEEL} out"),
            "its p/a.py is missing, new, or not",
        ),
        ("rm out/*sm*".into(), "has no part of"),
        ("rm out/*.json".into(), "p-1-variants.json: No such file"),
        (format!("rm out/{WHEEL}"), "which pip and all other GPUs need"),
        (format!("kernpress shrink --in-place out/{WHEEL} --drop sm_90"), "sm_90 is missing"),
        (format!("kernpress split other/{WHEEL} -o out; cp {WHEEL} out"), "any-sm90.whl: p/a.so"),
    ] {
        dir.run(&format!("rm -r out; cp -a good out; {damage}"));
        dir.fails(&format!("kernpress verify out --against {WHEEL}"), cause);
    }
}
