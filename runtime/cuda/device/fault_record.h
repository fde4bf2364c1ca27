// How a failed check gets from the GPU to the host. Both compile this file, so it includes nothing.
#ifndef OPC_RUNTIME_CUDA_DEVICE_FAULT_RECORD_H
#define OPC_RUNTIME_CUDA_DEVICE_FAULT_RECORD_H

namespace opc::device {

// The first fault of a call, in the order of (major, minor). In a cleared record every bit is set.
struct FaultRecord {
  static constexpr int kWords = 32;
  static constexpr unsigned kCleared = ~0U;

  unsigned long long leastMajor;  // it runs ahead of `major`, which waits for the lock
  unsigned long long major;
  unsigned long long minor;
  unsigned lock;
  unsigned check;                    // which one failed, or kCleared
  unsigned long long words[kWords];  // the values in its message
};

// Host memory in which a replayed graph leaves its fault for a later call. It is full while the counts differ.
struct Mailbox {
  unsigned posted;  // only the GPU writes this
  unsigned taken;   // only the host writes this
  unsigned check;
  unsigned long long op;  // these two are addresses on the host
  unsigned long long describe;
  unsigned long long words[FaultRecord::kWords];
};

// The parameter of the kernel opc_post_fault.
struct Posting {
  const FaultRecord* records;  // the first that has a fault is posted
  long long count;
  Mailbox* mailbox;
  unsigned long long op;
  unsigned long long describe;
};

}  // namespace opc::device

#endif
