// Calls of the prelude's ops, such as `softmax(x, axis = 0)`. Each is written for one vector.
#include <fmt/format.h>

#include "check/axis.h"
#include "check/call_checker.h"
#include "check/prelude_loader.h"
#include "diagnostics/codes/body.h"

namespace opc::check {
namespace {

using constant::Array;
using constant::Value;

bool givesScalar(const Callable& callee) { return callee.signature.outputs[0].shape->dimensions.empty(); }

// Checks the op's statements with its input bound to exact numbers. The result is a number or an array of them.
std::optional<Value> foldRow(ExprChecker& caller, const Callable& callee, std::vector<Value> row, Span span) {
  const syntax::Op& op = callee.module->file->ops.front();
  Findings findings;
  ExprChecker c(caller.run, *callee.module, findings, Place::Constant);
  const Value input = makeArray(Array{{{std::ssize(row)}}, std::move(row)});
  c.scope.declare({op.inputs[0].name, Local::Role::Input, c.ofConstant(span, Kind::UntypedFloat, input)});
  for (const syntax::Statement& each : std::span(op.body).first(op.body.size() - 1)) {
    c.scope.declare({c.file.identifierOf(each.targets[0]), Local::Role::Binding, c.value(each.values[0])});
  }
  const Operand result = c.foldedValue(op.body.back().values[0], "the result");
  if (const std::optional<Diagnostic> problem = findings.worst()) {
    caller.findings.report(span, problem->code, problem->message);
    return std::nullopt;
  }
  return caller.spend(c.graph.instance.operations, span) ? std::optional(result.value) : std::nullopt;
}

// An untyped result.
Operand foldRows(ExprChecker& c, const Callable& callee, const Array& array, size_t axis, Span span) {
  const bool reduces = givesScalar(callee);
  const int64_t length = array.shape[axis].count;
  int64_t stride = 1;
  for (size_t d = axis + 1; d < array.shape.size(); ++d) stride *= array.shape[d].count;
  Array results{array.shape, std::vector<Value>(array.elements.size() / (reduces ? length : 1))};
  for (int64_t i = 0; i < std::ssize(array.elements) / length; ++i) {
    const auto place = [&](int64_t k) { return (i / stride * length + k) * stride + i % stride; };
    std::vector<Value> row(length);
    for (int64_t k = 0; k < length; ++k) row[k] = array.elements[place(k)];
    const std::optional<Value> result = foldRow(c, callee, std::move(row), span);
    if (!result) return {};
    if (reduces) results.elements[i] = *result;
    for (int64_t k = 0; k < length && !reduces; ++k) results.elements[place(k)] = asArray(*result)->elements[k];
  }
  if (reduces) results.shape.erase(results.shape.begin() + static_cast<ptrdiff_t>(axis));
  return c.ofConstant(span, Kind::UntypedFloat, results.shape.empty() ? results.elements[0] : makeArray(results));
}

}  // namespace

// Without an axis, one that gives a scalar takes the whole array as `sum` does, and any other works along the last.
Operand ExprChecker::applyToRows(const Callable& callee, Span name, std::span<const ExprId> arguments, Span span) {
  const std::optional<CallArguments> split = splitArguments(*this, name, arguments, {"axis"});
  if (!split || !countArguments(name, split->positional, 1, span)) return {};
  const Operand x = value(arguments[0]);
  if (x.invalid()) return {};
  if (rankOf(x) == 0) {
    Diagnostic& fault = findings.report(x.span, code::kRankMismatch,
                                        fmt::format("{} takes an array, but this is a scalar", quoted(name)));
    if (!x.isConstant()) fault.note("a body sees one batch element: `x T[...]` is a scalar, `x T[..., D]` a row");
    return {};
  }
  const ExprId named = (*split)["axis"];
  const bool whole = !named && givesScalar(callee);
  const std::optional<size_t> axis = named ? axisOf(*this, named, rankOf(x)) : rankOf(x) - 1;
  if (!axis) return {};

  if (arrayOf(x) != nullptr && is(x.kind, x.weak ? kReal : kFloat)) {
    Array array = *arrayOf(x);
    if (whole) array.shape = {{std::ssize(array.elements)}};
    const Operand exact = foldRows(*this, callee, array, whole ? 0 : *axis, span);
    return x.weak || exact.invalid() ? exact : adapt(exact, place == Place::Constant ? x.kind : wide(x.kind));
  }
  const auto call = [&](const Operand& part) {
    const Callable& ofRank = run.prelude->find(callee.signature.name, rankOf(part))->ops.front();
    const std::vector<Operand> results = CallChecker(*this, ofRank, span).check({&part, 1});
    return results.empty() ? Operand{} : results.front();
  };
  return whole ? call(x) : alongAxis(*this, x, *axis, span, call);
}

}  // namespace opc::check
