// Preloaded into a program, this lets the real HIP runtime load its kernels with no GPU.
//
// It answers the HSA calls of hipInit with one CPU and one GPU, named by MOCK_GPU. After the
// program's main returns, it asks HIP for every registered kernel. HIP then finds, decompresses and
// selects the code objects itself, and each one that reaches the loader is printed as
// "code SIZE DIGEST". The last line is "kernels RESOLVED/REGISTERED". No kernel is run.
//
// If MOCK_LIBRARY is set, that library is opened first, and its sample_answer is called.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// ---- Attributes, as rows of owner, key, width and value. Unlisted ones get a default.

enum { ANY, HOST, DEVICE, FINE, KERNARG, COARSE, VRAM, LOCAL };
typedef struct {
  uint64_t owner;
  int key;
  size_t width;
  uint64_t value;
} Row;

static const Row agent_rows[] = {
    {HOST, HSA_AGENT_INFO_DEVICE, 4, HSA_DEVICE_TYPE_CPU},
    {DEVICE, HSA_AGENT_INFO_DEVICE, 4, HSA_DEVICE_TYPE_GPU},
    {ANY, HSA_AGENT_INFO_PROFILE, 4, HSA_PROFILE_BASE},
    {ANY, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE, 4, 1024},
    {ANY, HSA_AGENT_INFO_WORKGROUP_MAX_DIM, 6, 0x040004000400},
    {ANY, HSA_AGENT_INFO_CACHE_SIZE, 16, 32768},
    {ANY, HSA_AGENT_INFO_VERSION_MAJOR, 2, 1},
    {ANY, HSA_AGENT_INFO_VERSION_MINOR, 2, 1},
    {ANY, HSA_AGENT_INFO_EXTENSIONS, 128, 0},
    {ANY, HSA_AMD_AGENT_INFO_UUID, 21, 0},
    {ANY, HSA_AMD_AGENT_INFO_HDP_FLUSH, 16, 0},
    {ANY, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES, 8, 0},
    {ANY, HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES, 1, 0},
    {ANY, HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS, 1, 0},
    {ANY, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY, 8, 25000000},
    {ANY, HSA_AMD_AGENT_INFO_NEAREST_CPU, 8, HOST},
    {ANY, HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU, 4, 4},
    {ANY, HSA_AMD_AGENT_INFO_NUM_SDMA_ENG, 4, 2},
    {ANY, -1, 4, 64},
};

static const Row pool_rows[] = {
    {LOCAL, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, 4, HSA_AMD_SEGMENT_GROUP},
    {ANY, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, 4, HSA_AMD_SEGMENT_GLOBAL},
    {FINE, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, 4, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED},
    {KERNARG, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, 4,
     HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT},
    {ANY, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, 4, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED},
    {LOCAL, HSA_AMD_MEMORY_POOL_INFO_SIZE, 8, 1 << 16},
    {ANY, HSA_AMD_MEMORY_POOL_INFO_SIZE, 8, 1ull << 34},
    {ANY, -1, 8, 4096},
};

static const Row link_rows[] = {
    {ANY, HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS, 4, 1},
    {ANY, HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, sizeof(hsa_amd_memory_pool_link_info_t), 0},
    {ANY, -1, 4, 0},
};

static const Row system_rows[] = {{ANY, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, 8, 1000000000}, {ANY, -1, 1, 0}};
static const Row symbol_rows[] = {{ANY, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, 8, 1 << 12}, {ANY, -1, 1, 0}};

static hsa_status_t answer(const Row *row, uint64_t owner, int key, void *out) {
  while (row->key != -1 && !(row->key == key && (row->owner == ANY || row->owner == owner)))
    row++;
  memset(out, 0, row->width);
  memcpy(out, &row->value, row->width < 8 ? row->width : 8);
  return HSA_STATUS_SUCCESS;
}

// ---- The HSA calls. Each is declared with only the arguments that it uses, under its real name.

#define CALL(name, arguments, body)                                                                \
  hsa_status_t mock_##name arguments __asm__("hsa_" #name);                                        \
  hsa_status_t mock_##name arguments {                                                             \
    body;                                                                                          \
    return HSA_STATUS_SUCCESS;                                                                     \
  }
typedef uint64_t Handle;
typedef hsa_status_t Visit(Handle, void *);

static void visit_range(Handle first, Handle last, Visit *visit, void *data) {
  while (first <= last && visit(first, data) == HSA_STATUS_SUCCESS)
    first++;
}

static hsa_status_t agent_info(Handle agent, int key, void *out) {
  if (key != HSA_AGENT_INFO_NAME && key != HSA_AMD_AGENT_INFO_PRODUCT_NAME)
    return answer(agent_rows, agent, key, out);
  sscanf(getenv("MOCK_GPU"), "%63[^:]", (char *)out);
  return HSA_STATUS_SUCCESS;
}

