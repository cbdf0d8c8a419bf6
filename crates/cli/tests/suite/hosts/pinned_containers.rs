//! A container that something besides its wrapper reaches keeps its place and its bytes.

use kernpress_fixtures::*;

fn container() -> Vec<u8> {
    fatbin(&[stored_entry(CUBIN, 80), stored_entry(CUBIN, 90)])
}

/// Shrinks `in`, whose second container of three must stay for `reason`.
#[track_caller]
fn second_stays(dir: &Dir, reason: &str) {
    let printed = dir.run("kernpress shrink in -o out --keep sm_90");
    assert_has(&printed, "fatbin 1 at");
    assert_has(&printed, reason);
    let (old, new) = (dir.read("in"), dir.read("out"));
    let second = section_offset(&old, ".nv_fatbin") + container().len();
    assert_eq!(find(&new, &container()), Some(second));
    assert!(new.len() < old.len());
    dir.run("kernpress verify out --against in --keep sm_90");
}

/// A program that exits with 0 if `load` puts the address of a fatbin's magic into %rax.
fn program(load: &str, data: &str, flags: &str) -> Dir {
    let dir = Dir::new();
    let main = format!(
        ".text\n.globl main\nmain: {load}\ncmpl $0xba55ed50, (%rax)\nsetne %al\nmovzbl %al, %eax\nret\n.data\n{data}"
    );
    CUDA.source(&dir, &container(), 3, &main);
    dir.run(&format!("cc lib.s {flags} -o in; ./in"));
    dir
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_pointer_that_equals_its_distance_from_a_container_does_not_reach_it() {
    let load = "lea table(%rip), %rcx; lea 8(%rcx), %rax";
    let with = |address: u64| {
        program(load, &format!(".balign 8\ntable: .quad __ehdr_start+{address}, 0xba55ed50"), "-pie")
    };
    let distance = with(0).run(
        "address() { nm in | grep -w $1 | cut -c1-16; }; echo $((0x$(address c1) - 0x$(address table)))",
    );
    let dir = with(distance.trim().parse::<i64>().unwrap() as u64);
    assert_lacks(&dir.run("kernpress shrink in -o out --keep sm_90; ./out"), "is no wrapper");
    assert_eq!(find(&dir.read("out"), &container()), None);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn x86_code_and_data_that_reach_a_container() {
    for (load, data, flags, reason) in [
        ("lea c1(%rip), %rax", "", "-pie", "takes its address"),
        ("lea c1+100(%rip), %rax; sub $100, %rax", "", "-pie -s", "takes its address"),
        ("mov $c1, %eax", "", "-no-pie", "takes its address"),
        ("movabs $c1, %rax", "", "-no-pie", "takes its address"),
        ("mov table(%rip), %rax", ".balign 8\ntable: .quad c1", "-pie", "is no wrapper"),
        ("mov table(%rip), %rax", ".balign 8\ntable: .quad c1", "-no-pie -s", "is no wrapper"),
    ] {
        let dir = program(load, data, flags);
        second_stays(&dir, reason);
        dir.run("./out");
    }
}

#[test]
#[ignore = "needs the peers"]
fn aarch64_code_that_reaches_a_container() {
    for (load, flags) in [
        ("adrp x0, c1; add x0, x0, :lo12:c1; ldr w0, [x0]", "-pie"),
        ("adrp x0, c1; mov w2, 5; ldr w0, [x0, :lo12:c1]", "-pie"),
        ("adr x0, c1; ldr w0, [x0]", "-pie"),
        ("ldr w0, c1", "-no-pie"),
        ("movz x0, :abs_g1:c1; movk x0, :abs_g0_nc:c1; ldr w0, [x0]", "-no-pie"),
    ] {
        let dir = Dir::new();
        // Three containers after the second, so that a page of 64 KiB is freed.
        let main =
            format!(".text\n.globl main\nmain: {load}\nldr w1, =0xba55ed50\ncmp w0, w1\ncset w0, ne\nret");
        CUDA.source(&dir, &container(), 5, &main);
        dir.run(&format!("aarch64-linux-gnu-gcc lib.s {flags} -o in"));
        second_stays(&dir, "takes its address");
        dir.run("qemu-aarch64 -L /usr/aarch64-linux-gnu out");
    }
}

#[test]
fn an_exported_symbol_pins_its_container() {
    let dir = Dir::new();
    CUDA.source(&dir, &container(), 3, ".globl c1");
    dir.run("cc -shared lib.s -o in");
    second_stays(&dir, "other code may use the symbol c1");
}

#[test]
fn a_container_with_no_wrapper_stays() {
    let dir = Dir::new();
    CUDA.source(&dir, &container(), 3, "");
    dir.run("sed -i 's/quad c1,/quad c0,/' lib.s; cc -shared -s lib.s -o in");
    second_stays(&dir, "no wrapper points at it");

    let dir = Dir::with(&patched(&sample(), section_offset(&sample(), ".hipFatBinSegment"), &[0; 24]));
    assert_has(&dir.run("kernpress shrink --rocm 6.2 in -o out"), "bundle 0 at");
}

#[test]
fn an_object_whose_data_reaches_a_container_is_left_alone() {
    let dir = Dir::new();
    CUDA.source(&dir, &container(), 2, ".data\n.quad c1");
    dir.run("cc -c lib.s -o x.o; ar rc x.a x.o");
    for name in ["x.o", "x.a"] {
        assert_has(&dir.run(&format!("kernpress shrink {name} -o out")), "2 fatbins stay as they are");
        assert_eq!(dir.read("out"), dir.read(name));
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn verify_knows_a_pinned_container_that_was_moved() {
    // The same edit hides the instruction from the shrink and then brings it back.
    let dir = program("lea c1(%rip), %rax", "", "-pie -s");
    let original = dir.read("in");
    let lea = find(&original, b"\x81\x38\x50\xed\x55\xba").unwrap() - 7;
    dir.write("hidden", patched(&original, lea, &[0x90; 7]));
    dir.run("kernpress shrink hidden -o moved");
    let moved = dir.read("moved");
    dir.write("moved", patched(&moved, find(&moved, &[0x90; 7]).unwrap(), &original[lea..lea + 7]));
    dir.fails("kernpress verify moved --against in", "has been moved or changed, although the code at");
}
