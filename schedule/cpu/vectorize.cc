// Chooses the loops that step by vectors, and finds how each value within them spreads over the lanes.
#include <algorithm>
#include <optional>

#include "ir/costs.h"
#include "ir/in_order.h"
#include "schedule/cpu/passes.h"

namespace opc::schedule::cpu {
namespace {

using ir::Form;

int64_t wrappingProduct(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

int laneBits(Kind kind) { return 8 * bytesOf(is(kind, kComplex) ? partOf(kind) : kind); }

bool isGate(const ir::Node& node) { return node.form == Form::Select && node.number == kGate; }

class Vectorizer {
 public:
  Vectorizer(const Usage& usage, Schedule& schedule, LoopId loop)
      : usage_(usage), schedule_(schedule), loop_(loop), values_(schedule.valuesWithin(loop)) {}

  bool run() {
    Loop& loop = schedule_.loops[loop_];
    for (const ValueId id : values_) spread(schedule_.values[id]);
    if (!innerExtentsAreUniform() || (loop_ != Schedule::kOuter && innerLoopsAreBetter())) {
      for (const ValueId id : values_) schedule_.values[id].spread = Spread::Uniform;
      return false;
    }
    for (const ValueId id : values_) chooseMethod(schedule_.values[id]);
    loop.laneKind = chooseLaneKind();
    loop.unroll = chooseUnroll(laneBits(loop.laneKind));
    fuseQuotients(schedule_, values_);
    return true;
  }

 private:
  const ir::Node& nodeOf(ValueId id) const { return usage_.node(schedule_.values[id].node); }
  bool isUniform(ValueId id) const { return schedule_.values[id].spread == Spread::Uniform; }
  Step stepOf(ValueId id) const { return isUniform(id) ? Step{} : schedule_.values[id].step; }

  void spread(Value& value) const {
    const ir::Node& node = usage_.node(value.node);
    if (node.form == Form::Index && value.loop == loop_) {
      value.spread = Spread::Affine;
      value.step = {.constant = 1};
    } else if (isGate(node) && isUniform(value.operands[1])) {
      return;
    } else if (!std::ranges::all_of(value.operands, [&](ValueId id) { return isUniform(id); })) {
      const std::optional<Step> step = affineStep(value);
      value.spread = step ? Spread::Affine : Spread::Varying;
      value.step = step.value_or(Step{});
    }
  }

  std::optional<Step> affineStep(const Value& value) const {
    const ir::Node& node = usage_.node(value.node);
    const auto varies = [&](ValueId id) { return schedule_.values[id].spread == Spread::Varying; };
    if (node.form == Form::Position) return stepOf(value.operands[0]);
    if (node.form != Form::Apply || std::ranges::any_of(value.operands, varies)) return {};
    const ValueId a = value.operands.front();
    const ValueId b = value.operands.back();
    switch (node.op) {
      case Operator::Add:
        return added(stepOf(a), stepOf(b));
      case Operator::Sub:
        return added(stepOf(a), negated(stepOf(b)));
      case Operator::Neg:
        return negated(stepOf(a));
      case Operator::Mul:
        return isUniform(b) ? scaled(stepOf(a), b) : isUniform(a) ? scaled(stepOf(b), a) : std::nullopt;
      default:
        return {};
    }
  }

  static Step negated(Step step) { return {wrappingProduct(step.constant, -1), step.factor}; }

  static std::optional<Step> added(Step a, Step b) {
    if (a.constant == 0 || b.constant == 0) return a.constant == 0 ? b : a;
    if (a.factor != b.factor || __builtin_add_overflow(a.constant, b.constant, &a.constant)) return {};
    return a;
  }

  std::optional<Step> scaled(Step step, ValueId by) const {
    if (nodeOf(by).form == Form::Constant) {
      return Step{wrappingProduct(step.constant, static_cast<int64_t>(nodeOf(by).bits.real)), step.factor};
    }
    if (step.factor) return {};
    return Step{step.constant, by};
  }

  bool innerExtentsAreUniform() const {
    return std::ranges::all_of(schedule_.loopsWithin(loop_),
                               [&](LoopId id) { return id == loop_ || isUniform(schedule_.loops[id].extent); });
  }

  // As in a matrix times a vector: these lanes would gather from rows that a long inner loop reads in sequence.
  bool innerLoopsAreBetter() const {
    return std::ranges::any_of(values_, [&](ValueId id) {
      const Value& value = schedule_.values[id];
      const ir::Node& node = usage_.node(value.node);
      if (node.form != Form::Load || value.loop == loop_ || !leavesRow(value)) return false;
      const Loop& inner = schedule_.loops[value.loop];
      const ValueId last = value.operands.back();
      if (const std::optional<Step> step = spacingOf(schedule_, value.operands); step && isClose(*step)) return false;
      const bool walksRow = isUniform(last) || schedule_.values[last].spread == Spread::Affine;
      return walksRow && ir::contains(usage_.freeIndexes(node.operands.back()), inner.index) && mayBeLong(inner.extent);
    });
  }

  bool leavesRow(const Value& load) const {
    return load.spread != Spread::Uniform &&
           accessOf(schedule_, usage_.node(load.node).buffer, load.operands) != Method::Contiguous;
  }

  // An attribute or a small constant is taken for a window.
  bool mayBeLong(ValueId extent) const {
    const ir::Node& node = usage_.node(boundOf(usage_, schedule_.values[extent].node));
    return node.form == Form::Constant ? node.bits.real > cost::kLongestWindow : !isAttribute(node);
  }

  bool isAttribute(const ir::Node& node) const {
    return (node.form == Form::Convert ? usage_.node(node.operands[0]) : node).form == Form::Attribute;
  }

  // Whether lanes so far apart are likely to come from whole vectors. An attribute is taken for a window's stride.
  bool isClose(Step step) const {
    return step.factor ? step.constant == 1 && isAttribute(nodeOf(step.factor)) : step.constant == 2;
  }

  bool usesRamp(const Value& value) const {
    const Form form = usage_.node(value.node).form;
    return form != Form::Load && form != Form::Table && value.method != Method::BelowBound &&
           std::ranges::any_of(value.operands,
                               [&](ValueId id) { return schedule_.values[id].spread == Spread::Affine; });
  }

  // The widest float fills a register, and wider integers take several. Without floats, the widest data does.
  Kind chooseLaneKind() const {
    Kind widestFloat = Kind::Invalid;
    Kind widestData = Kind::Invalid;
    const auto consider = [](Kind& widest, Kind kind) {
      if (laneBits(kind) > laneBits(widest)) widest = is(kind, kComplex) ? partOf(kind) : kind;
    };
    for (const ValueId id : values_) {
      const ir::Node& node = nodeOf(id);
      if (schedule_.values[id].spread != Spread::Varying) continue;
      if (is(node.kind, kFloat | kComplex)) consider(widestFloat, node.kind);
      consider(widestData, node.kind);
      if (usesRamp(schedule_.values[id])) consider(widestData, Kind::Int64);
    }
    for (const NestId nest : schedule_.nestsWithin(loop_)) {
      for (const PlacedWrite& write : schedule_.nests[nest].writes) consider(widestData, nodeOf(write.value).kind);
    }
    if (widestFloat != Kind::Invalid && !is(widestFloat, kNarrow)) return widestFloat;
    return widestData == Kind::Invalid ? Kind::Int64 : widestData;
  }

  int chooseUnroll(int bits) const {
    int64_t total = 0;
    bool hasLongChain = false;
    bool draws = false;
    for (const ValueId id : values_) {
      const Value& value = schedule_.values[id];
      const ir::Node& node = usage_.node(value.node);
      if (value.spread != Spread::Varying) continue;
      const bool gathers = value.method == Method::Strided || value.method == Method::Gathered ||
                           (value.method == Method::Spaced && !isClose(*spacingOf(schedule_, value.operands)));
      const int widest = usesRamp(value) ? 64 : laneBits(node.kind);
      const int own = gathers ? cost::kGather : value.method == Method::Spaced ? cost::kSpaced : cost::of(node);
      total += int64_t{own} * std::max(1, widest / bits);
      hasLongChain = hasLongChain || (is(node.kind, kFloat) && cost::of(node) >= cost::kPolynomial);
      draws = draws || node.op == Operator::RandomWord || node.op == Operator::RandomPair;
    }
    // A block of random bits serves up to four lanes, so it takes that many vectors to fill one with blocks.
    if (draws && total <= cost::kVectors * cost::kMostForTwoVectors) return cost::kVectors;
    if (total > cost::kMostForFourVectors) return total <= cost::kMostForTwoVectors ? 2 : 1;
    const bool isElementWise = loop_ == Schedule::kOuter && schedule_.loopsWithin(loop_).size() == 1;
    return hasLongChain && isElementWise ? cost::kVectorsOfPolynomial : cost::kVectors;
  }

  bool dividesByInvariant(const Value& value) const {
    const ir::Node& node = usage_.node(value.node);
    if (node.op != Operator::Div || !is(node.kind, kReal) || !isUniform(value.operands[1])) return false;
    const ir::Node& by = nodeOf(value.operands[1]);
    if (by.form != Form::Constant) return true;
    // The compiler itself multiplies by the reciprocal of a power of two.
    return is(node.kind, kFloat) && by.bits.real % (uint64_t{1} << info(node.kind).format.fractionBits) != 0;
  }

  bool boundsIndex(const Value& value) const {
    const Operator op = usage_.node(value.node).op;
    if (op != Operator::Lt && op != Operator::Le && op != Operator::Gt && op != Operator::Ge) return false;
    const auto spreadOf = [&](size_t side) { return schedule_.values[value.operands[side]].spread; };
    return std::minmax({spreadOf(0), spreadOf(1)}) == std::pair(Spread::Uniform, Spread::Affine);
  }

  void chooseMethod(Value& value) {
    const ir::Node& node = usage_.node(value.node);
    if (value.spread == Spread::Affine && value.step.factor) schedule_.values[value.step.factor].variable = true;
    if (isGate(node) && value.spread == Spread::Uniform && !isUniform(value.operands[0]))
      value.method = Method::ForAnyLane;
    if (value.spread != Spread::Varying) return;
    if (node.form == Form::Load) {
      value.method = accessOf(schedule_, node.buffer, value.operands);
      if (value.method == Method::Strided && spacingOf(schedule_, value.operands)) value.method = Method::Spaced;
      if (value.method == Method::Strided && !node.proven) value.method = Method::Gathered;
    } else if (node.form == Form::Table) {
      const Value& index = schedule_.values[value.operands[0]];
      value.method = index.spread == Spread::Affine && index.step.isOne() ? Method::Contiguous : Method::Gathered;
    } else if (node.form == Form::Attribute) {
      value.method = Method::Gathered;
    } else if (node.form == Form::Apply && boundsIndex(value)) {
      value.method = Method::BelowBound;
    } else if (node.form == Form::Apply && dividesByInvariant(value)) {
      value.method = Method::ByDivisor;
      schedule_.values[value.operands[1]].divisor = schedule_.values[value.operands[1]].variable = true;
    }
  }

  const Usage& usage_;
  Schedule& schedule_;
  LoopId loop_;
  std::vector<ValueId> values_;
};

bool isTiny(const ir::Node& extent) {
  return extent.form == Form::Constant && extent.bits.real < cost::kShortestVectorized;
}

// A lane must fail its earliest check before a later lane fails any, so they are all made together.
void gatherChecks(Schedule& schedule) {
  std::vector<PlacedCheck> checks;
  NestId last;
  for (const NestId id : schedule.stages) {
    std::vector<PlacedCheck>& own = schedule.nests[id].checks;
    if (!own.empty()) last = id;
    checks.insert(checks.end(), own.begin(), own.end());
    own.clear();
  }
  if (last) schedule.nests[last].checks = std::move(checks);
}

}  // namespace

void vectorizeLoops(const Usage& usage, Schedule& schedule) {
  for (uint32_t i = Schedule::kOuter.index + 1; i < schedule.loops.size(); ++i) {
    const Loop& loop = schedule.loops[{i}];
    const Nest& nest = schedule.nests[loop.nest];
    const auto varies = [&](ValueId id) { return schedule.values[id].spread != Spread::Uniform; };
    if (nest.innermost().index != i || nest.tile || std::ranges::any_of(nest.reductions, varies)) continue;
    const auto inOrder = [&](ValueId id) { return schedule.nodeOf(id).number == ir::kInOrder; };
    if (std::ranges::any_of(nest.reductions, inOrder)) continue;
    if (nest.isSerial || (nest.isStage && schedule.isAcrossBatch(nest))) continue;
    if (!isTiny(usage.node(schedule.values[loop.extent].node))) Vectorizer(usage, schedule, {i}).run();
  }
}

bool vectorizeBatch(const Usage& usage, Schedule& schedule) {
  const auto stops = [](const ir::Stage& stage) { return static_cast<bool>(stage.stop); };
  if (usage.writesShared() || usage.checksInLoops() || std::ranges::any_of(usage.stages(), stops)) return false;
  if (std::ranges::any_of(usage.stages(), ir::hasRoutine)) return false;
  if (!Vectorizer(usage, schedule, Schedule::kOuter).run()) return false;
  gatherChecks(schedule);
  return true;
}

ir::NodeId boundOf(const Usage& usage, ir::NodeId extent) {
  if (isGate(usage.node(extent))) extent = usage.node(extent).operands[1];
  const ir::Node& node = usage.node(extent);
  const bool isCut = node.form == Form::Apply && node.op == Operator::Min && !usage.isSize(extent);
  return isCut && usage.isSize(node.operands[0]) ? node.operands[0] : extent;
}

std::optional<Step> spacingOf(const Schedule& schedule, std::span<const ValueId> indices) {
  const auto varies = [&](ValueId id) { return schedule.values[id].spread != Spread::Uniform; };
  if (std::ranges::count_if(indices, varies) != 1) return {};
  const Value& last = schedule.values[indices.back()];
  return last.spread == Spread::Affine ? std::optional(last.step) : std::nullopt;
}

Method accessOf(const Schedule& schedule, ir::BufferId buffer, std::span<const ValueId> indices) {
  // With vectors across the batch, a view has the batch as its last dimension.
  const bool acrossBatch =
      schedule.kernel->buffers[buffer].batched && schedule.values[indices[0]].spread != Spread::Uniform;
  Method access = Method::Plain;
  for (size_t i = 0; i < indices.size(); ++i) {
    const Value& index = schedule.values[indices[i]];
    if (index.spread == Spread::Uniform) continue;
    if (index.spread == Spread::Varying) return Method::Gathered;
    const bool isLast = i == (acrossBatch ? 0 : indices.size() - 1);
    access = access == Method::Plain && isLast && index.step.isOne() ? Method::Contiguous : Method::Strided;
  }
  return access;
}

}  // namespace opc::schedule::cpu
