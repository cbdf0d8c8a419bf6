// The part of the kit's CUDA library that has code for every GPU. Each function returns the runtime's status.

// Enough similar kernels that compressing them frees whole pages.
template <unsigned Steps> __global__ void mix(unsigned *values) {
  unsigned value = values[threadIdx.x];
#pragma unroll
  for (unsigned step = 0; step < Steps; step++)
    value = value * value + step + threadIdx.x;
  values[threadIdx.x] = value;
}

// Runs the kernels on `count` values of the host's, in place.
extern "C" int compute(unsigned *values, unsigned count) {
  size_t size = count * sizeof *values;
  unsigned *on_device;
  if (int status = cudaMalloc(&on_device, size))
    return status;
  if (int status = cudaMemcpy(on_device, values, size, cudaMemcpyHostToDevice))
    return status;
  mix<100><<<1, count>>>(on_device);
  mix<200><<<1, count>>>(on_device);
  mix<300><<<1, count>>>(on_device);
  if (int status = cudaGetLastError())
    return status;
  return cudaMemcpy(values, on_device, size, cudaMemcpyDeviceToHost);
}
