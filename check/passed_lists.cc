// The list attributes of an op that a body calls.
#include <fmt/format.h>

#include "check/attributes.h"
#include "check/call_checker.h"
#include "check/sizes.h"
#include "diagnostics/codes/body.h"

namespace opc::check {
namespace {

// Up to this length, a list is taken item by item while the call is checked.
constexpr int64_t kShortList = 64;

}  // namespace

TermId CallChecker::defaultList(const Attribute& attribute) {
  const auto& items = std::get<AttrValue::List>(attribute.defaultValue->value);
  const Kind kind = attribute.type.kind;
  const TermId index = graph_.index(graph_.integer(std::ssize(items), span_), span_);
  TermId chosen = graph_.add({.form = TermForm::Constant, .kind = kind, .span = span_});
  for (int64_t i = std::ssize(items); i-- > 0;) {
    const TermIds operands = {graph_.test(Operator::Eq, {index, graph_.integer(i, span_)}, span_),
                              c_.term(operandOf(c_, items[i], kind)), chosen};
    chosen = graph_.add({.form = TermForm::Select, .kind = kind, .operands = operands, .span = span_});
  }
  return graph_.build(chosen, {&index, 1}, span_);
}

TermId CallChecker::passedList(const Attribute& attribute, Operand list, const std::string& role) {
  const Kind kind = attribute.type.kind;
  list = c_.assign(c_.asValue(list), kind, role);
  const TermId vector = c_.term(list);
  if (!vector) return {};
  if (c_.rankOf(list) != 1)
    return c_
        .fail(list.span, code::kRankMismatch, fmt::format("{} is a list, but this has rank {}", role, c_.rankOf(list)))
        .term;
  graph_.instance.sizesReadInputs |= graph_.readsInput(vector);

  const TermId length = graph_.shapeOf(vector)[0];
  const TermId any = graph_.add({.form = TermForm::Size, .kind = Kind::Int64});  // stands for every uniform position
  const TermId item = plainElement(graph_, vector, any);
  const bool isLongTable = list.isConstant() && is(kind, kInteger) && certainInteger(graph_, length) > kShortList;
  if (item && graph_.isUniform(item) && graph_.isUniform(length) && !isLongTable) return vector;
  const TermId hosted = is(kind, kInteger | kBoolean)
                            ? c_.byHost(graph_.convert(TermForm::Convert, vector, Kind::Int64, list.span))
                            : TermId{};
  if (hosted) return graph_.convert(TermForm::Convert, hosted, kind, list.span);
  c_.reportNotByHost(list.span, role + " cannot depend on the elements of a tensor, or on an index");
  return {};
}

bool CallChecker::checkListBounds(const Attribute& attribute, TermId list, Span span) {
  const TermId length = graph_.shapeOf(list)[0];
  if (attribute.minimum) {
    const int64_t least = std::get<int64_t>(attribute.minimum->value);
    if (!c_.require(graph_.test(Operator::Ge, {length, graph_.integer(least, span)}, span),
                    fmt::format("`{}` of {} must have a length of at least {}", attribute.name, signature_.name, least),
                    span)) {
      return false;
    }
  }
  if (!attribute.allowed) return true;
  const auto itemAt = [&](TermId position) {
    return Operand::ofTerm(span, attribute.type.kind, plainElement(graph_, list, position));
  };
  const int64_t count = certainInteger(graph_, length).value_or(INT64_MAX);
  if (count > kShortList) {
    const TermId index = graph_.index(length, span);
    return checkAttributeBounds(attribute, itemAt(index), index);
  }
  for (int64_t i = 0; i < count; ++i) {
    if (!checkAttributeBounds(attribute, itemAt(graph_.integer(i, span)))) return false;
  }
  return true;
}

}  // namespace opc::check
