// A kernel with near and far branches, in both directions.
__global__ void branch(float *values, int rounds) {
  float value = values[threadIdx.x];
  for (int round = 0; round < rounds; round++) {
    if (value < 0) return;
    if (values[round] > value) {
#pragma unroll
      for (int step = 1; step < 12; step++)
        value = step / value + __shfl_xor_sync(__activemask(), value, step);
    }
  }
  values[threadIdx.x] = value;
}
