#include "backend/cxx/value_writer.h"

#include <fmt/format.h>

#include "support/mapped.h"

namespace opc::backend {

using ir::Form;

const std::string& ValueWriter::declareView(ir::BufferId id) {
  tensors_.insert(bufferOf(id).name);
  return views_[id] = code_.declare(bufferOf(id).name);
}

const std::string& ValueWriter::declareCounter(LoopId loop, ir::NodeId index, bool ahead) {
  const ir::Node& node = schedule_.kernel->nodes[index];
  const std::string name = node.name.empty() ? std::string(1, "lijk"[node.number % 4]) : node.name;
  return counters_[{loop, index}] = ahead ? code_.declareAhead(name) : code_.declare(name);
}

std::string ValueWriter::accumulatorType(ValueId reduce, std::string_view widths) const {
  const ir::Node& node = schedule_.nodeOf(reduce);
  return fmt::format("{}<{}{}>", accumulatorOf(node.reduction), cppType(schedule_.kernel->nodes[node.operands[0]].kind),
                     widths);
}

std::string ValueWriter::defineAccumulator(ValueId reduce, std::string_view widths) {
  std::string name = code_.declare(info(schedule_.nodeOf(reduce).reduction).spelling);
  code_.line(fmt::format("{} {};", accumulatorType(reduce, widths), name));
  return name;
}

std::string ValueWriter::termOf(ValueId reduce, std::string_view position) const {
  const Value& value = schedule_.values[reduce];
  std::string text = lanes(value.operands[0]).text;
  if (value.method == Method::Fused) text = fmt::format("termOf({}, {})", text, lanes(value.operands[1]).text);
  if (info(schedule_.nodeOf(reduce).reduction).givesIndex) text = fmt::format("{}, {}", position, text);
  return value.filtered ? text + ", " + (*this)[value.operands.back()].text : text;
}

void ValueWriter::cite(const Nest& nest) {
  if (nest.loops.empty() || (nest.writes.empty() && nest.reductions.empty())) return;
  code_.cite(nest.writes.empty() ? schedule_.nodeOf(nest.reductions.front()).line : nest.writes.front().write->line);
}

void ValueWriter::write(ValueId id) {
  const Value& value = schedule_.values[id];
  const ir::Node& node = schedule_.nodeOf(id);
  Expression& text = texts_[id.index] = compute(id);
  if (!value.variable) return;
  if (node.form != Form::Size && node.form != Form::Attribute && node.form != Form::Load) code_.cite(node.line);
  const std::string name = nameOf(node).empty() ? code_.declareTemporary() : code_.declare(nameOf(node));
  const bool isIndex = node.kind == Kind::Int64 && value.spread != Spread::Varying;
  code_.line(fmt::format("const {} {} = {};", isIndex ? "int64_t" : "auto", name, text.text));
  text = {.text = name, .plain = isIndex || text.plain};
}

std::string ValueWriter::nameOf(const ir::Node& node) const {
  if (node.form == Form::Size && node.number < signature_.sizeNames.size()) return signature_.sizeNames[node.number];
  if (node.form == Form::Attribute && node.operands.empty()) return signature_.attributes[node.number].name;
  return tensors_.contains(node.name) ? node.name + "_value" : node.name;
}

Expression ValueWriter::compute(ValueId id) const {
  const Value& value = schedule_.values[id];
  const ir::Node& node = schedule_.nodeOf(id);
  switch (node.form) {
    case Form::Constant:
      return literal(node.kind, node.bits);
    case Form::Attribute:
      return attribute(id);
    case Form::Table:
      return {fmt::format("readOrZero({}, {{{}}})", tableItems(node), subscript(value.operands[0]))};
    case Form::Size:
      if (node.number == ir::kBatchCount) return {.text = "batchCount(launch)", .plain = true};
      return {.text = fmt::format("launch.sizes[{}]", node.number), .plain = true};
    case Form::Index:
    case Form::Step:
      return {.text = counter(value.loop, value.node), .plain = true};
    case Form::Load:
      return {fmt::format("{}({})", reader(node), element(node.buffer, value.operands))};
    case Form::Reduce:
      return (*this)[id];
    default:
      break;
  }
  const auto operands = mapped<Expression>(value.operands, [&](ValueId operand) {
    return value.spread == Spread::Varying ? lanes(operand) : (*this)[operand];
  });
  if (value.method != Method::ByConstant) return operation(node, operands);
  return {fmt::format("{}<{}>({})", node.op == Operator::Div ? "divideBy" : "remainderBy", operands[1].text,
                      operands[0].asVec().text)};
}

std::string ValueWriter::listItems(const ir::Node& attribute) const {
  return fmt::format("listItems<{}>(launch.attributes[{}])", cppType(attribute.kind), attribute.number);
}

std::string ValueWriter::tableItems(const ir::Node& table) const {
  const std::string& name =
      code_.defineTable(table.table.get(), cppType(table.kind), [&] { return tableLiteral(table.kind, *table.table); });
  return fmt::format("{}{{{}, {{{{{}}}}}, {{{{1}}}}}}", tableView(table.kind), name, table.table->size());
}

std::string ValueWriter::tableView(Kind kind) const { return fmt::format("View<const {}, 1>", cppType(kind)); }

Expression ValueWriter::attribute(ValueId id) const {
  const ir::Node& node = schedule_.nodeOf(id);
  if (!signature_.attributes[node.number].type.list) {
    return {fmt::format("attribute<{}>(launch.attributes[{}])", cppType(node.kind), node.number)};
  }
  if (node.operands.empty())
    return {.text = fmt::format("launch.attributes[{}].list.length", node.number), .plain = true};
  return {fmt::format("convert<{}>(readOrZero({}, {{{}}}))", cppType(node.kind), listItems(node),
                      (*this)[schedule_.values[id].operands[0]].text)};
}

std::string ValueWriter::subscript(ValueId id) const {
  const ir::Node& node = schedule_.nodeOf(id);
  return node.form == Form::Constant ? integerLiteral(static_cast<int64_t>(node.bits.real)) : (*this)[id].text;
}

}  // namespace opc::backend
