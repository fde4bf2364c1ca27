#include "lower/sites.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "ir/integer.h"

namespace opc::lower {
namespace {

using enum Operator;
using ir::NodeId;

std::string_view orElse(std::string_view name, std::string_view otherwise) { return name.empty() ? otherwise : name; }

NodeId outside(ir::Builder& build, NodeId value, const Site::Range& range) {
  const NodeId below = range.lowest ? build.apply(Lt, {value, range.lowest}) : build.boolean(false);
  return range.limit ? build.either(below, build.apply(Ge, {value, range.limit})) : below;
}

// Whether a float, or either part of a complex number, is infinite or NaN.
NodeId isNotFinite(ir::Builder& build, NodeId value) {
  if (is(build.kindOf(value), kComplex)) {
    const NodeId real = isNotFinite(build, build.apply(Real, {value}));
    return build.either(real, isNotFinite(build, build.apply(Imag, {value})));
  }
  const NodeId widened = build.convert(wide(build.kindOf(value)), value);
  const NodeId infinite = build.apply(IsInf, {widened});
  return build.either(infinite, build.apply(IsNan, {widened}));
}

// A kind without NaN saturates, so the value itself is compared with the tie above the kind's highest.
NodeId saturates(ir::Builder& build, NodeId value, const FloatFormat& format) {
  const double tie = std::ldexp(2 - std::ldexp(0.5, -format.fractionBits), format.maxExponent());
  const NodeId number = build.convert(Kind::Float64, value);
  const NodeId size = build.apply(Abs, {number});
  const NodeId beyond = build.apply(Ge, {size, build.constant(Kind::Float64, {std::bit_cast<uint64_t>(tie)})});
  return build.both(beyond, build.negate(isNotFinite(build, number)));
}

// The condition that a finite value is beyond the range of a float or complex kind, if any is.
NodeId overflowsFloat(ir::Builder& build, NodeId value, Kind kind) {
  const Kind from = build.kindOf(value);
  const auto formatOf = [](Kind k) { return info(is(k, kComplex) ? partOf(k) : k).format; };
  const FloatFormat format = formatOf(kind);
  if (!format.hasNan()) return saturates(build, value, format);
  if (is(from, kInteger)) {
    return format.hasZero() && format.maxExponent() >= info(from).bits ? NodeId{}
                                                                       : isNotFinite(build, build.convert(kind, value));
  }
  if (format.exponentBits >= formatOf(from).exponentBits && format.fractionBits >= formatOf(from).fractionBits)
    return {};
  const NodeId converted = build.convert(kind, value);
  if (converted < value && build[value].form == ir::Form::Convert && build[value].operands[0] == converted) return {};
  const NodeId overflowed = isNotFinite(build, converted);
  return build.both(overflowed, build.negate(isNotFinite(build, value)));
}

NodeId productWraps(ir::Builder& build, NodeId a, NodeId b) {
  if (build.integerOf(a)) std::swap(a, b);
  if (const auto factor = build.integerOf(b); factor > 0) {
    const NodeId above = build.applyWith(Gt, a, INT64_MAX / *factor);
    return build.either(above, build.applyWith(Lt, a, INT64_MIN / *factor));
  }
  const NodeId differs = build.apply(Ne, {build.apply(Div, {build.apply(Mul, {a, b}), b}), a});
  const NodeId lost = build.both(build.applyWith(Ne, b, 0), differs);
  return build.either(lost, wraps(build, Div, {a, b}));
}

// The last product is tested exactly. The power before it must be exact too, which an estimate can tell: if that is
// past 1.5 * 2^62, the base is at least 2, and the whole wraps anyway.
NodeId powerWraps(ir::Builder& build, NodeId base, NodeId exponent) {
  const auto real = [&](NodeId integer) { return build.convert(Kind::Float64, integer); };
  const NodeId fewer = build.applyWith(Sub, exponent, 1);
  const NodeId estimate = build.apply(Pow, {build.apply(Abs, {real(base)}), real(fewer)});
  const NodeId isHuge = build.apply(Gt, {estimate, real(build.integer(int64_t{3} << 61))});
  return build.both(build.applyWith(Gt, exponent, 1),
                    build.either(isHuge, productWraps(build, build.apply(IntegerPow, {base, fewer}), base)));
}

NodeId sumWraps(ir::Builder& build, Operator op, NodeId a, NodeId b) {
  const auto beyond = [&](Operator sign, Operator side, int64_t end) {
    const NodeId toward = build.applyWith(sign, b, 0);
    return build.both(toward, build.apply(side, {a, build.apply(op == Add ? Sub : Add, {build.integer(end), b})}));
  };
  const NodeId above = beyond(op == Add ? Gt : Lt, Gt, INT64_MAX);
  return build.either(above, beyond(op == Add ? Lt : Gt, Lt, INT64_MIN));
}

}  // namespace

std::string indexOutOfRangeText(size_t dimension, std::string_view name) {
  return fmt::format("index {{}} is out of range for dimension {} of {}, whose size is {{}}", dimension,
                     orElse(name, "an array"));
}

std::string divisionByZeroText(std::string_view name) {
  return fmt::format("integer division by zero: {} is 0", orElse(name, "the divisor"));
}

std::string negativeShiftText(std::string_view name) {
  return fmt::format("negative shift count: {} is {{}}", orElse(name, "it"));
}

std::string negativeExponentText(std::string_view name) {
  return fmt::format("negative exponent of an integer: {} is {{}}", orElse(name, "it"));
}

std::string negativeExtentText(std::string_view name) {
  return fmt::format("a size of {} is {{}}, which is negative", orElse(name, "an array"));
}

std::string misfitText(std::string_view name, Kind kind) {
  return fmt::format("{}{}{{}} does not fit {}", name, name.empty() ? "" : " = ", opc::name(kind));
}

Site indexOutOfRange(ir::Builder& build, NodeId index, NodeId size, size_t dimension, std::string_view name) {
  const Site::Range range{build.integer(0), size};
  return {.check = {outside(build, index, range), indexOutOfRangeText(dimension, name), {index, size}}, .range = range};
}

Site divisionByZero(ir::Builder& build, NodeId divisor, std::string_view name) {
  return {{build.applyWith(Eq, divisor, 0), divisionByZeroText(name)}};
}

Site negativeShift(ir::Builder& build, NodeId count, std::string_view name) {
  return {{build.applyWith(Lt, count, 0), negativeShiftText(name), {count}}};
}

Site negativeExponent(ir::Builder& build, NodeId exponent, std::string_view name) {
  return {{build.applyWith(Lt, exponent, 0), negativeExponentText(name), {exponent}}};
}

Site negativeExtent(ir::Builder& build, NodeId extent, std::string_view name) {
  return {.check = {build.applyWith(Lt, extent, 0), negativeExtentText(name), {extent}}, .structural = true};
}

Site extremeOfNothing(Workspace& work, NodeId reduce, std::string_view name) {
  ir::Builder& build = work.build;
  const std::vector<NodeId> operands = build[reduce].operands;
  bool rectangular = build.isTrue(operands[1]);
  NodeId empty = build.boolean(false);
  for (NodeId index : std::span(operands).subspan(2)) {
    rectangular = rectangular && work.dependence.freeIndexes(index).size() == 1;
    empty = build.either(empty, build.negate(loopRuns(build, index)));
  }
  std::string text = fmt::format("{} of nothing", info(build[reduce].reduction).spelling);
  if (rectangular && !name.empty()) text += fmt::format(": {} has 0 elements", name);
  return {{rectangular ? empty : build.applyWith(Lt, reduce, 0), std::move(text)}};
}

std::optional<Site> misfit(ir::Builder& build, NodeId value, Kind kind, std::string_view name) {
  const Kind from = build.kindOf(value);
  Site site{{{}, misfitText(name, kind), {value}}};
  if (is(from, kInteger) && is(kind, kInteger)) {
    Site::Range range;
    if (ir::lowestInteger(kind) > ir::lowestInteger(from)) range.lowest = build.integer(ir::lowestInteger(kind), from);
    if (ir::highestInteger(kind) < ir::highestInteger(from)) {
      range.limit = build.integer(static_cast<int64_t>(ir::highestInteger(kind) + 1), from);
    }
    site.check.failed = outside(build, value, range);
    if (from == Kind::Int64) site.range = range;
  } else if (is(from, kNumeric) && is(kind, kFloat | kComplex)) {
    site.check.failed = overflowsFloat(build, value, kind);
  }
  return site.check.failed ? std::optional(site) : std::nullopt;
}

std::optional<Site::Range> rangeOfFirst(Workspace& work, NodeId holds, const std::vector<NodeId>& shown) {
  ir::Builder& build = work.build;
  if (shown.empty() || !build.applies(holds, LogicalAnd) || !build.applies(build[holds].operands[1], Le)) return {};
  const std::vector<NodeId> sides = build[holds].operands;
  const std::vector<NodeId> upper = build[sides[1]].operands;
  const auto isUniform = [&](NodeId id) { return work.dependence.isUniform(id); };
  if (upper[0] != shown[0] || isUniform(shown[0]) || !std::all_of(shown.begin() + 1, shown.end(), isUniform)) return {};
  const NodeId zero = build.integer(0);
  if (sides[0] != build.apply(Le, {zero, shown[0]})) return {};
  return Site::Range{zero, build.applyWith(Add, upper[1], 1)};
}

NodeId wraps(ir::Builder& build, Operator op, const std::vector<NodeId>& operands) {
  const NodeId a = operands[0];
  if (op == Neg || op == Abs) return build.applyWith(Eq, a, INT64_MIN);
  if (op == Add || op == Sub) return sumWraps(build, op, a, operands[1]);
  if (op == Mul) return productWraps(build, a, operands[1]);
  if (op == IntegerPow) return powerWraps(build, a, operands[1]);
  if (op == Shl) return build.apply(Ne, {build.apply(Shr, {build.apply(Shl, operands), operands[1]}), a});
  if (op != Div) return {};
  const NodeId negates = build.applyWith(Eq, operands[1], -1);
  return build.both(negates, build.applyWith(Eq, a, INT64_MIN));
}

std::optional<Site> sizeOverflow(ir::Builder& build, Operator op, const std::vector<NodeId>& operands) {
  const NodeId failed = wraps(build, op, operands);
  if (!failed) return std::nullopt;
  const std::string_view spelling = info(op).spelling;
  std::string text = operands.size() == 1 ? fmt::format("{}({{}})", spelling) : fmt::format("{{}} {} {{}}", spelling);
  if (op == IntegerPow) text = "pow({}, {})";
  return Site{.check = {failed, "a size overflows int64: " + text, operands},
              .structural = true,
              .wrapping = Site::Wrapping{op, build.apply(op, operands)}};
}

}  // namespace opc::lower
