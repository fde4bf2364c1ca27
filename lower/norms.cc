// The Euclidean norm, as people spell it: the root of a sum of squares. The squares overflow and vanish long before the
// norm does, and the root has no slope at zero. Here float32 is squared in float64, and float64 is scaled first.
#include <algorithm>
#include <functional>

#include "lower/passes.h"
#include "lower/rewrite.h"

namespace opc::lower {
namespace {

using enum Operator;

// Copies a sum of squares, with another value in place of each that is squared.
class Squares {
 public:
  // `scale` is what the new values depend on besides the old ones, or none.
  Squares(Terms& terms, std::function<TermId(TermId)> replace, TermId scale = {})
      : terms_(terms), replace_(std::move(replace)), scale_(scale) {}

  // None if the term is not such a sum.
  TermId copy(TermId id) {
    Term term = terms_[id];
    if (--budget_ < 0 || term.operands.empty()) return {};
    const TermId a = term.operands.front();
    const TermId b = term.operands.back();
    const bool isSquare =
        terms_.applies(id, Mul) ? terms_.same(a, b) : terms_.applies(id, Pow) && terms_.isNumber(b, 2);
    if (isSquare) {
      const TermId root = replace_(a);
      return terms_.apply(Mul, {root, root});
    }
    const bool averages = terms_.applies(id, Div) && terms_.isUniform(b);
    const TermId first = averages || terms_.applies(id, Add) || passesOn(term) ? copy(a) : TermId{};
    if (!first) return {};
    term.kind = terms_[first].kind;
    if (term.form == TermForm::Apply) {
      const TermId second = averages ? terms_.convert(term.kind, b) : copy(b);
      return second ? terms_.apply(term.op, {first, second}) : second;
    }
    term.operands[0] = first;
    term.name = {};
    return terms_.add(std::move(term));
  }

 private:
  bool passesOn(const Term& term) const {
    const bool adds =
        term.form == TermForm::Reduce && (term.reduction == Reduction::Sum || term.reduction == Reduction::Mean);
    if (!adds && term.form != TermForm::Subscript && term.form != TermForm::Build) return false;
    if (!scale_) return true;
    // An array that serves several norms would be scaled whole for each.
    return terms_[scale_].shape.empty() &&
           (term.form != TermForm::Subscript ||
            std::ranges::includes(terms_.freeOf(term.operands[0]), terms_.freeOf(scale_)));
  }

  Terms& terms_;
  std::function<TermId(TermId)> replace_;
  TermId scale_;
  int budget_ = 64;  // of terms to look at
};

// `op` is Sqrt or Rsqrt. The norm's gradient is zero at zero.
TermId rootOf(Terms& terms, Operator op, TermId sum) {
  const TermId root = terms.apply(op, {sum});
  return op == Sqrt ? terms.orZero(terms.applyWith(Ne, sum, 0), root) : root;
}

TermId stableRoot(Terms& terms, Operator op, TermId sum) {
  const Kind kind = terms[sum].kind;
  const TermId wide = Squares(terms, [&](TermId x) { return terms.convert(Kind::Float64, x); }).copy(sum);
  if (!wide || kind == Kind::Float32) return wide ? terms.convert(kind, rootOf(terms, op, wide)) : wide;
  // Powers of two change no digit, and bring the squares of any floats back into range.
  const TermId up =
      terms.select(terms.applyWith(Lt, sum, 0x1p-960), terms.number(kind, 0x1p600), terms.number(kind, 1));
  const TermId scale = terms.select(terms.apply(IsInf, {sum}), terms.number(kind, 0x1p-600), up);
  const TermId scaled = Squares(terms, [&](TermId x) { return terms.apply(Mul, {x, scale}); }, scale).copy(sum);
  return scaled ? terms.apply(op == Sqrt ? Div : Mul, {rootOf(terms, op, scaled), scale}) : scaled;
}

}  // namespace

void stabilizeNorms(Graph& graph, const Signature& signature) {
  rewrite(graph, signature, [&](Terms& terms, TermId, Term term) {
    Operator op = term.form == TermForm::Apply ? term.op : Plus;
    if (op == Pow && terms.isNumber(term.operands[1], 0.5)) op = Sqrt;
    if (op == Pow && terms.isNumber(term.operands[1], -0.5)) op = Rsqrt;
    if (op != Sqrt && op != Rsqrt) return terms.add(std::move(term));
    const TermId better = terms.inBuilds(term.operands[0], [&](TermId sum) { return stableRoot(terms, op, sum); });
    return terms.inPlaceOf(std::move(term), better);
  });
}

}  // namespace opc::lower
