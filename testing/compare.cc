#include "testing/compare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "support/mapped.h"
#include "tensors/tensor.h"
#include "testing/axes.h"

namespace opc::testing {
namespace {

using tensors::NativeTensor;
using toolchain::NativeArgument;
using toolchain::NativeResult;
using Status = reference::Outcome::Status;

// Around and between elements, and in outputs before the call: a large number in every kind, so that reading it shows.
constexpr char kFiller = 0x6b;

bool isConstantAlong(const Sizes& sizes, size_t dimension, const std::vector<constant::Bits>& elements) {
  const int64_t stride = rowMajorStrides(sizes)[dimension];
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (i / stride % sizes[dimension] != 0 && elements[i] != elements[i - stride]) return false;
  }
  return true;
}

// Strides that are transposed, padded, stepped, reversed or, where `repeated` says so, zero.
void scatterStrides(NativeTensor& tensor, const std::vector<bool>& repeated, Random& random) {
  std::vector<size_t> nesting(tensor.shape.size());
  std::iota(nesting.rbegin(), nesting.rend(), 0);
  const bool keepRows = random.oneIn(2);
  for (size_t i = keepRows ? 1 : 0; i < nesting.size(); ++i)
    std::swap(nesting[i], nesting[i + random.below(nesting.size() - i)]);
  int64_t span = 1;
  for (size_t d : nesting) {
    const bool plain = keepRows && d == nesting[0];
    const int64_t step = span + (plain || random.oneIn(2) ? 0 : random.between(1, 2));
    const bool reversed = !plain && random.oneIn(4);
    tensor.strides[d] = repeated[d] ? 0 : reversed ? -step : step;
    if (repeated[d]) continue;
    span = step * std::max<int64_t>(tensor.shape[d], 1);
    if (reversed && tensor.shape[d] > 0) tensor.offset += step * (tensor.shape[d] - 1);
  }
  tensor.offset += random.between(0, 3);
}

// The offsets of a tensor's elements in the order of reference::Array.
Sizes offsetsInOrder(const NativeTensor& tensor, const std::vector<size_t>& order) {
  std::vector<size_t> inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  const Sizes strides = tensor.strides.empty() ? rowMajorStrides(tensor.shape) : tensor.strides;
  return offsetsOf(permuted(tensor.shape, inverse), permuted(strides, inverse), tensor.offset);
}

std::vector<size_t> orderOf(const Subject& subject, const Trial& trial, size_t tensor) {
  return callerOrder(subject, trial, tensor).value_or(std::vector<size_t>{});
}

NativeTensor layOut(const Subject& subject, const Trial& trial, size_t number) {
  const std::vector<constant::Bits> none;
  const std::vector<constant::Bits>& elements =
      number < subject.inputCount() ? trial.arguments.inputs[number].elements : none;
  const Sizes sizes = dimensionsOf(subject, trial, number);
  const std::vector<size_t> order = orderOf(subject, trial, number);
  NativeTensor tensor{.kind = subject.buffer(number).kind, .shape = permuted(sizes, order)};
  tensor.strides = rowMajorStrides(tensor.shape);
  if (Random random(trial.layout + number); trial.layout != 0 && !random.oneIn(4)) {
    const auto isRepeated = [&](size_t d) { return !subject.isWritten(number) && isConstantAlong(sizes, d, elements); };
    scatterStrides(tensor, mapped<bool>(order, isRepeated), random);
  }
  const Sizes offsets = offsetsInOrder(tensor, order);
  const int64_t end = offsets.empty() ? tensor.offset : *std::max_element(offsets.begin(), offsets.end()) + 1;
  NativeTensor packed{.kind = tensor.kind};
  for (constant::Bits bits : elements) tensors::appendBits(packed, bits);
  const size_t bytes = tensors::elementBytes(tensor.kind);
  tensor.storage.assign(end * bytes, kFiller);
  for (size_t i = 0; i < elements.size(); ++i)
    packed.storage.copy(&tensor.storage[offsets[i] * bytes], bytes, i * bytes);
  return tensor;
}

void judgeTensor(const Subject& subject, const Trial& trial, size_t number, const NativeTensor& tensor,
                 Verdict& verdict) {
  const Kind kind = subject.buffer(number).kind;
  const Sizes offsets = offsetsInOrder(tensor, orderOf(subject, trial, number));
  for (size_t i = 0; i < offsets.size() && verdict.difference.empty(); ++i) {
    const constant::Bits found = tensors::bitsAt(tensor, offsets[i]);
    const std::optional<reference::Estimate> expected =
        trial.expected.results.empty() ? std::nullopt : trial.expected.results[number][i];
    if (expected && reference::isInformative(*expected, kind)) ++verdict.compared;
    const constant::Bits old = expected ? constant::Bits{} : trial.arguments.inputs[number].elements[i];
    if (expected ? reference::admits(*expected, kind, found) : found == old) continue;
    verdict.difference =
        fmt::format("{} is {}, but should {} {}", nameElement(subject, trial, number, static_cast<int64_t>(i)),
                    reference::describe(reference::decode(kind, found), kind), expected ? "be" : "stay",
                    reference::describe(expected.value_or(reference::decode(kind, old)), kind));
  }
}

// The argument of a call or a result that has the tensor.
auto& argumentOf(const Subject& subject, auto& call, size_t tensor) {
  const size_t number = subject.unrolled ? subject.unrolled->origins[tensor].argument : tensor;
  const size_t inputs = subject.asDeclared().inputs.size();
  return number < inputs ? call.inputs.at(number) : call.outputs.at(number - inputs);
}

bool matches(std::string_view expected, std::string_view message) {
  constexpr size_t kCutOff = 400;  // a longer message may have lost its end
  size_t at = 0;
  for (const auto piece : std::views::split(expected, std::string_view("..."))) {
    at = message.find(std::string_view(piece.begin(), piece.end()), at);
    if (at == std::string_view::npos) return message.size() > kCutOff;
    at += piece.size();
  }
  return true;
}

// The messages of an op with lists are not compared, since it is evaluated without those.
std::string judgeFailure(const Subject& subject, const Trial& trial, const NativeResult& result) {
  const std::vector<reference::Message>& messages = trial.expected.messages;
  if (trial.expected.status == Status::Succeeds) return fmt::format("it fails, but should not: {}", result.message);
  const auto reported = [&](const reference::Message& message) { return matches(message, result.message); };
  if (messages.empty() || subject.unrolled || std::any_of(messages.begin(), messages.end(), reported)) return {};
  return fmt::format("it fails with `{}`, but should with `{}`", result.message, messages[0]);
}

}  // namespace

