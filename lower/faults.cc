#include "lower/faults.h"

#include <algorithm>

#include "ir/walk.h"

namespace opc::lower {

using ir::NodeId;

void Faults::dependOn(Fault& fault, NodeId node) {
  fault.free = ir::unite(fault.free, work_.dependence.freeIndexes(node));
  fault.step = std::max(fault.step, work_.dependence.stepOf(node));
}

FaultId Faults::at(Site site) {
  const auto [known, fresh] = bySite_.try_emplace({site.check.failed, site.check.text});
  if (!fresh || work_.bounds.isImpossible(site.check.failed)) return known->second;
  Fault fault{.form = Fault::Form::Site, .site = static_cast<uint32_t>(sites_.size())};
  ir::forEachNodeOfCheck(site.check, [&](NodeId id) { dependOn(fault, id); });
  site.structural = site.structural && fault.free.empty();
  fault.structural = site.structural;
  fault.ordinary = !site.structural;
  sites_.push_back(std::move(site));
  return known->second = faults_.add(std::move(fault));
}

FaultId Faults::intern(Fault fault) {
  const auto [known, fresh] = byParts_.try_emplace({fault.form, fault.first, fault.second, fault.nodes});
  if (!fresh) return known->second;
  for (FaultId part : {fault.first, fault.second}) {
    if (!part) continue;
    if (fault.form != Fault::Form::Read) fault.free = ir::unite(fault.free, faults_[part].free);
    fault.step = std::max(fault.step, faults_[part].step);
    fault.structural = fault.structural || faults_[part].structural;
    fault.ordinary = fault.ordinary || faults_[part].ordinary;
  }
  if (fault.form == Fault::Form::Ordinary) fault.ordinary = std::exchange(fault.structural, false);
  for (NodeId node : fault.nodes) dependOn(fault, node);
  if (fault.form == Fault::Form::Over) std::erase(fault.free, fault.nodes[0]);
  return known->second = faults_.add(std::move(fault));
}

FaultId Faults::either(FaultId first, FaultId second) {
  if (!first || !second || first == second) return first ? first : second;
  const auto [older, newer] = std::minmax(first, second);
  const Fault& whole = faults_[newer];
  // Both sides of a Select have it, as the parts of a concat often do.
  if (const Fault& other = faults_[older]; whole.form == Fault::Form::Guarded && other.form == whole.form &&
                                           other.first == whole.first &&
                                           work_.build.negate(other.nodes[0]) == whole.nodes[0]) {
    return whole.first;
  }
  if (whole.form == Fault::Form::Either && (whole.first == older || whole.second == older)) return newer;
  return intern({.form = Fault::Form::Either, .first = older, .second = newer});
}

// Leaves out the sites near the top of `fault` that the guards rule out.
FaultId Faults::without(FaultId id, std::vector<NodeId>& guards, int& effort) {
  if (--effort < 0) return id;
  const Fault fault = faults_[id];
  switch (fault.form) {
    case Fault::Form::Site:
      return work_.bounds.isImpossible(siteOf(id).check.failed, guards) ? FaultId{} : id;
    case Fault::Form::Either: {
      const FaultId second = without(fault.second, guards, effort);
      return either(without(fault.first, guards, effort), second);
    }
    case Fault::Form::Guarded: {
      guards.push_back(fault.nodes[0]);
      const FaultId rest = without(fault.first, guards, effort);
      guards.pop_back();
      return rest ? intern({.form = Fault::Form::Guarded, .first = rest, .nodes = fault.nodes}) : rest;
    }
    case Fault::Form::Over: {
      const auto usesIndex = [&](NodeId guard) {
        return ir::contains(work_.dependence.freeIndexes(guard), fault.nodes[0]);
      };
      if (std::any_of(guards.begin(), guards.end(), usesIndex))
        return id;  // in the guard, that Index is another loop's
      return over(fault.nodes[0], without(fault.first, guards, effort));
    }
    case Fault::Form::Ordinary:
    case Fault::Form::Stored:
    case Fault::Form::Read:
      break;
  }
  return id;
}

FaultId Faults::guarded(NodeId condition, FaultId fault) {
  if (!fault || work_.build.isTrue(condition)) return fault;
  if (work_.build.isFalse(condition)) return {};
  std::vector<NodeId> guards = {condition};
  int effort = 16;
  const FaultId rest = without(fault, guards, effort);
  return rest ? intern({.form = Fault::Form::Guarded, .first = rest, .nodes = {condition}}) : rest;
}

FaultId Faults::over(NodeId index, FaultId fault) {
  return fault ? intern({.form = Fault::Form::Over, .first = fault, .nodes = {index}}) : fault;
}

FaultId Faults::ordinary(FaultId fault) {
  return fault && faults_[fault].structural ? intern({.form = Fault::Form::Ordinary, .first = fault}) : fault;
}

FaultId Faults::read(FaultId fault, const std::vector<NodeId>& loops, const std::vector<NodeId>& coordinates) {
  if (!fault) return fault;
  const std::vector<NodeId> used = work_.nest(faults_[fault].free);
  std::vector<NodeId> replaced;
  replaced.reserve(used.size());
  for (NodeId index : used)
    replaced.push_back(coordinates[std::find(loops.begin(), loops.end(), index) - loops.begin()]);
  if (replaced == used) return fault;
  const FaultId stored = intern({.form = Fault::Form::Stored, .first = fault});
  return intern({.form = Fault::Form::Read, .first = stored, .nodes = std::move(replaced)});
}

}  // namespace opc::lower
