#pragma once

#include <variant>

#include "check/symbols.h"

namespace opc::check {

// The builtins that are neither an Operator nor a Reduction.
enum class Special : uint8_t { Select, Len, Bitcast, Wide };
// Those that rearrange arrays.
enum class Shaping : uint8_t { Concat, Stack, Reshape, Transpose, Dot, Split };
// Those that work on each vector along an axis, and give one.
enum class RowFunction : uint8_t { CumSum, CumProd, CumMax, CumMin, Sort, ArgSort, TopK };

// The sort of thing that an Operand is.
enum class Mode : uint8_t {
  Invalid,
  Constant,
  Value,       // known at run time
  Nil,         //
  Absent,      // an optional input that this instantiation lacks
  Unreadable,  // an input whose shape or kind no expression can have
  Text,        // a string attribute with a set
  List,        // of tensors; see check/lists.h
  Type,
  Set,
  Package,
  Function,
};

struct TensorList {
  uint32_t list;  // the attribute that is its length
  // If it is a split, it has none: its term is then the whole array, and these are the sizes of the parts along `axis`.
  TermId sizes{};
  uint16_t axis = 0;
  bool isBeingSet = false;
};

// What an expression means. An invalid operand has been reported, and ends further checks.
struct Operand {
  Mode mode = Mode::Invalid;
  Kind kind = Kind::Invalid;
  // A weak Value takes the type that it meets. A weak Type was inferred from untyped constants, which stay so.
  bool weak = false;
  bool optional = false;  // an optional input, named as it is
  TermId term{};
  Span span{};
  constant::Value value{};
  std::shared_ptr<const constant::Value> unrounded{};  // of a constant in a body, if taking its type changed it
  std::variant<std::monostate, const TypeSet*, const Module*, const Callable*, const Attribute*, Operator, Reduction,
               Special, Shaping, RowFunction, TensorList>
      entity{};

  static Operand ofConstant(Span span, Kind kind, constant::Value value) {
    return {.mode = Mode::Constant, .kind = kind, .span = span, .value = std::move(value)};
  }
  static Operand ofTerm(Span span, Kind kind, TermId term, bool weak = false) {
    return {.mode = term ? Mode::Value : Mode::Invalid, .kind = kind, .weak = weak, .term = term, .span = span};
  }
  static Operand ofType(Span span, Kind kind) { return {.mode = Mode::Type, .kind = kind, .span = span}; }

  bool invalid() const { return mode == Mode::Invalid; }
  bool isConstant() const { return mode == Mode::Constant; }
  bool isUntyped() const { return is(kind, kUntyped); }
  // Whether it has yet to meet a type.
  bool adapts() const { return weak || isUntyped(); }
};

// The meaning of a predeclared name other than `iota`, `inf` and `nan`; null if there is none.
const Operand* findPredeclared(std::string_view name);

}  // namespace opc::check
