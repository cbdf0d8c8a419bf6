// Reads every entry of the archive that is named, through the C loader.
#include <kernpress.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
  FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
  if (!file || fseek(file, 0, SEEK_END)) return 2;
  size_t size = ftell(file);
  unsigned char *bytes = malloc(size);
  rewind(file);
  kernpress_archive archive;
  if (fread(bytes, 1, size, file) != size || kernpress_open(bytes, size, &archive)) return 1;

  size_t *order = malloc(archive.count * sizeof *order);
  kernpress_reader *reader = kernpress_reader_new(&archive);
  if (kernpress_reading_order(&archive, order, archive.count)) return 1;
  for (size_t step = 0; step < archive.count; step++) {
    kernpress_entry entry;
    if (kernpress_entry_at(&archive, order[step], &entry)) return 1;
    unsigned char *content = malloc(entry.size);
    if (kernpress_read(reader, entry.index, content, entry.size)) return 1;
    free(content);
  }
  return 0;
}
