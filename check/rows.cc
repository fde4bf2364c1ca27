// Each of these builtins is a Scan or an Order of the vectors along its axis. Sorted values are a gather by the Order.
#include "check/rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "check/axis.h"
#include "check/sizes.h"
#include "consteval/fold.h"
#include "diagnostics/codes/body.h"
#include "types/reduction_step.h"

namespace opc::check {
namespace {

using constant::Array;
using constant::Value;
using Operands = std::vector<Operand>;
using enum RowFunction;

// The vectors along one dimension of a constant array, and where their elements lie in row-major order.
struct Lines {
  Lines(const Array& array, size_t axis) : length(array.shape[axis].count), count(std::ssize(array.elements) / length) {
    for (const Array::Size size : std::span(array.shape).subspan(axis + 1)) stride *= size.count;
  }

  // In an array that has `size` elements along that dimension.
  int64_t offset(int64_t line, int64_t position, int64_t size) const {
    return (line / stride * size + position) * stride + line % stride;
  }

  int64_t length;
  int64_t count;
  int64_t stride = 1;
};

}  // namespace

class RowChecker {
 public:
  RowChecker(ExprChecker& c, const Operand& callee, Span span)
      : c_(c), graph_(c.graph), function_(std::get<RowFunction>(callee.entity)), callee_(callee.span), span_(span) {}

  Operands check(std::span<const ExprId> arguments) {
    if (!readArguments(arguments)) return {};
    const Array* array = c_.arrayOf(x_);
    if (!c_.spend(array != nullptr ? array->elements.size() : 1, span_)) return {};
    Operands results;
    if (isScan()) {
      const std::optional<Operand> folded = array != nullptr ? foldScan(*array) : std::nullopt;
      results = {folded ? *folded : scan()};
    } else {
      const int64_t count = certainInteger(graph_, count_).value_or(0);
      results = array != nullptr && count > 0 ? foldOrder(*array, count) : order();
    }
    if (std::ranges::any_of(results, &Operand::invalid)) return {};
    if (function_ == Sort || function_ == ArgSort) return {results[function_ == Sort ? 0 : 1]};
    return results;
  }

 private:
  bool isScan() const { return function_ != Sort && function_ != ArgSort && function_ != TopK; }
  bool countsTruths() const { return function_ == CumSum && is(x_.kind, kBoolean); }

  Reduction scanned() const {
    if (function_ == CumSum) return Reduction::Sum;
    if (function_ == CumProd) return Reduction::Prod;
    return function_ == CumMax ? Reduction::Max : Reduction::Min;
  }

  bool readArguments(std::span<const ExprId> arguments) {
    const auto split = function_ == Sort || function_ == ArgSort
                           ? splitArguments(c_, callee_, arguments, {"axis", "descending"})
                           : splitArguments(c_, callee_, arguments, {"axis"});
    if (!split || !c_.countArguments(callee_, split->positional, function_ == TopK ? 2 : 1, span_)) return false;
    if (!readArray(arguments[0])) return false;
    const TermIds shape = graph_.shapeOf(x_.term);
    const std::optional<size_t> axis = (*split)["axis"] ? axisOf(c_, (*split)["axis"], shape.size()) : shape.size() - 1;
    if (!axis) return false;
    axis_ = *axis;
    count_ = shape[axis_];
    if (function_ == TopK) return readCount(arguments[1]);
    if (!(*split)["descending"]) return true;
    const Operand flag =
        c_.assign(c_.constantValue((*split)["descending"], "`descending`"), Kind::Bool, "`descending`");
    descending_ = !flag.invalid() && flag.value.asBool();
    return !flag.invalid();
  }

  bool readArray(ExprId expr) {
    x_ = c_.value(expr);
    if (!needsArray(c_, x_, callee_)) return false;
    if (!is(x_.kind, function_ == CumSum || function_ == CumProd ? kNumeric : kReal) && !countsTruths()) {
      c_.undefinedOn(c_.run.sources->text(callee_), x_, span_);
      return false;
    }
    if (std::ranges::all_of(graph_.shapeOf(x_.term), [&](TermId size) { return !!graph_.limitOf(size); })) return true;
    c_.findings
        .report(
            x_.span, code::kNotUniform,
            fmt::format("{} stores its array, but this one has a size that is data with no bound", c_.quoted(callee_)))
        .help("build it with a size, and slice that, as in `[f(t) for t in N][:length]`");
    return false;
  }

  // The `k` of topk, which takes the place of the length in `count_`.
  bool readCount(ExprId expr) {
    const TermId length = std::exchange(count_, c_.size(expr));
    if (!count_) return false;
    descending_ = true;
    const auto k = certainInteger(graph_, count_);
    if (const auto have = certainInteger(graph_, length); k && have && *k > *have) {
      c_.fail(c_.file.spanOf(expr), code::kSizeMismatch,
              fmt::format("`topk` cannot take {} of {} elements", *k, *have));
      return false;
    }
    const TermId fits = graph_.test(Operator::LogicalAnd,
                                    {graph_.test(Operator::Ge, {count_, graph_.integer(0, span_)}, span_),
                                     graph_.test(Operator::Le, {count_, length}, span_)},
                                    span_);
    requirement_ = graph_.require(fits, "topk cannot take {} of {} elements", {count_, length}, span_);
    return true;
  }

