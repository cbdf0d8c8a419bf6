//! What a list may know one version of a file by.

use crate::base::error::Result;
use crate::base::sys::map::Mapped;
use crate::base::work::{Work, lock};
use crate::package::hash::{Algorithm, digests_of};
use std::collections::BTreeMap;
use std::sync::Mutex;

#[derive(Debug)]
pub struct Fingerprint {
    pub len: u64,
    /// While this is kept, a digest is computed only once it is needed.
    content: Option<Mapped>,
    digests: Mutex<BTreeMap<Algorithm, Vec<u8>>>,
}

impl Fingerprint {
    pub fn keeping(content: Mapped) -> Self {
        Self { len: content.len() as u64, content: Some(content), digests: Mutex::default() }
    }

    /// Computes these digests now, and lets go of the content.
    pub fn taken(content: Mapped, algorithms: &[Algorithm], work: &Work) -> Result<Self> {
        let own = Self::keeping(content);
        own.compute(algorithms, work)?;
        Ok(Self { content: None, ..own })
    }

    /// Computes side by side those of these digests that it lacks.
    pub fn compute(&self, algorithms: &[Algorithm], work: &Work) -> Result<()> {
        let Some(content) = &self.content else { return Ok(()) };
        let missing = Vec::from_iter(algorithms.iter().filter(|own| !lock(&self.digests).contains_key(own)));
        let mut passes = Vec::from_iter(missing.iter().map(|&&own| vec![own]));
        // MD5 leaves most of a core idle, and the CPU's own instructions for these two fit in there.
        if missing.contains(&&Algorithm::Md5) {
            let is_joined =
                |pass: &mut Vec<_>| matches!(pass[0], Algorithm::Md5 | Algorithm::Sha1 | Algorithm::Sha256);
            let joined = Vec::from_iter(passes.extract_if(.., is_joined).flatten());
            passes.push(joined);
        }
        let hash = |at: usize| digests_of(&passes[at], content, work);
        work.in_order(&vec![0; passes.len()], hash, |at, digests| {
            lock(&self.digests).extend(passes[at].iter().copied().zip(digests));
            Ok(())
        })
    }

    /// It is `None` if no list was known to use this algorithm when the content was let go.
    pub fn digest(&self, algorithm: Algorithm, work: &Work) -> Result<Option<Vec<u8>>> {
        self.compute(&[algorithm], work)?;
        Ok(lock(&self.digests).get(&algorithm).cloned())
    }
}
