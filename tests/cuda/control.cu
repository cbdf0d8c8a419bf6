// A kernel with each kind of jump, and of read from the bank of addresses.
#include <cstdio>

__device__ int counts[64], first, second, third;

__device__ __noinline__ int scaled(int x) { return x * counts[x & 63]; }

extern "C" __global__ void jumps(int *data, long long *wide, int count) {
  int sum = 0;
  for (int i = threadIdx.x; i < count; i += data[i]) {
    if (data[i] < 0) break;
    if (data[i] & 1) {
      sum += __shfl_down_sync(data[0], scaled(i), 1);
      continue;
    }
    while (atomicAdd(&first, 1) < i) __nanosleep(10);
    wide[i] /= wide[i + 1];
    if (sum == 3) printf("%d %p\n", sum, &second);
    __syncwarp(data[1]);
  }
#pragma unroll
  for (int i = 0; i < 100; i++) {
    if (data[i] > sum) data[i + sum] = third / data[i];
  }
}

extern "C" __global__ void switches(int *data) {
  switch (data[0]) {
#define CASE(n) case n: data[n] = scaled(data[n + 1] / n); break;
    CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) CASE(10) CASE(11) CASE(12)
  }
}
