//! The row for any set of choices.

use super::choice::{self, Choice, Choices};
use super::cost;
use super::forecast::{Forecast, forecast};
use super::model::Model;
use super::saving::Saving;
use crate::base::error::{Error, ErrorKind, Result};
use crate::commands::shrink::shrink;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

pub struct Adviser<'a> {
    model: &'a Model,
    path: &'a Path,
    /// The search for a fit comes back to the same choices many times.
    known: RefCell<BTreeMap<Choices, Option<Saving>>>,
}

/// Whether an error ends the inspection, as opposed to telling what `shrink` would do.
pub fn is_fatal(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Io)
}

impl<'a> Adviser<'a> {
    pub fn new(model: &'a Model, path: &'a Path) -> Self {
        Self { model, path, known: RefCell::default() }
    }

    /// One choice, with the flag that any change to signed code needs.
    pub fn alone(&self, choice: &Choice) -> Choices {
        let mut choices = Choices::from([choice.clone()]);
        if self.model.has_signed_code() && !self.model.options.drop_signature {
            choices.insert(Choice::DropSignature);
        }
        choices
    }

    /// It is `None` if `shrink` would refuse the choices, or the input.
    pub fn saving(&self, choices: &Choices) -> Result<Option<Saving>> {
        if let Some(known) = self.known.borrow().get(choices) {
            return Ok(known.clone());
        }
        let saving = match self.price(choices) {
            Ok(saving) => Some(saving),
            Err(error) if is_fatal(&error) => return Err(error),
            Err(_) => None,
        };
        self.known.borrow_mut().insert(choices.clone(), saving.clone());
        Ok(saving)
    }

    pub fn price(&self, choices: &Choices) -> Result<Saving> {
        let options = choice::options(&self.model.options, choices)?;
        let estimated = !self.model.is_small();
        let Forecast { download, installed, verdicts } = if estimated {
            forecast(self.model, &options, self.path)?
        } else {
            let report = shrink(self.path, self.path, &options)?;
            if let Some(refusal) = report.errors.into_iter().find(|error| error.kind() == ErrorKind::Request)
            {
                return Err(refusal);
            }
            Forecast {
                download: report.bytes_after,
                installed: report.installed_bytes_after,
                verdicts: report.verdicts,
            }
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
