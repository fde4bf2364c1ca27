// Makes one round of an op with lists, as an ordinary op that has only the tensors which it uses.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "graph/lists.h"
#include "ir/ir.h"
#include "lower/rewrite.h"

namespace opc::lower {

// Whether no round computes the term where it reads it: a Join, a Total, an Accumulator's Scatter, or a computed value
// that the batch shares.
bool isAlwaysHeld(const Graph& graph, const Term& term);

// A held term that one round clears, and to which the calls of others add, one after another. If it has a batch, those
// see it as a table with a row for each batch element, and the next held tensor has the numbers of the rows.
struct Accumulator {
  TermId scatter;                   // the term itself, or what that sums over the batch
  bool overBatch;                   // each batch element adds to it
  std::optional<uint32_t> batchOf;  // the output whose own batch it has, in place of the call's
};

// What all rounds of an op have in common.
struct RoundSource {
  const Graph& graph;
  const Signature& signature;
  std::vector<bool> differs;             // by term: whether it does between batch elements
  std::map<TermId, uint32_t> held;       // the terms that are stored, each with its number among the call's tensors
  std::map<TermId, ir::EachSize> sizes;  // the terms that are a dimension of a list's tensor, or of a held one
  std::map<TermId, Accumulator> accumulators;
};

class RoundDraft {
 public:
  RoundDraft(const RoundSource& source, uint32_t list, bool batched, std::optional<uint32_t> batchOf = {});
  RoundDraft(const RoundDraft&) = delete;
  RoundDraft& operator=(const RoundDraft&) = delete;

  // All of these take terms of the op's graph.
  void require(TermId condition) { graph_.requirements.push_back({condition}); }
  void setOutput(uint32_t number, const std::optional<Parting>& parting);
  void addUpdate(const Graph::Update& update) { graph_.updates.push_back(update); }
  // Computes a held term. It may be `stored`, its faults may count, or both.
  void produce(TermId held, bool stored, bool counts);
  // These two take an Accumulator. Its Parts are those that the round's list adds.
  void clear(TermId held);
  void addTo(TermId held, TermIds parts);
  // Once this has been called, only the faults that it is given count.
  void countFaults(TermId value, const TermIds& shape);

  ir::Round finish(const std::function<ir::Kernel(Graph, const Signature&)>& lower) &&;

 private:
  const Term& termOf(TermId id) const { return source_.graph.terms[id]; }
  bool isRead(TermId id) const;
  void copyTerms();
  TermId remake(TermId id);
  TermId sizeFor(std::string_view name, ir::EachSize size);
  uint32_t inputFor(uint32_t number, const TermIds& shape);
  TermId read(TermId array, const Term& as, int axis);
  uint32_t addInput(ir::RoundOperand operand, Argument declared, Graph::Tensor tensor);
  void addOutput(ir::RoundOperand operand, Argument declared, Graph::Tensor tensor, TermId value);
  TermIds copied(TermIds ids) const;
  void finishAccumulators();
  void dropUnread();

  const RoundSource& source_;
  ir::Round round_;
  Graph graph_;  // its roots are the op's terms until they are copied
  Terms terms_;
  TermIds copies_;  // by term of the op's graph
  TermIds produced_;
  // By output. Their results are made once the terms have been copied.
  std::map<uint32_t, TermForm> cleared_;  // a Constant, or the Position
  std::map<uint32_t, std::pair<TermId, TermIds>> added_;
  std::map<uint32_t, uint32_t> inputs_;  // by the op's input
  std::vector<ir::RoundOperand> outputs_;
};

// If a kernel only works element by element on tensors of one shape: the same kernel with their dimensions in its
// batch.
std::optional<ir::Kernel> flattened(ir::Kernel kernel);

}  // namespace opc::lower
