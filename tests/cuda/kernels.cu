// Enough similar kernels that compressing them frees whole pages.
template <int Steps> __global__ void iterate(float *values) {
  float value = values[threadIdx.x];
#pragma unroll
  for (int step = 0; step < Steps; step++)
    value = value * value + step;
  values[threadIdx.x] = value;
}

template __global__ void iterate<100>(float *);
template __global__ void iterate<200>(float *);
template __global__ void iterate<300>(float *);
