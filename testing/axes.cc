#include "testing/axes.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <string>

#include "signature/gradient.h"
#include "support/mapped.h"
#include "testing/values.h"

namespace opc::testing {
namespace {

using reference::Number;

std::span<const Dimension> declaredDimensions(const Subject& subject, size_t tensor) {
  const std::optional<Shape>& shape = subject.declared(tensor).shape;
  return shape && subject.buffer(tensor).present ? std::span(shape->dimensions) : std::span<const Dimension>();
}

size_t inputNamed(const Subject& subject, const std::string& name) {
  const std::vector<Argument>& inputs = subject.signature.inputs;
  return std::ranges::find(inputs, name, &Argument::name) - inputs.begin();
}

// What follows an `@`.
std::vector<Number> axesOf(const Subject& subject, const Trial& trial, const std::string& name) {
  if (const Attribute* attribute = subject.signature.findAttribute(name)) {
    const AttrValue value =
        trial.arguments.attributes[attribute - subject.signature.attributes.data()].value_or(AttrValue{});
    return mapped<Number>(attribute->type.list ? std::get<AttrValue::List>(value.value) : std::vector{value},
                          [&](const AttrValue& item) {
                            const auto number = std::get<int64_t>(item.value);
                            return number < 0 && is(attribute->type.kind, kUnsigned) ? reference::kInfinity : number;
                          });
  }
  const size_t input = inputNamed(subject, name);
  if (input == subject.inputCount()) return {std::stold(name)};
  if (!subject.buffer(input).present) return {reference::kInfinity};
  std::vector<constant::Bits> elements = trial.arguments.inputs[input].elements;
  elements.resize(std::max<int64_t>(reference::elementCount(trial.shapes[input]), 0), reference::kPadding);
  return mapped<Number>(
      elements, [&](constant::Bits bits) { return reference::numberOf(subject.buffer(input).kind, bits.real); });
}

void setAxes(const Subject& subject, Trial& trial, const std::string& name, const Sizes& axes, int64_t rank) {
  const auto valueOf = [&](Kind kind, int64_t axis) {
    return nearestValue(kind, static_cast<Number>(axis < 0 && is(kind, kUnsigned) ? axis + rank : axis));
  };
  if (const Attribute* attribute = subject.signature.findAttribute(name)) {
    const Kind kind = is(attribute->type.kind, kUnsigned) ? Kind::Uint64 : Kind::Int64;
    const auto items = mapped<AttrValue>(axes, [&](int64_t axis) { return attributeOf(kind, valueOf(kind, axis)); });
    if (!attribute->allowed) trial.arguments.attributes[attribute - subject.signature.attributes.data()] = {items};
    return;
  }
  const size_t input = inputNamed(subject, name);
  trial.arguments.inputs[input].elements =
      mapped<constant::Bits>(axes, [&](int64_t axis) { return valueOf(subject.buffer(input).kind, axis); });
}

// The sizes that a declared dimension stands for.
Sizes sizesAt(const Trial& trial, size_t tensor, size_t d) {
  const auto run = trial.runs.find({tensor, d});
  return run != trial.runs.end() ? run->second : Sizes{trial.shapes[tensor][d]};
}

}  // namespace

Sizes dimensionsOf(const Subject& subject, const Trial& trial, size_t tensor) {
  Sizes sizes = sizesOf(subject, trial, tensor);
  sizes.resize(sizes.size() - trial.shapes[tensor].size());
  for (size_t d = 0; d < trial.shapes[tensor].size(); ++d)
    std::ranges::copy(sizesAt(trial, tensor, d), std::back_inserter(sizes));
  return sizes;
}

std::optional<std::vector<size_t>> callerOrder(const Subject& subject, const Trial& trial, size_t tensor) {
  const size_t rank = dimensionsOf(subject, trial, tensor).size();
  const int source = gradientSource(subject.signature, subject.declared(tensor));
  const bool isPlaceholder = source >= 0 && !subject.buffer(source).present;
  const std::span<const Dimension> dimensions = declaredDimensions(subject, tensor);
  std::vector<size_t> order(rank, rank);
  std::vector<bool> placed(rank);
  for (size_t d = isPlaceholder ? 0 : dimensions.size(), start = rank; d-- > 0;) {
    const size_t length = sizesAt(trial, tensor, d).size();
    start -= length;
    if (dimensions[d].axis.empty()) continue;
    const std::vector<Number> axes = axesOf(subject, trial, dimensions[d].axis);
    const bool binds = tensor < subject.inputCount() && dimensions[d].form == Dimension::Form::Name;
    if (axes.size() != length && (length > 0 || binds)) return std::nullopt;
    for (size_t i = 0; i < length; ++i) {
      const auto count = static_cast<Number>(rank);
      if (axes[i] < -count || axes[i] >= count) return std::nullopt;
      if (std::exchange(order[static_cast<size_t>(axes[i] < 0 ? axes[i] + count : axes[i])], start + i) != rank)
        return std::nullopt;
      placed[start + i] = true;
    }
  }
  for (size_t next = 0; size_t& dimension : order) {
    while (dimension == rank && placed[next]) ++next;
    if (dimension == rank) dimension = next++;
  }
  return order;
}

void drawAxes(const Subject& subject, Random& random, Trial& trial) {
  std::vector<std::pair<size_t, size_t>> runs;  // with `@`, by tensor and dimension
  for (size_t tensor = 0; tensor < subject.tensorCount(); ++tensor) {
    for (size_t d = 0; const Dimension& dimension : declaredDimensions(subject, tensor)) {
      if (dimension.run && !dimension.axis.empty()) runs.emplace_back(tensor, d);
      ++d;
    }
  }
  if (runs.empty()) return;
  const auto prepare = [&] {
    reference::Prepared prepared = subject.evaluator.prepare(trial.arguments);
    trial.shapes = std::move(prepared.shapes);
    trial.runs = std::move(prepared.runs);
  };
  prepare();
  const std::vector<std::string>& lists = subject.signature.sizeLists;
  for (const auto& [tensor, d] : runs) {
    const Dimension& run = declaredDimensions(subject, tensor)[d];
    if (run.form != Dimension::Form::Name) continue;
    Sizes& sizes = trial.arguments.lists[std::ranges::find(lists, run.text) - lists.begin()];
    const size_t count = axesOf(subject, trial, run.axis).size();
    std::ranges::sort(sizes, std::greater<>());  // so that a long size stays
    while (sizes.size() < count) sizes.push_back(random.between(1, 4));
    sizes.resize(count);
  }
  prepare();
  std::set<std::string_view> drawn;
  for (const auto& [tensor, d] : runs) {
    const std::string& name = declaredDimensions(subject, tensor)[d].axis;
    const size_t count = sizesAt(trial, tensor, d).size();
    if (count == 0 || count != axesOf(subject, trial, name).size() || !drawn.insert(name).second) continue;
    Sizes axes(dimensionsOf(subject, trial, tensor).size());
    const auto rank = std::ssize(axes);
    std::iota(axes.begin(), axes.end(), 0);
    for (size_t i = 0; i < count; ++i) {
      std::swap(axes[i], axes[i + random.below(axes.size() - i)]);
      if (random.oneIn(2)) axes[i] -= rank;
    }
    axes.resize(count);
    setAxes(subject, trial, name, axes, rank);
  }
}

}  // namespace opc::testing
