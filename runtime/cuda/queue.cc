#include "runtime/cuda/queue.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>

#include "runtime/cuda/context.h"
#include "runtime/cuda/device/header.h"
#include "runtime/cuda/loaded_module.h"

namespace opc::rt::cuda {
namespace {

driver::Stream streamOf(const Launch& launch) { return static_cast<driver::Stream>(launch.context->stream); }

// The device's words are unsigned long long, which is not uint64_t everywhere.
void writeFault(Describe describe, unsigned check, const unsigned long long* words, Fault& fault) {
  uint64_t copy[FaultRecord::kWords];
  std::memcpy(copy, words, sizeof(copy));
  describe(fault, check, copy);
}

}  // namespace

Queue::Queue(const Launch& launch, Module& module)
    : launch_(launch), module_(LoadedModule::of(module, launch.device)), scratch_(*launch.context, launch.device) {
  // An error would spoil a capture, so the fault waits for a call that is not part of one.
  if (module_.hasMail() && !driver::isCapturing(streamOf(launch))) throwFaultOfGraph();
}

int Queue::processors() const { return module_.processors(); }

int Queue::residentBlocks(const char* kernel, int threads) {
  const int blocks = module_.blocksPerProcessor(kernel, threads) * processors();
  return blocks > 0 ? blocks : 1;
}

void Queue::launch(const char* kernel, unsigned blocks, unsigned threads, const void* parameter) {
  if (blocks == 0) return;
  void* parameters[] = {const_cast<void*>(parameter)};
  driver::launch(module_.function(kernel), blocks, 1, 1, threads, 1, 1, 0, streamOf(launch_), parameters, nullptr);
}

void Queue::read(void* host, const void* device, size_t bytes) {
  readUnlessCapturing(host, device, bytes, streamOf(launch_));
}

void Queue::write(void* device, const void* host, size_t bytes) {
  driver::copyToDevice(driver::addressOf(device), host, bytes, streamOf(launch_));
}

// The driver has staged pageable memory by the time that it returns, but a graph would read it anew in each replay.
const long long* Queue::upload(const void* words, size_t count) {
  using device::Filling;
  auto* const copy = static_cast<long long*>(scratch(8 * static_cast<double>(count)));
  if (count > 0 && !driver::isCapturing(streamOf(launch_))) {
    write(copy, words, 8 * count);
    return copy;
  }
  for (size_t done = 0; done < count; done += Filling::kWords) {
    Filling filling{copy + done, static_cast<long long>(std::min<size_t>(count - done, Filling::kWords)), {}};
    std::memcpy(filling.words, static_cast<const char*>(words) + 8 * done, 8 * static_cast<size_t>(filling.count));
    launch("opc_fill", 1, Filling::kWords, &filling);
  }
  return copy;
}

FaultRecord* Queue::watch(Describe describe, size_t count) {
  recordCount_ = count;
  describe_ = describe;
  if (driver::isCapturing(streamOf(launch_))) mailbox_ = module_.mailbox();
  records_ = static_cast<FaultRecord*>(scratch(static_cast<double>(count * sizeof(FaultRecord))));
  driver::fill(driver::addressOf(records_), 0xff, count * sizeof(FaultRecord), streamOf(launch_));
  return records_;
}

bool Queue::finish() {
  if (records_ == nullptr) return true;
  if (mailbox_ != nullptr) {
    const device::Posting posting = {records_, static_cast<long long>(recordCount_), mailbox_,
                                     reinterpret_cast<uintptr_t>(launch_.op), reinterpret_cast<uintptr_t>(describe_)};
    launch("opc_post_fault", 1, 1, &posting);
    return true;
  }
  std::vector<FaultRecord> records(recordCount_);
  copyAndWait(records.data(), records_, recordCount_ * sizeof(FaultRecord), streamOf(launch_));
  // A replay that was ahead in the stream has ended now. Its fault is the earlier one, and may be the cause of ours.
  if (module_.hasMail()) throwFaultOfGraph();
  for (failedRecord_ = 0; failedRecord_ < recordCount_; ++failedRecord_) {
    const FaultRecord& record = records[failedRecord_];
    if (record.check == FaultRecord::kCleared) continue;
    writeFault(describe_, record.check, record.words, *launch_.fault);
    return false;
  }
  return true;
}

void Queue::throwFaultOfGraph() {
  device::Mailbox mail;
  if (!module_.takeMail(mail)) return;
  Fault fault;
  writeFault(reinterpret_cast<Describe>(static_cast<uintptr_t>(mail.describe)), mail.check, mail.words, fault);
  DeviceError error = {OPC_INVALID_ARGUMENT, static_cast<const char*>(driver::pointerTo(mail.op)), {}};
  std::snprintf(error.message, sizeof(error.message), "%s (in an earlier replay of a CUDA graph)", fault.message);
  throw error;
}

}  // namespace opc::rt::cuda
