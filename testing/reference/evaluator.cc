#include "testing/reference/evaluator.h"

#include <fmt/format.h>

#include "graph/batch.h"
#include "graph/domains.h"
#include "graph/updates.h"
#include "signature/gradient.h"
#include "support/mapped.h"
#include "testing/reference/operations.h"

namespace opc::testing::reference {
namespace {

using Status = Outcome::Status;

// The position in `own` of the element number `position` of the batch that it is broadcast to.
int64_t broadcastPosition(const Sizes& own, const Sizes& batch, int64_t position) {
  int64_t result = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= own.size(); ++back) {
    const int64_t size = batch[batch.size() - back];
    if (own[own.size() - back] != 1) result += position % size * stride;
    stride *= own[own.size() - back];
    position /= size;
  }
  return result;
}

AttrValue listOf(const Sizes& sizes) {
  return {mapped<AttrValue>(sizes, [](int64_t size) { return AttrValue{size}; })};
}

// Keeps what `other` has too, unless that is nothing.
void narrow(Range& range, const Range& other) {
  Range both{std::max(range.low, other.low, before), std::min(range.high, other.high, before), range.nan && other.nan};
  if (before(both.high, both.low)) both = {.nan = both.nan};
  if (both.hasNumbers() || both.nan) range = both;
}

}  // namespace

int64_t elementCount(const Sizes& sizes) {
  int64_t count = 1;
  for (int64_t size : sizes) count = size != 0 && count > INT64_MAX / size ? INT64_MAX : count * size;
  return count;
}

// Makes whole calls of one graph: its requirements, and then the updates and results of each batch element.
class Evaluator::Caller : Reader {
 public:
  Caller(const Graph& graph, const Signature& signature, Manner manner)
      : Reader(graph, signature, manner), op_(frames_.front()), inputs_(graph.inputs.size()) {}

  Prepared prepare(const Arguments& arguments) {
    arguments_ = &arguments;
    probing_ = true;
    refusal_ = Chance::No;
    start(INT64_MAX);
    shapes_.clear();
    for (size_t tensor = 0; tensor < inputs_ + graph_.outputs.size(); ++tensor) {
      Sizes& shape = shapes_.emplace_back();
      for (const TermId size : tensorOf(tensor).shape) {
        const Range value = size && !isPlaceholder(tensor) ? at(op_, size).estimate.real : Range::of(0);
        shape.push_back(value.isPoint() ? static_cast<int64_t>(value.low) : -1);
      }
    }
    Prepared prepared{.shapes = shapes_};
    for (size_t tensor = 0; tensor < shapes_.size(); ++tensor) {
      for (size_t d = 0; const TermId list : tensorOf(tensor).lists) {
        const std::optional<Sizes> sizes = list && !isPlaceholder(tensor) ? valuesOf(list) : std::nullopt;
        if (sizes) prepared.runs[{tensor, d}] = *sizes;
        ++d;
      }
    }
    prepared.accepted = prepared.valid = !manner_.checks || meetsRequirements(prepared);
    if (prepared.accepted && manner_.checks) {
      try {
        start(kProbeSteps);
        Risk faults = runOnce(1);
        faults.add(runElement());
        prepared.valid = faults.any() != Chance::Sure;
      } catch (const Undecided&) {
        probeFailed_ = true;
      }
      prepared.distance = prepared.valid ? 0 : std::ssize(messages_);
    }
    prepared.clues = clues_;
    return prepared;
  }

  // Of a scalar or a vector that the host computes; none if it has a fault.
  std::optional<Sizes> valuesOf(TermId id, const Arguments* arguments = nullptr) {
    constexpr int64_t kLongest = 1 << 12;
    if (arguments != nullptr) {
      arguments_ = arguments;
      probing_ = true;
      start(INT64_MAX);
    }
    const auto number = [&](TermId term, Axes axes) {
      const Reading value = byHost(term, axes);
      const bool sure = value.estimate.real.isPoint() && value.faults.any() == Chance::No;
      return sure ? std::optional(static_cast<int64_t>(value.estimate.real.low)) : std::nullopt;
    };
    const TermIds& shape = graph_.terms[id].shape;
    const std::optional<int64_t> length = shape.empty() ? 1 : number(shape[0], {});
    if (!length || *length < 0 || *length > kLongest) return std::nullopt;
    Sizes values;
    for (int64_t i = 0; i < *length; ++i) {
      const std::optional<int64_t> value = number(id, {&i, shape.size()});
      if (!value) return std::nullopt;
      values.push_back(*value);
    }
    return values;
  }

