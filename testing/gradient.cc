#include "testing/gradient.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "lower/inline.h"
#include "lower/lower.h"
#include "signature/gradient.h"
#include "support/mapped.h"
#include "testing/compare.h"
#include "testing/generate.h"
#include "testing/values.h"

namespace opc::testing {
namespace {

using reference::Number;
using Status = reference::Outcome::Status;

// It leaves room for the float32 constants of a gradient that a user wrote.
constexpr Number kTolerance = 1e-5;
constexpr Number kStep = 0x1p-20;
constexpr Number kStepInFloat32 = 0x1p-10;

constant::Bits bitsOf(Number value) { return {reference::encode(Kind::Float64, value)}; }
Number numberOf(constant::Bits bits) { return reference::numberOf(Kind::Float64, bits.real); }

// The fewest bits of a float that is bitcast, or else 64.
int coarsestBitcast(const Graph& instance, const Signature& signature) {
  const Graph inlined = lower::rewriteGraph(instance, signature).graph;
  int bits = 64;
  for (const Term& term : inlined.terms) {
    const Kind from = term.form == TermForm::Bitcast ? inlined.terms[term.operands[0]].kind : Kind::Float64;
    if (is(from, kFloat)) bits = std::min(bits, info(from).bits);
  }
  return bits;
}

// Then the gradient is meant to differ from the true one.
bool stopsGradient(const Graph& instance, const Signature& signature) {
  if (instance.forward.graph != nullptr) return stopsGradient(*instance.forward.graph, *instance.forward.signature);
  const Graph inlined = lower::inlineCalls(instance, signature);
  return std::any_of(inlined.terms.begin(), inlined.terms.end(), [](const Term& term) {
    return term.form == TermForm::Apply && term.op == Operator::StopGradient;
  });
}

// A number, give or take.
struct Measure {
  Number value = 0;
  Number doubt = 0;
  bool partial = false;  // an infinite output was left out

  void add(Number weight, const reference::Range& range) {
    value += weight * (range.low + range.high) / 2;
    doubt += std::abs(weight) * (range.high - range.low) / 2;
    doubt += std::abs(value) * std::numeric_limits<Number>::epsilon();  // a huge term swallows the small ones
    if (range.nan) value = std::numeric_limits<Number>::quiet_NaN();
  }
};

// The loss is a weighted sum of the forward op's outputs. A gradient takes the weights as inputs, and gives all its
// slopes. Forward mode takes one direction; the weights then follow its inputs, where no evaluator looks.
class Comparison {
 public:
  Comparison(const Subject& gradient, const Signature& signature, reference::Evaluator forward, Number step,
             Random& random)
      : subject_(gradient),
        signature_(signature),
        isReverse_(!gradient.signature.outputs[0].gradientOf.empty()),
        firstWeight_(isReverse_ ? signature.inputs.size() : gradient.inputCount()),
        random_(random),
        step_(step),
        forward_(std::move(forward)),
        gradient_(gradient.makeEvaluator(/*inFloat64=*/true)) {}

  // False if the forward op fails or gives NaN with every sort of value.
  bool tryTrial(Trial trial, SlopeVerdict& verdict) {
    constexpr std::pair<double, double> kRanges[] = {{-2, 2}, {0.25, 2}, {0.125, 0.875}, {1.25, 3}};
    fitBatch(trial.arguments);
    for (const auto& [low, high] : kRanges) {
      redraw(trial, low, high);
      if (std::ranges::any_of(signature_.outputs, isOpen) &&
          fitOpenSizes(subject_, signature_, forward_.run(trial.arguments, kMostSteps), trial)) {
        redraw(trial, low, high, signature_.inputs.size());
      }
      if (!isReverse_) drawWeights(trial.arguments);
      if (!loss(trial.arguments)) continue;
      ignoreMasked(trial.arguments);
      if (!(isReverse_ ? compareGradients(trial, verdict) : compareTangents(trial, verdict))) continue;
      trial.arguments.inputs.resize(subject_.inputCount());
      if (!verdict.difference.empty()) verdict.trial = asDeclared(std::move(trial));
      return true;
    }
    return false;
  }

 private:
  using Results = std::vector<std::optional<reference::Estimate>>;
  enum class Agreement : uint8_t { Yes, No, Unknown };