static void isa_info(int key, void *out) {
  char name[128];
  uint32_t size = 1 + snprintf(name, sizeof name, "amdgcn-amd-amdhsa--%.80s", getenv("MOCK_GPU"));
  if (key == HSA_ISA_INFO_NAME)
    memcpy(out, name, size);
  else
    *(uint32_t *)out = key == HSA_ISA_INFO_NAME_LENGTH ? size : 0;
}

static void print_code(const unsigned char *code, size_t size) {
  uint64_t digest = 0;
  for (size_t at = 0; at < size; at++)
    digest = digest * 1000003 + code[at];
  printf("code %zu %016" PRIx64 "\n", size, digest);
}

CALL(init, (void), )
CALL(shut_down, (void), )
CALL(signal_destroy, (void), )
CALL(amd_agents_allow_access, (void), )
CALL(amd_coherency_set_type, (void), )
CALL(code_object_reader_destroy, (void), )
CALL(executable_load_agent_code_object, (void), )
CALL(executable_iterate_symbols, (void), )
CALL(executable_freeze, (void), )
CALL(executable_destroy, (void), )
CALL(iterate_agents, (Visit * visit, void *data), visit_range(HOST, DEVICE, visit, data))
CALL(agent_iterate_isas, (Handle agent, Visit *visit, void *data), visit(agent, data))
CALL(amd_agent_iterate_memory_pools, (Handle agent, Visit *visit, void *data),
     agent == HOST ? visit_range(FINE, COARSE, visit, data) : visit_range(VRAM, LOCAL, visit, data))
CALL(agent_get_info, (Handle agent, int key, void *out), agent_info(agent, key, out))
CALL(isa_get_info_alt, (Handle isa, int key, void *out), isa_info(key, out))
CALL(system_get_info, (int key, void *out), answer(system_rows, ANY, key, out))
CALL(amd_memory_pool_get_info, (Handle pool, int key, void *out), answer(pool_rows, pool, key, out))
CALL(amd_agent_memory_pool_get_info, (Handle agent, Handle pool, int key, void *out),
     answer(link_rows, pool, key, out))
CALL(executable_symbol_get_info, (Handle symbol, int key, void *out), answer(symbol_rows, ANY, key, out))
CALL(system_get_major_extension_table, (int id, int major, size_t size, void *out), memset(out, 0, size))
CALL(amd_memory_copy_engine_status, (Handle to, Handle from, uint32_t *mask), *mask = 3)
CALL(amd_memory_pool_allocate, (Handle pool, size_t size, uint32_t flags, void **out), *out = valloc(size))
CALL(amd_memory_pool_free, (void *block), free(block))
CALL(signal_create, (int64_t value, uint32_t count, void *agents, Handle *out), *out = 1)
CALL(executable_create_alt, (int profile, int rounding, char *options, Handle *out), *out = 1)
CALL(executable_get_symbol_by_name, (Handle program, char *name, void *agent, Handle *out), *out = 1)
CALL(code_object_reader_create_from_memory, (void *code, size_t size, Handle *out),
     print_code(code, size); *out = 1)

// ---- The probe.

int hipInit(unsigned);
int hipFuncGetAttributes(void *, const void *);

static const void **kernels;
static size_t registered;
static int (*program_main)(int, char **, char **);

void __hipRegisterFunction(void *module, const void *kernel, void *c, void *d, long e, void *f, void *g,
                           void *h, void *i, void *j) {
  kernels = reallocarray(kernels, ++registered, sizeof *kernels);
  kernels[registered - 1] = kernel;
  __typeof__(__hipRegisterFunction) *next = dlsym(RTLD_NEXT, "__hipRegisterFunction");
  next(module, kernel, c, d, e, f, g, h, i, j);
}

static int probe(int argc, char **argv, char **environment) {
  setlinebuf(stdout);
  const char *path = getenv("MOCK_LIBRARY");
  if (path) {
    void *library = dlopen(path, RTLD_LAZY);
    if (!library) {
      puts(dlerror());
      _exit(2);
    }
    int (*sample_answer)(void) = dlsym(library, "sample_answer");
    if (sample_answer)
      printf("answer %d\n", sample_answer());
  }
  if (program_main(argc, argv, environment) != 0 || hipInit(0) != 0)
    _exit(2);
  fprintf(stderr, "started in %.3f s\n", (double)clock() / CLOCKS_PER_SEC);
  size_t resolved = 0;
  for (size_t at = 0; at < registered; at++)
    resolved += hipFuncGetAttributes((long[64]){0}, kernels[at]) == 0;
  printf("kernels %zu/%zu\n", resolved, registered);
  // HIP's teardown needs more of HSA than there is here.
  _exit((registered > 0 || !path) && resolved == registered ? 0 : 1);
}

int __libc_start_main(void *main, int argc, char **argv, void *d, void *e, void *f, void *g) {
  program_main = main;
  __typeof__(__libc_start_main) *next = dlsym(RTLD_NEXT, "__libc_start_main");
  return next(probe, argc, argv, d, e, f, g);
}
