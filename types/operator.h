// The element-wise operators and builtins, the reductions, and the kinds that each accepts.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "types/kind.h"

namespace opc {

enum class Operator : uint8_t {
  Add,
  Sub,
  Mul,
  Div,
  Rem,
  And,
  Or,
  Xor,
  AndNot,
  Shl,
  Shr,
  LogicalAnd,
  LogicalOr,
  Eq,
  Ne,
  Lt,
  Le,
  Gt,
  Ge,
  In,
  Plus,
  Neg,
  Not,
  Complement,
#define OPC_BUILTIN(op, ...) op,
#include "types/builtins.def"
};

enum class Notation : uint8_t { Infix, Prefix, Builtin };

// The result's kind, given that of the operands.
enum class ResultRule : uint8_t {
  Same,
  Boolean,
  Part,  // of a complex operand; any other keeps its kind
  Pair,  // the complex kind with such parts
};

struct OperatorInfo {
  Operator op;
  std::string_view spelling;
  Notation notation;
  int arity;          // programs may give `min` and `max` more operands
  KindFlags accepts;  // an operand needs one of these; `in` takes types instead
  ResultRule result;
  int precedence;  // of an infix operator: Go's, from 1 for || to 5 for *
  int cost = 1;    // roughly, in simple vector operations
};

inline constexpr int kDivisionCost = 5;

std::span<const OperatorInfo> operatorTable();
const OperatorInfo& info(Operator op);
inline bool accepts(Operator op, Kind kind) { return is(kind, info(op).accepts); }
inline bool isShift(Operator op) { return op == Operator::Shl || op == Operator::Shr; }
// Whether it only tells a gradient what to do, and has the value of its first operand.
inline bool onlySteersGradient(Operator op) { return op == Operator::StopGradient || op == Operator::WithSlope; }
// Whether the result has a derivative by that operand, if both are floats. Rounding has none.
bool passesGradient(Operator op, size_t operand);
Kind resultKind(Operator op, Kind operand);
// The result of a comparison whose operands have that order. Any other operator gives nothing.
std::optional<bool> compares(Operator op, std::partial_ordering order);

enum class Reduction : uint8_t { Sum, Prod, Mean, Max, Min, ArgMax, ArgMin, Any, All };

struct ReductionInfo {
  Reduction reduction;
  std::string_view spelling;
  KindFlags accepts;
  bool givesIndex;  // an int64, not an element
};

std::span<const ReductionInfo> reductionTable();
const ReductionInfo& info(Reduction reduction);

}  // namespace opc
