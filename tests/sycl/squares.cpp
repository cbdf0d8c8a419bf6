// Runs two kernels on the CPU device, and checks their numbers. The table makes the image large
// enough that compressing it frees whole pages.
#include <cstdio>
#include <sycl/sycl.hpp>

struct Table {
  int values[6000];
  constexpr Table() : values() {
    for (int at = 0; at < 6000; at++)
      values[at] = at % 100;
  }
};
static constexpr Table table;

extern "C" int run() {
  sycl::queue queue(sycl::cpu_selector_v, sycl::property::queue::in_order());
  int *values = sycl::malloc_shared<int>(6000, queue), right = 0;
  queue.parallel_for(6000, [=](sycl::id<1> at) { values[at] = table.values[at]; });
  queue.parallel_for(6000, [=](sycl::id<1> at) { values[at] *= values[at]; }).wait();
  for (int at = 0; at < 6000; at++)
    right += values[at] == (at % 100) * (at % 100);
  std::printf("%d of 6000 are right\n", right);
  return right != 6000;
}
