#include "autodiff/derivatives.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "autodiff/formula.h"

namespace opc::autodiff {
namespace {

using enum Operator;

bool picks(const Term& term) { return term.form == TermForm::Apply && (term.op == Min || term.op == Max); }

formula::Slope slopeOf(Operator op, formula::Formula x, formula::Formula y) {
  using namespace formula;
  switch (op) {
#define OPC_MATH(op, name, parameters, cost, description, reference, mpfr, derivative) \
  case op:                                                                             \
    return derivative;
#include "types/builtins.def"
    case GeluSlope:
      return times(curvatureOfGelu(x));
    case Digamma:
      return times(trigamma(x));
    default:
      throw std::logic_error("an operator on floats has no derivative");
  }
}

bool growsOf(const Term& term, const std::vector<bool>& active, const std::vector<bool>& grows) {
  const auto some = [&](const std::vector<bool>& flags) {
    return std::ranges::count_if(term.operands, [&](TermId id) { return flags[id.index]; });
  };
  if (term.form == TermForm::Reduce && term.reduction == Reduction::Prod) return true;
  if (term.form != TermForm::Apply) return some(grows) > 0;
  if (term.op == WithSlope) return grows[term.operands[0].index];
  if (term.op == Exp || term.op == Exp2 || term.op == Expm1 || term.op == Pow) return !term.bounded;
  if (term.op == Mul && some(active) == 2) return true;
  constexpr Operator kPassing[] = {Add, Sub, Neg, Mul, Div, Fma, Abs, Min, Max, Clamp, CopySign, Silu, Gelu};
  return std::ranges::count(kPassing, term.op) > 0 && (some(grows) > 0 || (term.op == Fma && some(active) >= 2));
}

// Whether an infinity in the term may be the result of its own arithmetic, and not one that it was given.
bool mayOverflowOf(const Term& term, const std::vector<bool>& mayOverflow) {
  constexpr Operator kPassing[] = {Neg, Abs, Min, Max, Clamp};
  if (term.form == TermForm::Apply && std::ranges::count(kPassing, term.op) == 0) return true;
  const bool reduces = term.form == TermForm::Reduce || term.form == TermForm::Scan;
  if (reduces && term.reduction != Reduction::Min && term.reduction != Reduction::Max) return true;
  return std::ranges::any_of(term.operands, [&](TermId id) { return mayOverflow[id.index]; });
}

}  // namespace

Derivatives::Derivatives(Terms& terms, const std::vector<bool>& active) : terms_(terms) {
  for (TermId id{0}; id.index < active.size(); ++id.index) {
    grows_.push_back(active[id.index] && growsOf(terms_[id], active, grows_));
    mayOverflow_.push_back(active[id.index] && mayOverflowOf(terms_[id], mayOverflow_));
    const Term term = terms_[id];
    if (!picks(term) || !is(term.kind, kFloat)) continue;
    const Term first = terms_[term.operands[0]];
    if (!picks(first) || first.op != term.op || !first.name.empty()) continue;
    const TermId winners = winnersOf(contestOf(first.op, first.operands[0], first.operands[1]), first.kind);
    winners_[term.operands[0]] = winners;
  }
}

TermId Derivatives::unlessOverflowed(TermId id, TermId value) {
  if (!value) value = id;
  if (!mayOverflow_[id.index]) return value;
  TermId overflowed = terms_.apply(IsInf, {id});
  // An addend that is infinite as given, such as a mask, is no overflow.
  const Term term = terms_[id];
  for (const TermId addend : terms_.applies(id, Add) || terms_.applies(id, Sub) ? term.operands : TermIds{}) {
    if (!mayOverflow_[addend.index])
      overflowed = terms_.both(overflowed, terms_.apply(Not, {terms_.apply(IsInf, {addend})}));
  }
  return terms_.select(overflowed, terms_.number(term.kind, NAN), value);
}

Adjoint Derivatives::ofDivisor(TermId divisor, const Adjoint& relative, TermId weight) {
  if (!grows(divisor)) return relative.over(divisor);
  // If the divisor overflowed and the weight is this small, the true gradient is below the normal floats: give 0.
  constexpr double kSmallWeight = 4;
  const TermId vanishes =
      terms_.both(terms_.apply(IsInf, {divisor}), terms_.applyWith(Le, terms_.apply(Abs, {weight}), kSmallWeight));
  return terms_.restrict(relative.over(unlessOverflowed(divisor)), terms_.apply(Not, {vanishes}));
}

Adjoint Derivatives::scaled(const Adjoint& d, TermId slope) {
  if (d.divisor) slope = times(slope, over(terms_.number(terms_[slope].kind, 1), d.divisor));
  return {times(d.value, slope), d.mask};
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
  return terms_.restrict(d.with(value), contest.wins[side]);
}

// clamp(x, low, high) is min(max(x, low), high).
Adjoint Derivatives::ofClamp(const Term& term, size_t operand, const Adjoint& d) {
  const TermIds& x = term.operands;
  const Contest upper = contestOf(Min, terms_.apply(Max, {x[0], x[1]}), x[2]);
  if (operand == 2) return share(upper, 1, d);
  return share(contestOf(Max, x[0], x[1]), operand, share(upper, 0, d));
}

// p * pow(x, p - 1). The masks give the limits where that would be 0 * inf.
Adjoint Derivatives::ofBase(TermId id, const Adjoint& d) {
  const TermId x = unlessOverflowed(terms_[id].operands[0]);
  const TermId p = terms_[id].operands[1];
  const TermId lower = terms_.applyWith(Sub, p, 1);
  const double constant = terms_.numberOf(p);
  if (constant < 0 && grows(terms_[id].operands[0])) return scaled(d, times(p, id)).over(x);
  TermId power;
  TermId slope;
  if (std::abs(constant) <= 16 && constant * 2 == std::trunc(constant * 2)) {
    power = terms_.apply(Pow, {x, lower});
    slope = times(p, power);
  } else {
    // p - 1 may be rounded, and pow(x, p - 1) may underflow though p times it does not. So use pow(|x|, p / 2) twice.
    const TermId size = terms_.apply(Abs, {x});
    const TermId ordinary = terms_.both(terms_.applyWith(Gt, size, 0), terms_.applyWith(Lt, size, INFINITY));
    const TermId half = terms_.apply(Pow, {size, terms_.applyWith(Mul, p, 0.5)});
    const TermId signOrLimit =
        terms_.apply(Pow, {terms_.select(ordinary, over(x, size), x), terms_.select(ordinary, p, lower)});
    power = terms_.select(ordinary, half, signOrLimit);
    slope = times(terms_.select(ordinary, times(times(p, half), over(half, x)), p), signOrLimit);
  }
  return terms_.restrict(scaled(d, slope), terms_.both(terms_.applyWith(Ne, p, 0), terms_.applyWith(Ne, power, 0)));
}

Adjoint Derivatives::ofExponent(TermId id, const Adjoint& d) {
  const TermId base = terms_[id].operands[0];
  const TermId exponent = terms_[id].operands[1];
  const TermId varies = terms_.apply(LogicalOr, {terms_.applyWith(Ne, base, 0), terms_.applyWith(Lt, exponent, 0)});
  return terms_.restrict(scaled(d, times(id, terms_.apply(Log, {base}))),
                         terms_.both(varies, terms_.applyWith(Ne, id, 0)));
}

// The slope of atan2. Both operands are divided by the larger, so that their squares neither overflow nor vanish.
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

Adjoint Derivatives::ofFunction(TermId id, size_t operand, const Adjoint& d) {
  const Term term = terms_[id];
  if (term.op == WithSlope && terms_.isNumber(term.operands[2], 1)) return d;
  const TermId x = term.operands[operand];
  const formula::Slope slope =
      term.op == WithSlope ? formula::Slope{term.operands[2], {}} : slopeOf(term.op, {&terms_, x}, {&terms_, id});
  Adjoint result = slope.factor ? scaled(d, slope.factor) : terms_.divided(d);
  return slope.divisor ? result.over(unlessOverflowed(x, slope.divisor)) : result;
}

// Its masks would hide the slope's own derivative, as that of 2 * x at zero. So the plain formula gives that.
TermId Derivatives::slopeByBase(TermId power) {
  const TermId x = terms_[power].operands[0];
  const TermId p = terms_[power].operands[1];
  const TermId one = terms_.number(terms_[power].kind, 1);
  const TermId plain = times(p, terms_.apply(Pow, {x, less(p, one)}));
  const TermId masked = terms_.settle(terms_.divided(ofBase(power, {one})));
  return terms_.apply(WithSlope,
                      {masked, terms_.orZero(terms_.apply(Not, {terms_.apply(IsNan, {plain})}), plain), one});
}

TermId Derivatives::alongOperand(TermId id, size_t operand, TermId tangent) {
  const Term term = terms_[id];
  const TermId share = term.op == Pow && operand == 0
                           ? times(tangent, slopeByBase(id))
                           : terms_.settle(terms_.divided(timesSlope(id, operand, {tangent})));
  constexpr Operator kFinite[] = {Add, Plus, Sub, Neg, Abs, Min, Max, Clamp};
  const bool byConstant =
      (term.op == Mul || term.op == Div) && std::isnormal(terms_.numberOf(term.operands[1 - operand]));
  if (share == tangent || std::ranges::count(kFinite, term.op) > 0 || (byConstant && (term.op == Mul || operand == 0)))
    return share;
  // An operand that stays still adds nothing, even if its slope is infinite. To test the tangent alone would lose the
  // second derivative wherever it happens to be zero.
  const TermId isLost = terms_.both(terms_.applyWith(Eq, tangent, 0), terms_.apply(IsNan, {share}));
  return terms_.select(isLost, terms_.number(term.kind, 0), share);
}

Adjoint Derivatives::ofOperand(TermId id, size_t operand, const Adjoint& d) {
  const Adjoint result = timesSlope(id, operand, d);
  // In exp(-exp(x)) the inner slope overflows where the adjoint has long vanished.
  constexpr Operator kSteep[] = {Exp, Exp2, Expm1, Silu, Gelu, WithSlope};
  const bool isSteep = std::ranges::count(kSteep, terms_[id].op) > 0 && grows(id) && result.value != d.value;
  return isSteep && !d.divisor ? terms_.restrict(result, terms_.applyWith(Ne, d.value, 0)) : result;
}

Adjoint Derivatives::timesSlope(TermId id, size_t operand, const Adjoint& d) {
  const Term term = terms_[id];
  const TermIds& x = term.operands;
  switch (term.op) {
    case Add:
    case Plus:
      return d;
    case Sub:
    case Neg:
      return term.op == Sub && operand == 0 ? d : Adjoint{minus(d.value), d.mask, d.zeroed, d.divisor};
    case Mul:
    case Fma:
      if (operand == 2) return d;
      return grows(x[operand]) ? d.with(times(d.value, x[1 - operand])) : scaled(d, x[1 - operand]);
    case Div:
      if (operand == 0) return d.with(over(d.value, x[1]));
      if (grows(x[1])) return ofDivisor(x[1], {minus(scaled(d, id).value), d.mask}, scaled(d, x[0]).value);
      return {minus(scaled(d.with(over(d.value, x[1])), id).value), d.mask};
    case Abs:
      return terms_.restrict(d.with(terms_.select(terms_.applyWith(Lt, x[0], 0), minus(d.value), d.value)),
                             terms_.applyWith(Ne, x[0], 0));
    case CopySign:
      return terms_.restrict(
          d.with(times(d.value, terms_.apply(CopySign, {terms_.number(term.kind, 1), times(x[0], id)}))),
          terms_.applyWith(Ne, x[0], 0));
    case Fmod:  // a / b could be rounded up to the next whole number
      return operand == 0 ? d : scaled(d, terms_.apply(Round, {over(less(id, x[0]), x[1])}));
    case Min:
    case Max:
      return share(contestOf(term.op, x[0], x[1]), operand, d);
    case Clamp:
      return ofClamp(term, operand, d);
    case Pow:
      return operand == 0 ? ofBase(id, d) : ofExponent(id, d);
    case Atan2:
      return ofAngle(term, operand, d);
    default:
      return ofFunction(id, operand, d);
  }
}

TermId Derivatives::countOf(const Term& reduce, TermId filter) {
  const std::span<const TermId> indexes = boundIndexes(reduce);
  const auto isRegular = [&](TermId index) { return terms_.isUniform(terms_[index].operands[0]); };
  if (indexes.empty() || !terms_.isTrue(filter) || !std::ranges::all_of(indexes, isRegular)) {
    return terms_.reduce(Reduction::Sum, terms_.number(reduce.kind, 1), filter, indexes);
  }
  TermId count = terms_[indexes[0]].operands[0];
  for (const TermId index : indexes.subspan(1)) count = times(count, terms_[index].operands[0]);
  return terms_.convert(reduce.kind, count);
}

// The whole product over this factor, unless some order of the factors could overflow or underflow. Then it comes from
// logarithms, whose whole parts are summed apart so that the fractions keep their digits.
TermId Derivatives::productOfOthers(const Term& reduce, TermId factor) {
  const auto all = [&](Reduction reduction, TermId x) {
    return terms_.reduce(reduction, x, reduce.operands[1], boundIndexes(reduce));
  };
  const auto sumOfOthers = [&](TermId x) {
    x = terms_.convert(Kind::Float64, x);
    return less(all(Reduction::Sum, x), x);
  };
  const auto twoTo = [&](TermId x) { return terms_.apply(Exp2, {terms_.convert(reduce.kind, x)}); };
  const double range = info(reduce.kind).format.maxExponent() - 2;
  const TermId size = terms_.apply(Abs, {factor});
  const TermId logarithm = terms_.apply(Log2, {size});
  const TermId whole = terms_.applyWith(Max, terms_.applyWith(Min, terms_.apply(Round, {logarithm}), range), -range);
  const TermId fractions = sumOfOthers(terms_.apply(Log2, {times(size, twoTo(minus(whole)))}));
  const TermId carry = terms_.apply(Round, {fractions});
  const TermId magnitude = times(twoTo(less(fractions, carry)), twoTo(terms_.apply(Add, {sumOfOthers(whole), carry})));
  const TermId sign =
      terms_.select(terms_.applyWith(Lt, factor, 0), terms_.number(reduce.kind, -1), terms_.number(reduce.kind, 1));
  const TermId safe = terms_.applyWith(Lt, all(Reduction::Sum, terms_.apply(Abs, {logarithm})), range);
  return terms_.select(safe, over(all(Reduction::Prod, factor), factor),
                       times(times(all(Reduction::Prod, sign), sign), magnitude));
}

// A factor of `prod` gets the product of the others. Zeros are counted apart: if another factor is one, it gets 0.
Adjoint Derivatives::ofProduct(const Term& reduce, const Adjoint& d) {
  const TermId x = reduce.operands[0];
  const TermId isZero = terms_.applyWith(Eq, x, 0);
  const TermId one = terms_.number(reduce.kind, 1);
  const TermId factor = terms_.select(isZero, one, x);
  const TermId zeros = countOf(reduce, terms_.both(reduce.operands[1], isZero));
  const TermId alone = terms_.apply(Lt, {zeros, terms_.applyWith(Add, terms_.orZero(isZero, one), 0.5)});
  return terms_.restrict(scaled(d, productOfOthers(reduce, factor)), alone);
}

Adjoint Derivatives::ofExtreme(TermId id, const Adjoint& d) {
  const Term reduce = terms_[id];
  const TermId x = reduce.operands[0];
  const std::span<const TermId> indexes = boundIndexes(reduce);
  TermId wins = terms_.apply(LogicalOr, {terms_.apply(Eq, {x, id}), terms_.apply(IsNan, {x})});
  if (!terms_.isRepeatable(x)) terms_.edit(x).kept = true;
  if (!terms_.isRepeatable(x) && !terms_.canStore(x) && indexes.size() == 1) {
    const Reduction position = reduce.reduction == Reduction::Max ? Reduction::ArgMax : Reduction::ArgMin;
    const TermId first = terms_.reduce(position, x, reduce.operands[1], indexes);
    wins = terms_.apply(LogicalOr, {wins, terms_.apply(Eq, {indexes[0], first})});
  }
  const TermId winners = terms_.applyWith(Max, countOf(reduce, terms_.both(reduce.operands[1], wins)), 1);
  return terms_.restrict(d.with(over(d.value, winners)), wins);
}

Adjoint Derivatives::ofElement(TermId id, const Adjoint& d) {
  const Term reduce = terms_[id];
  Adjoint each = d;
  if (reduce.reduction == Reduction::Mean) {
    each = d.with(over(d.value, countOf(reduce, reduce.operands[1])));
  } else if (reduce.reduction == Reduction::Prod) {
    each = ofProduct(reduce, d);
  } else if (reduce.reduction != Reduction::Sum) {
    each = ofExtreme(id, d);
  }
  return terms_.restrict(each, reduce.operands[1]);
}

}  // namespace opc::autodiff
