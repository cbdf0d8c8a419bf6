//! Watching an operation from another thread, and stopping it.

use crate::error::{Result, fail};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Lets another thread watch an operation and stop it. Clones share their state.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    counters: Arc<Counters>,
    is_cancelled: Arc<AtomicBool>,
    unpacked: Arc<AtomicU64>,
}

#[derive(Debug, Default)]
struct Counters {
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// The plain bytes compressed so far in the current file, and how many there are in all.
    pub fn position(&self) -> (u64, u64) {
        let total = self.counters.total.load(Relaxed);
        let done = self.counters.done.load(Relaxed);
        (done.min(total), total)
    }

    /// Makes running and later operations fail soon as interrupted, leaving their outputs untouched.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    #[doc(hidden)]
    pub fn start(&self, total: usize) {
        self.counters.done.store(0, Relaxed);
        self.counters.total.store(total as u64, Relaxed);
    }

    #[doc(hidden)]
    pub fn advance(&self, bytes: usize) {
        self.counters.done.fetch_add(bytes as u64, Relaxed);
    }

    /// Says that `bytes` are about to be compressed a second time.
    #[doc(hidden)]
    pub fn repeat(&self, bytes: usize) {
        self.counters.total.fetch_add(bytes as u64, Relaxed);
    }

    /// A handle that is cancelled with this one, and counts apart from it.
    pub(super) fn uncounted(&self) -> Self {
        Self { counters: Arc::default(), ..self.clone() }
    }

    /// How many bytes have come out of packages' own compression. That shows how often they were read.
    #[doc(hidden)]
    pub fn unpacked_bytes(&self) -> u64 {
        self.unpacked.load(Relaxed)
    }

    #[doc(hidden)]
    pub fn count_unpacked(&self, bytes: usize) {
        self.unpacked.fetch_add(bytes as u64, Relaxed);
    }

    /// Fails if the work has been cancelled.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled.load(Relaxed) {
            fail!(Interrupted, "interrupted");
        }
        Ok(())
    }
}
