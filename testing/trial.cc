#include "testing/trial.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "signature/gradient.h"
#include "support/mapped.h"
#include "tensors/tensor.h"

namespace opc::testing {
namespace {

// What follows an `@`.
reference::Number axisValue(const Subject& subject, const Trial& trial, const std::string& axis) {
  for (size_t i = 0; i < subject.signature.attributes.size(); ++i) {
    const std::optional<AttrValue>& value = trial.arguments.attributes[i];
    if (subject.signature.attributes[i].name != axis || !value) continue;
    const auto number = std::get<int64_t>(value->value);
    return number < 0 && is(subject.signature.attributes[i].type.kind, kUnsigned) ? reference::kInfinity : number;
  }
  for (size_t i = 0; i < subject.inputCount(); ++i) {
    if (subject.declared(i).name != axis) continue;
    if (!subject.buffer(i).present) return reference::kInfinity;
    return reference::numberOf(subject.buffer(i).kind, trial.arguments.inputs[i].elements[0].real);
  }
  return std::stold(axis);
}

}  // namespace

const Argument& Subject::declared(size_t tensor) const {
  return tensor < inputCount() ? signature.inputs[tensor] : signature.outputs[tensor - inputCount()];
}

bool Subject::isScalar(size_t input) const {
  return buffer(input).present && !buffer(input).batched && buffer(input).shape.empty();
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

std::optional<std::vector<size_t>> callerOrder(const Subject& subject, const Trial& trial, size_t tensor) {
  std::vector<size_t> order(sizesOf(subject, trial, tensor).size());
  std::iota(order.begin(), order.end(), 0);
  const int source = gradientSource(subject.signature, subject.declared(tensor));
  if (source >= 0 && !subject.buffer(source).present) return order;
  const auto rank = std::ssize(order);
  const std::vector<Dimension> dimensions = subject.declared(tensor).shape.value_or(Shape{}).dimensions;
  for (size_t d = 0; d < dimensions.size(); ++d) {
    if (dimensions[d].axis.empty()) continue;
    const reference::Number axis = axisValue(subject, trial, dimensions[d].axis);
    if (axis < -rank || axis >= rank) return std::nullopt;
    const size_t moved = order.size() - dimensions.size() + d;
    std::erase(order, moved);
    order.insert(order.begin() + static_cast<ptrdiff_t>(axis < 0 ? axis + rank : axis), moved);
  }
  return order;
}

Sizes permuted(const Sizes& sizes, const std::vector<size_t>& order) {
  return mapped<int64_t>(order, [&](size_t from) { return sizes[from]; });
}

bool findShapes(const Subject& subject, Trial& trial, int64_t mostElements) {
  const reference::Prepared prepared = subject.evaluator.prepare(trial.arguments);
  trial.shapes = prepared.shapes;
  for (size_t tensor = 0; tensor < subject.tensorCount(); ++tensor) {
    if (!subject.buffer(tensor).present) continue;
    if (!callerOrder(subject, trial, tensor)) return false;
    if (tensor >= subject.inputCount() && !prepared.accepted) continue;  // it is never made
    Sizes sizes = sizesOf(subject, trial, tensor);
    if (std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size < 0; })) return false;
    std::erase(sizes, 0);
    if (reference::elementCount(sizes) > mostElements) return false;
  }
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
