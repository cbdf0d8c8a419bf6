//! The `ar` file in which `ocloc` puts a binary for each GPU. The driver picks a member by its name.

use crate::base::error::Result;
use kernpress_binary::ar::{self, RawMember};
use kernpress_format::intel;
use kernpress_format::target::Target;
use std::ops::Range;

/// How the names begin of the members that only align the next one.
const PADDING: &str = "pad_";
const ALIGNMENT: usize = 8;
/// A binary's name begins with the size of its pointers. No driver that is in use takes those with 32 bits.
const POINTER_SIZES: [&str; 2] = ["64.", "32."];
/// `ocloc` knows some fifty names.
const MAX_MEMBERS: usize = 1000;

#[derive(Debug)]
pub struct Member {
    pub name: String,
    /// It is `None` for a name that is not known here, such as `64.skl`.
    pub target: Option<Target>,
    pub content: Range<usize>,
}

/// The members but for the padding.
#[derive(Debug)]
pub struct Archive(pub Vec<Member>);

fn name_in(field: &[u8]) -> Option<&str> {
    str::from_utf8(field).ok()?.trim_end().strip_suffix('/')
}

fn is_padding(name: &str) -> bool {
    name.strip_prefix(PADDING).is_some_and(|number| number.parse::<u32>().is_ok())
}

fn is_known(name: &str) -> bool {
    let is_binary = POINTER_SIZES.iter().any(|size| name.starts_with(size))
        && name.bytes().all(|byte| byte.is_ascii_graphic())
        && !name.ends_with(".o")
        && !name.ends_with(".obj");
    is_binary || name == intel::GENERIC_IR || is_padding(name)
}

fn target(name: &str) -> Option<Target> {
    let Some(gpu) = name.strip_prefix(POINTER_SIZES[0]) else {
        return (name == intel::GENERIC_IR).then(|| intel::target(name));
    };
    let family = || (!intel::members(gpu).is_empty()).then(|| intel::target(gpu));
    intel::parse_version(gpu).map(intel::of_version).or_else(family)
}

/// Whether a file that begins with `head` is such an archive, and not a static library.
pub fn starts_archive(head: &[u8]) -> bool {
    let first = head.strip_prefix(ar::MAGIC).and_then(|rest| rest.get(..ar::NAME_FIELD));
    first.and_then(name_in).is_some_and(is_known)
}

fn is_content(member: &RawMember) -> bool {
    !name_in(member.name()).is_some_and(is_padding)
}

impl Archive {
    /// It is `None` unless all of `bytes` is understood.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        if !starts_archive(bytes) {
            return None;
        }
        let all = ar::raw_members(bytes).ok().filter(|all| all.len() <= MAX_MEMBERS)?;
        let member = |raw: &RawMember| {
            let name = name_in(raw.name()).filter(|name| is_known(name))?;
            Some(Member { name: name.into(), target: target(name), content: raw.content.clone() })
        };
        all.iter().filter(|raw| is_content(raw)).map(member).collect::<Option<_>>().map(Self)
    }

    /// The archive in `bytes` with only the members that are `kept`, each aligned as `ocloc` aligns it.
    pub fn with_only(bytes: &[u8], kept: &[bool]) -> Result<Vec<u8>> {
        let mut new = ar::MAGIC.to_vec();
        let mut paddings = 0..;
        let mut pad = |new: &mut Vec<u8>| {
            // Two headers are a multiple of the alignment.
            let len = ALIGNMENT - new.len() % ALIGNMENT;
            let name = format!("{PADDING}{}/", paddings.next().unwrap_or_default());
            new.extend(format!("{name:16}{:<12}{:<6}{:<6}{:<8}{len:<10}`\n", 0, 0, 0, 644).bytes());
            new.resize(new.len() + len, b' ');
        };
        // An archive that has lost all its code is still known by this first member.
        pad(&mut new);
        let members = ar::raw_members(bytes)?.into_iter().filter(is_content);
        for (member, _) in members.zip(kept).filter(|(_, is_kept)| **is_kept) {
            if !(new.len() + ar::HEADER_LEN).is_multiple_of(ALIGNMENT) {
                pad(&mut new);
            }
            new.extend(&bytes[member.content.start - ar::HEADER_LEN..member.content.end]);
            new.resize(new.len().next_multiple_of(2), b'\n');
        }
        Ok(new)
    }
}