  Outcome run(const Arguments& arguments, int64_t steps) {
    if (!prepare(arguments).accepted) {
      if (refusal_ != Chance::Sure) throw Undecided{};
      return {Status::Refused, {messages_.begin(), messages_.end()}, {}};
    }
    // A kernel may run a loop that only data discards, and may look for faults before it sees that the batch is empty.
    if (longestLoop_ > static_cast<Number>(steps)) throw Undecided{};
    const int64_t count = elementCount(arguments.batch);
    Risk faults{count == 0 && probeFailed_ ? Chance::Maybe : Chance::No};
    if (count > 0) start(steps);
    steps_ = steps;
    probing_ = false;
    allocate();
    int64_t position = 0;
    faults.add(runOnce(count));
    if (count > 0) faults.add(repeat(Range::of(count), position, true, [&](bool) { return runElement(position); }));
    collect();
    std::map<uint32_t, int64_t> kept;
    if (faults.any() != Chance::Sure) kept = dropRows();
    constexpr Status kStatuses[] = {Status::Succeeds, Status::MayFault, Status::Faults};
    if (faults.any() == Chance::No || messages_.size() > kMostMessages) messages_.clear();
    return {kStatuses[static_cast<size_t>(faults.any())],
            {messages_.begin(), messages_.end()},
            std::move(results_),
            largestRounded_,
            std::move(kept)};
  }

 private:
  static constexpr int64_t kProbeSteps = 1 << 18;
  static constexpr int64_t kAfterBatch = INT64_MAX / 2;  // a time

  void start(int64_t steps) {
    ++epoch_;
    steps_ = steps;
    longestLoop_ = largestRounded_ = depth_ = 0;
    probeFailed_ = false;
    clues_.clear();
    messages_.clear();
  }

  const Graph::Tensor& tensorOf(size_t i) const { return i < inputs_ ? graph_.inputs[i] : graph_.outputs[i - inputs_]; }
  const Argument& declared(size_t i) const {
    return i < inputs_ ? signature_.inputs[i] : signature_.outputs[i - inputs_];
  }
  // The input that it is, or is the gradient of; or -1.
  int sourceOf(size_t i) const { return i < inputs_ ? static_cast<int>(i) : gradientSource(signature_, declared(i)); }
  bool isPlaceholder(size_t tensor) const { return sourceOf(tensor) >= 0 && !graph_.inputs[sourceOf(tensor)].present; }

  Sizes batchOf(size_t tensor) const {
    if (!isBatched(declared(tensor)) || isPlaceholder(tensor)) return {};
    return sourceOf(tensor) < 0 ? arguments_->batch : arguments_->inputs[sourceOf(tensor)].batch;
  }

  bool isSummed(size_t output) const {
    return sourceOf(output) >= 0 && (isPlaceholder(output) || hasBatch(graph_, signature_) ||
                                     graph_.terms[graph_.results[output - inputs_]].form == TermForm::Scatter);
  }

  // How many comparisons must change for the condition to be `wanted`. Far down, a tree counts as one.
  int64_t distance(TermId condition, bool wanted, int depth) {
    const Range truth = at(op_, condition).estimate.real;
    if (!(wanted ? truth.mayBeFalse() : truth.mayBeTrue())) return 0;
    const Term& term = graph_.terms[condition];
    if (term.form != TermForm::Apply || depth == 0) return 1;
    if (term.op == Operator::Not) return distance(term.operands[0], !wanted, depth - 1);
    if (term.op != Operator::LogicalAnd && term.op != Operator::LogicalOr) return 1;
    const int64_t left = distance(term.operands[0], wanted, depth - 1);
    const int64_t right = distance(term.operands[1], wanted, depth - 1);
    return (term.op == Operator::LogicalAnd) == wanted ? left + right : std::min(left, right);
  }

  // The message of a requirement goes on with the values of its names. This gives the first, if that is a size.
  std::string firstValue(TermId id) {
    while (graph_.terms[id].form == TermForm::Apply) id = graph_.terms[id].operands[0];
    if (graph_.terms[id].form != TermForm::Size) return {};
    return fmt::format(" ({} = {}", graph_.terms[id].name, shown(at(op_, id).estimate.real));
  }

