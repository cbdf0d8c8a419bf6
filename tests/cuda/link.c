// link ARCH FATBIN CUBIN [OPTION]: has nvJitLink read a fatbin and link its code for ARCH, such as -arch=sm_86.
// That needs no GPU. Exits with 1 if nvJitLink refuses the fatbin, and with 2 on any other failure.
#include <nvJitLink.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int holds, int status, const char *step) {
  if (!holds) {
    fprintf(stderr, "cannot %s\n", step);
    exit(status);
  }
}

int main(int argc, const char **argv) {
  require(argc == 4 || argc == 5, 2, "run without ARCH FATBIN CUBIN");
  static _Alignas(8) char fatbin[1 << 20];
  FILE *input = fopen(argv[2], "rb");
  require(input != NULL, 2, "open the fatbin");
  size_t size = fread(fatbin, 1, sizeof fatbin, input);
  require(feof(input), 2, "read the whole fatbin");

  nvJitLinkHandle linker;
  const char *options[] = {argv[1], argv[4]};
  require(nvJitLinkCreate(&linker, argc - 3, options) == NVJITLINK_SUCCESS, 2, "start nvJitLink");
  require(nvJitLinkAddData(linker, NVJITLINK_INPUT_FATBIN, fatbin, size, "in") == NVJITLINK_SUCCESS, 1,
          "add the fatbin");
  require(nvJitLinkComplete(linker) == NVJITLINK_SUCCESS, 1, "link");

  require(nvJitLinkGetLinkedCubinSize(linker, &size) == NVJITLINK_SUCCESS, 2, "size the cubin");
  char *cubin = malloc(size);
  require(cubin && nvJitLinkGetLinkedCubin(linker, cubin) == NVJITLINK_SUCCESS, 2, "get the cubin");
  FILE *output = fopen(argv[3], "wb");
  require(output && fwrite(cubin, 1, size, output) == size && fclose(output) == 0, 2, "write the cubin");
  return 0;
}
