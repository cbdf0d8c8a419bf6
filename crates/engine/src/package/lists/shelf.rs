//! Keeps manifests until their package has been walked, with few of them in memory.

use crate::base::error::Result;
use crate::base::sys::map::Mapped;
use crate::package::spool::Spool;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Manifests beyond this wait in temporary files.
const MOST_IN_MEMORY: usize = 64 << 20;

#[derive(Debug, Default)]
pub struct Shelf {
    len: AtomicUsize,
}

impl Shelf {
    /// It is a copy, as Windows replaces no file that is mapped.
    pub fn keep(&self, content: &[u8]) -> Result<Mapped> {
        if self.len.fetch_add(content.len(), Relaxed) + content.len() <= MOST_IN_MEMORY {
            return Ok(content.to_vec().into());
        }
        let mut spool = Spool::in_file()?;
        spool.push(content)?;
        spool.finish()
    }

    /// Says that all it has kept has been dropped.
    pub fn clear(&self) {
        self.len.store(0, Relaxed);
    }
}
