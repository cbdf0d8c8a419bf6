//! Prepares source for a compiler that has no files: includes are inlined, comments are stripped.
//!
//! Conditions are not evaluated, since their macros are set at run time. A header with a guard or
//! `#pragma once` is left out only where it is sure to add nothing.

use super::checks::{Precautions, Seen};
use super::directive::{Directive, Nesting};
use super::guards::{Once, check_nesting, guard_macro, pragma_once};
use super::language::Language;
use super::lexer::{Line, lines, normalise};
use super::macros::Place;
use super::options::SourceOptions;
use super::output::{Output, Positions};
use super::scopes::{Fact, Scopes};
use super::search::{FileId, Found, find};
use super::stand_ins::{MAX_DEPTH, StandIns};
use kernpress_base::error::{Context, Result, fail};
use kernpress_base::sys::map::Mapped;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The most text that may be read to prepare one file.
const MAX_TEXT: usize = 256 << 20;
/// What opening a file counts as, so that the limit also ends a flood of tiny ones.
const TEXT_PER_FILE: usize = 4096;
/// The pragmas that look for a file, or change where includes are found.
const FILE_PRAGMAS: [&[&str]; 3] = [&["GCC", "dependency"], &["clang", "dependency"], &["include_alias"]];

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
    if content.len() > MAX_TEXT {
        fail!(Limit, "source may have at most 256 MiB");
    }
    let file = File { path: path.into(), id: FileId::of(path)? };
    // What a source needs is known only at its end, so it may be read again. Precautions are only ever added.
    let mut precautions = Precautions::default();
    loop {
        let mut inliner = Inliner {
            options,
            language,
            precautions,
            read,
            output: Output::new(language, options.strip_comments, precautions.positions),
            scopes: Scopes::default(),
            stand_ins: StandIns::new(&options.include_folders, language),
            seen: Seen::default(),
            open_files: Vec::new(),
            guards: BTreeMap::new(),
            written: BTreeSet::new(),
            glsl_once: BTreeSet::new(),
            text_read: content.len(),
        };
        inliner.add_file(&file, content)?;
        let mut needed = inliner.seen.precautions(options, language)?;
        needed.positions = needed.positions.max(precautions.positions);
        needed.distrusts_guards |= precautions.distrusts_guards;
        if needed == precautions {
            return Ok(inliner.output.bytes.into());
        }
        precautions = needed;
    }
}

struct File {
    /// The path by which it was found.
    path: Rc<Path>,
    id: FileId,
}

/// One pass over a source and its includes.
struct Inliner<'a> {
    options: &'a SourceOptions,
    /// That of the first file. The compiler reads its includes by the same rules.
    language: Language,
    precautions: Precautions,
    read: &'a mut BTreeSet<PathBuf>,
    output: Output,
    scopes: Scopes,
    stand_ins: StandIns<'a>,
    seen: Seen,
    /// The files that are being inlined, the innermost last.
    open_files: Vec<FileId>,
    /// The guard macro of each file that has been read and has one.
    guards: BTreeMap<FileId, String>,
    written: BTreeSet<FileId>,
    /// The GLSL headers that have `#pragma once` and no guard.
    glsl_once: BTreeSet<FileId>,
    text_read: usize,
}

/// What becomes of a directive's own line.
#[derive(PartialEq, Eq)]
enum Fate {
    Kept,
    Replaced,
}

