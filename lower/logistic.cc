// The sigmoid and softplus, as people spell them. 1 / (1 + exp(-x)) and log1p(exp(x)) overflow on the way to ordinary
// results, and 1 + tanh(x) cancels. Here each is computed from exp(-|x|), of which neither is true.
#include <unordered_map>

#include "lower/passes.h"
#include "lower/rewrite.h"

namespace opc::lower {
namespace {

using enum Operator;

class Logistic {
 public:
  // For each sigmoid(z) and softplus(z) that this pass has made: z.
  struct Arguments {
    std::unordered_map<TermId, TermId> ofSigmoid;
    std::unordered_map<TermId, TermId> ofSoftplus;
  };

  Logistic(Terms& terms, Arguments& arguments, bool derived)
      : terms_(terms), derived_(derived), sigmoids_(arguments.ofSigmoid), softpluses_(arguments.ofSoftplus) {}

  // A better form of the term, or none.
  TermId improve(const Term& term) {
    if (term.form == TermForm::Select) return ofChoice(term.operands[0], term.operands[1], term.operands[2]);
    const TermId a = term.operands.front();
    const TermId b = term.operands.back();
    switch (term.op) {
      case Div:
        return ofQuotient(a, b);
      case Pow:
        return terms_.isNumber(b, -1) ? ofQuotient(terms_.number(term.kind, 1), a) : TermId{};
      case Add:
        if (const TermId sum = ofSum(a, b)) return sum;
        return ofSum(b, a);
      case Sub:
        return ofShifted(a, b, -1);
      case Log:
        return terms_.inBuilds(a, [&](TermId x) { return ofLogarithm(x); });
      case Log1p:
        if (terms_.applies(a, Neg))
          return terms_.inBuilds(terms_[a].operands[0], [&](TermId x) { return ofLogOfRest(x); });
        return terms_.inBuilds(a, [&](TermId x) { return grows(x) ? softplus(terms_[x].operands[0]) : TermId{}; });
      default:
        return {};
    }
  }

  // Whether the exponent cannot be above zero, as x - max(x) and -abs(x) cannot.
  bool isAtMostZero(TermId exponent) const {
    const Term& term = terms_[exponent];
    if (terms_.applies(exponent, Neg)) return terms_.applies(term.operands[0], Abs);
    if (!terms_.applies(exponent, Sub)) return false;
    // The prelude's softmax holds the maximum still, and puts 0 in place of an infinite one.
    TermId top = terms_.unwrapped(term.operands[1]);
    if (terms_.applies(top, WithSlope)) top = terms_[top].operands[0];
    if (terms_[top].form == TermForm::Select && terms_.applies(terms_[top].operands[0], IsInf) &&
        terms_.isNumber(terms_[top].operands[1], 0)) {
      top = terms_[top].operands[2];
    }
    const Term& shift = terms_[top];
    if (shift.form != TermForm::Reduce || shift.reduction != Reduction::Max || !terms_.isTrue(shift.operands[1]))
      return false;
    const Term& element = terms_[shift.operands[0]];
    return element.form == TermForm::Subscript && terms_.same(element.operands[0], term.operands[0]) &&
           std::ranges::equal(std::span(element.operands).subspan(1), boundIndexes(shift));
  }

 private:
  // 1 and exp(z), both divided by the larger.
  struct Scaled {
    TermId one;
    TermId power;
    TermId lesser;  // of the two: exp(-|z|)
    TermId rises;   // z > 0
  };

  // For a derivative it writes -|z| as z * sign, since the gradient of abs is zero at zero.
  Scaled scaled(TermId z) {
    const TermId one = terms_.number(terms_[z].kind, 1);
    const TermId rises = terms_.applyWith(Gt, z, 0);
    const TermId minusOne = terms_.number(terms_[z].kind, -1);
    const TermId falling =
        derived_ ? terms_.apply(Mul, {z, terms_.select(rises, minusOne, one)}) : terms_.apply(CopySign, {z, minusOne});
    const TermId lesser = terms_.apply(Exp, {falling});
    terms_.edit(lesser).bounded = true;
    return {terms_.select(rises, lesser, one), terms_.select(rises, one, lesser), lesser, rises};
  }

