#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "lower/faults.h"

namespace opc::lower {

// The (index, size) pairs that a precondition has found in range. An empty loop checks nothing, so each pair has the
// extents that must be positive for it to count.
using CheckedRanges = std::multimap<std::pair<ir::NodeId, ir::NodeId>, std::vector<ir::NodeId>>;

// Turns faults into Checks. It works out the condition under which each part of a fault counts, from the whole down to
// the sites; a site whose condition is uniform becomes a precondition, and any other a stage over its own Indexes.
class CheckPlacer {
 public:
  CheckPlacer(Workspace& workspace, const Faults& faults)
      : work_(workspace), build_(workspace.build), faults_(faults) {}

  // Adds preconditions and stages that end the call if the fault, which has no free Index, occurs.
  void place(FaultId fault);

  const CheckedRanges& checkedRanges() const { return ranges_; }

  // For a fault within a serial loop: its number, and what may take over the ordinary sites of a part, given the
  // condition under which they count.
  uint32_t step = 0;
  std::function<bool(FaultId part, ir::NodeId counts)> defer;

 private:
  // The conditions under which a fault's sites count, for each sort of Site. An absent one is false.
  struct Counts {
    ir::NodeId ordinary;
    ir::NodeId structural;
  };

  void spread(FaultId id, const Counts& counts);
  void pass(const Counts& counts, const ir::IndexSet& around, FaultId part);
  ir::NodeId forSome(ir::NodeId condition, const ir::IndexSet& indexes, bool mustRun);
  std::vector<ir::NodeId> conjunctsOf(ir::NodeId condition) const;
  ir::BufferId marksOf(FaultId stored);
  void mark(const Fault& read, ir::NodeId counts);

  void addSite(FaultId id, ir::NodeId counts);
  bool addRangePrecondition(const Site& site, ir::NodeId counts);
  void addPrecondition(ir::Check check);

  Workspace& work_;
  ir::Builder& build_;
  const Faults& faults_;
  std::map<FaultId, Counts> pending_;
  std::unordered_set<FaultId> settled_;              // checked unconditionally, so other uses add nothing
  std::unordered_map<FaultId, ir::BufferId> marks_;  // by Stored fault: which elements count
  CheckedRanges ranges_;
};

}  // namespace opc::lower
