//! `kernpress_embed`, in projects that find an installed kernpress.

use kernpress_fixtures::*;

/// Defines `FUNCTION`, which prints each entry of the archive `kernels`. It compiles as C or C++.
pub const PRINT: &str = r#"#include <stdio.h>
#include "kernpress.h"
#include "kernels.h"
void FUNCTION(void) {
  kernpress_archive archive;
  kernpress_entry entry;
  kernpress_open(kernels, kernels_size, &archive);
  kernpress_reader *reader = kernpress_reader_new(&archive);
  for (size_t index = 0; kernpress_entry_at(&archive, index, &entry) == KERNPRESS_OK; index++) {
    char text[64] = "";
    kernpress_read(reader, index, text, sizeof text - 1);
    printf("%s=%s;", entry.name, text);
  }
  kernpress_reader_free(reader);
}"#;
pub const CALL_BOTH: &str = "void a(void), b(void);\nint main(void) { a(); b(); }";
const CALL_ONE: &str = "void a(void);\nint main(void) { a(); }";

const GENERATORS: [&str; 2] = ["Ninja", "Unix Makefiles"];
const PROGRAM: &str =
    "add_executable(main print.c one.c)\ntarget_compile_definitions(main PRIVATE FUNCTION=a)";
const TWO_LIBRARIES: &str = "
    foreach(name a b)
      add_library(${name} ${TYPE} print.c)
      target_compile_definitions(${name} PRIVATE FUNCTION=${name})
      kernpress_embed(${name} NAME kernels FILES ${name}/)
    endforeach()";

/// A project in the directory `my project`, beside an SDK.
fn project(body: &str) -> Dir {
    let dir = Dir::new();
    let head = "cmake_minimum_required(VERSION 3.21)\nproject(test C)\nfind_package(kernpress REQUIRED)";
    dir.write("my project/CMakeLists.txt", format!("{head}\n{body}\n"));
    for (name, text) in
        [("print.c", PRINT), ("both.c", CALL_BOTH), ("one.c", CALL_ONE), ("a/k", "a"), ("b/k", "b")]
    {
        dir.write(&format!("my project/{name}"), text);
    }
    dir.run("kernpress sdk sdk");
    dir
}

