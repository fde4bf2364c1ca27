#include "ir/reference/evaluator.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <stdexcept>

#include "ir/integer.h"
#include "ir/reference/floats.h"
#include "ir/reference/operations.h"
#include "ir/reference/reductions.h"
#include "ir/walk.h"
#include "signature/gradient.h"

namespace opc::ir::reference {
namespace {

using Role = Buffer::Role;
using Status = Outcome::Status;

struct Undecided {};

Estimate estimateOf(Number value) { return {Range::of(value)}; }

Estimate estimateOf(const AttrValue& attribute, Kind kind) {
  if (const auto* truth = std::get_if<bool>(&attribute.value)) return estimateOf(*truth ? 1 : 0);
  if (const auto* integer = std::get_if<int64_t>(&attribute.value)) return decode(kind, {bitsOf(kind, *integer)});
  if (const auto* real = std::get_if<double>(&attribute.value)) return estimateOf(*real);
  const auto number = std::get<std::complex<double>>(attribute.value);
  return {Range::of(number.real()), Range::of(number.imag())};
}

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

}  // namespace

int64_t elementCount(const Sizes& sizes) {
  int64_t count = 1;
  for (int64_t size : sizes) count = size != 0 && count > INT64_MAX / size ? INT64_MAX : count * size;
  return count;
}

class Evaluator::Run {
 public:
  Run(const Evaluator& evaluator, const Arguments& arguments, int64_t steps)
      : kernel_(evaluator.kernel_),
        signature_(evaluator.signature_),
        schedule_(evaluator.schedule_),
        arguments_(arguments),
        steps_(steps),
        values_(kernel_.nodes.size()),
        starts_(kernel_.buffers.size()) {
    outcome_.results.resize(kernel_.buffers.size());
  }

  Prepared prepare() {
    compute(schedule_.uniform);
    Prepared prepared{.valid = true};
    for (const Buffer& buffer : kernel_.buffers) {
      Sizes& shape = prepared.shapes.emplace_back();
      for (NodeId size : buffer.shape) {
        const bool known = !size || valueOf(size).isPoint();
        shape.push_back(!known ? -1 : size ? static_cast<int64_t>(valueOf(size).low) : 0);
        prepared.valid = prepared.valid && known;
      }
    }
    for (const Check& check : kernel_.preconditions) {
      if (valueOf(check.failed).mayBeTrue()) {
        explain(check.failed, prepared);
        break;
      }
      ++prepared.passed;
    }
    return prepared;
  }

  Outcome run() && {
    Prepared prepared = prepare();
    if (!prepared.valid) {
      const bool refused = prepared.passed < kernel_.preconditions.size() &&
                           !valueOf(kernel_.preconditions[prepared.passed].failed).mayBeFalse();
      if (!refused) throw Undecided{};
      return {Status::Refused, {messageOf(kernel_.preconditions[prepared.passed])}, {}};
    }
    shapes_ = std::move(prepared.shapes);
    allocate();
    repeat(elementCount(arguments_.batch), [&](int64_t position) { runElement(position); });
    if (outcome_.messages.size() > kMostMessages) outcome_.messages.clear();
    addUpSums();
    for (BufferId id{0}; id.index < kernel_.buffers.size(); ++id.index) {
      auto& results = outcome_.results[id.index];
      if (kernel_.buffers[id].role == Role::Temporary) results.clear();
      const bool unset = std::any_of(results.begin(), results.end(), [](auto& result) { return !result; });
      if (unset && kernel_.buffers[id].role == Role::Output) broken("leaves unset a part of", id);
    }
    return std::move(outcome_);
  }

 private:
  static constexpr size_t kMostMessages = 256;

  [[noreturn]] void broken(std::string_view what, BufferId buffer) const {
    throw std::logic_error(fmt::format("the IR of {} {} {}", signature_.name, what, kernel_.buffers[buffer].name));
  }

  void spend(int64_t steps) {
    if (steps > steps_) throw Undecided{};
    steps_ -= steps;
  }

  // It gives up as soon as the rest would take too many steps at the pace so far, not only when they have run out.
  template <class Body>
  void repeat(int64_t count, const Body& body) {
    spend(count);
    const int64_t atStart = steps_;
    for (int64_t done = 0; done < count; ++done) {
      const bool looksAhead = done >= 4 && std::has_single_bit(static_cast<uint64_t>(done));
      if (looksAhead && (atStart - steps_) / done > steps_ / (count - done)) throw Undecided{};
      body(done);
    }
  }

  const Range& valueOf(NodeId id) const { return values_[id.index].real; }

