// Folds builders, generators and reductions of constants, exactly and step by step. Each gives nothing if the result
// is known only at run time.
#include <fmt/format.h>

#include <algorithm>

#include "check/expr_checker.h"
#include "consteval/fold.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
#include "diagnostics/codes/source.h"
#include "support/limits.h"
#include "types/reduction_step.h"

namespace opc::check {
namespace {

using constant::Array;
using constant::Value;

// Checks the element of a builder or a generator again for each step, with the names bound to constants.
class Unroller {
 public:
  enum class Outcome : uint8_t { Done, Failed, NotConstant };

  std::vector<Operand> elements;
  std::vector<int64_t> positions;  // of each element among all steps, the filtered ones too
  std::vector<Array::Size> shape;  // the extents, as they were at first
  bool ragged = false;

  Unroller(ExprChecker& c, ExprId expr)
      : c_(c),
        element_(c.file.children(expr)[0]),
        clauses_(c.file.children(expr).subspan(1)),
        span_(c.file.spanOf(expr)),
        builds_(c.file[expr].form == syntax::Form::Builder && c.file[clauses_.back()].form != syntax::Form::Filter) {}

  Outcome run() {
    if (clauses_.size() > Limits::kNesting) return Outcome::NotConstant;
    mark_ = c_.scope.mark();
    const Outcome outcome = from(0, 0);
    c_.scope.leave(mark_);
    return outcome;
  }

 private:
  static Outcome stoppedBy(const Operand& x) { return x.invalid() ? Outcome::Failed : Outcome::NotConstant; }

  Outcome from(size_t next, size_t depth) {
    if (next == clauses_.size()) return addElement();
    const syntax::Form form = c_.file[clauses_[next]].form;
    const std::span<const ExprId> parts = c_.file.children(clauses_[next]);
    if (form == syntax::Form::Batch) return Outcome::NotConstant;
    if (form == syntax::Form::Filter) {
      const Operand passes = c_.condition(parts[0]);
      if (!passes.isConstant()) return stoppedBy(passes);
      if (passes.value.asBool()) return addElement();
      ++steps_;
      return Outcome::Done;
    }
    const Operand x = form == syntax::Form::Loop ? c_.integer(parts[1]) : c_.value(parts[1]);
    if (form == syntax::Form::Loop ? !x.isConstant() : x.invalid()) return stoppedBy(x);
    const syntax::Identifier name = c_.file.identifierOf(parts[0]);
    if (form == syntax::Form::Loop) return loop(name, *x.value.asInt64(), next + 1, depth);
    return c_.declareInClause(name, x, mark_) ? from(next + 1, depth) : Outcome::Failed;
  }

  Outcome loop(const syntax::Identifier& name, int64_t extent, size_t next, size_t depth) {
    if (depth == shape.size()) shape.push_back({extent});
    ragged = ragged || shape[depth].count != extent;
    // A func that is called with constants may as well run.
    if (c_.place == Place::Func && extent > static_cast<int64_t>(Limits::kArrayElements)) return Outcome::NotConstant;
    if (extent <= 0) return Outcome::Done;
    if ((builds_ && !c_.checkCount(shape, span_)) ||
        !c_.spend(std::min<size_t>(extent, Limits::kOperations + 1), span_))
      return Outcome::Failed;
    const size_t mark = c_.scope.mark();
    const size_t findings = c_.findings.count();
    for (int64_t step = 0; step < extent; ++step) {
      if (!c_.declareInClause(name, Operand::ofConstant(name.span, Kind::UntypedInt, Value::integer(step)), mark_))
        return Outcome::Failed;
      const Outcome outcome = from(next, depth + 1);
      c_.scope.leave(mark);
      if (outcome == Outcome::Failed) c_.findings.noteSince(findings, fmt::format("where {} is {}", name.text, step));
      if (outcome != Outcome::Done) return outcome;
    }
    return Outcome::Done;
  }

