#include "testing/shrink.h"

#include <algorithm>

#include "support/mapped.h"
#include "testing/compare.h"
#include "testing/generate.h"
#include "testing/values.h"

namespace opc::testing {
namespace {

// Lists the trials that are one step simpler than a given one, the boldest steps first.
class Simplifier {
 public:
  Simplifier(const Subject& subject, const Trial& trial) : subject_(subject), trial_(trial) {}

  std::vector<Trial> ofShapes() && {
    if (trial_.layout != 0) offer([](Trial& next) { next.layout = 0; });
    const reference::Arguments& arguments = trial_.arguments;
    if (!arguments.batch.empty() && arguments.batch[0] == 1) offer(dropFirstOfBatch);
    for (size_t d = 0; d < arguments.batch.size(); ++d) {
      shorten(arguments.batch[d], [d](Trial& next, int64_t size) { resizeBatch(next.arguments, d, size); });
    }
    for (size_t i = 0; i < arguments.sizes.size(); ++i) {
      shorten(arguments.sizes[i], [i](Trial& next, int64_t size) { next.arguments.sizes[i] = size; });
    }
    for (size_t i = 0; i < arguments.lists.size(); ++i) {
      for (size_t d = 0; d < arguments.lists[i].size(); ++d)
        shorten(arguments.lists[i][d], [i, d](Trial& next, int64_t size) { next.arguments.lists[i][d] = size; });
    }
    for (size_t i = 0; i < arguments.attributes.size(); ++i) {
      const std::optional<AttrValue>& usual = subject_.signature.attributes[i].defaultValue;
      const std::optional<AttrValue>& value = arguments.attributes[i];
      if (subject_.kernel.types[i] != Kind::Invalid || !usual || !value || sameValue(*usual, *value)) continue;
      offer([&](Trial& next) { next.arguments.attributes[i] = usual; });
    }
    return std::move(simpler_);
  }

  // Runs of elements become 0 or 1.
  std::vector<Trial> ofValues() && {
    constexpr size_t kMostRuns = 32;
    for (size_t runs = 1; runs <= kMostRuns; runs *= 2) {
      for (size_t input = 0; input < subject_.inputCount(); ++input) {
        const size_t count = trial_.arguments.inputs[input].elements.size();
        for (size_t run = 0; run < runs && runs < 2 * count; ++run)
          flatten(input, run * count / runs, (run + 1) * count / runs);
      }
    }
    return std::move(simpler_);
  }

 private:
  static void dropFirstOfBatch(Trial& trial) {
    Sizes& batch = trial.arguments.batch;
    for (reference::Array& input : trial.arguments.inputs) {
      if (input.batch.size() == batch.size()) input.batch.erase(input.batch.begin());
    }
    batch.erase(batch.begin());
  }

  static void resizeBatch(reference::Arguments& arguments, size_t dimension, int64_t size) {
    const size_t back = arguments.batch.size() - dimension;
    for (reference::Array& input : arguments.inputs) {
      if (input.batch.size() >= back && input.batch[input.batch.size() - back] != 1)
        input.batch[input.batch.size() - back] = size;
    }
    arguments.batch[dimension] = size;
  }

  template <class Resize>
  void shorten(int64_t size, Resize resize) {
    int64_t tried = 0;
    for (int64_t shorter : {int64_t{1}, size / 2, size - size / 4, size - 2, size - 1}) {
      if (shorter <= tried || shorter >= size) continue;
      for (bool keepEnd : {false, true}) offer([&](Trial& next) { resize(next, shorter); }, keepEnd);
      tried = shorter;
    }
  }

  void flatten(size_t input, size_t begin, size_t end) {
    const constant::Bits one = nearestValue(subject_.buffer(input).kind, 1);
    const std::span old = std::span(trial_.arguments.inputs[input].elements).subspan(begin, end - begin);
    for (constant::Bits plain : {constant::Bits{}, one}) {
      const auto noWorse = [&](constant::Bits bits) { return bits == constant::Bits{} || bits == plain; };
      if (std::all_of(old.begin(), old.end(), noWorse)) continue;
      offer([&](Trial& next) { std::fill_n(&next.arguments.inputs[input].elements[begin], old.size(), plain); });
    }
  }

  // Cuts an input down to its new sizes. False if it would have to grow.
  bool crop(Trial& next, size_t input, bool keepEnd) const {
    const Sizes before = sizesOf(subject_, trial_, input);
    Sizes after = sizesOf(subject_, next, input);
    after.insert(after.begin(), before.size() - after.size(), 1);
    const Sizes strides = rowMajorStrides(before);
    int64_t start = 0;
    for (size_t d = 0; d < after.size(); ++d) {
      if (after[d] > before[d]) return false;
      if (keepEnd) start += (before[d] - after[d]) * strides[d];
    }
    std::vector<constant::Bits>& elements = next.arguments.inputs[input].elements;
    elements = mapped<constant::Bits>(offsetsOf(after, strides, start), [&](int64_t at) { return elements[at]; });
    return true;
  }

  template <class Change>
  void offer(Change change, bool keepEnd = false) {
    Trial next{trial_.arguments, trial_.layout, {}, {}};
    change(next);
    if (!findShapes(subject_, next, kMostElements)) return;
    for (size_t input = 0; input < subject_.inputCount(); ++input) {
      if (subject_.buffer(input).present && !crop(next, input, keepEnd && !subject_.isSetting(input))) return;
    }
    simpler_.push_back(std::move(next));
  }

  const Subject& subject_;
  const Trial& trial_;
  std::vector<Trial> simpler_;
};

int64_t inputElements(const Trial& trial) {
  int64_t count = 0;
  for (const reference::Array& input : trial.arguments.inputs) count += std::ssize(input.elements);
  return count;
}

}  // namespace

Failure shrink(const Subject& subject, Failure failure, const toolchain::NativeModule& native,
               const toolchain::CallOptions& options) {
  constexpr size_t kGroup = 16;  // calls to a process
  constexpr int64_t kFewElements = 512;
  int64_t effort = 1 << 20;  // in elements, of which a process costs a few thousand
  const auto adopt = [&](std::vector<Trial> trials) {
    for (size_t first = 0; first < trials.size() && effort > 0; first += kGroup) {
      std::vector<Trial*> decided;
      std::vector<toolchain::NativeCall> calls;
      for (Trial& trial : std::span(trials).subspan(first, std::min(kGroup, trials.size() - first))) {
        effort -= inputElements(trial) + kFewElements;
        evaluate(subject, trial, kMostSteps);
        if (trial.expected.status == reference::Outcome::Status::Undecided) continue;
        decided.push_back(&trial);
        calls.push_back(callOf(subject, trial));
      }
      const std::vector<toolchain::NativeResult> results = native.call(calls, options);
      for (size_t i = 0; i < results.size(); ++i) {
        std::string difference = judge(subject, *decided[i], results[i]).difference;
        if (difference.empty()) continue;
        failure = {std::move(*decided[i]), std::move(difference)};
        return true;
      }
    }
    return false;
  };
  while (adopt(Simplifier(subject, failure.trial).ofShapes()) ||
         (inputElements(failure.trial) <= kFewElements && adopt(Simplifier(subject, failure.trial).ofValues()))) {
  }
  return failure;
}

}  // namespace opc::testing
