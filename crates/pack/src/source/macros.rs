//! Collects the words of a source and of its macros, to tell whether its expansion could contain a given word.
//!
//! Nothing is expanded, since the conditions are not known. Every definition of a macro counts, and where tokens are
//! pasted, any words at hand may be joined. So the answer is either "no" or "maybe".

use super::directive::Directive;
use super::search::FileId;
use super::tokens::{PASTE, Tokens, is_word};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

/// The operators that ask whether a file exists.
pub const FILE_TESTS: [&str; 3] = ["__has_include", "__has_include_next", "__has_embed"];
pub const ONCE: &str = "once";
pub const POP_MACRO: &str = "pop_macro";

#[derive(Clone)]
pub struct Place {
    pub path: Rc<Path>,
    pub line: usize,
}

/// Words and `##`, each with the first place that has it.
type Words = BTreeMap<String, Place>;

/// A use of one of the `FILE_TESTS`.
pub struct FileTest {
    pub operator: &'static str,
    /// The `<name>` that it asks for. It is `None` if that is quoted, or comes from a macro's argument.
    pub name: Option<String>,
    pub place: Place,
}

#[derive(Default)]
pub struct Macros {
    /// What each macro's definitions contain, but for their parameters.
    bodies: BTreeMap<String, Words>,
    if_conditions: Words,
    elif_conditions: Words,
    /// The rest of each file.
    code: BTreeMap<FileId, Words>,
    pub file_tests: Vec<FileTest>,
    /// The first `#line`.
    pub line_directive: Option<Place>,
}

impl Macros {
    /// Takes in a line of `file` that is no directive.
    pub fn add_code(&mut self, file: &FileId, text: &str, place: &Place) {
        let words = self.code.entry(file.clone()).or_default();
        collect(Tokens(text), &BTreeSet::new(), place, words, &mut self.file_tests);
    }

    pub fn add_directive(&mut self, file: &FileId, directive: &Directive, place: &Place) {
        let mut tokens = directive.tokens();
        match directive.name.as_str() {
            "if" => collect(tokens, &BTreeSet::new(), place, &mut self.if_conditions, &mut self.file_tests),
            "elif" => {
                collect(tokens, &BTreeSet::new(), place, &mut self.elif_conditions, &mut self.file_tests)
            }
            "define" => {
                let body = self.bodies.entry(tokens.next().unwrap_or_default().into()).or_default();
                let mut parameters = BTreeSet::new();
                if tokens.0.starts_with('(') {
                    parameters.insert("__VA_ARGS__");
                    parameters.extend(
                        tokens.by_ref().take_while(|&token| token != ")").filter(|token| is_word(token)),
                    );
                }
                collect(tokens, &parameters, place, body, &mut self.file_tests);
            }
            // The inliner follows these two itself. Other pragmas may expand macros.
            "pragma" if directive.is_pragma_once() || directive.popped_macro().is_some() => {}
            "pragma" => self.add_code(file, &directive.argument, place),
            _ if directive.sets_line_number() => {
                self.line_directive.get_or_insert_with(|| place.clone());
                self.add_code(file, &directive.argument, place);
            }
            _ => {}
        }
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.bodies.contains_key(name)
    }

    /// What any line may expand to.
    pub fn everywhere(&self) -> Expansion<'_> {
        self.expand(
            self.code
                .values()
                .chain(self.bodies.values())
                .chain([&self.if_conditions, &self.elif_conditions]),
        )
    }

    /// What `#if` and `#elif` may expand to.
    pub fn in_conditions(&self) -> Expansion<'_> {
        self.expand([&self.if_conditions, &self.elif_conditions])
    }

    pub fn in_elif_conditions(&self) -> Expansion<'_> {
        self.expand([&self.elif_conditions])
    }

    /// What the code of these files may expand to.
    pub fn in_files(&self, files: &BTreeSet<FileId>) -> Expansion<'_> {
        self.expand(files.iter().filter_map(|file| self.code.get(file)))
    }

    fn expand<'a>(&'a self, start: impl IntoIterator<Item = &'a Words>) -> Expansion<'a> {
        let mut found = BTreeMap::new();
        let mut waiting = Vec::from_iter(start);
        while let Some(words) = waiting.pop() {
            for (word, place) in words {
                if found.contains_key(word.as_str()) {
                    continue;
                }
                found.insert(word.as_str(), place);
                waiting.extend(self.bodies.get(word));
                // A pasted word may be the name of any macro.
                if word == PASTE {
                    waiting.extend(self.bodies.values());
                }
            }
        }
        Expansion(found)
    }
}

/// Adds the words among `tokens` to `words`, and the uses of the `FILE_TESTS` to `file_tests`.
fn collect(
    mut tokens: Tokens,
    parameters: &BTreeSet<&str>,
    place: &Place,
    words: &mut Words,
    file_tests: &mut Vec<FileTest>,
) {
    while let Some(token) = tokens.next() {
        if token == "defined" {
            // This only asks whether the compiler has the operator.
            let _ = FILE_TESTS.iter().any(|test| tokens.accept(&[test]) || tokens.accept(&["(", test, ")"]));
        } else if let Some(operator) = FILE_TESTS.into_iter().find(|&test| test == token) {
            let name = angled_name(&mut tokens);
            let name = name.filter(|name| Tokens(name).all(|token| !parameters.contains(token)));
            file_tests.push(FileTest { operator, name, place: place.clone() });
        } else if token == "_Pragma" && begins_harmless_pragma(tokens.clone()) {
            continue;
        } else if (is_word(token) || token == PASTE)
            && !parameters.contains(token)
            && !words.contains_key(token)
        {
            words.insert(token.into(), place.clone());
        }
    }
}

/// Reads `(<name>`, and returns the name with its brackets.
fn angled_name(tokens: &mut Tokens) -> Option<String> {
    if !tokens.accept(&["(", "<"]) {
        return None;
    }
    let (name, rest) = tokens.0.split_once('>').unwrap_or((tokens.0, ""));
    tokens.0 = rest;
    Some(format!("<{}>", name.trim()))
}

/// Whether what follows a `_Pragma` is written out, and has no effect on includes, as with `("unroll")`.
fn begins_harmless_pragma(mut tokens: Tokens) -> bool {
    tokens.accept(&["(", "\""])
        && tokens.next().is_some_and(|word| is_word(word) && word != ONCE && word != POP_MACRO)
}

/// The words that some lines may expand to.
pub struct Expansion<'a>(BTreeMap<&'a str, &'a Place>);

impl<'a> Expansion<'a> {
    /// The first of the ASCII `words` that may come about, and a place that has it or its first part.
    pub fn find(&self, words: &[&'static str]) -> Option<(&'static str, &'a Place)> {
        words.iter().find_map(|&word| Some((word, self.0.get(word).copied().or_else(|| self.pasted(word))?)))
    }

    fn pasted(&self, word: &str) -> Option<&'a Place> {
        self.0.get(PASTE)?;
        // For each position from which the rest of `word` can be joined, the place of the part that starts there.
        let mut parts = vec![None; word.len()];
        for start in (0..word.len()).rev() {
            let ends =
                (start + 1..=word.len()).rev().filter(|&end| end == word.len() || parts[end].is_some());
            let part = ends.filter_map(|end| self.0.get(&word[start..end]).copied()).next();
            parts[start] = part;
        }
        parts[0]
    }
}
