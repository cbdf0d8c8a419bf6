//! What the fuzzer and the seeded test do with each input.
//!
//! The fuzz target includes this file by its path, so it uses only std, `kernpress_binary` and `object`.

#[path = "fixtures.rs"]
#[allow(dead_code, reason = "the fuzz target uses only a part")]
pub mod fixtures;

use fixtures::{Image, object_file};
use kernpress_binary::pe::{self, Coff};
use kernpress_binary::{Binary, Error, Expected, Move, Replacement, Result, Rewritten, Search};
use std::collections::BTreeSet;

/// New lengths for each container: one that fits anywhere, and one that outgrows a page.
pub const SHORT: u64 = 16;
pub const LONG: u64 = 0x800;
/// Bounds the size of a result.
const MAX_CONTAINERS: usize = 64;

/// Small files of each kind.
pub fn pe_seeds() -> Vec<Vec<u8>> {
    let plain = Image::default();
    let images = [
        plain,
        Image { has_checksum: true, is_signed: true, ..plain },
        Image { has_symbols: true, has_full_headers: true, ..plain },
        Image { appended: b"payload", has_symbols: true, ..plain },
    ];
    images.into_iter().map(Image::build).chain([object_file(false), object_file(true)]).collect()
}

/// Reads any bytes that pass for a Windows file, and makes their largest data section shorter and longer.
///
/// Any step may refuse. None may panic, a plan must stay inside both files, and a result that the
/// comparison accepts must hold the new content and no signature.
pub fn pe(file: &[u8]) {
    if !pe::begins_file(file) {
        return;
    }
    let Ok(old) = Coff::parse(file) else { return };
    let _ = (old.library_names(), old.page_size(), old.strippable(), old.sections_named(".rdata"));
    let _ = old.compare(file, &Expected::default(), &|_| {});
    for len in [SHORT, LONG] {
        if let Ok(resized) = resize(file, len)
            && resized.differences(file).is_empty()
        {
            let new = Coff::parse(&resized.file).unwrap();
            let section = &resized.expected.sections[0];
            assert!(new.content(&new.sections[section.new]).starts_with(&resized.content));
            assert!(!new.is_signed(), "the signature has stayed");
        }
    }
}

/// A file whose containers have been given another length.
#[derive(Debug)]
pub struct Resized {
    pub file: Vec<u8>,
    pub content: Vec<u8>,
    pub expected: Expected,
}

impl Resized {
    pub fn differences(&self, original: &[u8]) -> Vec<Error> {
        match Coff::parse(&self.file) {
            Ok(new) => new.compare(original, &self.expected, &|_| {}),
            Err(error) => vec![error],
        }
    }
}

/// Takes each place that a pointer or a symbol leads to for the start of a container, and gives each `len` bytes.
pub fn resize(file: &[u8], len: u64) -> Result<Resized> {
    let old = Coff::parse(file)?;
    let data = old.sections.iter().enumerate().filter(|(_, section)| pe::is_loaded_data(section));
    let sizes = data.map(|(index, section)| (old.content(section).len() as u64, index));
    let Some((size @ 1.., section)) = sizes.max() else { return Err(Error::Unsupported("no data".into())) };
    let start = old.section_info(section).addresses.start;
    let pointers = if old.is_linked() { old.pointers_into(section)? } else { Default::default() };
    let symbols = old.symbols(section)?.into_iter().map(|symbol| symbol.address);
    let starts = BTreeSet::from_iter(pointers.values().copied().chain(symbols).chain([start]));
    let bounds =
        Vec::from_iter(starts.range(..start + size).take(MAX_CONTAINERS).copied().chain([start + size]));
    let containers = Vec::from_iter(bounds.windows(2).map(|pair| pair[0]..pair[1]));
    let known = pointers.keys().copied().collect();
    let search = Search { containers: &containers, known: &known, foreign: &[section], done: &|_| {} };
    assert_eq!(old.references(search).len(), containers.len());

    let mut moves = Vec::new();
    let mut content = Vec::new();
    for (index, container) in (0..).zip(&containers) {
        moves.push(Move {
            from: container.start - start..container.end - start,
            to: index * len..(index + 1) * len,
        });
        content.resize(content.len() + len as usize, b'A' + index as u8);
    }
    let new_len = content.len() as u64;
    let mut new_section = section;
    let new_file = if old.is_linked() {
        if !old.has_room(section, new_len) {
            new_section = old.sections.len();
        }
        let sites = Vec::from_iter(known);
        let plan = old.plan(Replacement {
            section,
            len: new_len,
            moves: &moves,
            sites: &sites,
            ends: &[],
            bytes: &[],
        })?;
        plan.apply(file, &content)
    } else {
        old.replace_in_object(section, &content, &moves)?
    };

    let new_start = Coff::parse(&new_file)?.section_info(new_section).addresses.start;
    let mut expected = Expected::default();
    for (site, target) in pointers {
        let index = containers.partition_point(|container| container.start < target) as u64;
        expected.pointers.insert(site, new_start + index * len);
    }
    expected.sections.push(Rewritten { old: section, new: new_section, moves });
    Ok(Resized { file: new_file, content, expected })
}
