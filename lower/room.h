// How large an array a gradient may keep, if its memory is to be a constant factor of its op's.
#pragma once

#include <vector>

#include "graph/domains.h"
#include "graph/growth.h"

namespace opc::lower {

// There is room for a vector, and for what is no larger than an argument or an array that the op itself keeps.
class Room {
 public:
  // `stored` tells for each term whether the op keeps it.
  Room(const Graph& graph, const Domains& domains, const Signature& signature, const std::vector<bool>& stored);

  // For an element at each value of the term's free Indexes and dimensions.
  bool holds(TermId id) const { return holds(sizeOf(id), differs_[id.index]); }
  // What each batch element has its own of needs room among such arrays.
  bool holds(const Growth& size, bool forEachElement) const;
  // Whether every batch element goes over an array that large anyway.
  bool elementsHave(const Growth& size) const;

  Growth sizeOf(TermId id) const;
  bool differs(TermId id) const { return differs_[id.index]; }  // between batch elements

 private:
  const Graph& graph_;
  const Domains& domains_;
  std::vector<uint32_t> lists_;
  std::vector<bool> differs_;
  std::set<Growth> shared_;
  std::set<Growth> ofElement_;
};

}  // namespace opc::lower
