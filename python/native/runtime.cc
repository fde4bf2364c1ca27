// With runtime/call/ and runtime/cuda/, this is the runtime that all ops of `opc.load` share. It finds their kernels.
#include <atomic>
#include <cstdint>

#include "runtime/call/invocation.h"
#include "runtime/cuda/driver.h"

namespace opc::rt {
namespace {

// Where a call runs, if not on the GPU with that ordinal. Where Python needs a GPU's architecture, that takes its
// place.
constexpr int kCpu = -1;
constexpr int kNowhere = -2;  // for inference

// As `_load_kernel` in python/opc/_loaded.py. It writes the library or the reason why there is none. Ctrl-C may stop it
// before it does either, and it would then return any number, so it returns nothing.
using Loader = void (*)(const char* package, const char* op, uint32_t instance, int place, const opc_library** library,
                        char* reason, size_t room);
Loader loader;

struct Loaded {
  const opc_op* op;  // ops may share their variants
  const Variant* variant;
  int place;
  const Kernels* kernels;
  const Loaded* next;
};

// A hash table by variant, which only grows. It has no lock that a fork could leave held.
constexpr size_t kBuckets = 509;
std::atomic<const Loaded*> buckets[kBuckets];

}  // namespace

const Kernels& loadKernels(const Invocation& call, const Variant& variant) {
  int place = call.inferring() ? kNowhere : call.gpu != nullptr ? call.device : kCpu;
  std::atomic<const Loaded*>& bucket = buckets[reinterpret_cast<uintptr_t>(&variant) % kBuckets];
  for (const Loaded* each = bucket.load(); each != nullptr; each = each->next) {
    if (each->op == call.op && each->variant == &variant && (each->place == place || place == kNowhere))
      return *each->kernels;
  }
  const int wanted = place < 0 ? place : cuda::driver::architecture(cuda::driver::device(place));
  char reason[800] = "the compilation of its kernel was interrupted";
  const opc_library* library = nullptr;
  loader(call.op->library->package, call.op->name, variant.instance, wanted, &library, reason, sizeof(reason));
  if (library == nullptr) fail(call, OPC_KERNEL_FAILED, "%s", reason);
  const auto* kernels = static_cast<const Kernels*>(library->ops[0].kernels);
  if (kernels->variants[0].run != nullptr) place = kCpu;
  auto* loaded = new Loaded{call.op, &variant, place, kernels, bucket.load()};
  while (!bucket.compare_exchange_weak(loaded->next, loaded)) {
  }
  return *kernels;
}

extern "C" void opc_set_loader(Loader function) { loader = function; }

}  // namespace opc::rt
