//! A shrink in memory, in the steps that the engine takes.

use kernpress_binary::elf::Elf;
use kernpress_binary::elf::raw::{ET_REL, SEGMENT_LEN};
use kernpress_binary::{Expected, Move, Replacement, Result, Rewritten};

/// What to make of one section. Each container is cut short or padded, and so keeps its first bytes.
#[derive(Debug, Clone, Default)]
pub struct Shrink {
    pub section: usize,
    pub moves: Vec<Move>,
    /// The sites of the pointers to the containers' starts, and of those to their ends.
    pub starts: Vec<u64>,
    pub ends: Vec<u64>,
    /// Other bytes to change, by their file offset.
    pub bytes: Vec<(u64, u8)>,
}

impl Shrink {
    /// The new content of the section.
    pub fn content(&self, old: &Elf) -> Vec<u8> {
        let old_content = old.content(&old.sections[self.section]);
        let mut content = Vec::new();
        for Move { from, to } in &self.moves {
            content.resize(to.start as usize, 0);
            content.extend(&old_content[from.start as usize..from.end as usize]);
            content.resize(to.end as usize, 0);
        }
        content
    }

    /// The new file. Panics if the plan reaches outside either file.
    pub fn apply(&self, file: &[u8]) -> Result<Vec<u8>> {
        let old = Elf::parse(file)?;
        let content = self.content(&old);
        if old.header.kind == ET_REL {
            return old.replace_in_object(self.section, &content, &self.moves);
        }
        let plan = old.plan(Replacement {
            section: self.section,
            len: content.len() as u64,
            moves: &self.moves,
            sites: &self.starts,
            ends: &self.ends,
            bytes: &self.bytes,
        })?;
        let has_grown = content.len() as u64 > old.sections[self.section].size;
        assert!(
            has_grown || plan.len <= file.len() as u64 + SEGMENT_LEN,
            "the file would grow to {} bytes",
            plan.len
        );
        Ok(plan.apply(file, &content))
    }

    /// What the comparison is told of this shrink. There is nothing if `new` lacks the section.
    pub fn expected(&self, old: &Elf, new: &Elf) -> Option<Expected> {
        let section = &old.sections[self.section];
        let new_index = if old.header.kind == ET_REL {
            self.section
        } else {
            new.sections.iter().position(|other| other.name == section.name && other.addr >= section.addr)?
        };
        let rewritten = Rewritten { old: self.section, new: new_index, moves: self.moves.clone() };
        let mut expected = Expected { sections: vec![rewritten], ..Expected::default() };
        for pointer in old.pointers(|_| false, &[&self.starts[..], &self.ends].concat()).ok()? {
            let offset = pointer.target.wrapping_sub(section.addr);
            let new_offset = if self.ends.contains(&pointer.site) {
                self.moves.iter().find(|container| container.from.end == offset)?.to.end
            } else {
                self.moves.iter().find(|container| container.from.start == offset)?.to.start
            };
            expected.pointers.insert(pointer.site, new.sections[new_index].addr + new_offset);
        }
        Some(expected)
    }
}
