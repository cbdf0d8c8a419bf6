//! `--max-size`: the least costly choices that meet a budget, or else the smallest size within reach.

use super::adviser::Adviser;
use super::choice::{Choice, Choices};
use super::cost::Harm;
use super::saving::Saving;
use crate::base::error::Result;
use crate::device::verdict::Status;

/// What the search has found.
pub enum Search {
    Fits(Saving),
    /// Nothing fits, and this comes closest.
    Smallest(Saving),
}

/// Some choices, and what they give.
#[derive(Clone)]
struct Candidate {
    choices: Choices,
    saving: Saving,
}

impl Adviser<'_> {
    /// First no GPU's code may change, then some may fall back, and only then may any be lost. `default` is the result
    /// with none of `all` the choices.
    pub fn search(&self, all: &[Choice], default: &Saving, budget: u64) -> Result<Search> {
        let start = Candidate { choices: Choices::new(), saving: default.clone() };
        let mut smallest = start.clone();
        for worst in [Status::Unchanged, Status::Fallback, Status::Lost] {
            let mut fitting = Vec::new();
            // With less PTX, a dropped GPU has less to fall back on. So each amount of PTX gets a try of its own.
            for left_out in [&[Choice::NewestPtx, Choice::NoPtx][..], &[Choice::NoPtx], &[]] {
                let allowed = all.iter().filter(|choice| !left_out.contains(choice));
                let found = self.take_until_it_fits(start.clone(), allowed, worst, budget)?;
                if found.saving.bytes_after <= budget {
                    fitting.push(self.give_back(found, budget)?);
                } else if found.saving.bytes_after < smallest.saving.bytes_after {
                    smallest = found;
                }
            }
            if let Some(best) = fitting.into_iter().min_by_key(|saving| Harm::of(&saving.verdicts)) {
                return Ok(Search::Fits(best));
            }
        }
        smallest = self.keep_the_smallest_gpu(smallest, all)?;
        let size = smallest.saving.bytes_after;
        let saving = self.give_back(smallest, size.max(budget))?;
        Ok(if size <= budget { Search::Fits(saving) } else { Search::Smallest(saving) })
    }

    /// It is `None` if `shrink` would refuse the choices, or if they lose every GPU of a vendor.
    fn candidate(&self, choices: Choices) -> Result<Option<Candidate>> {
        let saving = self.saving(&choices)?.filter(Saving::leaves_each_vendor);
        Ok(saving.map(|saving| Candidate { choices, saving }))
    }

    /// Takes the `allowed` choices in order, but for those with which some GPU would fare worse than `worst`.
    fn take_until_it_fits<'a>(
        &self,
        mut taken: Candidate,
        allowed: impl Iterator<Item = &'a Choice>,
        worst: Status,
        budget: u64,
    ) -> Result<Candidate> {
        for choice in allowed {
            if taken.saving.bytes_after <= budget {
                break;
            }
            let mut choices = taken.choices.clone();
            choices.insert(choice.clone());
            if let Some(next) = self.candidate(choices)?
                && next.saving.verdicts.iter().all(|verdict| verdict.status <= worst)
            {
                taken = next;
            }
        }
        Ok(taken)
    }

    /// Gives back each choice that the result fits without, the most harmful first.
    fn give_back(&self, mut taken: Candidate, budget: u64) -> Result<Saving> {
        let mut order = Vec::new();
        for choice in &taken.choices {
            let alone = self.saving(&self.alone(choice))?;
            order.push((alone.map(|saving| saving.worst_status()), choice.clone()));
        }
        order.sort();
        for (_, choice) in order.iter().rev() {
            let mut choices = taken.choices.clone();
            choices.remove(choice);
            if let Some(next) = self.candidate(choices)?.filter(|next| next.saving.bytes_after <= budget) {
                taken = next;
            }
        }
        Ok(taken.saving)
    }

    /// Dropping the oldest first leaves the newest GPU, but another may have less code.
    fn keep_the_smallest_gpu(&self, mut smallest: Candidate, all: &[Choice]) -> Result<Candidate> {
        let drops = || all.iter().filter(|choice| matches!(choice, Choice::Drop { .. }));
        for kept in drops() {
            if !smallest.choices.contains(kept) {
                continue;
            }
            let mut choices = smallest.choices.clone();
            choices.remove(kept);
            let Some(start) = self.candidate(choices)? else { continue };
            let others = drops().filter(|&other| other != kept && !smallest.choices.contains(other));
            let found = self.take_until_it_fits(start, others, Status::Lost, 0)?;
            if found.saving.bytes_after < smallest.saving.bytes_after {
                smallest = found;
            }
        }
        Ok(smallest)
    }
}
