// Stands in for the HIP runtime on processors that have no build of it here. Each bundle that is
// registered must be compressed with header version 2, and is written to the file "N.bundle".
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *__hipRegisterFatBinary(const char *const wrapper[]) {
  static int count;
  const char *bundle = wrapper[1];
  if (memcmp(bundle, "CCOB\2", 5) != 0)
    exit(3);
  char name[32];
  sprintf(name, "%d.bundle", count++);
  FILE *file = fopen(name, "wb");
  fwrite(bundle, 1, ((const uint32_t *)bundle)[2], file);
  fclose(file);
  return &count;
}

void __hipUnregisterFatBinary(void) {}
void __hipRegisterFunction(void) {}
void __hipPopCallConfiguration(void) {}
void hipLaunchKernel(void) {}
