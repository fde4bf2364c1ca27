// The things that can go wrong at run time, and their messages. `name` is the author's for the operand, or empty.
#pragma once

#include <optional>
#include <string_view>

#include "lower/faults.h"

namespace opc::lower {

// As ir::Check::text. A size program reports these faults too.
std::string indexOutOfRangeText(size_t dimension, std::string_view name);
std::string divisionByZeroText(std::string_view name);
std::string negativeShiftText(std::string_view name);
std::string negativeExponentText(std::string_view name);
std::string negativeExtentText(std::string_view name);
std::string misfitText(std::string_view name, Kind kind);

Site indexOutOfRange(ir::Builder& build, ir::NodeId index, ir::NodeId size, size_t dimension, std::string_view name);
Site divisionByZero(ir::Builder& build, ir::NodeId divisor, std::string_view name);
Site negativeShift(ir::Builder& build, ir::NodeId count, std::string_view name);
Site negativeExponent(ir::Builder& build, ir::NodeId exponent, std::string_view name);
Site negativeExtent(ir::Builder& build, ir::NodeId extent, std::string_view name);
// `reduce` is an ArgMax or ArgMin.
Site extremeOfNothing(Workspace& work, ir::NodeId reduce, std::string_view name);
// None if every value of its kind fits.
std::optional<Site> misfit(ir::Builder& build, ir::NodeId value, Kind kind, std::string_view name);
// None if the operator cannot overflow. The operands are int64s.
std::optional<Site> sizeOverflow(ir::Builder& build, Operator op, const std::vector<ir::NodeId>& operands);

// The range if a requirement is `0 <= a && a <= b`, where a is the first value that it shows and all else is uniform.
std::optional<Site::Range> rangeOfFirst(Workspace& work, ir::NodeId holds, const std::vector<ir::NodeId>& shown);

// The condition that an int64 operation wraps; none if the operator cannot.
ir::NodeId wraps(ir::Builder& build, Operator op, const std::vector<ir::NodeId>& operands);

}  // namespace opc::lower
