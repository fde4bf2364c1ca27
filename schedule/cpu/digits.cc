// A stage that flattens an array reads it at [i / n, i % n], which vectors would have to gather. This pass makes those
// two digits the loops, or writes out each value of the second if n is tiny.
#include <algorithm>
#include <optional>

#include "ir/copier.h"
#include "ir/costs.h"
#include "ir/walk.h"
#include "schedule/cpu/passes.h"

namespace opc::schedule::cpu {
namespace {

using enum Operator;
using ir::NodeId;

class Splitter {
 public:
  explicit Splitter(ir::Kernel& kernel) : kernel_(kernel), build_(kernel), dependence_(kernel) {}

  void split(ir::Stage& stage) {
    const auto endsInLoop = [&](const ir::Write& write) {
      return !write.accumulate && !write.indices.empty() && write.indices.back() == stage.loops.back();
    };
    if (stage.loops.empty() || !stage.checks.empty() || !std::ranges::all_of(stage.writes, endsInLoop)) return;
    const NodeId loop = stage.loops.back();
    const NodeId base = baseOf(stage, loop);
    if (!base) return;

    const uint32_t depth = build_[loop].number;
    const NodeId high = stage.loops.back() = build_.index(build_.apply(Div, {build_[loop].operands[0], base}), depth);
    std::vector<NodeId> lows;
    if (const std::optional<int64_t> count = build_.integerOf(base); count > 0 && count <= cost::kMostWrittenOut) {
      for (int64_t low = 0; low < *count; ++low) lows.push_back(build_.integer(low));
    } else {
      lows = {stage.loops.emplace_back(build_.index(base, depth + 1))};
    }
    const std::vector<ir::Write> writes = std::exchange(stage.writes, {});
    for (const NodeId low : lows) {
      const NodeId whole = build_.apply(Add, {build_.apply(Mul, {high, base}), low});
      ir::Copier copier(kernel_, dependence_, build_, dependence_);
      copier.replace = [&](NodeId id, const ir::Renaming& renaming) {
        const bool isDigit = (build_.applies(id, Div) || build_.applies(id, Rem)) && build_[id].operands[1] == base &&
                             ir::renamed(build_[id].operands[0], renaming) == whole;
        return !isDigit ? NodeId{} : build_[id].op == Div ? high : low;
      };
      const auto copy = [&](NodeId& id) { id = id ? copier.copy(id, {{loop, whole}}) : id; };
      for (ir::Write write : writes) {
        std::ranges::for_each(write.indices, copy);
        copy(write.value);
        copy(write.guard);
        stage.writes.push_back(std::move(write));
      }
    }
  }

 private:
  // The n of an i / n or an i % n that is marked kWholeDigits, or none.
  NodeId baseOf(const ir::Stage& stage, NodeId loop) const {
    NodeId base;
    ir::Reach reach(kernel_);
    for (const ir::Write& write : stage.writes) {
      reach.from(write.value, [&](NodeId id) {
        const ir::Node& node = build_[id];
        if (node.form == ir::Form::Apply && node.number == ir::kWholeDigits && node.operands[0] == loop)
          base = node.operands[1];
      });
    }
    return base;
  }

  ir::Kernel& kernel_;
  ir::Builder build_;
  ir::Dependence dependence_;
};

}  // namespace

void splitDigits(ir::Kernel& kernel) {
  const auto isMarked = [](const ir::Node& node) {
    return node.form == ir::Form::Apply && node.number == ir::kWholeDigits;
  };
  if (std::ranges::none_of(kernel.nodes, isMarked)) return;
  Splitter splitter(kernel);
  for (ir::Stage& stage : kernel.stages) splitter.split(stage);
}

}  // namespace opc::schedule::cpu
