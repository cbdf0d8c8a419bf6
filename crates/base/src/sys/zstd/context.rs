//! A libzstd context for writing one frame, and the choices that it offers.
//!
//! Callers cannot name libzstd's parameters, as some of those change what it assumes of its buffers.

use super::{MAX_WINDOW_LOG, checked};
use crate::error::{ErrorKind, Result, fail};
use crate::sys::os;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::{NonNull, null_mut};
use zstd_sys::ZSTD_cParameter::{self, *};
use zstd_sys::{ZSTD_CCtx, ZSTD_customMem};

/// `ZSTD_c_stableInBuffer`: the source stays where it is, so libzstd need not copy it.
const STABLE_INPUT: ZSTD_cParameter = ZSTD_c_experimentalParam9;
/// `ZSTD_c_deterministicRefPrefix`: the frame does not depend on whether the prefix happens to lie
/// just before the source in memory.
pub(super) const DETERMINISTIC_PREFIX: ZSTD_cParameter = ZSTD_c_experimentalParam15;
/// `ZSTD_c_forceMaxWindow`: no match reaches further than the window, not even into the prefix.
pub(super) const FORCE_MAX_WINDOW: ZSTD_cParameter = ZSTD_c_experimentalParam3;

/// The values of a `ZSTD_ParamSwitch_e`. With 0, libzstd would decide.
pub(super) const ENABLE: i32 = 1;
const DISABLE: i32 = 2;

const MIN_WINDOW_LOG: u32 = 10;

/// How libzstd looks for matches: a level, and changes to it. A 0 keeps the level's own value.
#[derive(Debug, Clone, Copy)]
pub struct Search {
    pub level: i32,
    /// log2 of the slots in the hash table.
    pub hash_log: i32,
    /// log2 of the slots in the second table, which holds chains or trees.
    pub chain_log: i32,
    /// log2 of the candidates that are tried at one position.
    pub search_log: i32,
    pub min_match: i32,
}

impl Search {
    /// A level as libzstd defines it.
    pub const fn of_level(level: i32) -> Self {
        Self { level, hash_log: 0, chain_log: 0, search_log: 0, min_match: 0 }
    }
}

/// Whether libzstd runs a second match finder, for long repeats that its tables have forgotten.
#[derive(Debug, Clone, Copy)]
pub enum LongDistance {
    On,
    Off,
}

/// How one frame is written.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub search: Search,
    pub long_distance: LongDistance,
    /// Whether the frame ends with a checksum of its content.
    pub checksum: bool,
}

/// A context whose window spans a prefix and a source, as far as libzstd allows.
pub(super) struct Context<'a> {
    raw: NonNull<ZSTD_CCtx>,
    /// libzstd keeps a pointer to it.
    prefix: PhantomData<&'a [u8]>,
}

impl<'a> Context<'a> {
    pub fn new(prefix: &'a [u8], source_len: usize, settings: Settings) -> Result<Self> {
        let memory =
            ZSTD_customMem { customAlloc: Some(allocate), customFree: Some(free), opaque: null_mut() };
        // SAFETY: the two functions are a matching pair. The result is null or is freed by `drop`.
        let Some(raw) = NonNull::new(unsafe { zstd_sys::ZSTD_createCCtx_advanced(memory) }) else {
            fail!(Io, "out of memory");
        };
        let mut context = Self { raw, prefix: PhantomData };

        let window_log = (prefix.len() + source_len).next_power_of_two().ilog2();
        let long_distance = match settings.long_distance {
            LongDistance::On => ENABLE,
            LongDistance::Off => DISABLE,
        };
        for (name, value) in [
            (ZSTD_c_compressionLevel, settings.search.level),
            (ZSTD_c_hashLog, settings.search.hash_log),
            (ZSTD_c_chainLog, settings.search.chain_log),
            (ZSTD_c_searchLog, settings.search.search_log),
            (ZSTD_c_minMatch, settings.search.min_match),
            (ZSTD_c_windowLog, window_log.clamp(MIN_WINDOW_LOG, MAX_WINDOW_LOG) as i32),
            (ZSTD_c_enableLongDistanceMatching, long_distance),
            (ZSTD_c_checksumFlag, settings.checksum.into()),
            (STABLE_INPUT, 1),
            (DETERMINISTIC_PREFIX, 1),
        ] {
            context.set(name, value)?;
        }

        // SAFETY: the context is live.
        let code = unsafe { zstd_sys::ZSTD_CCtx_setPledgedSrcSize(context.as_ptr(), source_len as u64) };
        checked(code, ErrorKind::Io)?;
        // SAFETY: the context is live, and the prefix outlives it.
        let code =
            unsafe { zstd_sys::ZSTD_CCtx_refPrefix(context.as_ptr(), prefix.as_ptr().cast(), prefix.len()) };
        checked(code, ErrorKind::Io)?;
        Ok(context)
    }

    pub fn set(&mut self, name: ZSTD_cParameter, value: i32) -> Result<()> {
        // SAFETY: the context is live, and libzstd checks the value.
        let code = unsafe { zstd_sys::ZSTD_CCtx_setParameter(self.as_ptr(), name, value) };
        checked(code, ErrorKind::Io)?;
        Ok(())
    }

    pub fn as_ptr(&mut self) -> *mut ZSTD_CCtx {
        self.raw.as_ptr()
    }
}

impl Drop for Context<'_> {
    fn drop(&mut self) {
        // SAFETY: the context is live and is not used again.
        unsafe { zstd_sys::ZSTD_freeCCtx(self.as_ptr()) };
    }
}

/// Allocates like `malloc`, with large blocks in huge pages. The match tables are read at random,
/// and with small pages most of those reads miss the TLB.
extern "C" fn allocate(_: *mut c_void, len: usize) -> *mut c_void {
    os::allocate(len)
}

unsafe extern "C" fn free(_: *mut c_void, block: *mut c_void) {
    // SAFETY: libzstd passes only what `allocate` returned, once, and that is from C's allocator.
    unsafe { libc::free(block) }
}
