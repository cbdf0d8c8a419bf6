//! Inlining includes and stripping comments, judged by the C preprocessor.

use crate::device::properties::seeded;
use kernpress_fixtures::*;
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
        for define in ["-DA", "-DB", "-DG"] {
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
    // With `-DG`, the first copy of `o.h` is not compiled.
    assert_eq!(["guarded", "once", "plain"].map(|word| text.matches(word).count()), [1, 2, 2]);
    assert!(text.ends_with("plain\nplain\n#if 0\n#include \"no\"\n#endif\n"), "{text}");
}

#[test]
fn the_compiler_still_knows_where_each_line_came_from() {
    let main =
        "/* a\n b */\n#include \"h.h\"\n\n#ifdef A\n#include \"h.h\"\n#endif\n__LINE__ /* c\n */ HERE\n";
    prepared(&[("main.cl", main), ("h.h", "// d\n#define HERE __LINE__\n\nHERE\n")]);
    // Only the header, which stripping alone does not read, has the word.
    prepared(&[("main.cl", "// a\n#include \"h.h\"\nHERE\n"), ("h.h", "#define HERE __LINE__\n")]);
}

#[test]
fn a_macro_takes_no_arguments_from_another_file() {
    let main = "#define F(x) called\n#include \"name.h\"\n(1) F\n#include \"arguments.h\"\n";
    let text = prepared(&[("main.cl", main), ("name.h", "F\n"), ("arguments.h", "// a\n(2)\n")]);
    assert_eq!(text, "#define F(x) called\nF\n#\n(1) F\n#\n(2)\n");
}

#[test]
fn glsl_is_refused_where_its_compilers_differ() {
    let dir = Dir::new();
    dir.write("once.h", "#pragma once\n");
    for (text, cause) in [
        ("#include \"once.h\"\n", "line 2: unsupported: \"once.h\" is included again"),
        ("__LINE__\n", "line 2: unsupported: __LINE__ would change"),
    ] {
        dir.write("a.frag", format!("#include \"once.h\"\n{text}"));
        dir.fails("kernpress pack a.frag -o x.kpa --inline-includes", cause);
    }
}

#[test]
fn links_to_a_header_are_the_same_header() {
    let dir = Dir::new();
    dir.write("k.cl", "#include \"a.h\"\n#include \"hard.h\"\n#include \"soft.h\"\n");
    dir.write("a.h", "#pragma once\na\n");
    dir.run("ln a.h hard.h; ln -s a.h soft.h");
    assert_eq!(packed_text(&dir, "k.cl", "--inline-includes"), "a\n");
}

#[test]
fn what_only_resembles_a_refused_form_is_accepted() {
    let header =
        "#define CAT(a, b) a##b\n#define PRAGMA(x) _Pragma(#x)\nPRAGMA(unroll) CAT(x, y) // once??!\n";
    let main = "#ifndef __has_include\n#define __has_include(x) 0\n#endif\n#define HAS __has_include(<absent.h>)\n\
                #if defined(__has_include) && HAS\n#import <absent.h>\n#endif\n#include \"h.h\"\n#include \"h.h\"\nint once;\n";
    prepared(&[("main.cl", main), ("h.h", header)]);
}

/// Writes sources from seeded choices. In each form, `@` is a header's letter and `~` a word that is used only there.
struct Generator {
    choices: std::vec::IntoIter<u8>,
    words: usize,
}

