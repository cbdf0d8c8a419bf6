//! LLVM's OffloadBinary, from OpenMP and from clang's new driver.

use super::verdicts::with_status;
use crate::deploy::targets;
use kernpress_fixtures::*;

const OPENMP: &str = "clang-22 -O2 -fPIC -fopenmp -nogpulib";

/// The architectures that LLVM lists in a file.
fn listed(dir: &Dir, name: &str) -> String {
    let script =
        format!("llvm-objdump-22 --offloading {name} | awk '$1 == \"arch\" {{ print $2 }}' | sort | xargs");
    dir.run(&script).trim().into()
}

/// Writes `NAME.o`, with one loop for these GPUs.
fn compile(dir: &Dir, name: &str, gpus: &str) {
    let source = format!(
        "void {name}(int n, float *p) {{\n#pragma omp target map(p[:n])\nfor (int i = 0; i < n; i++) p[i] *= 2; }}\n"
    );
    dir.write(&format!("{name}.c"), source);
    dir.run(&format!("{OPENMP} --offload-arch={gpus} -c {name}.c"));
}

#[test]
#[ignore = "needs the peers"]
fn files_and_objects_are_listed_extracted_and_pruned_but_not_compressed() {
    let dir = Dir::new();
    dir.write("code.o", code("a"));
    dir.write("code.s", PTX_TEXT);
    dir.run(
        "image() { echo --image=file=$1,triple=$2,arch=$3; }
         llvm-offload-binary-22 -o in $(image code.o amdgcn-amd-amdhsa gfx90a) \
           $(image code.o nvptx64-nvidia-cuda sm_80) $(image code.s nvptx64-nvidia-cuda sm_80)
         echo 'int x;' | clang-22 -xc - -c -Xclang -fembed-offload-object=in -o in.o",
    );
    for name in ["in", "in.o"] {
        assert_has(
            &dir.run(&format!("kernpress shrink {name} -o out; cmp {name} out")),
            "runtime refuses compressed",
        );
        dir.run(&format!("rm -rf x; kernpress extract {name} -o x --gpu gfx90a; cmp x/* code.o"));
        dir.run(&format!(
            "kernpress shrink {name} -o out --keep sm_90; kernpress verify out --against {name} --keep sm_90"
        ));
        assert_eq!(targets(&dir, "out"), "gfx90a compute_80");
        assert_eq!(listed(&dir, "out"), "gfx90a sm_80");
    }
}

#[test]
#[ignore = "needs the peers"]
fn llvm_links_pruned_objects_and_libraries_to_the_same_code() {
    let dir = Dir::new();
    compile(&dir, "a", "gfx90a,gfx942,gfx1100");
    compile(&dir, "b", "gfx942,gfx1100");
    compile(&dir, "c", "gfx90a");
    dir.run("mkdir in; ld -r a.o b.o -o in/joined.o; ar rcs in/lib.a c.o");
    let report = dir.json("kernpress shrink in -o out --for gfx942");
    assert_eq!(with_status(&report, "lost"), "gfx90a gfx1100");
    dir.run("kernpress verify out --against in --for gfx942");
    dir.fails("kernpress verify out --against in", "is missing");
    assert_eq!([listed(&dir, "out/joined.o"), targets(&dir, "out/lib.a")], ["gfx942 gfx942", ""]);
    dir.run(&format!(
        "for name in in out; do
           {OPENMP} --offload-arch=gfx942 -Xoffload-linker -zundefs -shared $name/joined.o -Wl,--whole-archive $name/lib.a -Wl,--no-whole-archive -o $name.so
           kernpress extract $name.so -o $name.code --gpu gfx942
         done; cmp in.code/* out.code/*"
    ));
    assert_eq!([listed(&dir, "in.so"), listed(&dir, "out.so")], ["gfx1100 gfx90a gfx942", "gfx942"]);
    dir.fails("kernpress shrink in.so -o same.so --keep gfx942", "linked OffloadBinary images");
}

#[test]
#[ignore = "needs the peers"]
fn all_objects_keep_the_same_targets() {
    let dir = Dir::new();
    compile(&dir, "a", "gfx1100,gfx11-generic,gfx90a");
    dir.run("kernpress shrink a.o -o out.o --for gfx1100");
    // Another object may have only the generic code, and call into this one.
    assert_eq!(listed(&dir, "out.o"), "gfx11-generic gfx1100");

    dir.run(&format!(
        "{OPENMP} --offload-arch=gfx1100 -Xoffload-linker -zundefs -r -nostdlib out.o -o linked.o"
    ));
    assert_eq!(targets(&dir, "linked.o"), "gfx11-generic gfx1100");
}

#[test]
#[ignore = "needs the peers"]
fn hip_from_the_new_driver_loads_after_pruning() {
    let dir = crate::hosts::linkers::compile("-fPIC -fgpu-rdc --offload-new-driver");
    dir.run(
        "mkdir in; mv *.o in; kernpress shrink in -o out --keep gfx1100
         for name in in out; do
           clang-22 -shared -fgpu-rdc --hip-link -no-hip-rt -nogpulib --offload-new-driver --offload-link $name/*.o -o $name.so
         done",
    );
    assert_eq!(targets(&dir, "out.so"), "gfx1100");
    assert_has(&load(&dir, "gfx1100", "out.so"), "answer 42");
}
