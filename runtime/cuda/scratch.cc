#include "runtime/cuda/scratch.h"

#include <map>
#include <mutex>

#include "runtime/cuda/context.h"

namespace opc::rt::cuda {
namespace {

constexpr size_t kAlignment = 256;
constexpr double kMostBytes = static_cast<double>(PTRDIFF_MAX / 1024);  // a double holds every size up to this

// The library has a pool of its own that keeps this much. The device's pool returns all its memory at every wait, and
// mapping it again takes longer than most calls. A pool belongs to no context.
constexpr uint64_t kBytesKept = uint64_t{64} << 20;

driver::Pool poolOf(int ordinal) {
  static std::mutex mutex;
  static auto& pools = *new std::map<int, driver::Pool>;  // calls may come while the process exits
  const std::lock_guard lock(mutex);
  driver::Pool& pool = pools[ordinal];
  if (pool == nullptr) {
    const driver::PoolProperties properties = {driver::kPinned, 0, driver::kOnDevice, ordinal, nullptr, {}};
    driver::createPool(&pool, &properties);
    uint64_t kept = kBytesKept;
    driver::setPoolAttribute(pool, driver::kReleaseThreshold, &kept);
  }
  return pool;
}

void* takeFromPool(int ordinal, size_t bytes, driver::Stream stream) {
  const driver::OutsideCapture outside;  // another thread may be capturing another stream
  driver::Address address = 0;
  const driver::Result result = driver::allocateFromPool.attempt(&address, bytes, poolOf(ordinal), stream);
  if (result == driver::kOutOfMemory) return nullptr;
  driver::allocateFromPool.check(result);
  return driver::pointerTo(address);
}

}  // namespace

Scratch::~Scratch() {
  for (void* memory : taken_) {
    if (context_.allocate_device == nullptr) {
      releaseInOrder(memory, static_cast<driver::Stream>(context_.stream));
    } else if (context_.release_device != nullptr) {
      context_.release_device(context_.user, memory);
    }
  }
}

void* Scratch::take(double bytes) {
  taken_.reserve(taken_.size() + 1);
  void* memory = nullptr;
  if (bytes <= kMostBytes) {
    const size_t size = bytes < 1 ? kAlignment : (static_cast<size_t>(bytes) + kAlignment - 1) & ~(kAlignment - 1);
    memory = context_.allocate_device != nullptr
                 ? context_.allocate_device(context_.user, ordinal_, size)
                 : takeFromPool(ordinal_, size, static_cast<driver::Stream>(context_.stream));
  }
  if (memory == nullptr) {
    fail(OPC_OUT_OF_MEMORY, "CUDA device %d has no memory for %.0f bytes of scratch", ordinal_, bytes);
  }
  taken_.push_back(memory);
  if (driver::addressOf(memory) % kAlignment != 0) {
    fail(OPC_INVALID_ARGUMENT, "the context's allocate_device gave memory that is not aligned to %zu bytes",
         kAlignment);
  }
  return memory;
}

Recycler::Recycler(const opc_context& context, int ordinal) : scratch_(context, ordinal), context_(context) {
  if (context.allocate_device == nullptr || context.release_device != nullptr) return;
  context_.user = this;
  context_.allocate_device = [](void* user, int32_t, size_t bytes) {
    return static_cast<Recycler*>(user)->take(bytes);
  };
  context_.release_device = [](void* user, void* memory) {
    auto& self = *static_cast<Recycler*>(user);
    self.free_.emplace(self.sizes_[memory], memory);
  };
}

// Sizes are powers of two, so that ever larger tensors take only a few blocks.
void* Recycler::take(size_t bytes) {
  size_t size = kAlignment;
  while (size < bytes) size *= 2;
  if (const auto found = free_.find(size); found != free_.end()) return free_.extract(found).mapped();
  void* memory = scratch_.take(static_cast<double>(size));
  sizes_[memory] = size;
  return memory;
}

}  // namespace opc::rt::cuda
