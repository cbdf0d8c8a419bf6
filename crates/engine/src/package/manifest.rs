//! What the manifests of several formats have in common: hashes and JSON.

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sys::map::{CHUNK, Mapped};
use crate::base::text::decode_text;
use crate::base::work::Work;
use crate::host::file_kind::has_extension;
use md5::Md5;
use sha2::{Digest, Sha256};
use std::path::Path;

/// A hash of bytes that arrive in parts.
#[derive(Debug, Clone)]
pub enum Hasher {
    Md5(Md5),
    Sha256(Sha256),
}

impl Hasher {
    pub fn md5() -> Self {
        Self::Md5(Md5::new())
    }

    pub fn sha256() -> Self {
        Self::Sha256(Sha256::new())
    }

    pub fn add(&mut self, part: &[u8]) {
        match self {
            Self::Md5(hash) => hash.update(part),
            Self::Sha256(hash) => hash.update(part),
        }
    }

    /// The hash in hexadecimal.
    pub fn finish(self) -> String {
        let bytes = match self {
            Self::Md5(hash) => hash.finalize().to_vec(),
            Self::Sha256(hash) => hash.finalize().to_vec(),
        };
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn of(mut self, bytes: &Mapped, work: &Work) -> Result<String> {
        for_each_chunk(bytes, work, |chunk| {
            self.add(chunk);
            Ok(())
        })?;
        Ok(self.finish())
    }
}

/// Shows `see` all of `bytes`, with little of them in memory at a time.
pub fn for_each_chunk(bytes: &Mapped, work: &Work, mut see: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    /// Less than this is not worth a call to the system.
    const LEAST_RELEASED: usize = 64 << 10;
    for chunk in bytes.chunks(CHUNK) {
        work.progress.check()?;
        see(chunk)?;
        if chunk.len() >= LEAST_RELEASED {
            bytes.release(chunk);
        }
    }
    Ok(())
}

/// Whether this is pip's or conda's list of a package's files. It begins with a name, which may look like any magic number.
pub fn is_list_of_files(name: &Path) -> bool {
    let is_in_dist_info = name.parent().is_some_and(|parent| has_extension(parent, "dist-info"));
    (is_in_dist_info && name.ends_with("RECORD")) || name.ends_with("info/files")
}

pub fn json(text: &[u8]) -> Result<serde_json::Value> {
    serde_json::from_slice(&decode_text(text)).map_err(|error| Error::new(ErrorKind::Damaged, error))
}
