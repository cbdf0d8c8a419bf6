//! Removes the debugging directives from PTX:
//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#debugging-directives>.
//!
//! Compilers write each on a line of its own. They refer to one another, so either all go or none does:
//! PTX in which one shares its line with anything else is left alone.

/// Each takes one line.
const DIRECTIVES: [&str; 3] = [".loc", ".file", "@@DWARF"];

/// A line without its comment. A file's name may hold slashes, but it is then cut after its directive.
fn code_of(line: &str) -> &str {
    line.split_once("//").map_or(line, |(code, _)| code).trim_ascii()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| c.is_ascii_whitespace() || ",;{}".contains(c)).filter(|word| !word.is_empty())
}

/// Whether a line that begins with a directive has all of it, and nothing else.
fn stands_alone(code: &str) -> bool {
    let mut unquoted = code.split('"').step_by(2);
    !code.ends_with(',') && !unquoted.any(|part| part.contains([';', '{', '}', '/']))
}

pub fn strip(image: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(image).ok()?.trim_end_matches('\0');
    let mut kept = String::with_capacity(text.len());
    let mut is_in_section = false;
    for line in text.split_inclusive('\n') {
        let code = code_of(line);
        let mut first_words = words(code);
        let first = first_words.next().unwrap_or_default();
        if is_in_section || (first == ".section" && first_words.next()?.starts_with(".debug_")) {
            // A section holds only labels and numbers, so the first closing brace is its own.
            is_in_section = !code.ends_with('}');
            if code.trim_end_matches('}').contains(['}', '/', ';']) {
                return None;
            }
        } else if DIRECTIVES.contains(&first) {
            if !stands_alone(code) {
                return None;
            }
        } else if words(code).any(|word| DIRECTIVES.contains(&word) || word.starts_with(".debug_")) {
            return None;
        } else if first == ".target" && words(code).any(|word| word == "debug") {
            // ptxas refuses this option where there are no debug sections.
            let options = Vec::from_iter(words(code).skip(1).filter(|&word| word != "debug"));
            kept += &format!(".target {}\n", options.join(", "));
        } else {
            kept += line;
        }
    }
    if is_in_section || kept.len() == text.len() {
        return None;
    }
    Some(kept.into())
}

#[cfg(test)]
mod tests {
    fn strip(text: &str) -> Option<String> {
        super::strip(text.as_bytes()).map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn every_directive_goes_and_the_code_stays() {
        let text = ".version 8.0\r\n.target sm_80, debug, texmode_unified\r\n.local .b8 x; // .loc 1\n\t.loc\t1 2 3\r\n\
                    ret;\n.file 1 \"/a;b//c.cu\"\n.section .debug_info\n{\n.b8 1\n}\n.section .debug_loc { }\nend\0\0";
        let expected = ".version 8.0\r\n.target sm_80, texmode_unified\n.local .b8 x; // .loc 1\nret;\nend";
        assert_eq!(strip(text).as_deref(), Some(expected));
        assert_eq!(strip(expected), None);
    }

    #[test]
    fn a_directive_that_shares_its_line_keeps_them_all() {
        for odd in [
            ".loc 1 2 3 ret;",
            "{ .loc 1 2 3",
            ".loc 1 2 3 */",
            ".loc 1 2 3,",
            ".section .debug_info {",
            ".section .debug_info { } ret;",
        ] {
            assert_eq!(strip(&format!(".file 1 \"a\"\n{odd}\n")), None, "{odd}");
        }
    }
}
