#include "ir/verify.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "ir/dependence.h"
#include "ir/walk.h"

namespace opc::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), dependence_(kernel) {}

  void run() {
    for (NodeId id{0}; id.index < kernel_.nodes.size(); ++id.index) verifyNode(id);
    for (const Buffer& buffer : kernel_.buffers) {
      for (NodeId size : buffer.shape) {
        if (size) expect(kindOf(size) == Kind::Int64 && dependence_.isUniform(size), size, "is no size");
      }
    }
    for (const Check& check : kernel_.preconditions) {
      verifyCheck(check);
      forEachNodeOfCheck(check, [&](NodeId id) { expect(dependence_.isUniform(id), id, "varies in a precondition"); });
    }
    for (const Stage& stage : kernel_.stages) verifyStage(stage);
  }

 private:
  static void expect(bool holds, NodeId id, std::string_view otherwise) {
    if (!holds) throw std::logic_error(fmt::format("malformed IR: %{} {}", id.index, otherwise));
  }

  Kind kindOf(NodeId id) const { return kernel_.nodes[id].kind; }

  void verifyAccess(NodeId at, BufferId id, const std::vector<NodeId>& indices, Kind kind) const {
    expect(id.index < kernel_.buffers.size() && kernel_.buffers[id].present, at, "has no buffer");
    const Buffer& buffer = kernel_.buffers[id];
    const size_t rank = buffer.shape.size() + (kernel_.batch && buffer.batched ? 1 : 0);
    expect((buffer.summed ? wide(buffer.kind) : buffer.kind) == kind && rank == indices.size(), at,
           "has not its buffer's kind and rank");
    for (NodeId index : indices) expect(kindOf(index) == Kind::Int64, index, "is no int64");
  }

  void verifyLoops(std::span<const NodeId> loops, uint32_t depth) const {
    for (NodeId loop : loops) {
      expect(kernel_.nodes[loop].form == Form::Index && kernel_.nodes[loop].number >= depth, loop, "cannot loop there");
      depth = kernel_.nodes[loop].number + 1;
    }
  }

  void verifyApply(NodeId id, const Node& node) const {
    expect(std::ssize(node.operands) == info(node.op).arity, id, "has the wrong number of operands");
    const Kind kind = kindOf(node.operands[0]);
    expect(accepts(node.op, kind) && !is(kind, kNarrow) && node.kind == resultKind(node.op, kind), id, "is ill-typed");
    for (NodeId operand : node.operands) {
      expect(isShift(node.op) ? is(kindOf(operand), kInteger) : kindOf(operand) == kind, id, "mixes kinds");
    }
  }

  void verifyReduce(NodeId id, const Node& node) {
    expect(node.operands.size() > 2 && kindOf(node.operands[1]) == Kind::Bool, id, "lacks a filter or an Index");
    const Kind element = kindOf(node.operands[0]);
    const ReductionInfo& reduction = info(node.reduction);
    expect(is(element, reduction.accepts) && !is(element, kNarrow), id, "cannot reduce its element");
    expect(node.kind == (reduction.givesIndex ? Kind::Int64 : element), id, "is ill-typed");
    uint32_t depth = 0;
    for (NodeId outer : dependence_.freeIndexes(id)) depth = std::max(depth, kernel_.nodes[outer].number + 1);
    verifyLoops(std::span(node.operands).subspan(2), depth);
  }

  void verifyNode(NodeId id) {
    const Node& node = kernel_.nodes[id];
    const std::vector<NodeId>& operands = node.operands;
    expect(bodyCanHold(node.kind) && !is(node.kind, kQuantized), id, "has a kind that the IR lacks");
    for (NodeId operand : operands) expect(operand < id, id, "comes before an operand");
    switch (node.form) {
      case Form::Constant:
      case Form::Size:
        return expect(operands.empty(), id, "has operands");
      case Form::Position:
        return expect(operands.size() == (kernel_.batch ? 1 : 0), id, "has the wrong number of operands");
      case Form::Attribute:
        return expect(operands.empty() || (operands.size() == 1 && kindOf(operands[0]) == Kind::Int64), id,
                      "has a bad index");
      case Form::Table:
        return expect(node.table && operands.size() == 1 && kindOf(operands[0]) == Kind::Int64, id, "is a bad table");
      case Form::Index:
      case Form::Step:
        return expect(operands.size() == 1 && kindOf(operands[0]) == Kind::Int64, id, "has no extent");
      case Form::Load:
        return verifyAccess(id, node.buffer, operands, node.kind);
      case Form::Apply:
        return verifyApply(id, node);
      case Form::Select:
        return expect(operands.size() == 3 && kindOf(operands[0]) == Kind::Bool && kindOf(operands[1]) == node.kind &&
                          kindOf(operands[2]) == node.kind,
                      id, "is ill-typed");
      case Form::Convert:
        return expect(operands.size() == 1, id, "has the wrong number of operands");
      case Form::Bitcast:
        return expect(operands.size() == 1 && sameWidth(kindOf(operands[0]), node.kind), id, "changes width");
      case Form::Reduce:
        return verifyReduce(id, node);
    }
  }

  void verifyCheck(const Check& check) const { expect(kindOf(check.failed) == Kind::Bool, check.failed, "is no bool"); }

  void verifySteps(const Stage& stage) {
    const auto shared = std::ranges::mismatch(open_, stage.steps).in2 - stage.steps.begin();
    open_ = stage.steps;
    std::set<uint32_t> numbers = {0};
    for (const NodeId step : stage.steps) {
      const Node& node = kernel_.nodes[step];
      expect(node.form == Form::Step && node.number > *numbers.rbegin() && stage.checks.empty(), step,
             "cannot loop there");
      expect(numbers.contains(dependence_.stepOf(node.operands[0])), step, "has an extent from another loop");
      expect(std::ssize(numbers) <= shared || opened_.insert(node.number).second, step, "loops twice");
      numbers.insert(node.number);
    }
    forEachNodeOfStage(stage, [&](NodeId id) {
      expect(numbers.contains(dependence_.stepOf(id)), id, "is used outside its serial loop");
    });
    if (!stage.stop) return;
    expect(kindOf(stage.stop) == Kind::Bool && !stage.steps.empty() && stage.writes.empty(), stage.stop, "cannot stop");
  }

  void verifyStage(const Stage& stage) {
    verifySteps(stage);
    verifyLoops(stage.loops, 0);
    IndexSet loops = stage.loops;
    std::sort(loops.begin(), loops.end());
    forEachNodeOfStage(stage, [&](NodeId id) {
      expect(subtract(dependence_.freeIndexes(id), loops).empty(), id, "uses an Index that nothing binds");
    });
    for (const Check& check : stage.checks) verifyCheck(check);
    for (const Write& write : stage.writes) {
      verifyAccess(write.value, write.buffer, write.indices, kindOf(write.value));
      if (write.guard) expect(kindOf(write.guard) == Kind::Bool, write.guard, "is no bool");
      const Buffer& buffer = kernel_.buffers[write.buffer];
      const bool hasRows = buffer.role == Buffer::Role::Temporary && !buffer.shape.empty() && stage.checks.empty();
      expect(hasRows || !write.hasRoutine(), write.value, "fills no rows for its routine");
    }
  }

  const Kernel& kernel_;
  Dependence dependence_;
  std::vector<NodeId> open_;   // the Steps of the latest stage
  std::set<uint32_t> opened_;  // the numbers of all so far
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace opc::ir