impl Generator {
    const HEADERS: [&str; 3] = ["a", "b", "c"];
    /// What goes around a header's text, which is `%s`.
    const PROTECTIONS: [&str; 9] = [
        "%s",
        "#ifndef G_@\n#define G_@\n%s#endif",
        "#ifndef G_@\n#define G_@\n%s#endif\n",
        "%:if !defined G_@\n%s%:define G_@ 1\n%:endif\n",
        "#ifndef G_a\n#define G_a\n#pragma once\n%s#endif\n",
        "#pragma once\n%s",
        "%s# pragma on\\\nce too\n",
        "#ifndef X\n#pragma once\n#endif\n%s",
        "#ifndef G_@\n#define G_@\n%s#else\n~\n#endif\n",
    ];
    const INCLUDES: [&str; 6] = [
        "#include \"@.h\"",
        "#include<@.h> // why",
        "%:include \"@.h\"",
        "/* a\n */ # /**/ inc\\ \nlude \"./@.h\"",
        "#include <.//@.h>",
        "%\\\n:include \"@.h\"",
    ];
    const CONDITIONS: [&str; 5] =
        ["#ifdef X", "#ifndef G_@", "%:if 0", "#if defined(Y)", "#if !defined(G_@) && !defined(X)"];
    const STATEMENTS: [&str; 12] = [
        "~",
        "~ /* a\n#include \"absent.h\"\n*/ ~ // b \\\n ~",
        "#undef G_@",
        "%:undef G_@ extra",
        "#define G_@",
        "#pragma push_macro(\"G_@\")",
        "#pragma pop_macro(\"G_@\")",
        "~ CALL",
        "( ~ )",
        "_Pragma(\"unroll\") ~",
        "R\"(a \\ \n// b)\"",
        "~ \\ /* stray */\n~",
    ];
    /// These call for a precaution or a refusal.
    const RARE: [&str; 23] = [
        "_Pragma(\"once\")",
        "__pragma(once)",
        "PRAGMA(once)",
        "PRAGMA(CAT(on, ce))",
        "_Pragma(\"pop_macro(\\\"G_@\\\")\")",
        "PRAGMA(CAT(pop_, macro)(\"G_@\"))",
        "#import \"@.h\"",
        "#include_next <@.h>",
        "#embed \"@.h\" limit(1)",
        "#define HAS __has_include(\"@.h\")\n#if HAS\n~\n#endif",
        "#define NAME <@.h>\n#if __has_include(NAME)\n~\n#endif",
        "#define STEM @.h\n#define HAS __has_include(<STEM>)\n#if HAS\n~\n#endif",
        "#if CAT(__has_, include)(<@.h>)\n~\n#endif",
        "#if __has_include_next(<@.h>)\n~\n#endif",
        "#if __has_embed(\"@.h\")\n~\n#endif",
        "??=include \"@.h\"",
        "__LINE__",
        "/* a\n */ CAT(__LI, NE__)",
        "__FILE__ __LINE__",
        "#line 70\n__LINE__",
        "#if __LINE__ > 9\n~\n#elif X\n~\n#endif",
        "#if 0\n#include <c.h>\n#elif __LINE__ > 9\n~\n#endif",
        "__INCLUDE_LEVEL__",
    ];
    const MACROS: &str = "#define CAT(a, b) a %:%: b\n#define QUOTE(x) #x\n#define PRAGMA(x) _Pragma(QUOTE(x))\n\
                          #define CALL(x) called x\n#pragma push_macro(\"G_a\")\n#pragma push_macro(\"G_b\")\n";

    fn below(&mut self, limit: usize) -> usize {
        usize::from(self.choices.next().unwrap()) % limit
    }

    fn form(&mut self, forms: &[&str], headers: &[&str]) -> String {
        self.words += 1;
        let form = forms[self.below(forms.len())];
        form.replace('@', headers[self.below(headers.len())]).replace('~', &format!("w{}", self.words)) + "\n"
    }

    /// Lines that mostly include the `later` headers, so that few sources have a cycle.
    fn block(&mut self, later: &[&str], depth: usize) -> String {
        let mut text = String::new();
        for _ in 0..=self.below(5 - depth) {
            text += &match self.below(32) {
                0 if depth == 0 => self.form(&Self::INCLUDES, &Self::HEADERS),
                1..3 => self.form(&Self::RARE, &Self::HEADERS),
                3..14 if !later.is_empty() => self.form(&Self::INCLUDES, later),
                14..19 if depth < 2 => {
                    let first = self.form(&Self::CONDITIONS, &Self::HEADERS) + &self.block(later, depth + 1);
                    match self.below(3) {
                        0 => format!("{first}#else\n{}#endif\n", self.block(later, depth + 1)),
                        _ => first + "#endif\n",
                    }
                }
                _ => self.form(&Self::STATEMENTS, &Self::HEADERS),
            };
        }
        text
    }

    /// Writes `in/CASE.cl`, whose last token is `END`, and its headers, such as `in/a_CASE.h`.
    fn write(dir: &Dir, case: u64) {
        let write = |name: String, text: String| {
            dir.write(&format!("in/{name}"), text.replace(".h", &format!("_{case}.h")))
        };
        let mut generator = Self { choices: noise(case + 1, 8192).into_iter(), words: 0 };
        for (index, header) in Self::HEADERS.into_iter().enumerate() {
            let body = format!("in_{header}\n{}", generator.block(&Self::HEADERS[index + 1..], 0));
            write(
                format!("{header}_{case}.h"),
                generator.form(&Self::PROTECTIONS, &[header]).replace("%s", &body),
            );
        }
        let body = [0, 1].map(|_| generator.block(&Self::HEADERS, 0)).concat();
        write(format!("{case}.cl"), format!("{}{body}END\n", Self::MACROS));
    }
}

