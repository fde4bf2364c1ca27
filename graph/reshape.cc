#include "graph/reshape.h"

namespace opc {

TermIds reshapedIndices(const TermIds& indices, const TermIds& from, const TermIds& to, const IndexArithmetic& terms) {
  const auto apply = [&](Operator op, TermId a, TermId b) {
    return terms.add({.form = TermForm::Apply, .kind = Kind::Int64, .op = op, .reshapes = true, .operands = {a, b}});
  };
  TermIds result(to.size());
  size_t first = 0;
  size_t fromEnd = from.size();
  size_t toEnd = to.size();
  for (; first < fromEnd && first < toEnd && terms.sameSize(from[first], to[first]); ++first) {
    result[first] = indices[first];
  }
  while (first < fromEnd && first < toEnd && terms.sameSize(from[fromEnd - 1], to[toEnd - 1])) {
    result[--toEnd] = indices[--fromEnd];
  }

  TermId flat = first < fromEnd ? indices[first] : terms.zero;
  for (size_t d = first + 1; d < fromEnd; ++d)
    flat = apply(Operator::Add, apply(Operator::Mul, flat, from[d]), indices[d]);
  for (size_t d = toEnd; d-- > first + 1;) {
    result[d] = apply(Operator::Rem, flat, to[d]);
    flat = apply(Operator::Div, flat, to[d]);
  }
  if (first < toEnd) result[first] = flat;
  return result;
}

}  // namespace opc
