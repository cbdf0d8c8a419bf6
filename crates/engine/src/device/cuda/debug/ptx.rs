//! Removes the debugging directives from PTX:
//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#debugging-directives>.
//!
//! They end with no semicolon, so only their grammar says how far they reach. They also refer to one another, so
//! either all go or none does: PTX with one that does not follow the grammar here is left alone.

use crate::device::ptx_tokens::{Tokens, is_word_byte};
use std::ops::Range;

const DEBUG_SECTION: &[u8] = b".debug_";

pub fn strip(image: &[u8]) -> Option<Vec<u8>> {
    let padding = image.iter().rev().take_while(|&&byte| byte == 0).count();
    let text = &image[..image.len() - padding];
    // The driver stops reading at the first NUL.
    if text.contains(&0) {
        return None;
    }
    let cuts = debug_ranges(text)?;
    if cuts.is_empty() {
        return None;
    }
    let mut kept = Vec::with_capacity(text.len());
    let mut copied = 0;
    for cut in cuts {
        let (before, after) = (&text[copied..cut.start], &text[cut.end..]);
        kept.extend(before);
        copied = cut.end;
        let indent = before.iter().rev().take_while(|byte| b" \t".contains(byte)).count();
        let line_start = kept.len() - indent;
        if let Some(rest_len) = empty_rest_of_line(after)
            && kept[..line_start].ends_with(b"\n")
        {
            kept.truncate(line_start);
            copied += rest_len;
        } else if !after.first().is_some_and(|&byte| byte == b',' || byte.is_ascii_whitespace()) {
            // The tokens on either side must stay apart.
            kept.push(b' ');
        }
    }
    kept.extend(&text[copied..]);
    Some(kept)
}

/// The length of the first line of `text` with its end, if it has only blanks and a `//` comment.
fn empty_rest_of_line(text: &[u8]) -> Option<usize> {
    let blanks = text.iter().take_while(|byte| b" \t\r".contains(byte)).count();
    match &text[blanks..] {
        [b'\n', ..] | [b'/', b'/', ..] => Some(memchr::memchr(b'\n', text)? + 1),
        _ => None,
    }
}

/// What is to be cut, in order. It is `None` if anything is not understood.
fn debug_ranges(text: &[u8]) -> Option<Vec<Range<usize>>> {
    let mut cuts = Vec::new();
    let mut tokens = Tokens::new(text);
    while let Some(token) = tokens.next() {
        match token.text {
            b".target" => {
                target_options(&mut tokens, &mut cuts)?;
                continue;
            }
            b".loc" => location(&mut tokens)?,
            b".file" => file(&mut tokens)?,
            b".section" => section(&mut tokens)?,
            // `#line` and the `@@DWARF` of PTX 1 are read by lines, with rules of their own.
            b"#" => return None,
            b"@" if tokens.accept("@").is_some() => return None,
            other if other.starts_with(DEBUG_SECTION) => return None,
            _ => continue,
        }
        // Next to a word, a dot may belong to a number or to the name of an instruction.
        let cut = token.range.start..tokens.at;
        let joins_before = text[..cut.start].last().is_some_and(|&byte| is_word_byte(byte));
        let joins_after = is_word_byte(text[cut.end - 1]) && text.get(cut.end) == Some(&b'.');
        if joins_before || joins_after {
            return None;
        }
        cuts.push(cut);
    }
    Some(cuts)
}

/// Cuts each `, debug`, as ptxas refuses that option where there are no debug sections.
fn target_options(tokens: &mut Tokens, cuts: &mut Vec<Range<usize>>) -> Option<()> {
    tokens.next_if(|first| is_name(first) && first != b"debug")?;
    while let Some(comma) = tokens.accept(",") {
        if tokens.next_if(is_name)?.text == b"debug" {
            cuts.push(comma.range.start..tokens.at);
        }
    }
    Some(())
}

/// The rest of `.loc 1 2 3`, which `, function_name LABEL + 4, inlined_at 1 2 3` may follow.
fn location(tokens: &mut Tokens) -> Option<()> {
    position(tokens)?;
    if tokens.accept(",").is_none() {
        return Some(());
    }
    tokens.accept("function_name")?;
    tokens.next_if(|label| is_name(label) || label.starts_with(DEBUG_SECTION))?;
    if tokens.accept("+").is_some() {
        tokens.next_if(is_integer)?;
    }
    tokens.accept(",")?;
    tokens.accept("inlined_at")?;
    position(tokens)
}

