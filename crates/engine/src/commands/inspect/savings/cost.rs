//! What a set of choices costs, in the terms of a package's users.

use super::choice::{Choice, Choices};
use crate::device::verdict::{Status, Verdict, describe_minimums, name_gpus};
use std::collections::BTreeSet;

/// A longer list of GPUs goes without their products' names, to keep its row readable.
const MOST_PRODUCTS: usize = 6;

/// How much harm some verdicts show. The fields are compared in order, and less is better.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Harm {
    lost: usize,
    fallbacks: usize,
    needs_newer_runtime: bool,
}

impl Harm {
    pub fn of(verdicts: &[Verdict]) -> Self {
        let count = |status: Status| verdicts.iter().filter(|verdict| verdict.status == status).count();
        Self {
            lost: count(Status::Lost),
            fallbacks: count(Status::Fallback),
            needs_newer_runtime: verdicts.iter().any(|verdict| verdict.raised_to.is_some()),
        }
    }
}

/// The worst comes first.
pub fn describe(choices: &Choices, verdicts: &[Verdict]) -> String {
    let mut costs = Vec::new();
    for (status, words) in [(Status::Lost, "loses"), (Status::Fallback, "generic or older code on")] {
        let gpus = Vec::from_iter(verdicts.iter().filter(|verdict| verdict.status == status));
        if !gpus.is_empty() {
            costs.push(format!("{words} {}", name_gpus(&gpus, gpus.len() <= MOST_PRODUCTS)));
        }
    }
    costs.extend(describe_minimums(verdicts));
    for choice in choices {
        costs.extend(
            match choice {
                Choice::DropSignature => Some("its signature"),
                Choice::Best => Some("a slower shrink"),
                Choice::StripDebug => Some("no source lines in a GPU debugger or profiler"),
                Choice::Strip => Some("no source lines or local names in a debugger or profiler"),
                Choice::Trim | Choice::Cuda13 => Some("untried on a GPU"),
                Choice::Wrap => Some("no loader but hipModuleLoad"),
                _ => None,
            }
            .map(String::from),
        );
    }
    let mut seen = BTreeSet::new();
    costs.retain(|cost| seen.insert(cost.clone()));
    if costs.is_empty() { "nothing".into() } else { costs.join("; ") }
}
