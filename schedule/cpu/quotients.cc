// Joins a division by a prepared divisor with the rounding, and the conversion to an integer, that follow it.
#include <algorithm>
#include <utility>

#include "schedule/cpu/passes.h"

namespace opc::schedule::cpu {
namespace {

class Quotients {
 public:
  explicit Quotients(Schedule& schedule) : schedule_(schedule) {}

  // In round(x / d) the quotient itself is not needed, and the whole is faster.
  void fuseRounding(ValueId id) {
    Value& value = schedule_.values[id];
    if (!applies(id, Operator::Round) || !isOnlyUse(value.operands[0], Method::ByDivisor)) return;
    const ValueId quotient = value.operands[0];
    value.method = Method::RoundedByDivisor;
    value.operands = schedule_.values[quotient].operands;
    drop(quotient);
  }

  // int8(clamp(round(x / d) + shift, low, high)), with or without the shift and the clamp.
  void fuseConversion(ValueId id) {
    const ir::Node& node = schedule_.nodeOf(id);
    if (node.form != ir::Form::Convert || !is(node.kind, kInteger) || is(node.kind, kSmall) || bytesOf(node.kind) > 2)
      return;
    std::vector<ValueId> fused;
    std::vector<ValueId> bounds;
    std::vector<ValueId> shift;
    ValueId next = schedule_.values[id].operands[0];
    // Steps to the one operand that has lanes, and keeps the others.
    const auto pass = [&](Operator op, std::vector<ValueId>& others, size_t position) {
      if (!applies(next, op) || !isOnlyUse(next, Method::Plain)) return;
      std::vector<ValueId> rest = schedule_.values[next].operands;
      const ValueId inner = rest[position];
      rest.erase(rest.begin() + static_cast<ptrdiff_t>(position));
      if (!std::ranges::all_of(rest, [&](ValueId each) { return schedule_.values[each].spread == Spread::Uniform; }))
        return;
      others = std::move(rest);
      fused.push_back(std::exchange(next, inner));
    };
    pass(Operator::Clamp, bounds, 0);
    for (size_t position = 0; position < 2 && shift.empty(); ++position) pass(Operator::Add, shift, position);
    if (!isOnlyUse(next, Method::RoundedByDivisor)) return;
    Value& value = schedule_.values[id];
    value.method = Method::Quantized;
    value.operands = schedule_.values[next].operands;
    value.operands.insert(value.operands.end(), shift.begin(), shift.end());
    value.operands.insert(value.operands.end(), bounds.begin(), bounds.end());
    drop(next);
    for (const ValueId each : fused) drop(each);
  }

 private:
  bool applies(ValueId id, Operator op) const {
    return schedule_.nodeOf(id).form == ir::Form::Apply && schedule_.nodeOf(id).op == op;
  }

  bool isOnlyUse(ValueId id, Method method) const {
    const Value& value = schedule_.values[id];
    return value.method == method && value.uses == 1 && !value.variable;
  }

  void drop(ValueId id) {
    std::erase_if(schedule_.loops[schedule_.values[id].loop].items, [&](const Item& item) { return item.value == id; });
  }

  Schedule& schedule_;
};

}  // namespace

void fuseQuotients(Schedule& schedule, std::span<const ValueId> values) {
  Quotients quotients(schedule);
  for (const ValueId id : values) {
    quotients.fuseRounding(id);
    quotients.fuseConversion(id);
  }
}

}  // namespace opc::schedule::cpu
