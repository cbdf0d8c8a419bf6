//! Inlining includes and stripping comments, judged by the C preprocessor.

use crate::harness::*;
use crate::properties::seeded;
use proptest::prelude::*;

/// Prepares `main.cl` in each way. The preprocessor must then see the tokens that it saw before.
#[track_caller]
fn prepared(files: &[(&str, &str)]) -> String {
    let dir = Dir::new();
    files.iter().for_each(|(name, text)| dir.write(name, text));
    let tokens = |arguments: String| {
        let text = dir.run(&format!("cc -E -P -w -xc++ {arguments}"));
        Vec::from_iter(text.split_whitespace()).join(" ")
    };
    for (flags, search) in [
        ("--strip-comments", "-I. -Iinc"),
        ("--inline-includes", ""),
        ("--inline-includes --strip-comments", ""),
    ] {
        dir.run(&format!("kernpress pack main.cl -o x.kpa -I inc {flags}; kernpress extract x.kpa -o out"));
        for define in ["-DA", "-DB"] {
            let expected = tokens(format!("{define} -Iinc main.cl"));
            assert_eq!(tokens(format!("{define} {search} out/main.cl")), expected, "{flags} {define}");
        }
    }
    String::from_utf8(dir.read("out/main.cl")).unwrap()
}

#[test]
fn comments_go_and_literals_stay() {
    let source = "\u{feff}a/**/b // c \\\r\n still c\r\n\"// \\\" /*\" '\"' /* \" */ 1'000 /\\\r\n* split *\\\r\n/ z\r\n\
                  #define M(x) \\\r\n  x /* two\r\n lines */ + 1\r\nM(2) R\"x(// )\" raw)x\" end";
    let text = prepared(&[("main.cl", source)]);
    assert_eq!(
        text,
        "a b\n\"// \\\" /*\" '\"'   1'000   z\n#define M(x) \\\n  x   + 1\nM(2) R\"x(// )\" raw)x\" end\n"
    );
}

#[test]
fn guards_once_and_cycles() {
    let text = prepared(&[
        (
            "main.cl",
            "#include \"g.h\"\n # include <o.h> // why\n#include \"g.h\"\n#include \"./inc/o.h\"\n/*\n#include \"no\"\n*/\n#include \"p.h\"\n#include \"p.h\"\n#if 0\n#include \"no\"\n#endif\n",
        ),
        ("g.h", "// guard\n#ifndef G\n#define G\n#include \"o.h\"\nguarded\n#endif"),
        ("inc/o.h", "\u{feff}#pragma once\r\n#include \"../g.h\"\r\nonce"),
        ("p.h", "plain"),
    ]);
    assert_eq!(
        text,
        "#ifndef G\n#define G\nonce\nguarded\n#endif\nplain\nplain\n#if 0\n#include \"no\"\n#endif\n"
    );
}

#[test]
fn a_header_under_a_condition_is_not_taken_for_granted() {
    prepared(&[
        (
            "main.cl",
            "#ifdef A\n#include \"o.h\"\n#include \"g.h\"\n#else\nb\n#endif\n#include \"o.h\"\n#include \"g.h\"\n#undef G\n#include \"g.h\"\n",
        ),
        ("g.h", "#if !defined(G)\n#define G\nguarded\n#endif\n"),
        ("o.h", "#pragma once\nonce\n"),
    ]);
}

#[test]
fn what_only_looks_like_a_guard_a_raw_string_or_a_line_end() {
    prepared(&[
        (
            "main.cl",
            "#define X a \\ \n b\nX ERR\"(%d) x\" // c \\ \nhidden\n#include \"u.h\"\n#include \"v.h\"\n#include \"c.h\"\n#include \"t.h\"\n#include \"d.h\"\n",
        ),
        ("u.h", "#ifndef U\n#define U\n#endif\n"),
        ("v.h", "#ifndef U\n#define U\n#include \"c.h\"\n#endif\n"),
        ("t.h", "#ifndef A\n#define A float\n#include \"d.h\"\n#endif\n"),
        ("c.h", "#pragma once\nc\n"),
        ("d.h", "#pragma once\nd\n"),
    ]);
}