impl Inliner<'_> {
    fn add_file(&mut self, file: &File, content: &[u8]) -> Result<()> {
        self.open_files.push(file.id.clone());
        let result = self.add_content(file, content).in_file(&file.path);
        self.open_files.pop();
        result
    }

    fn add_content(&mut self, file: &File, content: &[u8]) -> Result<()> {
        let text = normalise(content);
        if text.contains(&0) {
            fail!(
                Unsupported,
                "it has zero bytes; save source as UTF-8, or as UTF-16 with a byte-order mark"
            );
        }
        let lines = lines(&text, self.language)?;
        let directives = Vec::from_iter(lines.iter().map(Directive::of));
        if self.options.inline_includes {
            return self.inline_lines(file, &lines, &directives);
        }
        self.seen.has_unread_includes = directives.iter().flatten().any(Directive::reads_file)
            // WGSL's `#import` names a module, and its preprocessors have no `__LINE__`.
            && self.language != Language::Wgsl;
        for (line, directive) in lines.iter().zip(&directives) {
            self.note_words(file, line, directive.as_ref());
            self.output.line(line);
        }
        Ok(())
    }

    fn note_words(&mut self, file: &File, line: &Line, directive: Option<&Directive>) {
        let place = Place { path: file.path.clone(), line: line.number };
        match directive {
            Some(directive) => self.seen.macros.add_directive(&file.id, directive, &place),
            None => self.seen.macros.add_code(&file.id, &String::from_utf8_lossy(&line.joined), &place),
        }
    }

    fn inline_lines(&mut self, file: &File, lines: &[Line], directives: &[Option<Directive>]) -> Result<()> {
        check_nesting(lines, directives, self.language)?;
        if let Some(name) = guard_macro(lines, directives) {
            self.guards.insert(file.id.clone(), name);
        }
        if self.is_guarded_off(&file.id) {
            return Ok(());
        }
        let is_first_copy = self.written.insert(file.id.clone());
        if !is_first_copy {
            self.seen.repeated.insert(file.id.clone());
        }
        // Where it is not known which copy's `#pragma once` will be compiled first, a guard must stand in for it.
        let needs_stand_in = match pragma_once(directives) {
            Once::Nowhere => false,
            Once::UnderCondition => true,
            Once::Always => self.scopes.is_conditional() || !is_first_copy,
        };
        if needs_stand_in {
            self.output.directive(&format!("#ifndef {}", self.stand_ins.name(&file.path, &file.id)));
            self.scopes.open(Some(Fact::ReadOnce(file.id.clone())));
        }

        self.output.mark(&file.path, 1);
        for (line, directive) in lines.iter().zip(directives) {
            let is_dead = self.scopes.is_dead(directive.as_ref());
            if is_first_copy && !is_dead {
                self.note_words(file, line, directive.as_ref());
            }
            let Some(directive) = directive else {
                self.output.line(line);
                continue;
            };
            if !is_dead
                && self.resolve(file, directive).at(format_args!("line {}", line.number))? == Fate::Replaced
            {
                self.seen.has_replaced = true;
                self.output.seam();
                self.output.mark(&file.path, line.next_number);
                continue;
            }
            self.scopes.follow(directive);
            self.output.line(line);
            // The marks in a branch that is skipped have no effect.
            if matches!(directive.nesting(), Nesting::Switches | Nesting::Closes) {
                self.output.mark(&file.path, line.next_number);
            }
        }

        if needs_stand_in {
            self.scopes.close();
            self.output.directive("#endif");
        }
        Ok(())
    }

    /// Whether the file's guard macro is sure to be defined here.
    fn is_guarded_off(&self, id: &FileId) -> bool {
        !self.precautions.distrusts_guards
            && self.guards.get(id).is_some_and(|name| self.scopes.knows(&Fact::Defined(name.clone())))
    }

    /// Deals with those directives of `file` that depend on files.
    fn resolve(&mut self, file: &File, directive: &Directive) -> Result<Fate> {
        let Directive { name, argument } = directive;
        if directive.is_pragma_once() {
            if self.language == Language::Glsl && !self.guards.contains_key(&file.id) {
                self.glsl_once.insert(file.id.clone());
            }
            if let Some(stand_in) = self.stand_ins.get(&file.id) {
                self.output.directive(&format!("#define {stand_in}"));
            }
            self.scopes.learn(Fact::ReadOnce(file.id.clone()));
            return Ok(Fate::Replaced);
        }
        if FILE_PRAGMAS.iter().any(|words| directive.is_pragma(words)) {
            fail!(Unsupported, "#pragma {argument} depends on files, which will be gone");
        }
        // WGSL's `#import` names a module, not a file.
        if !directive.reads_file() || (name == "import" && self.language == Language::Wgsl) {
            return Ok(Fate::Kept);
        }
        match find(argument, self.own_directory(&file.path), &self.options.include_folders) {
            Found::CompilersOwn => Ok(Fate::Kept),
            _ if name != "include" => {
                fail!(Unsupported, "#{name} {argument} cannot be inlined; only #include can")
            }
            Found::Computed => {
                fail!(
                    Unsupported,
                    "#include {argument} names its file through a macro, which cannot be inlined"
                )
            }
            Found::Missing => fail!(Request, "cannot find the include {argument}; add its directory with -I"),
            Found::File(path) => {
                self.include(&File { id: FileId::of(&path)?, path: path.into() }, argument)?;
                Ok(Fate::Replaced)
            }
        }
    }

    fn own_directory<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let directory = path.parent()?;
        // clang's `__FILE__` spells out the current directory.
        let is_spelled = directory == "" && self.precautions.positions == Positions::FilesMarked;
        Some(if is_spelled { Path::new(".") } else { directory })
    }

    /// Inlines `file`, which `argument` names, unless it is sure to add nothing.
    fn include(&mut self, file: &File, argument: &str) -> Result<()> {
        if self.glsl_once.contains(&file.id) {
            fail!(
                Unsupported,
                "{argument} is included again, and glslc ignores its #pragma once; give it a guard"
            );
        }
        // In the file that is being compiled, clang ignores `#pragma once` and GCC obeys it.
        let is_entry = self.open_files.first() == Some(&file.id);
        if self.is_guarded_off(&file.id) || (!is_entry && self.scopes.knows(&Fact::ReadOnce(file.id.clone())))
        {
            return Ok(());
        }
        if self.open_files.contains(&file.id) {
            fail!(Request, "{argument} includes itself, and no guard is sure to end that");
        }
        self.read.insert(file.path.to_path_buf());
        let content = Mapped::open(&file.path)?;
        self.text_read += content.len() + TEXT_PER_FILE;
        if self.text_read > MAX_TEXT || self.open_files.len() >= MAX_DEPTH {
            fail!(Limit, "includes come to more than 256 MiB, or nest more than {MAX_DEPTH} deep");
        }
        self.output.seam();
        self.add_file(file, &content)
    }
}