  bool meetsRequirements(Prepared& prepared) {
    const auto isAtLeast = [&](TermId id, Number least, const std::function<Message(const Range&)>& message) {
      start(INT64_MAX);
      const Reading value = sizeAt(op_, id);
      const Range& x = value.estimate.real;
      const Range fails = Range::truth(x.high >= least, x.low < least || !x.isPoint());
      refusal_ = std::max(value.faults.any(), fault(fails, [&] { return message(x); }));
      prepared.passed += refusal_ == Chance::No ? 1 : 0;
      return refusal_ == Chance::No;
    };
    for (const Graph::Requirement& each : graph_.requirements) {
      if (isAtLeast(each.condition, 1, [&](auto&) { return each.message + firstValue(each.condition); })) continue;
      prepared.distance = distance(each.condition, true, 12);
      return false;
    }
    for (size_t tensor = 0; tensor < shapes_.size(); ++tensor) {
      const auto negative = [&](const Range& size) {
        return fmt::format("the size ... of {} is {}, which is negative", declared(tensor).name, shown(size));
      };
      for (const TermId size : tensorOf(tensor).shape) {
        if (size && !isAtLeast(size, 0, negative)) return false;
      }
    }
    return true;
  }

  void allocate() {
    written_.clear();
    addends_.clear();
    results_.assign(shapes_.size(), {});
    for (size_t tensor = 0; tensor < shapes_.size(); ++tensor) {
      if (tensor < inputs_ && !declared(tensor).ref) continue;
      const int64_t count = elementCount({elementCount(shapes_[tensor]), elementCount(batchOf(tensor))});
      spend(count);
      results_[tensor].resize(count);
    }
  }

  void enterElement(int64_t position) {
    ++epoch_;
    position_ = position;
    time_ = position * std::ssize(graph_.updates);
    starts_.assign(shapes_.size(), 0);
    for (size_t i = 0; i < shapes_.size() && !probing_; ++i)
      starts_[i] = broadcastPosition(batchOf(i), arguments_->batch, position) * elementCount(shapes_[i]);
    parts_.assign(inputs_, {});
  }

  // The reductions over the batch, and what is set once. The elements never write what those read or set.
  Risk runOnce(int64_t count) {
    if (!hasPhases_) return {};
    Risk faults = findTotals(count, [&](int64_t position) { enterElement(position); });
    ++epoch_;
    time_ = 0;
    starts_.assign(shapes_.size(), 0);
    parts_.assign(inputs_, {});
    for (size_t output = inputs_; output < shapes_.size(); ++output) {
      if (tensorOf(output).once && !isPlaceholder(output)) faults.add(set(output, graph_.results[output - inputs_]));
    }
    for (int64_t time = 0; const Graph::Update& each : graph_.updates) {
      if (each.once) faults.add(update(each, kAfterBatch + time++));
    }
    return faults;
  }

  Risk runElement(int64_t position = 0) {
    enterElement(position);
    for (const Graph::Update& each : graph_.updates) {
      if (each.once) continue;
      Sizes part;
      for (const TermId index : each.indices) part.push_back(static_cast<int64_t>(at(op_, index).estimate.real.low));
      parts_[each.input].push_back(part);
    }
    ++epoch_;  // an index may read what an earlier statement sets
    Risk faults;
    Sizes times(inputs_, time_);
    for (const Graph::Update& each : graph_.updates) {
      if (!each.once) faults.add(update(each, times[each.input]++));
    }
    for (size_t output = inputs_; output < shapes_.size(); ++output) {
      if (!isPlaceholder(output) && !tensorOf(output).once) faults.add(set(output, graph_.results[output - inputs_]));
    }
    return faults;
  }