fn position(tokens: &mut Tokens) -> Option<()> {
    for _ in ["file", "line", "column"] {
        tokens.next_if(is_integer)?;
    }
    Some(())
}

/// The rest of `.file 1 "name"`, which a time and a size may follow.
fn file(tokens: &mut Tokens) -> Option<()> {
    tokens.next_if(is_integer)?;
    tokens.next_if(|name| matches!(name, [b'"', .., b'"']))?;
    while tokens.accept(",").is_some() {
        tokens.next_if(is_integer)?;
    }
    Some(())
}

/// The rest of `.section .debug_info { ... }`, which holds only labels and numbers. Any other section may refer to those.
fn section(tokens: &mut Tokens) -> Option<()> {
    tokens.next_if(|name| name.starts_with(DEBUG_SECTION))?;
    tokens.accept("{")?;
    let end = tokens.find(|token| matches!(token.text, b"}" | b"{" | b";" | b"#"))?;
    if end.text == b"}" { Some(()) } else { None }
}

fn is_name(token: &[u8]) -> bool {
    token.first().is_some_and(|&first| is_word_byte(first) && !first.is_ascii_digit())
}

/// ptxas reads `3ret` as two tokens. That is no integer here, so such PTX is left alone.
fn is_integer(token: &[u8]) -> bool {
    match token.strip_suffix(b"U").unwrap_or(token) {
        [] => false,
        [b'0', b'x' | b'X', digits @ ..] => !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit),
        digits => digits.iter().all(u8::is_ascii_digit),
    }
}

#[cfg(test)]
mod tests {
    fn strip(text: &str) -> Option<String> {
        super::strip(text.as_bytes()).map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn every_directive_goes_and_the_code_stays() {
        let text = ".version 8.0\r\n.target sm_80, debug, texmode_unified\r\n.local .b8 x; // .loc 1\n\t.loc\t1 2 3 // k.cu\r\n\
                    ret;\n.file 1 \"/a;b//c.cu\"\n.section .debug_info\n{\n.b8 1\n}\n.section .debug_loc { }\nend\0\0";
        let expected = ".version 8.0\r\n.target sm_80, texmode_unified\r\n.local .b8 x; // .loc 1\nret;\nend";
        assert_eq!(strip(text).as_deref(), Some(expected));
        assert_eq!(strip(expected), None);
    }

    #[test]
    fn lines_mean_nothing() {
        for (text, expected) in [
            (".target sm_80,\n debug\n.address_size 64", ".target sm_80\n.address_size 64"),
            (".target sm_80, debug .address_size 64", ".target sm_80 .address_size 64"),
            (".target sm_80,debug.address_size 64", ".target sm_80 .address_size 64"),
            ("{.loc 1\n2 /* } */ 0x3 ret;}", "{ ret;}"),
            ("a;\n.loc 1 2 3\n, function_name $L + 1,\ninlined_at 1 2 3\nb;", "a;\nb;"),
            ("/*\n.loc 1 2 3\n*/ .file 1\n\"a\\\", 2, 3 b", "/*\n.loc 1 2 3\n*/  b"),
            (
                ".pragma \"\n.loc 1 2 3\n\";.section.debug_str{L:// }\n.b8 1}b",
                ".pragma \"\n.loc 1 2 3\n\"; b",
            ),
        ] {
            assert_eq!(strip(text).as_deref(), Some(expected));
        }
    }

    #[test]
    fn one_directive_that_is_not_understood_keeps_them_all() {
        for odd in [
            ".loc 1 2 ret;",
            ".loc 1 2 3ret;",
            ".loc 1 2 3.5",
            "ld.loc 1 2 3",
            ".loc 1 2 3,",
            ".file 2 \"open",
            ".target debug",
            ".section .debug_info {",
            ".section .other { .b32 L }",
            ".b32 .debug_info",
            "@@DWARF .byte 1",
            "#line 3 \"a\"",
            "\0.loc 1 2 3",
        ] {
            assert_eq!(strip(&format!(".file 1 \"a\"\n{odd}\n")), None, "{odd}");
        }
    }
}
