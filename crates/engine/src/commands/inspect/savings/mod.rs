//! `inspect --savings`: what each of `shrink`'s flags would make of an input, and which of them meet a budget.

mod choice;
mod cost;
mod fit;
mod model;
mod trial;

pub use model::Model;

use crate::base::error::{ErrorKind, Result, fail};
use crate::commands::shrink::{ShrinkOptions, shrink};
use crate::device::verdict::{Status, Verdict};
use choice::{Choice, Choices};
use fit::Search;
use model::Sizes;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

/// A choice is listed if it saves one byte in this many beyond the default.
const WORTH_LISTING: u64 = 200;

/// What one set of `shrink`'s flags would give.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Saving {
    /// The arguments. The default has none.
    pub flags: Vec<String>,
    /// The size of the file or folder that `shrink` would write.
    pub bytes_after: u64,
    /// For a package, the size of its files once unpacked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed_bytes_after: Option<u64>,
    /// Whether the sizes come from samples. Those of a small input come from shrinking it.
    pub estimated: bool,
    /// Whether each GPU would still run.
    pub verdicts: Vec<Verdict>,
    /// The verdicts and the flags' other costs in words, such as "loses sm_70 (V100)".
    pub cost: String,
}

impl Saving {
    fn worst_status(&self) -> Status {
        self.verdicts.iter().map(|verdict| verdict.status).max().unwrap_or_default()
    }

    /// Whether each vendor that has code keeps some GPU.
    fn leaves_each_vendor(&self) -> bool {
        let mut vendors = self.verdicts.chunk_by(|a, b| a.runtime == b.runtime);
        vendors.all(|own| own.iter().any(|verdict| verdict.status != Status::Lost))
    }
}

#[derive(Default)]
pub struct Advice {
    pub savings: Vec<Saving>,
    pub fit: Option<Saving>,
    pub smallest: Option<Saving>,
}

struct Adviser<'a> {
    model: &'a Model,
    path: &'a Path,
    /// The search for a fit comes back to the same choices many times.
    known: RefCell<BTreeMap<Choices, Option<Saving>>>,
}

/// `model` has seen all of the input at `path`.
pub fn advise(model: &Model, path: &Path, max_size: Option<u64>) -> Result<Advice> {
    let adviser = Adviser { model, path, known: RefCell::default() };
    let Some(default) = adviser.saving(&Choices::new())? else { return Ok(Advice::default()) };
    let mut savings = vec![default.clone()];
    let choices = model.choices();
    let gains = |new: &Saving, old: &Saving| {
        let sizes = |saving: &Saving| [saving.bytes_after, saving.installed_bytes_after.unwrap_or(0)];
        sizes(new).into_iter().zip(sizes(old)).any(|(new, old)| new < old - old / WORTH_LISTING)
    };
    let mut listed = Vec::<(Choice, Saving)>::new();
    for choice in &choices {
        let alone = adviser.alone(choice);
        let together = &model.with_dependents(choice, &choices) | &alone;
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
    if let Some(budget) = max_size.filter(|&budget| model.before.download > budget) {
        match adviser.search(&choices, &default, budget)? {
            Search::Fits(saving) => advice.fit = Some(saving),
            Search::Smallest(saving) => advice.smallest = Some(saving),
        }
    }
    Ok(advice)
}

impl Adviser<'_> {
    /// One choice, with the flag that any change to signed code needs.
    fn alone(&self, choice: &Choice) -> Choices {
        Choices::from_iter(
            self.model.has_signed_code().then_some(Choice::DropSignature).into_iter().chain([choice.clone()]),
        )
    }

    /// It is `None` if `shrink` would refuse the choices, or the input.
    fn saving(&self, choices: &Choices) -> Result<Option<Saving>> {
        if let Some(known) = self.known.borrow().get(choices) {
            return Ok(known.clone());
        }
        let saving = match self.price(choices) {
            Ok(saving) => Some(saving),
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Io) => {
                return Err(error);
            }
            Err(_) => None,
        };
        self.known.borrow_mut().insert(choices.clone(), saving.clone());
        Ok(saving)
    }

    fn price(&self, choices: &Choices) -> Result<Saving> {
        let options =
            ShrinkOptions { dry_run: true, work: self.model.work.uncounted(), ..choice::options(choices)? };
        if self.model.has_signed_code() && !choices.is_empty() && !options.drop_signature {
            fail!(Request, "it is signed");
        }
        let estimated = !self.model.is_small();
        let (Sizes { download, installed }, verdicts) = if estimated {
            (self.model.forecast(choices, &options)?, self.model.verdicts(choices, &options, self.path)?)
        } else {
            let report = shrink(self.path, self.path, &options)?;
            if let Some(refusal) = report.errors.into_iter().find(|error| error.kind() == ErrorKind::Request)
            {
                return Err(refusal);
            }
            (Sizes { download: report.bytes_after, installed: report.installed_bytes_after }, report.verdicts)
        };
        Ok(Saving {
            flags: choice::flags(choices),
            bytes_after: download,
            installed_bytes_after: installed,
            estimated,
            cost: cost::describe(choices, &verdicts),
            verdicts,
        })
    }
}