  int64_t sizeOf(NodeId id) const {
    if (!valueOf(id).isPoint()) throw Undecided{};
    if (valueOf(id).low < 0) throw std::logic_error(fmt::format("the IR of {} has a negative size", signature_.name));
    return static_cast<int64_t>(valueOf(id).low);
  }

  // How many comparisons must change for the condition to be `wanted`. Far down, a tree counts as one.
  int64_t distance(NodeId condition, bool wanted, int depth) const {
    if (!(wanted ? valueOf(condition).mayBeFalse() : valueOf(condition).mayBeTrue())) return 0;
    const Node& node = kernel_.nodes[condition];
    if (node.form != Form::Apply || depth == 0) return 1;
    if (node.op == Operator::Not) return distance(node.operands[0], !wanted, depth - 1);
    if (node.op != Operator::LogicalAnd && node.op != Operator::LogicalOr) return 1;
    const int64_t left = distance(node.operands[0], wanted, depth - 1);
    const int64_t right = distance(node.operands[1], wanted, depth - 1);
    return (node.op == Operator::LogicalAnd) == wanted ? left + right : std::min(left, right);
  }

  void explain(NodeId failed, Prepared& prepared) const {
    prepared.valid = false;
    prepared.distance = distance(failed, false, 12);
    Reach(kernel_).from(failed, [&](NodeId id) {
      if (is(kernel_.nodes[id].kind, kReal) && valueOf(id).isFinite()) prepared.clues.push_back(valueOf(id).low);
    });
  }

  // The batch that a batched buffer has.
  const Sizes& batchOf(const Buffer& buffer) const {
    if (buffer.role == Role::Input) return arguments_.inputs[buffer.argument].batch;
    const int source = gradientSource(signature_, signature_.outputs[buffer.argument]);
    return source < 0 ? arguments_.batch : arguments_.inputs[source].batch;
  }

  void addUpSums() {
    for (BufferId id{0}; id.index < kernel_.buffers.size(); ++id.index) {
      const Buffer& buffer = kernel_.buffers[id];
      auto& results = outcome_.results[id.index];
      for (size_t i = 0; buffer.summed && i < results.size(); ++i) {
        const Kind kind = wide(buffer.kind);
        const Estimate sum = reduce(Reduction::Sum, kind, addends_[{id, i}]);
        Estimate& result = results[i].emplace(kind == buffer.kind ? sum : convert(buffer.kind, kind, sum));
        if (!result.real.hasZero()) continue;
        // The sign of a zero depends on whether it was added to one.
        result.real.include(0.0L);
        result.real.include(-0.0L);
      }
    }
  }

  void allocate() {
    for (BufferId id{0}; id.index < kernel_.buffers.size(); ++id.index) {
      const Buffer& buffer = kernel_.buffers[id];
      if (buffer.role == Role::Snapshot || (buffer.role == Role::Input && !signature_.inputs[buffer.argument].ref))
        continue;
      const int64_t count =
          elementCount({elementCount(shapes_[id.index]),
                        buffer.batched ? elementCount(buffer.summed ? batchOf(buffer) : arguments_.batch) : 1});
      if (count < 0) broken("has a negative size for", id);
      spend(count);
      outcome_.results[id.index].resize(count);
    }
  }

  void runElement(int64_t position) {
    for (BufferId id{0}; id.index < kernel_.buffers.size(); ++id.index) {
      const Buffer& buffer = kernel_.buffers[id];
      auto& results = outcome_.results[id.index];
      if (buffer.role == Role::Temporary) {
        std::fill(results.begin(), results.end(), std::nullopt);
        addends_.erase(addends_.lower_bound({id, 0}), addends_.upper_bound({id, SIZE_MAX}));
      }
      if (!buffer.batched || !buffer.present) continue;
      starts_[id.index] =
          broadcastPosition(batchOf(buffer), arguments_.batch, position) * elementCount(shapes_[id.index]);
    }
    for (size_t i = 0; i < kernel_.stages.size(); ++i) {
      const Stage& stage = kernel_.stages[i];
      compute(schedule_.stages[i].steps[0]);
      iterate(schedule_.stages[i], 0, [&] {
        for (const Check& check : stage.checks) test(check);
        for (const Write& write : stage.writes) store(write);
      });
      for (const Write& write : stage.writes) {
        if (write.accumulate && !kernel_.buffers[write.buffer].summed) addUpTemporary(write.buffer);
      }
    }
  }

