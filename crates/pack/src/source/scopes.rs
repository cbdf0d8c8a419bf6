//! Follows the open conditionals, to know what holds at a line whichever macros are set from outside.
//!
//! A header's guard is a condition like any other, as `-D` may define its macro. So what the header defines and
//! includes is known only inside the guard, and afterwards only the guard's own macro is.

use super::directive::{Directive, Nesting};
use super::search::FileId;
use std::collections::BTreeSet;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    /// This macro is defined.
    Defined(String),
    /// The compiler has read this file's `#pragma once`.
    ReadOnce(FileId),
}

/// One branch of a conditional.
#[derive(Default)]
struct Branch {
    /// Whether it is that of an `#if 0`.
    is_dead: bool,
    /// The fact that holds whenever this branch is skipped, if it is the first of its conditional.
    unless: Option<Fact>,
    /// The facts that became known in it.
    learned: Vec<Fact>,
}

#[derive(Default)]
pub struct Scopes {
    /// What is sure to hold if the present line is compiled.
    known: BTreeSet<Fact>,
    /// The open branches, the innermost last.
    open: Vec<Branch>,
    /// How many of them are dead.
    dead: usize,
}

impl Scopes {
    pub fn follow(&mut self, directive: &Directive) {
        match directive.nesting() {
            Nesting::Opens if directive.is_if_zero() => {
                self.dead += 1;
                self.open.push(Branch { is_dead: true, ..Branch::default() });
            }
            Nesting::Opens => {
                self.open(directive.macro_tested_for_absence().map(|name| Fact::Defined(name.into())))
            }
            Nesting::Switches => {
                self.end_branch();
                self.open(None);
            }
            Nesting::Closes => self.close(),
            Nesting::Keeps if self.dead == 0 => self.follow_macro(directive),
            Nesting::Keeps => {}
        }
    }

    fn follow_macro(&mut self, directive: &Directive) {
        let name = directive.tokens().next().unwrap_or_default();
        if directive.name == "define" {
            self.learn(Fact::Defined(name.into()));
        }
        // The macro may have been undefined when it was pushed.
        let lost = if directive.name == "undef" { Some(name) } else { directive.popped_macro() };
        if let Some(name) = lost {
            self.known.remove(&Fact::Defined(name.into()));
        }
    }

    /// Opens a conditional, whose first branch is compiled `unless` a fact holds.
    pub fn open(&mut self, unless: Option<Fact>) {
        self.open.push(Branch { unless, ..Branch::default() });
    }

    pub fn close(&mut self) {
        // Either the branch was skipped because the fact held, or it has made the fact true.
        let unless = self.open.last_mut().and_then(|branch| branch.unless.take());
        let sure = unless.filter(|fact| self.knows(fact));
        self.end_branch();
        if let Some(fact) = sure {
            self.learn(fact);
        }
    }

    fn end_branch(&mut self) {
        let Some(branch) = self.open.pop() else { return };
        self.dead -= usize::from(branch.is_dead);
        for fact in &branch.learned {
            self.known.remove(fact);
        }
    }

    pub fn learn(&mut self, fact: Fact) {
        if self.known.insert(fact.clone())
            && let Some(branch) = self.open.last_mut()
        {
            branch.learned.push(fact);
        }
    }

    pub fn knows(&self, fact: &Fact) -> bool {
        self.known.contains(fact)
    }

    /// Whether a line here may or may not be compiled.
    pub fn is_conditional(&self) -> bool {
        !self.open.is_empty()
    }

    /// Whether the next line, which may be a `directive`, lies in an `#if 0`.
    pub fn is_dead(&self, directive: Option<&Directive>) -> bool {
        // An `#elif` is outside the branch before it.
        let switches = directive.is_some_and(|directive| directive.nesting() == Nesting::Switches);
        let ends_dead = switches && self.open.last().is_some_and(|branch| branch.is_dead);
        self.dead > usize::from(ends_dead)
    }
}
