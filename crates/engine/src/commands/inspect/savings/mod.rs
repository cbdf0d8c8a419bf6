//! `inspect --savings`: what each of `shrink`'s flags would make of an input, and which of them meet a budget.

mod choice;
mod cost;
mod model;
mod trial;

pub use model::Model;

use crate::base::error::{ErrorKind, Result};
use crate::commands::shrink::{ShrinkOptions, shrink};
use choice::{Choice, Choices};
use model::Sizes;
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
    /// What the package's users lose, such as "no V100".
    pub cost: String,
}

pub struct Advice {
    pub savings: Vec<Saving>,
    pub fit: Option<Saving>,
}

struct Adviser<'a> {
    model: &'a Model,
    path: &'a Path,
}

/// `model` has seen all of the input at `path`.
pub fn advise(model: &Model, path: &Path, max_size: Option<u64>) -> Result<Advice> {
    let adviser = Adviser { model, path };
    let Some(default) = adviser.saving(&Choices::new())? else {
        return Ok(Advice { savings: Vec::new(), fit: None });
    };
    let mut savings = vec![default.clone()];
    let choices = model.choices();
    let gains = |new: &Saving, old: &Saving| {
        let sizes = |saving: &Saving| [saving.bytes_after, saving.installed_bytes_after.unwrap_or(0)];
        sizes(new).into_iter().zip(sizes(old)).any(|(new, old)| new < old - old / WORTH_LISTING)
    };
    let mut listed = Vec::<(Choice, Saving)>::new();
    for choice in &choices {
        let alone = Choices::from([choice.clone()]);
        let together = model.with_dependents(choice, &choices);
        if together.len() > 1 && model.leaves_each_maker(&together) {
            savings.extend(adviser.saving(&together)?);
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
    let budget = max_size.filter(|&budget| model.before.download > budget);
    let fit = budget.map(|budget| adviser.fit(&choices, budget)).transpose()?.flatten();
    Ok(Advice { savings, fit })
}

impl Adviser<'_> {
    /// It is `None` if `shrink` would refuse the choices, or the input.
    fn saving(&self, choices: &Choices) -> Result<Option<Saving>> {
        let options =
            ShrinkOptions { dry_run: true, work: self.model.work.uncounted(), ..choice::options(choices)? };
        let Ok(selection) = self.model.selection(&options) else { return Ok(None) };
        let estimated = !self.model.is_small();
        let sizes = if estimated {
            self.model.forecast(choices, &options)
        } else {
            shrink(self.path, self.path, &options)
                .map(|report| Sizes { download: report.bytes_after, installed: report.installed_bytes_after })
        };
        let Sizes { download, installed } = match sizes {
            Ok(sizes) => sizes,
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Io) => {
                return Err(error);
            }
            Err(_) => return Ok(None),
        };
        Ok(Some(Saving {
            flags: choice::flags(choices),
            bytes_after: download,
            installed_bytes_after: installed,
            estimated,
            cost: cost::describe(choices, &selection, &self.model.setting()),
        }))
    }

    /// Takes the choices from the cheapest until the result fits, and then gives back each that it can do without.
    fn fit(&self, all: &[Choice], budget: u64) -> Result<Option<Saving>> {
        let fits = |saving: &Saving| saving.bytes_after <= budget;
        let mut taken = Choices::new();
        let mut best = self.saving(&taken)?;
        for choice in all {
            if best.as_ref().is_some_and(fits) {
                break;
            }
            taken.insert(choice.clone());
            match self.saving(&taken)?.filter(|_| self.model.leaves_each_maker(&taken)) {
                Some(saving) => best = Some(saving),
                None => drop(taken.remove(choice)),
            }
        }
        let Some(mut best) = best.filter(fits) else { return Ok(None) };
        for choice in taken.clone().iter().rev() {
            taken.remove(choice);
            match self.saving(&taken)?.filter(fits) {
                Some(saving) => best = saving,
                None => drop(taken.insert(choice.clone())),
            }
        }
        Ok(Some(best))
    }
}