  // The inputs whose tangents follow those of the forward op.
  std::vector<uint32_t> varied() const {
    const Signature& origin = *subject_.instance.forward.signature;
    return differentiable(origin, origin.inputs);
  }

  // The gradients of the outputs get the forward op's own batch, and a tangent that of its input.
  void fitBatch(reference::Arguments& arguments) const {
    Sizes& batch = arguments.batch = {};
    for (size_t i = 0; i < signature_.inputs.size(); ++i) {
      const Sizes& own = arguments.inputs[i].batch;
      if (own.size() > batch.size()) batch.insert(batch.begin(), own.size() - batch.size(), 1);
      std::transform(own.rbegin(), own.rend(), batch.rbegin(), batch.rbegin(),
                     [](int64_t a, int64_t b) { return a == 1 ? b : a; });
    }
    for (size_t i = signature_.inputs.size(); i < subject_.inputCount(); ++i) {
      if (!subject_.buffer(i).batched) continue;
      arguments.inputs[i].batch = isReverse_ ? batch : arguments.inputs[varied()[i - signature_.inputs.size()]].batch;
    }
  }

  void drawWeights(reference::Arguments& arguments) {
    arguments.inputs.resize(firstWeight_);
    const reference::Outcome outcome = forward_.run(arguments, kMostSteps);
    for (const uint32_t output : differentiable(signature_, signature_.outputs)) {
      std::vector<constant::Bits>& weights = arguments.inputs.emplace_back().elements;
      weights.resize(outcome.status == Status::Succeeds ? outcome.results[signature_.inputs.size() + output].size()
                                                        : 0);
      for (constant::Bits& bits : weights) bits = bitsOf(random_.uniform(-2, 2));
    }
  }

  // On a grid, so that a step is exact in float32 too.
  void redraw(Trial& trial, double low, double high, size_t firstInput = 0) {
    for (size_t i = firstInput; i < subject_.inputCount(); ++i) {
      if (!subject_.buffer(i).present || !is(subject_.buffer(i).kind, kFloat)) continue;
      std::vector<constant::Bits>& elements = trial.arguments.inputs[i].elements;
      elements.resize(reference::elementCount(sizesOf(subject_, trial, i)));
      for (constant::Bits& bits : elements) bits = bitsOf(std::round(random_.uniform(low, high) * 0x1p20) * 0x1p-20);
    }
  }

  Trial asDeclared(Trial trial) const {
    for (size_t i = 0; i < subject_.inputCount(); ++i) {
      const Kind kind = subject_.buffer(i).kind;
      if (!is(kind, kFloat)) continue;
      for (constant::Bits& bits : trial.arguments.inputs[i].elements) bits = nearestValue(kind, numberOf(bits));
    }
    trial.layout = 0;
    return trial;
  }

  reference::Arguments nudged(reference::Arguments arguments) {
    for (size_t i = 0; i < signature_.inputs.size(); ++i) {
      if (!is(subject_.buffer(i).kind, kFloat)) continue;
      for (constant::Bits& bits : arguments.inputs[i].elements)
        bits = bitsOf(numberOf(bits) + random_.uniform(-1, 1) * step_);
    }
    return arguments;
  }

  // An output that is huge and does not move, as under a mask of T.min or -inf, has no slope that a difference could
  // show, and would swallow those of the others. So its gradient becomes zero. The arguments must have a loss.
  void ignoreMasked(reference::Arguments& arguments) {
    constexpr Number kHuge = 0x1p24;
    const reference::Outcome here = forward_.run(arguments, kMostSteps);
    std::optional<reference::Outcome> nearby;
    size_t given = firstWeight_;
    for (const uint32_t output : differentiable(signature_, signature_.outputs)) {
      const size_t tensor = signature_.inputs.size() + output;
      std::vector<constant::Bits>& weights = arguments.inputs[given++].elements;
      for (size_t i = 0; i < weights.size(); ++i) {
        const reference::Range range = here.results[tensor][i].value_or(reference::Estimate{}).real;
        if (range.magnitude() < kHuge) continue;
        if (!nearby) nearby = forward_.run(nudged(arguments), kMostSteps);
        if (nearby->status != Status::Succeeds || nearby->results[tensor].size() != weights.size()) return;
        if (range.contains(nearby->results[tensor][i].value_or(reference::Estimate{}).real)) weights[i] = bitsOf(0);
      }
    }
  }

