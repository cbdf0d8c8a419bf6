//! How an operation runs: on how many threads, within how much memory, and until it is cancelled.

mod memo;
mod pool;
mod progress;
mod schedule;
#[cfg(test)]
mod tests;

pub use memo::Memo;
pub use progress::Progress;

use crate::error::Result;
use schedule::Action;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

/// How an operation runs. None of this changes its result.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Work {
    /// How many threads to use, the calling one among them. The default is one for each core.
    pub threads: Option<NonZeroUsize>,
    /// The handle for watching and cancelling.
    pub progress: Progress,
    pub(crate) memo: Option<Arc<Memo>>,
}

impl Work {
    #[doc(hidden)]
    pub fn thread_count(&self) -> usize {
        static CORES: LazyLock<Option<NonZeroUsize>> = LazyLock::new(|| thread::available_parallelism().ok());
        self.threads.or_else(|| *CORES).map_or(1, NonZeroUsize::get)
    }

    /// The same work, for a step whose bytes are not to count as progress.
    #[doc(hidden)]
    pub fn uncounted(&self) -> Self {
        Self { progress: self.progress.uncounted(), ..self.clone() }
    }

    /// The same work, for a run with several outputs that share some of their content.
    #[doc(hidden)]
    pub fn with_memo(&self) -> Result<Self> {
        Ok(Self { memo: Some(Arc::new(Memo::new()?)), ..self.clone() })
    }

    #[doc(hidden)]
    pub fn memo(&self) -> Option<&Memo> {
        self.memo.as_deref()
    }

    /// Runs `side` beside `main` if a thread is free, and after it otherwise.
    #[doc(hidden)]
    pub fn join<A: Send, B: Send>(
        &self,
        main: impl FnOnce() -> A + Send,
        side: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if self.thread_count() == 1 {
            return (main(), side());
        }
        let main = Call::new(main);
        let side = Call::new(side);
        pool::run(self.thread_count(), &[0, 0], None, &|action, index| {
            match action {
                Action::Run if index == 0 => main.run(),
                Action::Run => side.run(),
                Action::Deliver => {}
            }
            ControlFlow::Continue(())
        });
        (main.into_result(), side.into_result())
    }

    /// Runs `task` for each index of `weights` in parallel, and hands the results to `sink` in order.
    ///
    /// A task's weight is the memory that it needs. It counts against the budget from the task's
    /// start until its result is consumed. A task may call this again, and shares the threads and the
    /// budget of the outermost call. The error returned is that of the earliest failed task.
    #[doc(hidden)]
    pub fn in_order<T: Send>(
        &self,
        weights: &[usize],
        task: impl Fn(usize) -> Result<T> + Sync,
        mut sink: impl FnMut(usize, T) -> Result<()> + Send,
    ) -> Result<()> {
        let task = |index| {
            self.progress.check()?;
            task(index)
        };
        if self.thread_count() == 1 {
            return (0..weights.len()).try_for_each(|index| sink(index, task(index)?));
        }
        self.run_list(weights, None, task, sink)
    }

    /// As `in_order`, for items that come from `read` one after another, each with its weight. Reading goes on beside
    /// the tasks and the sink, but pauses while more than `read_ahead` is under way.
    #[doc(hidden)]
    pub fn stream<I: Send, T: Send>(
        &self,
        read_ahead: usize,
        mut read: impl FnMut() -> Result<Option<(usize, I)>> + Send,
        task: impl Fn(I) -> Result<T> + Sync,
        mut sink: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let mut read = || self.progress.check().and_then(|()| read());
        if self.thread_count() == 1 {
            while let Some((_, item)) = read()? {
                sink(task(item)?)?;
            }
            return Ok(());
        }
        let read = Mutex::new(read);
        let items = Mutex::new(BTreeMap::new());
        let read_or_work = |index: usize| {
            let item = lock(&items).remove(&index);
            if let Some(item) = item {
                return task(item).map(Some);
            }
            let next = lock(&read)()?;
            if let Some((weight, item)) = next {
                lock(&items).insert(index + 1, item);
                pool::grow(weight);
            }
            Ok(None)
        };
        self.run_list(&[0], Some(read_ahead), read_or_work, |_, result| result.map_or(Ok(()), &mut sink))
    }

    fn run_list<T: Send>(
        &self,
        weights: &[usize],
        read_ahead: Option<usize>,
        task: impl Fn(usize) -> Result<T> + Sync,
        sink: impl FnMut(usize, T) -> Result<()> + Send,
    ) -> Result<()> {
        let results = Mutex::new(BTreeMap::new());
        let sink = Mutex::new(sink);
        let outcome = Mutex::new(Ok(()));
        pool::run(self.thread_count(), weights, read_ahead, &|action, index| match action {
            Action::Run => {
                let result = task(index);
                lock(&results).insert(index, result);
                ControlFlow::Continue(())
            }
            Action::Deliver => {
                let result = lock(&results).remove(&index);
                let mut outcome = lock(&outcome);
                // After a failure, the results of the tasks that were under way are only dropped.
                if let (Ok(()), Some(result)) = (&*outcome, result) {
                    *outcome = result.and_then(|value| lock(&sink)(index, value));
                }
                if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            }
        });
        into_inner(outcome)
    }
}

/// A function that any one thread may run, and then its result.
struct Call<F, T> {
    function: Mutex<Option<F>>,
    result: Mutex<Option<T>>,
}

impl<F: FnOnce() -> T, T> Call<F, T> {
    fn new(function: F) -> Self {
        Self { function: Mutex::new(Some(function)), result: Mutex::new(None) }
    }

    fn run(&self) {
        let function = lock(&self.function).take();
        let result = function.map(|function| function());
        *lock(&self.result) = result;
    }

    fn into_result(self) -> T {
        lock(&self.result).take().expect("the pool runs every task, or passes its panic on")
    }
}

/// A panic reaches the caller by itself, so a lock that it has poisoned needs no second report.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The value in a lock that is no longer shared, whether or not it is poisoned.
pub fn into_inner<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}
