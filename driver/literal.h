// The values that `opc run` takes on its command line: nested lists, whose items are constant expressions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "consteval/fit.h"
#include "driver/native.h"
#include "driver/session.h"

namespace opc::driver {

struct Literal {
  Span span;
  bool isList = false;  // in [ ] or { }
  std::vector<Literal> items;
};

// A boolean or a number that has no kind yet.
struct Number {
  enum class Special : uint8_t { None, Infinity, NegativeInfinity, Nan, NegativeZero };
  Span span;
  constant::Value value;
  Special special = Special::None;
};

// A tensor as it was written, in row-major order.
struct TensorLiteral {
  std::vector<int64_t> shape;
  std::vector<Span> elements;
};

// Each function reports its own faults, and then gives nothing.
class LiteralReader {
 public:
  // Expressions may use the constants of the file `scope`.
  LiteralReader(Session& session, FileId scope) : session_(session), scope_(scope) {}

  std::optional<Literal> parse(Span span) const;
  std::optional<TensorLiteral> flatten(const Literal& literal) const;
  std::optional<NativeTensor> tensor(const TensorLiteral& literal, Kind kind) const;
  std::optional<AttrValue> attribute(Span span, AttrType type) const;
  // Text without quotes is taken as it stands, since a shell removes them.
  std::optional<std::string> string(Span span) const;

  // The first of `kinds` that holds every element without changing an integer, or else that holds them at all, or else
  // the first.
  std::optional<Kind> chooseKind(const std::vector<Span>& elements, const TypeSet& kinds) const;

 private:
  std::string_view text(Span span) const { return session_.sources.text(span); }
  std::nullopt_t refuse(Span span, std::string message) const;
  std::optional<Number> number(Span span) const;
  std::optional<constant::Bits> bits(const Number& number, Kind kind) const;
  std::optional<AttrValue> element(Span span, AttrType type) const;
  std::optional<AttrValue> shape(Span span) const;

  Session& session_;
  FileId scope_;
};

}  // namespace opc::driver
