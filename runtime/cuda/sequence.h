// One call on the GPU, as generated code describes it: first its buffers, and then its launches. They are queued only
// once all have their memory, so a call that lacks some writes nothing.
#ifndef OPC_RUNTIME_CUDA_SEQUENCE_H
#define OPC_RUNTIME_CUDA_SEQUENCE_H

#include <cstring>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/call/fault.h"
#include "runtime/cuda/batch_strips.h"
#include "runtime/cuda/device/rows_header.h"
#include "runtime/cuda/gathering.h"
#include "runtime/cuda/tensors.h"

namespace opc::rt {

inline int64_t batchCount(const Launch& launch) {
  uint64_t count = 1;
  for (int axis = 0; axis < launch.batchRank; ++axis) count *= static_cast<uint64_t>(launch.batchSizes[axis]);
  return static_cast<int64_t>(count);
}

}  // namespace opc::rt

namespace opc::rt::cuda {

// Buffers are numbered as in the kernel, the inputs and outputs first. Everything here may throw a DeviceError.
class Sequence {
 public:
  using Sizes = std::initializer_list<int64_t>;

  // `sizes` counts those of the signature. The plan may have `moreSizes`, which `share`, `expand` and the strips set.
  Sequence(const Launch& call, Module& module, int buffers, int sizes, int moreSizes, int attributes);

  // What the host's code computes sizes from. Only the inputs that were fetched have data.
  const Launch& host() const { return host_; }
  void fetch(int input, size_t bytes);
  // Waits for what is queued.
  int64_t read(const int64_t* onDevice);
  void copyList(int attribute, size_t itemBytes);
  void watch(Describe describe) {
    faults_ = gathering_ != nullptr ? gathering_->watch(describe) : queue_.watch(describe);
  }

  void addArgument(int buffer, bool batched, int elementBytes, Sizes sizes);
  // After the arguments. False, with the fault filled in, if the batch is too large.
  bool start(bool writesShared);
  // If it is added again, it keeps its memory unless it has grown.
  void addTemporary(int buffer, bool batched, int elementBytes, Sizes sizes);
  // One for all batch elements, each of which has some of its rows; see runtime/cuda/tapes.h.
  void addTape(int buffer, bool batched, int elementBytes, Sizes sizes);

  void addSum(const SumOutput& output);
  // After the sums. Lets the methods that take memory for each batch element throw Outgrown; see batch_strips.h. A loop
  // has only one team for each element, so its strips must have many.
  void allowBatchStrips(bool hasLoops);
  // If batch elements share the output, gives each a place in the buffer `shares`, and sets the size `flag` to 1. For
  // an output without a batch, that buffer is where the call for a strip leaves its sum unrounded.
  void share(int output, int shares, int flag);
  // Gives the size the position of the first batch element, which is not 0 in a strip.
  void setFirst(int size) { sizes_[size] = call_.first; }
  // Launches an adder. Its tensors are an output, all of whose dimensions are their batch, and the rows of its shares.
  void add(const char* adder, Tensors tensors);

  int64_t runs() const { return batch_.runs; }
  int64_t runLength() const { return batch_.sizes[0]; }

  // False, with nothing done, for Rows that do not fit the registers, and Sweeps and Tiles that would not pay.
  bool launch(const Kernel& kernel);
  // Sorts the buffer `keys`, of which those below `limit` count, and fills the other two as device::Sorting says.
  // Given the number of `stages`, the keys are batch elements', and a fault leaves out only those from its own on.
  void sort(int keys, int64_t limit, int order, int groups, int stages = 0);
  // Numbers the entries of rows with these lengths, and waits for their total, which becomes the size `entries`.
  // `starts` gets each row's first entry.
  void expand(int lengths, int starts, int entries);
  // Makes `owners`, which gets the row of each of those entries; or of those that a strip reaches, if `total` things
  // are dealt out evenly among them.
  void own(int starts, int owners, int entries);
  void own(int starts, int owners, int entries, int start, int length, int64_t total);
  // Sets the sizes `start` and `length` to the next strip of `total` rows, or gives false after the last. A temporary
  // has `across` elements for each row, and a strip has enough of them to keep the GPU busy.
  bool nextStrip(int start, int length, int64_t total, bool batched, Sizes across);
  // Likewise narrows the call to the next strip of its batch, and after the last to all of it again. Each element has
  // temporaries of these shapes, and those of a strip are about as large as the arguments.
  bool nextBatchStrip(int start, std::initializer_list<Sizes> kept);
  // These two work on the rows of a temporary, as ir::Routine says. After a fault they leave out what the launch that
  // filled it did. `gate` is one of the next two, or else the number of stages, and then only later elements are left
  // out.
  static constexpr int kUngated = -1;
  static constexpr int kCancelled = 0;
  void scan(const char* kernel, int buffer, bool backward, int gate);
  void order(int buffer, int64_t count, int gate);
  // False after filling in the fault.
  bool finish();

 private:
  // Scratch that only the next few launches use.
  enum Passing : uint8_t { kKeys, kOrder, kCounts, kStates, kPassings };

  struct Sum : SumOutput {
    Tensor shares;  // as an adder sees them, with the output's batch; no data if there are none
  };

  template <class Argument>
  void enqueue(const char* name, double blocks, unsigned threads, const Argument& argument) {
    pending_.push_back({name, static_cast<unsigned>(blocks), threads, std::vector<int64_t>(sizeof argument / 8)});
    std::memcpy(pending_.back().words.data(), static_cast<const void*>(&argument), sizeof argument);
  }

  void enqueue(const Kernel& kernel, Shape shape, Tensors& tensors, bool takesScalars);
  const int64_t* upload(const void* items, size_t count);
  long long* numbers(int buffer) const { return reinterpret_cast<long long*>(tensors_.all[buffer].data); }
  device::Rows rowsOf(int buffer, int gate) const;
  Sum& sumOf(int output);
  void keepTotals(const Kernel& kernel, Shape& shape, Tensors& tensors);
  void addShares(const Sum& sum);
  void flush();
  double elementsOfStrip() const;
  double room() const;
  void checkRoom(double eachElement) const;
  bool isUnrounded(int output) const { return call_.strip != nullptr && call_.strip->unrounded[output]; }
  void reserve(int buffer, double bytes);
  void* passing(Passing use, double bytes);
  void ownSome(int starts, int owners, int64_t first, int64_t count);

  const Launch& call_;
  Gathering* gathering_;  // if the call is for one tensor of a list; it then has the queue
  std::optional<Queue> ownQueue_;
  Queue& queue_;
  Launch host_;
  std::vector<Operand> hostOperands_;
  std::vector<Scalar> fetched_;
  std::vector<int64_t> sizes_;
  std::vector<Scalar> attributes_;  // as the GPU sees them
  Tensors tensors_;
  std::vector<double> capacities_;  // the bytes of each temporary
  std::optional<Tensors> whole_;    // while `tensors_` are a strip
  int64_t stripEnd_ = 0;            // in the outermost dimension of the batch
  device::Batch batch_{};
  FaultRecord* faults_ = nullptr;
  std::vector<Sum> sums_;
  std::vector<Pending> pending_;
  double argumentElements_ = 0;  // what a call broadcasts counts once
  double fewestInStrip_ = 0;     // of batch elements, or 0 if the call cannot start again in strips
  std::pair<void*, double> passing_[kPassings] = {};  // with their bytes
};

// Value number `position` of a failed check.
template <class T>
T faultValue(const uint64_t* words, int position) {
  T value;
  std::memcpy(&value, words + 2 * position, sizeof value);
  return value;
}

}  // namespace opc::rt::cuda

#endif
