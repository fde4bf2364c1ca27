#include "backend/size_writer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/cxx/expression.h"
#include "backend/quote.h"
#include "ir/integer.h"
#include "support/mapped.h"

namespace opc::backend {
namespace {

using Form = ir::SizeNode::Form;

bool isFunction(Form form) { return form == Form::Apply || form == Form::Convert || form == Form::Bitcast; }

std::string_view formOf(const ir::SizeNode& node) {
  // By Form.
  constexpr std::string_view kForms[] = {"Unknown",   "Constant",      "Size",      "Attribute", "Input",  "",
                                         "Function",  "Function",      "Function",  "Select",    "Index",  "Carried",
                                         "Fold",      "Require",       "Shown",     "Provided",  "Length", "Item",
                                         "BoundList", "AttributeList", "InputList", "Table",     "Build"};
  static const std::map<Operator, std::string_view> kArithmetic = {
      {Operator::Add, "Add"}, {Operator::Sub, "Sub"},        {Operator::Mul, "Mul"},  {Operator::Div, "Div"},
      {Operator::Rem, "Rem"}, {Operator::Min, "Min"},        {Operator::Max, "Max"},  {Operator::Shl, "Shl"},
      {Operator::Shr, "Shr"}, {Operator::IntegerPow, "Pow"}, {Operator::Eq, "Equal"}, {Operator::Lt, "Less"}};
  return node.form == Form::Arithmetic ? kArithmetic.at(node.op) : kForms[static_cast<size_t>(node.form)];
}

std::string_view wordOf(Kind kind) {
  if (is(kind, kFloat)) return kind == Kind::Float64 ? "Float64" : "Float32";
  return kind == Kind::Bool ? "Bool" : kind == Kind::Uint64 ? "Unsigned" : "Signed";
}

std::string numberOf(ir::SizeId id) { return id ? std::to_string(id.index) : "-1"; }

}  // namespace

std::string SizeWriter::define(std::string_view head, std::string_view stem, const std::string& rest) {
  const auto [found, fresh] =
      names_.try_emplace(std::string(head) + rest, fmt::format("{}{}{}", prefix_, stem, names_.size()));
  if (fresh) definitions_ += fmt::format("{} {}{}\n", head, found->second, rest);
  return found->second;
}

std::string SizeWriter::array(std::string_view type, std::string_view stem, const std::vector<std::string>& items,
                              std::string_view separator) {
  if (items.empty()) return "nullptr";
  return define(fmt::format("constexpr {}", type), stem, fmt::format("[] = {{{}}};", fmt::join(items, separator)));
}

std::string SizeWriter::function(const ir::SizeNode& node) {
  std::vector<Expression> operands;
  operands.reserve(node.operandKinds.size());
  for (const Kind kind : node.operandKinds)
    operands.push_back({fmt::format("scalar(rt::fromWord<{}>(x[{}]))", cppType(kind), operands.size())});
  const ir::Form form = node.form == Form::Apply     ? ir::Form::Apply
                        : node.form == Form::Convert ? ir::Form::Convert
                                                     : ir::Form::Bitcast;
  const Expression result = operation({.form = form, .kind = node.kind, .op = node.op}, operands);
  return define(
      "static int64_t", "sizeFunction",
      fmt::format("(const int64_t* x) {{ return rt::toWord<{}>({}); }}", cppType(node.kind), result.asPlain()));
}

std::string SizeWriter::row(const ir::SizeNode& node) {
  std::vector<std::string> operands = mapped<std::string>(node.operands, numberOf);
  operands.resize(3, "-1");
  std::string rest = node.number != 0 ? ", " + integerLiteral(node.number) : "";
  if (node.form == Form::Require) rest = ", 0, " + cppString(node.text);
  if (isFunction(node.form)) rest = ", 0, nullptr, " + function(node);
  if (node.form == Form::Table) {
    const auto words = mapped<std::string>(*node.table, [&](const constant::Bits& bits) {
      return integerLiteral(is(node.kind, kInteger) ? ir::wrapTo(node.kind, bits.real)
                                                    : static_cast<int64_t>(bits.real));
    });
    rest = fmt::format(", {}, nullptr, nullptr, {}", words.size(), array("int64_t", "kSizeTable", words, ", "));
  }
  return fmt::format("\n    {{rt::SizeForm::{}, rt::Word::{}, /*scope=*/{}, {{{}}}{}}}", formOf(node),
                     wordOf(node.kind), numberOf(node.scope), fmt::join(operands, ", "), rest);
}

std::string SizeWriter::add(const ir::SizeProgram& program, size_t lists, const std::string& name) {
  std::vector<std::string> dimensions;
  for (const std::vector<ir::SizeId>& shape : program.shapes) {
    for (const ir::SizeId size : shape) dimensions.push_back(numberOf(size));
  }
  const auto rows = mapped<std::string>(program.nodes, [&](const ir::SizeNode& node) { return row(node); });
  const auto results = mapped<std::string>(program.results, [](const ir::SizeProgram::Result& result) {
    return fmt::format("{{{}, /*isSize=*/{}, {}}}", result.node.index, result.isSize, cppString(result.name));
  });
  // A braced list is evaluated in order, so that every compiler numbers the arrays alike.
  const std::vector<std::string> arrays = {
      array("rt::SizeNode", "kSizeNodes", rows, ","),
      array("int32_t", "kSizeRoots", mapped<std::string>(program.requirements, numberOf), ", "),
      array("int32_t", "kSizeRoots", dimensions, ", "), array("rt::SizeResult", "kSizeResults", results, ", ")};
  const std::string value = fmt::format(
      "{{/*nodes=*/{}, {}, /*requirements=*/{}, {}, /*dimensions=*/{}, /*results=*/{}, {}, /*lists=*/{}, "
      "/*always=*/{}}}",
      rows.size(), arrays[0], program.requirements.size(), arrays[1], arrays[2], results.size(), arrays[3], lists,
      program.always);
  const auto [found, fresh] = names_.try_emplace(value, name);
  if (fresh) definitions_ += fmt::format("const rt::SizeProgram {} = {};\n\n", name, value);
  return found->second;
}

}  // namespace opc::backend
