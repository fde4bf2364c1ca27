// Sets a part of a variable, as a Store. Arrays of indices may pick an element twice, so they become Loops around it.
#include <fmt/format.h>

#include <algorithm>

#include "check/body_checker.h"
#include "diagnostics/codes/body.h"

namespace opc::check {

std::vector<ExprId> BodyChecker::subscriptsOf(ExprId target) const {
  std::vector<ExprId> indices;
  for (ExprId base = target; base != baseOf(target); base = c_.file.children(base)[0]) {
    const std::span<const ExprId> more = c_.file.children(base).subspan(1);
    indices.insert(indices.begin(), more.begin(), more.end());
  }
  const std::optional<size_t> slot = slotOf(target);
  if (slot && isIndexedByItem(*slot) && !indices.empty()) indices.erase(indices.begin());
  return indices;
}

std::optional<Selection> BodyChecker::partOf(ExprId target, const Operand& array) {
  const Span span = c_.file.spanOf(target);
  const std::vector<ExprId> indices = subscriptsOf(target);
  while (c_.file[target].form == syntax::Form::Paren) target = c_.file.children(target)[0];
  const size_t last = indices.empty() ? 0 : c_.file.children(target).size() - 1;  // how many are in the last brackets
  if (array.invalid()) return std::nullopt;
  if (last < indices.size()) {
    const std::optional<Selection> row = selectionOf(c_, array, std::span(indices).first(indices.size() - last), span);
    if (row && !row->loops.empty()) {
      c_.findings.report(span, code::kBadAssignment, "only the last brackets of a target can pick several elements")
          .help("put all the indices in one pair of brackets");
    }
    if (!row || !row->loops.empty()) return std::nullopt;
  }
  return indices.empty() ? Selection{} : selectionOf(c_, array, indices, span);
}

TermIds BodyChecker::shapeOf(const Selection& part, const TermIds& whole) const {
  TermIds shape;
  for (const TermId index : part.loops) shape.push_back(c_.graph[index].operands[0]);
  shape.insert(shape.end(), whole.begin() + std::ssize(part.indices), whole.end());
  return shape;
}

void BodyChecker::setPart(size_t number, const Selection& part, Change change) {
  GraphBuilder& graph = c_.graph;
  const Span span = change.target;
  const Kind kind = variables_[number].kind;
  const std::string_view name = variables_[number].name;
  const std::string role = fmt::format("an element of {}", name);
  Operand x = change.op ? change.value : c_.store(change.value, kind, role, {});
  const TermIds shape = shapeOf(part, variables_[number].shape);
  if (x.invalid() || variables_[number].value.invalid() || !c_.fitsShape(x, shape, span) || !c_.spend(1, span)) return;

  const TermId outer = guard_;
  for (const TermId requirement : part.requirements) guard_ = both(guard_, requirement, span);
  TermIds coordinates = part.loops;
  TermIds place = part.indices;
  const size_t serial = part.gathers ? part.loops.size() : 0;
  for (size_t d = 0; d < serial; ++d) {
    openLoop(shape[d], {number}, span, {});
    coordinates[d] = loops_.back().step;
  }
  for (TermId& index : place) {
    if (part.gathers) index = graph.subscript(graph.build(index, part.loops, span), coordinates, span);
  }
  for (size_t d = part.loops.size(); d < shape.size(); ++d)
    coordinates.push_back(place.emplace_back(graph.index(shape[d], span)));

  const TermId old = variables_[number].value.term;
  if (const size_t rank = c_.rankOf(x); rank > 0) {
    const TermId array = graph.isChoice(x.term) ? c_.movable(x) : x.term;
    const TermId element = array ? graph.subscript(array, std::span(coordinates).last(rank), span) : array;
    x = Operand::ofTerm(x.span, x.kind, element, x.weak);
  }
  if (change.op) {
    const Span whole{span.file, span.begin, std::max(span.end, x.span.end)};
    x = c_.store(combined(*change.op, Operand::ofTerm(span, kind, graph.subscript(old, place, span)), x, whole), kind,
                 role, {});
  }
  if (const TermId value = c_.term(x)) {
    Term store{.form = TermForm::Store,
               .kind = kind,
               .number = static_cast<uint32_t>(place.size()),
               .operands = {old, guard_ ? guard_ : graph.truth(true, span), value},
               .shape = variables_[number].shape,
               .span = span,
               .name = name};
    store.operands.insert(store.operands.end(), place.begin(), place.end());
    store.operands.insert(store.operands.end(), coordinates.begin() + static_cast<ptrdiff_t>(serial),
                          coordinates.end());
    replace(number, Operand::ofTerm(span, kind, graph.add(std::move(store))));
  }
  for (size_t i = 0; i < serial; ++i) closeLoop();
  guard_ = outer;
}

}  // namespace opc::check
