// The faults that a value carries. They form a graph of their own beside the IR, so that simplifying a value never
// loses one. A fault is a function of Indexes, as a node is; its parts come before it, and equal faults are one.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "lower/workspace.h"

namespace opc::lower {

struct Fault;
using FaultId = Id<Fault>;  // none is no fault

// One place where a call can fail, such as a subscript or a division.
struct Site {
  ir::Check check;
  // It concerns sizes or a requirement, so it counts even if the array that carries it has no element.
  bool structural = false;

  // Set if the site fails when check.values[0] is below `lowest` or not below `limit`. Either may be absent.
  struct Range {
    ir::NodeId lowest;
    ir::NodeId limit;
  };
  std::optional<Range> range;

  // Set if the site fails when `op` of check.values wraps.
  struct Wrapping {
    Operator op;
    ir::NodeId result;
  };
  std::optional<Wrapping> wrapping;
};

struct Fault {
  enum class Form : uint8_t {
    Site,      // Faults::siteOf
    Either,    // `first` or `second`
    Guarded,   // `first`, where nodes[0] is true
    Over,      // `first`, at some value of the Index nodes[0]
    Ordinary,  // `first`, whose structural Sites count only where the others would
    Stored,    // `first`, at those elements of a Temporary that a Read reaches
    Read,      // the Stored `first`, with `nodes` in place of its Indexes
  };
  Form form;
  FaultId first;
  FaultId second;
  std::vector<ir::NodeId> nodes;

  ir::IndexSet free;
  uint32_t step = 0;  // as ir::Dependence::stepOf
  uint32_t site = 0;
  // Whether it includes a structural Site, and any other.
  bool structural = false;
  bool ordinary = false;
};

class Faults {
 public:
  explicit Faults(Workspace& workspace) : work_(workspace) {}

  const Fault& operator[](FaultId id) const { return faults_[id]; }
  const Site& siteOf(FaultId id) const { return sites_[faults_[id].site]; }

  // These make a Fault of the form that they name, or none if they can tell that it never occurs.
  FaultId at(Site site);
  FaultId either(FaultId first, FaultId second);
  FaultId guarded(ir::NodeId condition, FaultId fault);
  FaultId over(ir::NodeId index, FaultId fault);
  FaultId ordinary(FaultId fault);
  // The fault of the element at `coordinates` of a Temporary, which has `fault` at `loops`.
  FaultId read(FaultId fault, const std::vector<ir::NodeId>& loops, const std::vector<ir::NodeId>& coordinates);

 private:
  void dependOn(Fault& fault, ir::NodeId node);
  FaultId intern(Fault fault);
  FaultId without(FaultId fault, std::vector<ir::NodeId>& guards, int& effort);

  Workspace& work_;
  Store<Fault> faults_;
  std::vector<Site> sites_;
  std::map<std::pair<ir::NodeId, std::string>, FaultId> bySite_;
  std::map<std::tuple<Fault::Form, FaultId, FaultId, std::vector<ir::NodeId>>, FaultId> byParts_;
};

}  // namespace opc::lower
