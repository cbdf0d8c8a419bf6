// The part of the kit's CUDA library that has code for one old GPU alone, so `--keep` empties its fatbin.
// Each function returns the runtime's status, and clears it so that the next call starts afresh.

__device__ unsigned variable;

extern "C" __global__ void only_elsewhere() { variable = threadIdx.x; }

extern "C" int launch_elsewhere() {
  only_elsewhere<<<1, 1>>>();
  return cudaGetLastError();
}

extern "C" int attributes_elsewhere() {
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, only_elsewhere);
  return cudaGetLastError();
}

extern "C" int variable_elsewhere() {
  void *address;
  cudaGetSymbolAddress(&address, variable);
  return cudaGetLastError();
}
