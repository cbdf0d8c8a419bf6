//! Prepares source for a compiler that has no files: includes are inlined, comments are stripped.
//!
//! Conditions are not evaluated, since their macros are set at run time. A header with a guard or
//! `#pragma once` is left out only where an earlier copy is sure to have been compiled.

use super::directive::Directive;
use super::guards::{guard_macro, has_pragma_once};
use super::language::{Language, SourceExtension};
use super::lexer::{Line, UnendedComment, lines, normalise};
use super::scopes::{Protection, Scopes};
use crate::base::error::{Context, Result, fail};
use crate::base::sys::map::Mapped;
use crate::device::kind::identify;
use kernpress_loader::Kind;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh64::Xxh64;

const MAX_DEPTH: usize = 64;
/// The most text that may be read to prepare one file.
const MAX_TEXT: usize = 256 << 20;
/// What opening a file counts as, so that the limit also ends a flood of tiny ones.
const TEXT_PER_FILE: usize = 4096;

/// How to prepare source files, which are known by their extensions.
/// Either step also drops a byte-order mark and turns line ends into `\n`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SourceOptions {
    /// Replace each `#include` by the file that it names.
    pub inline_includes: bool,
    /// Where to look for includes, after the including file's own folder.
    pub include_folders: Vec<PathBuf>,
    /// Drop comments and blank lines.
    pub strip_comments: bool,
    /// The extensions of further source files.
    pub extensions: Vec<SourceExtension>,
}

impl SourceOptions {
    /// Whether a step is asked for, and passes over this file although it is text.
    #[doc(hidden)]
    pub fn passes_over(&self, path: &Path, content: &[u8]) -> bool {
        (self.inline_includes || self.strip_comments)
            && Language::of(path, &self.extensions).is_none()
            && identify(content).kind == Kind::Text
    }
}

/// The content to store for a file. The files that it includes are added to `read`.
pub fn prepare<'a>(
    path: &Path,
    content: &'a [u8],
    options: &SourceOptions,
    read: &mut BTreeSet<PathBuf>,
) -> Result<Cow<'a, [u8]>> {
    let language = Language::of(path, &options.extensions);
    let Some(language) = language.filter(|_| options.inline_includes || options.strip_comments) else {
        return Ok(content.into());
    };
    let mut inliner = Inliner {
        options,
        language,
        read,
        output: Vec::new(),
        scopes: Scopes::default(),
        open_files: Vec::new(),
        stand_ins: BTreeMap::new(),
        fingerprints: BTreeMap::new(),
        guard_owners: BTreeMap::new(),
        text_read: 0,
    };
    inliner.add_file(path, &fs::canonicalize(path)?, content)?;
    Ok(inliner.output.into())
}

/// A file has a `path`, by which it was found, and a `real` one, which tells it from other files.
struct Inliner<'a> {
    options: &'a SourceOptions,
    /// That of the first file. The compiler reads its includes by the same rules.
    language: Language,
    read: &'a mut BTreeSet<PathBuf>,
    output: Vec<u8>,
    scopes: Scopes,
    /// The real paths of the files that are being inlined, the innermost last.
    open_files: Vec<PathBuf>,
    /// The guard that stands in for each `#pragma once` under a condition.
    stand_ins: BTreeMap<PathBuf, String>,
    fingerprints: BTreeMap<PathBuf, u64>,
    /// The first file that each macro guards.
    guard_owners: BTreeMap<String, PathBuf>,
    text_read: usize,
}

/// What becomes of a directive's own line.
#[derive(PartialEq, Eq)]
enum Fate {
    Kept,
    Replaced,
}

