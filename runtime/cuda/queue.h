// What generated code uses to run a call on the GPU.
#ifndef OPC_RUNTIME_CUDA_QUEUE_H
#define OPC_RUNTIME_CUDA_QUEUE_H

#include "runtime/cuda/device/fault_record.h"
#include "runtime/cuda/module.h"
#include "runtime/cuda/scratch.h"
#include "runtime/launch.h"

namespace opc::rt::cuda {

using device::FaultRecord;

// Writes the message of a check that failed on the GPU.
using Describe = void (*)(Fault& fault, uint32_t check, const uint64_t* words);

// The work of one call, on its context's stream. The primary context of its device is current. Everything here may
// throw a DeviceError.
class Queue {
 public:
  // Loads the module if need be, and throws the fault that a replayed graph has left, if any.
  Queue(const Launch& launch, Module& module);

  int processors() const;
  // How many blocks of this size the whole device runs at once: at least one.
  int residentBlocks(const char* kernel, int threads);

  // Memory for the rest of the call, aligned to 256 bytes.
  void* scratch(double bytes) { return scratch_.take(bytes); }
  // The kernel takes one struct by value. With no blocks, nothing is queued.
  void launch(const char* kernel, unsigned blocks, unsigned threads, const void* parameter);
  // Waits for the queue, and so fails while the stream is being captured.
  void read(void* host, const void* device, size_t bytes);
  // The reverse, which does not wait. It is only for a stream that is not being captured.
  void write(void* device, const void* host, size_t bytes);

  // Copies words from the host to scratch, and does not wait. A stream that is being captured takes launches for that.
  const long long* upload(const void* words, size_t count);

  // Cleared records for the call's checks: one, or one for each tensor of a list. They are scratch, so ask before the
  // first launch.
  FaultRecord* watch(Describe describe, size_t count = 1);
  // If the call is watched, waits for it and returns false after filling in its fault. While the stream is being
  // captured it cannot wait: each replay then leaves its fault for a later call.
  bool finish();
  // The position of the record whose fault that was.
  size_t failedRecord() const { return failedRecord_; }

 private:
  void throwFaultOfGraph();

  const Launch& launch_;
  LoadedModule& module_;
  Scratch scratch_;
  FaultRecord* records_ = nullptr;
  size_t recordCount_ = 0;
  size_t failedRecord_ = 0;
  Describe describe_ = nullptr;
  device::Mailbox* mailbox_ = nullptr;  // only while capturing
};

}  // namespace opc::rt::cuda

#endif
