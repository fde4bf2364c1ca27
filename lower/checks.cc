#include "lower/checks.h"

#include <algorithm>
#include <ranges>

#include "ir/walk.h"
#include "lower/extremes.h"

namespace opc::lower {

using ir::NodeId;

void CheckPlacer::place(FaultId fault) {
  if (!fault) return;
  pass({build_.boolean(true), build_.boolean(true)}, {}, fault);
  std::vector<std::pair<FaultId, NodeId>> sites;
  std::vector<ir::Stage>& stages = work_.kernel.stages;
  const auto earlier = std::ssize(stages);
  // Newest first, so that all users of a fault have added to its conditions before its turn.
  while (!pending_.empty()) {
    work_.limitSize();
    const FaultId id = pending_.rbegin()->first;
    Counts counts = pending_.extract(id).mapped();
    if (defer && counts.ordinary && defer(id, counts.ordinary)) counts.ordinary = {};
    const auto always = [&](bool has, NodeId condition) { return !has || (condition && build_.isTrue(condition)); };
    const Fault& part = faults_[id];
    if (always(part.ordinary, counts.ordinary) && always(part.structural, counts.structural)) settled_.insert(id);
    if (part.form == Fault::Form::Site) {
      sites.emplace_back(id, part.structural ? counts.structural : counts.ordinary);
    } else {
      spread(id, counts);
    }
  }
  // The loops that mark elements may run over a size that is data, so what surely bounds that size goes before them.
  if (std::ssize(stages) > earlier) {
    const std::vector<ir::Stage> marking(stages.begin() + earlier, stages.end());
    stages.resize(earlier);
    for (auto& [id, counts] : std::views::reverse(sites)) {
      if (!counts || !faults_[id].structural || !build_.isTrue(counts)) continue;
      if (!work_.dependence.isUniform(faults_.siteOf(id).check.failed)) addSite(id, std::exchange(counts, {}));
    }
    stages.insert(stages.end(), marking.begin(), marking.end());
  }
  // Oldest first, so that a cause is reported before what follows from it.
  for (auto site = sites.rbegin(); site != sites.rend(); ++site) {
    if (site->second) addSite(site->first, site->second);
  }
}

void CheckPlacer::spread(FaultId id, const Counts& counts) {
  const Fault& fault = faults_[id];
  const auto narrowed = [&](NodeId condition) {
    return condition ? build_.both(condition, fault.nodes[0]) : condition;
  };
  switch (fault.form) {
    case Fault::Form::Either:
      pass(counts, fault.free, fault.first);
      return pass(counts, fault.free, fault.second);
    case Fault::Form::Guarded:
      return pass({narrowed(counts.ordinary), narrowed(counts.structural)}, fault.free, fault.first);
    case Fault::Form::Over:
      return pass(counts, ir::unite(fault.free, fault.nodes), fault.first);
    case Fault::Form::Ordinary:
      return pass({counts.ordinary, counts.ordinary}, fault.free, fault.first);
    case Fault::Form::Stored:
      return pass(counts, fault.free, fault.first);
    case Fault::Form::Read: {
      Counts stored{{}, counts.structural ? forSome(counts.structural, fault.free, false) : NodeId{}};
      if (counts.ordinary) {
        mark(fault, counts.ordinary);
        stored.ordinary = build_.load(marksOf(fault.first), work_.nest(faults_[fault.first].free));
      }
      return pass(stored, {}, fault.first);
    }
    case Fault::Form::Site:
      return;
  }
}

// Adds `counts`, which are functions of the Indexes `around`, to the conditions under which `part` counts.
void CheckPlacer::pass(const Counts& counts, const ir::IndexSet& around, FaultId part) {
  if (settled_.contains(part)) return;
  const Fault& fault = faults_[part];
  const ir::IndexSet dropped = ir::subtract(around, fault.free);
  const auto merge = [&](NodeId& all, NodeId one, bool mustRun) {
    one = forSome(one, dropped, mustRun);
    all = all ? build_.either(all, one) : one;
  };
  Counts& merged = pending_[part];
  if (fault.ordinary && counts.ordinary) merge(merged.ordinary, counts.ordinary, true);
  if (fault.structural && counts.structural) merge(merged.structural, counts.structural, false);
}

// The first few operands of a tree of &&, and what is left of it.
std::vector<NodeId> CheckPlacer::conjunctsOf(NodeId condition) const {
  constexpr size_t kMost = 16;
  std::vector<NodeId> parts = {condition};
  for (size_t i = 0; i < parts.size() && parts.size() < kMost;) {
    if (build_.applies(parts[i], Operator::LogicalAnd)) {
      const std::vector<NodeId>& operands = build_[parts[i]].operands;
      parts[i] = operands[1];
      parts.insert(parts.begin() + static_cast<ptrdiff_t>(i), operands[0]);
    } else {
      ++i;
    }
  }
  return parts;
}

// Whether the condition holds at some step of the loops. Unless `mustRun`, a loop that it ignores may be empty.
NodeId CheckPlacer::forSome(NodeId condition, const ir::IndexSet& indexes, bool mustRun) {
  for (auto index = indexes.rbegin(); index != indexes.rend(); ++index) {
    if (!ir::contains(work_.dependence.freeIndexes(condition), *index)) {
      const NodeId runs = loopRuns(build_, *index);
      if (mustRun && !work_.bounds.isImpossible(build_.negate(runs))) condition = build_.both(condition, runs);
      continue;
    }
    NodeId inside = build_.boolean(true);
    NodeId outside = inside;
    for (NodeId part : conjunctsOf(condition)) {
      NodeId& side = ir::contains(work_.dependence.freeIndexes(part), *index) ? inside : outside;
      side = build_.both(side, part);
    }
    condition = build_.both(outside, build_.reduce(Reduction::Any, inside, build_.boolean(true), {*index}));
  }
  return condition;
}

ir::BufferId CheckPlacer::marksOf(FaultId stored) {
  ir::BufferId& marks = marks_[stored];
  if (!marks) {
    const std::vector<NodeId> loops = work_.nest(faults_[stored].free);
    marks = work_.addTemporary("used", Kind::Bool, loops, step);
    work_.kernel.stages.push_back({.loops = loops, .writes = {{marks, loops, build_.boolean(false)}}});
  }
  return marks;
}

void CheckPlacer::mark(const Fault& read, NodeId counts) {
  const ir::BufferId marks = marksOf(read.first);
  const NodeId guard = build_.both(counts, work_.inRange(marks, read.nodes));
  work_.kernel.stages.push_back(
      {.loops = work_.nest(read.free), .writes = {{marks, read.nodes, build_.boolean(true), guard}}});
}

void CheckPlacer::addPrecondition(ir::Check check) {
  if (work_.bounds.isImpossible(check.failed)) return;
  work_.bounds.exclude(check.failed);
  work_.kernel.preconditions.push_back(std::move(check));
}

// Checks an affine index such as i * stride + k once, at its least and greatest. False if the index is not one.
bool CheckPlacer::addRangePrecondition(const Site& site, NodeId counts) {
  const auto [lowest, limit] = *site.range;
  if (!lowest || !limit || !work_.dependence.isUniform(counts) || !work_.dependence.isUniform(limit)) return false;
  const NodeId value = site.check.values[0];
  const std::optional<Extremes> extremes = findExtremes(work_, value);
  if (!extremes) return false;

  const NodeId relevant = build_.both(counts, extremes->exist);
  const auto addEnd = [&](Operator side, NodeId extreme, NodeId end) {
    ir::Check check = site.check;
    check.failed =
        build_.both(relevant, build_.both(build_.negate(extremes->wrap), build_.apply(side, {extreme, end})));
    check.values[0] = extreme;
    addPrecondition(std::move(check));
  };
  addEnd(Operator::Lt, extremes->least, lowest);
  addEnd(Operator::Ge, extremes->greatest, limit);
  ir::Check overflow = site.check;
  overflow.failed = build_.both(relevant, extremes->wrap);
  overflow.text.replace(overflow.text.find("{}"), 2, "(overflowing int64)");
  overflow.values.erase(overflow.values.begin());
  addPrecondition(std::move(overflow));

  std::vector<NodeId> extents;
  for (NodeId part : conjunctsOf(counts)) {
    if (!build_.isTrue(part)) extents.push_back(extentThatRuns(build_, part));
  }
  const bool unguarded = std::find(extents.begin(), extents.end(), NodeId{}) == extents.end();
  if (unguarded && build_.integerOf(lowest) == 0) ranges_.emplace(std::pair(value, limit), std::move(extents));
  return true;
}

void CheckPlacer::addSite(FaultId id, NodeId counts) {
  const Site& site = faults_.siteOf(id);
  ir::Check check = site.check;
  check.failed = build_.both(counts, check.failed);
  bool uniform = true;
  ir::forEachNodeOfCheck(check, [&](NodeId node) { uniform = uniform && work_.dependence.isUniform(node); });
  if (uniform) {
    addPrecondition(std::move(check));
    if (site.wrapping && build_.isTrue(counts)) {
      work_.bounds.excludeWrapping(site.wrapping->result, site.wrapping->op, site.check.values);
    }
    return;
  }
  if (work_.bounds.isImpossible(check.failed) || (site.range && addRangePrecondition(site, counts))) return;

  std::vector<ir::Stage>& stages = work_.kernel.stages;
  const std::vector<NodeId> loops = work_.nest(faults_[id].free);
  if (stages.empty() || stages.back().loops != loops || stages.back().checks.empty())
    stages.push_back({.loops = loops});
  std::vector<ir::Check>& checks = stages.back().checks;
  if (checks.empty() || checks.back().failed != check.failed) checks.push_back(std::move(check));
}

}  // namespace opc::lower
