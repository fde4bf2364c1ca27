#include "schedule/cpu/contraction.h"

#include <algorithm>
#include <set>

#include "ir/costs.h"
#include "ir/in_order.h"

namespace opc::schedule::cpu {
namespace {

using ir::Form;
using ir::IndexSet;
using ir::NodeId;

bool fitsPanel(Kind kind) {
  return kind == Kind::Float32 || kind == Kind::Float64 || kind == Kind::Int32 || kind == Kind::Int64;
}

bool includes(const IndexSet& set, const IndexSet& part) { return std::ranges::includes(set, part); }

class Finder {
 public:
  Finder(Editor& editor, NodeId reduce)
      : editor_(editor), build_(editor.build), free_(editor.dependence.freeIndexes(reduce)) {
    const NodeIds& operands = build_[reduce].operands;
    found_ = {.reduce = reduce, .term = operands[0], .depth = {operands.begin() + 2, operands.end()}};
  }

  std::optional<Contraction> run() && {
    const ir::Node reduce = build_[found_.reduce];
    if (!editor_.haveFixedExtents(free_) || !editor_.haveFixedExtents(found_.depth) || isShort(found_.depth)) return {};
    NodeId filter = reduce.operands[1];
    if (reduce.reduction == Reduction::Sum) peelMasks(build_, found_.term, filter);
    sortConditions(filter);
    NodeIds roots = found_.filters;
    roots.push_back(found_.term);
    if (!findOperands(roots) || !findSides()) return {};
    const ir::Node& term = build_[found_.term];
    const auto givesFactor = [&](const Contraction::Side& side) {
      return side.operands.size() == 1 && std::ranges::count(term.operands, side.operands[0]) == 1;
    };
    found_.product = reduce.reduction == Reduction::Sum && is(reduce.kind, kFloat) && found_.filters.empty() &&
                     build_.applies(found_.term, Operator::Mul) && givesFactor(found_.rows) &&
                     givesFactor(found_.columns);
    return std::move(found_);
  }

 private:
  IndexSet outerOf(NodeId id) {
    const IndexSet& own = editor_.dependence.freeIndexes(id);
    return ir::subtract(own, ir::subtract(own, free_));
  }
  bool differsByTerm(NodeId id) { return !includes(free_, editor_.dependence.freeIndexes(id)); }

  bool isShort(const NodeIds& loops) const {
    double steps = 1;
    for (const NodeId extent : editor_.extentsOf(loops))
      steps *= static_cast<double>(build_.integerOf(extent).value_or(cost::kShortestTiled));
    return steps < cost::kShortestTiled;
  }

  void sortConditions(NodeId filter) {
    std::set<NodeId> seen;
    for (NodeIds pending = {filter}; !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (build_.isTrue(id) || !seen.insert(id).second) continue;
      if (build_.applies(id, Operator::LogicalAnd)) {
        pending.insert(pending.end(), build_[id].operands.begin(), build_[id].operands.end());
      } else if (build_[found_.reduce].reduction == Reduction::Sum && !differsByTerm(id)) {
        found_.conditions.push_back(id);
      } else {
        (outerOf(id) == free_ ? found_.filters : masks_).push_back(id);
      }
    }
  }

  // The largest parts that lack a free Index. False if what joins them is not a few element-wise operations.
  bool findOperands(NodeIds pending) {
    for (std::set<NodeId> seen; !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (editor_.dependence.freeIndexes(id).empty() || !seen.insert(id).second) continue;
      const ir::Node& node = build_[id];
      if (outerOf(id) != free_) {
        if (!fitsPanel(node.kind) && node.kind != Kind::Bool) return false;
        operands_.push_back(id);
        continue;
      }
      const bool isElementWise = node.form == Form::Apply || node.form == Form::Select || node.form == Form::Convert;
      found_.cost += cost::of(node);
      if (!isElementWise || found_.cost > cost::kCostliestTiled) return false;
      pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    }
    return operands_.size() <= cost::kMostTiledOperands;
  }

  bool findSides() {
    const NodeIds loops = editor_.loopsOf(found_.reduce);
    IndexSet rows;
    IndexSet columns;
    for (const NodeId id : operands_) {
      const IndexSet own = outerOf(id);
      if (ir::contains(own, loops.back())) columns = ir::unite(columns, own);
    }
    for (const NodeId id : operands_) {
      const IndexSet own = outerOf(id);
      const bool isColumn = !own.empty() && includes(columns, own);
      (isColumn ? found_.columns : found_.rows).operands.push_back(id);
      if (!isColumn) rows = ir::unite(rows, own);
    }
    for (const NodeId id : masks_) {
      const IndexSet own = outerOf(id);
      if (!includes(rows, own) && !includes(columns, own)) return false;
      (includes(rows, own) ? found_.rows : found_.columns).masks.push_back(id);
    }
    for (const NodeId loop : loops) {
      const bool inRows = ir::contains(rows, loop);
      const bool inColumns = ir::contains(columns, loop);
      if (!inRows && !inColumns) return false;
      (inRows && inColumns ? found_.outer : inRows ? found_.rows.loops : found_.columns.loops).push_back(loop);
    }
    const auto serves = [&](const Contraction::Side& side) {
      return !isShort(side.loops) && std::ranges::any_of(side.operands, [&](NodeId id) { return differsByTerm(id); });
    };
    return serves(found_.rows) && serves(found_.columns);
  }

  Editor& editor_;
  ir::Builder& build_;
  IndexSet free_;
  NodeIds operands_;
  NodeIds masks_;
  Contraction found_;
};

}  // namespace

void peelMasks(ir::Builder& build, NodeId& term, NodeId& filter) {
  const auto isZero = [&](NodeId id) { return build[id].form == Form::Constant && build[id].bits == constant::Bits{}; };
  while (build[term].form == Form::Select) {
    const NodeIds parts = build[term].operands;
    if (!isZero(parts[1]) && !isZero(parts[2])) return;
    filter = build.both(filter, isZero(parts[2]) ? parts[0] : build.negate(parts[0]));
    term = parts[isZero(parts[2]) ? 1 : 2];
  }
}

std::optional<Contraction> findContraction(Editor& editor, NodeId reduce) {
  const ir::Node& node = editor.build[reduce];
  if (node.form != Form::Reduce || node.number == ir::kInOrder || !fitsPanel(node.kind)) return {};
  if (node.reduction != Reduction::Sum && node.reduction != Reduction::Max && node.reduction != Reduction::Min)
    return {};
  if (editor.dependence.freeIndexes(reduce).size() < 2) return {};
  return Finder(editor, reduce).run();
}

}  // namespace opc::schedule::cpu
