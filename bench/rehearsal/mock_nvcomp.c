// Stands in for nvCOMP. libzstd decodes, and each batch also takes a launch on the mock driver.
#include <stddef.h>
#include <zstd.h>

enum { SUCCESS = 0, MISCOMPUTED = -1 };

int mock_launch(void);

int nvcompBatchedZstdDecompressGetTempSize(void) { return SUCCESS; }

int nvcompBatchedZstdDecompressAsync(void **inputs, size_t *input_sizes, size_t *capacities, size_t *sizes,
                                     size_t count, void *scratch, size_t scratch_size, char **outputs) {
  int status = mock_launch();
  if (status > SUCCESS)
    return status;
  for (size_t index = 0; index < count; index++)
    ZSTD_decompress(outputs[index], capacities[index], inputs[index], input_sizes[index]);
  outputs[0][0] += status == MISCOMPUTED;
  return SUCCESS;
}
