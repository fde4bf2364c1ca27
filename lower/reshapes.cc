#include "lower/reshapes.h"

#include <algorithm>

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

// Sizes do not wrap, so a product is a multiple of its factors.
bool isMultiple(Workspace& work, NodeId size, NodeId n) {
  ir::Builder& build = work.build;
  const auto equatesToMultiple = [&](const ir::Check& check) {
    if (!build.applies(check.failed, Ne)) return false;
    const std::vector<NodeId>& sides = build[check.failed].operands;
    return std::ranges::count(sides, size) > 0 && multipleOf(build, sides[sides[0] == size ? 1 : 0], n);
  };
  return multipleOf(build, size, n) || std::ranges::any_of(work.kernel.preconditions, equatesToMultiple) ||
         work.bounds.isImpossible(build.apply(Lt, {build.apply(Mul, {build.apply(Div, {size, n}), n}), size}));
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
  const NodeId result = build.apply(op, {left, right});
  if ((op == Div || op == Rem) && build[left].form == ir::Form::Index && build.applies(result, op))
    work.digits.insert(result);
  return result;
}

void markWholeDigits(Workspace& work) {
  for (const NodeId digit : work.digits) {
    const NodeId extent = work.build[work.build[digit].operands[0]].operands[0];
    const NodeId base = work.build[digit].operands[1];
    if (!work.dependence.isUniform(extent) || !work.dependence.isUniform(base) || !work.bounds.isNotNegative(base))
      continue;
    if (isMultiple(work, extent, base)) work.kernel.nodes[digit].number = ir::kWholeDigits;
  }
}

}  // namespace opc::lower