  // The sum of the outputs, each times its gradient. An infinity, such as that of a mask, does not count.
  std::optional<Measure> loss(const reference::Arguments& arguments) const {
    const reference::Outcome outcome = forward_.run(arguments, kMostSteps);
    if (outcome.status != Status::Succeeds) return std::nullopt;
    Measure sum;
    size_t given = firstWeight_;
    for (const uint32_t output : differentiable(signature_, signature_.outputs)) {
      const Results& results = outcome.results[signature_.inputs.size() + output];
      const std::vector<constant::Bits>& weights = arguments.inputs[given++].elements;
      if (weights.size() != results.size()) return std::nullopt;
      for (size_t i = 0; i < results.size(); ++i) {
        const reference::Range range = results[i].value_or(reference::Estimate{}).real;
        const bool infinite = range.isPoint() && !range.isFinite();
        if (!infinite) sum.add(numberOf(weights[i]), range);
        sum.partial = sum.partial || infinite;
      }
    }
    return std::isfinite(sum.value + sum.doubt) ? std::optional(sum) : std::nullopt;
  }

  // A kink or a jump nearby shows in the doubt: the differences over a step and over half of one then disagree.
  std::optional<Measure> slope(reference::Arguments arguments, size_t input, const std::vector<int>& direction,
                               Number step) const {
    const std::vector<constant::Bits> start = arguments.inputs[input].elements;
    std::array<Number, 5> f{};
    Number noise = 0;
    bool partial = false;
    for (size_t k = 0; k < f.size(); ++k) {
      const Number distance = (static_cast<Number>(k) - 2) * step / 2;
      for (size_t i = 0; i < start.size(); ++i) {
        arguments.inputs[input].elements[i] = bitsOf(numberOf(start[i]) + direction[i] * distance);
      }
      const std::optional<Measure> here = loss(arguments);
      if (!here) return std::nullopt;
      f.at(k) = here->value;
      noise = std::max(noise, here->doubt);
      partial = partial || here->partial;
    }
    const Number near = (f[3] - f[1]) / step;
    const Number far = (f[4] - f[0]) / (2 * step);
    const Number bend = (f[4] - 2 * f[2] + f[0]) - 4 * (f[3] - 2 * f[2] + f[1]);
    return Measure{near, 4 * std::abs(far - near) + (4 * std::abs(bend) + 2 * noise) / step, partial};
  }

  static Measure claimOf(const Results& results, const std::vector<int>& direction) {
    Measure claimed;
    for (size_t i = 0; i < results.size(); ++i) {
      if (direction[i] != 0) claimed.add(direction[i], results[i].value_or(reference::Estimate{}).real);
    }
    return claimed;
  }

  static Agreement agreement(const Results& results, const std::vector<int>& direction, const Measure& found) {
    constexpr Number kMostDoubt = 1e-3;
    constexpr Number kSteepest = 0x1p512;  // beyond it, a product on the way to a slope can overflow
    const Measure claimed = claimOf(results, direction);
    Number scale = 0;
    for (size_t i = 0; i < results.size(); ++i) {
      const reference::Range range = results[i].value_or(reference::Estimate{}).real;
      if (range.isFinite()) scale = std::max(scale, range.magnitude());
      if (direction[i] == 0) continue;
      if (range.hasNumbers() && !range.isPoint() && !range.isFinite()) return Agreement::Unknown;
    }
    // The slope of an infinite output may be infinite too, and no weight of zero then takes it out.
    const bool mayOverflow = found.partial || std::abs(found.value) > kSteepest;
    if (mayOverflow && !std::isfinite(claimed.value)) return Agreement::Unknown;
    scale += std::abs(found.value);
    const Number doubt = found.doubt + (std::isfinite(claimed.doubt) ? claimed.doubt : 0);
    if (doubt > kMostDoubt * (scale + kMostDoubt)) return Agreement::Unknown;
    return std::abs(claimed.value - found.value) <= doubt + kTolerance * scale ? Agreement::Yes : Agreement::No;
  }

