#include "lower/gradient/derivatives.h"

#include <algorithm>
#include <numbers>
#include <stdexcept>

namespace opc::lower {
namespace {

using enum Operator;

bool picks(const Term& term) { return term.form == TermForm::Apply && (term.op == Min || term.op == Max); }

// As the x - max(x) of a softmax is, so that its exponential cannot overflow.
bool isShifted(const Terms& terms, TermId id) {
  const Term& term = terms[id];
  if (term.form != TermForm::Apply || term.op != Sub) return false;
  const Term& shift = terms[term.operands[1]];
  return shift.form == TermForm::Reduce && shift.reduction == Reduction::Max;
}

}  // namespace

Derivatives::Derivatives(Terms& terms, uint32_t count) : terms_(terms) {
  for (TermId id{0}; id.index < count; ++id.index) {
    const Term term = terms_[id];
    if (!picks(term) || !is(term.kind, kFloat)) continue;
    const Term first = terms_[term.operands[0]];
    if (!picks(first) || first.op != term.op || !first.name.empty()) continue;
    const TermId winners = winnersOf(contestOf(first.op, first.operands[0], first.operands[1]), first.kind);
    winners_[term.operands[0]] = winners;
  }
}

// A NaN wins, as it does in the forward op.
Derivatives::Contest Derivatives::contestOf(Operator op, TermId a, TermId b) {
  Contest contest;
  for (size_t side = 0; side < 2; ++side, std::swap(a, b)) {
    contest.wins[side] = terms_.apply(LogicalOr, {terms_.apply(op == Max ? Ge : Le, {a, b}), terms_.apply(IsNan, {a})});
    const auto inner = winners_.find(a);
    if (inner != winners_.end() && terms_[a].op == op) contest.weights[side] = inner->second;
  }
  return contest;
}

TermId Derivatives::winnersOf(const Contest& contest, Kind kind) {
  TermIds counts;
  for (size_t side = 0; side < 2; ++side) {
    const TermId weight = contest.weights[side] ? contest.weights[side] : terms_.number(kind, 1);
    counts.push_back(terms_.orZero(contest.wins[side], weight));
  }
  return terms_.applyWith(Max, terms_.apply(Add, counts), 1);
}

Adjoint Derivatives::share(const Contest& contest, size_t side, const Adjoint& d) {
  TermId value;
  if (contest.weights[0] || contest.weights[1]) {
    value = over(d.value, winnersOf(contest, terms_[d.value].kind));
    if (contest.weights[side]) value = times(value, contest.weights[side]);
  } else {
    value = terms_.select(contest.wins[1 - side], terms_.applyWith(Mul, d.value, 0.5), d.value);
  }
  return terms_.restrict({value, d.mask}, contest.wins[side]);
}

// clamp(x, low, high) is min(max(x, low), high).
Adjoint Derivatives::ofClamp(const Term& term, size_t operand, const Adjoint& d) {
  const TermIds& x = term.operands;
  const Contest upper = contestOf(Min, terms_.apply(Max, {x[0], x[1]}), x[2]);
  if (operand == 2) return share(upper, 1, d);
  return share(contestOf(Max, x[0], x[1]), operand, share(upper, 0, d));
}

// The masks give the limits where the formulas would give 0 * inf.
Adjoint Derivatives::ofPower(TermId id, size_t operand, const Adjoint& d) {
  const TermId base = terms_[id].operands[0];
  const TermId exponent = terms_[id].operands[1];
  if (operand == 0) {
    const TermId power = terms_.apply(Pow, {base, terms_.applyWith(Sub, exponent, 1)});
    return terms_.restrict({times(d.value, times(exponent, power)), d.mask},
                           terms_.both(terms_.applyWith(Ne, exponent, 0), terms_.applyWith(Ne, power, 0)));
  }
  const TermId varies = terms_.apply(LogicalOr, {terms_.applyWith(Ne, base, 0), terms_.applyWith(Lt, exponent, 0)});
  return terms_.restrict({times(d.value, times(id, terms_.apply(Log, {base}))), d.mask},
                         terms_.both(varies, terms_.applyWith(Ne, id, 0)));
}

// Scaled, so that the squares neither overflow nor vanish.
Adjoint Derivatives::ofAngle(const Term& term, size_t operand, const Adjoint& d) {
  const TermId scale =
      terms_.apply(Max, {terms_.apply(Abs, {term.operands[0]}), terms_.apply(Abs, {term.operands[1]})});
  const TermId y = over(term.operands[0], scale);
  const TermId x = over(term.operands[1], scale);
  const TermId norm = terms_.apply(Add, {times(y, y), times(x, x)});
  const TermId slope = over(over(operand == 0 ? x : minus(y), norm), scale);
  const TermId varies = terms_.both(terms_.applyWith(Ne, scale, 0), terms_.apply(Not, {terms_.apply(IsInf, {scale})}));
  return terms_.restrict({times(d.value, slope), d.mask}, varies);
}

Adjoint Derivatives::ofFunction(TermId id, const Adjoint& d) {
  using std::numbers::ln2;
  const TermId x = terms_[id].operands[0];
  const auto by = [&](TermId slope) { return Adjoint{times(d.value, slope), d.mask}; };
  const auto byInverse = [&](TermId inverse) { return Adjoint{over(d.value, inverse), d.mask}; };
  // In 1 / (1 + exp(-x)) the slope overflows just where the adjoint has vanished.
  const auto byGrowth = [&](TermId slope) {
    return isShifted(terms_, x) ? by(slope) : terms_.restrict(by(slope), terms_.applyWith(Ne, d.value, 0));
  };
  // clang-format off
  switch (terms_[id].op) {
    case Sqrt: return byInverse(terms_.applyWith(Mul, id, 2));
    case Rsqrt: return by(over(terms_.applyWith(Mul, id, -0.5), x));
    case Exp: return byGrowth(id);
    case Exp2: return byGrowth(terms_.applyWith(Mul, id, ln2));
    case Expm1: return byGrowth(terms_.apply(Exp, {x}));
    case Log: return byInverse(x);
    case Log2: return byInverse(terms_.applyWith(Mul, x, ln2));
    case Log1p: return byInverse(terms_.applyWith(Add, x, 1));
    case Sin: return by(terms_.apply(Cos, {x}));
    case Cos: return by(minus(terms_.apply(Sin, {x})));
    case Tan: return by(terms_.applyWith(Add, times(id, id), 1));
    case Tanh: return by(terms_.applyWith(Add, minus(times(id, id)), 1));
    case Erf: return by(terms_.applyWith(Mul, terms_.apply(Exp, {minus(times(x, x))}), 2 * std::numbers::inv_sqrtpi));
    default: throw std::logic_error("an operator on floats has no derivative");
  }
  // clang-format on
}

Adjoint Derivatives::ofOperand(TermId id, size_t operand, const Adjoint& d) {
  const Term term = terms_[id];
  const TermIds& x = term.operands;
  switch (term.op) {
    case Add:
    case Plus:
      return d;
    case Sub:
    case Neg:
      return term.op == Sub && operand == 0 ? d : Adjoint{minus(d.value), d.mask, d.zeroed};
    case Mul:
      return {times(d.value, x[1 - operand]), d.mask};
    case Div:
      return {operand == 0 ? over(d.value, x[1]) : minus(times(over(d.value, x[1]), id)), d.mask};
    case Abs:
      return terms_.restrict({terms_.select(terms_.applyWith(Lt, x[0], 0), minus(d.value), d.value), d.mask},
                             terms_.applyWith(Ne, x[0], 0));
    case Min:
    case Max:
      return share(contestOf(term.op, x[0], x[1]), operand, d);
    case Clamp:
      return ofClamp(term, operand, d);
    case Pow:
      return ofPower(id, operand, d);
    case Atan2:
      return ofAngle(term, operand, d);
    default:
      return ofFunction(id, d);
  }
}

TermId Derivatives::countOf(const Term& reduce, TermId filter) {
  const std::span<const TermId> indexes = boundIndexes(reduce);
  const auto isRegular = [&](TermId index) { return terms_.isUniform(terms_[index].operands[0]); };
  if (!terms_.isTrue(filter) || !std::ranges::all_of(indexes, isRegular)) {
    return terms_.reduce(Reduction::Sum, terms_.number(reduce.kind, 1), filter, indexes);
  }
  TermId count = terms_[indexes[0]].operands[0];
  for (const TermId index : indexes.subspan(1)) count = times(count, terms_[index].operands[0]);
  return terms_.convert(reduce.kind, count);
}

// The product of the others: that of all the factors but zeros, over this one, if no other is zero.
Adjoint Derivatives::ofProduct(const Term& reduce, const Adjoint& d) {
  const TermId x = reduce.operands[0];
  const TermId isZero = terms_.applyWith(Eq, x, 0);
  const TermId one = terms_.number(reduce.kind, 1);
  const TermId factor = terms_.select(isZero, one, x);
  const TermId product = terms_.reduce(Reduction::Prod, factor, reduce.operands[1], boundIndexes(reduce));
  const TermId zeros = countOf(reduce, terms_.both(reduce.operands[1], isZero));
  const TermId alone = terms_.apply(Lt, {zeros, terms_.applyWith(Add, terms_.orZero(isZero, one), 0.5)});
  return terms_.restrict({times(d.value, over(product, factor)), d.mask}, alone);
}

Adjoint Derivatives::ofExtreme(TermId id, const Adjoint& d) {
  const Term reduce = terms_[id];
  const TermId x = reduce.operands[0];
  const std::span<const TermId> indexes = boundIndexes(reduce);
  TermId wins = terms_.apply(LogicalOr, {terms_.apply(Eq, {x, id}), terms_.apply(IsNan, {x})});
  if (!terms_.isRepeatable(x)) terms_.keep(x);
  if (!terms_.isRepeatable(x) && !terms_.canStore(x) && indexes.size() == 1) {
    const Reduction position = reduce.reduction == Reduction::Max ? Reduction::ArgMax : Reduction::ArgMin;
    const TermId first = terms_.reduce(position, x, reduce.operands[1], indexes);
    wins = terms_.apply(LogicalOr, {wins, terms_.apply(Eq, {indexes[0], first})});
  }
  const TermId winners = terms_.applyWith(Max, countOf(reduce, terms_.both(reduce.operands[1], wins)), 1);
  return terms_.restrict({over(d.value, winners), d.mask}, wins);
}

Adjoint Derivatives::ofElement(TermId id, const Adjoint& d) {
  const Term reduce = terms_[id];
  Adjoint each = d;
  if (reduce.reduction == Reduction::Mean) {
    each = {over(d.value, countOf(reduce, reduce.operands[1])), d.mask};
  } else if (reduce.reduction == Reduction::Prod) {
    each = ofProduct(reduce, d);
  } else if (reduce.reduction != Reduction::Sum) {
    each = ofExtreme(id, d);
  }
  return terms_.restrict(each, reduce.operands[1]);
}

}  // namespace opc::lower
