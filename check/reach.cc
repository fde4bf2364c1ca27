#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cmath>

#include "check/attributes.h"
#include "check/instantiate.h"
#include "consteval/fold.h"

namespace opc::check {
namespace {

using constant::Value;

// A term or, if the second is given, that one of the `sharedPasses` of a Call's callee. Values flow to greater stops.
using Stop = std::pair<uint32_t, uint32_t>;
using Stops = boost::unordered_flat_set<Stop>;

Stop stopAt(TermId term) { return {term.index, TermId::kNone}; }

// The operands that can become the term's value as they are.
std::span<const TermId> passedOperands(const Term& term, bool throughExtremes) {
  const std::span<const TermId> operands = term.operands;
  switch (term.form) {
    case TermForm::Select:
    case TermForm::Carried:
      return operands.subspan(1);
    case TermForm::Apply: {
      const bool extreme = term.op == Operator::Min || term.op == Operator::Max || term.op == Operator::Clamp;
      return operands.first(extreme && throughExtremes ? operands.size() : 0);
    }
    case TermForm::Scan:
    case TermForm::Reduce:
      return operands.first(throughExtremes && (term.reduction == Reduction::Min || term.reduction == Reduction::Max));
    case TermForm::Convert:
    case TermForm::Fit:
    case TermForm::Subscript:
    case TermForm::Build:
    case TermForm::Provided:
    case TermForm::Join:
    case TermForm::Cut:
      return operands.first(is(term.kind, kBoolean) ? 0 : 1);
    default:
      return {};
  }
}

// A constant leaf's number. Of each special constant, one stands for all.
enum : uint8_t { kOrdinary, kZero, kInfinity, kNan };

Leaf nonFiniteAt(Span span, double value) {
  return {TermForm::Constant, std::isnan(value) ? kNan : kInfinity, Value::integer(value < 0 ? -1 : 1), span};
}

void addConstant(const GraphBuilder& graph, TermId id, std::vector<Leaf>& leaves) {
  const Term& term = graph[id];
  if (const Value* exact = graph.exact(id)) {
    if (is(term.kind, kNumeric))
      leaves.push_back({TermForm::Constant, exact->isZero() ? kZero : kOrdinary, *exact, term.span});
  } else if (const FloatFormat& format = info(term.kind).format;
             is(term.kind, kFloat) && !is(term.kind, kUntyped) && !format.isFinite(term.bits.real)) {
    const double infinity = (term.bits.real & format.signBit()) != 0 ? -HUGE_VAL : HUGE_VAL;
    leaves.push_back(nonFiniteAt(term.span, format.isInfinite(term.bits.real) ? infinity : std::nan("")));
  }
}

// Adds to `leaves` what can arrive at `root`. It goes on from a stop only if `enter` says so.
template <class Enter>
void walk(const GraphBuilder& graph, Stop root, bool throughExtremes, std::vector<Leaf>& leaves, Enter enter) {
  std::vector<Stop> stack = {root};
  const auto followCall = [&](TermId id, std::vector<std::vector<Leaf>> Instantiation::* lists, uint32_t number) {
    const Graph::Call& call = graph.instance.calls[graph[id].number];
    for (const Leaf& leaf : (static_cast<const Instantiation*>(call.callee)->*lists)[number]) {
      if (leaf.form == TermForm::Constant) leaves.emplace_back(leaf).inCallee = true;
      if (leaf.form == TermForm::Input) stack.push_back(stopAt(graph[id].operands[leaf.number]));
      if (leaf.form == TermForm::Attribute) stack.push_back(stopAt(call.attributes[leaf.number]));
      if (leaf.form == TermForm::Result) stack.emplace_back(id.index, leaf.number);
    }
  };
  while (!stack.empty()) {
    const Stop stop = stack.back();
    stack.pop_back();
    const TermId id{stop.first};
    if (!id || !enter(stop)) continue;
    const Term& term = graph[id];
    if (term.form == TermForm::Input || term.form == TermForm::Attribute) {
      leaves.push_back({term.form, term.number});
    } else if (term.form == TermForm::Constant || graph.arrayOf(id) != nullptr) {
      addConstant(graph, id, leaves);
    } else if (term.form == TermForm::Result && throughExtremes) {
      followCall(term.operands[0], &Instantiation::passes, term.number);
    } else if (term.form == TermForm::Call) {
      followCall(id, &Instantiation::sharedPasses, stop.second);
    } else if (term.form == TermForm::Final) {
      const Term& loop = graph[term.operands[0]];
      stack.insert(stack.end(), {stopAt(carriedOf(loop, term.number)), stopAt(nextOf(loop, term.number))});
    } else if (term.form == TermForm::Store) {
      stack.insert(stack.end(), {stopAt(term.operands[0]), stopAt(term.operands[2])});
    } else {
      for (const TermId operand : passedOperands(term, throughExtremes)) stack.push_back(stopAt(operand));
    }
  }
}

bool isOrdinary(const Leaf& leaf) { return leaf.form == TermForm::Constant && leaf.number == kOrdinary; }

void dropRepetitions(std::vector<Leaf>& leaves) {
  boost::unordered_flat_set<std::pair<TermForm, uint32_t>> seen;
  std::erase_if(leaves,
                [&](const Leaf& leaf) { return !isOrdinary(leaf) && !seen.emplace(leaf.form, leaf.number).second; });
}

// If any constant fails a kind, then the highest, the lowest or the smallest does. Keeping only those stops the
// lists from growing along a chain of calls.
void keepExtremes(std::vector<Leaf>& leaves, const Target& target) {
  const auto constants = std::ranges::partition(
      leaves, [](const Leaf& leaf) { return !isOrdinary(leaf) || asArray(leaf.exact) != nullptr; });
  constexpr size_t kFew = 8;
  if (constants.size() <= kFew) return;
  const auto unary = [&](Operator op) {
    return [&target, op](const Leaf& leaf) {
      const auto result = constant::apply(op, {&leaf.exact, 1}, Kind::UntypedComplex, target);
      return result ? *result : Value();
    };
  };
  const std::array kept = {*std::ranges::min_element(constants, constant::isLess, unary(Operator::Real)),
                           *std::ranges::max_element(constants, constant::isLess, unary(Operator::Real)),
                           *std::ranges::min_element(constants, constant::isLess, unary(Operator::Abs))};
  leaves.erase(constants.begin(), constants.end());
  leaves.insert(leaves.end(), kept.begin(), kept.end());
}

// The stops where the ways back from several results can meet, in ascending order.
std::set<Stop> findJunctions(const GraphBuilder& graph) {
  std::set<Stop> junctions;
  if (graph.instance.results.size() < 2) return junctions;
  Stops seen;
  std::vector<Leaf> ignored;
  for (const TermId result : graph.instance.results) {
    walk(graph, stopAt(result), true, ignored, [&](Stop stop) {
      const bool fresh = seen.insert(stop).second;
      if (!fresh) junctions.insert(stop);
      return fresh;
    });
  }
  return junctions;
}

// Lists what reaches each result. What lies behind a junction is looked at once, and if it is much, listed once.
void notePasses(GraphBuilder& graph, const Target& target) {
  constexpr size_t kMostCopied = 32;
  std::map<Stop, std::vector<Leaf>> behind;
  const auto leavesAt = [&](Stop root) {
    std::vector<Leaf> leaves;
    Stops seen;
    walk(graph, root, true, leaves, [&](Stop stop) {
      if (!seen.insert(stop).second) return false;
      const auto known = behind.find(stop);
      if (known != behind.end()) leaves.insert(leaves.end(), known->second.begin(), known->second.end());
      return known == behind.end();
    });
    dropRepetitions(leaves);
    keepExtremes(leaves, target);
    return leaves;
  };
  Instantiation& instance = graph.instance;
  for (const Stop& junction : findJunctions(graph)) {
    std::vector<Leaf> leaves = leavesAt(junction);
    if (leaves.size() > kMostCopied) {
      const Leaf reference{TermForm::Result, static_cast<uint32_t>(instance.sharedPasses.size())};
      instance.sharedPasses.push_back(std::exchange(leaves, {reference}));
    }
    behind.emplace(junction, std::move(leaves));
  }
  for (const TermId result : instance.results) instance.passes.push_back(leavesAt(stopAt(result)));
}

void checkArrival(ExprChecker& checker, const Leaf& leaf, const Sink& sink) {
  Diagnostic* fault = leaf.number == kNan        ? checker.checkNan(sink.kind, leaf.span)
                      : leaf.number == kInfinity ? checker.checkInfinity(leaf.exact.asInt64() < 0, sink.kind, leaf.span)
                                                 : checker.checkRange(leaf.exact, sink.kind, leaf.span);
  if (fault == nullptr) return;
  fault->label(fmt::format("reaches {}", sink.role)).related(sink.span, "");
  if (leaf.inCallee && is(sink.kind, kNarrow) && is(sink.kind, kFloat)) {
    fault->note("a call widens narrow floats, so the callee's T is float32 unless the call names it, as in `f[T](x)`");
  }
}

void checkDefault(ExprChecker& checker, const Attribute& attribute, const Sink& sink) {
  if (!attribute.defaultValue || !is(attribute.type.kind, kNumeric)) return;
  const auto* list = std::get_if<AttrValue::List>(&attribute.defaultValue->value);
  for (const AttrValue& item : list != nullptr ? std::span(*list) : std::span(&*attribute.defaultValue, 1)) {
    if (const auto* real = std::get_if<double>(&item.value); real != nullptr && !std::isfinite(*real)) {
      checkArrival(checker, nonFiniteAt(item.span, *real), sink);
    } else if (const Operand x = operandOf(checker, item, attribute.type.kind); x.isConstant()) {
      checkArrival(checker, {TermForm::Constant, kOrdinary, asWritten(x), x.span}, sink);
    }
  }
}

}  // namespace

void checkReach(ExprChecker& checker, const Signature& signature) {
  GraphBuilder& graph = checker.graph;
  std::map<std::pair<Kind, bool>, Stops> visited;
  for (const auto& [root, sink] : checker.sinks) {
    Stops& seen = visited[{sink.kind, sink.throughExtremes}];
    std::vector<Leaf> leaves;
    walk(graph, stopAt(root), sink.throughExtremes, leaves, [&](Stop stop) { return seen.insert(stop).second; });
    for (const Leaf& leaf : leaves) {
      if (leaf.form == TermForm::Constant) {
        checkArrival(checker, leaf, sink);
        continue;
      }
      if (leaf.form == TermForm::Attribute && leaf.number < signature.attributes.size())
        checkDefault(checker, signature.attributes[leaf.number], sink);
      graph.instance.sinks.emplace_back(leaf, sink);
    }
  }
  notePasses(graph, *checker.run.target);
}

}  // namespace opc::check
