#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "backend/cpu/writers.h"
#include "support/mapped.h"

namespace opc::backend::cpu {

void LaneWriter::write(ValueId id) {
  ValueWriter::write(id);
  if (!schedule_.values[id].divisor) return;
  const ir::Node& node = schedule_.nodeOf(id);
  divisors_[id] = code_.declare(node.name.empty() ? "divisor" : "by_" + node.name);
  code_.line(fmt::format("const Divisor<{}> {}({});", cppType(node.kind), divisors_[id], (*this)[id].text));
}

void LaneWriter::within(Listing& inner, const Parameters& parameters,
                        const std::function<void(std::span<const Argument>)>& write) {
  std::vector<Argument> arguments;
  std::vector<std::pair<std::string*, std::string>> outer;
  const auto pass = [&](std::string& text, std::string_view name, bool byReference) {
    arguments.push_back({text, name.empty() ? inner.declareTemporary() : inner.declare(name), byReference});
    outer.emplace_back(&text, std::exchange(text, arguments.back().parameter));
  };
  for (const ir::BufferId id : parameters.buffers) pass(views_.at(id), bufferOf(id).name, true);
  for (const ValueId id : parameters.values) {
    const Value& value = schedule_.values[id];
    pass(texts_[id.index].text, nameOf(schedule_.nodeOf(id)), value.spread == Spread::Varying);
    if (value.divisor) pass(divisors_.at(id), "divisor", true);
  }
  const auto bindings = mapped<Expression::Binding>(parameters.values, [&](ValueId id) {
    return std::exchange(texts_[id.index].binding, Expression::Binding::Atom);
  });
  auto around = std::exchange(parameters_, {parameters.values.begin(), parameters.values.end()});
  std::swap(code_, inner);
  write(arguments);
  std::swap(code_, inner);
  parameters_ = std::move(around);
  for (auto& [text, before] : outer) *text = std::move(before);
  for (size_t i = 0; i < bindings.size(); ++i) texts_[parameters.values[i].index].binding = bindings[i];
}

void LaneWriter::rename(ValueId id, std::string name) {
  texts_[id.index] = {.text = std::move(name), .plain = texts_[id.index].plain};
}

std::string LaneWriter::subscript(ValueId id) const {
  return parameters_.contains(id) ? (*this)[id].text : ValueWriter::subscript(id);
}

template <class Spell, class SpellLane>
std::string LaneWriter::subscripts(ir::BufferId buffer, std::span<const ValueId> indices, Spell spell,
                                   SpellLane spellLane) const {
  std::vector<std::string> parts;
  for (const ValueId index : indices.subspan(bufferOf(buffer).batched ? 1 : 0)) parts.push_back(spell(index));
  if (hasLanes(buffer)) parts.push_back(spellLane(bufferOf(buffer).isArgument() ? (*this)[indices[0]].text : "0"));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string LaneWriter::element(ir::BufferId buffer, std::span<const ValueId> indices) const {
  return fmt::format("{}, {{{}}}", view(buffer),
                     subscripts(buffer, indices, [&](ValueId id) { return subscript(id); }, std::identity()));
}

std::string LaneWriter::elementInLane(ir::BufferId buffer, std::span<const ValueId> indices) const {
  return fmt::format("{}, {{{}}}", view(buffer),
                     subscripts(
                         buffer, indices, [&](ValueId id) { return inLane(id); },
                         [](const std::string& first) { return first + " + lane"; }));
}

Expression LaneWriter::compute(ValueId id) const {
  Expression found = computeAnywhere(id);
  const std::optional<bool> known = schedule_.values[id].inInterior;
  if (!known || schedule_.nodeOf(id).form == ir::Form::Load) return found;
  return {fmt::format("lanes.testAtEdge({}, {})", *known, found.asVec().text)};
}

Expression LaneWriter::computeAnywhere(ValueId id) const {
  const Value& value = schedule_.values[id];
  const ir::Node& node = schedule_.nodeOf(id);
  const std::vector<ValueId>& operands = value.operands;
  if (node.form == ir::Form::Position)
    return {.text = fmt::format("task.position({})", (*this)[operands[0]].text), .plain = true};
  if (isGroupLength(node)) return {.text = "task.count()", .plain = true};
  switch (value.method) {
    case Method::ByDivisor:
      return operation(node, std::array{lanes(operands[0]), Expression{divisors_.at(operands[1])}});
    case Method::RoundedByDivisor:
      return {fmt::format("roundQuotient({}, {})", lanes(operands[0]).text, divisors_.at(operands[1]))};
    case Method::Quantized: {
      std::string arguments = fmt::format("{}, {}", lanes(operands[0]).text, divisors_.at(operands[1]));
      if (operands.size() % 2 == 0) arguments += ", 0";
      for (const ValueId scalar : std::span(operands).subspan(2)) arguments += ", " + (*this)[scalar].asPlain();
      return {fmt::format("quantize<{}>({})", cppType(node.kind), arguments)};
    }
    case Method::ForAnyLane:
      return {.text = fmt::format("(any({}) ? int64_t({}) : int64_t({}))", (*this)[operands[0]].text,
                                  (*this)[operands[1]].asPlain(), (*this)[operands[2]].asPlain()),
              .plain = true};
    case Method::BelowBound: {
      // As index < bound, or index <= bound.
      const bool indexFirst = schedule_.values[operands[0]].spread == Spread::Affine;
      const ValueId index = operands[indexFirst ? 0 : 1];
      const bool negated = (node.op == Operator::Gt || node.op == Operator::Ge) == indexFirst;
      const bool orEqual = (node.op == Operator::Le || node.op == Operator::Ge) != negated;
      return {fmt::format("{}below<{}>(lanes, {}, {}, {})", negated ? "!" : "", orEqual, (*this)[index].text,
                          stepOf(index), (*this)[operands[indexFirst ? 1 : 0]].text)};
    }
    case Method::Contiguous:
      if (value.inInterior) return {fmt::format("lanes.readInInterior({})", element(node.buffer, operands))};
      if (value.looksAhead) {
        const ir::BufferId picks = schedule_.nodeOf(operands[0]).buffer;
        const std::string at = element(picks, schedule_.values[operands[0]].operands).substr(view(picks).size());
        return {fmt::format("lanes.readPicked({}, read({}.following({} + 1 < task.count()){})[0])",
                            element(node.buffer, operands), view(picks),
                            counter(Schedule::kOuter, schedule_.kernel->batch), at)};
      }
      if (value.prefetches) return {fmt::format("lanes.readPicked({})", element(node.buffer, operands))};
      return {"lanes." + ValueWriter::compute(id).text};
    case Method::Strided:
      return {fmt::format("lanes.readStrided({}, {{{}}})", element(node.buffer, operands),
                          subscripts(
                              node.buffer, operands, [&](ValueId index) { return stepOf(index); },
                              [](const std::string&) { return "1"; }))};
    case Method::Spaced:
      return {fmt::format("lanes.{}({}, {})",
                          node.proven        ? "readSpaced"
                          : value.inInterior ? "readInInterior"
                                             : "readSpacedOrZero",
                          element(node.buffer, operands), stepOf(operands.back()))};
    case Method::Gathered:
      if (node.form == ir::Form::Table)
        return {fmt::format("lanes.readEach({}, {})", tableItems(node), lanes(operands[0]).text)};
      if (node.form == ir::Form::Attribute) {
        return {fmt::format("convert<{}>(lanes.readEach({}, {}))", cppType(node.kind), listItems(node),
                            lanes(operands[0]).text)};
      }
      return {fmt::format("lanes.readEach({}, {})", view(node.buffer),
                          subscripts(
                              node.buffer, operands, [&](ValueId index) { return lanes(index).text; },
                              [](const std::string& first) { return "lanes.ramp(" + first + ")"; }))};
    default:
      return ValueWriter::compute(id);
  }
}

std::string LaneWriter::tableView(Kind kind) const { return fmt::format("rt::View<const {}, 1, true>", cppType(kind)); }

std::string LaneWriter::stepOf(ValueId id) const {
  const Value& value = schedule_.values[id];
  if (value.spread == Spread::Uniform) return "0";
  std::string constant = integerLiteral(value.step.constant);
  if (!value.step.factor) return constant;
  const Expression& factor = (*this)[value.step.factor];
  return value.step.constant == 1 ? factor.text : fmt::format("{} * int64_t{{{}}}", factor.asVec().atom(), constant);
}

std::string LaneWriter::textOf(const Bound& bound) const {
  const auto scaled = [&](Step scale) {
    return fmt::format("{}, {}", scale.constant, scale.factor ? (*this)[scale.factor].asPlain() : "1");
  };
  std::string text = fmt::format("rt::Bound({})", bound.least);
  if (bound.buffer) text += fmt::format(".term(1, 1, {}.sizes.of[{}])", view(bound.buffer), bound.dimension);
  for (const auto& [scale, value] : bound.terms)
    text += fmt::format(".term({}, {})", scaled(scale), (*this)[value].asPlain());
  for (const auto& [scale, extent] : bound.taps)
    text += fmt::format(".tap({}, {})", scaled(scale), (*this)[extent].asPlain());
  for (const Step& step : bound.steps) text += fmt::format(".step({})", scaled(step));
  return text;
}

Expression LaneWriter::lanes(ValueId id) const {
  const Value& value = schedule_.values[id];
  if (value.spread != Spread::Affine) return (*this)[id];
  return {fmt::format("lanes.ramp({}{})", (*this)[id].text, value.step.isOne() ? "" : ", " + stepOf(id))};
}

std::string LaneWriter::inLane(ValueId id) const {
  return schedule_.values[id].spread == Spread::Uniform ? (*this)[id].asPlain() : lanes(id).atom() + "[lane]";
}

}  // namespace opc::backend::cpu
