#include <fmt/format.h>

#include <algorithm>

#include "check/attributes.h"
#include "check/expr_checker.h"
#include "consteval/print.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
#include "diagnostics/codes/source.h"
#include "support/limits.h"
#include "support/mapped.h"

namespace opc::check {
namespace {

// The list attribute's element if the term is the whole list, or null.
const Term* elementOfList(const GraphBuilder& graph, TermId id) {
  if (graph[id].form != TermForm::Build || graph[id].operands.size() != 2) return nullptr;
  const Term& element = graph[graph[id].operands[0]];
  const bool whole = element.form == TermForm::Attribute && element.operands == std::vector{graph[id].operands[1]} &&
                     graph[graph[id].shape[0]].form == TermForm::Attribute &&
                     graph[graph[id].shape[0]].number == element.number && graph[graph[id].shape[0]].operands.empty();
  return whole ? &element : nullptr;
}

// A size as another plus a constant, which may be 0.
std::pair<TermId, uint64_t> splitOffset(GraphBuilder& graph, TermId size) {
  const Term& term = graph[size];
  const bool adds = term.form == TermForm::Apply && term.op == Operator::Add;
  if (adds || (term.form == TermForm::Apply && term.op == Operator::Sub)) {
    const size_t side = adds && graph.certain(term.operands[0]) != nullptr ? 0 : 1;
    if (const constant::Value* number = graph.certain(term.operands[side])) {
      const auto offset = static_cast<uint64_t>(*number->asInt64());
      return {graph.canonical(term.operands[1 - side]), adds ? offset : -offset};
    }
  }
  return {graph.canonical(size), 0};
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

}  // namespace

// An index or a size, as an int64.
Operand ExprChecker::integer(ExprId expr) {
  const bool outer = std::exchange(inIndex_, true);
  Operand x = value(expr);
  inIndex_ = outer;
  if (x.invalid()) return x;
  if (is(x.kind, x.isUntyped() ? kNumeric : kInteger)) return adapt(x, Kind::Int64);
  return fail(x.span, code::kTypeMismatch, fmt::format("an index or a size must be an integer, not {}", describe(x)));
}

TermId ExprChecker::indexValue(ExprId expr) {
  const Operand x = integer(expr);
  const TermId id = term(x);
  if (!id || graph.shapeOf(id).empty()) return id;
  return fail(x.span, code::kRankMismatch, "expected one integer, found an array").term;
}

TermId ExprChecker::size(ExprId expr) {
  const TermId id = indexValue(expr);
  if (!id) return id;
  const Span span = file.spanOf(expr);
  if (!graph.isUniform(id)) {
    findings.report(span, code::kNotUniform, "a size cannot depend on the elements of a tensor, or on an index")
        .note("it may use constants, sizes, attributes and rank-0 inputs, such as `n int64[]`");
    return {};
  }
  return checkSize(id, span, "this") ? id : TermId{};
}

bool ExprChecker::checkSize(TermId size, Span span, std::string_view what) {
  if (const Known* known = graph.known(size); known != nullptr && *known->value.asInt64() < 0) {
    fail(span, code::kSizeMismatch,
         fmt::format("a size cannot be negative, but {} is {}{}", what, *known->value.asInt64(),
                     known->byDefault ? " by default" : ""));
    return false;
  }
  graph.instance.sizesReadInputs |= graph.readsInput(size);
  return true;
}

bool ExprChecker::require(TermId condition, std::string message, Span span) {
  const Known* known = graph.known(condition);
  if (known != nullptr && !known->value.asBool()) {
    Diagnostic& fault = findings.report(span, code::kRequireFailed, std::move(message));
    fault.label(known->byDefault ? "false when the attributes have their defaults" : "false");
    return false;
  }
  if (graph.certain(condition) == nullptr) graph.instance.requirements.push_back({condition, std::move(message), span});
  return true;
}

bool ExprChecker::sameSize(TermId a, Span ownerOfA, TermId b, Span ownerOfB) {
  if (a == b) return true;
  const std::pair<TermId, TermId> pair = std::minmax({graph.canonical(a), graph.canonical(b)});
  if (pair.first == pair.second || equalSizes_.contains(pair)) return true;
  const auto text = [&](TermId size) {
    if (const constant::Value* number = graph.certain(size)) return constant::briefText(*number);
    return graph[size].form == TermForm::Size ? std::string(graph[size].name)
                                              : quoted(graph[size].span, "a computed size");
  };
  const bool names = graph[a].form == TermForm::Size && graph[b].form == TermForm::Size;
  const auto [baseOfA, offsetOfA] = splitOffset(graph, a);
  const auto [baseOfB, offsetOfB] = splitOffset(graph, b);
  if (names || (baseOfA == baseOfB && offsetOfA != offsetOfB) ||
      (graph.certain(a) != nullptr && graph.certain(b) != nullptr)) {
    Diagnostic& fault =
        findings.report(ownerOfA, code::kSizeMismatch, fmt::format("the sizes {} and {} differ", text(a), text(b)))
            .label("has size " + text(a))
            .related(ownerOfB, "has size " + text(b));
    if (names) fault.help("give them one name in the signature if they must be equal");
    if (text(a) == "1" || text(b) == "1") fault.note("a size of 1 does not stretch");
    return false;
  }
  equalSizes_.insert(pair);
  return require(graph.test(Operator::Eq, {a, b}, ownerOfA),
                 fmt::format("the size {} of {} must equal the size {} of {}", text(a), quoted(ownerOfA, "a value"),
                             text(b), quoted(ownerOfB, "another value")),
                 ownerOfA);
}

bool ExprChecker::fitsShape(Operand& x, std::span<const TermId> shape, Span owner) {
  if (x.mode != Mode::Value) return true;
  const TermIds own = graph.shapeOf(x.term);
  if (own.size() > shape.size()) {
    findings
        .report(
            x.span, code::kRankMismatch,
            fmt::format("this has rank {}, but {} has rank {}", own.size(), quoted(owner, "its target"), shape.size()))
        .related(owner, "");
    return false;
  }
  shape = shape.last(own.size());
  for (size_t i = 0; i < own.size(); ++i) {
    if (!sameSize(own[i], x.span, shape[i], owner)) return false;
  }
  return true;
}

std::optional<TermIds> ExprChecker::joinShapes(std::span<Operand> operands) {
  const auto rank = [&](const Operand& x) { return x.mode == Mode::Value ? graph.shapeOf(x.term).size() : 0; };
  const Operand& highest = *std::ranges::max_element(operands, {}, rank);
  if (rank(highest) == 0) return TermIds{};
  TermIds shape = graph.shapeOf(highest.term);
  for (Operand& x : operands) {
    if (&x != &highest && !fitsShape(x, shape, highest.span)) return std::nullopt;
  }
  return shape;
}

bool ExprChecker::checkRank(const Operand& array, size_t indices, Span span) {
  const size_t rank = array.isConstant() ? 0 : graph.shapeOf(array.term).size();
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
  const constant::Value* at = graph.certain(index);
  if (at == nullptr) return true;
  const constant::Value* bound = graph.certain(size);
  const int64_t position = *at->asInt64();
  if (position >= 0 && (bound == nullptr || position < *bound->asInt64())) return true;
  Diagnostic& fault =
      findings.report(graph[index].span, code::kIndexOutOfRange, fmt::format("the index {} is out of range", position));
  if (position < 0) {
    fault.help("indices do not count from the end: add the size");
  } else {
    fault.note(fmt::format("the size is {}, and indices start at 0", *bound->asInt64()));
  }
  return false;
}

Operand ExprChecker::subscript(ExprId expr) {
  const Span span = file.spanOf(expr);
  const Operand array = value(file.children(expr)[0]);
  auto positions = mapped<Operand>(file.children(expr).subspan(1), [&](ExprId index) { return integer(index); });
  if (array.invalid() || std::ranges::any_of(positions, &Operand::invalid)) return {};
  if (!checkRank(array, positions.size(), span) || !spend(1, span)) return {};
  const TermId source = term(uncovered(array));
  const std::optional<TermIds> shape = joinShapes(positions);
  if (!source || !shape) return {};

  // Indices that are arrays gather element by element.
  const TermIds outer = graph.indicesOver(*shape, span);
  TermIds indices;
  for (const Operand& position : positions) {
    const TermId index = term(position);
    if (!checkIndex(index, graph.shapeOf(source)[indices.size()])) return {};
    indices.push_back(graph.subscript(index, std::span(outer).last(graph.shapeOf(index).size()), span));
  }
  TermId element;
  if (const Term* item = elementOfList(graph, source)) {  // this way it stays uniform
    Term read{
        .form = TermForm::Attribute, .kind = item->kind, .number = item->number, .operands = indices, .span = span};
    element = graph.add(std::move(read), defaultElement(*this, array, indices[0]));
  } else {
    element = graph.subscript(source, indices, span);
  }
  return Operand::ofTerm(span, array.kind, graph.build(element, outer, span), array.weak);
}

// Declares the loops' names; the caller leaves their scope.
std::optional<TermIds> ExprChecker::enterLoops(std::span<const ExprId> loops, bool sizes) {
  if (place != Place::Op) {
    fail(file.spanOf(loops[0]), code::kMisplacedForm,
         place == Place::Func ? "a func works on scalars, and has no loops" : "a constant has no loops");
    return std::nullopt;
  }
  const size_t mark = scope.mark();
  TermIds indices;
  for (const ExprId loop : loops) {
    if (file[loop].form != syntax::Form::Loop) {
      fail(file.spanOf(loop), code::kMisplacedForm, "this clause is not supported");
      return std::nullopt;
    }
    const syntax::Identifier name = file.identifierOf(file.children(loop)[0]);
    const TermId extent = sizes ? size(file.children(loop)[1]) : indexValue(file.children(loop)[1]);
    if (!extent) return std::nullopt;
    if (name.text != "_" && scope.declaredSince(mark, name.text)) {
      findings.add(declaredTwice(name, scope.find(name.text)->name.span));
      return std::nullopt;
    }
    indices.push_back(graph.index(extent, name.span, name.text));
    scope.declare({name, Local::Role::Binding, Operand::ofTerm(name.span, Kind::Int64, indices.back(), true)});
  }
  return indices;
}

Operand ExprChecker::builder(ExprId expr) {
  const Span span = file.spanOf(expr);
  const std::span<const ExprId> parts = file.children(expr);
  const size_t mark = scope.mark();
  const auto indices = enterLoops(parts.subspan(1), true);
  Operand element = indices ? value(parts[0]) : Operand{};
  scope.leave(mark);
  if (is(element.kind, kString)) return undefinedOn("[ ]", element, span);
  if (element.adapts() && is(element.kind, kInteger) &&
      (element.isConstant() ? exceedsInt64(element.value) : graph.choosesAboveInt64(element.term))) {
    element = adapt(element, Kind::Uint64);  // as in [T.max for i in N]
    element.weak = true;
  }
  const TermId id = term(uncovered(element));
  if (!id || !spend(1, span)) return {};
  if (indices->size() + graph.shapeOf(id).size() > Limits::kNesting) {
    return fail(span, code::kLimitExceeded, fmt::format("an array is nested more than {} deep", Limits::kNesting));
  }
  const Kind kind = element.isUntyped() ? computingKind(element.kind) : element.kind;
  return Operand::ofTerm(span, kind, graph.build(id, *indices, span), element.adapts() && is(kind, kNumeric));
}

Operand ExprChecker::reduce(Reduction reduction, const Operand& array, Span span) {
  if (array.invalid()) return array;
  if (array.isConstant() || graph.shapeOf(array.term).empty()) {
    Diagnostic& fault =
        findings.report(array.span, code::kRankMismatch,
                        fmt::format("`{}` reduces an array, but this is a scalar", info(reduction).spelling));
    if (!array.isConstant()) fault.note("a body sees one batch element: `x T[...]` is a scalar, `x T[..., D]` a row");
    return {};
  }
  const TermId whole = term(uncovered(array));
  if (!whole) return {};
  const TermIds indices = graph.indicesOver(graph.shapeOf(whole), span);
  const Operand element = Operand::ofTerm(array.span, array.kind, graph.subscript(whole, indices, span), array.weak);
  return this->reduction(reduction, element, graph.truth(true, span), indices, span);
}

Operand ExprChecker::reduceGenerator(Reduction reduction, ExprId generator, Span span) {
  const std::span<const ExprId> parts = file.children(generator);
  const bool filtered = file[parts.back()].form == syntax::Form::Filter;
  const size_t mark = scope.mark();
  const auto indices = enterLoops(parts.subspan(1, parts.size() - (filtered ? 2 : 1)), false);
  TermId filter;
  if (indices) filter = filtered ? term(condition(file.children(parts.back())[0])) : graph.truth(true, span);
  const Operand element = indices ? value(parts[0]) : Operand{};
  scope.leave(mark);
  return filter ? this->reduction(reduction, element, filter, *indices, span) : Operand{};
}

Operand ExprChecker::reduction(Reduction reduction, Operand element, TermId filter, std::span<const TermId> indices,
                               Span span) {
  if (element.invalid() || !spend(1, span)) return {};
  const ReductionInfo& row = info(reduction);
  const bool weak = element.adapts() && is(element.kind, kNumeric);
  if (element.adapts()) {
    const bool toFloat = is(element.kind, kInteger) && reduction == Reduction::Mean;
    element = adapt(element, toFloat ? Kind::Float64 : computingKind(element.kind));
    if (element.invalid()) return element;
  }
  element = widen(element);
  if (!is(element.kind, row.accepts)) return undefinedOn(row.spelling, element, span);

  // A generator of arrays is reduced element by element.
  TermId each = term(uncovered(element));
  const bool grows = reduction == Reduction::Sum || reduction == Reduction::Prod;
  if (grows && is(element.kind, kInteger) && info(graph[each].kind).bits < 64) {
    // A sum of bytes has room for a sign, so that `sum(x) - 1` can be negative. Others may need every bit.
    const bool needsAll = element.kind == Kind::Uint32 || (reduction == Reduction::Prod && is(element.kind, kUnsigned));
    each = graph.convert(TermForm::Convert, each, needsAll ? Kind::Uint64 : Kind::Int64, span);
  }
  const TermIds outer = graph.indicesOver(graph.shapeOf(each), span);
  const Kind kind = row.givesIndex ? Kind::Int64 : element.kind;
  Term term{
      .form = TermForm::Reduce, .kind = row.givesIndex ? kind : graph[each].kind, .reduction = reduction, .span = span};
  term.operands = {graph.subscript(each, outer, span), filter};
  term.operands.insert(term.operands.end(), indices.begin(), indices.end());
  return Operand::ofTerm(span, kind, graph.build(graph.add(std::move(term)), outer, span), weak && !row.givesIndex);
}

}  // namespace opc::check