fn configure(generator: &str, flags: &str) -> String {
    format!(r#"cmake -G "{generator}" -S "my project" -B "my build" -DCMAKE_PREFIX_PATH="$PWD/sdk" {flags}"#)
}

fn build(dir: &Dir) -> String {
    dir.run("cmake --build 'my build'")
}

fn printed(dir: &Dir) -> String {
    dir.run("'my build/main'")
}

#[test]
#[ignore = "needs the peers"]
fn two_libraries_with_one_name_each_read_their_own() {
    let dir =
        project(&format!("{TWO_LIBRARIES}\nadd_executable(main both.c)\ntarget_link_libraries(main a b)"));
    for (format, file) in [("", "kernels.c"), ("object", "kernels.o"), ("c", "kernels.c")] {
        for kind in ["STATIC", "SHARED"] {
            dir.run(&configure("Ninja", &format!("-DTYPE={kind} -DKERNPRESS_EMBED_FORMAT={format}")));
            build(&dir);
            assert_eq!(printed(&dir), "k=a;k=b;", "{kind} {format}");
        }
        assert_eq!(dir.run("nm -Dj --defined-only 'my build/liba.so'"), "a\n", "{format}");
        let generated = dir.read(&format!("my build/kernpress/a/kernels.work/{file}"));
        assert_eq!(String::from_utf8_lossy(&generated).contains(".incbin"), format.is_empty());
    }
    for flags in
        ["-DTYPE=OBJECT", "-DTYPE=STATIC -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON -DCMAKE_UNITY_BUILD=ON"]
    {
        dir.run(&configure("Ninja", &format!("-DKERNPRESS_EMBED_FORMAT= {flags}")));
        build(&dir);
        assert_eq!(printed(&dir), "k=a;k=b;", "{flags}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn installed_targets_need_nothing_of_kernpress() {
    for kind in ["STATIC", "SHARED"] {
        let dir = project(&format!(
            "{TWO_LIBRARIES}\ninstall(TARGETS a b EXPORT two)\n\
             install(EXPORT two NAMESPACE two:: FILE twoConfig.cmake DESTINATION lib/cmake/two)"
        ));
        dir.write("user/both.c", CALL_BOTH);
        dir.write(
            "user/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.21)\nproject(user C)\nfind_package(two REQUIRED)\n\
             add_executable(main both.c)\ntarget_link_libraries(main two::a two::b)\nadd_executable(whole both.c)\n\
             target_link_libraries(whole -Wl,--whole-archive two::a two::b -Wl,--no-whole-archive)",
        );
        dir.run(&configure("Ninja", &format!("-DTYPE={kind}")));
        build(&dir);
        dir.run(
            r#"cmake --install "my build" --prefix first; mv first moved; rm -r sdk "my build" "my project"
               cmake -G Ninja -S user -B out -DCMAKE_PREFIX_PATH="$PWD/moved"; cmake --build out"#,
        );
        assert_eq!(dir.run("out/main; out/whole"), "k=a;k=b;".repeat(2), "{kind}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn the_options_reach_pack_and_generated_files_come_first() {
    for generator in GENERATORS {
        let dir = project(&format!(
            r#"{PROGRAM}
            set(made "${{CMAKE_BINARY_DIR}}/made")
            add_custom_command(OUTPUT stamp DEPENDS seed VERBATIM
              COMMAND ${{CMAKE_COMMAND}} -E copy "${{CMAKE_SOURCE_DIR}}/seed" "${{made}}/g"
              COMMAND ${{CMAKE_COMMAND}} -E touch stamp)
            kernpress_embed(main NAME kernels FILES src/cl BASE_DIRECTORY src EXCLUDE *.md -old LEVEL 3
              ENTRIES "it's $1=a/k" "made=${{made}}" DEPENDS stamp
              INLINE_INCLUDES STRIP_COMMENTS INCLUDE_DIRECTORIES "my include" EXTENSIONS tmpl)
            kernpress_embed(main NAME second FILES b BEST)"#
        ));
        dir.write("my project/src/cl/t.tmpl", "#include \"h.h\"\n// gone\n");
        dir.write("my project/my include/h.h", "int h;\n");
        for name in ["seed", "src/cl/notes.md", "src/cl/-old/x"] {
            dir.write(&format!("my project/{name}"), "1");
        }
        dir.run(&configure(generator, ""));
        assert_has(&dir.run("cmake --build 'my build' --verbose"), "--level=3");
        assert_eq!(printed(&dir), "cl/t.tmpl=int h;\n;it's $1=a;made/g=1;", "{generator}");
        dir.write("my project/seed", "2");
        build(&dir);
        assert_has(&printed(&dir), "made/g=2;");
        assert_lacks(&build(&dir), "Generating");
    }
}

#[test]
#[ignore = "needs the peers"]
fn adding_or_deleting_a_kernel_repacks_once() {
    for generator in GENERATORS {
        let dir = project(&format!("{PROGRAM}\nkernpress_embed(main NAME kernels FILES a/)"));
        dir.write("my project/a/deep/gone", "g");
        dir.run(&configure(generator, ""));
        build(&dir);
        for (change, expected) in [
            ("rm deep/gone", "k=a;"),
            ("printf n > deep/new", "deep/new=n;k=a;"),
            ("printf m > deep/new", "deep/new=m;k=a;"),
            ("rm -r deep", "k=a;"),
        ] {
            dir.run(&format!("cd 'my project/a'; {change}"));
            let log = build(&dir);
            assert_eq!(log.matches("Generating kernpress/main/kernels.kpa").count(), 1, "{generator}: {log}");
            assert_lacks(&log, "print.c.o");
            assert_eq!(printed(&dir), expected, "{generator}: {change}");
            assert_lacks(&build(&dir), "Generating");
        }
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_kernel_of_any_name_repacks_once() {
    let named =
        ["gemm_gfx90a:xnack-.co", "a|b", "a=b", "it's", "a#b", "a$b", "50%", "k(1)", "a*", "a&b", "a^b"];
    let found = ["a;b", "a\\b", "a\nb", "a\tb", "[a]", "a\"b", "end ", "end:", "é", "a?", "<a>", "`a`"];
    for generator in GENERATORS {
        let files = named.map(|name| format!("[[{name}]]")).join(" ");
        let dir = project(&format!("{PROGRAM}\nkernpress_embed(main NAME kernels FILES a/ {files})"));
        let paths = named.map(String::from).into_iter().chain(found.map(|name| format!("a/{name}")));
        let paths = Vec::from_iter(paths.map(|path| format!("my project/{path}")));
        paths.iter().for_each(|path| dir.write(path, "old"));
        dir.run(&configure(generator, ""));
        build(&dir);
        for (changed, path) in (1..).zip(&paths) {
            assert_lacks(&build(&dir), "Generating");
            dir.write(path, "new");
            build(&dir);
            assert_eq!(printed(&dir).matches("=new;").count(), changed, "{generator}: {path}");
        }
        dir.run("rm 'my project/a/a;b'");
        build(&dir);
        assert_lacks(&build(&dir), "Generating");
        assert_eq!(dir.run("find 'my build' -xtype l"), "");
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_generated_kernel_and_the_build_directory_may_have_odd_names() {
    for generator in GENERATORS {
        let dir = project(&format!(
            r#"{PROGRAM}
            add_custom_command(OUTPUT k_BLOCK=64 COMMAND ${{CMAKE_COMMAND}} -E copy "${{CMAKE_SOURCE_DIR}}/a/k" k_BLOCK=64)
            kernpress_embed(main NAME kernels FILES "${{CMAKE_BINARY_DIR}}/k_BLOCK=64")"#
        ));
        dir.run(&format!("{}; cmake --build label=a%2Fb", configure(generator, "-B label=a%2Fb")));
        assert_eq!(dir.run("./label=a%2Fb/main"), "k_BLOCK=64=a;");
    }
}

#[test]
#[ignore = "needs the peers"]
fn a_large_archive_goes_through_no_large_source() {
    let dir = project("enable_language(CXX)\nadd_subdirectory(size)");
    dir.write("my project/size/noise", noise(1, 2 << 20));
    dir.write(
        "my project/size/main.cpp",
        "#include <cstdio>\nstruct Has { int kernels; };\n#include \"kernels.h\"\n\
         int main() { return Has{0}.kernels + (std::fwrite(kernels, 1, kernels_size, stdout) != kernels_size); }",
    );
    dir.write(
        "my project/size/CMakeLists.txt",
        "add_executable(size main.cpp)\nkernpress_embed(size NAME kernels FILES noise LEVEL 1)",
    );
    dir.run(&configure("Ninja", ""));
    build(&dir);
    dir.run("cd 'my build/size'; ./size | cmp - kernpress/size/kernels.kpa");
    assert!(dir.len("my build/size/kernpress/size/kernels.work/kernels.c") < 4096);
}

#[test]
#[ignore = "needs the peers"]
fn a_toolchain_without_incbin_gets_an_object_or_source() {
    let dir = project(&format!(
        "{TWO_LIBRARIES}\nadd_library(c OBJECT print.c)\nkernpress_embed(c NAME kernels FILES a)\n\
         add_executable(main both.c)\ntarget_link_libraries(main a b)"
    ));
    // With no __GNUC__, the header renames by macro too.
    dir.run(&configure("Ninja", "-DCMAKE_C_COMPILER=clang-22 -DCMAKE_C_FLAGS='-U__GNUC__ -U__clang__'"));
    build(&dir);
    assert_eq!(printed(&dir), "k=a;k=b;");
    assert!(dir.path("my build/kernpress/a/kernels.work/kernels.o").exists());
    assert_lacks(&dir.run("cat 'my build/kernpress/c/kernels.work/kernels.c'"), ".incbin");
}

#[test]
#[ignore = "needs the peers"]
fn wrong_arguments_are_named() {
    let dir = project(&format!("{PROGRAM}\ninclude(call.cmake)"));
    dir.write("my project/other/CMakeLists.txt", "kernpress_embed(main NAME k FILES .)");
    for (call, cause) in [
        ("kernpress_embed(none NAME k FILES a)", "there is no target none"),
        ("kernpress_embed(main NAME ../k FILES a)", "NAME must be a C identifier"),
        ("kernpress_embed(main NAME k)", "give FILES or ENTRIES"),
        ("kernpress_embed(main NAME k FAST FILES a)", "unknown arguments: FAST"),
        ("kernpress_embed(main NAME k FILES a LEVEL 23)", "LEVEL from 1 to 22"),
        ("kernpress_embed(main NAME k ENTRIES a)", "ENTRIES takes <entry>=<path>"),
        ("kernpress_embed(main NAME k FILES a)\nkernpress_embed(main NAME k FILES b)", "already embeds k"),
        ("add_subdirectory(other)", "the directory that creates the target"),
        ("set(KERNPRESS_EMBED_FORMAT zip)\nkernpress_embed(main NAME k FILES a)", "must be one of"),
    ] {
        dir.write("my project/call.cmake", call);
        assert_has(&dir.exits(1, &configure("Ninja", "")).1, cause);
    }
}