  Risk update(const Graph::Update& update, int64_t time) {
    if (update.inPlace) {
      const Variable last = valueOf(op_, update.value, graph_.terms[update.value]);
      for (const int64_t offset : last.contents.changed())
        written_[{update.input, starts_[update.input] + offset, time}] = last.contents[offset];
      return last.faults;
    }
    Reading guard = update.guard ? at(op_, update.guard) : Reading{{Range::of(1)}};
    const Range holds = guard.truth();
    if (!holds.mayBeTrue()) return guard.faults;
    const Sizes rest(shapes_[update.input].begin() + std::ssize(update.indices), shapes_[update.input].end());
    Sizes place;
    const Visit setPart = [&](bool certain) {
      return sweep(rest, place, [&](bool real) {
        Reading value = at(op_, update.value, place);
        const int64_t offset = real && !probing_ ? offsetOf(update.input, place) : -1;
        if (offset < 0) return value.faults;
        if (!certain || !holds.isPoint()) value.estimate.include(stored(update.input, offset, INT64_MAX));
        written_[{update.input, offset, time}] = value.estimate;
        return value.faults;
      });
    };
    const TermIds& shape = graph_.inputs[update.input].shape;
    guard.faults.add(pick(op_, update.indices, shape, declared(update.input).name, place, setPart), holds.isPoint());
    return guard.faults;
  }

  Risk set(size_t output, TermId id) {
    const Term& term = graph_.terms[id];
    const Add add = [&](const Sizes& place, const Contribution& addend) {
      addends_[{output, offsetOf(output, place)}].push_back(addend);
    };
    if (term.form == TermForm::Scatter && !isBatched(declared(output))) {
      scatter(op_, term, add);
      return {};
    }
    const Kind kind = kindOf(tensorOf(output).kind);
    const bool summed = isSummed(output);
    Sizes place;
    return sweep(shapes_[output], place, [&](bool real) {
      const Reading value = at(op_, id, place);
      if (!real || probing_) return value.faults;
      if (!summed) {  // a derived gradient is still wide
        results_[output][offsetOf(output, place)] = convert(kind, kindOf(term.kind), value.estimate);
      } else {  // the shares are rounded only after they are added
        const bool narrows = term.form == TermForm::Convert && value.roundedTo == kind;
        add(place, {narrows ? Estimate{value.unrounded} : value.addend(kind), 0, true});
      }
      return value.faults;
    });
  }

  void collect() {
    for (const auto& [where, value] : written_) results_[std::get<0>(where)][std::get<1>(where)] = value;
    for (size_t output = inputs_; output < shapes_.size(); ++output) {
      const Kind kind = kindOf(tensorOf(output).kind);
      for (int64_t i = 0; i < std::ssize(results_[output]) && isSummed(output); ++i) {
        const Estimate sum = reduce(Reduction::Sum, wide(kind), addends_[{output, i}]);
        Range& result = results_[output][i].emplace(convert(kind, wide(kind), sum)).real;
        if (result.hasZero()) result.include({-0.0L, 0.0L});  // its sign depends on whether it was added to a zero
      }
    }
  }

  // Cuts each output with `?` to the rows that it keeps, and gives their numbers.
  std::map<uint32_t, int64_t> dropRows() {
    std::map<uint32_t, int64_t> counts;
    for (uint32_t i = 0; i < graph_.outputs.size(); ++i) {
      if (!graph_.outputs[i].kept) continue;
      const Range count = at(op_, graph_.outputs[i].kept).estimate.real;
      if (!count.isPoint()) throw Undecided{};
      Sizes shape = shapes_[inputs_ + i];
      counts[i] = shape[0] = static_cast<int64_t>(count.low);
      results_[inputs_ + i].resize(elementCount(shape));
    }
    return counts;
  }

  Frame& op_;
  const size_t inputs_;
  const bool hasPhases_ = hasPhases(graph_);
  Chance refusal_{};
  std::vector<std::vector<std::optional<Estimate>>> results_;
  std::map<std::pair<size_t, int64_t>, std::vector<Contribution>> addends_;  // by summed output and offset
};

Evaluator::Evaluator(const Graph& instance, const Signature& signature, bool inFloat64, lower::Rewritten lowered)
    : signature_(&signature),
      forward_(instance.forward.signature),
      lowered_(std::make_unique<Graph>(std::move(lowered.graph))),
      withResults_(std::move(lowered.signature)),
      hostSizes_(std::make_unique<lower::HostSizes>(std::move(lowered.host))) {
  const Signature* body = forward_ != nullptr ? forward_ : signature_;
  if (!body->sizeLists.empty()) body = (withLists_ = std::make_shared<Signature>(withSizeLists(*body))).get();
  if (forward_ != nullptr) dropUpdates(*(withoutUpdates_ = std::make_shared<Graph>(*instance.forward.graph)));
  written_ = std::make_shared<Caller>(forward_ != nullptr ? *withoutUpdates_ : instance, *body,
                                      Manner{.inFloat64 = inFloat64, .loose = lowered.hasStableForms});
  if (forward_ == nullptr && !lowered.hasStableForms) return;
  rewritten_ = std::make_shared<Caller>(*lowered_, withResults_ ? *withResults_ : signature,
                                        Manner{.inFloat64 = inFloat64, .checks = false});
  if (!hostSizes_->terms.empty())
    host_ = std::make_shared<Caller>(hostSizes_->graph, *body, Manner{.inFloat64 = inFloat64});
}

