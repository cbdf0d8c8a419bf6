// A libcudart.so.13 over the mock driver, with just what the kit's own CUDA library calls.
// It does on the host what the kernels of bench/probe/everywhere.cu do.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, MISCOMPUTED = -1, MAX_SYMBOLS = 16 };

int mock_load(const void *fatbin);

struct wrapper {
  uint32_t magic, version;
  const void *fatbin;
};

struct dim3 {
  unsigned x, y, z;
};

// A kernel or a variable.
static struct symbol {
  const void *on_host, *fatbin;
  const char *name;
} symbols[MAX_SYMBOLS];
static int symbol_count, last_error;
static struct dim3 pushed_block;

static struct symbol *find(const void *on_host) {
  for (int index = 0; index < symbol_count; index++)
    if (symbols[index].on_host == on_host)
      return &symbols[index];
  abort();
}

static int load(const struct symbol *symbol) {
  int status = mock_load(symbol->fatbin);
  if (status > SUCCESS)
    last_error = status;
  return status;
}

const void *__cudaRegisterFatBinary(const struct wrapper *wrapper) { return wrapper->fatbin; }
void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}
void __cudaInitModule(void) {}

void __cudaRegisterFunction(const void *fatbin, const void *on_host, const char *name) {
  symbols[symbol_count++] = (struct symbol){on_host, fatbin, name};
}

void __cudaRegisterVar(const void *fatbin, const void *on_host, const char *name) {
  symbols[symbol_count++] = (struct symbol){on_host, fatbin, name};
}

int __cudaPushCallConfiguration(struct dim3 grid, struct dim3 block) {
  pushed_block = block;
  return SUCCESS;
}

int __cudaPopCallConfiguration(struct dim3 *grid, struct dim3 *block) {
  *block = pushed_block;
  return SUCCESS;
}

int __cudaGetKernel(struct symbol **kernel, const void *on_host) {
  *kernel = find(on_host);
  return SUCCESS;
}

int __cudaLaunchKernel(struct symbol *kernel, struct dim3 grid, struct dim3 block, unsigned ***arguments) {
  int status = load(kernel);
  unsigned steps;
  if (status > SUCCESS || sscanf(kernel->name, "_Z3mixILj%u", &steps) != 1)
    return status;
  unsigned *values = *arguments[0];
  for (unsigned thread = 0; thread < block.x; thread++)
    for (unsigned step = status == MISCOMPUTED; step < steps; step++)
      values[thread] = values[thread] * values[thread] + step + thread;
  return SUCCESS;
}

int cudaFuncGetAttributes(void *attributes, const void *kernel) { return load(find(kernel)); }
int cudaGetSymbolAddress(void **address, const void *variable) { return load(find(variable)); }

int cudaGetLastError(void) {
  int status = last_error;
  last_error = SUCCESS;
  return status;
}

int cudaMalloc(void **memory, size_t size) {
  *memory = malloc(size);
  return SUCCESS;
}

int cudaMemcpy(void *to, const void *from, size_t size) {
  memcpy(to, from, size);
  return SUCCESS;
}