impl Inliner<'_> {
    fn add_file(&mut self, path: &Path, real: &Path, content: &[u8]) -> Result<()> {
        self.open_files.push(real.into());
        let result = self.add_content(path, real, content).in_file(path);
        self.open_files.pop();
        result
    }

    fn add_content(&mut self, path: &Path, real: &Path, content: &[u8]) -> Result<()> {
        self.text_read += content.len() + TEXT_PER_FILE;
        if self.text_read > MAX_TEXT || self.open_files.len() > MAX_DEPTH {
            fail!(Limit, "includes come to more than 256 MiB, or nest more than {MAX_DEPTH} deep");
        }
        if content.contains(&0) {
            fail!(Unsupported, "source must be UTF-8 or ASCII, and this has zero bytes as UTF-16 does");
        }
        let text = normalise(content, self.language);
        let lines = match lines(&text, self.language) {
            Ok(lines) => lines,
            Err(UnendedComment { line }) => fail!(Damaged, "line {line}: a comment never ends"),
        };
        if self.options.inline_includes {
            return self.inline_lines(path, real, &lines);
        }
        for line in &lines {
            self.emit(line);
        }
        Ok(())
    }

    fn inline_lines(&mut self, path: &Path, real: &Path, lines: &[Line]) -> Result<()> {
        let directives: Vec<_> = lines.iter().map(Directive::of).collect();
        let guard = self.own_guard(real, lines, &directives);
        let file = self.scopes.enter_file(guard.is_some());
        let is_once = has_pragma_once(&directives);
        // `#pragma once` means nothing in inlined text. Where it is not known which copy will be the
        // first to be compiled, a guard must stand in for it.
        let needs_stand_in = is_once && (self.scopes.is_conditional() || self.stand_ins.contains_key(real));
        if needs_stand_in {
            self.open_stand_in(path, real);
        }
        if is_once {
            self.scopes.note_compiled(real.into(), Protection::PragmaOnce);
        } else if let Some(name) = guard {
            self.scopes.note_compiled(real.into(), Protection::Macro(name));
        }

        for (line, directive) in lines.iter().zip(&directives) {
            if let Some(directive) = directive {
                if self.resolve(path, line, directive)? == Fate::Replaced {
                    continue;
                }
                self.scopes.follow(directive, file);
            }
            self.emit(line);
        }

        self.scopes.leave_file(file);
        if needs_stand_in {
            self.output.extend(b"#endif\n");
        }
        Ok(())
    }

    /// The file's guard macro, unless that also guards an earlier file. It may then be defined
    /// already, so that nothing in this one is compiled.
    fn own_guard(&mut self, real: &Path, lines: &[Line], directives: &[Option<Directive>]) -> Option<String> {
        let name = guard_macro(lines, directives)?;
        let owner = self.guard_owners.entry(name.clone()).or_insert_with(|| real.into());
        if owner == real { Some(name) } else { None }
    }

    fn open_stand_in(&mut self, path: &Path, real: &Path) {
        if !self.stand_ins.contains_key(real) {
            let stem = format!("KERNPRESS_ONCE_{:016X}", self.fingerprint(path, 0));
            // Two copies of a file are two headers to a compiler.
            let copies = self.stand_ins.values().filter(|name| name.starts_with(&stem)).count();
            self.stand_ins.insert(real.into(), format!("{stem}_{copies}"));
        }
        let name = &self.stand_ins[real];
        self.output.extend(format!("#ifndef {name}\n#define {name}\n").bytes());
    }

    /// A hash of a header's name and code, and of all that it includes. It tells the header from those of other entries
    /// that are compiled with this one, and is the same wherever the tree lies. A fault is reported by the inlining.
    fn fingerprint(&mut self, path: &Path, depth: usize) -> u64 {
        let (Ok(real), Ok(content)) = (fs::canonicalize(path), Mapped::open(path)) else { return 0 };
        if self.fingerprints.contains_key(&real) || depth > MAX_DEPTH {
            return self.fingerprints.get(&real).copied().unwrap_or_default();
        }
        // This ends a cycle.
        self.fingerprints.insert(real.clone(), 0);
        let mut hash = Xxh64::default();
        hash.update(real.file_name().unwrap_or_default().as_encoded_bytes());
        let text = normalise(&content, self.language);
        for line in lines(&text, self.language).unwrap_or_default() {
            hash.update(&line.code);
            let include = Directive::of(&line).filter(|directive| directive.name == "include");
            if let Some(Some(inner)) = include.and_then(|include| self.locate(path, &include.argument)) {
                hash.update(&self.fingerprint(&inner, depth + 1).to_le_bytes());
            }
        }
        self.fingerprints.insert(real, hash.digest());
        hash.digest()
    }

    /// Deals with the directives that depend on files. `path` is the file that has this one.
    fn resolve(&mut self, path: &Path, line: &Line, directive: &Directive) -> Result<Fate> {
        if directive.is_pragma_once() {
            return Ok(Fate::Replaced);
        }
        let number = line.number;
        match directive.name.as_str() {
            "include" if !self.scopes.is_dead(directive) => {
                self.include(path, &directive.argument).at(format_args!("line {number}"))
            }
            "if" | "elif" if !self.scopes.is_dead(directive) && self.tests_own_file(&directive.argument) => {
                fail!(Unsupported, "line {number}: __has_include cannot be answered once the files are gone")
            }
            _ => Ok(Fate::Kept),
        }
    }

    /// Whether a condition asks for a file that only this machine may have.
    fn tests_own_file(&self, condition: &str) -> bool {
        let condition = condition.replace([' ', '\t'], "");
        condition.split("__has_include(").skip(1).any(|operand| match between(operand, '<', '>') {
            Some(name) => self.find(None, name).is_some(),
            None => operand.starts_with('"'),
        })
    }

    /// Looks for an included file, first in `own_folder` and then in those of the options.
    fn find(&self, own_folder: Option<&Path>, name: &str) -> Option<PathBuf> {
        // Source that was written on Windows may have backslashes.
        let name = name.replace('\\', "/");
        let folders = own_folder.into_iter().chain(self.options.include_folders.iter().map(PathBuf::as_path));
        folders.map(|folder| folder.join(&name)).find(|path| path.is_file())
    }

    /// Looks for the file that `argument` names in the file `from`. It is `None` if `argument` is no name.
    fn locate(&self, from: &Path, argument: &str) -> Option<Option<PathBuf>> {
        match between(argument, '"', '"') {
            Some(name) => Some(self.find(from.parent(), name)),
            None => Some(self.find(None, between(argument, '<', '>')?)),
        }
    }

    /// Inlines the file that `argument` names in the file `from`.
    fn include(&mut self, from: &Path, argument: &str) -> Result<Fate> {
        let Some(found) = self.locate(from, argument) else {
            fail!(Unsupported, "#include {argument} names its file through a macro, which cannot be inlined")
        };
        // The compiler that runs later has headers of its own, as Metal's and NVRTC do.
        if found.is_none() && argument.starts_with('<') {
            return Ok(Fate::Kept);
        }
        let Some(path) = found else {
            fail!(Request, "cannot find the include {argument}; add its folder with -I");
        };
        let real = fs::canonicalize(&path)?;
        if !self.scopes.has_compiled(&real) {
            if self.open_files.contains(&real) {
                fail!(Request, "{argument} includes itself, and no guard encloses all of it");
            }
            self.read.insert(path.clone());
            self.add_file(&path, &real, &Mapped::open(&path)?)?;
        }
        Ok(Fate::Replaced)
    }

    fn emit(&mut self, line: &Line) {
        let text = if !self.options.strip_comments {
            line.text
        } else if line.is_blank() {
            return;
        } else {
            let trailing_blanks = line.code.iter().rev().take_while(|byte| b" \t".contains(byte)).count();
            &line.code[..line.code.len() - trailing_blanks]
        };
        self.output.extend(text);
        self.output.push(b'\n');
        // A backslash at the very end of a file must not join the next file's first line.
        if text.ends_with(b"\\") && self.language != Language::Wgsl {
            self.output.push(b'\n');
        }
    }
}

/// What lies between the `open` that starts `text` and the next `close`.
fn between(text: &str, open: char, close: char) -> Option<&str> {
    let (inside, _) = text.strip_prefix(open)?.split_once(close)?;
    Some(inside)
}
