//! Keeps the distinct contents of a set at hand, in bounded memory.

use kernpress_base::error::{Context, Result, fail};
use kernpress_base::output::Output;
use kernpress_base::sys::map::Mapped;
use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh64::xxh64;

/// How many bytes of content stay in memory. The rest is read again whenever it is needed.
const MEMORY_BUDGET: usize = 64 << 20;

/// Contents, numbered from 0 in the order of arrival.
#[derive(Debug)]
pub struct Store {
    contents: Vec<(Fingerprint, Place)>,
    numbers: HashMap<Fingerprint, Vec<usize>>,
    memory_left: usize,
    /// It is made for the first content that needs it.
    scratch: Option<Output>,
    scratch_len: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Fingerprint {
    len: usize,
    hash: u64,
}

impl Fingerprint {
    fn of(content: &[u8]) -> Self {
        Self { len: content.len(), hash: xxh64(content, 0) }
    }
}

#[derive(Debug)]
enum Place {
    Memory(Vec<u8>),
    /// An input that holds exactly this content.
    File(PathBuf),
    Scratch {
        offset: u64,
    },
}

impl Default for Store {
    fn default() -> Self {
        Self::with_memory(MEMORY_BUDGET)
    }
}

impl Store {
    fn with_memory(memory_left: usize) -> Self {
        Self { contents: Vec::new(), numbers: HashMap::new(), memory_left, scratch: None, scratch_len: 0 }
    }

    /// Returns the number of `content`, which is a new one unless it is here already.
    /// `file` is a file that holds it and nothing else, if there is one.
    pub fn add(&mut self, content: &[u8], file: Option<&Path>) -> Result<usize> {
        let fingerprint = Fingerprint::of(content);
        for &known in self.numbers.get(&fingerprint).into_iter().flatten() {
            if *self.read(known)? == *content {
                return Ok(known);
            }
        }
        let place = self.keep(content, file)?;
        let number = self.contents.len();
        self.contents.push((fingerprint, place));
        self.numbers.entry(fingerprint).or_default().push(number);
        Ok(number)
    }

    fn keep(&mut self, content: &[u8], file: Option<&Path>) -> Result<Place> {
        if content.len() <= self.memory_left {
            self.memory_left -= content.len();
            return Ok(Place::Memory(content.into()));
        }
        if let Some(path) = file {
            return Ok(Place::File(path.into()));
        }
        let scratch = match &self.scratch {
            Some(scratch) => scratch,
            None => self.scratch.insert(Output::scratch()?),
        };
        let offset = self.scratch_len;
        scratch.write_at(offset, content)?;
        self.scratch_len += content.len() as u64;
        Ok(Place::Scratch { offset })
    }

    pub fn read(&self, number: usize) -> Result<Cow<'_, [u8]>> {
        let (fingerprint, place) = &self.contents[number];
        Ok(match place {
            Place::Memory(content) => content.into(),
            Place::File(path) => read_again(path, *fingerprint).in_file(path)?.into(),
            Place::Scratch { offset } => {
                let scratch = self.scratch.as_ref().expect("it was made when the content was kept");
                scratch.read_at(*offset, fingerprint.len)?.into()
            }
        })
    }
}

fn read_again(path: &Path, fingerprint: Fingerprint) -> Result<Vec<u8>> {
    let map = Mapped::open(path)?;
    if Fingerprint::of(&map) != fingerprint {
        fail!(Mismatch, "it changed while it was being packed");
    }
    Ok(map.to_vec())
}

#[test]
fn contents_beyond_the_budget_come_back_from_their_files_and_from_scratch() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input");
    std::fs::write(&path, "in a file").unwrap();
    let inputs =
        [("held", None), ("first spilled", None), ("in a file", Some(&*path)), ("spilled too", None)];
    let mut store = Store::with_memory(5);
    for _ in 0..2 {
        let numbers = inputs.map(|(content, file)| store.add(content.as_bytes(), file).unwrap());
        assert_eq!(numbers, [0, 1, 2, 3]);
    }
    assert_eq!(store.scratch_len, 24);
    for (number, (content, _)) in inputs.iter().enumerate() {
        assert_eq!(store.read(number).unwrap(), content.as_bytes());
    }

    std::fs::write(&path, "in a fill").unwrap();
    assert!(store.read(2).unwrap_err().to_string().contains("changed while"));
}
