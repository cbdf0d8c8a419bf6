//! Compresses the same bytes only once, in a run that has several outputs.

use crate::base::error::Result;
use crate::base::work::Work;
use std::hash::Hash;
use xxhash_rust::xxh3::Xxh3;

/// What `compress` gives. `job` has the name of the method, its input, and all else that its result depends on.
pub fn once(
    job: impl Hash,
    work: &Work,
    compress: impl FnOnce() -> Result<Option<Vec<u8>>>,
) -> Result<Option<Vec<u8>>> {
    let Some(memo) = work.memo() else { return compress() };
    // Two jobs with one hash would fail the check of the output.
    let mut hasher = Xxh3::new();
    job.hash(&mut hasher);
    memo.once(hasher.digest128(), compress)
}

/// The same for a method that always has a result.
pub fn always_once(
    job: impl Hash,
    work: &Work,
    compress: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    once(job, work, || compress().map(Some)).map(Option::unwrap_or_default)
}

#[test]
fn a_job_is_done_once_if_there_is_a_memo() {
    let plain = Work::default();
    for (work, expected) in [(plain.with_memo().unwrap().uncounted(), 4), (plain, 7)] {
        let mut calls = 0;
        for (level, input) in [(1, "ab"), (1, "cde"), (2, "ab"), (1, ""), (1, "ab"), (1, ""), (1, "cde")] {
            let result = (!input.is_empty()).then(|| input.repeat(level).into_bytes());
            let compress = || {
                calls += 1;
                Ok(result.clone())
            };
            assert_eq!(once((level, input), &work, compress).unwrap(), result);
        }
        assert_eq!(calls, expected);
    }
}