  // It started at zero.
  void addUpTemporary(BufferId id) {
    for (auto at = addends_.lower_bound({id, 0}); at != addends_.upper_bound({id, SIZE_MAX}); ++at) {
      outcome_.results[id.index].at(at->first.second) = reduce(Reduction::Sum, kernel_.buffers[id].kind, at->second);
    }
  }

  template <class Body>
  void iterate(const Nest& nest, size_t depth, const Body& body) {
    if (depth == nest.loops.size()) return body();
    const NodeId index = nest.loops[depth];
    const int64_t extent = sizeOf(kernel_.nodes[index].operands[0]);
    repeat(extent, [&](int64_t i) {
      values_[index.index] = estimateOf(static_cast<Number>(i));
      compute(nest.steps[depth + 1]);
      iterate(nest, depth + 1, body);
    });
  }

  Message messageOf(const Check& check) const {
    Message message(1);
    auto value = check.values.begin();
    for (size_t at = 0; at < check.text.size(); ++at) {
      const char c = check.text[at];
      const bool placeholder = (c == '{' || c == '}') && check.text[++at] != c;
      if (!placeholder) {
        message.back() += c;
      } else if (const NodeId shown = *value++; is(kernel_.nodes[shown].kind, kInteger) && valueOf(shown).isPoint()) {
        message.back() += describe(values_[shown.index], kernel_.nodes[shown].kind);
      } else {
        message.emplace_back();
      }
    }
    return message;
  }

  // It goes on after a fault, as a kernel that works on several elements at once may meet a later one first.
  void test(const Check& check) {
    const Range& failed = valueOf(check.failed);
    if (!failed.mayBeTrue()) return;
    if (outcome_.status != Status::Faults) outcome_.status = failed.mayBeFalse() ? Status::MayFault : Status::Faults;
    if (outcome_.messages.size() <= kMostMessages) outcome_.messages.push_back(messageOf(check));
  }

  // Calls `visit` with each offset that the indices may have, or none where they may be out of range.
  template <class Visit>
  void forEachOffset(BufferId buffer, std::span<const NodeId> indices, int64_t offset, const Visit& visit) {
    if (indices.empty()) return visit(std::optional(starts_[buffer.index] + offset));
    const Sizes& shape = shapes_[buffer.index];
    const int64_t size = shape[shape.size() - indices.size()];
    const Range& index = valueOf(indices[0]);
    const auto low = static_cast<int64_t>(index.low);
    const auto high = static_cast<int64_t>(index.high);
    if (low < 0 || high >= size) visit(std::nullopt);
    for (int64_t i = std::max<int64_t>(low, 0); i <= std::min(high, size - 1); ++i) {
      if (i > low) spend(1);
      forEachOffset(buffer, indices.subspan(1), offset * size + i, visit);
    }
  }

  bool arePoints(const std::vector<NodeId>& ids) const {
    return std::all_of(ids.begin(), ids.end(), [&](NodeId id) { return valueOf(id).isPoint(); });
  }

  Estimate given(const Buffer& buffer, int64_t offset) const {
    return decode(buffer.kind, arguments_.inputs[buffer.argument].elements.at(offset));
  }

  void store(const Write& write) {
    if (write.guard && !valueOf(write.guard).mayBeTrue()) return;
    const Buffer& buffer = kernel_.buffers[write.buffer];
    const bool certain = arePoints(write.indices) && !(write.guard && valueOf(write.guard).mayBeFalse());
    forEachOffset(write.buffer, write.indices, 0, [&](std::optional<int64_t> offset) {
      if (!offset && certain) broken("writes outside", write.buffer);
      if (!offset) return;
      Estimate value = values_[write.value.index];
      if (write.accumulate) return addends_[{write.buffer, *offset}].push_back({value, 0, certain});
      std::optional<Estimate>& slot = outcome_.results[write.buffer.index].at(*offset);
      if (!slot && buffer.role == Role::Input) slot = given(buffer, *offset);
      if (!certain) value.include(slot.value_or(anything(buffer.kind)));
      slot = value;
    });
  }

  Estimate elementAt(const Node& load, int64_t offset) const {
    const BufferId id = load.buffer;
    const Buffer& buffer = kernel_.buffers[id];
    const auto& written = outcome_.results[id.index];
    const bool set = !written.empty() && written.at(offset).has_value();
    const bool argument = buffer.role == Role::Input || buffer.role == Role::Snapshot;
    if (set == argument && !load.running) broken(set ? "reads an overwritten part of" : "reads an unset part of", id);
    return set ? *written[offset] : given(buffer, offset);
  }

