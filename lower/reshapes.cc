#include "lower/reshapes.h"

namespace opc::lower {
namespace {

using enum Operator;
using ir::NodeId;

// The a of a * n, or none.
NodeId multipleOf(const ir::Builder& build, NodeId product, NodeId n) {
  if (!build.applies(product, Mul)) return {};
  const std::vector<NodeId>& factors = build[product].operands;
  return factors[1] == n ? factors[0] : factors[0] == n ? factors[1] : NodeId{};
}

}  // namespace

NodeId applyInReshape(Workspace& work, Operator op, NodeId left, NodeId right) {
  ir::Builder& build = work.build;
  if (op == Add && build.applies(right, Rem)) {
    const std::vector<NodeId> parts = build[right].operands;
    const NodeId quotient = multipleOf(build, left, parts[1]);
    if (quotient && build.applies(quotient, Div) && build[quotient].operands == parts) return parts[0];
  }
  if ((op == Div || op == Rem) && build.applies(left, Add)) {
    const std::vector<NodeId> parts = build[left].operands;
    const NodeId whole = multipleOf(build, parts[0], right);
    // Data could make the product wrap into the range.
    if (whole && !work.dependence.readsMemory(whole) && work.bounds.isInRange(parts[1], right, left)) {
      return op == Div ? whole : parts[1];
    }
  }
  return build.apply(op, {left, right});
}

}  // namespace opc::lower
