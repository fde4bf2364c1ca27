#include <fmt/format.h>

#include "backend/cpu/writers.h"

namespace opc::backend::cpu {

void writeTile(const Schedule& schedule, const Nest& nest, std::string_view condition, LaneWriter& values,
               Listing& code) {
  const Tile& tile = *nest.tile;
  const ir::Write& write = *nest.writes[0].write;
  const ValueId reduce = nest.writes[0].value;
  const std::string_view type = cppType(schedule.nodeOf(reduce).kind);
  const std::string rule = write.reduction == Reduction::Sum
                               ? fmt::format("Adding<{}>", type)
                               : fmt::format("Extreme<{}, {}>", type, write.reduction == Reduction::Max);
  const std::string_view terms = !tile.products                     ? "Any"
                                 : schedule.values[reduce].filtered ? "MaskedProducts"
                                                                    : "Products";
  const auto extentOf = [&](LoopId loop) { return values[schedule.loops[loop].extent].asPlain(); };

  std::string parameters;
  std::string operands;
  for (const auto& [load, ofColumns, turned] : tile.operands) {
    values.rename(load, code.declareAhead(ofColumns ? "of_column" : "of_row"));
    parameters += ", auto " + values[load].text;
    operands += fmt::format(", tiles::{}({}, /*turned=*/{})", ofColumns ? "ofColumns" : "ofRows",
                            values.view(schedule.nodeOf(load).buffer), turned);
  }
  code.line(fmt::format("{}tiles::reduce<{}, tiles::Terms::{}>({}.data, {}.data, {{{}, {}, {}, {}}},", condition, rule,
                        terms, values.view(write.buffer), values.view(write.excess ? write.excess : write.buffer),
                        extentOf(nest.loops[0]), extentOf(nest.loops[1]), extentOf(tile.terms),
                        values.counter(nest.home)));
  code.open(fmt::format("    [&](auto& total{}) OPC_INLINE_LAMBDA {{", parameters));
  for (const Item& item : schedule.loops[tile.terms].items) {
    const ir::Form form = schedule.nodeOf(item.value).form;
    if (form != ir::Form::Load && form != ir::Form::Index) values.write(item.value);
  }
  code.line(fmt::format("total.add({});", values.termOf(reduce, "")));
  code.close(fmt::format("}}{});", operands));
}

}  // namespace opc::backend::cpu
