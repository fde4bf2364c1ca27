#include "lower/extremes.h"

#include <map>

#include "lower/sites.h"

namespace opc::lower {
namespace {

using enum Operator;
using ir::NodeId;

// base + the sum of step * Index. Wrapping arithmetic is a ring, so collecting the steps keeps the value.
struct Affine {
  NodeId base;
  std::map<NodeId, NodeId> steps;
  int effort = 64;

  // Adds factor * value.
  bool add(Workspace& work, NodeId factor, NodeId value) {
    ir::Builder& build = work.build;
    if (--effort < 0) return false;
    if (work.dependence.isUniform(value)) {
      base = build.apply(Add, {base, build.apply(Mul, {factor, value})});
      return true;
    }
    const ir::Node node = build[value];
    if (node.form == ir::Form::Index) {
      NodeId& step = steps[value];
      step = step ? build.apply(Add, {step, factor}) : factor;
      return work.dependence.isUniform(node.operands[0]);
    }
    if (node.form != ir::Form::Apply) return false;
    const NodeId left = node.operands.front();
    const NodeId right = node.operands.back();
    if (node.op == Add) return add(work, factor, left) && add(work, factor, right);
    if (node.op == Sub) return add(work, factor, left) && add(work, build.apply(Neg, {factor}), right);
    if (node.op == Neg) return add(work, build.apply(Neg, {factor}), left);
    if (node.op != Mul) return false;
    if (work.dependence.isUniform(left)) return add(work, build.apply(Mul, {factor, left}), right);
    return work.dependence.isUniform(right) && add(work, build.apply(Mul, {factor, right}), left);
  }
};

}  // namespace

std::optional<Extremes> findExtremes(Workspace& work, NodeId value) {
  ir::Builder& build = work.build;
  Affine affine{build.integer(0), {}};
  if (!affine.add(work, build.integer(1), value)) return std::nullopt;

  Extremes extremes{build.boolean(true), build.boolean(false), affine.base, affine.base};
  const auto checked = [&](Operator op, NodeId a, NodeId b) {
    const NodeId wrapped = wraps(build, op, {a, b});
    if (!work.bounds.isImpossible(wrapped)) extremes.wrap = build.either(extremes.wrap, wrapped);
    return build.apply(op, {a, b});
  };
  for (const auto& [index, step] : affine.steps) {
    extremes.exist = build.both(extremes.exist, loopRuns(build, index));
    const NodeId reach = checked(Mul, build.applyWith(Sub, build[index].operands[0], 1), step);
    if (work.bounds.isNotNegative(step)) {
      extremes.greatest = checked(Add, extremes.greatest, reach);
    } else {
      extremes.least = checked(Add, extremes.least, build.applyWith(Min, reach, 0));
      extremes.greatest = checked(Add, extremes.greatest, build.applyWith(Max, reach, 0));
    }
  }
  return extremes;
}

}  // namespace opc::lower
