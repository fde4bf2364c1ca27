#include "types/operator.h"

#include <algorithm>
#include <iterator>

namespace opc {
namespace {

using enum Operator;
using enum Notation;
using enum ResultRule;

constexpr KindFlags kOrdered = kReal | kString;
constexpr KindFlags kComparable = kBoolean | kNumeric | kString | kQuantized;

constexpr int arityOf(std::string_view parameters) {
  return static_cast<int>(std::ranges::count(parameters, ',')) + (parameters.ends_with("...") ? 0 : 1);
}

// clang-format off
constexpr OperatorInfo kOperators[] = {
    {Add, "+", Infix, 2, kNumeric | kString, Same, 4},
    {Sub, "-", Infix, 2, kNumeric, Same, 4},
    {Mul, "*", Infix, 2, kNumeric, Same, 5},
    {Div, "/", Infix, 2, kNumeric, Same, 5, kDivisionCost},
    {Rem, "%", Infix, 2, kInteger, Same, 5, kDivisionCost},
    {And, "&", Infix, 2, kInteger, Same, 5},
    {Or, "|", Infix, 2, kInteger, Same, 4},
    {Xor, "^", Infix, 2, kInteger, Same, 4},
    {AndNot, "&^", Infix, 2, kInteger, Same, 5},
    {Shl, "<<", Infix, 2, kInteger, Same, 5},
    {Shr, ">>", Infix, 2, kInteger, Same, 5},
    {LogicalAnd, "&&", Infix, 2, kBoolean, Same, 2},
    {LogicalOr, "||", Infix, 2, kBoolean, Same, 1},
    {Eq, "==", Infix, 2, kComparable, Boolean, 3},
    {Ne, "!=", Infix, 2, kComparable, Boolean, 3},
    {Lt, "<", Infix, 2, kOrdered, Boolean, 3},
    {Le, "<=", Infix, 2, kOrdered, Boolean, 3},
    {Gt, ">", Infix, 2, kOrdered, Boolean, 3},
    {Ge, ">=", Infix, 2, kOrdered, Boolean, 3},
    {In, "in", Infix, 2, 0, Boolean, 3},
    {Plus, "+", Prefix, 1, kNumeric, Same, 0},
    {Neg, "-", Prefix, 1, kNumeric, Same, 0},
    {Not, "!", Prefix, 1, kBoolean, Same, 0},
    {Complement, "^", Prefix, 1, kInteger, Same, 0},
#define OPC_BUILTIN(op, name, parameters, accepts, result, cost, description) \
    {op, #name, Builtin, arityOf(parameters), accepts, result, 0, cost},
#include "types/builtins.def"
};

constexpr ReductionInfo kReductions[] = {
    {Reduction::Sum, "sum", kNumeric, false},
    {Reduction::Prod, "prod", kNumeric, false},
    {Reduction::Mean, "mean", kFloat | kComplex, false},
    {Reduction::Max, "max", kReal, false},
    {Reduction::Min, "min", kReal, false},
    {Reduction::ArgMax, "argmax", kReal, true},
    {Reduction::ArgMin, "argmin", kReal, true},
    {Reduction::Any, "any", kBoolean, false},
    {Reduction::All, "all", kBoolean, false},
};
// clang-format on

constexpr bool rowsFollowTheEnums() {
  for (size_t i = 0; i < std::size(kOperators); ++i) {
    if (static_cast<size_t>(kOperators[i].op) != i) return false;
  }
  for (size_t i = 0; i < std::size(kReductions); ++i) {
    if (static_cast<size_t>(kReductions[i].reduction) != i) return false;
  }
  return true;
}
static_assert(rowsFollowTheEnums());

}  // namespace

std::span<const OperatorInfo> operatorTable() { return kOperators; }

const OperatorInfo& info(Operator op) { return kOperators[static_cast<size_t>(op)]; }

bool passesGradient(Operator op, size_t operand) {
  if (op == WithSlope) return operand == 1;
  if (op == CopySign) return operand == 0;
  return op != Floor && op != Ceil && op != Trunc && op != Round && op != StopGradient;
}

Kind resultKind(Operator op, Kind operand) {
  switch (info(op).result) {
    case Same:
      return operand;
    case Boolean:
      return is(operand, kUntyped) ? Kind::UntypedBool : Kind::Bool;
    case Part:
      return is(operand, kComplex) ? partOf(operand) : operand;
    case Pair:
      return complexOf(operand);
  }
  return Kind::Invalid;
}

std::optional<bool> compares(Operator op, std::partial_ordering order) {
  if (op == Eq || op == Ne) return std::is_eq(order) == (op == Eq);
  if (op == Lt) return std::is_lt(order);
  if (op == Le) return std::is_lteq(order);
  if (op == Gt) return std::is_gt(order);
  if (op == Ge) return std::is_gteq(order);
  return std::nullopt;
}

std::span<const ReductionInfo> reductionTable() { return kReductions; }

const ReductionInfo& info(Reduction reduction) { return kReductions[static_cast<size_t>(reduction)]; }

}  // namespace opc
