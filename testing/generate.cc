#include "testing/generate.h"

#include <algorithm>

#include "testing/axes.h"
#include "testing/settings.h"
#include "testing/values.h"

namespace opc::testing {
namespace {

using Status = reference::Outcome::Status;

// Around the widths of vectors, and of unrolled loops, for elements of every size. Their number is prime, so that each
// meets each dimension.
constexpr int64_t kLengths[] = {67, 1,   17, 0,  271, 3, 32,  129, 8,   15, 64, 2,
                                33, 523, 5,  16, 63,  7, 100, 31,  256, 9,  48};
constexpr int kAttempts = 12;
constexpr int64_t kSmallElements = 1 << 13;
constexpr int64_t kSmallSteps = 1 << 19;

// What a trial is meant to be like.
struct Aim {
  int64_t length;     // of one dimension
  size_t dimension;   // which: a size or, after those, the batch
  int64_t batch = 0;  // if not 0, the batch is this long as well
  bool mayFail = false;
  bool large = false;
  bool plain = false;  // default attributes, ordinary values, no broadcasting and no strides
};

class Generator {
 public:
  Generator(const Subject& subject, Random& random) : subject_(subject), random_(random) {
    for (size_t i = 0; i < subject.inputCount(); ++i) {
      if (subject.buffer(i).batched && subject.buffer(i).present) batched_.push_back(i);
    }
  }

  size_t sizeCount() const { return subject_.signature.sizeNames.size() + subject_.signature.sizeLists.size(); }
  size_t dimensionCount() const { return std::max<size_t>(sizeCount() + (batched_.empty() ? 0 : 1), 1); }

  // If no attempt gives what is aimed at, one that fails will do.
  std::optional<Trial> generate(Aim aim) {
    std::optional<Trial> failing;
    for (int attempt = 0; attempt < (aim.large ? 3 : kAttempts); ++attempt) {
      std::optional<Trial> trial = attemptAt(aim, attempt);
      const Status status = trial ? trial->expected.status : Status::Undecided;
      if (status == Status::Succeeds || (aim.mayFail && status != Status::Undecided)) return trial;
      const bool tooLong = trial && status == Status::Undecided && attempt >= kAttempts / 4;
      if (status != Status::Undecided && !failing) failing = std::move(trial);
      if (aim.large || tooLong || attempt >= kAttempts / 2) aim.length = aim.length / 2 + 1;
    }
    return failing;
  }

 private:
  int64_t otherSize() {
    if (random_.oneIn(40)) return 0;
    return random_.oneIn(6) ? random_.between(8, 20) : random_.between(1, 5);
  }

  bool isLengthOfSetting(const std::string& size) const {
    for (size_t i = 0; i < subject_.inputCount(); ++i) {
      if (subject_.settingVectors[i] && subject_.declared(i).shape->dimensions[0].text == size) return true;
    }
    return false;
  }

  void drawSizes(const Aim& aim, reference::Arguments& arguments) {
    const auto other = [&] { return aim.large || aim.plain ? random_.between(2, 3) : otherSize(); };
    for (const std::string& name : subject_.signature.sizeNames) {
      arguments.sizes.push_back(isLengthOfSetting(name)                   ? random_.between(aim.plain ? 1 : 0, 3)
                                : arguments.sizes.size() == aim.dimension ? aim.length
                                                                          : other());
    }
    for (size_t i = arguments.sizes.size(); i < sizeCount(); ++i) {
      const std::optional<int64_t> length = subject_.lengthOfEach(arguments.lists.size());
      Sizes& list = arguments.lists.emplace_back(length ? *length : random_.between(i == aim.dimension ? 1 : 0, 3));
      std::ranges::generate(list, other);
      if (i == aim.dimension && !list.empty()) list[random_.below(list.size())] = aim.length;
    }
    if (batched_.empty()) return;
    Sizes& batch = arguments.batch;
    const size_t rank = aim.large || aim.plain ? 0 : random_.below(random_.oneIn(4) ? 4 : 3);
    while (batch.size() < rank) batch.push_back(batch.empty() ? otherSize() : random_.between(1, 3));
    if (aim.batch != 0) batch.push_back(aim.batch);
    if (aim.dimension != sizeCount()) return;
    if (!batch.empty()) batch.erase(batch.begin());
    batch.insert(random_.oneIn(4) ? batch.begin() : batch.end(), aim.length);
  }

  // Each input but one may lack leading dimensions of the batch, or have 1 for some.
  void drawBroadcasts(const Aim& aim, reference::Arguments& arguments) {
    const size_t whole = batched_.empty() ? 0 : random_.pick(batched_);
    for (size_t input : batched_) {
      const size_t first = input - subject_.itemOf(input);  // the tensors of a list have one batch
      Sizes& own = arguments.inputs[input].batch = first < input ? arguments.inputs[first].batch : arguments.batch;
      if (aim.plain || first < input || input == whole - subject_.itemOf(whole) || subject_.declared(input).ref ||
          !random_.oneIn(3))
        continue;
      own.erase(own.begin(), own.begin() + random_.between(0, std::ssize(own)));
      for (int64_t& size : own) size = random_.oneIn(2) ? 1 : size;
    }
  }

