// The part of Fuser that turns a Scan or an Order into a stage which fills a Temporary, and a routine on its rows.
#include "autodiff/loops.h"
#include "lower/fuse.h"

namespace opc::lower {
namespace {

using ir::NodeId;
using enum Operator;

// A uniform size that this one never exceeds, or none.
TermId limitOf(const Graph& graph, const Domains& domains, TermId size) {
  while (!domains[size].uniform && graph.terms[size].form == TermForm::Extent) size = graph.terms[size].operands[0];
  if (domains[size].uniform) return size;
  const Term& term = graph.terms[size];
  return term.bounded && term.op == Clamp && domains[term.operands[2]].uniform ? term.operands[2] : TermId{};
}

// An int64 that is less where the number comes earlier. Both zeros have one key, and NaN has the greatest.
NodeId keyOf(ir::Builder& build, NodeId number, bool descending) {
  const Kind kind = build.kindOf(number);
  NodeId key = number;
  if (is(kind, kFloat)) {
    const bool isWide = kind == Kind::Float64;
    const int64_t greatest = isWide ? INT64_MAX : INT32_MAX;
    const NodeId bits =
        build.add({.form = ir::Form::Bitcast, .kind = isWide ? Kind::Int64 : Kind::Int32, .operands = {number}});
    const NodeId size = build.applyWith(And, bits, greatest);
    key = build.select(build.applyWith(Lt, bits, 0), build.apply(Neg, {size}), size);
    key = build.select(build.apply(IsNan, {number}), build.integer(greatest, build.kindOf(bits)), key);
  }
  key = build.convert(Kind::Int64, key);
  if (kind == Kind::Uint64) key = build.applyWith(Xor, key, INT64_MIN);
  return descending ? build.applyWith(Xor, key, -1) : key;
}

// A buffer with room to order `count` keys of a row, unless there are no rows.
ir::BufferId addSpare(Workspace& work, NodeId count, const std::vector<NodeId>& shape) {
  count = work.build.apply(Min, {count, shape.back()});
  for (const NodeId size : std::span(shape).first(shape.size() - 1))
    count = work.build.select(work.build.applyWith(Gt, size, 0), count, work.build.integer(0));
  return work.kernel.buffers.add({.role = ir::Buffer::Role::Temporary,
                                  .name = "spare",
                                  .kind = Kind::Int64,
                                  .shape = {count, work.build.integer(ir::kSpareWords)}});
}

}  // namespace

std::optional<Fuser::Temporary> Fuser::fillRows(TermId id) {
  const Term& term = graph_.terms[id];
  const bool orders = term.form == TermForm::Order;
  const TermIds& free = domains_[id].free;
  const auto boundOf = [&](TermId size) -> std::optional<NodeId> {
    const TermId limit = limitOf(graph_, domains_, size);
    if (!limit) {
      throw autodiff::LoopLimit{term.span, "this is repeated, or has a length, that is data with no bound",
                                "give the loop around it a size and a filter: `for k in K if k < n`"};
    }
    const std::optional<Element> bound = need(limit, Position({}, {}));
    return bound ? std::optional(build_[work_.loop(bound->value, 0)].operands[0]) : std::nullopt;
  };

  // The Temporary has room for each dimension's bound, of which `loops` may fill less.
  Position position({}, {});
  std::vector<NodeId> loops;
  std::vector<NodeId> room;
  for (size_t d = 0; d <= free.size(); ++d) {
    const TermId size =
        d < free.size() ? graph_.terms[free[d]].operands[0] : graph_.terms[orders ? term.operands[0] : id].shape[0];
    const std::optional<Element> extent = need(size, position);
    const std::optional<NodeId> bound = boundOf(size);
    if (!extent || !bound) return std::nullopt;
    loops.push_back(work_.loop(extent->value, static_cast<uint32_t>(d)));
    room.push_back(build_.index(*bound, static_cast<uint32_t>(d)));
    if (loops.back() != room.back()) work_.limits[build_[loops.back()].operands[0]] = *bound;
    d < free.size() ? position.bind(free[d], loops.back()) : position.axes.push_back(loops.back());
  }
  const std::optional<Element> element = need(term.operands[0], position);
  const std::optional<NodeId> count = boundOf(term.shape[0]);
  if (!element || !count) return std::nullopt;

  const std::vector<NodeId> steps = stepsAround(id);
  const std::string_view name = !term.name.empty() ? term.name : orders ? "order" : "scanned";
  const ir::BufferId buffer = work_.addTemporary(std::string(name), term.kind, room, work_.innermost(steps));
  ir::Write write{.buffer = buffer, .indices = loops, .value = element->value, .line = work_.lineOf(term.span)};
  if (orders) {
    write.routine = ir::Routine::Order;
    write.value = keyOf(build_, write.value, term.number == kReversed);
    write.spare = addSpare(work_, *count, std::vector(work_.kernel.buffers[buffer].shape));
  } else {
    write.routine = term.number == kReversed ? ir::Routine::BackwardScan : ir::Routine::Scan;
    write.reduction = term.reduction;
  }
  work_.kernel.stages.push_back({.loops = loops, .writes = {std::move(write)}, .steps = steps});
  return Temporary{buffer, loops, faults_.over(loops.back(), element->fault)};
}

}  // namespace opc::lower
