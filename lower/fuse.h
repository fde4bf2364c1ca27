#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/domains.h"
#include "ir/demand.h"
#include "lower/faults.h"

namespace opc::lower {

// One element of a term.
struct Element {
  ir::NodeId value;
  FaultId fault;
};

// Turns terms into scalar IR. An array is a function of its coordinates, so it is fused into whatever reads it, unless
// it is chosen for a Temporary; then a stage that fills the Temporary is added to the kernel.
class Fuser {
 public:
  Fuser(const Graph& graph, const Domains& domains, Workspace& workspace, Faults& faults)
      : graph_(graph), domains_(domains), work_(workspace), build_(workspace.build), faults_(faults) {}

  // Says for each term whether it goes in a Temporary. Until this is called, only scalars may be asked for.
  void store(std::vector<bool> chosen);

  // The term's element at `axes`. A term of lower rank takes the last of them.
  Element elementOf(TermId term, const std::vector<ir::NodeId>& axes = {});

  // The stages that add the Parts of a Scatter without free Indexes straight to a buffer.
  std::vector<ir::Stage> addParts(TermId scatter, ir::BufferId buffer);

  // The value of a variable, as a statement has left it in a buffer.
  struct Resident {
    ir::BufferId buffer;
    uint32_t version;
    FaultId fault;   // of every element
    ir::NodeId row;  // or, if there is this Index, of the row that it picks
  };
  // A Step or a resident term must be defined before anything reads it. `steps` ends with the Step's own node.
  void define(TermId step, std::vector<ir::NodeId> steps) { steps_[step] = std::move(steps); }
  void define(TermId id, Resident resident) { residents_[id] = resident; }
  const Resident& residentOf(TermId id) const { return residents_.at(id); }
  // The serial loops that the term is computed in.
  std::vector<ir::NodeId> stepsAround(TermId id) const;
  // An element of a term whose free Indexes `position` binds.
  Element elementIn(TermId term, const Coordinates<ir::NodeId>& position);

  // The site for an index of an array; `span` is where it is written.
  FaultId checkIndex(ir::NodeId index, ir::NodeId size, size_t dimension, std::string_view array, Span span);

 private:
  using Position = Coordinates<ir::NodeId>;
  using Elements = std::vector<Element>;

  struct Temporary {
    ir::BufferId buffer;
    std::vector<ir::NodeId> loops;
    FaultId fault;
  };

  Element elementAt(const ir::Place& goal);
  std::optional<Element> need(TermId term, const Position& position);
  std::optional<Elements> need(std::span<const TermId> terms, const Position& position);

  std::optional<Element> readTemporary(TermId id, const std::vector<ir::NodeId>& coordinates);
  std::optional<Temporary> fillTemporary(TermId id);
  // rows.cc
  std::optional<Temporary> fillRows(TermId id);
  // scatter.cc
  std::optional<Temporary> fillScatter(TermId id, const std::vector<ir::NodeId>& loops);
  template <class Need>
  std::optional<std::vector<ir::Stage>> stagesOfParts(TermId id, const std::vector<ir::NodeId>& outer, Need need);
  void aim(std::vector<ir::Stage>& stages, ir::BufferId buffer);
  // accumulate.cc
  std::optional<Element> readRunning(const Term& input, const Position& position);

  std::optional<Element> compute(TermId id, const std::vector<ir::NodeId>& coordinates);
  std::optional<Element> subscript(const Term& term, Position& position);
  std::optional<Element> build(const Term& term, Position& position);
  std::optional<Element> reduce(const Term& term, Position& position, uint32_t depth);
  Element combine(TermId id, const Elements& operands, const Position& position);
  Element attribute(const Term& term, const Elements& operands);
  Element table(const Term& term, ir::NodeId index);
  Element apply(TermId id, const Elements& operands);
  Element require(const Term& term, const Elements& operands);

  FaultId faultOf(const Elements& operands);
  FaultId at(std::optional<Site> site, Span span);
  std::string_view nameOf(TermId id) const;
  std::string_view nameOfMisfit(TermId id) const;

  const Graph& graph_;
  const Domains& domains_;
  Workspace& work_;
  ir::Builder& build_;
  Faults& faults_;
  std::vector<bool> chosen_;
  std::unordered_map<TermId, Temporary> temporaries_;
  std::vector<std::pair<Kind, constant::Table>> tables_;  // no two are equal
  std::unordered_map<TermId, std::vector<ir::NodeId>> steps_;
  std::unordered_map<TermId, Resident> residents_;
  ir::Demand<Element> demand_;
  std::set<const TermIds*> askedFor_;  // the indices of updates that readRunning has needed
};

}  // namespace opc::lower