  TermId sigmoid(TermId z) {
    const Scaled parts = scaled(z);
    const TermId value = terms_.apply(Div, {parts.power, terms_.applyWith(Add, parts.lesser, 1)});
    sigmoids_[value] = z;
    return value;
  }

  TermId softplus(TermId z) {
    const Scaled parts = scaled(z);
    const TermId value = terms_.apply(Add, {terms_.orZero(parts.rises, z), terms_.apply(Log1p, {parts.lesser})});
    softpluses_[value] = z;
    return value;
  }

  TermId minus(TermId x) { return terms_.applies(x, Neg) ? terms_[x].operands[0] : terms_.apply(Neg, {x}); }
  // An absent `a` stands for 1.
  TermId times(TermId a, TermId b) { return !a || terms_.isNumber(a, 1) ? b : terms_.apply(Mul, {a, b}); }
  bool grows(TermId x) const { return terms_.applies(x, Exp) && !terms_[x].bounded; }

  // The product with `other` in place of `factor`, if that is one of its first few; otherwise none. The rest keep their
  // order, since in a * exp(z) * b the product a * b may overflow where the whole does not.
  TermId replaced(TermId product, TermId factor, TermId other, int depth = 3) {
    product = terms_.unwrapped(product);
    if (terms_.same(product, factor)) return other;
    for (size_t side = 0; side < 2 && depth > 0 && terms_.applies(product, Mul); ++side) {
      const TermId rest = terms_[product].operands[1 - side];
      const TermId part = replaced(terms_[product].operands[side], factor, other, depth - 1);
      if (part) return terms_.isNumber(part, 1) ? rest : times(rest, part);
    }
    return {};
  }

  // factor * exp(z), where the factor may be none. There is no power if the term has another form.
  struct Growth {
    TermId factor;
    TermId power;
  };

  Growth growthOf(TermId x) const {
    x = terms_.unwrapped(x);
    if (grows(x)) return {{}, x};
    for (size_t side = 0; side < 2 && terms_.applies(x, Mul); ++side) {
      const TermId power = terms_.unwrapped(terms_[x].operands[side]);
      if (grows(power)) return {terms_[x].operands[1 - side], power};
    }
    return {};
  }

  // a / (c + k * exp(z)), where a may have exp(z) as a factor; and exp(z) / (exp(w) + exp(z)).
  TermId ofQuotient(TermId numerator, TermId denominator) {
    denominator = terms_.unwrapped(denominator);
    for (size_t side = 0; side < 2 && terms_.applies(denominator, Add); ++side) {
      const Growth growth = growthOf(terms_[denominator].operands[side]);
      if (!growth.power) continue;
      const TermId z = terms_[growth.power].operands[0];
      const TermId c = terms_[denominator].operands[1 - side];
      const bool rises = static_cast<bool>(replaced(numerator, growth.power, growth.power));
      const auto scale = [&](TermId by) {
        return rises ? replaced(numerator, growth.power, by) : times(numerator, by);
      };
      if (const Growth other = growthOf(c); other.power) {
        if (!rises || growth.factor || other.factor) continue;
        return scale(sigmoid(terms_.apply(Sub, {z, terms_[other.power].operands[0]})));
      }
      if (terms_.isNumber(c, 1) && !growth.factor) return scale(sigmoid(rises ? z : minus(z)));
      const Scaled parts = scaled(z);
      const TermId total = terms_.apply(Add, {times(c, parts.one), times(growth.factor, parts.power)});
      return scale(terms_.apply(Div, {rises ? parts.power : parts.one, total}));
    }
    return {};
  }

