//! The names that an embedded archive can have in C and C++.

use crate::base::error::{Result, fail};

/// The keywords of C23 and C++23, and GNU's, but for those that begin with an underscore.
const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t \
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue \
    decltype default defined delete do double dynamic_cast else enum explicit export extern false float for friend goto \
    if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct \
    switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using \
    virtual void volatile wchar_t while xor xor_eq";
/// What compilers define, and `<stddef.h>`, which the header includes.
const PREDEFINED: &str = "NULL WIN32 WIN64 i386 linux main max_align_t nullptr_t offsetof ptrdiff_t size_t std unix \
    unreachable";
/// What the loader calls. The linker would send those calls to the archive's bytes.
const CALLED: &str = "abort bcmp bzero calloc free malloc memcmp memcpy memmove memset strlen";
/// What `kernpress.h` declares.
const LOADER: &str = "kernpress_archive kernpress_entry kernpress_entry_at kernpress_find kernpress_find_for_gpu \
    kernpress_open kernpress_read kernpress_reader kernpress_reader_free kernpress_reader_new \
    kernpress_reading_order kernpress_status_text";

/// Refuses a name with which the generated files would not compile, or the loader would not run.
pub fn check(name: &str) -> Result<()> {
    let is_in = |list: &str| list.split(' ').any(|word| word == name);
    let is_word = name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    if !is_word || !name.starts_with(|c: char| !c.is_ascii_digit()) || is_in(KEYWORDS) {
        fail!(Request, "{name:?} is not a C identifier");
    }
    let is_reserved = matches!(name.as_bytes(), [b'_', b'_' | b'A'..=b'Z', ..]);
    if is_reserved || is_in(PREDEFINED) || is_in(CALLED) {
        fail!(Request, "C or C++ reserves the name {name}; choose another, such as \"kernels\"");
    }
    if is_in(LOADER) || name.starts_with("KERNPRESS_") {
        fail!(Request, "the loader reserves the name {name}; choose another, such as \"kernels\"");
    }
    Ok(())
}
