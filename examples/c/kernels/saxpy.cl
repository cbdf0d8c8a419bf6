#include "factor.h"

/* Scales each value, and adds its index. */
__kernel void saxpy(__global float *values) {
  size_t at = get_global_id(0);
  values[at] = FACTOR * values[at] + at;
}