  // A fine staircase, such as round(1 / x) near 0, looks like a slope, but not like the same one over a shorter step.
  // The stairs of a huge number are finer than any step. The claim is the sum of `results`, each with its sign.
  std::pair<Agreement, Number> judgeSlope(const Trial& trial, size_t input, const std::vector<int>& direction,
                                          const Results& results, const std::vector<int>& signs) const {
    const std::optional<Measure> found = slope(trial.arguments, input, direction, step_);
    if (!found) return {Agreement::Unknown, 0};
    const Agreement verdict = agreement(results, signs, *found);
    if (verdict != Agreement::No) return {verdict, found->value};
    if (forward_.run(trial.arguments, kMostSteps).largestRounded * step_ > 0x1p8) return {Agreement::Unknown, 0};
    if (step_ != kStep) return {verdict, found->value};
    const Number closer = slope(trial.arguments, input, direction, 0x1p-12 * kStep).value_or(*found).value;
    const bool stairs = std::abs(closer - found->value) > std::abs(claimOf(results, signs).value - found->value) / 2;
    return {stairs ? Agreement::Unknown : Agreement::No, found->value};
  }

  // One random direction tests all the elements. Only if that says no, or nothing, are they taken one by one.
  void compareOutput(const Trial& trial, size_t output, const Results& results, SlopeVerdict& verdict) {
    constexpr size_t kMostSingles = 256;
    const auto input = static_cast<size_t>(gradientSource(subject_.signature, subject_.declared(output)));
    if (!subject_.buffer(input).present || results.empty()) return;
    std::vector<int> direction(results.size());
    for (int& sign : direction) sign = random_.oneIn(2) ? 1 : -1;
    const Agreement whole = judgeSlope(trial, input, direction, results, direction).first;
    if (whole == Agreement::Yes) verdict.compared += std::ssize(results);
    const size_t singles = whole == Agreement::No ? kMostSingles : whole == Agreement::Unknown ? 4 : 0;
    for (size_t i = 0; i < std::min(results.size(), singles); ++i) {
      std::ranges::fill(direction, 0);
      direction[i] = 1;
      const auto [single, found] = judgeSlope(trial, input, direction, results, direction);
      if (single == Agreement::Yes) ++verdict.compared;
      if (single != Agreement::No) continue;
      const Measure claimed = claimOf(results, direction);
      verdict.difference = fmt::format("{} is {:.6g}, but finite differences give {:.6g}",
                                       nameElement(subject_, trial, output, static_cast<int64_t>(i)),
                                       static_cast<double>(claimed.value), static_cast<double>(found));
      return;
    }
    if (whole == Agreement::No && results.size() > singles) {
      verdict.difference = fmt::format("{} disagrees with finite differences", subject_.declared(output).name);
    }
  }

  // These two return false if the derivative's op fails.
  bool compareGradients(const Trial& trial, SlopeVerdict& verdict) {
    const reference::Outcome outcome = gradient_.run(trial.arguments, kMostSteps);
    if (outcome.status != Status::Succeeds) return false;
    for (size_t i = subject_.inputCount(); i < subject_.tensorCount() && verdict.difference.empty(); ++i)
      compareOutput(trial, i, outcome.results[i], verdict);
    return true;
  }

  // Each input in turn moves in a random direction, and the others have a tangent of zero.
  bool compareTangents(Trial& trial, SlopeVerdict& verdict) {
    std::vector<reference::Array>& inputs = trial.arguments.inputs;
    for (size_t tangent = signature_.inputs.size(); const uint32_t input : varied()) {
      for (size_t i = signature_.inputs.size(); i < firstWeight_; ++i) std::ranges::fill(inputs[i].elements, bitsOf(0));
      std::vector<int> direction;
      for (constant::Bits& bits : inputs[tangent++].elements)
        bits = bitsOf(direction.emplace_back(random_.oneIn(2) ? 1 : -1));
      if (direction.empty()) continue;
      const reference::Outcome outcome = gradient_.run(trial.arguments, kMostSteps);
      if (outcome.status != Status::Succeeds) return false;
      const Results terms = weighted(outcome, inputs);
      const std::vector<int> signs(terms.size(), 1);
      const auto [agrees, found] = judgeSlope(trial, input, direction, terms, signs);
      if (agrees == Agreement::Yes) verdict.compared += std::ssize(direction);
      if (agrees != Agreement::No) continue;
      verdict.difference =
          fmt::format("along {}, a weighted sum of its results is {:.6g}, but finite differences give {:.6g}",
                      subject_.declared(tangent - 1).name, static_cast<double>(claimOf(terms, signs).value),
                      static_cast<double>(found));
      break;
    }
    return true;
  }

