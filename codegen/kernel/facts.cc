#include "codegen/kernel/facts.h"

#include <algorithm>

namespace opc::codegen {

using ir::Form;
using Role = ir::Buffer::Role;

Facts::Facts(const ir::Kernel& kernel) : kernel_(kernel), dependence_(kernel), buffers_(kernel.buffers.size()) {
  studyStages();
  studyReads();
  nodes_.reserve(kernel.nodes.size());
  for (const ir::Node& node : kernel.nodes) nodes_.push_back(study(node));
}

bool Facts::isArgument(ir::BufferId id) const {
  return buffer(id).role == Role::Input || buffer(id).role == Role::Output;
}

bool Facts::isPerElement(ir::BufferId id) const {
  return isArgument(id) ? buffer(id).batched : buffer(id).role == Role::Temporary;
}

void Facts::studyStages() {
  uint32_t next = 0;
  for (const ir::Stage& stage : kernel_.stages) {
    ++next;
    checksInLoops_ = checksInLoops_ || (!stage.loops.empty() && !stage.checks.empty());
    for (const ir::Write& write : stage.writes) {
      BufferFacts& facts = buffers_[write.buffer.index];
      const bool writtenBefore = facts.written && facts.ready != next;
      facts.changes = facts.changes || writtenBefore || write.accumulate || buffer(write.buffer).role == Role::Input;
      facts.written = true;
      facts.ready = next;
      writesShared_ = writesShared_ || !isPerElement(write.buffer);
    }
  }
}

// Lowering leaves unused nodes behind, and their Loads do not count.
void Facts::studyReads() {
  std::vector<bool> used(kernel_.nodes.size());
  const auto use = [&](ir::NodeId id) {
    if (id) used[id.index] = true;
  };
  for (const ir::Stage& stage : kernel_.stages) {
    std::ranges::for_each(stage.loops, use);
    for (const ir::Check& check : stage.checks) {
      use(check.failed);
      std::ranges::for_each(check.values, use);
    }
    for (const ir::Write& write : stage.writes) {
      use(write.value);
      use(write.guard);
      std::ranges::for_each(write.indices, use);
    }
  }
  for (uint32_t i = kernel_.nodes.size(); i-- > 0;) {
    if (!used[i]) continue;
    const ir::Node& user = node({i});
    std::ranges::for_each(user.operands, use);
    if (user.form == Form::Load) buffers_[user.buffer.index].read = true;
  }
}

NodeFacts Facts::study(const ir::Node& user) const {
  NodeFacts facts;
  for (const ir::NodeId operand : user.operands) {
    const NodeFacts& other = of(operand);
    facts.perElement = facts.perElement || other.perElement;
    facts.changes = facts.changes || other.changes;
    facts.ready = std::max(facts.ready, other.ready);
    facts.level = std::max(facts.level, other.level);
  }
  if (user.form == Form::Load) {
    const BufferFacts& source = of(user.buffer);
    facts.perElement = facts.perElement || isPerElement(user.buffer) || source.written;
    facts.changes = facts.changes || source.changes;
    if (!source.changes) facts.ready = std::max(facts.ready, source.ready);
  } else if (user.form == Form::Reduce) {
    ++facts.level;
    // An absurd extent would run for ever if the loop went ahead of the check that is to refuse it.
    for (size_t i = 2; checksInLoops_ && i < user.operands.size(); ++i) {
      facts.perElement = facts.perElement || node(node(user.operands[i]).operands[0]).form != Form::Size;
    }
  }
  return facts;
}

int costOf(const ir::Node& node) {
  using enum Operator;
  if (node.form == Form::Constant || node.form == Form::Index || node.form == Form::Size) return 0;
  if (node.form != Form::Apply) return 1;
  const int parts = is(node.kind, kComplex) ? 3 : 1;
  switch (node.op) {
    case Div:
    case Rem:
    case Sqrt:
    case Rsqrt:
      return 5 * parts;
    case Exp:
    case Exp2:
      return 14;
    case Expm1:
    case Log:
    case Log2:
    case Log1p:
    case Tanh:
    case Erf:
      return 24;
    case Pow:
    case Sin:
    case Cos:
    case Tan:
    case Atan2:
      return 80;
    default:
      return parts;
  }
}

}  // namespace opc::codegen
