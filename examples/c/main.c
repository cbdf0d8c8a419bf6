// Runs an embedded OpenCL kernel on the first device, and checks the numbers.
#define CL_TARGET_OPENCL_VERSION 120
#include "kernels.h"
#include <CL/cl.h>
#include <kernpress.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                                                \
  do {                                                                                             \
    int failure = (call);                                                                          \
    if (failure) {                                                                                 \
      fprintf(stderr, "%s failed with %d\n", #call, failure);                                      \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static char *load(const char *name, size_t *size) {
  kernpress_archive archive;
  kernpress_entry entry;
  CHECK(kernpress_open(kernels, kernels_size, &archive));
  CHECK(kernpress_find(&archive, name, &entry));
  kernpress_reader *reader = kernpress_reader_new(&archive);
  char *source = malloc(*size = entry.size);
  CHECK(kernpress_read(reader, entry.index, source, entry.size));
  kernpress_reader_free(reader);
  return source;
}

int main(void) {
  size_t size, count = 1000;
  float values[1000];
  for (size_t at = 0; at < count; at++)
    values[at] = 2 * at;
  const char *source = load("saxpy.cl", &size);

  cl_platform_id platform;
  cl_device_id device;
  CHECK(clGetPlatformIDs(1, &platform, NULL));
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, &size, NULL);
  CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "saxpy", NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
  CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL));
  CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));

  size_t right = 0;
  for (size_t at = 0; at < count; at++)
    right += values[at] == 7 * at;
  printf("%zu of %zu values are right\n", right, count);
  return right != count;
}
