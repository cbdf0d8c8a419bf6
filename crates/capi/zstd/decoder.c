/* Zstandard's decoder as one object, which defines only the functions that the loader calls, under
 * names that no other Zstandard has. bindings.rs calls them from Rust. */
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define XXH_PRIVATE_API
#define ZSTD_LEGACY_SUPPORT 0
#define ZSTD_TRACE 0
#define ZSTDLIB_VISIBLE
#define ZSTDERRORLIB_VISIBLE

/* In ELF, a partial link makes the rest local. Other formats have none that does, so the compiler must. */
#ifndef __ELF__
#ifndef __clang__
#error "only clang can keep Zstandard's symbols private on this target"
#endif
#define ZSTD_DISABLE_ASM
#include "common/compiler.h" /* The intrinsics that it declares must stay as they are. */
#pragma clang attribute push(__attribute__((internal_linkage)), apply_to = function)
#endif

#include "common/entropy_common.c"
#include "common/error_private.c"
#include "common/fse_decompress.c"
#include "common/zstd_common.c"
#include "decompress/huf_decompress.c"
#include "decompress/zstd_ddict.c"
#include "decompress/zstd_decompress.c"
#include "decompress/zstd_decompress_block.c"

#ifndef __ELF__
#pragma clang attribute pop
#endif

ZSTD_DCtx *kernpress_ZSTD_createDCtx(void) { return ZSTD_createDCtx(); }

size_t kernpress_ZSTD_freeDCtx(ZSTD_DCtx *context) { return ZSTD_freeDCtx(context); }

unsigned kernpress_ZSTD_isError(size_t result) { return ZSTD_isError(result); }

size_t kernpress_ZSTD_DCtx_refPrefix(ZSTD_DCtx *context, const void *prefix, size_t size) {
  return ZSTD_DCtx_refPrefix(context, prefix, size);
}

size_t kernpress_ZSTD_decompressDCtx(ZSTD_DCtx *context, void *to, size_t capacity, const void *from, size_t size) {
  return ZSTD_decompressDCtx(context, to, capacity, from, size);
}