#[test]
#[ignore = "needs the peers"]
fn generated_sources_give_clang_the_same_tokens_or_are_refused() {
    const CASES: u64 = 400;
    let dir = Dir::new();
    let directory = dir.path("in");
    let mut accepted = Vec::new();
    for case in 0..CASES {
        Generator::write(&dir, case);
        let mut options = kernpress_engine::PackOptions::default();
        options.threshold = usize::MAX;
        options.source.inline_includes = true;
        options.source.strip_comments = case % 2 == 0;
        options.source.include_folders = vec![directory.clone()];
        match kernpress_engine::pack(&[directory.join(format!("{case}.cl"))], dir.path("x.kpa"), &options) {
            Ok(_) => accepted.push(case),
            Err(error) => {
                assert!(error.path().unwrap().starts_with(&directory), "{error}");
                assert_has(&error.to_string(), ": line ");
                continue;
            }
        }
        let bytes = dir.read("x.kpa");
        let archive = kernpress_loader::Archive::open(&bytes).unwrap();
        dir.write(
            &format!("out/{case}.cl"),
            archive.reader().read(&archive.find(&format!("{case}.cl")).unwrap()).unwrap(),
        );
    }
    assert!(accepted.len() as u64 > CASES / 3, "only {} were accepted", accepted.len());

    let top = directory.display().to_string();
    // clang's front end takes all the files in one run, and starts afresh with each.
    let tokens = |flags: &str, files: Vec<String>| {
        let text = dir.run(&format!("clang-22 -cc1 -E -P -w -xc++ {flags} {}", files.join(" ")));
        // Where a header is reached by two spellings of its path, clang's `__FILE__` may give either.
        let text = text.replace(".//", "").replace("./", "");
        // An entry into which nothing was inlined has the name that it is compiled under.
        let text = text.replace("\"out/", &format!("\"{top}/"));
        let cases = text.split("END").map(|case| Vec::from_iter(case.split_whitespace()).join(" "));
        Vec::from_iter(cases)
    };
    for flags in ["", "-DX -ftrigraphs", "-DY -DG_b", "-DG_a -fms-extensions"] {
        let originals = accepted.iter().map(|case| format!("{top}/{case}.cl"));
        let expected = tokens(&format!("{flags} -I{top}"), originals.collect());
        let actual = tokens(flags, accepted.iter().map(|case| format!("out/{case}.cl")).collect());
        assert_eq!([actual.len(), expected.len()], [accepted.len() + 1; 2]);
        for (index, case) in accepted.iter().enumerate() {
            let files = || dir.run(&format!("tail -n+1 in/{case}.cl in/?_{case}.h out/{case}.cl"));
            assert_eq!(actual[index], expected[index], "{flags}\n{}", files());
        }
    }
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
        ("#if __has_include(\"o.h\")\n#endif", "line 1: unsupported: __has_include"),
        ("#if 0\n#elif __has_include( <x.h> )\n#endif", "line 2: unsupported: __has_include"),
        ("#define HAS(x) __has_include(<x>)", "x.h: line 1: unsupported: __has_include cannot"),
        (
            "#define CAT(a, b) a##b\n#if CAT(__has_, embed)(<x>)\n#endif",
            "line 2: unsupported: ## may form __has_embed",
        ),
        ("#import \"x.h\"", "line 1: unsupported: #import \"x.h\" cannot be inlined"),
        ("#pragma GCC dependency \"x.h\"", "line 1: unsupported: #pragma GCC dependency"),
        ("\n#if A\n", "x.h: damaged: line 2: this conditional has no #endif"),
        ("#endif\n#if A\n", "line 1: #endif has no #if"),
        ("#if A\n#else\n#else\n#endif\n", "line 3: #else follows an #else"),
        ("// why??/\na", "line 1: only some compilers read the trigraph"),
        ("#if A\n#elif __LINE__ > 1\n#endif", "line 2: unsupported: __LINE__ may be used by an #elif"),
        ("#warning see a/*.h\nb /* c */", "line 1: compilers differ"),
        ("\nR\"(open\"", "line 2: a raw string never ends"),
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
fn utf16_source_is_converted_and_latin1_is_kept() {
    let dir = Dir::new();
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    dir.write("a.cl", utf16("\u{feff}#include \"b.h\"\r\n\"é\" // c\r\n"));
    dir.write("b.h", b"\"\xe9\"\n");
    dir.run(
        "kernpress pack a.cl -o x.kpa --inline-includes --strip-comments; kernpress extract x.kpa -o out",
    );
    assert_eq!(dir.read("out/a.cl"), b"\"\xe9\"\n\"\xc3\xa9\"\n");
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
    dir.write("a.bin", noise(1, 120_000));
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
