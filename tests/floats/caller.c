/* Calls strict.op in each float mode that the target has, and prints whatever is not the standard result. */
#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "strict.h"

static const char* mode;
static opc_error error;

#define CHECK(condition) ((condition) || printf("%s, line %d: %s (%s)\n", mode, __LINE__, #condition, error.message))
#define VECTOR(data) \
  (&(DLTensor){data, {kDLCPU, 0}, 1, {kDLFloat, 8 * sizeof *data, 1}, (int64_t[]){sizeof data / sizeof *data}})
#define SCALAR(value) (&(DLTensor){&value, {kDLCPU, 0}, 0, {kDLFloat, 8 * sizeof value, 1}})
#define HOLDS(data, type, ...) (memcmp(data, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})) == 0)

static void flush_subnormals(void) {
  unsigned long bits = 0;
#if defined(__x86_64__) || defined(__i386__)
  unsigned word = 0x9fc0;
  __asm__ volatile("ldmxcsr %0" : : "m"(word));
#elif defined(__aarch64__)
  __asm__ volatile("msr fpcr, %0" : : "r"(bits | 1 << 24));
#elif defined(__arm__)
  __asm__ volatile("vmsr fpscr, %0" : : "r"(bits | 1 << 24));
#elif defined(__mips__)
  __asm__ volatile("ctc1 %0, $31" : : "r"(bits | 1 << 24));
#elif defined(__powerpc64__)
  __asm__ volatile("mtfsb1 29");
#endif
  (void)bits;
}

static void enter_mode(void) {
  fesetenv(FE_DFL_ENV);
  if (strcmp(mode, "upward") == 0) fesetround(FE_UPWARD);
  if (strcmp(mode, "downward") == 0) fesetround(FE_DOWNWARD);
  if (strcmp(mode, "flush") == 0) flush_subnormals();
  if (strcmp(mode, "trap") == 0) feenableexcept(FE_ALL_EXCEPT);
}

/* A host whose threads are in the mode too. */
struct task {
  void (*function)(void*, int64_t);
  void* closure;
  int64_t i;
};

static void* serve(void* argument) {
  const struct task* task = argument;
  enter_mode();
  task->function(task->closure, task->i);
  return NULL;
}

static void parallel_for(void* user, int64_t count, void (*function)(void*, int64_t), void* closure) {
  (void)user;
  for (struct task task = {function, closure, 0}; task.i < count; ++task.i) {
    pthread_t thread;
    pthread_create(&thread, NULL, serve, &task);
    pthread_join(thread, NULL);
  }
}

static void generated(void) {
  float a[] = {1, 2, 3}, b[] = {2, 4, 8}, y[3];
  CHECK(strict_divide_run(NULL, VECTOR(a), VECTOR(b), VECTOR(y), NULL, &error) == OPC_OK);
  CHECK(HOLDS(y, float, 0.5f, 0.5f, 0.375f));

  float powers[] = {0.5f, -INFINITY, INFINITY};
  uint32_t bits;
  CHECK(strict_exp_run(NULL, VECTOR(powers), VECTOR(y), NULL, &error) == OPC_OK);
  memcpy(&bits, y, sizeof bits);
  CHECK(bits >= 0x3fd3094b && bits <= 0x3fd3094d && HOLDS(y + 1, float, 0, INFINITY)); /* 1.6487212 */

  double x[] = {5, -0.0, NAN}, big[] = {1e100, 0, 0}, lost[3], unordered[3], third[3], plus_zero[3], tenth[3];
  CHECK(strict_algebra_run(NULL, VECTOR(x), VECTOR(big), VECTOR(lost), VECTOR(unordered), VECTOR(third),
                           VECTOR(plus_zero), VECTOR(tenth), NULL, &error) == OPC_OK);
  CHECK(HOLDS(lost, double, 0, 0));
  CHECK(HOLDS(unordered, double, 0, 0, 1));
  CHECK(HOLDS(third, double, 0x1.aaaaaaaaaaaabp0, -0.0));
  CHECK(HOLDS(plus_zero, double, 5, 0));
  CHECK(HOLDS(tenth, double, 0.5, -0.0));

  float root[] = {0x1.001p0f}, square[] = {0x1.002p0f}, residue[] = {1};
  const strict_residue_attributes same = {.a = 0x1.0000002p0, .square = 0x1.0000004p0};
  CHECK(strict_residue_run(NULL, VECTOR(root), VECTOR(square), VECTOR(residue), &same, &error) == OPC_OK);
  CHECK(HOLDS(residue, float, 0));
}

static void attributes(void) {
  /* A subnormal, and two numbers whose nearest float32 lies below and above. */
  static const double given[] = {0x1p-140, 0x1.0000001p-1, 0x1.fffffffp-2};
  static const float rounded[] = {0x1p-140f, 0.5f, 0.5f};
  float one = 1, y;
  opc_tensor_info info;
  for (int i = 0; i < 3; ++i) {
    strict_scale_attributes scale;
    memcpy(&scale.by, &given[i], sizeof scale.by);
    CHECK(strict_scale_infer(SCALAR(one), &info, &scale, &error) == OPC_OK);
    CHECK(strict_scale_run(NULL, SCALAR(one), SCALAR(y), &scale, &error) == OPC_OK);
    CHECK(memcmp(&y, &rounded[i], sizeof y) == 0);
  }
  CHECK(strict_scale_infer(SCALAR(one), &info, &(strict_scale_attributes){1e39}, &error) == OPC_INVALID_ARGUMENT);
  CHECK(strcmp(error.message, "Scale: by is 1e+39, but must fit float32, from -3.4028235e+38 to 3.4028235e+38") == 0);
}

static void by_hand(const opc_context* context) {
  float a[] = {1, 0x1p-140f, 1, 0x1p-140f, 1}, b[] = {0x1.8p101f, 2, 0x1.9p101f, 2, 0}, sum[5], quotient[5];
  double third;
  CHECK(strict_by_hand_run(context, VECTOR(a), VECTOR(b), VECTOR(sum), VECTOR(quotient), SCALAR(third), NULL, &error) ==
        OPC_OK);
  CHECK(HOLDS(sum, float, 0, 0, 0, 0, 1));
  CHECK(HOLDS(quotient, float, 0x1.555556p-102f, 0x1p-141f, 0x1.47ae14p-102f, 0x1p-141f, INFINITY));
  CHECK(HOLDS(&third, double, 0x1.5555555555555p-2));
}

/* What this thread's own arithmetic shows of its mode. */
static int observed_mode(void) {
  if (fegetexcept() > 0) return -fegetexcept();
  volatile float tiny = 0x1p-140f, small = 0x1p-40f, one = 1;
  volatile float kept = tiny * one, above = one + small, below = one - small;
  return (memcmp((float*)&kept, (float*)&tiny, sizeof kept) != 0) + 2 * (above != 1) + 4 * (below != 1);
}

int main(void) {
  mode = "as loaded";
  CHECK(observed_mode() == 0);
  const opc_context host = {.size = sizeof host, .parallel_for = parallel_for, .threads = 2};
  const char* modes[] = {"flush", "upward", "downward", "trap", "standard"};
  for (int i = 0; i < 5; ++i) {
    mode = modes[i];
    enter_mode();
    const int before = observed_mode();
    generated();
    attributes();
    by_hand(NULL);
    by_hand(&host);
    CHECK(observed_mode() == before);
    fflush(stdout);
  }
  puts("done");
  return 0;
}
