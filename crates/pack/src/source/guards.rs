//! Reads the structure of a file's conditionals, and how the file keeps itself from being compiled twice.
//!
//! `directives` has one item for each line of the file.

use super::directive::{Directive, Nesting};
use super::language::Language;
use super::lexer::Line;
use kernpress_base::error::{Result, fail};

/// Fails unless the file closes just the conditionals that it opens. A compiler asks that of each file that it reads.
/// Once a file is inlined, its conditionals count even in a branch that is not taken.
pub fn check_nesting(lines: &[Line], directives: &[Option<Directive>], language: Language) -> Result<()> {
    // The line of each open conditional, and whether it has had its `#else`.
    let mut open = Vec::new();
    for (&Line { number, .. }, directive) in lines.iter().zip(directives) {
        let Some(directive) = directive else { continue };
        let name = &directive.name;
        match (directive.nesting(), open.last_mut()) {
            (Nesting::Keeps, _) => {}
            (Nesting::Opens, _) => open.push((number, false)),
            (_, None) => fail!(Damaged, "line {number}: #{name} has no #if in this file"),
            // WGSL's preprocessors have `#else ifdef`.
            (Nesting::Switches, Some((_, true))) if language != Language::Wgsl => {
                fail!(Damaged, "line {number}: #{name} follows an #else")
            }
            (Nesting::Switches, Some((_, has_else))) => *has_else = name == "else",
            (Nesting::Closes, Some(_)) => open.truncate(open.len() - 1),
        }
    }
    if let Some((number, _)) = open.pop() {
        fail!(Damaged, "line {number}: this conditional has no #endif in this file");
    }
    Ok(())
}

/// Where a file has `#pragma once`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Once {
    Nowhere,
    UnderCondition,
    Always,
}

pub fn pragma_once(directives: &[Option<Directive>]) -> Once {
    let mut depth = 0;
    let mut once = Once::Nowhere;
    for directive in directives.iter().flatten() {
        match directive.nesting() {
            Nesting::Opens => depth += 1,
            Nesting::Closes => depth -= 1,
            _ if directive.is_pragma_once() && depth == 0 => return Once::Always,
            _ if directive.is_pragma_once() => once = Once::UnderCondition,
            _ => {}
        }
    }
    once
}

/// The macro of an `#ifndef` that encloses the whole file. While that macro is defined, the file adds nothing.
pub fn guard_macro(lines: &[Line], directives: &[Option<Directive>]) -> Option<String> {
    let filled = lines.iter().zip(directives).filter(|(line, _)| !line.is_blank());
    let mut filled = filled.map(|(_, directive)| directive.as_ref());
    let name = filled.next()??.macro_tested_for_absence()?;

    let mut depth = 1;
    for directive in filled {
        if depth == 0 {
            return None;
        }
        match directive.map_or(Nesting::Keeps, Directive::nesting) {
            Nesting::Opens => depth += 1,
            Nesting::Closes => depth -= 1,
            // The other branch would be compiled the second time.
            Nesting::Switches if depth == 1 => return None,
            Nesting::Switches | Nesting::Keeps => {}
        }
    }
    if depth == 0 { Some(name.into()) } else { None }
}
