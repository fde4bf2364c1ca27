#pragma once

#include <cstdint>
#include <vector>

#include "ir/ir.h"

namespace opc::ir {

// Indexes in the order of their ids, so an Index comes after those that its extent uses.
using IndexSet = std::vector<NodeId>;

IndexSet unite(const IndexSet& a, const IndexSet& b);
IndexSet subtract(const IndexSet& a, const IndexSet& b);
bool contains(const IndexSet& set, NodeId index);

// What each node of a kernel depends on. It follows the kernel as nodes are added.
class Dependence {
 public:
  explicit Dependence(const Kernel& kernel) : kernel_(kernel) {}

  // The Indexes that the node is a function of: those it reaches that no Reduce on the way binds. An Index is a
  // function of itself and of those in its extent. The reference is valid until a newer node is asked about.
  const IndexSet& freeIndexes(NodeId node) { return of(node).free; }
  // Whether the node may be a size: it uses no Index or Reduce, and loads only rank-0 inputs without `...`.
  bool isUniform(NodeId node) { return of(node).uniform; }
  bool readsMemory(NodeId node) { return of(node).readsMemory; }
  // The number of the innermost serial loop between whose steps it may differ, or 0.
  uint32_t stepOf(NodeId node) { return of(node).step; }
  // Whether it has a Load with a version, other than in the extent of a Step.
  bool readsVariable(NodeId node) { return of(node).readsVariable; }

 private:
  struct Entry {
    IndexSet free;
    bool uniform = true;
    bool readsMemory = false;
    bool readsVariable = false;
    uint32_t step = 0;
  };
  const Entry& of(NodeId node);

  const Kernel& kernel_;
  std::vector<Entry> entries_;
};

}  // namespace opc::ir