  // The elements of all outputs, each times its weight.
  Results weighted(const reference::Outcome& outcome, const std::vector<reference::Array>& inputs) const {
    Results terms;
    for (size_t tensor = firstWeight_; tensor < subject_.tensorCount(); ++tensor) {
      for (size_t i = 0; i < outcome.results[tensor].size(); ++i) {
        const Number weight = numberOf(inputs[tensor].elements.at(i));
        if (weight == 0) continue;
        reference::Range& range = terms.emplace_back(outcome.results[tensor][i].value_or(reference::Estimate{}))->real;
        range.low *= weight;
        range.high *= weight;
        if (weight < 0) std::swap(range.low, range.high);
      }
    }
    return terms;
  }

  const Subject& subject_;
  const Signature& signature_;  // of the forward op
  bool isReverse_;
  size_t firstWeight_;  // among the inputs
  Random& random_;
  Number step_;
  reference::Evaluator forward_;
  reference::Evaluator gradient_;
};

// Those that succeed and have no empty tensor: the small ones in their own order, then the rest by size.
std::vector<const Trial*> candidates(const Subject& subject, const std::vector<Trial>& trials) {
  constexpr int64_t kSmall = 256;
  std::vector<std::pair<int64_t, const Trial*>> sized;
  for (const Trial& trial : trials) {
    int64_t most = kSmall;
    bool usable = trial.expected.status == Status::Succeeds;
    for (size_t i = 0; usable && i < subject.inputCount(); ++i) {
      const int64_t count = std::ssize(trial.arguments.inputs[i].elements);
      usable = count > 0 || !subject.buffer(i).present;
      most = std::max(most, count);
    }
    if (usable) sized.emplace_back(most, &trial);
  }
  std::ranges::sort(sized);
  return mapped<const Trial*>(sized, [](const auto& entry) { return entry.second; });
}

}  // namespace

SlopeVerdict compareSlopes(const Subject& gradient, const check::Op& forward, const std::vector<Trial>& trials,
                           Random& random) {
  constexpr int kTrials = 6;
  const auto isPresent = [&](size_t input) {
    const std::vector<Argument>& inputs = gradient.signature.inputs;
    const Argument& declared = gradient.asDeclared().inputs[input];
    return !declared.optional ||
           gradient.buffer(std::ranges::find(inputs, declared.name, &Argument::name) - inputs.begin()).present;
  };
  const auto instance = std::ranges::find_if(forward.instances, [&](const Graph* each) {
    for (size_t i = 0; i < each->inputs.size(); ++i) {
      if (each->inputs[i].present != isPresent(i)) return false;
    }
    return each->types == gradient.kernel.types;
  });
  SlopeVerdict verdict;
  const int bits = instance == forward.instances.end() ? 0 : coarsestBitcast(**instance, forward.signature);
  verdict.isExempt = bits > 0 && stopsGradient(**instance, forward.signature);
  if (bits < 32 || verdict.isExempt) return verdict;
  const auto unrolled = gradient.unrolled ? unroll(forward.signature, **instance, gradient.unrolled->lengths) : nullptr;
  const Signature& signature = unrolled ? unrolled->signature : forward.signature;
  Comparison comparison(gradient, signature,
                        {unrolled ? unrolled->graph : **instance, signature, /*inFloat64=*/true,
                         unrolled ? unrolled->rewritten : lower::rewriteGraph(**instance, signature)},
                        bits < 64 ? kStepInFloat32 : kStep, random);
  int done = 0;
  for (const Trial* trial : candidates(gradient, trials)) {
    done += comparison.tryTrial(*trial, verdict) ? 1 : 0;
    if (!verdict.difference.empty() || (done >= kTrials && verdict.compared > 0)) break;
  }
  return verdict;
}

}  // namespace opc::testing
