//! Another Rust static library. It exports its own `core`, allocator and panic handler, as any does.
#![no_std]

extern crate alloc;

use core::alloc::{GlobalAlloc, Layout};

unsafe extern "C" {
    safe fn abort() -> !;
    safe fn malloc(size: usize) -> *mut u8;
}

struct Leaking;

// SAFETY: only strings are allocated, and any block is aligned for those.
unsafe impl GlobalAlloc for Leaking {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        malloc(layout.size())
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static ALLOCATOR: Leaking = Leaking;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}

#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

#[unsafe(no_mangle)]
extern "C" fn digits_in_rust(number: u32) -> usize {
    alloc::format!("{number}").len()
}
