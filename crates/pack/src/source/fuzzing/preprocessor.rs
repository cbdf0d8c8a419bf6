//! A small preprocessor that does evaluate conditions, by which the inliner is judged.
//!
//! It gives up on what it does not know.

use crate::source::directive::Directive;
use crate::source::language::Language;
use crate::source::lexer::{Line, lines, normalise};
use memchr::memmem;
use std::collections::BTreeSet;

const MAX_INCLUDES: usize = 200;

/// The lines that are compiled from the first of the files, or `None` if they cannot be judged.
/// The macro `outside` is set before they are read.
pub fn compile_files(names: &[&str], texts: &[&[u8]], outside: &str) -> Option<Vec<Vec<u8>>> {
    let texts = Vec::from_iter(texts.iter().map(|text| normalise(text)));
    let mut files = Vec::new();
    for text in &texts {
        // The first two could run on into the next file, the third is the inliner's own, and the last may call for `#line`.
        if ["\\", "R\"", "KERNPRESS", "_"].iter().any(|word| memmem::find(text, word.as_bytes()).is_some()) {
            return None;
        }
        files.push(lines(text, Language::C).ok()?);
    }
    Preprocessor::new(names, &files, outside).compile()
}

/// The lines that are compiled from text that can include nothing.
pub fn compile_inlined(text: &[u8], outside: &str) -> Option<Vec<Vec<u8>>> {
    Preprocessor::new(&[], &[lines(text, Language::C).ok()?], outside).compile()
}

/// The argument of a directive, if it is one word.
fn identifier(directive: &Directive) -> Option<&str> {
    let word = directive.argument.as_str();
    let is_word = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_word { Some(word) } else { None }
}

struct Preprocessor<'a> {
    names: &'a [&'a str],
    files: &'a [Vec<Line<'a>>],
    defined: BTreeSet<String>,
    /// The files whose `#pragma once` has been read.
    done: BTreeSet<usize>,
    includes: usize,
    compiled: Vec<Vec<u8>>,
}

impl<'a> Preprocessor<'a> {
    fn new(names: &'a [&'a str], files: &'a [Vec<Line<'a>>], outside: &str) -> Self {
        let defined = BTreeSet::from([outside.to_owned()]);
        Self { names, files, defined, done: BTreeSet::new(), includes: 0, compiled: Vec::new() }
    }

    fn compile(mut self) -> Option<Vec<Vec<u8>>> {
        // The inliner also reads the files that are included under a false condition.
        if !self.files.iter().all(|lines| is_well_formed(lines)) {
            return None;
        }
        self.read(0)?;
        Some(self.compiled)
    }

    fn read(&mut self, file: usize) -> Option<()> {
        // Whether each open branch is taken.
        let mut branches = Vec::new();
        for line in &self.files[file] {
            let is_live = !branches.contains(&false);
            let Some(directive) = Directive::of(line) else {
                if is_live && !line.is_blank() {
                    self.compiled.push(line.code.trim_ascii().into());
                }
                continue;
            };
            match directive.name.as_str() {
                "if" if directive.argument == "0" => branches.push(false),
                "ifdef" => branches.push(self.defined.contains(identifier(&directive)?)),
                "ifndef" => branches.push(!self.defined.contains(identifier(&directive)?)),
                "else" => *branches.last_mut()? ^= true,
                "endif" => branches.truncate(branches.len() - 1),
                "" if directive.argument.is_empty() => {}
                "define" | "undef" | "pragma" | "include" if !is_live => {}
                "undef" => self.defined.retain(|name| *name != directive.argument),
                "define" => self.defined.extend([directive.argument]),
                "pragma" if directive.argument == "once" => self.done.extend([file]),
                "include" => self.include(&directive.argument)?,
                _ => return None,
            }
        }
        Some(())
    }

    fn include(&mut self, argument: &str) -> Option<()> {
        let is_named = |name: &&str| argument == format!("\"{name}\"") || argument == format!("<{name}>");
        let file = self.names.iter().position(is_named)?;
        self.includes += 1;
        if self.includes > MAX_INCLUDES {
            return None;
        }
        if self.done.contains(&file) { Some(()) } else { self.read(file) }
    }
}

/// Whether the file closes its own conditionals, and has only the directives that `read` knows.
fn is_well_formed(lines: &[Line]) -> bool {
    // Whether each open conditional has had its `#else`.
    let mut open = Vec::new();
    for directive in lines.iter().filter_map(Directive::of) {
        match directive.name.as_str() {
            "if" if directive.argument == "0" => open.push(false),
            "ifdef" | "ifndef" if identifier(&directive).is_some() => open.push(false),
            "else" if open.pop() == Some(false) => open.push(true),
            "endif" if !open.is_empty() => open.truncate(open.len() - 1),
            "define" | "undef" if identifier(&directive).is_some() => {}
            "" | "pragma" | "include" => {}
            _ => return false,
        }
    }
    open.is_empty()
}
