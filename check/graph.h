// Builds the nodes of an instance, and keeps what the checker knows about each.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "check/symbols.h"

namespace opc::check {

struct Known {
  constant::Value value;
  bool byDefault = false;  // only if the attributes have their defaults
};

class Graph {
 public:
  explicit Graph(const Target& target) : target_(target) {}

  Instantiation instance;

  const Node& operator[](NodeId id) const { return instance.nodes[id]; }
  const std::vector<NodeId>& shapeOf(NodeId id) const { return instance.nodes[id].shape; }

  // The caller sets `uniform` on an Input, and for a Call says by it whether the callee is a func.
  NodeId add(Node node, std::optional<Known> known = {});
  // `fitted` is `exact` as `kind` stores it.
  NodeId constant(const constant::Value& fitted, Kind kind, Span span, const constant::Value& exact);
  NodeId integer(int64_t number, Span span);
  NodeId truth(bool holds, Span span);
  // A comparison or a logical operator on scalars.
  NodeId test(Operator op, std::vector<NodeId> operands, Span span);
  // Gives `node` itself if it is stored so already.
  NodeId convert(Form form, NodeId node, Kind kind, Span span);
  NodeId index(NodeId extent, Span span, std::string_view name = {});
  NodeId subscript(NodeId array, std::span<const NodeId> indices, Span span);
  NodeId build(NodeId element, std::span<const NodeId> indices, Span span);
  // One Index for each of the sizes.
  std::vector<NodeId> indicesOver(std::vector<NodeId> sizes, Span span);
  void rename(NodeId node, std::string_view name);

  // A choice stands for a weak value whose constants have no type yet. It is never part of the finished instance:
  // ExprChecker::settle makes a copy for each kind that it meets.
  NodeId untypedConstant(const constant::Value& exact, Kind untyped, Span span);
  NodeId choice(Node node);
  bool isChoice(NodeId id) const { return facts_[id.index].choice; }
  bool choosesAboveInt64(NodeId id) const { return facts_[id.index].aboveInt64; }
  // Says that the node is an infinity or a NaN, at least by default. No Known can hold one.
  void assumeNonFinite(NodeId id, double value) { facts_[id.index].nonFinite = static_cast<float>(value); }

  // Null if it is not known. Like those below, the pointer is valid until the next node is added.
  const Known* known(NodeId id) const { return find(facts_[id.index].known); }
  // The value if it does not depend on defaults, or null.
  const constant::Value* certain(NodeId id) const;
  // A constant's value before it was rounded; null for an infinity or a NaN.
  const constant::Value* exact(NodeId id) const;
  // Uniform nodes that are the same expression, or the same number, have the same canonical one.
  NodeId canonical(NodeId root);
  bool readsInput(NodeId id) const { return facts_[id.index].readsInput; }

  // Gives up the instance, without the nodes that nothing uses.
  Instantiation finish();

 private:
  struct Facts {
    NodeId canonical{};  // found when it is asked for
    Id<Known> known{};
    Id<Known> exact{};
    float nonFinite = 0;
    bool choice = false;
    bool aboveInt64 = false;
    bool readsInput = false;
  };

  bool isUniform(const Node& node) const;
  std::optional<Known> deduce(const Node& node) const;
  std::optional<bool> testNonFinite(const Node& node) const;
  NodeId canonicalOf(NodeId id);
  const Known* find(Id<Known> id) const { return id ? &values_[id] : nullptr; }

  const Target& target_;
  std::vector<Facts> facts_;
  Store<Known> values_;
  std::map<std::vector<uint64_t>, NodeId> expressions_;
};

bool exceedsInt64(const constant::Value& integer);
// The kind of the same width for `int`, `uint` and `uintptr`; any other kind is itself.
Kind sized(Kind kind, const Target& target);
// Kind::Invalid if there is none.
Kind findKind(KindFlags exactFlags, int bits);

}  // namespace opc::check
