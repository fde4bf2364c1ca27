#include "backend/cuda/pack_writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace opc::backend::cuda {
namespace {

std::string spell(const Along& along) {
  return fmt::format("Along<{}{}>()", along.dimension, along.shifts.empty() ? "" : ", /*Shifted=*/true");
}

}  // namespace

PackWriter::PackWriter(const Signature& signature, const Launch& launch, const Fields& fields, Listing& code,
                       Cells cells)
    : ValueWriter(signature, launch.schedule, code), launch_(launch), fields_(fields), cells_(std::move(cells)) {}

void PackWriter::writeSharedViews() {
  for (const auto& [id, written] : launch_.views) {
    if (!bufferOf(id).batched) code_.line(fmt::format("const auto& {} = launch.{};", declareView(id), field(id)));
  }
}

void PackWriter::defineRow(ir::BufferId id) {
  const ir::Buffer& buffer = bufferOf(id);
  rows_[id] = code_.declare(buffer.name + "_row");
  code_.line(fmt::format("Row<{}, {}, {}> {};", cppType(launch_.kindOf(id)), schedule_.nests[launch_.mainNest].lanes,
                         launch_.slots, rows_[id]));
}

void PackWriter::writeBatchedViews(ValueId element, std::string_view how, std::string_view number) {
  const std::string place = code_.declare("place");
  code_.line(fmt::format("const auto {} = Place<Whole>::{}(launch.header.batch, {});", place, how, number));
  for (const ir::BufferId id : launch_.subscripted.at(element)) {
    const std::string& name = batchedViews_[{id, element}] = declareView(id);
    code_.line(fmt::format("const auto {} = launch.{}.from({});", name, field(id), place));
    if (rows_.contains(id)) code_.line(fmt::format("{}.load(steps, {});", row(id), name));
  }
}

void PackWriter::write(ValueId id) {
  ValueWriter::write(id);
  if (launch_.subscripted.contains(id) && id != launch_.laneElement) writeBatchedViews(id, "of", (*this)[id].text);
}

void PackWriter::openPacks(const Nest& nest) {
  const std::vector<Item>& items = schedule_.loops[nest.loops[nest.dealt - 1]].items;
  if (nest.alongBatch && launch_.laneElement) writeBatchedViews(launch_.laneElement, "ofRun", "lanes.outer[0]");
  for (const Item& item : items) {
    if (!item.value || schedule_.values[item.value].method != Method::Contiguous) continue;
    const Value& load = schedule_.values[item.value];
    const ir::Node& node = schedule_.nodeOf(item.value);
    const std::string& name = loadedPacks_[item.value] = code_.declare(bufferOf(node.buffer).name + "_pack");
    code_.line(fmt::format("const auto {} = lanes.{}({}, {});", name, node.proven ? "read" : "readOrZero",
                           spell(load.along), elementAt(node.buffer, load.operands, &load.along)));
  }
  for (const PlacedWrite& write : nest.writes) {
    if (write.storing != Storing::Contiguous) continue;
    const ir::Buffer& buffer = bufferOf(write.write->buffer);
    const std::string& name = storedPacks_[&write] = code_.declare(buffer.name + "_pack");
    code_.line(fmt::format("Pack<{}, {}> {};", cppType(buffer.kind), nest.lanes, name));
  }
}

void PackWriter::storePacks(const Nest& nest, std::string_view condition) {
  for (const PlacedWrite& write : nest.writes) {
    if (write.storing != Storing::Contiguous) continue;
    std::string guard = condition.empty() ? "" : fmt::format("if ({}) ", condition);
    if (write.guard) guard += fmt::format("if ({}) ", (*this)[write.guard].text);
    code_.line(fmt::format("{}lanes.write({}, {}, {});", guard, spell(write.along),
                           elementAt(write.write->buffer, write.indices, &write.along), storedPacks_.at(&write)));
  }
}

std::string PackWriter::store(const PlacedWrite& write, std::string_view condition) const {
  const ir::BufferId buffer = write.write->buffer;
  const Expression& value = (*this)[write.value];
  if (cells_.contains(buffer)) return fmt::format("{} = {};", cells_.at(buffer), value.asPlain());
  const std::string guard = write.guard ? fmt::format("if ({}) ", (*this)[write.guard].text) : "";
  switch (write.storing) {
    case Storing::Contiguous:  // storePacks has the conditions
      return fmt::format("{}.set(lane, {});", storedPacks_.at(&write), value.text);
    case Storing::Held:  // nothing reads a lane that does not exist
      return fmt::format("{}{}[slot].set(lane, {});", guard, row(buffer), value.text);
    case Storing::Totalled:
      return fmt::format("{}{}{}[slot].add(lane, {});", condition, guard, row(buffer), value.text);
    default:
      return fmt::format("{}{}{}({}, {});", condition, guard,
                         write.storing == Storing::Atomic ? "addAtomically" : "write", element(buffer, write.indices),
                         value.text);
  }
}

Expression PackWriter::compute(ValueId id) const {
  if (const auto cell = cells_.find(schedule_.nodeOf(id).buffer); cell != cells_.end())
    return {"scalar(" + cell->second + ")"};
  switch (schedule_.values[id].method) {
    case Method::Contiguous: {
      // A pack has 0 in a lane that does not exist. Loads that count on an entry's owner need the first lane's there.
      const ir::Buffer& buffer = bufferOf(schedule_.nodeOf(id).buffer);
      if (buffer.isArgument() || buffer.kind != Kind::Int64) return {loadedPacks_.at(id) + "[lane]"};
      return {fmt::format("(lanes.has(lane) ? {0}[lane] : {0}[0])", loadedPacks_.at(id))};
    }
    case Method::Held:
      return {row(schedule_.nodeOf(id).buffer) + "[slot][lane]"};
    default:
      return ValueWriter::compute(id);
  }
}

std::string PackWriter::element(ir::BufferId buffer, std::span<const ValueId> indices) const {
  return elementAt(buffer, indices, nullptr);
}

std::string PackWriter::elementAt(ir::BufferId buffer, std::span<const ValueId> indices, const Along* along) const {
  const bool batched = bufferOf(buffer).batched;
  std::vector<std::string> parts;
  for (size_t d = 0; d < indices.size(); ++d) {
    if (along != nullptr && d == along->dimension) {
      parts.emplace_back(along->shifts.empty() ? "0" : "scalar(int64_t{0})");
      for (const Along::Shift& shift : along->shifts)
        parts.back() += fmt::format(" {} ({})", info(shift.op).spelling, subscript(shift.by));
    } else if (batched && d == 0) {
      parts.emplace_back(indices[0] == launch_.laneElement ? "lanes[lane]"
                                                           : "0");  // the view starts at its batch element
    } else {
      parts.push_back(subscript(indices[d]));
    }
  }
  return fmt::format("{}, {{{}}}", batched ? batchedViews_.at({buffer, indices[0]}) : view(buffer),
                     fmt::join(parts, ", "));
}

}  // namespace opc::backend::cuda
