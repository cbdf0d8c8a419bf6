//! The checks that the fuzzer and a seeded test both make of the lexer, the stripper and the inliner.

mod preprocessor;

use super::directive::Directive;
use super::language::Language;
use super::lexer::{BLANKS, Line, lines, normalise};
use super::{SourceOptions, prepare};
use kernpress_base::error::{ErrorKind, Result};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// An input is the texts of these files, with `SEPARATOR` between them. The first is prepared.
const FILES: [&str; 4] = ["main.cl", "a.h", "b.h", "c.h"];
const SEPARATOR: u8 = 0x1c;
/// Each of these is set from outside in turn: one that no seed uses, a setting, and two guards.
const OUTSIDE_MACROS: [&str; 4] = ["UNUSED", "X", "GA", "GB"];
/// Includes multiply an input, so a longer one could take seconds.
const MAX_INPUT: usize = 4096;

/// Prepares `data` as source in each way, and panics if the result is wrong.
pub fn includes(data: &[u8]) {
    check(data);
}

/// Inputs that reach each kind of comment, literal, guard and include.
pub fn include_seeds() -> Vec<Vec<u8>> {
    let seeds: [&[&str]; 8] = [
        &["a / b /* c */ * d // e\n/*/ f\n*/ g /\\\n/ h\n"],
        &["\u{feff}a/**/b // c \\ \r\n d\r\"// \\\" /*\" '\"' 1'000 /\\\n* e *\\\n/ u8R\"x(// )\" f)x\" g\\"],
        &[
            "#include \"a.h\"\n#include <b.h> // why\n#include \"a.h\"\n#include \"c.h\"\n#include \"c.h\"\nmain\n",
            "#ifndef GA\n#define GA\n#include \"b.h\"\na\n#endif\n",
            "#pragma once\n#include \"a.h\"\nb\n",
            "c /* plain */\n",
        ],
        &[
            "#ifdef X\n#include \"a.h\"\n#include \"b.h\"\n#else\nother\n#endif\n#include \"b.h\"\n#include \"a.h\"\n",
            "#pragma once\n#include \"c.h\"\na\n",
            "#ifndef GB\n#define GB\n#include \"c.h\"\nb\n#endif\n",
            "#pragma once\nc\n",
        ],
        &[
            "#ifdef X\n#include \"a.h\"\n#else\n#include \"a.h\"\n#endif\n#include \"b.h\"\n#include \"b.h\"\n",
            "#pragma once\na\n",
            "#ifndef GB\n#define GB\nfirst\n#else\nagain\n#endif\n",
        ],
        &[
            "#if 0\n#include \"absent.h\"\n#else\n#include \"a.h\"\n#endif\n#include \"a.h\"\n",
            "#pragma once\na\n",
        ],
        &["#include \"a.h\"\n#undef GA\n#include \"a.h\"\n", "#if !defined(GA)\n#define GA 1\na\n#endif"],
        &["#if X\n#include <absent.h>\n#elif __has_include(<a.h>)\n#endif\n#include NAME\n/* open"],
    ];
    let join = |files: &&[&str]| Vec::from_iter(files.iter().map(|text| text.as_bytes())).join(&SEPARATOR);
    seeds.iter().map(join).collect()
}

/// Returns whether the inlined text could be judged by the reference preprocessor.
fn check(data: &[u8]) -> bool {
    let data = &data[..data.len().min(MAX_INPUT)];
    let mut texts: Vec<&[u8]> = data.splitn(FILES.len(), |&byte| byte == SEPARATOR).collect();
    texts.resize(FILES.len(), b"");
    let folder = tempfile::tempdir().expect("a directory for the files");
    for (name, text) in FILES.iter().zip(&texts) {
        fs::write(folder.path().join(name), text).expect("room for the files");
    }
    check_lines(texts[0]);
    check_stripping(folder.path(), texts[0]);
    let stays_inside = !texts.iter().any(|text| may_name_outside(&normalise(text)));
    stays_inside && check_inlining(folder.path(), &texts)
}

/// Whether an include could have an absolute path or `..`, even through a continuation or with
/// backslashes. It looks only at pairs of bytes, so as not to rely on the lexer that is being tested.
fn may_name_outside(data: &[u8]) -> bool {
    data.windows(2).any(|pair| matches!(pair, [b'"' | b'<', b'/' | b'\\'] | [b'.', b'.' | b'\\']))
}

/// The lines are the whole text, in order, and each knows its number.
fn check_lines(content: &[u8]) {
    let text = normalise(content);
    assert!(!text.contains(&b'\r'));
    let Ok(lines) = lines(&text, Language::C) else { return };
    let mut joined = Vec::new();
    for line in &lines {
        assert_eq!(line.number, 1 + memchr::memchr_iter(b'\n', &joined).count());
        joined.extend(line.text);
        joined.push(b'\n');
    }
    // The text need not end its last line.
    assert!(joined == text || joined[..joined.len() - 1] == text);
}

