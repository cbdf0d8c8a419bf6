// A second translation unit, and so a second bundle, with host code that a test can call.
#include "hip.h"

template <int Exponent> __global__ void power(float *values) {
  float base = values[global_index()], result = 1;
#pragma unroll
  for (int step = 0; step < Exponent; step++)
    result *= base;
  values[global_index()] = result;
}

template __global__ void power<2>(float *);
template __global__ void power<7>(float *);

// Goes through relocated data and read-only data, and returns 42.
extern "C" int sample_answer() {
  static const char *volatile words[] = {"forty", "two"};
  return words[0][0] - words[1][0] + 56;
}
