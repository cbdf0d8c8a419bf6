// Prints every entry of three embedded archives in hexadecimal, a line for each. It also calls another
// Zstandard and another Rust library, which must be linked in. It needs none of the target's headers.
#include <kernpress.h>
#include <zstd.h>

#include "cubins.h"
#include "machine_code.h"
#include "mixed.h"

void *malloc(size_t size);
void free(void *block);
void exit(int status);
int putchar(int byte);
size_t digits_in_rust(unsigned number);

// Exit statuses have only 8 bits, and this file has fewer lines than that.
#define CHECK(condition) ((condition) ? (void)0 : exit(__LINE__))

static void print_entries(const unsigned char *bytes, size_t size) {
  kernpress_archive archive;
  CHECK(kernpress_open(bytes, size - 1, &archive) == KERNPRESS_DAMAGED);
  CHECK(kernpress_open(bytes, size, &archive) == KERNPRESS_OK);
  size_t *order = malloc(archive.count * sizeof *order);
  CHECK(kernpress_reading_order(&archive, order, archive.count) == KERNPRESS_OK);
  kernpress_reader *reader = kernpress_reader_new(&archive);
  for (size_t step = 0; step < archive.count; step++) {
    kernpress_entry entry, found;
    CHECK(kernpress_entry_at(&archive, order[step], &entry) == KERNPRESS_OK);
    int status = *entry.gpu ? kernpress_find_for_gpu(&archive, entry.name, entry.gpu, &found)
                            : kernpress_find(&archive, entry.name, &found);
    CHECK(status == KERNPRESS_OK && found.index == entry.index);
    unsigned char *content = malloc(entry.size + 1);
    CHECK(kernpress_read(reader, entry.index, content, entry.size) == KERNPRESS_OK);
    for (size_t at = 0; at < entry.size; at++) {
      putchar("0123456789abcdef"[content[at] >> 4]);
      putchar("0123456789abcdef"[content[at] & 15]);
    }
    putchar('\n');
    free(content);
  }
  kernpress_reader_free(reader);
  free(order);
}

int main(void) {
  print_entries(mixed, mixed_size);
  print_entries(machine_code, machine_code_size);
  print_entries(cubins, cubins_size);
  CHECK(*kernpress_status_text(KERNPRESS_DAMAGED));

  // A frame with one block, which repeats a byte three times.
  static const unsigned char frame[] = {0x28, 0xb5, 0x2f, 0xfd, 0x20, 3, 0x1b, 0, 0, 'k'};
  char plain[3];
  CHECK(ZSTD_decompress(plain, sizeof plain, frame, sizeof frame) == 3 && plain[2] == 'k');
  CHECK(digits_in_rust(12345) == 5);
  return 0;
}

// For the targets that are linked with no start-up code.
void start(void) { exit(main()); }
