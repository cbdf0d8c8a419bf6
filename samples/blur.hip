// Box filters of several radii and types: similar kernels, as a template library has.
#include "hip.h"

template <typename T, int Radius> __global__ void blur(const T *in, T *out, unsigned count) {
  unsigned at = global_index();
  if (at < Radius || at + Radius >= count)
    return;
  T sum = 0;
#pragma unroll
  for (int step = -Radius; step <= Radius; step++)
    sum += in[at + step];
  out[at] = sum / T(2 * Radius + 1);
}

#define BLUR(T)                                                                                    \
  template __global__ void blur<T, 2>(const T *, T *, unsigned);                                   \
  template __global__ void blur<T, 8>(const T *, T *, unsigned);                                   \
  template __global__ void blur<T, 32>(const T *, T *, unsigned);
BLUR(float)
BLUR(double)
BLUR(int)
