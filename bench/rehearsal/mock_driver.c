// A libcuda.so.1 for one sm_90 GPU whose memory is the host's. It picks an image from a fatbin as a
// driver might, and has the faults that $MOCK_FAULTS names:
//
//   reject      it skips compressed cubins, and falls back to PTX without a word
//   miscompute  compressed cubins give wrong results
//   crash       compressed cubins abort the process
//   quit        compressed cubins end the process with status 0
//   no-compiler it never compiles PTX
//   deaf        it ignores CUDA_DISABLE_PTX_JIT
//   no-gpu      cuInit fails
//   picky       an empty fatbin is an invalid image
//   hang        compressed cubins never load
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, MISCOMPUTED = -1 };
enum { NO_DEVICE = 100, INVALID_IMAGE = 200, NO_BINARY_FOR_GPU = 209, NO_COMPILER = 221, JIT_DISABLED = 223 };
enum { PTX = 1, CUBIN = 2, LZ4 = 0x2000, ZSTD = 0x8000 };
enum { CAPABILITY_MAJOR = 75, SM = 90, CUDA_12_4 = 12040 };

struct fatbin {
  uint64_t magic, length;
};

struct entry {
  uint16_t kind, version;
  uint32_t header_length;
  uint64_t payload_length;
  uint32_t compressed_length, options, image_version, sm, name, name_length;
  uint64_t flags;
};

struct wrapper {
  uint32_t magic, version;
  const struct fatbin *fatbin;
};

static const struct fatbin *registered;

static bool has_fault(const char *name) {
  const char *faults = getenv("MOCK_FAULTS");
  return faults && strstr(faults, name);
}

int mock_compile_ptx(void) {
  if (has_fault("no-compiler"))
    return NO_COMPILER;
  return getenv("CUDA_DISABLE_PTX_JIT") && !has_fault("deaf") ? JIT_DISABLED : SUCCESS;
}

int mock_load(const struct fatbin *fatbin) {
  if (!memcmp(fatbin, "\177ELF", 4))
    return SUCCESS;
  if (!fatbin->length && has_fault("picky"))
    return INVALID_IMAGE;
  bool has_ptx = false;
  const char *at = (const char *)(fatbin + 1), *end = at + fatbin->length;
  while (at < end) {
    const struct entry *entry = (const struct entry *)at;
    at += entry->header_length + entry->payload_length;
    has_ptx |= entry->kind == PTX && entry->sm <= SM;
    if (entry->kind != CUBIN || entry->sm != SM)
      continue;
    if (!(entry->flags & (LZ4 | ZSTD)))
      return SUCCESS;
    if (has_fault("crash"))
      abort();
    if (has_fault("hang"))
      pause();
    if (has_fault("quit"))
      exit(0);
    if (!has_fault("reject"))
      return has_fault("miscompute") ? MISCOMPUTED : SUCCESS;
  }
  return has_ptx ? mock_compile_ptx() : NO_BINARY_FOR_GPU;
}

int mock_launch(void) { return mock_load(registered); }

// What nvcc's host code links to.
void *__cudaRegisterFatBinary(const struct wrapper *wrapper) {
  registered = wrapper->fatbin;
  return &registered;
}
void __cudaRegisterFatBinaryEnd(void) {}
void __cudaRegisterFunction(void) {}
void __cudaUnregisterFatBinary(void) {}
void __cudaInitModule(void) {}
void __cudaPopCallConfiguration(void) {}
void __cudaGetKernel(void) {}
void __cudaLaunchKernel(void) {}

// What the kit calls.
int cuInit(void) { return has_fault("no-gpu") ? NO_DEVICE : SUCCESS; }
int cuDevicePrimaryCtxRetain(void) { return SUCCESS; }
int cuCtxSetCurrent(void) { return SUCCESS; }
int cuModuleGetFunction(void) { return SUCCESS; }
int cuModuleLoadData(void **module, const struct fatbin *fatbin) { return mock_load(fatbin); }

int cuModuleLoadFatBinary(void **module, const struct fatbin *fatbin) { return mock_load(fatbin); }
int cuLibraryGetKernel(void) { return SUCCESS; }
int cuLibraryGetModule(void) { return mock_launch(); }
int cuKernelGetFunction(void) { return mock_launch(); }
int cuEventCreate(void) { return SUCCESS; }
int cuEventRecord(void) { return SUCCESS; }
int cuEventSynchronize(void) { return SUCCESS; }

// A library loads lazily.
int cuLibraryLoadData(void **library, const struct fatbin *fatbin) {
  registered = fatbin;
  return SUCCESS;
}

int cuEventElapsedTime(float *milliseconds) {
  *milliseconds = 1;
  return SUCCESS;
}

int cuMemAlloc_v2(void **memory, size_t size) {
  *memory = calloc(size, 1);
  return SUCCESS;
}

int cuMemFree_v2(void *memory) {
  free(memory);
  return SUCCESS;
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t size) {
  memcpy(to, from, size);
  return SUCCESS;
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t size) { return cuMemcpyHtoD_v2(to, from, size); }

int cuDriverGetVersion(int *version) {
  *version = CUDA_12_4;
  return SUCCESS;
}

int cuDeviceGetCount(int *count) {
  *count = 1;
  return SUCCESS;
}

int cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return SUCCESS;
}

int cuDeviceGetName(char *name, int size) {
  snprintf(name, size, "Mock GPU");
  return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute) {
  *value = attribute == CAPABILITY_MAJOR ? SM / 10 : SM % 10;
  return SUCCESS;
}
