// An input's status: 0, or the first thing that is wrong with it. status.rs reads it.
//
//   bits 0 to 4   the cause
//   bits 5 to 31  LAST_ORDINAL less the block's ordinal in its input, so that the earliest is the largest

const ORDINAL_SHIFT: u32 = 5u;
const LAST_ORDINAL: u32 = 0x07ffffffu;

// The causes 1 to 5 are the FAULT bits, from the lowest.
const SOUND: u32 = 0u;
const BLOCK_TOO_LARGE: u32 = 6u;
const PAST_THE_WINDOW: u32 = 7u;
const WRONG_SIZE: u32 = 8u;
const TABLES_STOPPED: u32 = 9u;
const LITERALS_STOPPED: u32 = 10u;
const SEQUENCES_STOPPED: u32 = 11u;
const SCAN_STOPPED: u32 = 12u;
const RESOLVE_STOPPED: u32 = 13u;
const LATER_KERNEL_STOPPED: u32 = 14u;

fn make_status(ordinal: u32, cause: u32) -> u32 {
    return ((LAST_ORDINAL - min(ordinal, LAST_ORDINAL)) << ORDINAL_SHIFT) | cause;
}
