#include "check/subscripts.h"

#include <fmt/format.h>

#include <algorithm>

#include "check/attributes.h"
#include "check/lists.h"
#include "check/sizes.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/spelling.h"
#include "frontend/literals.h"

namespace opc::check {
namespace {

using enum Operator;

// The list attribute's element if the term is the whole list, or null.
const Term* elementOfList(const GraphBuilder& graph, TermId id) {
  if (graph[id].form != TermForm::Build || graph[id].operands.size() != 2) return nullptr;
  const Term& element = graph[graph[id].operands[0]];
  const bool whole = element.form == TermForm::Attribute && element.operands == std::vector{graph[id].operands[1]} &&
                     graph[graph[id].shape[0]].form == TermForm::Attribute &&
                     graph[graph[id].shape[0]].number == element.number && graph[graph[id].shape[0]].operands.empty();
  return whole ? &element : nullptr;
}

// The element that a list attribute has by default, if the index is known.
std::optional<Known> defaultElement(ExprChecker& c, const Operand& list, TermId index) {
  const auto* attribute = std::get_if<const Attribute*>(&list.entity);
  if (attribute == nullptr || !(*attribute)->defaultValue || c.graph.known(index) == nullptr) return std::nullopt;
  const auto& items = std::get<AttrValue::List>((*attribute)->defaultValue->value);
  const int64_t position = *c.graph.known(index)->value.asInt64();
  if (position < 0 || position >= std::ssize(items)) return std::nullopt;
  const Operand item = operandOf(c, items[position], (*attribute)->type.kind);
  return item.isConstant() ? std::optional(Known{item.value, true}) : std::nullopt;
}

class Selector {
 public:
  Selector(ExprChecker& c, const Operand& array, Span span) : c_(c), graph_(c.graph), array_(array), span_(span) {}

  std::optional<Selection> select(std::span<const ExprId> subscripts) {
    const size_t errors = c_.findings.errors();
    std::vector<Operand> positions;
    size_t dimensions = 0;
    for (const ExprId expr : subscripts) {
      if (sortOf(expr) == Sort::Index) positions.push_back(c_.integer(expr));
      if (sortOf(expr) != Sort::Nil) ++dimensions;
    }
    if (array_.invalid() || c_.findings.errors() > errors || std::ranges::any_of(positions, &Operand::invalid))
      return std::nullopt;
    if ((dimensions > 0 && !c_.checkRank(array_, dimensions, span_)) || !c_.spend(subscripts.size(), span_))
      return std::nullopt;
    const std::optional<TermIds> gathered = positions.empty() ? TermIds{} : c_.joinShapes(positions);
    if (!gathered) return std::nullopt;

    // Indices that are arrays gather element by element.
    const TermIds gathering = graph_.indicesOver(*gathered, span_);
    selection_.gathers = !gathering.empty();
    selection_.covered = positions.empty();
    const size_t place = placeOfGathered(subscripts);
    auto position = positions.begin();
    for (size_t i = 0; i < subscripts.size(); ++i) {
      if (i == place) selection_.loops.insert(selection_.loops.end(), gathering.begin(), gathering.end());
      const Sort sort = sortOf(subscripts[i]);
      if (sort == Sort::Nil) {
        selection_.loops.push_back(graph_.index(graph_.stretchingSize(c_.file.spanOf(subscripts[i])), span_));
      } else if (!(sort == Sort::Slice ? addSlice(subscripts[i]) : addIndex(*position++, gathering))) {
        return std::nullopt;
      }
    }
    return std::move(selection_);
  }

 private:
  enum class Sort : uint8_t { Index, Slice, Nil };

  Sort sortOf(ExprId expr) const {
    if (c_.file[expr].form == syntax::Form::Slice) return Sort::Slice;
    const bool nil = c_.file.textOf(expr) == "nil" && c_.scope.find("nil") == nullptr && !c_.module.find("nil");
    return nil ? Sort::Nil : Sort::Index;
  }

  // As in NumPy, the gathered dimensions stand where the indices do, or first if a slice or a `nil` parts those.
  size_t placeOfGathered(std::span<const ExprId> subscripts) const {
    const auto isIndex = [&](ExprId expr) { return sortOf(expr) == Sort::Index; };
    const auto first = std::ranges::find_if(subscripts, isIndex);
    const bool parted = std::any_of(std::find_if_not(first, subscripts.end(), isIndex), subscripts.end(), isIndex);
    return parted ? 0 : first - subscripts.begin();
  }

