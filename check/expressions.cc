#include <fmt/format.h>

#include <boost/container/small_vector.hpp>

#include "check/call_folder.h"
#include "check/division_comments.h"
#include "check/expr_checker.h"
#include "check/sizes.h"
#include "consteval/fold.h"
#include "consteval/print.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
#include "diagnostics/codes/source.h"
#include "frontend/division.h"
#include "frontend/literals.h"
#include "support/limits.h"

namespace opc::check {

namespace {

void noteComment(ExprChecker& checker, ExprId expr, const Operand& x) {
  const bool inBody = checker.graph.instance.owner != nullptr;  // and not in a call that is being folded
  if (inBody && x.mode == Mode::Value && is(x.kind, kInteger)) checker.run.divisionComments->note(checker, expr);
}

}  // namespace

Operand ExprChecker::operand(ExprId expr) {
  ++depth_;
  Operand x = byForm(expr);
  --depth_;
  if (expr) x.span = file.spanOf(expr);
  noteComment(*this, expr, x);
  return x;
}

Operand ExprChecker::value(ExprId expr) {
  Operand x = operand(expr);
  if (!x.isConstant() || inIndex_) x = asValue(std::move(x));
  return x;
}

Operand ExprChecker::byForm(ExprId expr) {
  using enum syntax::Form;
  switch (!expr || halted() ? Invalid : file[expr].form) {
    case Invalid:
      return failSilently();
    case Name:
      return name(expr, Wanted::Value);
    case Integer:
    case Float:
    case Imaginary:
    case Rune:
    case String:
      return literal(expr);
    case Paren:
      return operand(file.children(expr)[0]);
    case Unary: {
      Operand x = value(file.children(expr)[0]);
      return apply(file[expr].op, {&x, 1}, file.spanOf(expr));
    }
    case Binary:
      return chain(expr);
    case Selector:
      return selector(expr);
    case Call:
      return call(expr);
    case Index:
      return subscript(expr);
    case Builder:
      return builder(expr);
    case Keyword:
      return fail(file.spanOf(expr), code::kBadCall, "only an op takes arguments by name");
    case Array:
      return arrayLiteral(expr);
    case Slice:
    case Omitted:
      return fail(file.spanOf(expr), code::kMisplacedForm, "a slice can only be a subscript of an array");
    case Generator:
    case Batch:
    case Binding:
    case Loop:
    case Filter:
      findings.report(file.spanOf(expr), code::kBadCall, "a generator must be the one argument of a reduction")
          .help("put it in [ ] to build an array");
      break;
    case Unknown:
    case List: {
      Diagnostic& fault = findings.report(file.spanOf(expr), code::kNotAValue,
                                          fmt::format("{} is not a value", quoted(file.spanOf(expr), "a list")));
      if (file[expr].form == List) fault.help("in an expression, a list is written in brackets: `[1, 2]`");
      return {};
    }
  }
  return {};
}

Operand ExprChecker::literal(ExprId expr) {
  using enum syntax::Form;
  const std::string_view text = file.textOf(expr);
  const Span span = file.spanOf(expr);
  const syntax::Form form = file[expr].form;
  if (form == Rune) {
    return Operand::ofConstant(span, Kind::UntypedRune, constant::Value::integer(syntax::decodeRune(text)));
  }
  if (form == String) {
    std::string bytes = syntax::decodeString(text);
    if (bytes.size() <= Limits::kStringBytes) {
      return Operand::ofConstant(span, Kind::UntypedString, constant::Value::string(std::move(bytes)));
    }
    return fail(span, constant::Failure::StringLimit);
  }
  const auto number = constant::parseNumber(text);
  if (!number) return fail(span, number.failure());
  const Kind kind = form == Integer ? Kind::UntypedInt : form == Float ? Kind::UntypedFloat : Kind::UntypedComplex;
  return Operand::ofConstant(span, kind, *number);
}

// Walks the left spine in a loop, because a flat chain has no limit.
Operand ExprChecker::chain(ExprId expr) {
  boost::container::small_vector<ExprId, 8> spine;
  for (; file[expr].form == syntax::Form::Binary; expr = file.children(expr)[0]) spine.push_back(expr);
  Operand left = operand(expr);
  for (; !spine.empty(); spine.pop_back()) {
    left = binary(spine.back(), std::move(left));
    left.span = file.spanOf(spine.back());
    if (spine.size() > 1) noteComment(*this, spine.back(), left);
  }
  return left;
}

Operand ExprChecker::asValue(Operand x) {
  switch (x.mode) {
    case Mode::Invalid:
      return x;
    case Mode::Constant:
      if (inIndex_ && is(x.kind, kInteger)) x.kind = Kind::UntypedInt;
      return x;
    case Mode::Value:
      if (inIndex_) x = uncovered(std::move(x));
      x.weak |= inIndex_ && is(x.kind, kInteger);
      x.optional = false;
      return x;
    case Mode::Absent:
      findings.report(x.span, code::kNilInput, fmt::format("{} is read while it is nil", quoted(x.span)))
          .help(fmt::format("guard it with `if {} != nil`", run.sources->text(x.span)));
      return {};
    case Mode::Unreadable:
      return fail(
          x.span, code::kNotAValue,
          fmt::format("{} cannot be used here: it is not a rank-0 input of a boolean or a number", quoted(x.span)));
    case Mode::List:
      findings.report(x.span, code::kNotAValue, fmt::format("{} is a list of tensors, not an array", quoted(x.span)))
          .help("take one tensor with `[i]`, or join them with `concat` or `stack`");
      return {};
    case Mode::Text:
      return fail(x.span, code::kNotAValue,
                  fmt::format("the string attribute {} can only be compared with a constant", quoted(x.span)));
    default:
      return fail(x.span, code::kNotAValue, fmt::format("expected a value, found {}", describe(x)));
  }
}

Operand ExprChecker::constantValue(ExprId expr, std::string_view role) {
  const Operand x = value(expr);
  if (rankOf(x) > 0)
    return fail(x.span, code::kRankMismatch, fmt::format("{} must be a scalar, but this is an array", role));
  return checkConstant(x, role);
}

Operand ExprChecker::checkConstant(Operand x, std::string_view role) {
  if (x.mode == Mode::Value) {
    Diagnostic& fault = findings.report(x.span, code::kNotConstant, fmt::format("{} must be constant", role));
    const auto isEmpty = [&](TermId size) { return certainInteger(graph, size) == 0; };
    if (std::ranges::any_of(graph.shapeOf(x.term), isEmpty)) {
      fault.note("a constant array cannot be empty");
    } else if (place == Place::Constant && is(x.kind, kFloat)) {
      fault.note("an infinity or a NaN is not a constant");
    }
    x = {};
  }
  return x;
}

Operand ExprChecker::condition(ExprId expr) {
  Operand x = value(expr);
  if (x.invalid()) return x;
  if (!is(x.kind, kBoolean)) {
    Diagnostic& fault = findings.report(x.span, code::kTypeMismatch,
                                        fmt::format("a condition must be a boolean, but is {}", describe(x)));
    if (const auto division = syntax::findDivision(file.text, x.span))
      syntax::suggestDivision(division->slashes, fault);
    return {};
  }
  if (x.mode == Mode::Value && !graph.shapeOf(x.term).empty()) {
    findings.report(x.span, code::kRankMismatch, "a condition must be a scalar, but this is an array")
        .help("choose element by element with `select`, or reduce it with `any` or `all`");
    return {};
  }
  return x;
}

std::optional<std::string> ExprChecker::message(const syntax::Assertion& assertion) {
  if (!assertion.message) return fmt::format("{} must hold", oneLine(file.textOf(assertion.condition)));
  const Operand text = assign(constantValue(assertion.message, "a message"), Kind::String, "a message");
  if (text.invalid()) return std::nullopt;
  return text.value.asString();
}

bool ExprChecker::spend(size_t operations, Span span) {
  graph.instance.operations += operations;
  if (graph.instance.operations <= Limits::kOperations) return true;
  if (!std::exchange(exhausted_, true)) {
    fail(span, code::kLimitExceeded,
         fmt::format("one body or constant has more than {} operations after inlining", Limits::kOperations));
  }
  return false;
}

bool ExprChecker::halted() const { return findings.pastLimit() || (folder != nullptr && folder->suspended()); }

Operand ExprChecker::fail(Span span, Code code, std::string message) {
  findings.report(span, code, std::move(message));
  return {};
}

Operand ExprChecker::fail(Span span, constant::Failure failure) {
  reportFailure(failure, span);
  return {};
}

Operand ExprChecker::failSilently() {
  findings.inherit();
  return {};
}

std::string ExprChecker::quoted(Span span, std::string_view otherwise) const {
  constexpr size_t kLongest = 40;
  const std::string_view text = run.sources->text(span);
  if (text.size() > kLongest || text.find_first_of("\n`") != std::string_view::npos) return std::string(otherwise);
  return fmt::format("`{}`", text);
}

std::string ExprChecker::describe(const Operand& x) const {
  switch (x.mode) {
    case Mode::Constant:
      return fmt::format("the {} constant {}", opc::name(x.kind), constant::briefText(x.value));
    case Mode::Value:
      if (arrayOf(x) != nullptr)
        return fmt::format("the {} array {}", opc::name(elementKind(x)), quoted(x.span, "here"));
      if (x.weak && is(x.kind, kFloat)) return fmt::format("the weak float {}", quoted(x.span, "here"));
      return fmt::format("{} of type {}", quoted(x.span, "a value"), opc::name(x.kind));
    case Mode::Type:
      return fmt::format("the type {}", quoted(x.span, opc::name(x.kind)));
    case Mode::Set:
      return fmt::format("the set of types {}", quoted(x.span, "here"));
    case Mode::Package:
      return fmt::format("the package {}", quoted(x.span, "here"));
    case Mode::Function:
      return fmt::format("the function {}", quoted(x.span, "here"));
    default:
      return quoted(x.span);
  }
}

std::string oneLine(std::string_view text) {
  std::string line;
  for (const char c : text) {
    const bool blank = c == ' ' || c == '\t' || c == '\r' || c == '\n';
    if (!blank || !line.ends_with(' ')) line += blank ? ' ' : c;
  }
  return line;
}

}  // namespace opc::check
