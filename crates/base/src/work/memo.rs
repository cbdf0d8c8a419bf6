//! Keeps what one output of a run has compressed, for the other outputs. It lies in a temporary file.

use super::lock;
use crate::error::{Context, Result};
use crate::sys::os;
use std::collections::HashMap;
use std::env::temp_dir;
use std::fs::File;
use std::ops::Range;
use std::sync::Mutex;

#[derive(Debug)]
pub struct Memo {
    file: File,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// Where each result is in the file. A job may have had no result.
    places: HashMap<u128, Option<Range<u64>>>,
    len: u64,
}

impl Memo {
    pub(super) fn new() -> Result<Self> {
        Ok(Self { file: tempfile::tempfile().in_file(&temp_dir())?, state: Mutex::default() })
    }

    /// What `make` gives, or what it gave before for this `key`.
    pub fn once(&self, key: u128, make: impl FnOnce() -> Result<Option<Vec<u8>>>) -> Result<Option<Vec<u8>>> {
        // No thread waits for another's result, as that one may be waiting for this thread's tasks.
        let known = lock(&self.state).places.get(&key).cloned();
        if let Some(place) = known {
            return place.map(|place| self.read(place)).transpose();
        }
        let made = make()?;
        let state = &mut *lock(&self.state);
        let place = made.as_ref().map(|bytes| state.len..state.len + bytes.len() as u64);
        if let Some(bytes) = &made {
            os::write_at(&self.file, state.len, bytes).in_file(&temp_dir())?;
            state.len += bytes.len() as u64;
        }
        state.places.insert(key, place);
        Ok(made)
    }

    fn read(&self, place: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (place.end - place.start) as usize];
        os::read_at(&self.file, place.start, &mut bytes).in_file(&temp_dir())?;
        Ok(bytes)
    }
}