  Outcome addElement() {
    const Operand& x = elements.emplace_back(c_.value(element_));
    positions.push_back(steps_++);
    return c_.isFolded(x) && !is(x.kind, kString) ? Outcome::Done : stoppedBy(x);
  }

  ExprChecker& c_;
  ExprId element_;
  std::span<const ExprId> clauses_;
  Span span_;
  bool builds_;
  size_t mark_ = 0;
  int64_t steps_ = 0;
};

bool haveOneRank(const ExprChecker& c, std::span<const Operand> parts) {
  return std::ranges::all_of(parts, [&](const Operand& x) { return c.rankOf(x) == c.rankOf(parts[0]); });
}

// What a folding gives for a result that it leaves to run time.
Operand unfolded() { return {.mode = Mode::Nil}; }
std::optional<Operand> ifFolded(Operand x) { return x.mode == Mode::Nil ? std::nullopt : std::optional(std::move(x)); }

}  // namespace

std::optional<Operand> ExprChecker::foldBuilder(ExprId expr) {
  const Span span = file.spanOf(expr);
  Unroller steps(*this, expr);
  const Unroller::Outcome outcome = steps.run();
  if (outcome == Unroller::Outcome::Failed) return Operand{};
  if (outcome == Unroller::Outcome::NotConstant || (steps.elements.empty() && place != Place::Constant))
    return std::nullopt;
  if (steps.elements.empty()) return fail(span, code::kSizeMismatch, "a constant array cannot be empty");
  const bool filtered = file[file.children(expr).back()].form == syntax::Form::Filter;
  if ((steps.ragged && !filtered) || !haveOneRank(*this, steps.elements)) return failRagged(span);
  return gatherConstants(steps.elements,
                         filtered ? std::vector<Array::Size>{{std::ssize(steps.elements)}} : steps.shape, span);
}

std::optional<Operand> ExprChecker::foldGenerator(Reduction reduction, ExprId generator, Span span) {
  Unroller steps(*this, generator);
  const Unroller::Outcome outcome = steps.run();
  if (outcome != Unroller::Outcome::Done)
    return outcome == Unroller::Outcome::Failed ? std::optional(Operand{}) : std::nullopt;
  const auto each = [&](std::span<Operand> elements) {
    Operand x = foldElements(reduction, elements, span);
    if (x.isConstant() && info(reduction).givesIndex) x.value = Value::integer(steps.positions[*x.value.asInt64()]);
    return x;
  };
  if (std::ranges::all_of(steps.elements, &Operand::isConstant)) return ifFolded(each(steps.elements));
  return foldEach(steps.elements, span, each);
}

std::optional<Operand> ExprChecker::foldReduction(Reduction reduction, const Operand& x, std::optional<size_t> axis,
                                                  Span span) {
  const Array* array = arrayOf(x);
  if (array == nullptr) return std::nullopt;
  const auto count = std::ssize(array->elements);
  const int64_t length = axis ? array->shape[*axis].count : count;
  int64_t stride = 1;
  std::vector<Array::Size> shape;
  for (size_t d = 0; axis && d < array->shape.size(); ++d) {
    if (d != *axis) shape.push_back(array->shape[d]);
    if (d > *axis) stride *= array->shape[d].count;
  }
  std::vector<Operand> results;
  for (int64_t i = 0; i < count / length; ++i) {
    std::vector<Operand> row;
    row.reserve(length);
    for (int64_t k = 0; k < length; ++k) {
      row.push_back(Operand::ofConstant(x.span, elementKind(x),
                                        array->elements[(i / stride * length + k) * stride + i % stride]));
    }
    if (!results.emplace_back(foldElements(reduction, row, span)).isConstant()) return ifFolded(results.back());
  }
  return shape.empty() ? results[0] : gatherConstants(results, shape, span);
}

std::optional<Operand> ExprChecker::foldDot(const Operand& a, const Operand& b, Span span) {
  const Array* left = arrayOf(a);
  const Array* right = arrayOf(b);
  if (left == nullptr || right == nullptr) return std::nullopt;
  std::vector<Array::Size> shape(left->shape.begin(), left->shape.end() - 1);
  shape.insert(shape.end(), right->shape.begin() + 1, right->shape.end());
  if (!checkCount(shape, span)) return Operand{};
  const int64_t length = right->shape[0].count;
  const int64_t columns = std::ssize(right->elements) / length;
  std::vector<Operand> results;
  for (int64_t i = 0; i < std::ssize(left->elements) / length * columns; ++i) {
    std::vector<Operand> products;
    for (int64_t k = 0; k < length; ++k) {
      std::array factors = {Operand::ofConstant(a.span, elementKind(a), left->elements[i / columns * length + k]),
                            Operand::ofConstant(b.span, elementKind(b), right->elements[k * columns + i % columns])};
      if (products.emplace_back(apply(Operator::Mul, factors, span)).invalid()) return Operand{};
    }
    if (!results.emplace_back(foldElements(Reduction::Sum, products, span)).isConstant())
      return ifFolded(results.back());
  }
  return shape.empty() ? results[0] : gatherConstants(results, shape, span);
}

// A typed result is rounded once, at the end.
Operand ExprChecker::foldElements(Reduction reduction, std::span<Operand> elements, Span span) {
  const ReductionInfo& row = info(reduction);
  const Operator isNewExtreme = reduction == Reduction::ArgMax ? Operator::Gt : Operator::Lt;
  const Operator step = row.givesIndex ? isNewExtreme : stepOf(reduction);
  if (elements.empty()) {
    if (reduction == Reduction::Sum || reduction == Reduction::Prod)
      return Operand::ofConstant(span, Kind::UntypedInt, Value::integer(step == Operator::Mul));
    if (reduction == Reduction::Any || reduction == Reduction::All)
      return Operand::ofConstant(span, Kind::UntypedBool, Value::boolean(reduction == Reduction::All));
    return place == Place::Constant
               ? fail(span, code::kOutsideDomain, fmt::format("`{}` of nothing has no finite value", row.spelling))
               : unfolded();
  }
  if (!unify(elements, span) || !spend(elements.size(), span)) return {};
  Kind kind = elements[0].kind;
  if (reduction == Reduction::Sum && is(kind, kBoolean)) {
    return Operand::ofConstant(
        span, Kind::UntypedInt,
        Value::integer(std::ranges::count_if(elements, [](const Operand& x) { return x.value.asBool(); })));
  }
  if (reduction == Reduction::Mean && is(kind, kUntyped) && is(kind, kInteger)) kind = Kind::UntypedFloat;
  if (!is(kind, row.accepts)) return undefinedOn(row.spelling, elements[0], span);

  Value total = elements[0].value;
  int64_t position = 0;
  for (int64_t i = 1; i < std::ssize(elements); ++i) {
    const auto next = constant::apply(step, std::array{elements[i].value, total}, kind, *run.target);
    if (!next) return fail(span, next.failure());
    if (row.givesIndex && next->asBool()) position = i;
    total = row.givesIndex ? elements[position].value : *next;
  }
  if (row.givesIndex)
    return Operand::ofConstant(span, is(kind, kUntyped) ? Kind::UntypedInt : Kind::Int64, Value::integer(position));
  if (reduction == Reduction::Mean) {
    const auto mean =
        constant::apply(Operator::Div, std::array{total, Value::integer(std::ssize(elements))}, kind, *run.target);
    if (!mean) return fail(span, mean.failure());
    total = *mean;
  }
  Operand exact = Operand::ofConstant(span, kind, total);
  if (is(kind, kUntyped)) return exact;
  // In a body, a sum of integers that outgrows their type is carried.
  if (place != Place::Constant && is(kind, kInteger) && !constant::fit(total, kind, *run.target)) return unfolded();
  return fitConstant(exact, kind, false);
}

}  // namespace opc::check
