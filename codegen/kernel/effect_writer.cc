#include "codegen/kernel/effect_writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <unordered_set>

#include "codegen/kernel/vectorize.h"

namespace opc::codegen {
namespace {

class EffectWriter {
 public:
  EffectWriter(const Facts& facts, const Schedule& schedule, const Nest& stage, ValueWriter& values, Code& code)
      : facts_(facts),
        schedule_(schedule),
        stage_(stage),
        values_(values),
        code_(code),
        acrossBatch_(schedule.scopes[stage.home].isVector()),
        inLanes_(acrossBatch_ || schedule.scopes[stage.innermost()].isVector()) {}

  void writeChecks() {
    if (stage_.checks.empty()) return;
    if (inLanes_) {
      std::vector<std::string> conditions;
      conditions.reserve(stage_.checks.size());
      for (const PlacedCheck& check : stage_.checks) conditions.push_back(values_.first(check.failed).text);
      code_.open(fmt::format("if (const int lane = lanes.find({}); lane >= 0) {{", fmt::join(conditions, " || ")));
    }
    for (const PlacedCheck& check : stage_.checks) {
      code_.cite(check.check->line);
      code_.open(fmt::format("if ({}) {{", values_.inLane(check.failed)));
      values_.writeFault(check, "task.fault()");
      code_.close();
    }
    if (inLanes_) code_.close();
  }

  void writeWrites() {
    const std::unordered_set<ir::BufferId> byLane = buffersWrittenByLane();
    // Each lane's operands are read before any lane writes.
    for (const PlacedWrite& write : stage_.writes) {
      if (!byLane.contains(write.write->buffer)) continue;
      for (const ValueId index : write.indices) values_.pin(index);
      values_.pin(write.value);
      if (write.guard) values_.pin(write.guard);
    }
    for (const PlacedWrite& write : stage_.writes) {
      if (!byLane.contains(write.write->buffer)) writeWhole(write);
    }
    if (byLane.empty()) return;
    code_.open("for (int lane = 0; lane < lanes.count(); ++lane) {");
    for (const PlacedWrite& write : stage_.writes) {
      if (byLane.contains(write.write->buffer)) writeLane(write);
    }
    code_.close();
  }

 private:
  // Those whose writes are out of sequence, or may meet at one element and so must keep their order.
  std::unordered_set<ir::BufferId> buffersWrittenByLane() const {
    std::unordered_set<ir::BufferId> seen;
    std::unordered_set<ir::BufferId> byLane;
    if (!inLanes_) return byLane;
    for (const PlacedWrite& write : stage_.writes) {
      const ir::BufferId buffer = write.write->buffer;
      const bool mayMeet = !seen.insert(buffer).second && !acrossBatch_;
      if (mayMeet || accessOf(facts_, schedule_, buffer, write.indices) != Access::Contiguous) byLane.insert(buffer);
    }
    return byLane;
  }

  void writeWhole(const PlacedWrite& placed) {
    const ir::Write& write = *placed.write;
    const std::string_view lanes = inLanes_ ? "lanes." : "";
    const std::string place = values_.view(write.buffer) + ", " + values_.subscripts(write.buffer, placed.indices);
    const bool masked = placed.guard && schedule_.values[placed.guard].spread != Spread::Uniform;
    std::string value = values_.lanes(placed.value).text;
    if (write.accumulate) {
      value = fmt::format("accumulated({}{}({}), {})", lanes, masked ? "readOrZero" : "read", place, value);
    }
    code_.cite(write.line);
    if (masked) {
      code_.line(fmt::format("lanes.writeWhere({}, {}, {});", place, value, values_.first(placed.guard).text));
      return;
    }
    const bool once = inLanes_ && facts_.buffer(write.buffer).role == ir::Buffer::Role::Output &&
                      !facts_.of(write.buffer).read && !facts_.of(write.buffer).changes;
    code_.line(fmt::format("{}{}{}({}, {});", guardOf(placed), lanes, once ? "writeOnce" : "write", place, value));
  }

  void writeLane(const PlacedWrite& placed) {
    const ir::Write& write = *placed.write;
    const std::string place =
        values_.view(write.buffer) + ", " + values_.subscripts(write.buffer, placed.indices, true);
    std::string value = values_.inLane(placed.value);
    if (write.accumulate) value = fmt::format("accumulated(read({}), {})", place, value);
    code_.cite(write.line);
    code_.line(fmt::format("{}write({}, {});", guardOf(placed), place, value));
  }

  std::string guardOf(const PlacedWrite& write) const {
    return write.guard ? fmt::format("if ({}) ", values_.inLane(write.guard)) : "";
  }

  const Facts& facts_;
  const Schedule& schedule_;
  const Nest& stage_;
  ValueWriter& values_;
  Code& code_;
  bool acrossBatch_;
  bool inLanes_;
};

}  // namespace

void writeEffects(const Facts& facts, const Schedule& schedule, const Nest& stage, ValueWriter& values, Code& code) {
  EffectWriter writer(facts, schedule, stage, values, code);
  writer.writeChecks();
  writer.writeWrites();
}

}  // namespace opc::codegen