std::string nameElement(const Subject& subject, const Trial& trial, size_t tensor, int64_t position) {
  Sizes coordinates = dimensionsOf(subject, trial, tensor);
  for (size_t d = coordinates.size(); d-- > 0;) position /= std::exchange(coordinates[d], position % coordinates[d]);
  const std::string& name = subject.declared(tensor).name;
  if (coordinates.empty()) return name;
  return fmt::format("{}[{}]", name, fmt::join(permuted(coordinates, orderOf(subject, trial, tensor)), ", "));
}

toolchain::NativeCall callOf(const Subject& subject, const Trial& trial) {
  toolchain::NativeCall call{.op = subject.op, .attributes = trial.arguments.attributes};
  for (size_t i = 0; i < call.attributes.size(); ++i) {
    const Attribute& declared = subject.signature.attributes[i];
    std::optional<AttrValue>& value = call.attributes[i];
    const bool isDefault = value && declared.defaultValue && sameValue(*value, *declared.defaultValue);
    if (isDefault && declared.type.of != AttrClass::Type) value.reset();
  }
  const bool isRefused = trial.expected.status == Status::Refused;
  call.inputs.resize(subject.asDeclared().inputs.size());
  call.outputs.resize(isRefused ? 0 : subject.asDeclared().outputs.size());
  for (size_t i = 0; i < (isRefused ? subject.inputCount() : subject.tensorCount()); ++i) {
    if (subject.buffer(i).present) argumentOf(subject, call, i).push_back(layOut(subject, trial, i));
  }
  return call;
}

Verdict judge(const Subject& subject, const Trial& trial, const NativeResult& result) {
  const Status expected = trial.expected.status;
  if (result.status == NativeResult::Status::Crashed) return {result.message};
  Verdict verdict;
  if (result.status != NativeResult::Status::Ok) {
    verdict.difference = judgeFailure(subject, trial, result);
    if (expected != Status::Refused) return verdict;  // otherwise, no `ref` may have changed
  } else if (expected == Status::Refused || expected == Status::Faults) {
    const std::vector<reference::Message>& messages = trial.expected.messages;
    return {messages.empty() ? "it succeeds, but should fail"
                             : fmt::format("it succeeds, but should fail with `{}`", messages[0])};
  }
  for (size_t i = 0; i < (expected == Status::Refused ? subject.inputCount() : subject.tensorCount()); ++i) {
    if (!subject.isWritten(i) || !subject.buffer(i).present) continue;
    judgeTensor(subject, trial, i, argumentOf(subject, result, i).at(subject.itemOf(i)), verdict);
  }
  return verdict;
}

}  // namespace opc::testing
