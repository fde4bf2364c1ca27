// Lists of tensors in a body. An operand of Mode::List stands for the tensor at the position Item, as graph/lists.h
// describes; or it is what `split` gives, which takes a list's length only where it meets one.
#pragma once

#include "check/expr_checker.h"
#include "signature/lists.h"

namespace opc::check {

// The list whose tensor at its Item is `tensor`.
Operand listOfTensors(Span span, Kind kind, TermId tensor, uint32_t list);
TermId itemOf(GraphBuilder& graph, uint32_t list, Span span, std::string_view name = {});
// The attribute that the extent is, if that is the length of a list; or kNoList.
uint32_t listWithLength(const ExprChecker& c, TermId extent);
// The size that `each sizes` gives the tensor at the Item of `list`.
TermId sizeOfEach(ExprChecker& c, TermId sizes, uint32_t list, Span span);
// Whether vector[position] is such a size.
bool isSizeOfEach(const ExprChecker& c, TermId vector, TermId position);
// Whether the expression names a list.
bool mentionsList(ExprChecker& c, ExprId expr);
// Whether no loop, builder or generator is open, so that what is checked now is computed once.
bool isOutsideLoops(const ExprChecker& c);

// The number of its tensors.
TermId lengthOfList(ExprChecker& c, const Operand& list);
// list[index]
Operand tensorOfList(ExprChecker& c, const Operand& list, ExprId index, Span span);
// concat(list) or stack(list). `axis` may be absent.
Operand joinList(ExprChecker& c, const Operand& list, ExprId axis, bool stacks, Span span);
// The list whose tensors are the rows of `x`, as in `[f(xs[i]) for i in N]`; or else `x`.
Operand unstacked(const ExprChecker& c, const Operand& x);
Operand split(ExprChecker& c, Span callee, std::span<const ExprId> arguments, Span span);
// The tensors that `a, b := split(...)` binds.
std::vector<Operand> unpack(ExprChecker& c, const Operand& list, size_t count);

// [element for i in N], where i is `item`. It is a list if the elements differ in shape.
Operand collect(ExprChecker& c, const Operand& element, TermId item, Span span);
// The tensor at the Item of `list` of what a whole list with tensors of that rank is set to.
Operand tensorToSet(ExprChecker& c, const Operand& value, uint32_t list, size_t rank, Span target);

}  // namespace opc::check
