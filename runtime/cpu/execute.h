// How generated code runs a launch. execute.inc does the work.
#ifndef OPC_RUNTIME_CPU_EXECUTE_H
#define OPC_RUNTIME_CPU_EXECUTE_H

#include <cstdint>
#include <cstdlib>

#include "runtime/cpu/task.h"

namespace opc::rt {

// Sizes are doubles here, which cannot overflow, and are exact for all that could be allocated.
inline double bytesOf(const Buffer& buffer) {
  double bytes = buffer.elementBytes;
  for (int d = 0; d < buffer.rank; ++d) bytes *= static_cast<double>(buffer.shape[d]);
  return bytes > 0 ? bytes : 0;
}

inline size_t inLines(size_t bytes) { return (bytes + kCacheLine - 1) / kCacheLine * kCacheLine; }

// The bytes that a group may keep for its elements. It reads all that they share anyway.
inline double roomOfGroup(const Plan& plan) {
  double room = 4 << 20;
  for (int i = 0; i < plan.bufferCount; ++i) {
    if (plan.buffers[i].role == Role::Input && !plan.buffers[i].batched) room += bytesOf(plan.buffers[i]);
  }
  return room;
}

// The most batch elements in a group: as many as a block has rows, if there is room for their temporaries.
inline int64_t groupLength(const Batch& batch, const Plan& plan) {
  const double room = roomOfGroup(plan);
  double each = 1;
  for (int i = 0; i < plan.bufferCount; ++i)
    each += plan.buffers[i].role == Role::Temporary ? bytesOf(plan.buffers[i]) : 0;
  const int64_t most = room / each < kPanelTerms ? 1 + static_cast<int64_t>(room / each) : kPanelTerms;
  const int64_t groups = (batch.sizes[0] - 1) / most + 1;
  return (batch.sizes[0] - 1) / groups + 1;
}

// Returns what `use` does with that much memory.
template <class Use>
bool withScratch(const Launch& launch, double bytes, const Use& use) {
  constexpr int kStackBytes = 16 << 10;
  if (bytes <= kStackBytes) {
    alignas(kCacheLine) char stack[kStackBytes];
    return use(stack);
  }
  const opc_context& context = *launch.context;
  void* memory = nullptr;
  if (bytes < static_cast<double>(SIZE_MAX / 2)) {
    const auto size = static_cast<size_t>(bytes);
    memory = context.allocate != nullptr ? context.allocate(context.user, size) : aligned_alloc(kCacheLine, size);
  }
  if (memory == nullptr) {
    report(*launch.fault, "out of memory for temporary values");
    launch.fault->outOfMemory = true;
    return false;
  }
  struct Owner {  // `use` may throw
    const opc_context& context;
    void* memory;
    ~Owner() {
      if (context.allocate == nullptr) {
        std::free(memory);
      } else if (context.release != nullptr) {
        context.release(context.user, memory);
      }
    }
  } const owner{context, memory};
  return use(static_cast<char*>(memory));
}

// `across` does the same as `function` by Traversal::Runs.
bool execute(const Launch& launch, const Plan& plan, TaskFunction function, TaskFunction across = nullptr);

// Finds memory for the plan's Scratch buffers, and returns what `launches` then does.
template <class Launches>
bool inSequence(const Launch& launch, const Plan& plan, const Launches& launches) {
  double bytes = 0;
  for (int i = 0; i < plan.bufferCount; ++i) {
    if (plan.buffers[i].role == Role::Scratch)
      bytes += __builtin_ceil(bytesOf(plan.buffers[i]) / kCacheLine) * kCacheLine;
  }
  return withScratch(launch, bytes, [&](char* memory) {
    for (int i = 0; i < plan.bufferCount; ++i) {
      if (plan.buffers[i].role != Role::Scratch) continue;
      plan.buffers[i].scratch = memory;
      memory += inLines(static_cast<size_t>(bytesOf(plan.buffers[i])));
    }
    return launches();
  });
}

inline TaskFunction forThisProcessor(TaskFunction baseline, TaskFunction avx2, TaskFunction avx512) {
  const simd::Isa isa = simd::chosenIsa();
  return isa == simd::Isa::Avx512 ? avx512 : isa == simd::Isa::Avx2 ? avx2 : baseline;
}

}  // namespace opc::rt

#endif