  Estimate load(const Node& node) {
    Estimate value{{}, {}};
    forEachOffset(node.buffer, node.operands, 0, [&](std::optional<int64_t> offset) {
      if (!offset && node.proven && arePoints(node.operands)) broken("has a proven Load outside", node.buffer);
      value.include(offset ? elementAt(node, *offset) : estimateOf(0));
    });
    return value;
  }

  Estimate attribute(const Node& node) const {
    const AttrValue& value =
        arguments_.attributes.at(node.number).value();  // NOLINT(bugprone-unchecked-optional-access)
    if (std::holds_alternative<std::string>(value.value)) {
      const std::vector<AttrValue> allowed =
          signature_.attributes[node.number].allowed.value_or(std::vector<AttrValue>{});
      const auto found =
          std::find_if(allowed.begin(), allowed.end(), [&](auto& each) { return sameValue(each, value); });
      return estimateOf(static_cast<Number>(found - allowed.begin()));
    }
    const auto* list = std::get_if<AttrValue::List>(&value.value);
    if (list == nullptr) return estimateOf(value, node.kind);
    const auto length = static_cast<Number>(list->size());
    if (node.operands.empty()) return estimateOf(length);
    const Range& index = valueOf(node.operands[0]);
    if (!index.isPoint()) return anything(node.kind);
    return index.low < 0 || index.low >= length ? estimateOf(0)
                                                : estimateOf((*list)[static_cast<size_t>(index.low)], node.kind);
  }

  Estimate elementOf(const Node& reduce) const {
    if (!addsProducts(kernel_, reduce)) return values_[reduce.operands[0].index];
    const std::vector<NodeId>& factors = kernel_.nodes[reduce.operands[0]].operands;
    return {productInSum(reduce.kind, valueOf(factors[0]), valueOf(factors[1]))};
  }

  Estimate reduction(NodeId id, const Node& node) {
    std::vector<Contribution> elements;
    int64_t position = 0;
    iterate(schedule_.reductions.at(id), 0, [&] {
      const Range& filter = valueOf(node.operands[1]);
      if (filter.mayBeTrue()) elements.push_back({elementOf(node), position, !filter.mayBeFalse()});
      ++position;
    });
    return reduce(node.reduction, kernel_.nodes[node.operands[0]].kind, elements);
  }

  Estimate select(const Node& node) const {
    const Range& condition = valueOf(node.operands[0]);
    Estimate value = values_[node.operands[condition.mayBeTrue() ? 1 : 2].index];
    if (condition.mayBeFalse()) value.include(values_[node.operands[2].index]);
    return value;
  }

  Estimate evaluate(NodeId id) {
    const Node& node = kernel_.nodes[id];
    const Kind from = node.operands.empty() ? node.kind : kernel_.nodes[node.operands[0]].kind;
    switch (node.form) {
      case Form::Constant:
        return decode(node.kind, node.bits);
      case Form::Attribute:
        return attribute(node);
      case Form::Size:
        return estimateOf(static_cast<Number>(arguments_.sizes[node.number]));
      case Form::Load:
        return load(node);
      case Form::Apply: {
        std::array<Estimate, 3> operands;
        for (size_t i = 0; i < node.operands.size(); ++i) operands.at(i) = values_[node.operands[i].index];
        return apply(node.op, from, std::span(operands).first(node.operands.size()));
      }
      case Form::Select:
        return select(node);
      case Form::Convert:
        return convert(node.kind, from, values_[node.operands[0].index]);
      case Form::Bitcast:
        return bitcast(node.kind, from, values_[node.operands[0].index]);
      case Form::Reduce:
        return reduction(id, node);
      case Form::Index:
        break;
    }
    return values_[id.index];
  }

  void compute(const std::vector<NodeId>& ids) {
    spend(std::ssize(ids));
    for (NodeId id : ids) values_[id.index] = evaluate(id);
  }

  const Kernel& kernel_;
  const Signature& signature_;
  const Schedule& schedule_;
  const Arguments& arguments_;
  int64_t steps_;
  std::vector<Estimate> values_;  // by node
  std::vector<Sizes> shapes_;     // by buffer
  Sizes starts_;                  // by buffer: the offset of this batch element
  std::map<std::pair<BufferId, size_t>, std::vector<Contribution>> addends_;  // of each element that is added to
  Outcome outcome_;
};

Prepared Evaluator::prepare(const Arguments& arguments) const { return Run(*this, arguments, INT64_MAX).prepare(); }

Outcome Evaluator::run(const Arguments& arguments, int64_t steps) const {
  try {
    return Run(*this, arguments, steps).run();
  } catch (const Undecided&) {
    return {Status::Undecided, {}, {}};
  }
}

}  // namespace opc::ir::reference
