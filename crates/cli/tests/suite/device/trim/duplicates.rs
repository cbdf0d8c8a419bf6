//! Cubins that are the same as another in their fatbin.

use super::{assert_no_gpu_is_worse_off, build, cubins_in, trim};
use crate::device::verdicts::with_status;
use kernpress_fixtures::*;

/// A kernel with the same code on every GPU, and one that depends on it.
fn same(name: &str) -> String {
    format!("__global__ void {name}(int *p) {{ *p = 1; }}\n")
}

fn different(name: &str) -> String {
    format!("__global__ void {name}(int *p) {{\n#ifdef __CUDA_ARCH__\n*p = __CUDA_ARCH__;\n#endif\n}}\n")
}

/// A kernel that several files can define, as CUB's `EmptyKernel` is.
fn shared(number: u8) -> String {
    format!(
        "template <int> __global__ void s{number}() {{}}\nstatic void *volatile k{number} = (void *)s{number}<0>;\n"
    )
}

/// Links `in` from an object for each source, with cubins for its GPUs.
fn library(sources: &[(String, &str)]) -> Dir {
    let dir = Dir::new();
    for (index, (source, gpus)) in sources.iter().enumerate() {
        dir.write(&format!("{index}.cu"), source);
        build(&dir, &format!("nvcc -c -Xcompiler -fPIC $(code {gpus}) {index}.cu"));
    }
    dir.run("c++ -shared ?.o -o in");
    dir
}

#[test]
#[ignore = "needs the peers"]
fn they_go_and_the_same_gpus_run_the_same_code() {
    let dir = library(&[(same("a"), "86 89 120 120a"), (different("b"), "86 89")]);
    let report = trim(&dir, "in", "");
    assert_eq!(cubins_in(&dir, "out"), "86 120 86 89");
    assert_no_gpu_is_worse_off(&report);
    assert!(report["trimmed"]["duplicate_cubins"].as_u64() > Some(5000));
    let code = |gpu: &str| {
        let printed = build(&dir, &format!("cuobjdump -sass -arch sm_{gpu} 0.o"));
        Vec::from_iter(printed.lines().filter(|line| line.contains("/* 0x")).map(String::from))
    };
    assert!(code("89").len() > 10 && code("89") == code("86"));
    dir.fails(
        "kernpress verify out --against in",
        "is missing; if it was pruned, pass --keep, --drop, --ptx or --trim",
    );

    // The cubin that would take their place must stay for its own sake.
    assert_eq!(with_status(&trim(&dir, "in", "--drop sm_86"), "unchanged"), "sm_89 sm_120 sm_121");
    assert_eq!(cubins_in(&dir, "out"), "89 120 89");
    assert_eq!(with_status(&trim(&dir, "in", "--keep sm_89"), "lost"), "sm_120 sm_121");
    assert_eq!(cubins_in(&dir, "out"), "86 86 89");
    // An object may be linked with any other.
    trim(&dir, "0.o", "");
    assert_eq!(cubins_in(&dir, "out"), "86 89 120");

    dir.run("kernpress shrink in -o out --drop sm_89,sm_120a");
    dir.fails("kernpress verify out --against in --trim", "sm_89 is missing");
}

#[test]
#[ignore = "needs the peers"]
fn one_stays_if_the_host_could_ask_a_kernel_that_it_shares() {
    let dir = library(&[
        (different("a") + &shared(1), "86 89"),
        (shared(1) + &shared(2), "86 89"),
        (shared(2), "86 89"),
        (shared(3), "86 89"),
        (shared(3), "86 89"),
        // The answer for `sm_120a` is that for `sm_120`.
        (shared(4), "120a"),
        (shared(4), "120 120a"),
    ]);
    assert_no_gpu_is_worse_off(&trim(&dir, "in", ""));
    assert_eq!(cubins_in(&dir, "out"), "86 89 86 89 86 89 86 86 120a 120");

    // PTX counts too, on a GPU that would compile it.
    build(
        &dir,
        "nvcc -c -Xcompiler -fPIC -gencode arch=compute_80,code=compute_80 3.cu; c++ -shared 3.o 4.o -o in",
    );
    trim(&dir, "in", "");
    assert_eq!(cubins_in(&dir, "out"), "86 89");

    // So does a relocatable cubin whose device link is left to the program.
    build(&dir, "nvcc -dc -Xcompiler -fPIC $(code 86 89) 3.cu; c++ -shared 3.o 4.o -o in");
    trim(&dir, "in", "");
    assert_eq!(cubins_in(&dir, "-all out"), "86 89 86 89");
}

#[test]
#[ignore = "needs the peers"]
fn one_stays_if_other_libraries_share_what_cub_learns_from_it() {
    let cub = "template <class> __global__ void EmptyKernel() {}
               inline void *PtxVersion() { static void *cache = (void *)EmptyKernel<void>; return cache; }
               void *ask() { return PtxVersion(); }";
    let dir = library(&[(cub.into(), "86 89"), (same("a"), "86 89")]);
    trim(&dir, "in", "");
    assert_eq!(cubins_in(&dir, "out"), "86 89 86");
    dir.run("echo '{ local: *; };' > hidden; c++ -shared ?.o -Wl,--version-script=hidden -o in");
    trim(&dir, "in", "");
    assert_eq!(cubins_in(&dir, "out"), "86 86");
}

#[test]
#[ignore = "needs the peers"]
fn any_other_difference_keeps_one() {
    let dir = Dir::new();
    dir.write("k.cu", "__constant__ int c = 0x11223344; __device__ int d = 0x55667788;\n__global__ void k(int *p) { *p = c + d; }");
    build(&dir, "for gpu in 86 87 89; do nvcc -cubin -arch=sm_$gpu k.cu -o $gpu; done");
    let (older, newer) = (dir.read("86"), dir.read("89"));
    let after = |entries: &[Vec<u8>]| {
        dir.write("in", fatbin(entries));
        assert_no_gpu_is_worse_off(&trim(&dir, "in", ""));
        Vec::from_iter(codecs(&dir.read("out")).into_iter().map(|(gpu, _)| gpu))
    };
    let stored = |gpu: u32, cubin: &[u8]| entry_of(CUBIN, gpu, 0, cubin, 0);
    assert_eq!(after(&[stored(86, &older), stored(89, &newer)]), [86]);
    let info = section_offset(&newer, ".nv.info._Z1kPi") + 4;
    for at in
        [find(&newer, &u32s(&[0x1122_3344])).unwrap(), find(&newer, &u32s(&[0x5566_7788])).unwrap(), info]
    {
        let changed = patched(&newer, at, &[newer[at] ^ 1]);
        assert_eq!(after(&[stored(86, &older), stored(89, &changed)]), [86, 89], "{at}");
    }
    // The driver might pick Jetson Orin's cubin instead.
    assert!(after(&[stored(86, &older), stored(87, &dir.read("87")), stored(89, &newer)]).contains(&89));
}
