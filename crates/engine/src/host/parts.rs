//! Gives each of a file's bytes outside its containers to an owner.

use crate::base::error::Result;
use crate::host::Host;
use kernpress_binary::ar;
use std::ops::Range;

/// Each counts only where none before it does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Container,
    /// What lies between the containers of their own section.
    Padding,
    Code,
    /// What `strip` would remove: debug sections, and a linked file's table of symbols.
    Symbols,
    Data,
}

impl<'a> Host<'a> {
    /// Where a part of the file lies in it.
    pub fn range_of(&self, part: &[u8]) -> Range<usize> {
        let start = part.as_ptr().addr() - self.data.as_ptr().addr();
        start..start + part.len()
    }

    /// All of the file, in order.
    pub fn parts(&self) -> Result<Vec<(Owner, &[u8])>> {
        let mut claims = Vec::new();
        self.add_claims(&mut claims)?;
        // Each claim begins once and ends once. In a damaged file they may overlap.
        let ranges = claims
            .iter()
            .filter(|(_, part)| !part.is_empty())
            .map(|&(owner, part)| (owner, self.range_of(part)));
        let mut edges = Vec::from_iter(
            ranges.flat_map(|(owner, range)| [(range.start, owner, 1), (range.end, owner, -1)]),
        );
        edges.push((self.data.len(), Owner::Data, 0));
        edges.sort_unstable();
        const OWNERS: [Owner; 4] = [Owner::Container, Owner::Padding, Owner::Code, Owner::Symbols];
        let mut open = [0_i64; OWNERS.len() + 1];
        let mut parts = Vec::new();
        let mut start = 0;
        for (at, owner, change) in edges {
            if at > start {
                let first = OWNERS.into_iter().find(|&owner| open[owner as usize] > 0);
                parts.push((first.unwrap_or(Owner::Data), &self.data[start..at]));
                start = at;
            }
            open[owner as usize] += change;
        }
        Ok(parts)
    }

    fn add_claims(&self, claims: &mut Vec<(Owner, &'a [u8])>) -> Result<()> {
        for region in &self.regions {
            let ranges = self.containers_of(region).iter().map(|container| self.range_of(container.stored()));
            claims.extend(ranges.map(|range| (Owner::Container, &self.data[range])));
            // The gaps in other regions may be the host's own data.
            if region.family.can_shrink() {
                claims.push((Owner::Padding, &self.data[region.range.clone()]));
            }
        }
        if let Some(binary) = &self.binary {
            let in_file = |part| &self.data[self.range_of(part)];
            // An empty part need not point into the file.
            let parts =
                |parts: Vec<_>| parts.into_iter().filter(|part: &&[u8]| !part.is_empty()).map(in_file);
            claims.extend(parts(binary.code()).map(|part| (Owner::Code, part)));
            claims.extend(parts(binary.strippable()).map(|part| (Owner::Symbols, part)));
        }
        if self.is_static_library() {
            for ar::Member { name, content } in ar::members(self.data)? {
                if let Some(member) = self.member(name, content)? {
                    member.add_claims(claims)?;
                }
            }
        }
        Ok(())
    }
}
