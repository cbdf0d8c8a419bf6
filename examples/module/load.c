// Loads the code object for the present GPU from an embedded archive, and finds a kernel in it.
//
//   kernpress pack libfoo.so --best -o kernels.kpa
//   kernpress embed kernels.kpa --name kernels -o kernels.o
//   cc -D__HIP_PLATFORM_AMD__ load.c kernels.o -lkernpress -lamdhip64     for HIP
//   cc load.c kernels.o -lkernpress -ldl                                  for CUDA
//   ./a.out KERNEL
#include "kernels.h"
#include <kernpress.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status, const char *step) {
  if (status) {
    fprintf(stderr, "%s failed with %d\n", step, status);
    exit(1);
  }
}
#define CHECK(call) check(call, #call)

// The code that best serves `gpu`. PTX needs the NUL after it.
static void *code_for(const char *gpu) {
  kernpress_archive archive;
  kernpress_entry entry;
  CHECK(kernpress_open(kernels, kernels_size, &archive));
  CHECK(kernpress_find_for_gpu(&archive, NULL, gpu, &entry));
  kernpress_reader *reader = kernpress_reader_new(&archive);
  void *code = calloc(entry.size + 1, 1);
  CHECK(kernpress_read(reader, entry.index, code, entry.size));
  kernpress_reader_free(reader);
  printf("%s: loading %s for %s\n", gpu, entry.name, entry.gpu);
  return code;
}

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

static void load(const char *kernel) {
  hipDeviceProp_t device;
  hipModule_t module;
  hipFunction_t function;
  CHECK(hipGetDeviceProperties(&device, 0));
  CHECK(hipModuleLoadData(&module, code_for(device.gcnArchName)));
  CHECK(hipModuleGetFunction(&function, module, kernel));
}
#else
#include <dlfcn.h>

// The driver is opened at run time, so that this builds without the CUDA toolkit.
#define DRIVER(name, ...) check(((int (*)())dlsym(driver, #name))(__VA_ARGS__), #name)
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

static void load(const char *kernel) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context, *module, *function;
  int major, minor;
  char gpu[32];
  check(!driver, "opening libcuda.so.1");
  DRIVER(cuInit, 0);
  DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
  DRIVER(cuCtxSetCurrent, context);
  DRIVER(cuDeviceGetAttribute, &major, CAPABILITY_MAJOR, 0);
  DRIVER(cuDeviceGetAttribute, &minor, CAPABILITY_MINOR, 0);
  snprintf(gpu, sizeof gpu, "%d.%d", major, minor);
  DRIVER(cuModuleLoadData, &module, code_for(gpu));
  DRIVER(cuModuleGetFunction, &function, module, kernel);
}
#endif

int main(int argc, char **argv) {
  check(argc != 2, "naming one kernel");
  load(argv[1]);
  printf("found %s\n", argv[1]);
  return 0;
}