  // c + sign * x, in the forms 1 - sigmoid(z), 1 + tanh(z) and c + c * tanh(z).
  TermId ofShifted(TermId c, TermId x, double sign) {
    if (terms_[c].form != TermForm::Constant) return {};
    return terms_.inBuilds(x, [&](TermId element) {
      if (const auto found = sigmoids_.find(element); found != sigmoids_.end()) {
        return sign < 0 && terms_.isNumber(c, 1) ? sigmoid(minus(found->second)) : TermId{};
      }
      const bool halves =
          terms_.isNumber(c, 0.5) && terms_.applies(element, Div) && terms_.isNumber(terms_[element].operands[1], 2);
      const TermId tanh = terms_.isNumber(c, 1) ? element
                          : halves              ? terms_[element].operands[0]
                                                : replaced(element, c, terms_.number(terms_[c].kind, 1), 1);
      if (!tanh || !terms_.applies(tanh, Tanh)) return TermId{};
      const TermId twice = terms_.applyWith(Mul, sigmoid(terms_.applyWith(Mul, terms_[tanh].operands[0], 2 * sign)), 2);
      return times(c, twice);
    });
  }

  // a + b, as z + softplus(-z) or a form of ofShifted.
  TermId ofSum(TermId a, TermId b) {
    const auto found = softpluses_.find(terms_.unwrapped(b));
    if (found == softpluses_.end()) return ofShifted(a, b, 1);
    const bool opposite = terms_.applies(found->second, Neg) && terms_.same(terms_[found->second].operands[0], a);
    return opposite ? softplus(a) : TermId{};
  }

  // select(z >= 0, 1 / (1 + e), e / (1 + e)) with e = exp(-abs(z)). Its value is stable, but its slope at zero is lost.
  TermId ofChoice(TermId condition, TermId above, TermId below) {
    if (terms_.applies(condition, Lt) || terms_.applies(condition, Le)) {
      std::swap(above, below);
    } else if (!terms_.applies(condition, Gt) && !terms_.applies(condition, Ge)) {
      return {};
    }
    if (!terms_.applies(above, Div) || !terms_.applies(below, Div)) return {};
    const TermId z = terms_[condition].operands[0];
    if (!terms_.isNumber(terms_[condition].operands[1], 0) || terms_[z].kind != terms_[above].kind) return {};
    const TermId e = terms_.apply(Exp, {minus(terms_.apply(Abs, {z}))});
    const TermId one = terms_.number(terms_[z].kind, 1);
    const auto isOverTotal = [&](TermId quotient, TermId part) {
      return terms_.same(quotient, terms_.apply(Div, {part, terms_.apply(Add, {one, e})}), 8) ||
             terms_.same(quotient, terms_.apply(Div, {part, terms_.apply(Add, {e, one})}), 8);
    };
    return isOverTotal(above, one) && isOverTotal(below, e) ? sigmoid(z) : TermId{};
  }

  // log(1 - x), for a sigmoid x.
  TermId ofLogOfRest(TermId x) {
    const auto found = sigmoids_.find(x);
    return found == sigmoids_.end() ? TermId{} : minus(softplus(found->second));
  }

  // log(1 + exp(z)) and log(sigmoid(z)).
  TermId ofLogarithm(TermId x) {
    if (const auto found = sigmoids_.find(x); found != sigmoids_.end()) return minus(softplus(minus(found->second)));
    for (size_t side = 0; side < 2 && terms_.applies(x, Add); ++side) {
      const TermId power = terms_.unwrapped(terms_[x].operands[side]);
      if (terms_.applies(power, Exp) && terms_.isNumber(terms_[x].operands[1 - side], 1)) {
        return grows(power) ? softplus(terms_[power].operands[0]) : terms_.apply(Log1p, {power});
      }
    }
    return {};
  }

  Terms& terms_;
  bool derived_;
  std::unordered_map<TermId, TermId>& sigmoids_;
  std::unordered_map<TermId, TermId>& softpluses_;
};

}  // namespace

bool stabilizeLogistics(Graph& graph, const Signature& signature, bool derived) {
  bool found = false;
  Logistic::Arguments arguments;
  rewrite(graph, signature, [&](Terms& terms, TermId, Term term) {
    const bool computes = term.form == TermForm::Apply || term.form == TermForm::Select;
    if (!computes || !is(term.kind, kFloat)) return terms.add(std::move(term));
    Logistic logistic(terms, arguments, derived);
    term.bounded = term.op == Exp && logistic.isAtMostZero(term.operands[0]);
    const TermId better = logistic.improve(term);
    found = found || better;
    return terms.inPlaceOf(std::move(term), better);
  });
  return found;
}

}  // namespace opc::lower
