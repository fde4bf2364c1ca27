// Makes one launch of those that a kernel would make for each tensor of a list.
#ifndef OPC_RUNTIME_CUDA_GATHERING_H
#define OPC_RUNTIME_CUDA_GATHERING_H

#include <map>
#include <vector>

#include "runtime/cuda/queue.h"

namespace opc::rt::cuda {

// A launch that is yet to be queued.
struct Pending {
  const char* name;
  unsigned blocks;
  unsigned threads;
  std::vector<int64_t> words;  // its argument
  bool gathered = false;       // as in Kernel
  bool whole = false;          // as in device::Portion
};

// The calls for all tensors share its queue. Everything here may throw a DeviceError.
class Gathering {
 public:
  Gathering(const Launch& call, Module& module, size_t count) : queue_(call, module), count_(count) {}

  Queue& queue() { return queue_; }
  // The tensor that the next call is for.
  void enter(size_t item) { item_ = item; }

  // That tensor's record.
  FaultRecord* watch(Describe describe);
  // These two do their work only once for the same data.
  void fetch(void* host, const void* device, size_t bytes);
  const int64_t* upload(const void* words, size_t count);

  // Takes launches of one tensor, which must run in this order.
  void add(std::vector<Pending> launches) { sequences_.push_back(std::move(launches)); }
  // Queues the first launches of all tensors, then the second ones, and so on.
  void flush();

 private:
  void launchTogether(const std::vector<const Pending*>& launches);

  Queue queue_;
  size_t count_;
  size_t item_ = 0;
  FaultRecord* records_ = nullptr;
  std::map<const void*, std::vector<char>> fetched_;
  std::map<std::vector<int64_t>, const int64_t*> uploaded_;
  std::vector<std::vector<Pending>> sequences_;
};

}  // namespace opc::rt::cuda

#endif
