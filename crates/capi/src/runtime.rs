//! What Rust needs in place of its standard library: libc's allocator, and an end for panics.

use core::alloc::{GlobalAlloc, Layout};

unsafe extern "C" {
    safe fn abort() -> !;
    safe fn malloc(size: usize) -> *mut u8;
    fn free(block: *mut u8);
}

struct Libc;

// SAFETY: `malloc` aligns to two words, and anything stricter is refused.
unsafe impl GlobalAlloc for Libc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= 2 * size_of::<usize>() { malloc(layout.size()) } else { core::ptr::null_mut() }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block came from `malloc`.
        unsafe { free(block) }
    }
}

#[global_allocator]
static ALLOCATOR: Libc = Libc;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}