/// Stripping leaves no comment and no blank line, adds nothing, and takes nothing from text with no `/`.
fn check_stripping(folder: &Path, content: &[u8]) {
    let options = SourceOptions { strip_comments: true, ..SourceOptions::default() };
    let stripped = match prepare_main(folder, content, &options) {
        Ok(stripped) => stripped,
        Err(error) => {
            match error.kind() {
                ErrorKind::Unsupported => {
                    assert!(content.iter().any(|byte| b"\0?*".contains(byte)), "{error}")
                }
                ErrorKind::Damaged => assert!(content.contains(&b'*') || content.contains(&b'R'), "{error}"),
                _ => panic!("{error}"),
            }
            return;
        }
    };
    // Line ends stay where `__LINE__` may be used, and so does a comment that has one or follows a backslash.
    let text = normalise(content);
    let original = lines(&text, Language::C).expect("it has been stripped");
    let reads_file = |line| Directive::of(line).is_some_and(|directive| directive.reads_file());
    let ends_in_backslash =
        |line: &Line| line.joined.iter().rfind(|byte| !BLANKS.contains(byte)) == Some(&b'\\');
    let may_keep_some =
        content.contains(&b'_') || original.iter().any(|line| reads_file(line) || ends_in_backslash(line));
    for line in lines(&stripped, Language::C).expect("no comment is left open") {
        assert!(may_keep_some || line.code == line.text, "a comment is left");
        assert!(may_keep_some || !line.is_blank(), "a blank line is left");
    }
    let visible =
        |text: &[u8]| Vec::from_iter(text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()));
    let before = visible(&normalise(content));
    let after = visible(&stripped);
    let mut rest = before.iter();
    assert!(after.iter().all(|byte| rest.any(|original| original == byte)), "a byte was added or moved");
    if !content.contains(&b'/') {
        assert_eq!(after, before);
    }
    // With no literal for it to stand in, a comment is known without the lexer.
    if !may_keep_some && !content.contains(&b'"') && !content.contains(&b'\'') {
        let joined = String::from_utf8_lossy(&stripped).replace("\\\n", "");
        assert!(!joined.contains("//") && !joined.contains("/*"), "a comment is left");
    }
}

/// Whichever macro is set from outside, the same lines are compiled as before.
fn check_inlining(folder: &Path, texts: &[&[u8]]) -> bool {
    let mut judged = false;
    for strip_comments in [false, true] {
        let options = SourceOptions {
            inline_includes: true,
            include_folders: vec![folder.into()],
            strip_comments,
            extensions: Vec::new(),
        };
        let inlined = match prepare_main(folder, texts[0], &options) {
            Ok(inlined) => inlined,
            Err(error) => {
                assert!(error.path().is_some_and(|path| path.starts_with(folder)), "{error}");
                return false;
            }
        };
        for outside in OUTSIDE_MACROS {
            let Some(expected) = preprocessor::compile_files(&FILES, texts, outside) else { continue };
            assert_eq!(preprocessor::compile_inlined(&inlined, outside), Some(expected));
            judged = true;
        }
    }
    judged
}

fn prepare_main(folder: &Path, content: &[u8], options: &SourceOptions) -> Result<Vec<u8>> {
    let mut read = BTreeSet::new();
    let result = prepare(&folder.join(FILES[0]), content, options, &mut read);
    for path in read {
        assert!(FILES.iter().any(|name| path == folder.join(name)), "{} was read", path.display());
    }
    Ok(result?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CASES: usize = 600;
    /// What is inserted at any byte, with `|` between them.
    const FRAGMENTS: &str = "/|*|/*|*/|//|\\|\\\n|\n|\r|\"|'|R\"(|)\"|1| |\0|\n#if 0\n|\n#else\n|\n#endif\n";
    /// What is inserted between lines. These keep a source well formed.
    const LINES: [&str; 10] = [
        "#undef GA\n",
        "#ifdef X\n#undef GB\n#endif\n",
        "#define GB\n",
        "#ifndef X\n#pragma once\n#endif\n",
        "#include \"a.h\"\n",
        "#include <b.h>\n",
        "#include \"c.h\"\n",
        "#ifdef X\n#include \"b.h\"\n#endif\n",
        "#ifndef X\n#include \"c.h\"\n#else\nset\n#endif\n",
        "#if 0\n#include \"a.h\"\n#endif\n",
    ];

    /// Marsaglia's xorshift.
    struct Random(u64);

    impl Random {
        fn below(&mut self, limit: usize) -> usize {
            self.0 ^= self.0 << 13;
            self.0 ^= self.0 >> 7;
            self.0 ^= self.0 << 17;
            (self.0 % limit as u64) as usize
        }
    }

    #[test]
    fn mutated_sources_keep_their_meaning() {
        let seeds = include_seeds();
        seeds.iter().for_each(|seed| includes(seed));
        let fragments = Vec::from_iter(FRAGMENTS.split('|'));
        let mut random = Random(1);
        let mut judged = 0;
        for case in 0..CASES {
            let mut data = seeds[random.below(seeds.len())].clone();
            for _ in 0..=random.below(4) {
                let mut at = random.below(data.len() + 1);
                let piece = if case % 2 == 0 {
                    fragments[random.below(fragments.len())]
                } else {
                    while at > 0 && ![b'\n', SEPARATOR].contains(&data[at - 1]) {
                        at -= 1;
                    }
                    LINES[random.below(LINES.len())]
                };
                data.splice(at..at, piece.bytes());
            }
            // This is shown only if the test fails.
            println!("{}", data.escape_ascii());
            judged += usize::from(check(&data));
        }
        assert!(judged > CASES / 10, "only {judged} cases were judged");
    }

    #[test]
    fn no_name_leads_out_of_the_folder() {
        for name in ["\"/a\"", "</a>", "\"\\a\"", "\"\\\n/a\"", "\"../a\"", "<.\\\n./a>", "\".\\ \r\n./a\""] {
            assert!(may_name_outside(format!("#include {name}").as_bytes()), "{name}");
        }
    }
}
