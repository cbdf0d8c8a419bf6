//! The digests and sizes that the headers have of the main header and of the payload.
//!
//! See <https://rpm-software-management.github.io/rpm/manual/signatures_digests.html>. Sizes are updated but not checked:
//! rpm does not check them either, and other tools that build packages get them wrong.

use super::header::Header;
use super::sections::Sections;
use super::tags::{self, Tag, signature};
use crate::base::error::{Result, fail};
use crate::base::sys::map::Mapped;
use crate::base::work::Work;
use crate::package::hash::{Algorithm, Hasher, for_each_chunk, hex};

/// The signature header's digests of the main header. Its MD5 covers the payload too.
const HEADER_DIGESTS: [(Tag, Algorithm); 3] = [
    (signature::SHA1, Algorithm::Sha1),
    (signature::SHA256, Algorithm::Sha256),
    (signature::SHA3_256, Algorithm::Sha3_256),
];

/// The main header's digests of the payload by one algorithm: as it is stored, and uncompressed.
struct PayloadDigests {
    stored: Tag,
    plain: Tag,
    algorithm: Algorithm,
}

fn payload_digests(main: &Header) -> Result<[PayloadDigests; 3]> {
    let first = algorithm(main, tags::PAYLOAD_DIGEST_ALGO)?.unwrap_or(Algorithm::Sha256);
    let all = [
        (tags::PAYLOAD_DIGEST, tags::PAYLOAD_DIGEST_ALT, first),
        (tags::PAYLOAD_SHA512, tags::PAYLOAD_SHA512_ALT, Algorithm::Sha512),
        (tags::PAYLOAD_SHA3_256, tags::PAYLOAD_SHA3_256_ALT, Algorithm::Sha3_256),
    ];
    Ok(all.map(|(stored, plain, algorithm)| PayloadDigests { stored, plain, algorithm }))
}

/// The algorithm that a tag names, by its number in OpenPGP.
pub fn algorithm(header: &Header, tag: Tag) -> Result<Option<Algorithm>> {
    let Some(number) = header.number(tag)? else { return Ok(None) };
    Ok(Some(match number {
        1 => Algorithm::Md5,
        2 => Algorithm::Sha1,
        8 => Algorithm::Sha256,
        9 => Algorithm::Sha384,
        10 => Algorithm::Sha512,
        12 => Algorithm::Sha3_256,
        _ => fail!(Unsupported, "it uses the digest algorithm {number}; build it with SHA-256"),
    }))
}

fn digest(algorithm: Algorithm, parts: &[&Mapped], work: &Work) -> Result<Vec<u8>> {
    let mut hasher = Hasher::new(algorithm);
    for part in parts {
        for_each_chunk(part, work, |chunk| {
            hasher.add(chunk);
            Ok(())
        })?;
    }
    Ok(hasher.into_bytes())
}

/// Whether the tag has the digest of `parts`, if the tag is there.
fn agrees(
    header: &Header,
    tag: Tag,
    algorithm: Algorithm,
    parts: &[&Mapped],
    work: &Work,
) -> Result<Option<bool>> {
    let listed = match header.binary(tag) {
        Some(bytes) => Some(hex(bytes).into_bytes()),
        None => header.string(tag)?.map(<[u8]>::to_ascii_lowercase),
    };
    let Some(listed) = listed else { return Ok(None) };
    Ok(Some(listed == hex(&digest(algorithm, parts, work)?).as_bytes()))
}

/// Gives the tag the digest of `parts`, if the tag is there.
fn set(header: &mut Header, tag: Tag, algorithm: Algorithm, parts: &[&Mapped], work: &Work) -> Result<()> {
    if header.binary(tag).is_some() {
        header.set_binary(tag, digest(algorithm, parts, work)?);
    } else if header.string(tag)?.is_some() {
        header.set_strings(tag, &[hex(&digest(algorithm, parts, work)?).as_bytes()]);
    }
    Ok(())
}

/// Checks every digest but the files'. `plain` is the uncompressed payload.
pub fn check(sections: &Sections, plain: &Mapped, work: &Work) -> Result<()> {
    let Sections { signature, main, main_bytes, payload, .. } = sections;
    for (tag, algorithm) in HEADER_DIGESTS {
        if agrees(signature, tag, algorithm, &[main_bytes], work)? == Some(false) {
            fail!(Damaged, "its main header does not have the digest in tag {tag} of the signature header");
        }
    }
    for digests in payload_digests(main)? {
        // rpm takes either of the two, so that a payload can be compressed anew without a change to the header.
        let stored_agrees = agrees(main, digests.stored, digests.algorithm, &[payload], work)?;
        if stored_agrees != Some(true)
            && agrees(main, digests.plain, digests.algorithm, &[plain], work)?.or(stored_agrees)
                == Some(false)
        {
            fail!(Damaged, "its payload does not have the digest in the main header");
        }
    }
    if agrees(signature, signature::MD5, Algorithm::Md5, &[main_bytes, payload], work)? == Some(false) {
        fail!(Damaged, "it does not have the MD5 digest in its signature header");
    }
    Ok(())
}

/// Updates the digests and sizes for a new payload, and stores the main header anew. No other edit may follow.
pub fn update(sections: &mut Sections, plain: &Mapped, work: &Work) -> Result<()> {
    let Sections { signature, main, main_bytes, payload, .. } = sections;
    let (stored_len, plain_len) = (payload.len() as u64, plain.len() as u64);
    for digests in payload_digests(main)? {
        set(main, digests.stored, digests.algorithm, &[payload], work)?;
        set(main, digests.plain, digests.algorithm, &[plain], work)?;
    }
    main.set_numbers(tags::PAYLOAD_SIZE, &[stored_len])?;
    main.set_numbers(tags::PAYLOAD_SIZE_ALT, &[plain_len])?;
    main.set_numbers(tags::ARCHIVE_SIZE, &[plain_len])?;
    *main_bytes = main.to_bytes()?.into();

    for (tag, algorithm) in HEADER_DIGESTS {
        set(signature, tag, algorithm, &[main_bytes], work)?;
    }
    set(signature, signature::MD5, Algorithm::Md5, &[main_bytes, payload], work)?;
    signature.set_size(signature::SIZE, signature::LONG_SIZE, main_bytes.len() as u64 + stored_len)?;
    signature.set_size(signature::PAYLOAD_SIZE, signature::LONG_ARCHIVE_SIZE, plain_len)
}
