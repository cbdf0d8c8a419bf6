//! Marks the Rust code as fit for control-flow protection, which stable Rust has no flag for.
//!
//! A linker switches the protection off for a whole library if one object lacks this note. The note promises that
//! whatever is reached through a pointer begins with a landing instruction, and that each return goes to its caller.

use core::arch::global_asm;

/// `GNU_PROPERTY_X86_FEATURE_1_AND`, with IBT and SHSTK. LLVM puts `endbr64` in when the builder tells it to.
#[cfg(target_arch = "x86_64")]
const PROPERTY: [u32; 2] = [0xc000_0002, 3];
/// `GNU_PROPERTY_AARCH64_FEATURE_1_AND`, with BTI and GCS. The Rust code does not sign its return addresses.
#[cfg(target_arch = "aarch64")]
const PROPERTY: [u32; 2] = [0xc000_0000, 5];

// The lengths of the name and the content, `NT_GNU_PROPERTY_TYPE_0`, the name, and one property of four bytes.
global_asm!(
    ".pushsection .note.gnu.property, \"a\", %note",
    ".balign 8",
    ".long 4, 16, 5",
    ".asciz \"GNU\"",
    ".long {kind}, 4, {bits}, 0",
    ".popsection",
    kind = const PROPERTY[0],
    bits = const PROPERTY[1],
);

/// Gives each function its C name on a stub that begins with `bti c`. No other Rust function is called through a
/// pointer, and the builder switches jump tables off.
#[cfg(target_arch = "aarch64")]
macro_rules! export_with_landing {
    ($($name:ident),*) => {$(
        global_asm!(
            concat!(".pushsection .text.landing.", stringify!($name), ", \"ax\""),
            ".balign 4",
            concat!(".globl ", stringify!($name)),
            concat!(".type ", stringify!($name), ", %function"),
            concat!(stringify!($name), ": bti c"),
            "b {function}",
            concat!(".size ", stringify!($name), ", 8"),
            ".popsection",
            function = sym crate::$name,
        );
    )*};
}

#[cfg(target_arch = "aarch64")]
export_with_landing!(
    kernpress_open,
    kernpress_entry_at,
    kernpress_find,
    kernpress_find_for_gpu,
    kernpress_reading_order,
    kernpress_reader_new,
    kernpress_reader_free,
    kernpress_read,
    kernpress_status_text
);
