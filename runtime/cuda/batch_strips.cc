#include "runtime/cuda/batch_strips.h"

#include <algorithm>

#include "runtime/call/phases.h"
#include "runtime/cuda/sequence.h"

namespace opc::rt::cuda {
namespace {

// Batch elements that follow each other in row-major order.
struct Box {
  std::vector<int64_t> starts;
  std::vector<int64_t> sizes;
};

class BatchCutter {
 public:
  BatchCutter(const Launch& call, Module& module, int arguments, KernelFunction kernel, const Outgrown& whole)
      : call_(call),
        module_(module),
        kernel_(kernel),
        tensors_(whole.tensors.begin(), whole.tensors.begin() + arguments),
        operands_(call.operands, call.operands + arguments),
        strip_{whole.room, std::vector<bool>(whole.tensors.size())},
        scratch_(*call.context, call.device),
        recycler_(*call.context, call.device) {
    totals_.reserve(whole.sums.size());
    for (const SumOutput& sum : whole.sums) {
      if (isBroadcast(call, sum.output) && call.wanted.any(sum.serves)) addTotal(sum);
    }
  }

  bool run(double elements) {
    for (const Total& total : totals_) add(total, total.data, nullptr, 2 * total.count, 0);
    const std::vector<int64_t> sizes(call_.batchSizes, call_.batchSizes + call_.batchRank);
    if (!cut({std::vector<int64_t>(sizes.size()), sizes}, elements)) return false;
    for (const Total& total : totals_) round(total);
    return true;
  }

 private:
  // Three dense arrays of the wide type, each with the output's own batch: the sum so far, a strip's, and their sum.
  struct Total {
    SumOutput sum;
    int outputBytes;
    char* data;
    int64_t count;
    std::vector<int64_t> batchStrides;
  };

  void addTotal(const SumOutput& sum) {
    Tensor& tensor = tensors_[sum.output];
    Total& total =
        totals_.emplace_back(Total{sum, tensor.elementBytes, nullptr, static_cast<int64_t>(tensor.makeDense()), {}});
    total.batchStrides.resize(static_cast<size_t>(call_.batchRank));
    for (int axis = call_.batchRank; axis-- > 0;) {
      if (call_.operands[sum.output].batchStrides[axis] == 0) continue;
      total.batchStrides[axis] = total.count;
      total.count *= call_.batchSizes[axis];
    }
    total.data = static_cast<char*>(scratch_.take(3 * static_cast<double>(total.count) * sum.shareBytes));
    operands_[sum.output] = {total.data + total.count * sum.shareBytes, total.batchStrides.data(),
                             tensor.strides.data()};
    tensor.elementBytes = sum.shareBytes;
    strip_.unrounded[sum.output] = true;
  }

  // Along the outermost dimension that is left, into boxes of at most so many elements.
  bool cut(const Box& box, double elements) {
    const auto outermost = std::find_if(box.sizes.begin(), box.sizes.end(), [](int64_t size) { return size > 1; });
    const auto axis = outermost - box.sizes.begin();
    double row = 1;
    for (auto size = outermost + 1; size != box.sizes.end(); ++size) row *= static_cast<double>(*size);
    const auto rows = static_cast<int64_t>(std::max(elements / row, 1.0));
    Box part = box;
    for (int64_t done = 0; done < *outermost; done += rows) {
      part.starts[axis] = box.starts[axis] + done;
      part.sizes[axis] = std::min(rows, *outermost - done);
      if (!(row > elements ? cut(part, elements) : runStrip(part))) return false;
    }
    return true;
  }

