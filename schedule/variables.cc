#include "ir/costs.h"
#include "schedule/passes.h"

namespace opc::schedule {

void chooseVariables(Schedule& schedule) {
  std::vector<size_t> lengths(schedule.values.size());
  for (const LoopId top : {Schedule::kOnce, Schedule::kOuter}) {
    for (const ValueId id : schedule.valuesWithin(top)) {
      Value& value = schedule.values[id];
      const ir::Node& node = schedule.nodeOf(id);
      size_t length = node.form == ir::Form::Load ? 2 : 1;
      for (const ValueId operand : value.operands) length += node.form == ir::Form::Reduce ? 0 : lengths[operand.index];
      const bool isAtom =
          node.form == ir::Form::Constant || node.form == ir::Form::Index || node.form == ir::Form::Step;
      const bool isDeclared =
          node.form == ir::Form::Size || (node.form == ir::Form::Attribute && node.operands.empty());
      const bool isNamed = isDeclared || (!node.name.empty() && node.form != ir::Form::Load);
      value.variable = !isAtom && (value.variable || value.uses > 1 || isNamed || length > cost::kLongestExpression);
      lengths[id.index] = value.variable || isAtom ? 0 : length;
    }
  }
}

}  // namespace opc::schedule