  // Makes the elements the same along one dimension, so that it can have a stride of zero.
  void repeatAlongOne(const Sizes& sizes, std::vector<constant::Bits>& elements) {
    Sizes strides = rowMajorStrides(sizes);
    strides[random_.below(strides.size())] = 0;
    const Sizes sources = offsetsOf(sizes, strides);
    for (size_t i = 0; i < elements.size(); ++i) elements[i] = elements[sources[i]];
  }

  void drawElements(Trial& trial, bool tame, bool plain, size_t firstInput = 0) {
    const Sizes& named = trial.arguments.sizes;
    const int64_t least = named.empty() ? 4 : *std::min_element(named.begin(), named.end());
    const auto drawFlavour = [&] { return static_cast<Flavour>(random_.below(tame ? kTameFlavours : kFlavours)); };
    const Flavour common = plain ? Flavour::Ordinary : drawFlavour();
    for (size_t i = firstInput; i < subject_.inputCount(); ++i) {
      if (!subject_.buffer(i).present || subject_.isScalar(i)) continue;
      const Kind kind = subject_.buffer(i).kind;
      const Sizes sizes = sizesOf(subject_, trial, i);
      if (subject_.isSetting(i)) {
        trial.arguments.inputs[i].elements.resize(reference::elementCount(sizes), reference::kPadding);
        continue;
      }
      const bool alike = plain || (!is(kind, kInteger) && random_.oneIn(2));
      const int64_t size = named.empty() || random_.oneIn(2) ? least : random_.pick(named);
      std::vector<constant::Bits>& elements = trial.arguments.inputs[i].elements;
      elements = drawValues(random_, kind, alike ? common : drawFlavour(), reference::elementCount(sizes), size);
      if (!plain && !sizes.empty() && random_.oneIn(10)) repeatAlongOne(sizes, elements);
    }
  }

  std::optional<Trial> attemptAt(const Aim& aim, int attempt) {
    Trial trial;
    trial.arguments.inputs.resize(subject_.inputCount());
    drawSizes(aim, trial.arguments);
    drawBroadcasts(aim, trial.arguments);
    drawSettings(subject_, random_, !aim.plain || attempt > 0, trial.arguments);
    drawAxes(subject_, random_, trial);
    const bool leaveInvalid = aim.mayFail && random_.oneIn(2);
    if (!leaveInvalid && !satisfyPreconditions(subject_, random_, trial.arguments)) return std::nullopt;
    if (!findShapes(subject_, trial, aim.large || attempt >= kAttempts / 2 ? kMostElements : kSmallElements))
      return std::nullopt;
    drawElements(trial, aim.large || attempt >= kAttempts / 4, aim.plain && attempt == 0);
    trial.layout = aim.plain || random_.oneIn(2) ? 0 : random_.bits();
    const int64_t steps = aim.large || attempt == kAttempts - 1 ? kMostSteps : kSmallSteps;
    evaluate(subject_, trial, steps);
    const Signature* forward = subject_.instance.forward.signature;
    if (forward != nullptr && !leaveInvalid && fitOpenSizes(subject_, *forward, trial.expected, trial)) {
      drawElements(trial, /*tame=*/true, aim.plain, forward->inputs.size());
      evaluate(subject_, trial, steps);
    }
    return trial;
  }

  const Subject& subject_;
  Random& random_;
  std::vector<size_t> batched_;  // inputs
};

}  // namespace

std::vector<Trial> generateTrials(const Subject& subject, Random& random, Effort effort) {
  constexpr int kPatience = 4;  // aims that give nothing at all, before it gives up
  Generator generator(subject, random);
  const size_t dimensions = generator.dimensionCount();
  std::vector<Aim> aims;
  const size_t count = (effort == Effort::Quick ? 1 : 2) * std::size(kLengths);
  aims.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    aims.push_back({.length = kLengths[i % std::size(kLengths)],
                    .dimension = i % dimensions,
                    .mayFail = i % 5 == 4,
                    .plain = i == 0});
  }
  if (effort == Effort::Large) {
    aims.push_back({.length = 40'003, .dimension = random.below(dimensions), .large = true, .plain = true});
    if (generator.sizeCount() > 0) {
      aims.push_back({.length = 259, .dimension = random.below(generator.sizeCount()), .batch = 131, .large = true});
    }
  }
  std::vector<Trial> trials;
  for (size_t i = 0; i < aims.size() && (i < kPatience || !trials.empty()); ++i) {
    if (std::optional<Trial> trial = generator.generate(aims[i])) trials.push_back(std::move(*trial));
  }
  return trials;
}

}  // namespace opc::testing
