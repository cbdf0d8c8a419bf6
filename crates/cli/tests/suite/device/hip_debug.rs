//! `--strip-debug` on HIP's code objects, judged by LLVM's tools.

use crate::hosts::linkers::compile;
use kernpress_fixtures::*;

#[test]
#[ignore = "needs the peers"]
fn strip_debug_drops_only_debug_sections() {
    let dir = compile("-fPIC -g");
    dir.run("clang-22 -shared blur.o power.o -o in; kernpress extract in -o before");
    for flags in ["--rocm 6.2", "--rocm 6.0"] {
        dir.run(&format!("kernpress shrink in -o out --strip-debug {flags}; kernpress shrink out -o again --strip-debug {flags}; cmp out again"));
        assert_eq!(dir.json("kernpress verify out --against in")["stripped"], 10);
        assert_has(&load(&dir, "gfx1100", "out"), "kernels 11/11");
        dir.run("kernpress extract out -o after");
        let [before, after] = ["before", "after"].map(|folder| {
            let facts = "llvm-readelf-22 -lnW --dyn-syms 0000*1100.co 2>&1; llvm-objdump-22 -d 0000*1100.co";
            dir.run(&format!("cd {folder}; {facts}"))
        });
        assert_has(&before, "s_endpgm");
        assert_eq!(before, after);
        assert!(dir.run("cat after/*").len() < dir.run("cat before/*").len());
        assert_has(&dir.run("llvm-dwarfdump-22 before/*"), "DW_TAG");
        assert_lacks(&dir.run("llvm-dwarfdump-22 after/*"), "DW_TAG");
    }
}
