// C++ expressions for constants and element-wise operations. Each device's runtime defines the names that they use.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ir/ir.h"

namespace opc::backend {

struct Expression {
  enum class Binding : uint8_t { Atom, Product, Sum, Loose };

  std::string text;
  Binding binding = Binding::Atom;
  bool plain = false;  // it has a C++ type and not a Vec, so C++'s operators would not follow the language's rules

  // With no operator outside brackets.
  std::string atom() const;
  Expression asVec() const;
  // Of a scalar.
  std::string asPlain() const { return plain ? text : atom() + "[0]"; }
};

std::string_view cppType(Kind kind);
std::string_view accumulatorOf(Reduction reduction);
std::string integerLiteral(int64_t number);
// The initializer of an array, in lines.
std::string tableLiteral(Kind kind, std::span<const constant::Bits> elements);
Expression literal(Kind kind, constant::Bits bits);

// An Apply, Select, Convert or Bitcast.
Expression operation(const ir::Node& node, std::span<const Expression> operands);

}  // namespace opc::backend
