#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/ir.h"

namespace opc::ir {

// Adds nodes to a kernel. Equal nodes are one node; integer and boolean operations are folded and simplified, which
// never changes a value. Floats are left as written. Any call may invalidate references to nodes.
class Builder {
 public:
  explicit Builder(Kernel& kernel);

  Kernel& kernel() { return kernel_; }
  const Node& operator[](NodeId id) const { return kernel_.nodes[id]; }
  Kind kindOf(NodeId id) const { return kernel_.nodes[id].kind; }
  // The value of an integer or boolean Constant, as ir/integer.h holds it.
  std::optional<int64_t> integerOf(NodeId id) const;
  bool isTrue(NodeId id) const { return integerOf(id) == 1; }
  bool isFalse(NodeId id) const { return integerOf(id) == 0; }
  bool applies(NodeId id, Operator op) const { return (*this)[id].form == Form::Apply && (*this)[id].op == op; }

  // Any node. The result takes its name and line if it has none.
  NodeId add(Node node);

  NodeId constant(Kind kind, constant::Bits bits);
  NodeId integer(int64_t value, Kind kind = Kind::Int64);
  NodeId boolean(bool truth) { return integer(truth ? 1 : 0, Kind::Bool); }
  NodeId index(NodeId extent, uint32_t number);
  NodeId load(BufferId buffer, std::vector<NodeId> indices, bool proven = false);
  NodeId apply(Operator op, std::vector<NodeId> operands);
  NodeId select(NodeId condition, NodeId then, NodeId otherwise);
  NodeId convert(Kind kind, NodeId value);
  NodeId reduce(Reduction reduction, NodeId element, NodeId filter, const std::vector<NodeId>& indexes);

  NodeId both(NodeId a, NodeId b) { return apply(Operator::LogicalAnd, {a, b}); }
  NodeId either(NodeId a, NodeId b) { return apply(Operator::LogicalOr, {a, b}); }
  NodeId negate(NodeId condition) { return apply(Operator::Not, {condition}); }
  // Applies `op` to `a` and a constant of its kind.
  NodeId applyWith(Operator op, NodeId a, int64_t b) { return apply(op, {a, integer(b, kindOf(a))}); }

  // Gives the node the author's name and line, unless it has them already or is a Constant.
  void label(NodeId id, std::string_view name, uint32_t line);

 private:
  NodeId intern(Node node);

  Kernel& kernel_;
  std::unordered_multimap<size_t, NodeId> byHash_;
};

// A simpler node with the same value, or none.
NodeId simplify(Builder& builder, const Node& node);

}  // namespace opc::ir
