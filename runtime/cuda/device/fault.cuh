// Records the first failed check of a call. Include it in one source of a module.
#ifndef OPC_RUNTIME_CUDA_DEVICE_FAULT_CUH
#define OPC_RUNTIME_CUDA_DEVICE_FAULT_CUH

#include "runtime/cuda/device/fault_record.h"

namespace opc::device {

// The least `major` that has been reported so far, or all ones.
__device__ inline unsigned long long firstFault(const FaultRecord* record) {
  return static_cast<const volatile FaultRecord*>(record)->leastMajor;
}

// Whether a fault at or before this one is sure to be recorded. It needs no lock: the pair only falls, and `minor` is
// written first and read last, so it belongs to the `major` that was read or to a lower one.
__device__ inline bool isOutranked(const volatile FaultRecord* record, unsigned long long major,
                                   unsigned long long minor) {
  if (record->leastMajor < major) return true;
  if (record->major != major) return false;
  __threadfence();
  return record->minor <= minor;
}

// Keeps the fault with the least (major, minor), whatever the order of the threads. Reports with the same pair must be
// alike, and `major` is below all ones. Only a thread that would lower the pair takes the lock.
__device__ __noinline__ inline void report(FaultRecord* record, unsigned long long major, unsigned long long minor,
                                           unsigned check, const unsigned long long* words, int count) {
  volatile FaultRecord* const shared = record;
  if (major < shared->leastMajor) atomicMin(&record->leastMajor, major);
  // A thread unlocks before it leaves the loop, so it never waits for the rest of its warp while it has the lock.
  while (!isOutranked(shared, major, minor)) {
    if (shared->lock != FaultRecord::kCleared) continue;
    if (atomicCAS(&record->lock, FaultRecord::kCleared, 0U) != FaultRecord::kCleared) continue;
    __threadfence();
    if (!isOutranked(shared, major, minor)) {
      shared->check = check;
#pragma unroll 1
      for (int i = 0; i < count; ++i) shared->words[i] = words[i];
      shared->minor = minor;
      __threadfence();
      shared->major = major;
    }
    __threadfence();
    atomicExch(&record->lock, FaultRecord::kCleared);
  }
}

// One thread runs this at the end of a captured call. A fault that the host has not yet taken stays.
extern "C" __global__ void opc_post_fault(const Posting posting) {
  // Graphs on several streams may race for the mailbox. They settle it here, as host memory may lack atomics.
  static unsigned claimed = 0;
  const FaultRecord* record = posting.records;
  while (record->check == FaultRecord::kCleared) {
    if (++record == posting.records + posting.count) return;
  }
  volatile Mailbox* const mailbox = posting.mailbox;
  const unsigned taken = mailbox->taken;
  if (atomicCAS(&claimed, taken, taken + 1) != taken) return;
  mailbox->check = record->check;
  mailbox->op = posting.op;
  mailbox->describe = posting.describe;
#pragma unroll 1
  for (int i = 0; i < FaultRecord::kWords; ++i) mailbox->words[i] = record->words[i];
  __threadfence_system();
  mailbox->posted = taken + 1;
}

}  // namespace opc::device

#endif
