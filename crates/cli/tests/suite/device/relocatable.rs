//! The code that `nvcc -rdc` leaves in `__nv_relfatbin`, in objects, static libraries and linked files.

use crate::device::vendors::dump;
use kernpress_fixtures::*;

#[test]
fn it_is_pruned_and_compressed_in_every_kind_of_host() {
    let dir = RELOCATABLE_CUDA.library(&cubins(&[80, 90]), NO_SIGN, "");
    dir.run("cc -c lib.s -o x.o; ar rcs x.a x.o");
    for name in ["in", "x.o", "x.a"] {
        dir.run(&format!(
            "kernpress shrink {name} -o out --keep 9.0; kernpress verify out --against {name} --keep 9.0"
        ));
        assert_eq!(codecs(&dir.read("out")), [(90, LZ4)], "{name}");
        assert!(dir.len("out") < dir.len(name) / 3, "{name}");
    }
}

#[test]
fn a_newer_form_in_an_object_needs_a_newer_device_linker() {
    let dir = RELOCATABLE_CUDA.library(&cubins(&[80]), NO_SIGN, "");
    dir.run("cc -c lib.s -o x.o; ar rcs x.a x.o");
    for (name, flags, warns) in [
        ("x.a", "--cuda 12.4", true),
        ("x.o", "--cuda 12.4", true),
        ("x.a", "", false),
        ("in", "--cuda 12.4", false),
    ] {
        let (_, warnings) = dir.exits(0, &format!("kernpress shrink {name} -o out {flags}"));
        assert_eq!(
            warnings.contains("device-linking it needs the toolkit of CUDA 12.4"),
            warns,
            "{name} {flags}"
        );
    }
}

/// A directory with `library.a`, whose function a kernel in `caller.o` calls.
fn built() -> Dir {
    let dir = Dir::new();
    dir.write("function.cu", "__device__ float twice(float x) { return 2 * x; }");
    dir.write(
        "caller.cu",
        "__device__ float twice(float);\n__global__ void call(float *p) { *p = twice(*p); }",
    );
    dir.run(&format!(
        "{NVCC}compile -dc --compress-mode none -o kernels.o
         for name in function caller; do
           nvcc -dc -Xcompiler -fPIC --compress-mode none -gencode arch=compute_80,code=sm_80 -gencode arch=compute_86,code=sm_86 $name.cu
         done
         ar rcs library.a function.o kernels.o"
    ));
    dir
}

#[test]
#[ignore = "needs the peers"]
fn nvcc_device_links_a_shrunk_library_to_the_same_code() {
    let dir = built();
    let link = |library: &str| {
        dir.run(&format!(
            "{NVCC}cp {library} linked.a; nvcc -dlink -cubin -arch=sm_86 caller.o linked.a -o linked.cubin"
        ));
        dir.read("linked.cubin")
    };
    let expected = link("library.a");
    assert!(find(&expected, b".text._Z5twicef").is_some());
    for flags in ["--keep sm_86", "--cuda 13.4", "--ptx none --drop sm_80", "--best"] {
        dir.run(&format!("kernpress shrink library.a -o out.a {flags}"));
        assert!(dir.len("out.a") < dir.len("library.a") / 2 && link("out.a") == expected, "{flags}");
    }
    dir.run(r#"kernpress shrink library.a -o out.a --keep sm_80; "$PEERS/nvprune/bin/nvprune" -arch sm_80 library.a -o theirs.a"#);
    assert!(dir.len("out.a") <= dir.len("theirs.a"));
}

#[test]
#[ignore = "needs the peers"]
fn a_linked_file_has_both_kinds_and_still_loads() {
    let dir = built();
    dir.run(&format!(
        r#"{NVCC}nvcc -shared -Xcompiler -fPIC --compress-mode none -arch=sm_80 -L"$(dirname "$(command -v nvcc)")/../lib" caller.o function.o kernels.o -o in.so
           kernpress shrink in.so -o out.so; kernpress verify out.so --against in.so
           python3 -c 'import ctypes; ctypes.CDLL("./out.so")'"#
    ));
    let inspected = dir.run("kernpress inspect out.so");
    assert_lacks(&inspected, "stored fatbin");
    let expected = dump(&dir, "in.so");
    assert!(expected.len() > 10 && dump(&dir, "out.so") == expected);
}