#[test]
fn what_stands_in_or_after_a_dead_branch() {
    prepared(&[
        (
            "main.cl",
            "#include \"o.h\"\n#include \"o.h\"\n#include \"n.h\"\n#include \"n.h\"\n#if __has_include(<absent.h>)\nno\n#endif\n",
        ),
        ("o.h", "#if 0\n#if __has_include(\"x.h\")\n#endif\n#endif\n#pragma once\nonce\n"),
        ("n.h", "#if 0\n#ifdef A\n#else\n#endif\n#pragma once\n#endif\ntwice\n"),
    ]);
}

#[test]
fn faults_name_their_file_and_line() {
    for (text, cause) in [
        ("a \\\nb\n#include \"absent.h\"\n", "x.h: line 3: cannot find the include \"absent.h\""),
        ("#include \"X.CL\"\n", "x.h: line 1: \"X.CL\" includes itself"),
        ("\n#include NAME\n", "x.h: line 2: unsupported: #include NAME"),
        ("\n/* open", "x.h: damaged: line 2"),
        ("#if __has_include(\"o.h\")\n#endif", "line 1: __has_include"),
        ("#if 0\n#elif __has_include( <x.h> )\n#endif", "line 2: __has_include"),
        ("a\0b\0", "UTF-16"),
    ] {
        let dir = Dir::new();
        dir.write("X.CL", "#include \"x.h\"\n");
        dir.write("x.h", text);
        dir.fails("kernpress pack X.CL -o x.kpa --inline-includes -I.", cause);
    }
}

fn packed_text(dir: &Dir, name: &str, flags: &str) -> String {
    dir.run(&format!(
        "kernpress pack {name} -o x.kpa {flags} >log; kernpress extract x.kpa -o out >log; cat out/{name}"
    ))
}

#[test]
fn a_system_header_stays_unless_a_folder_has_it() {
    let dir = Dir::new();
    dir.write("a.metal", "#include <metal_stdlib>\n#include <own.h>\n");
    dir.write("inc/own.h", "#include <simd/simd.h> // kept\nown\n");
    let text = packed_text(&dir, "a.metal", "--inline-includes --strip-comments -I inc");
    assert_eq!(text, "#include <metal_stdlib>\n#include <simd/simd.h>\nown\n");
}

#[test]
fn entries_that_are_compiled_together_keep_their_own_headers() {
    let dir = Dir::new();
    dir.write("src/shared.h", "#pragma once\nshared\n");
    for name in ["a", "b"] {
        dir.write(
            &format!("src/{name}/k.cl"),
            "#ifndef OFF\n#include \"h.h\"\n#include \"../shared.h\"\n#endif\n",
        );
        // Only what it includes tells this header from the other.
        dir.write(&format!("src/{name}/h.h"), "#pragma once\n#include \"own.h\"\n");
        dir.write(&format!("src/{name}/own.h"), format!("from_{name}\n"));
    }
    let compiled = dir.run(
        "cp -r src moved; for tree in src moved; do kernpress pack $tree --inline-includes -o $tree.kpa >log; done
         cmp src.kpa moved.kpa; kernpress extract src.kpa -o out >log; cat out/a/k.cl out/b/k.cl | cc -E -P -xc -",
    );
    assert_eq!(Vec::from_iter(compiled.split_whitespace()), ["from_a", "shared", "from_b"]);
}

#[test]
fn wgsl_has_nested_comments_and_no_continuations() {
    let dir = Dir::new();
    let source =
        "/* a /* it's */ b */ one // c \\\ntwo // d\u{2028}three\n#import \"embedded://x\" /*/ e */\n";
    let expected = "  one\ntwo  \u{2028}three\n#import \"embedded://x\"\n";
    dir.write("a.WGSL", source);
    dir.write("a.tmpl", source);
    assert_eq!(packed_text(&dir, "a.WGSL", "--strip-comments"), expected);
    assert_eq!(packed_text(&dir, "a.tmpl", "--strip-comments --extension x,.TMPL=wgsl"), expected);
    dir.write("open.wgsl", "/* /* */");
    dir.fails("kernpress pack open.wgsl -o x.kpa --strip-comments", "line 1: a comment never ends");
    assert_has(&dir.exits(2, "kernpress pack a.tmpl -o x.kpa --extension tmpl=rust").1, "glsl, wgsl");
}

