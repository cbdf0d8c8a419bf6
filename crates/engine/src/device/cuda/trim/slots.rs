//! Which slots of the bank of addresses a function reads.

use super::instruction::{self, Effect, Instruction, Jump, Read};
use std::collections::{BTreeMap, BTreeSet};

/// A slot holds one address.
pub const SLOT_LEN: u32 = 8;
/// The search for an index gives up after this many instructions. Compilers set it a few before its use.
const MAX_STEPS: usize = 256;

/// One section of machine code.
pub struct Function<'a> {
    pub code: &'a [[u8; instruction::LEN]],
    pub gpu: u16,
    /// The positions of the instructions that the driver patches, and so are not known.
    pub patched: &'a BTreeSet<usize>,
    /// The positions that symbols name, and that a call through a pointer may lead to.
    pub starts: &'a BTreeSet<usize>,
}

/// How control reaches each instruction, other than from the one before it.
struct Jumps {
    /// By the position that they lead to.
    branches: BTreeMap<usize, Vec<usize>>,
    /// The positions that control may reach from anywhere.
    entries: BTreeSet<usize>,
}

impl Function<'_> {
    fn at(&self, position: usize) -> Instruction {
        Instruction::new(&self.code[position])
    }

    /// The offsets of the slots that it may read. It is `None` if that may be any.
    pub fn slots_read(&self) -> Option<BTreeSet<u32>> {
        let mut slots = BTreeSet::new();
        let mut jumps = None;
        for position in 0..self.code.len() {
            let (offset, len, index) = match self.at(position).read() {
                Read::Nothing => continue,
                Read::At { offset, len, index } if !self.patched.contains(&position) => (offset, len, index),
                Read::At { .. } | Read::Unknown => return None,
            };
            let values = match index {
                Some(register) => {
                    self.values(register, position, jumps.get_or_insert_with(|| self.jumps()).as_ref()?)?
                }
                None => vec![0],
            };
            for value in values {
                // A bank has 64 KiB, and a load is aligned to its size.
                let start = u32::from(offset.wrapping_add(value) as u16) / len * len;
                slots.extend((start..start + len).step_by(SLOT_LEN as usize));
            }
        }
        Some(slots)
    }

    /// It is `None` if some jump may lead anywhere, as that of a `switch` does.
    fn jumps(&self) -> Option<Jumps> {
        let mut jumps = Jumps { branches: BTreeMap::new(), entries: self.starts.clone() };
        for position in 0..self.code.len() {
            let target = |distance: i64| {
                let target =
                    (position + 1).checked_add_signed((distance / instruction::LEN as i64) as isize)?;
                let is_known = distance % instruction::LEN as i64 == 0 && !self.patched.contains(&position);
                (is_known && target <= self.code.len()).then_some(target)
            };
            match self.at(position).jump(self.gpu) {
                Jump::Nowhere => {}
                Jump::Branch(distance) => jumps.branches.entry(target(distance)?).or_default().push(position),
                Jump::Entry(distance) => _ = jumps.entries.insert(target(distance)?),
                Jump::Unknown => return None,
            }
        }
        Some(jumps)
    }

    /// Each value that `register` may have when control reaches `position`. Every path there must set it to a constant.
    ///
    /// Each branch is taken to fall through too. That can only add values, or make the answer `None`.
    fn values(&self, register: u32, position: usize, jumps: &Jumps) -> Option<Vec<u32>> {
        let mut values = Vec::new();
        let mut seen = BTreeSet::new();
        let mut open = vec![position];
        while let Some(position) = open.pop() {
            if jumps.entries.contains(&position) {
                return None;
            }
            let branches = jumps.branches.get(&position).into_iter().flatten().copied();
            for earlier in branches.chain([position.checked_sub(1)?]) {
                if !seen.insert(earlier) {
                    continue;
                }
                if seen.len() > MAX_STEPS || self.patched.contains(&earlier) {
                    return None;
                }
                match self.at(earlier).effect_on(register) {
                    Effect::Sets(value) => values.push(value),
                    Effect::MaySet(value) => {
                        values.push(value);
                        open.push(earlier);
                    }
                    Effect::Keeps => open.push(earlier),
                    Effect::Unknown => return None,
                }
            }
        }
        Some(values)
    }
}
