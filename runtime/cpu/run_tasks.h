// What execute.inc, sums.inc and rounds.inc share to give out tasks to threads.
#ifndef OPC_RUNTIME_CPU_RUN_TASKS_H
#define OPC_RUNTIME_CPU_RUN_TASKS_H

#include "runtime/cpu/execute.h"
#include "runtime/cpu/threads.h"

namespace opc::rt {

// The least work for a task, in simple operations. Waking a thread takes longer than doing less.
inline constexpr double kTaskWork = 1 << 19;
// Past this a call's output would not be in a cache for its reader, so it may as well bypass them.
inline constexpr double kCacheBytes = 24 << 20;

inline double movedBytes(const Plan& plan, int64_t count) {
  double bytes = 0;
  for (int i = 0; i < plan.bufferCount; ++i) {
    const Buffer& buffer = plan.buffers[i];
    if (buffer.batched || buffer.role == Role::Output)
      bytes += bytesOf(buffer) * static_cast<double>(buffer.batched ? count : 1);
  }
  return bytes;
}

// What a task leaves at the start of its scratch memory.
struct alignas(kCacheLine) Outcome {
  bool failed;
  Fault fault;
};

inline bool runFunction(Task& task) {
  const Division& division = task.division();
  bool succeeded = division.plan.byGroups || division.function(task);
  while (division.plan.byGroups && succeeded && task.nextRun()) succeeded = division.function(task);
#if defined(__x86_64__) || defined(__i386__)
  if (division.large) __builtin_ia32_sfence();  // orders the stores that bypassed the cache
#endif
  return succeeded;
}

// Runs the tasks, whose memories lie `taskBytes` apart. The fault of the first that fails becomes the launch's.
inline bool runTasks(const Launch& launch, int tasks, ThreadPool::Function task, void* closure, const char* memory,
                     size_t taskBytes) {
  tasks == 1 ? task(closure, 0) : parallelFor(*launch.context, tasks, task, closure);
  for (int i = 0; i < tasks; ++i, memory += taskBytes) {
    const auto& outcome = *reinterpret_cast<const Outcome*>(memory);
    if (!outcome.failed) continue;
    *launch.fault = outcome.fault;
    return false;
  }
  return true;
}

}  // namespace opc::rt

#endif
