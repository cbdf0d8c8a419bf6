// module FILE [KERNEL...]: opens a file of device code by name, as Tensile does, and finds the kernels in it.
// Run it through tests/hip/load, which prints the code that reaches the loader.
#include <stdio.h>

int hipModuleLoad(void **module, const char *path);
int hipModuleGetFunction(void **function, void *module, const char *name);

int main(int argc, char **argv) {
  void *module, *function;
  int status = argc < 2 ? -1 : hipModuleLoad(&module, argv[1]);
  for (int at = 2; at < argc && status == 0; at++)
    status = hipModuleGetFunction(&function, module, argv[at]);
  printf("module status %d\n", status);
  return status != 0;
}
