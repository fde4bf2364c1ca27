#include "autodiff/scans.h"

#include "autodiff/formula.h"

namespace opc::autodiff {
namespace {

using enum Operator;

// Works on the elements of a Scan's row, as scalars at one Index.
class Row {
 public:
  Row(Terms& terms, TermId scan) : terms_(terms), index_(terms.indexesOver(terms[scan].shape)[0]) {}

  TermId index() const { return index_; }
  TermId at(TermId array) const { return terms_.at(array, {&index_, 1}); }
  Adjoint at(const Adjoint& d) const {
    return Terms::map(terms_.divided(d), [&](TermId array) { return at(array); });
  }
  TermId whole(TermId element) const { return terms_.build(element, {&index_, 1}); }
  TermId reduced(Reduction reduction, TermId element, TermId filter) const {
    return terms_.reduce(reduction, element, filter, {&index_, 1});
  }
  TermId scanned(Reduction reduction, TermId element, uint32_t direction = 0) const {
    const TermId row = whole(element);
    return at(terms_.add({.form = TermForm::Scan,
                          .kind = terms_[row].kind,
                          .reduction = reduction,
                          .number = direction,
                          .operands = {row},
                          .shape = terms_[row].shape}));
  }

 private:
  Terms& terms_;
  TermId index_;
};

// A factor before the first zero gets the weighted sum of the products that hold it, over itself. That zero gets the
// same of the products in which a 1 takes its place, and later factors get nothing.
// It is all in float64, so that a product which a tiny float32 has made to underflow still counts for that factor.
Adjoint throughProduct(Terms& terms, const Row& row, TermId factors, const Adjoint& d) {
  const TermId x = terms.convert(Kind::Float64, row.at(factors));
  const TermId zero = row.reduced(Reduction::Min, row.index(), terms.applyWith(Eq, x, 0));
  const TermId isZero = terms.apply(Eq, {row.index(), zero});
  const TermId isBefore = terms.apply(Lt, {row.index(), zero});
  const TermId factor = terms.select(isZero, terms.number(Kind::Float64, 1), x);
  const TermId product = row.scanned(Reduction::Prod, factor);
  const Adjoint weighted = d.with(terms.apply(Mul, {terms.convert(Kind::Float64, d.value), product}));
  const TermId later = row.scanned(Reduction::Sum, terms.settle(terms.restrict(weighted, isBefore)), kReversed);
  const TermId ofZero = row.reduced(Reduction::Sum, weighted.value, terms.both(d.mask, terms.apply(Not, {isBefore})));
  // A factor that only discarded products hold may be anything, a NaN too.
  const TermId quotient = terms.orZero(terms.applyWith(Ne, later, 0), terms.apply(Div, {later, factor}));
  const TermId slope = terms.convert(terms[factors].kind, terms.select(isZero, ofZero, quotient));
  return terms.sparse(row.whole(slope));
}

}  // namespace

Adjoint throughRunningTotal(Terms& terms, TermId scan, const Adjoint& d) {
  const Row row(terms, scan);
  const Adjoint each = row.at(d);
  if (terms[scan].reduction == Reduction::Prod) return throughProduct(terms, row, terms[scan].operands[0], each);
  const TermId later = row.whole(row.scanned(Reduction::Sum, terms.settle(each), kReversed));
  return d.mask ? terms.sparse(later) : Adjoint{later};
}

// The factors that are zero are kept apart, as a polynomial of their own. It is right to the first order in each, so
// the second derivative is right there too.
TermId alongFactors(Terms& terms, TermId factors, TermId tangent, const std::function<TermId(Reduction, TermId)>& all) {
  using namespace formula;
  const Formula x{&terms, terms.convert(Kind::Float64, factors)};
  const Formula t{&terms, terms.convert(Kind::Float64, tangent)};
  const Formula isZero = x.apply(Eq, 0.0);
  const Formula zero = x.constant(0);
  const auto sum = [&](Formula each) { return Formula{&terms, all(Reduction::Sum, each.id)}; };
  const auto ofZeros = [&](Formula each) { return sum(select(isZero, each, zero)); };
  const Formula nonzero = select(isZero, x.constant(1), x);
  const Formula relative = sum(select(isZero, zero, t / nonzero));
  const Formula zeros = ofZeros(x.constant(1));
  const Formula values = ofZeros(x);
  const Formula tangents = ofZeros(t);
  const Formula ofTwo = select(zeros.apply(Eq, 2.0), tangents * values - ofZeros(t * x), zero);
  const Formula factor =
      select(zeros.apply(Eq, 0.0), relative, select(zeros.apply(Eq, 1.0), tangents + relative * values, ofTwo));
  return terms.convert(terms[tangent].kind, (Formula{&terms, all(Reduction::Prod, nonzero.id)} * factor).id);
}

Piece throughRunningExtreme(Terms& terms, TermId scan, const Adjoint& d) {
  const TermId operand = terms[scan].operands[0];
  if (!terms.isRepeatable(operand)) terms.edit(operand).kept = true;
  const Row row(terms, scan);
  const TermId x = row.at(operand);
  const TermId wins = terms.apply(LogicalOr, {terms.apply(Eq, {x, row.at(scan)}), terms.apply(IsNan, {x})});
  const TermId winner = row.scanned(Reduction::Max, terms.select(wins, row.index(), terms.integer(0)));
  return {row.at(d), {winner}, {row.index()}};
}

}  // namespace opc::autodiff
