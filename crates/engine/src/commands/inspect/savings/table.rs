//! Which rows the table has.

use super::adviser::{Adviser, is_fatal};
use super::choice::{Choice, Choices};
use super::fit::Search;
use super::model::Model;
use super::offers;
use super::saving::Saving;
use crate::base::error::{ErrorKind, Result};
use std::path::Path;

/// A choice is listed if it saves one byte in this many beyond the default.
const WORTH_LISTING: u64 = 200;

#[derive(Default)]
pub struct Advice {
    pub savings: Vec<Saving>,
    pub fit: Option<Saving>,
    pub smallest: Option<Saving>,
}

/// `model` has seen all of the input at `path`.
pub fn advise(model: &Model, path: &Path, max_size: Option<u64>) -> Result<Advice> {
    let adviser = Adviser::new(model, path);
    let default = match adviser.price(&Choices::new()) {
        Ok(default) => default,
        // Only a flag that the user has given can be refused here.
        Err(error) if error.kind() == ErrorKind::Request || is_fatal(&error) => return Err(error),
        Err(_) => return Ok(Advice::default()),
    };
    let mut savings = vec![default.clone()];
    let choices = offers::choices(model);
    let gains = |new: &Saving, old: &Saving| {
        let sizes = |saving: &Saving| [saving.bytes_after, saving.installed_bytes_after.unwrap_or(0)];
        sizes(new).into_iter().zip(sizes(old)).any(|(new, old)| new < old - old / WORTH_LISTING)
    };
    let mut listed = Vec::<(Choice, Saving)>::new();
    for choice in &choices {
        let alone = adviser.alone(choice);
        let together = &offers::with_dependents(model, choice, &choices) | &alone;
        if together.len() > alone.len() {
            savings.extend(adviser.saving(&together)?.filter(Saving::leaves_each_vendor));
        }
        let Some(saving) = adviser.saving(&alone)? else { continue };
        // A value that goes further must also save more.
        let mut milder = listed.iter().filter(|(other, _)| other.is_overruled(&alone));
        let is_gpu = matches!(choice, Choice::Drop { .. });
        if (is_gpu || gains(&saving, &default)) && milder.all(|(_, other)| gains(&saving, other)) {
            listed.push((choice.clone(), saving));
        }
    }
    savings.extend(listed.into_iter().map(|(_, saving)| saving));
    savings.sort_by_key(|saving| (saving.bytes_after, saving.installed_bytes_after));
    let mut advice = Advice { savings, ..Advice::default() };
    if let Some(budget) = max_size.filter(|&budget| model.len > budget) {
        match adviser.search(&choices, &default, budget)? {
            Search::Fits(saving) => advice.fit = Some(saving),
            Search::Smallest(saving) => advice.smallest = Some(saving),
        }
    }
    Ok(advice)
}