  bool runStrip(const Box& box) {
    std::vector<Operand> operands = operands_;
    for (size_t i = 0; i < operands.size(); ++i) {
      for (int axis = 0; axis < call_.batchRank && tensors_[i].batched && operands[i].data != nullptr; ++axis) {
        operands[i].data = static_cast<char*>(operands[i].data) +
                           box.starts[axis] * operands[i].batchStrides[axis] * tensors_[i].elementBytes;
      }
    }
    Launch launch = call_;
    launch.context = &recycler_.context();
    launch.batchSizes = box.sizes.data();
    launch.operands = operands.data();
    launch.strip = &strip_;
    for (int axis = 0; axis < call_.batchRank; ++axis)
      launch.first = launch.first * call_.batchSizes[axis] + box.starts[axis];
    try {
      if (!runAlone(launch)) return false;
    } catch (const Outgrown& still) {  // a later buffer is larger yet
      return cut(box, still.elements);
    }
    for (const Total& total : totals_) {
      auto count = static_cast<int64_t>(tensors_[total.sum.output].makeDense());
      for (int axis = 0; axis < call_.batchRank; ++axis) count *= total.batchStrides[axis] == 0 ? 1 : box.sizes[axis];
      char* const own = static_cast<char*>(operands[total.sum.output].data);
      const int64_t apart = total.count * total.sum.shareBytes;
      add(total, own + apart, own - apart, count, 2);
      add(total, own - apart, own + apart, count, 1);
    }
    return true;
  }

  // A strip gives back its scratch before the next, so it cannot wait for the other tensors of a list.
  bool runAlone(Launch launch) const {
    if (launch.gathering == nullptr) return kernel_(launch);
    Gathering own(launch, module_, 1);
    launch.gathering = &own;
    if (!kernel_(launch)) return false;
    own.flush();
    return own.queue().finish();
  }

  // Sets `count` numbers, each to the sum of those at its place in so many of the total's arrays.
  void add(const Total& total, char* to, char* from, int64_t count, int64_t arrays) const {
    const int bytes = total.sum.shareBytes;
    launchAdder(total.sum.wideAdder,
                {{count}, {{to, bytes, true, {1}, {}, {}}, {from, bytes, true, {1}, {arrays}, {total.count}}}});
  }

  void round(const Total& total) const {
    const Operand& output = call_.operands[total.sum.output];
    const Tensor& dense = tensors_[total.sum.output];
    Tensors tensors{{},
                    {{static_cast<char*>(output.data), total.outputBytes, true, {}, {}, {}},
                     {total.data, total.sum.shareBytes, true, {}, {1}, {0}}}};
    const auto addDimension = [&](int64_t size, int64_t stride, int64_t denseStride) {
      tensors.batchSizes.push_back(size);
      tensors.all[0].batchStrides.push_back(stride);
      tensors.all[1].batchStrides.push_back(denseStride);
    };
    for (size_t d = dense.sizes.size(); d-- > 0;) addDimension(dense.sizes[d], output.strides[d], dense.strides[d]);
    for (int axis = call_.batchRank; axis-- > 0;) {
      if (output.batchStrides[axis] != 0)
        addDimension(call_.batchSizes[axis], output.batchStrides[axis], total.batchStrides[axis]);
    }
    launchAdder(total.sum.adder, std::move(tensors));
  }

  void launchAdder(const char* adder, Tensors tensors) const {
    Launch launch = call_;
    launch.context = &recycler_.context();
    launch.gathering = nullptr;
    Sequence sequence(launch, module_, 0, 0, 0, 0);
    sequence.add(adder, std::move(tensors));
    sequence.finish();
  }

  const Launch& call_;
  Module& module_;
  KernelFunction kernel_;
  std::vector<Tensor> tensors_;  // these two as a strip sees them
  std::vector<Operand> operands_;
  BatchStrip strip_;
  Scratch scratch_;
  Recycler recycler_;
  std::vector<Total> totals_;
};

}  // namespace

bool inBatchStrips(const Launch& call, Module& module, int arguments, KernelFunction kernel) {
  try {
    return kernel(call);
  } catch (const Outgrown& whole) {
    return BatchCutter(call, module, arguments, kernel, whole).run(whole.elements);
  }
}

}  // namespace opc::rt::cuda
