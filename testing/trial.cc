#include "testing/trial.h"

#include <algorithm>

#include "signature/gradient.h"
#include "signature/lists.h"
#include "support/mapped.h"
#include "tensors/tensor.h"
#include "testing/axes.h"

namespace opc::testing {
namespace {

// The evaluator knows only how many elements an `each S...` has. The tensors of a list get those in several ranks.
Sizes runOfEach(int64_t count, size_t item) {
  int64_t factor = 2;
  while (factor < 8 && count % factor != 0) ++factor;
  if (factor == 8) return count == 1 && item % 2 == 0 ? Sizes{} : Sizes{count};
  return item % 3 == 0   ? Sizes{factor, count / factor}
         : item % 3 == 1 ? Sizes{count}
                         : Sizes{count / factor, 1, factor};
}

}  // namespace

const Argument& Subject::declared(size_t tensor) const {
  return tensor < inputCount() ? signature.inputs[tensor] : signature.outputs[tensor - inputCount()];
}

bool Subject::isScalar(size_t input) const {
  return buffer(input).present && !buffer(input).batched && buffer(input).shape.empty();
}

std::optional<int64_t> Subject::lengthOfEach(size_t sizeList) const {
  const auto binds = [&](const Dimension& each) { return each.each && each.text == signature.sizeLists[sizeList]; };
  for (size_t i = 0; unrolled && i < unrolled->declared->inputs.size(); ++i) {
    const Argument& input = unrolled->declared->inputs[i];
    if (std::ranges::any_of(input.shape->dimensions, binds))
      return unrolled->lengths.at(listOf(*unrolled->declared, input));
  }
  return std::nullopt;
}

std::vector<bool> Subject::findSettingVectors() const {
  std::vector<bool> settings(inputCount());
  for (const ir::SizeNode& node : kernel.sizes.nodes) {
    if (node.form == ir::SizeNode::Form::InputList) settings[node.number] = true;
  }
  for (size_t tensor = 0; tensor < tensorCount(); ++tensor) {
    for (const Dimension& dimension : declared(tensor).shape.value_or(Shape{}).dimensions) {
      const auto input = std::ranges::find(signature.inputs, dimension.axis, &Argument::name);
      if (dimension.run && input != signature.inputs.end()) settings[input - signature.inputs.begin()] = true;
    }
  }
  return settings;
}

Sizes sizesOf(const Subject& subject, const Trial& trial, size_t tensor) {
  Sizes sizes;
  if (subject.buffer(tensor).batched) {
    const int input = tensor < subject.inputCount() ? static_cast<int>(tensor)
                                                    : gradientSource(subject.signature, subject.declared(tensor));
    sizes = input >= 0 ? trial.arguments.inputs[input].batch : trial.arguments.batch;
  }
  sizes.insert(sizes.end(), trial.shapes[tensor].begin(), trial.shapes[tensor].end());
  return sizes;
}

Sizes permuted(const Sizes& sizes, const std::vector<size_t>& order) {
  return mapped<int64_t>(order, [&](size_t from) { return sizes[from]; });
}

bool findShapes(const Subject& subject, Trial& trial, int64_t mostElements) {
  constexpr size_t kMostRank = 32;
  const reference::Prepared prepared = subject.evaluator.prepare(trial.arguments);
  trial.shapes = prepared.shapes;
  trial.runs = prepared.runs;
  for (size_t tensor = 0; tensor < subject.tensorCount(); ++tensor) {
    if (!subject.buffer(tensor).present) continue;
    const bool isMade = tensor < subject.inputCount() || prepared.accepted;
    const bool isGradient = gradientSource(subject.signature, subject.declared(tensor)) >= 0;
    for (size_t d = 0; const Dimension& dimension : subject.declared(tensor).shape.value_or(Shape{}).dimensions) {
      if (dimension.run && dimension.each)
        trial.runs[{tensor, d}] = runOfEach(trial.shapes[tensor][d], subject.itemOf(tensor));
      if (dimension.run && isMade && !isGradient && !trial.runs.contains({tensor, d})) return false;
      ++d;
    }
    if ((isMade || !hasRun(subject.declared(tensor))) && !callerOrder(subject, trial, tensor)) return false;
    if (!isMade) continue;
    Sizes sizes = dimensionsOf(subject, trial, tensor);
    if (sizes.size() > kMostRank) return false;
    if (std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size < 0; })) return false;
    std::erase(sizes, 0);
    if (reference::elementCount(sizes) > mostElements) return false;
  }
  return true;
}

void evaluate(const Subject& subject, Trial& trial, int64_t steps) {
  trial.expected = subject.evaluator.run(trial.arguments, steps);
  if (endsInReverse(subject.signature.derivation)) return;
  for (const auto [output, count] : trial.expected.kept) trial.shapes[subject.inputCount() + output][0] = count;
}

bool fitOpenSizes(const Subject& gradient, const Signature& forward, const reference::Outcome& outcome, Trial& trial) {
  bool changed = false;
  for (const auto [output, count] : outcome.kept) {
    const int size = sizeOfOpenOutput(forward, gradient.signature, output);
    if (size >= 0 && std::exchange(trial.arguments.sizes[size], count) != count) changed = true;
  }
  if (!changed) return false;
  trial.shapes = gradient.evaluator.prepare(trial.arguments).shapes;
  for (size_t i = forward.inputs.size(); i < gradient.inputCount(); ++i)
    trial.arguments.inputs[i].elements.resize(reference::elementCount(sizesOf(gradient, trial, i)));
  return true;
}

Sizes offsetsOf(const Sizes& sizes, const Sizes& strides, int64_t start) {
  Sizes offsets;
  tensors::forEachPosition({.shape = sizes, .strides = strides, .offset = start},
                           [&](size_t position) { offsets.push_back(static_cast<int64_t>(position)); });
  return offsets;
}

Sizes rowMajorStrides(const Sizes& sizes) {
  Sizes strides(sizes.size(), 1);
  for (size_t d = sizes.size(); d-- > 1;) strides[d - 1] = strides[d] * sizes[d];
  return strides;
}

}  // namespace opc::testing