  TermId nextSize() const { return graph_.shapeOf(array_.term)[selection_.indices.size()]; }

  bool addIndex(const Operand& position, std::span<const TermId> gathering) {
    const TermId index = c_.term(position);
    if (!index || !c_.checkIndex(index, nextSize())) return false;
    selection_.indices.push_back(graph_.subscript(index, gathering.last(graph_.shapeOf(index).size()), span_));
    return true;
  }

  bool isWritten(ExprId part) const { return c_.file[part].form != syntax::Form::Omitted; }

  std::optional<int64_t> stepOf(std::span<const ExprId> parts) {
    if (!isWritten(parts[2])) return 1;
    const Operand x = c_.assign(c_.constantValue(parts[2], "the step of a slice"), Kind::Int64, "the step of a slice");
    if (x.invalid()) return std::nullopt;
    const int64_t step = *x.value.asInt64();
    if (step == 0 || step == INT64_MIN) {
      c_.fail(x.span, code::kBadSlice, fmt::format("the step of a slice cannot be {}", step));
    } else if (step < 0 && (isWritten(parts[0]) || isWritten(parts[1]))) {
      c_.findings.report(x.span, code::kBadSlice, "a slice with a negative step takes no bounds")
          .help("take the part first, as in `x[a:b][::-1]`");
    } else {
      return step;
    }
    return std::nullopt;
  }

  // Reports a bound that is known to be out of range.
  bool checkBound(TermId bound, TermId size, Span span) {
    const std::optional<int64_t> value = certainInteger(graph_, bound);
    const std::optional<int64_t> beyond = certainInteger(graph_, collected(graph_, Sub, bound, size, span));
    if (value.value_or(0) >= 0 && beyond.value_or(0) <= 0) return true;
    Diagnostic& fault =
        c_.findings.report(span, code::kIndexOutOfRange,
                           fmt::format("the bound {} is out of range", spelledSize(c_, bound).value_or("here")));
    if (value.value_or(0) < 0) {
      fault.help("bounds do not count from the end: add the size");
    } else {
      fault.note(fmt::format("the size is {}, and a slice is never cut short", spelledSize(c_, size).value_or("less")));
    }
    return false;
  }

  bool addSlice(ExprId slice) {
    const Span span = c_.file.spanOf(slice);
    const std::span<const ExprId> parts = c_.file.children(slice);
    const TermId size = nextSize();
    const TermId start = isWritten(parts[0]) ? c_.indexValue(parts[0]) : graph_.integer(0, span);
    const TermId stop = isWritten(parts[1]) ? c_.indexValue(parts[1]) : size;
    const std::optional<int64_t> step = stepOf(parts);
    if (!start || !stop || !step) return false;
    if (!checkBound(start, size, c_.file.spanOf(parts[0])) || !checkBound(stop, size, c_.file.spanOf(parts[1])))
      return false;
    const TermId width = collected(graph_, Sub, stop, start, span);
    if (certainInteger(graph_, width).value_or(0) < 0) {
      c_.fail(span, code::kBadSlice, "this slice ends before it starts");
      return false;
    }
    if (isWritten(parts[0]) || isWritten(parts[1])) requireRange(start, stop, width, *step, span);

    const TermId stride = graph_.integer(std::abs(*step), span);
    TermId length = collected(graph_, Add, width, graph_.integer(std::abs(*step) - 1, span), span);
    length = graph_.arithmetic(Div, length, stride, span);
    if (graph_.isUniform(length)) {
      graph_.instance.sizesReadInputs |= graph_.readsInput(length);
    } else if (const TermId limit = graph_.limitOf(size); limit && length != size) {
      length = graph_.boundedSize(length, limit, selection_.requirements);
    }
    selection_.loops.push_back(graph_.index(length, span));
    const TermId offset = graph_.arithmetic(Mul, selection_.loops.back(), stride, span);
    selection_.indices.push_back(
        *step > 0 ? graph_.arithmetic(Add, offset, start, span)
                  : graph_.arithmetic(Sub, graph_.arithmetic(Sub, size, graph_.integer(1, span), span), offset, span));
    return true;
  }

