/* What the decoder needs of this header, so that a cross build needs none of the target's. */
#pragma once
#include <stddef.h>

void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void free(void *block);
