// check ARCHIVE [ROUNDS]: reads every entry through the C API, from several threads, then does the
// same on ROUNDS damaged copies, where each call must give an error or the right answer.
// It prints what a cold read costs.
#include <assert.h>
#include <kernpress.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static kernpress_archive archive;
static char **contents;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

// Returns how many entries of `copy` could be read.
static void *compare(void *copy) {
  size_t read = 0;
  kernpress_reader *reader = kernpress_reader_new(copy);
  for (size_t index = 0; index < archive.count; index++) {
    kernpress_entry expected, entry;
    assert(kernpress_entry_at(&archive, index, &expected) == KERNPRESS_OK);
    int status = *expected.gpu ? kernpress_find_for_gpu(copy, expected.name, expected.gpu, &entry)
                               : kernpress_find(copy, expected.name, &entry);
    char *content = malloc(expected.size);
    if (status == KERNPRESS_OK) {
      assert(entry.index == index && entry.size == expected.size && entry.kind == expected.kind);
      status = kernpress_read(reader, index, content, entry.size);
    }
    assert(status == KERNPRESS_OK ? !memcmp(content, contents[index], entry.size) : status == KERNPRESS_DAMAGED);
    read += status == KERNPRESS_OK;
    free(content);
  }
  kernpress_reader_free(reader);
  return (void *)read;
}

int main(int argc, char **argv) {
  FILE *file = fopen(argv[1], "rb");
  fseek(file, 0, SEEK_END);
  size_t size = ftell(file);
  char *bytes = malloc(size);
  rewind(file);
  assert(fread(bytes, 1, size, file) == size);
  fclose(file);

  double start = now(), slowest = 0;
  for (int round = 0; round < 1000; round++)
    assert(kernpress_open(bytes, size, &archive) == KERNPRESS_OK);
  printf("open %.0f ns\n", (now() - start) * 1000);
  contents = calloc(archive.count, sizeof *contents);
  kernpress_entry entry;
  kernpress_reader *warm = kernpress_reader_new(&archive);
  for (size_t index = 0; index < archive.count; index++) {
    assert(kernpress_entry_at(&archive, index, &entry) == KERNPRESS_OK);
    contents[index] = malloc(entry.size);
    assert(!entry.size || kernpress_read(warm, index, contents[index], entry.size - 1) == KERNPRESS_BUFFER_TOO_SMALL);
    assert(kernpress_read(warm, index, contents[index], entry.size) == KERNPRESS_OK);
    // The best of three, for up to about 200 entries, leaves out the machine's own hiccups.
    double best = index % (archive.count / 200 + 1) ? 0 : 1e9;
    for (int round = 0; round < 3 && best; round++) {
      start = now();
      kernpress_reader *cold = kernpress_reader_new(&archive);
      assert(kernpress_read(cold, index, contents[index], entry.size) == KERNPRESS_OK);
      kernpress_reader_free(cold);
      best = now() - start < best ? now() - start : best;
    }
    slowest = best > slowest ? best : slowest;
  }
  printf("slowest cold read %.1f ms\n", slowest);
  assert(kernpress_read(warm, archive.count, bytes, 0) == KERNPRESS_NOT_FOUND);
  assert(kernpress_find(&archive, "no such name", &entry) == KERNPRESS_NOT_FOUND);
  assert(kernpress_find(&archive, NULL, &entry) == KERNPRESS_INVALID_ARGUMENT);
  assert(kernpress_find_for_gpu(&archive, NULL, "toaster", &entry) == KERNPRESS_INVALID_ARGUMENT);
  assert(strstr(kernpress_status_text(KERNPRESS_DAMAGED), "damaged"));
  kernpress_reader_free(warm);

  int rounds = argc > 2 ? atoi(argv[2]) : 0;
  pthread_t threads[4];
  for (int index = 0; index < 4 && rounds; index++)
    pthread_create(&threads[index], NULL, compare, &archive);
  for (int index = 0; index < 4 && rounds; index++) {
    void *read;
    assert(!pthread_join(threads[index], &read) && (size_t)read == archive.count);
  }
  srand(1);
  for (int round = 0; round < rounds; round++) {
    size_t kept = round % 8 ? size : rand() % size + 1;
    char *damaged = memcpy(malloc(kept), bytes, kept);
    damaged[rand() % kept >> rand() % 4] ^= 1 << rand() % 8;
    kernpress_archive copy;
    assert(kernpress_open(damaged, kept, &copy) != KERNPRESS_OK || (size_t)compare(&copy) < archive.count);
    free(damaged);
  }
  for (size_t index = 0; index < archive.count; index++)
    free(contents[index]);
  free(contents);
  free(bytes);
  return 0;
}
