//! Relocatable cubins in a linked file.

use super::{assert_no_gpu_is_worse_off, build, cubins_in, trim};
use kernpress_fixtures::*;

/// Compiles a relocatable object for each name, with a kernel of its own and the cubins of its GPUs.
fn objects(all: &[(&str, &str)]) -> Dir {
    let dir = Dir::new();
    for (name, gpus) in all {
        dir.write(&format!("{name}.cu"), format!("__global__ void {name}(int *p) {{ *p = 1; }}"));
        build(
            &dir,
            &format!(
                "nvcc -dc -Xcompiler -fPIC $(code {gpus}) -gencode arch=compute_90,code=compute_90 {name}.cu"
            ),
        );
    }
    dir
}

#[test]
#[ignore = "needs the peers"]
fn they_go_once_each_of_their_targets_is_linked() {
    let dir = objects(&[("a", "80 90"), ("b", "80 90")]);
    build(
        &dir,
        "nvcc -dlink -Xcompiler -fPIC -cudadevrt none $(code 80 90) a.o b.o -o link.o
         c++ -shared a.o b.o link.o -o in; ar rc lib.a a.o b.o",
    );
    assert_eq!(cubins_in(&dir, "-all in"), "80 90 80 90 80 90");
    let report = trim(&dir, "in", "");
    assert_no_gpu_is_worse_off(&report);
    assert!(report["trimmed"]["relocatable_cubins"].as_u64() > Some(2000));
    assert_eq!([cubins_in(&dir, "-all out"), cubins_in(&dir, "out")], ["80 90"; 2]);
    assert_eq!(build(&dir, "cuobjdump -all -lptx out").lines().count(), 2);
    assert_eq!(
        build(&dir, "cuobjdump -sass out | grep '/\\*'"),
        build(&dir, "cuobjdump -sass in | grep '/\\*'")
    );
    dir.fails("kernpress verify out --against in", "sm_80 is missing");

    trim(&dir, "in", "--keep sm_90 --ptx none");
    assert_eq!(cubins_in(&dir, "-all out"), "90");
    for name in ["a.o", "lib.a"] {
        trim(&dir, name, "");
        assert_eq!(cubins_in(&dir, "-all out"), cubins_in(&dir, &format!("-all {name}")));
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_list_with_a_target_that_is_not_linked_keeps_them_all() {
    let dir = objects(&[("a", "75 90"), ("b", "80 86"), ("c", "80 89"), ("d", "75 90")]);
    dir.write("f.cu", "__device__ int f() { return 1; }");
    build(
        &dir,
        "nvcc -dc -Xcompiler -fPIC $(code 75) f.cu
         nvcc -dlink -Xcompiler -fPIC -cudadevrt none $(code 75 90) a.o -o first.o
         nvcc -dlink -Xcompiler -fPIC -cudadevrt none $(code 80 86) b.o c.o -o second.o
         nvcc -dlink -Xcompiler -fPIC -cudadevrt none $(code 75) f.o -o third.o",
    );
    for (inputs, expected) in [
        ("b.o c.o second.o", "80 86 80 86 80 89"),
        ("a.o b.o c.o first.o second.o", "75 90 80 86 80 86 80 89"),
        // Nothing shows which list has the function.
        ("b.o c.o f.o second.o third.o", "80 86 75 80 86 80 89 75"),
        // A program may do the device link for an object that the library has left out of its own.
        ("a.o d.o first.o", "75 90 75 90 75 90"),
        ("d.o", "75 90"),
    ] {
        dir.run(&format!("c++ -shared {inputs} -o in"));
        assert_no_gpu_is_worse_off(&trim(&dir, "in", ""));
        assert_eq!(cubins_in(&dir, "-all out"), expected, "{inputs}");
    }
}
