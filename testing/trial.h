// One call that `opc test` makes, and what the reference evaluator expects of it.
#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <random>
#include <vector>

#include "ir/ir.h"
#include "testing/reference/evaluator.h"
#include "testing/unroll.h"

namespace opc::testing {

using reference::Sizes;

// Gives the same numbers with every standard library, which the standard's distributions do not.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t bits() { return engine_(); }
  // Both ends count.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(bits() % (high - low + 1)); }
  size_t below(size_t count) { return bits() % count; }
  bool oneIn(size_t count) { return below(count) == 0; }
  double uniform(double low, double high) { return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53; }
  template <class Items>
  auto pick(const Items& items) {
    return std::data(items)[below(std::size(items))];
  }

 private:
  std::mt19937_64 engine_;
};

// One instantiation of an op.
struct Subject {
  // An op with lists of tensors needs their `lengths`.
  Subject(const ir::Module& module, size_t opNumber, size_t kernelNumber, const Graph& checked, const Lengths& lengths)
      : op(opNumber),
        unrolled(lengths.empty() ? nullptr : unroll(module.ops[op].signature, checked, lengths)),
        unrolledKernel(unrolled ? unrollKernel(*unrolled, module.ops[op].kernels[kernelNumber]) : ir::Kernel{}),
        signature(unrolled ? unrolled->signature : module.ops[op].signature),
        kernel(unrolled ? unrolledKernel : module.ops[op].kernels[kernelNumber]),
        instance(unrolled ? unrolled->graph : checked),
        evaluator(makeEvaluator(/*inFloat64=*/false)),
        settingVectors(findSettingVectors()) {}

  reference::Evaluator makeEvaluator(bool inFloat64) const {
    return {instance, signature, inFloat64, unrolled ? unrolled->rewritten : lower::rewriteGraph(instance, signature)};
  }

  // Tensors are numbered as their buffers are: the inputs, then the outputs.
  size_t inputCount() const { return signature.inputs.size(); }
  size_t tensorCount() const { return inputCount() + signature.outputs.size(); }
  const Argument& declared(size_t tensor) const;
  const ir::Buffer& buffer(size_t tensor) const { return kernel.buffers[{static_cast<uint32_t>(tensor)}]; }
  bool isWritten(size_t tensor) const { return tensor >= inputCount() || declared(tensor).ref; }
  // Whether it is an input of rank 0, which sizes and requirements may depend on.
  bool isScalar(size_t input) const;
  // Whether it is that, or a vector that they depend on.
  bool isSetting(size_t input) const { return isScalar(input) || settingVectors[input]; }

  const Signature& asDeclared() const { return unrolled ? *unrolled->declared : signature; }
  // Its position in its list, or 0.
  size_t itemOf(size_t tensor) const { return unrolled ? unrolled->origins[tensor].item : 0; }
  // The length of one of Signature::sizeLists, if it has a size for each tensor of a list.
  std::optional<int64_t> lengthOfEach(size_t sizeList) const;

  size_t op;
  std::unique_ptr<const Unrolled> unrolled;  // if it has lists; what follows is then of that
  ir::Kernel unrolledKernel;
  const Signature& signature;
  const ir::Kernel& kernel;  // only for the kinds and ranks of its tensors
  const Graph& instance;
  reference::Evaluator evaluator;
  std::vector<bool> settingVectors;  // by input

 private:
  std::vector<bool> findSettingVectors() const;
};

struct Trial {
  reference::Arguments arguments;
  uint64_t layout = 0;        // the seed of its strides; with 0 every tensor is row-major
  std::vector<Sizes> shapes;  // by tensor, without the batch
  reference::Outcome expected;
  reference::Runs runs;
};

// A tensor's sizes in the order of reference::Array.
Sizes sizesOf(const Subject& subject, const Trial& trial, size_t tensor);
Sizes permuted(const Sizes& sizes, const std::vector<size_t>& order);

// Sets `shapes` and `runs` from the sizes and the settings. False if no call can be made with them, or only a huge one.
bool findShapes(const Subject& subject, Trial& trial, int64_t mostElements);

// Sets `expected`, and the first size of each output with `?`.
void evaluate(const Subject& subject, Trial& trial, int64_t steps);
// Gives a gradient op's inputs the numbers of rows that the `outcome` of its forward op kept. New elements are zeros.
// False if they had them already.
bool fitOpenSizes(const Subject& gradient, const Signature& forward, const reference::Outcome& outcome, Trial& trial);

// The offset of each element of a view, in row-major order.
Sizes offsetsOf(const Sizes& sizes, const Sizes& strides, int64_t start = 0);
Sizes rowMajorStrides(const Sizes& sizes);

}  // namespace opc::testing