  void requireRange(TermId start, TermId stop, TermId width, int64_t step, Span span) {
    const std::string_view text = c_.run.sources->text(array_.span);
    const std::string where = fmt::format("is out of range for dimension {} of {}, whose size is {{}}",
                                          selection_.indices.size(), syntax::isIdentifier(text) ? text : "an array");
    const TermId size = nextSize();
    const auto ordered = [&](TermId a, TermId b) { return graph_.test(Le, {a, b}, span); };
    const auto both = [&](TermId a, TermId b) { return graph_.test(LogicalAnd, {a, b}, span); };
    const TermId starts = ordered(graph_.integer(0, span), start);
    // Only the start of a window varies, so lowering can check its extremes once for all steps of a loop.
    const TermId requirement =
        step == 1 && graph_.isUniform(width) && !graph_.isUniform(start)
            ? graph_.require(both(starts, ordered(start, graph_.arithmetic(Sub, size, width, span))),
                             "the slice from {} of length {} " + where, {start, width, size}, span)
            : graph_.require(both(both(starts, ordered(start, stop)), ordered(stop, size)), "the slice {}:{} " + where,
                             {start, stop, size}, span);
    if (requirement) selection_.requirements.push_back(requirement);
  }

  ExprChecker& c_;
  GraphBuilder& graph_;
  const Operand& array_;
  Span span_;
  Selection selection_;
};

}  // namespace

std::optional<Selection> selectionOf(ExprChecker& c, const Operand& array, std::span<const ExprId> subscripts,
                                     Span span) {
  return Selector(c, array, span).select(subscripts);
}

bool ExprChecker::checkRank(const Operand& array, size_t indices, Span span) {
  const size_t rank = rankOf(array);
  if (indices >= 1 && indices <= rank) return true;
  if (rank > 0) {
    fail(span, code::kRankMismatch,
         fmt::format("{} has rank {}, so it cannot take {} indices", quoted(array.span), rank, indices));
    return false;
  }
  Diagnostic& fault = findings.report(span, code::kRankMismatch, fmt::format("cannot index {}", describe(array)));
  if (!array.isConstant()) fault.note("a body sees one batch element, so `x T[...]` is a scalar in it");
  return false;
}

bool ExprChecker::checkIndex(TermId index, TermId size) {
  const std::optional<int64_t> bound = certainInteger(graph, size);
  const auto isInRange = [&](const constant::Value& at) {
    const int64_t position = *at.asInt64();
    if (position >= 0 && (!bound || position < *bound)) return true;
    Diagnostic& fault = findings.report(graph[index].span, code::kIndexOutOfRange,
                                        fmt::format("the index {} is out of range", position));
    if (position < 0) {
      fault.help("indices do not count from the end: add the size");
    } else {
      fault.note(fmt::format("the size is {}, and indices start at 0", *bound));
    }
    return false;
  };
  if (const constant::Array* several = graph.arrayOf(index)) return std::ranges::all_of(several->elements, isInRange);
  return graph.certain(index) == nullptr || isInRange(*graph.certain(index));
}

Operand ExprChecker::subscript(ExprId expr) {
  const Span span = file.spanOf(expr);
  Operand array = valueOrList(file.children(expr)[0]);
  std::span<const ExprId> subscripts = file.children(expr).subspan(1);
  if (array.mode == Mode::List && !subscripts.empty()) {
    array = tensorOfList(*this, array, subscripts.front(), span);
    subscripts = subscripts.subspan(1);
    if (subscripts.empty()) return array;
  }
  const std::optional<Selection> selection = selectionOf(*this, array, subscripts, span);
  if (!selection) return {};
  if (is(array.kind, kString)) return undefinedOn("[ ]", array, span);
  const TermId source = movable(array);
  if (!source) return {};
  const TermIds& indices = selection->indices;
  TermId element;
  if (const Term* item = indices.empty() ? nullptr : elementOfList(graph, source)) {  // this way it stays uniform
    Term read{
        .form = TermForm::Attribute, .kind = item->kind, .number = item->number, .operands = indices, .span = span};
    read.name = item->name;
    element = graph.add(std::move(read), defaultElement(*this, array, indices[0]));
  } else if (indices.size() == 1 && isSizeOfEach(*this, source, indices[0])) {
    element = elementOfSizes(graph, source, indices[0], span);
  } else {
    element = graph.subscript(source, indices, span, selection->covered);
  }
  return moved(array, graph.provided(graph.build(element, selection->loops, span), selection->requirements), span);
}

}  // namespace opc::check
