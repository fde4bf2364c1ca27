// Turns terms of an inlined graph into nodes of a SizeProgram. An array becomes its element at given coordinates,
// unless it is wanted as a list.
#pragma once

#include <functional>
#include <map>

#include "graph/domains.h"
#include "ir/size_program.h"

namespace opc::lower {

class SizeBuilder {
 public:
  // The op's own attributes are the first `attributeCount` of the signature; the lists that inputs bind follow.
  SizeBuilder(const Graph& graph, const Signature& signature, size_t attributeCount, Store<ir::SizeNode>& nodes)
      : graph_(graph),
        signature_(signature),
        attributeCount_(attributeCount),
        domains_(graph, signature),
        nodes_(nodes) {}

  // A scalar or a vector that has no free Index.
  ir::SizeId nodeOf(TermId id);
  ir::SizeId attributeList(size_t number);
  // False if a part of it was too deep or too large, or has complex numbers, and so has become Unknown.
  bool isWhole(ir::SizeId id) const { return facts_[id.index].whole; }
  bool isConstant(ir::SizeId id) const { return nodes_[id].form == Form::Constant; }

 private:
  using Id = ir::SizeId;
  using Ids = std::vector<Id>;
  using Form = ir::SizeNode::Form;
  using Place = Coordinates<Id>;

  struct Facts {
    Ids free;  // Indexes, in order
    int depth;
    bool whole;
  };

  Id add(ir::SizeNode node);
  Id unknown() { return add({Form::Unknown}); }
  Id constant(int64_t word, Kind kind = Kind::Int64) {
    return add({.form = Form::Constant, .kind = kind, .number = word});
  }
  Id select(Id condition, Id then, Id otherwise);
  Id apply(Operator op, Kind kind, const Ids& operands);
  Id compare(Operator op, Id a, Id b);
  Id convert(Kind from, Kind to, Id value);
  Id require(Id condition, std::string text, const Ids& shown);
  Id provided(Id value, const Ids& checks);
  Id loop(Id extent, Id start, const std::function<Id(Id index, Id carried)>& step);
  Id loops(std::span<const TermId> indexes, const Place& place, Id start,
           const std::function<Id(const Place&, Id carried)>& step);

  Id at(TermId id, const Place& place);
  Id at(TermId id, Place place, Ids axes);
  Id compute(TermId id, Place place);
  Id attribute(const Term& term, const Place& place);
  Id applied(const Term& term, const Place& place);
  Id fitted(const Term& term, const Place& place);
  Id subscript(const Term& term, const Place& place);
  Id checkIndex(Id index, Id size, size_t dimension, std::string_view name);
  Id identityOf(Reduction reduction, Kind kind);
  Id reduction(const Term& term, const Place& place);
  Id alongRow(const Term& term, const Place& place);
  Id list(TermId id);
  Ids structuralChecks(TermId root, const Domain& outer, const Place& place);

  const Graph& graph_;
  const Signature& signature_;
  size_t attributeCount_;
  Domains domains_;
  Store<ir::SizeNode>& nodes_;
  std::vector<Facts> facts_;
  std::map<std::pair<std::vector<int64_t>, std::string>, Id> added_;
  std::map<std::pair<TermId, Ids>, Id> elements_;
  std::map<TermId, Id> lists_;
  int depth_ = 0;
};

}  // namespace opc::lower
