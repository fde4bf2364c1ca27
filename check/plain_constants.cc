#include "check/plain_constants.h"

#include <algorithm>
#include <array>

#include "check/operand.h"
#include "consteval/fit.h"
#include "consteval/fold.h"
#include "frontend/literals.h"
#include "support/limits.h"

namespace opc::check {
namespace {

using constant::Value;
using syntax::ExprId;
using syntax::Form;

// It bounds the recursion, and the work that is lost by declining.
constexpr int kMostNodes = 100;
constexpr KindFlags kPlain = kBoolean | kString | kReal;

// A method that gives a kind has set its `value`, unless it declines by giving Kind::Invalid.
class PlainFolder {
 public:
  PlainFolder(const Module& module, const Target& target, uint32_t iota)
      : module_(module), file_(*module.file), target_(target), iota_(iota) {}

  Kind declaration(const syntax::Const& constant, Value& value) {
    const Kind kind = constant.value ? fold(constant.value, value) : Kind::Invalid;
    return constant.type && kind != Kind::Invalid ? assign(kind, type(constant.type), value) : kind;
  }

 private:
  Kind fold(ExprId expr, Value& value) {
    if (++nodes_ > kMostNodes) return Kind::Invalid;
    switch (file_[expr].form) {
      case Form::Name:
        return name(file_.textOf(expr), value);
      case Form::Integer:
        return take(constant::parseNumber(file_.textOf(expr)), Kind::UntypedInt, value);
      case Form::Float:
        return take(constant::parseNumber(file_.textOf(expr)), Kind::UntypedFloat, value);
      case Form::Rune:
        value = Value::integer(syntax::decodeRune(file_.textOf(expr)));
        return Kind::UntypedRune;
      case Form::String:
        if (file_.textOf(expr).size() > Limits::kStringBytes) return Kind::Invalid;
        value = Value::string(syntax::decodeString(file_.textOf(expr)));
        return Kind::UntypedString;
      case Form::Paren:
        return fold(file_.children(expr)[0], value);
      case Form::Unary: {
        const Kind kind = fold(file_.children(expr)[0], value);
        return apply(file_[expr].op, {&value, 1}, kind, value);
      }
      case Form::Binary:
        return binary(file_[expr].op, file_.children(expr), value);
      case Form::Call:
        return call(file_.children(expr)[0], file_.children(expr).subspan(1), value);
      default:
        return Kind::Invalid;
    }
  }

  Kind name(std::string_view text, Value& value) const {
    if (const SymbolId id = module_.find(text)) {
      const Symbol& symbol = module_.symbols[id];
      const bool isKnown = symbol.of == Symbol::Of::Const && symbol.state == Symbol::State::Valid;
      return isKnown ? takePlain(symbol.value, symbol.kind, value) : Kind::Invalid;
    }
    if (text == "iota") return takePlain(Value::integer(iota_), Kind::UntypedInt, value);
    const Operand* x = findPredeclared(text);
    return x != nullptr && x->isConstant() ? takePlain(x->value, x->kind, value) : Kind::Invalid;
  }

  // Null unless it is a predeclared name that the file does not hide.
  const Operand* predeclared(ExprId expr) const {
    if (file_[expr].form != Form::Name || module_.find(file_.textOf(expr))) return nullptr;
    return findPredeclared(file_.textOf(expr));
  }

  Kind type(ExprId expr) const {
    const Operand* x = predeclared(expr);
    return x != nullptr && x->mode == Mode::Type ? x->kind : Kind::Invalid;
  }

  Kind call(ExprId calleeExpr, std::span<const ExprId> arguments, Value& value) {
    const Operand* callee = predeclared(calleeExpr);
    if (callee == nullptr) return Kind::Invalid;
    const auto* op = std::get_if<Operator>(&callee->entity);
    if (op != nullptr && (*op == Operator::Min || *op == Operator::Max) && arguments.size() == 2) {
      return binary(*op, arguments, value);
    }
    const auto* special = std::get_if<Special>(&callee->entity);
    const bool measures = special != nullptr && *special == Special::Len;
    if (arguments.size() != 1 || !(measures || callee->mode == Mode::Type)) return Kind::Invalid;
    const Kind kind = fold(arguments[0], value);
    if (kind == Kind::Invalid || (measures && !is(kind, kString))) return Kind::Invalid;
    if (!measures) return fit(callee->kind, value);
    value = Value::unsignedInteger(value.stringSize());
    return Kind::Int;
  }

  Kind binary(Operator op, std::span<const ExprId> parts, Value& value) {
    std::array<Value, 2> operands;
    const Kind left = fold(parts[0], operands[0]);
    const Kind right = left != Kind::Invalid ? fold(parts[1], operands[1]) : Kind::Invalid;
    if (right == Kind::Invalid) return right;
    Kind kind = left;
    if (isShift(op)) {
      const int64_t count = operands[1].asInt64().value_or(-1);
      if (!is(right, kInteger) || count < 0 || count > INT32_MAX) return Kind::Invalid;
    } else if (left != right && is(right, kUntyped)) {
      kind = is(left, kUntyped) ? std::max(left, right) : assign(right, left, operands[1]);
    } else if (left != right) {
      kind = assign(left, right, operands[0]);
    }
    return apply(op, operands, kind, value);
  }

  Kind apply(Operator op, std::span<const Value> operands, Kind kind, Value& value) const {
    if (!accepts(op, kind) || take(constant::apply(op, operands, kind, target_), kind, value) == Kind::Invalid) {
      return Kind::Invalid;
    }
    if (info(op).result == ResultRule::Boolean) return Kind::UntypedBool;
    return is(kind, kUntyped) ? kind : fit(kind, value);
  }

  // Gives a value of kind `from` the kind `to` without a conversion. An integer that is rounded so earns a warning.
  Kind assign(Kind from, Kind to, Value& value) const {
    if (from == to) return to;
    return is(from, kUntyped) ? fit(to, value, !is(from, kInteger)) : Kind::Invalid;
  }

  Kind fit(Kind kind, Value& value, bool mayRound = true) const {
    if (!is(kind, kPlain)) return Kind::Invalid;
    const auto fitted = constant::fit(value, kind, target_);
    if (!fitted || fitted->underflow || (fitted->inexact && !mayRound)) return Kind::Invalid;
    value = fitted->value;
    return kind;
  }

  static Kind take(const constant::Result<Value>& result, Kind kind, Value& value) {
    if (!result) return Kind::Invalid;
    value = *result;
    return kind;
  }

  // No enclosure gets in, so the work that a file may spend on those is never spent twice.
  static Kind takePlain(const Value& known, Kind kind, Value& value) {
    const Value::Form form = known.form();
    if (form == Value::Form::Enclosure || form == Value::Form::Array || !is(kind, kPlain)) return Kind::Invalid;
    value = known;
    return kind;
  }

  const Module& module_;
  const syntax::File& file_;
  const Target& target_;
  uint32_t iota_;
  int nodes_ = 0;
};

}  // namespace

bool foldPlainConstant(const Module& module, const Target& target, Symbol& symbol) {
  const syntax::Const& constant = module.file->consts[symbol.index];
  Value value;
  const Kind kind = PlainFolder(module, target, constant.iota).declaration(constant, value);
  if (kind == Kind::Invalid) return false;
  symbol.kind = kind;
  symbol.value = std::move(value);
  return true;
}

}  // namespace opc::check
