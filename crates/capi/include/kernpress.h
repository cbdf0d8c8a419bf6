/* Reads a kernpress archive from memory.
 *
 * Any number of threads may share a kernpress_archive; each needs its own kernpress_reader. There
 * are no locks and no global state. The archive's bytes need no alignment, and must stay alive and
 * unchanged while anything made from them is in use. A damaged archive gives a status, never wrong
 * bytes. A null pointer gives KERNPRESS_INVALID_ARGUMENT unless it is allowed below.
 *
 * The library contains Zstandard's decoder and other open-source code: ship NOTICES with your program.
 */
#ifndef KERNPRESS_H
#define KERNPRESS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What each function that returns an int returns. */
enum {
  KERNPRESS_OK = 0,
  KERNPRESS_DAMAGED = 1,
  KERNPRESS_UNSUPPORTED = 2, /* written by a later release */
  KERNPRESS_NOT_FOUND = 3,
  KERNPRESS_AMBIGUOUS = 4, /* entries differ in a feature that the GPU's name leaves open */
  KERNPRESS_BUFFER_TOO_SMALL = 5,
  KERNPRESS_OUT_OF_MEMORY = 6,
  KERNPRESS_INVALID_ARGUMENT = 7
};

/* What an entry holds. Later releases may add kinds. */
enum {
  KERNPRESS_KIND_BINARY = 0,
  KERNPRESS_KIND_TEXT = 1,
  KERNPRESS_KIND_SPIRV = 2,
  KERNPRESS_KIND_PTX = 3,
  KERNPRESS_KIND_BITCODE = 4,
  KERNPRESS_KIND_CODE_OBJECT = 5,
  KERNPRESS_KIND_CUBIN = 6
};

/* It owns nothing, so it may be copied and needs no closing. */
typedef struct kernpress_archive {
  const void *data;
  size_t size;
  size_t count; /* of entries */
} kernpress_archive;

/* The strings end with a NUL, and point into the archive. */
typedef struct kernpress_entry {
  size_t index;
  const char *name;
  const char *gpu; /* such as "gfx90a:xnack-" or "sm_86", or "" */
  size_t size;     /* once decoded */
  int kind;
} kernpress_entry;

typedef struct kernpress_reader kernpress_reader;

/* Checks the header. This takes the same time for any archive. */
int kernpress_open(const void *data, size_t size, kernpress_archive *archive);

/* These three decode nothing. Entries are ordered by name, then by GPU. */
int kernpress_entry_at(const kernpress_archive *archive, size_t index, kernpress_entry *entry);
int kernpress_find(const kernpress_archive *archive, const char *name, kernpress_entry *entry);
/* The entry that best serves gpu, of those called name, or of all if name is NULL. */
int kernpress_find_for_gpu(const kernpress_archive *archive, const char *name, const char *gpu,
                           kernpress_entry *entry);

/* Writes the index of every entry to indices, which has room for capacity of them, in an order in which
 * one reader decodes each group once. In the order of their names, it may decode a group for each. */
int kernpress_reading_order(const kernpress_archive *archive, size_t *indices, size_t capacity);

/* Returns NULL if the archive is not open or memory has run out. */
kernpress_reader *kernpress_reader_new(const kernpress_archive *archive);
/* reader may be NULL. */
void kernpress_reader_free(kernpress_reader *reader);

/* Writes the entry's bytes to buffer, with no NUL after them. The reader keeps the group that it
 * decoded, so reading a neighbour is only a copy. */
int kernpress_read(kernpress_reader *reader, size_t index, void *buffer, size_t capacity);

/* A static description of a status. */
const char *kernpress_status_text(int status);

#ifdef __cplusplus
}
#endif

#endif
