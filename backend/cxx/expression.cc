#include "backend/cxx/expression.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "backend/quote.h"
#include "ir/integer.h"

namespace opc::backend {
namespace {

using Binding = Expression::Binding;

std::string floatLiteral(Kind kind, uint64_t bits) {
  const auto single = std::bit_cast<float>(static_cast<uint32_t>(bits));
  const double number = kind == Kind::Float32 ? single : std::bit_cast<double>(bits);
  if (!std::isfinite(number)) {
    return fmt::format("__builtin_bit_cast({}, uint{}_t{{{:#x}}})", cppType(kind), info(kind).bits, bits);
  }
  if (kind != Kind::Float32) return cppDouble(number);
  const std::string digits = fmt::format("{}", single);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

std::string integerLiteral(Kind kind, uint64_t bits) {
  const int64_t number = ir::wrapTo(kind, bits);
  const std::string digits = is(kind, kUnsigned) ? fmt::format("{}U", bits) : backend::integerLiteral(number);
  return fmt::format("{}{{{}}}", cppType(kind), digits);
}

std::string complexLiteral(Kind kind, constant::Bits bits) {
  return fmt::format("{}{{{}, {}}}", cppType(kind), floatLiteral(partOf(kind), bits.real),
                     floatLiteral(partOf(kind), bits.imag));
}

Expression call(std::string_view function, std::span<const Expression> operands) {
  std::vector<std::string_view> texts;
  for (const Expression& operand : operands) texts.push_back(operand.text);
  return {fmt::format("{}({})", function, fmt::join(texts, ", "))};
}

// Only arithmetic goes without brackets, since C++ and Go disagree on the rest.
Expression infix(Operator op, const Expression& left, const Expression& right) {
  const bool product = op == Operator::Mul || op == Operator::Div || op == Operator::Rem;
  const bool sum = op == Operator::Add || op == Operator::Sub;
  const Binding binding = product ? Binding::Product : sum ? Binding::Sum : Binding::Loose;
  const bool arithmetic = product || sum;
  return {fmt::format("{} {} {}", arithmetic && left.binding <= binding ? left.text : left.atom(), info(op).spelling,
                      arithmetic && right.binding < binding ? right.text : right.atom()),
          binding};
}

Expression applied(const ir::Node& node, std::span<const Expression> operands) {
  if (node.op == Operator::AndNot) return call("andNot", operands);
  const OperatorInfo& op = info(node.op);
  if (op.notation == Notation::Builtin) return call(op.spelling, operands);
  if (op.notation == Notation::Infix) return infix(node.op, operands[0], operands[1]);
  return {fmt::format("{}{}", node.op == Operator::Complement ? "~" : op.spelling, operands[0].atom()), Binding::Loose};
}

}  // namespace

std::string Expression::atom() const { return binding == Binding::Atom ? text : "(" + text + ")"; }

Expression Expression::asVec() const { return plain ? Expression{"scalar(" + text + ")"} : *this; }

std::string_view cppType(Kind kind) { return info(kind).cpp; }

std::string_view accumulatorOf(Reduction reduction) {
  constexpr std::string_view kTypes[] = {"SumOf",    "ProdOf",   "MeanOf", "MaxOf", "MinOf",
                                         "ArgMaxOf", "ArgMinOf", "AnyOf",  "AllOf"};
  return kTypes[static_cast<size_t>(reduction)];
}

std::string integerLiteral(int64_t number) { return number == INT64_MIN ? "INT64_MIN" : std::to_string(number); }

std::string tableLiteral(Kind kind, std::span<const constant::Bits> elements) {
  constexpr size_t kPerLine = 8;
  std::string text = "{";
  for (size_t i = 0; const constant::Bits bits : elements) {
    text += i++ % kPerLine == 0 ? "\n      " : " ";
    text += is(kind, kBoolean)   ? (bits.real != 0 ? "true" : "false")
            : is(kind, kComplex) ? complexLiteral(kind, bits)
                                 : literal(kind, bits).text;
    text += ',';
  }
  return text + "\n  }";
}

Expression literal(Kind kind, constant::Bits bits) {
  if (is(kind, kBoolean)) return {bits.real != 0 ? "scalar(true)" : "scalar(false)"};
  if (is(kind, kNarrow)) return {fmt::format("scalar({}::fromBits({:#x}))", cppType(kind), bits.real)};
  if (is(kind, kComplex)) return {fmt::format("scalar({})", complexLiteral(kind, bits))};
  std::string text = is(kind, kFloat) ? floatLiteral(kind, bits.real) : integerLiteral(kind, bits.real);
  const Binding binding = text.starts_with('-') ? Binding::Product : Binding::Atom;
  return {std::move(text), binding, true};
}

Expression operation(const ir::Node& node, std::span<const Expression> given) {
  std::vector<Expression> operands(given.begin(), given.end());
  // One operand must be a Vec to give the operation its type; a condition or a shift's count does not.
  const size_t first = node.form == ir::Form::Select ? 1 : 0;
  const bool shifts = node.form == ir::Form::Apply && isShift(node.op);
  if (shifts || std::ranges::all_of(given.subspan(first), &Expression::plain)) operands[first] = given[first].asVec();
  switch (node.form) {
    case ir::Form::Select:
      return call("select", operands);
    case ir::Form::Convert:
      return call(fmt::format("convert<{}>", cppType(node.kind)), operands);
    case ir::Form::Bitcast:
      return call(fmt::format("bitcast<{}>", cppType(node.kind)), operands);
    default:
      return applied(node, operands);
  }
}

}  // namespace opc::backend
