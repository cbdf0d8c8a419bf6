//! Moves the distances of NVIDIA's branches out of their instructions, into a stream of their own.
//!
//! The compiler puts rare paths one after another at the end of a kernel. The distance to each, and back,
//! changes with any code in between, but its target stays close to that of the last such branch.

use super::sass::{INSTRUCTION_LEN, operation};
use super::varint;
use alloc::vec::Vec;

/// The operation of `BRA`.
const BRANCH: usize = 0x947;
/// A branch over more instructions than this is a far one.
const NEAR: u32 = 64;
/// The lowest bit of a coded distance, which says that it is a step from the last far target.
const FROM_FAR_TARGET: u64 = 1;

/// The part of an instruction's first eight bytes that holds the distance, or its high bits.
const HIGH_START: u32 = 34;
const HIGH_END: u32 = 58;
/// The part that holds its low bits in the [`Encoding::Divided`] form.
const LOW_START: u32 = 18;
const LOW_BITS: u32 = 6;
const LOW_MASK: u64 = ((1 << LOW_BITS) - 1) << LOW_START;
/// In the [`Encoding::Whole`] form, the first two bits count words within an instruction, and stay.
const WHOLE_START: u32 = HIGH_START + 2;

/// Where a branch has its distance. The values are stored.
#[derive(Clone, Copy)]
pub enum Encoding {
    /// In one field, as before `sm_90`.
    Whole = 0,
    /// In two.
    Divided = 1,
}

impl Encoding {
    /// The one that `code` seems to use. Either gives any code back.
    pub fn of(code: &[u8]) -> Self {
        let (instructions, _) = code.as_chunks();
        let has_low_bits = instructions.iter().filter_map(branch_in).any(|bits| bits & LOW_MASK != 0);
        if has_low_bits { Self::Divided } else { Self::Whole }
    }

    pub fn from_number(number: u8) -> Option<Self> {
        [Self::Whole, Self::Divided].get(usize::from(number)).copied()
    }

    /// The distance in instructions. A negative one wraps.
    fn distance(self, bits: u64) -> u32 {
        let signed_from = |start: u32| {
            let spare = u64::BITS - HIGH_END;
            ((bits << spare).cast_signed() >> (spare + start)) as u32
        };
        match self {
            Self::Whole => signed_from(WHOLE_START),
            Self::Divided => signed_from(HIGH_START) << LOW_BITS | ((bits & LOW_MASK) >> LOW_START) as u32,
        }
    }

    fn with_distance(self, bits: u64, distance: u32) -> u64 {
        let put_from = |start: u32, value: u32| {
            let mask = (1 << HIGH_END) - (1 << start);
            bits & !mask | u64::from(value) << start & mask
        };
        match self {
            Self::Whole => put_from(WHOLE_START, distance),
            Self::Divided => {
                let low = u64::from(distance) << LOW_START & LOW_MASK;
                put_from(HIGH_START, distance >> LOW_BITS) & !LOW_MASK | low
            }
        }
    }
}

/// The first eight bytes of `instruction`, if it is a branch.
#[inline]
fn branch_in(instruction: &[u8; INSTRUCTION_LEN]) -> Option<u64> {
    let bits = u128::from_le_bytes(*instruction) as u64;
    if operation(&[instruction[0], instruction[1]]) == BRANCH { Some(bits) } else { None }
}

fn is_far(distance: u32) -> bool {
    distance.cast_signed().unsigned_abs() > NEAR
}

/// Appends the distances in one section of `code` to `stream`, and leaves zeros in their place.
pub fn split(encoding: Encoding, code: &mut [u8], stream: &mut Vec<u8>) {
    let mut far_target = 0;
    for (index, instruction) in (0u32..).zip(code.as_chunks_mut().0) {
        let Some(bits) = branch_in(instruction) else { continue };
        let distance = encoding.distance(bits);
        let target = index.wrapping_add(distance);
        let from_here = varint::step_32(index, target) << 1;
        let from_far_target = varint::step_32(far_target, target) << 1 | FROM_FAR_TARGET;
        varint::put(stream, from_here.min(from_far_target));
        if is_far(distance) {
            far_target = target;
        }
        instruction[..size_of::<u64>()].copy_from_slice(&encoding.with_distance(bits, 0).to_le_bytes());
    }
}

/// Puts the distances back into one section of `code`.
pub fn join(encoding: Encoding, stream: &mut &[u8], code: &mut [u8]) -> Option<()> {
    let mut far_target = 0;
    for (index, instruction) in (0u32..).zip(code.as_chunks_mut().0) {
        let Some(bits) = branch_in(instruction) else { continue };
        let coded = varint::take(stream)?;
        let origin = if coded & FROM_FAR_TARGET == 0 { index } else { far_target };
        let target = varint::apply_step_32(origin, coded >> 1);
        let distance = target.wrapping_sub(index);
        if is_far(distance) {
            far_target = target;
        }
        let bits = encoding.with_distance(bits, distance);
        instruction[..size_of::<u64>()].copy_from_slice(&bits.to_le_bytes());
    }
    Some(())
}