  // The array in the kind that it computes in.
  Operand computed() {
    const Operand x = x_.adapts() ? c_.adapt(x_, computingKind(x_.kind)) : x_;
    return x.invalid() ? x : c_.widen(x);
  }

  // The array of `form` for each vector along the axis.
  TermId along(TermId array, Term form) {
    const auto each = [&](const Operand& row) {
      form.operands = {row.term};
      form.shape = {count_};
      form.span = span_;
      graph_.instance.hasRows = true;
      return Operand::ofTerm(span_, form.kind, graph_.add(form));
    };
    return alongAxis(c_, Operand::ofTerm(x_.span, graph_[array].kind, array), axis_, span_, each).term;
  }

  // Integers are carried as those of `sum` and `prod` are.
  Operand scan() {
    const Operand x = computed();
    TermId array = c_.term(c_.uncovered(x));
    if (!array) return {};
    array = countsTruths() ? graph_.convert(TermForm::Convert, array, Kind::Int64, span_)
                           : c_.carriedFor(scanned(), x.kind, array, span_);
    const TermId result = along(array, {.form = TermForm::Scan, .kind = graph_[array].kind, .reduction = scanned()});
    return Operand::ofTerm(span_, countsTruths() ? Kind::Int64 : x.kind, result, x_.adapts() || countsTruths());
  }

  // The values and their positions.
  Operands order() {
    const TermId keys = c_.term(c_.uncovered(computed()));
    const TermId source = keys ? c_.movable(x_) : keys;
    if (!source) return {Operand{}};
    const TermId positions = graph_.provided(
        along(keys, {.form = TermForm::Order, .kind = Kind::Int64, .number = descending_ ? kReversed : 0}),
        {requirement_});
    const TermIds loops = graph_.indicesOver(graph_.shapeOf(positions), span_);
    TermIds place = loops;
    place[axis_] = graph_.subscript(positions, loops, span_);
    const TermId values = graph_.build(graph_.subscript(source, place, span_, /*covered=*/true), loops, span_);
    return {c_.moved(x_, values, span_), Operand::ofTerm(span_, Kind::Int64, positions)};
  }

  // Each typed element is rounded once. Gives nothing if an integer outgrows its type in a body, where it is carried.
  std::optional<Operand> foldScan(const Array& array) {
    const Kind kind = countsTruths()                ? Kind::UntypedInt
                      : c_.place == Place::Constant ? c_.elementKind(x_)
                                                    : wide(c_.elementKind(x_));
    const Lines lines(array, axis_);
    Operands results(array.elements.size());
    for (int64_t line = 0; line < lines.count; ++line) {
      Value total;
      for (int64_t i = 0; i < lines.length; ++i) {
        const int64_t at = lines.offset(line, i, lines.length);
        const Value element = countsTruths() ? Value::integer(array.elements[at].asBool()) : array.elements[at];
        const constant::Result<Value> next =
            i == 0 ? element : constant::apply(stepOf(scanned()), std::array{total, element}, kind, *c_.run.target);
        if (!next) return c_.fail(span_, next.failure());
        total = *next;
        results[at] = Operand::ofConstant(span_, kind, total);
        if (is(kind, kUntyped)) continue;
        if (c_.place != Place::Constant && is(kind, kInteger) && !constant::fit(total, kind, *c_.run.target))
          return std::nullopt;
        results[at] = c_.fitConstant(results[at], kind, false);
        if (results[at].invalid()) return Operand{};
      }
    }
    return c_.gatherConstants(results, array.shape, span_);
  }

  Operands foldOrder(const Array& array, int64_t count) {
    const Kind kind = c_.elementKind(x_);
    const Lines lines(array, axis_);
    Operands values(lines.count * count);
    Operands positions(values.size());
    std::optional<constant::Failure> failure;
    for (int64_t line = 0; line < lines.count; ++line) {
      const auto at = [&](int64_t i) -> const Value& { return array.elements[lines.offset(line, i, lines.length)]; };
      std::vector<int64_t> order(lines.length);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
        if (failure) return false;
        const auto comes =
            constant::apply(descending_ ? Operator::Gt : Operator::Lt, std::array{at(a), at(b)}, kind, *c_.run.target);
        if (!comes) failure = comes.failure();
        return comes && comes->asBool();
      });
      if (failure) return {c_.fail(span_, *failure)};
      for (int64_t i = 0; i < count; ++i) {
        values[lines.offset(line, i, count)] = Operand::ofConstant(span_, kind, at(order[i]));
        positions[lines.offset(line, i, count)] =
            Operand::ofConstant(span_, is(kind, kUntyped) ? Kind::UntypedInt : Kind::Int64, Value::integer(order[i]));
      }
    }
    std::vector<Array::Size> shape = array.shape;
    if (function_ == TopK) shape[axis_] = {count};
    return {c_.gatherConstants(values, shape, span_), c_.gatherConstants(positions, shape, span_)};
  }

  ExprChecker& c_;
  GraphBuilder& graph_;
  RowFunction function_;
  Span callee_;
  Span span_;
  Operand x_;
  size_t axis_ = 0;
  TermId count_;        // the size of the results along the axis
  TermId requirement_;  // that it does not exceed the array's
  bool descending_ = false;
};

std::vector<Operand> checkRowFunction(ExprChecker& c, const Operand& callee, std::span<const ExprId> arguments,
                                      Span span) {
  return RowChecker(c, callee, span).check(arguments);
}

}  // namespace opc::check