#[test]
#[ignore = "needs the peers"]
fn glsl_and_hlsl_compile_to_the_same_module() {
    let dir = Dir::new();
    // The second line of `main` is code before version 420, and the third is in every version.
    let body =
        "out vec4 c; /* it's */\nvoid main() { c = vec4(1); // one \\\nc.x = 2;\n// two \\ \nc.y = 3;\n}\n";
    dir.write("old.frag", format!("#version 330\nlayout(location = 0) {body}"));
    dir.write("new.frag", format!("#version 450\nlayout(location = 0) {body}"));
    dir.write(
        "k.fx",
        "RWBuffer<int> b; // one \\\nbroken\n[numthreads(1, 1, 1)] void main() { b[0] = /* 1 */ 2; }\n",
    );
    for (name, flags) in [("old.frag", ""), ("new.frag", ""), ("k.fx", "-xhlsl -fshader-stage=compute")] {
        assert_lacks(&packed_text(&dir, name, "--strip-comments"), "/*");
        dir.run(&format!(
            "glslc -w {flags} {name} -o before; glslc -w {flags} out/{name} -o after; cmp before after"
        ));
    }
}

#[test]
fn text_that_is_not_taken_for_source_is_named() {
    let dir = Dir::new();
    dir.write("set/a.tmpl", "// a\n");
    dir.write("set/b.cl", "// b\n");
    dir.write("set/c.bin", [0; 9]);
    for command in ["pack set -o x.kpa", "embed --format zlib-base64 set/*"] {
        let warning = |flags: &str| dir.exits(0, &format!("kernpress {command} {flags}")).1;
        assert_has(&warning("--strip-comments"), "a.tmpl: not taken for source");
        assert_lacks(&warning("--strip-comments"), "c.bin");
        assert_eq!(warning("--strip-comments --extension tmpl") + &warning(""), "");
    }
}

#[test]
#[ignore = "needs the peers"]
fn long_zlib_strings_keep_to_the_limits_of_msvc() {
    let dir = Dir::new();
    dir.write("a.bin", crate::fixtures::noise(1, 120_000));
    dir.write(
        "main.cpp",
        "#include <iostream>\n#include <string>\n#ifdef OLD\n#define _MSC_VER 1929\n#endif\n\
         int main() { std::string text = {\n#include \"a.binembed\"\n}; std::cout << text; }",
    );
    // With this warning, clang refuses a joined literal that the older MSVC would.
    dir.run(
        "kernpress embed --format zlib-base64 a.bin
         for flags in '' '-DOLD -Werror=overlength-strings'; do
           clang++-22 $flags main.cpp
           ./a.out | base64 -d | python3 -c 'import sys, zlib; sys.stdout.buffer.write(zlib.decompress(sys.stdin.buffer.read()))' | cmp - a.bin
         done",
    );
    assert_has(
        &dir.exits(1, "clang++-22 -fsyntax-only -Werror=overlength-strings main.cpp").1,
        "exceeds maximum",
    );
    let text = String::from_utf8(dir.read("a.binembed")).unwrap();
    assert_eq!(text.split(['(', ')']).map(str::len).max(), Some(16_380));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_text_is_prepared_or_refused(text in r#"(/|\*|\\|\n|\r|"|'|R|\(|\)|1| |#if |#endif|#else|#pragma once|#include "a\.cl"){0,30}"#) {
        let dir = Dir::new();
        dir.write("a.cl", text);
        let mut options = kernpress_engine::SourceOptions::default();
        (options.inline_includes, options.strip_comments) = (true, true);
        if let Err(error) = kernpress_engine::embed_zlib_base64(&[dir.path("a.cl")], dir.path("."), &options) {
            prop_assert!(error.to_string().contains("line "), "{}", error);
        }
    }
}
