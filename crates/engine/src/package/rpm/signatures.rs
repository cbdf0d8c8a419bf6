//! A package's OpenPGP signatures, and the IMA and fs-verity signatures of its files. None of them is verified.

use super::files::{Edits, Files};
use super::header::Header;
use super::sections::Sections;
use super::tags::{self, Tag, signature};
use crate::base::error::Result;
use std::collections::BTreeSet;

const PACKAGE_SIGNATURES: [Tag; 6] =
    [signature::DSA, signature::RSA, signature::OPENPGP, signature::PGP, signature::GPG, signature::PGP5];

/// An array with a signature for each file, which is empty for a file that has none, and the tag that describes it.
#[derive(Clone, Copy)]
struct FileSignatures {
    array: Tag,
    description: Tag,
}

const IMA: FileSignatures =
    FileSignatures { array: signature::FILE_SIGNATURES, description: signature::FILE_SIGNATURE_LENGTH };
const VERITY: FileSignatures =
    FileSignatures { array: signature::VERITY_SIGNATURES, description: signature::VERITY_SIGNATURE_ALGO };
/// The first releases of rpm that signed files put the signatures into the main header.
const OLD_IMA: FileSignatures =
    FileSignatures { array: tags::FILE_SIGNATURES, description: tags::FILE_SIGNATURE_LENGTH };

pub fn is_package_signed(sections: &Sections) -> bool {
    PACKAGE_SIGNATURES.iter().any(|&tag| sections.signature.has(tag))
}

/// The files that are signed, each by the index of its first hard link.
pub fn signed_files(sections: &Sections, files: &Files) -> Result<BTreeSet<usize>> {
    let mut signed = BTreeSet::new();
    for (header, kind) in
        [(&sections.signature, IMA), (&sections.signature, VERITY), (&sections.main, OLD_IMA)]
    {
        header.check_count(kind.array, files.list.len())?;
        for (signature, file) in header.strings(kind.array)?.into_iter().zip(&files.list) {
            if !signature.is_empty() {
                signed.insert(file.first_link);
            }
        }
    }
    Ok(signed)
}

/// Removes the signatures that the `edits` to the old `files` make wrong. Those of unchanged files still hold.
pub fn drop_stale(sections: &mut Sections, files: &Files, edits: &Edits) -> Result<()> {
    PACKAGE_SIGNATURES.iter().for_each(|&tag| sections.signature.remove(tag));
    drop_from(&mut sections.signature, IMA, files, edits)?;
    drop_from(&mut sections.signature, VERITY, files, edits)?;
    drop_from(&mut sections.main, OLD_IMA, files, edits)
}

fn drop_from(header: &mut Header, kind: FileSignatures, files: &Files, edits: &Edits) -> Result<()> {
    let mut kept = Vec::new();
    for (index, (signature, file)) in header.strings(kind.array)?.into_iter().zip(&files.list).enumerate() {
        if !edits.removed.contains(&index) {
            let is_stale = edits.replaced.contains_key(&file.first_link);
            kept.push(if is_stale { Vec::new() } else { signature.to_vec() });
        }
    }
    if kept.iter().all(Vec::is_empty) {
        header.remove(kind.array);
        header.remove(kind.description);
    } else {
        header.set_strings(kind.array, &Vec::from_iter(kept.iter().map(Vec::as_slice)));
    }
    Ok(())
}
