//! The hashes that manifests use.

use crate::base::error::Result;
use crate::base::sys::map::{CHUNK, Mapped};
use crate::base::work::Work;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha384, Sha512};
use sha3::Sha3_256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    Sha384,
    Sha512,
    Sha3_256,
}

impl Algorithm {
    /// Those that lists of files use. Only RPM's own headers have SHA-3.
    pub const ALL: [Self; 5] = [Self::Md5, Self::Sha1, Self::Sha256, Self::Sha384, Self::Sha512];

    /// How many bytes its digests have.
    pub fn digest_len(self) -> usize {
        match self {
            Self::Md5 => 16,
            Self::Sha1 => 20,
            Self::Sha256 | Self::Sha3_256 => 32,
            Self::Sha384 => 48,
            Self::Sha512 => 64,
        }
    }
}

/// A hash of bytes that arrive in parts.
#[derive(Debug, Clone)]
pub enum Hasher {
    Md5(Md5),
    Sha1(Sha1),
    Sha256(Sha256),
    Sha384(Sha384),
    Sha512(Sha512),
    Sha3_256(Sha3_256),
}

impl Hasher {
    pub fn new(algorithm: Algorithm) -> Self {
        match algorithm {
            Algorithm::Md5 => Self::Md5(Md5::new()),
            Algorithm::Sha1 => Self::Sha1(Sha1::new()),
            Algorithm::Sha256 => Self::Sha256(Sha256::new()),
            Algorithm::Sha384 => Self::Sha384(Sha384::new()),
            Algorithm::Sha512 => Self::Sha512(Sha512::new()),
            Algorithm::Sha3_256 => Self::Sha3_256(Sha3_256::new()),
        }
    }

    pub fn md5() -> Self {
        Self::new(Algorithm::Md5)
    }

    pub fn sha256() -> Self {
        Self::new(Algorithm::Sha256)
    }

    pub fn add(&mut self, part: &[u8]) {
        match self {
            Self::Md5(hash) => hash.update(part),
            Self::Sha1(hash) => hash.update(part),
            Self::Sha256(hash) => hash.update(part),
            Self::Sha384(hash) => hash.update(part),
            Self::Sha512(hash) => hash.update(part),
            Self::Sha3_256(hash) => hash.update(part),
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Md5(hash) => hash.finalize().to_vec(),
            Self::Sha1(hash) => hash.finalize().to_vec(),
            Self::Sha256(hash) => hash.finalize().to_vec(),
            Self::Sha384(hash) => hash.finalize().to_vec(),
            Self::Sha512(hash) => hash.finalize().to_vec(),
            Self::Sha3_256(hash) => hash.finalize().to_vec(),
        }
    }

    /// The hash in hexadecimal.
    pub fn finish(self) -> String {
        hex(&self.into_bytes())
    }

    pub fn algorithm(&self) -> Algorithm {
        match self {
            Self::Md5(_) => Algorithm::Md5,
            Self::Sha1(_) => Algorithm::Sha1,
            Self::Sha256(_) => Algorithm::Sha256,
            Self::Sha384(_) => Algorithm::Sha384,
            Self::Sha512(_) => Algorithm::Sha512,
            Self::Sha3_256(_) => Algorithm::Sha3_256,
        }
    }

    pub fn digest_of(mut self, bytes: &Mapped, work: &Work) -> Result<Vec<u8>> {
        for_each_chunk(bytes, work, |chunk| {
            self.add(chunk);
            Ok(())
        })?;
        Ok(self.into_bytes())
    }

    /// The same in hexadecimal.
    pub fn of(self, bytes: &Mapped, work: &Work) -> Result<String> {
        Ok(hex(&self.digest_of(bytes, work)?))
    }
}

/// Several digests in one pass. Each block goes to every hasher in turn, so that the CPU works on them at the same time.
pub fn digests_of(algorithms: &[Algorithm], bytes: &Mapped, work: &Work) -> Result<Vec<Vec<u8>>> {
    const BLOCK: usize = 64;
    let mut hashers = Vec::from_iter(algorithms.iter().map(|&algorithm| Hasher::new(algorithm)));
    let step = if hashers.len() > 1 { BLOCK } else { CHUNK };
    for_each_chunk(bytes, work, |chunk| {
        chunk.chunks(step).for_each(|block| hashers.iter_mut().for_each(|hasher| hasher.add(block)));
        Ok(())
    })?;
    Ok(hashers.into_iter().map(Hasher::into_bytes).collect())
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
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