const Arguments& Evaluator::asWritten(const Arguments& arguments, Arguments& storage) const {
  if (arguments.lists.empty()) return arguments;  // NOLINT(bugprone-return-const-ref-from-parameter): saves a copy
  storage = arguments;
  for (const Sizes& list : arguments.lists) storage.attributes.emplace_back(listOf(list));
  return storage;
}

const Arguments& Evaluator::asRewritten(const Arguments& written, Arguments& storage) const {
  if (!host_) return written;  // NOLINT(bugprone-return-const-ref-from-parameter): likewise
  storage = written;
  storage.sizes.resize(signature_->sizeNames.size());
  for (size_t result = written.lists.size(); const TermId id : hostSizes_->terms) {
    const bool isList = !hostSizes_->graph.terms[id].shape.empty();
    const Sizes values = host_->valuesOf(id, &written).value_or(Sizes(isList ? 0 : 1, -1));
    if (hostSizes_->program.results[result++].isSize) {
      storage.sizes.push_back(values[0]);
    } else {
      storage.attributes.emplace_back(isList ? listOf(values) : AttrValue{values[0]});
    }
  }
  return storage;
}

Prepared Evaluator::prepare(const Arguments& arguments) const {
  Arguments first, second;
  const Arguments& written = asWritten(arguments, first);
  Prepared prepared = written_->prepare(written);
  if (forward_ == nullptr) return prepared;
  prepared.shapes = rewritten_->prepare(asRewritten(written, second)).shapes;
  const std::vector<size_t> models = modelsOf(*forward_, signature_->derivation);
  for (const auto& [place, sizes] : std::exchange(prepared.runs, {})) {
    for (size_t tensor = 0; tensor < models.size(); ++tensor) {
      if (models[tensor] == place.first) prepared.runs[{tensor, place.second}] = sizes;
    }
  }
  return prepared;
}

void Evaluator::checkOpenSizes(const Arguments& arguments, Outcome& outcome) const {
  for (const auto [output, count] : outcome.kept) {
    const int size = sizeOfOpenOutput(*forward_, *signature_, output);
    if (size < 0 || arguments.sizes[size] == count) continue;
    outcome.status = Status::Faults;
    outcome.messages.push_back(fmt::format("d_{0} has {1} rows, but {0} has {2}", forward_->outputs[output].name,
                                           arguments.sizes[size], count));
  }
  if (outcome.status == Status::Faults && std::ranges::any_of(forward_->outputs, isOpen) && outcome.kept.empty())
    outcome.messages.clear();  // the kernel may find a wrong number of rows first
}

Outcome Evaluator::run(const Arguments& arguments, int64_t steps) const {
  try {
    Arguments first, second;
    const Arguments& written = asWritten(arguments, first);
    Outcome outcome = written_->run(written, steps);
    if (forward_ != nullptr) checkOpenSizes(arguments, outcome);
    if (!rewritten_ || outcome.status == Status::Refused) return outcome;
    Outcome rewritten = rewritten_->run(asRewritten(written, second), steps);
    auto& results = rewritten.results;
    if (forward_ != nullptr && !endsInReverse(signature_->derivation)) outcome.kept = rewritten.kept;
    for (size_t tensor = 0; tensor < results.size() && forward_ == nullptr; ++tensor) {
      for (size_t i = 0; i < results[tensor].size(); ++i) {
        std::optional<Estimate>& written = outcome.results[tensor][i];
        const std::optional<Estimate>& stable = results[tensor][i];
        if (!written || !stable) continue;
        narrow(written->real, stable->real);
        narrow(written->imag, stable->imag);
      }
    }
    if (forward_ != nullptr) outcome.results = std::move(results);
    return outcome;
  } catch (const Undecided&) {
    return {Status::Undecided, {}, {}};
  }
}

}  // namespace opc::testing::reference
