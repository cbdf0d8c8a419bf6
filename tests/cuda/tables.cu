// Kernels that include cuRAND's header, and reach its tables in the way that a macro names, or not at all.
#include <cassert>
#include <cstdio>
#include <curand_kernel.h>

#if defined(XORWOW)
using State = curandStateXORWOW_t;
#elif defined(MRG)
using State = curandStateMRG32k3a_t;
#else
using State = curandStatePhilox4_32_10_t;
#endif

extern "C" __global__ void draw(unsigned *out, unsigned long long seed, unsigned long long skipped) {
  State state;
  curand_init(seed, threadIdx.x, skipped, &state);
  out[threadIdx.x] = curand(&state);
}

#if defined(CALLS)
// The addresses of these functions are loaded with an index.
extern "C" __global__ void check(const int *in, int count) {
  for (int i = 0; i < count; i++) {
    assert(in[i] >= 0);
    if (in[i] == 7) printf("%d of %d\n", i, count);
  }
}
#elif defined(IN_DATA)
__device__ unsigned *stored = &precalc_xorwow_matrix[3][5];
extern "C" __global__ void read(unsigned *out) { *out = stored[threadIdx.x]; }
#elif defined(IN_CONSTANT)
__constant__ void *stored[2] = {mrg32k3aM1, precalc_xorwow_offset_matrix};
extern "C" __global__ void read(unsigned *out) { *out = *(unsigned *)stored[threadIdx.x]; }
#elif defined(IN_FUNCTION)
__device__ __noinline__ unsigned *first() { return precalc_xorwow_matrix[0]; }
__device__ __noinline__ unsigned *second() { return mrg32k3aM2[0][0]; }
__device__ unsigned *(*functions[2])() = {first, second};
extern "C" __global__ void read(unsigned *out) { *out = *functions[threadIdx.x](); }
#elif defined(CHOSEN)
extern "C" __global__ void read(unsigned **out, int which) {
  *out = which ? precalc_xorwow_offset_matrix[0] : mrg32k3aM1Seq[0][0];
}
#endif
