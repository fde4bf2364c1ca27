// The builtins that rearrange arrays. Each is a Build that subscripts its operands, so none copies anything.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "check/axis.h"
#include "check/lists.h"
#include "check/sizes.h"
#include "diagnostics/codes/body.h"
#include "graph/reshape.h"
#include "support/mapped.h"

namespace opc::check {
namespace {

using enum Operator;

// An array's part in a concat or a stack.
struct Part {
  TermId start;    // along the axis
  TermId element;  // at the result's Indexes
};

// The element of the part in which `position` lies. The Selects form a balanced tree.
TermId pick(GraphBuilder& graph, std::span<const Part> parts, TermId position, Kind kind, bool weak, Span span) {
  if (parts.size() == 1) return parts[0].element;
  const size_t half = parts.size() / 2;
  Term term{.form = TermForm::Select, .kind = kind, .joins = true, .span = span};
  term.operands = {graph.test(Lt, {position, parts[half].start}, span),
                   pick(graph, parts.first(half), position, kind, weak, span),
                   pick(graph, parts.subspan(half), position, kind, weak, span)};
  return weak ? graph.choice(std::move(term)) : graph.add(std::move(term));
}

bool haveOneRank(ExprChecker& c, std::span<const Operand> operands) {
  const auto other =
      std::ranges::find_if(operands, [&](const Operand& x) { return c.rankOf(x) != c.rankOf(operands[0]); });
  if (other == operands.end()) return true;
  c.findings
      .report(other->span, code::kRankMismatch,
              fmt::format("this has rank {}, but the first has rank {}", c.rankOf(*other), c.rankOf(operands[0])))
      .related(operands[0].span, "");
  return false;
}

// The sizes of the operands of a concat, other than along the axis, where they must agree.
std::optional<TermIds> sizesBesides(ExprChecker& c, std::span<Operand> operands, size_t axis) {
  GraphBuilder& graph = c.graph;
  TermIds shape = graph.shapeOf(operands[0].term);
  for (const Operand& x : operands) {
    for (size_t d = 0; d < shape.size(); ++d) {
      if (graph.stretches(shape[d])) shape[d] = graph.shapeOf(x.term)[d];
    }
  }
  for (Operand& x : operands) {
    shape[axis] = graph.shapeOf(x.term)[axis];
    if (!c.fitsShape(x, shape, operands[0].span)) return std::nullopt;
  }
  return shape;
}

// The size of a concat, which is data, with a bound if each part has one.
TermId boundedTotal(GraphBuilder& graph, TermId total, std::span<const Operand> parts, size_t axis, Span span) {
  const auto sizes = mapped<TermId>(parts, [&](const Operand& x) { return graph.shapeOf(x.term)[axis]; });
  TermId limit = graph.integer(0, span);
  for (const TermId size : sizes) {
    if (!graph.limitOf(size)) return total;
    limit = graph.arithmetic(Add, limit, graph.limitOf(size), span);
  }
  return graph.boundedSize(total, limit, sizes);
}

// The concat or stack of the rows of an array, which a builder has written as NumPy would a list.
Operand joinRows(ExprChecker& c, const Operand& x, ExprId written, bool stacks, Span span) {
  GraphBuilder& graph = c.graph;
  const std::optional<size_t> axis = written ? axisOf(c, written, c.rankOf(x) - (stacks ? 0 : 1)) : 0;
  const TermId source = c.movable(x);
  if (!axis || !source || !c.spend(1, span)) return {};
  const TermIds own = graph.shapeOf(source);
  const auto along = [&](TermIds& all) { return all.begin() + static_cast<ptrdiff_t>(*axis); };
  TermIds shape(own.begin() + 1, own.end());
  shape.insert(along(shape), own[0]);
  const TermIds parts = stacks ? TermIds{own[0]} : TermIds{own[0], own[*axis + 1]};
  if (!stacks) *shape.erase(along(shape)) = productOf(graph, parts, span);

  const TermIds loops = graph.indicesOver(shape, span);
  const auto add = [&](Term term) {
    term.span = span;
    return graph.add(std::move(term));
  };
  const auto same = [&](TermId a, TermId b) { return alwaysEqual(graph, a, b); };
  const TermIds within =
      stacks ? TermIds{loops[*axis]}
             : reshapedIndices({loops[*axis]}, {shape[*axis]}, parts, {graph.integer(0, span), add, same});
  TermIds indices = loops;
  indices.insert(indices.erase(along(indices)), within.begin() + 1, within.end());
  indices.insert(indices.begin(), within[0]);
  return c.moved(x, graph.build(graph.subscript(source, indices, span, /*covered=*/true), loops, span), span);
}

std::string shapeText(size_t rank) {
  return fmt::format("[{}]", fmt::join(std::vector<std::string_view>(rank, "{}"), ", "));
}

}  // namespace

Operand ExprChecker::shaping(const Operand& callee, std::span<const ExprId> arguments, Span span) {
  const auto function = std::get<Shaping>(callee.entity);
  if (function == Shaping::Split) return check::split(*this, callee.span, arguments, span);
  const bool joins = function == Shaping::Concat || function == Shaping::Stack;
  const auto split = joins ? splitArguments(*this, callee.span, arguments, {"axis"})
                           : splitArguments(*this, callee.span, arguments, {});
  if (!split || (function == Shaping::Dot && !countArguments(callee.span, arguments, 2, span))) return {};
  if (split->positional.empty())
    return fail(span, code::kBadCall, fmt::format("{} needs an array", quoted(callee.span)));
  const bool stacks = function == Shaping::Stack;
  std::span<const ExprId> written =
      split->positional.first(joins || function == Shaping::Dot ? split->positional.size() : 1);
  // As in NumPy, the arrays to join may stand in one pair of brackets.
  const syntax::Form sole = joins && written.size() == 1 ? file[written[0]].form : syntax::Form::Invalid;
  if (sole == syntax::Form::Array && !file.children(written[0]).empty()) written = file.children(written[0]);
  auto operands =
      mapped<Operand>(written, [&](ExprId argument) { return joins ? valueOrList(argument) : value(argument); });
  if (sole == syntax::Form::Builder || (sole == syntax::Form::Name && !stacks))
    operands[0] = unstacked(*this, operands[0]);
  if (sole == syntax::Form::Builder && operands[0].mode != Mode::List && !operands[0].invalid() &&
      (stacks || rankOf(operands[0]) > 1)) {
    return joinRows(*this, operands[0], (*split)["axis"], stacks, span);
  }
  for (Operand& x : operands) {
    if (x.mode != Mode::List) continue;
    x = stacks && operands.size() > 1 ? asValue(x) : joinList(*this, x, (*split)["axis"], stacks, x.span);
    if (operands.size() == 1) return x;
  }
  const bool takesScalars = function == Shaping::Stack || function == Shaping::Reshape;
  for (const Operand& x : operands) {
    if (x.invalid() || (!takesScalars && !needsArray(*this, x, callee.span))) return {};
    if (is(x.kind, kString)) return undefinedOn(run.sources->text(callee.span), x, span);
  }
  if (!spend(arguments.size(), span)) return {};
  if (function == Shaping::Reshape) return reshape(operands[0], arguments.subspan(1), span);
  if (function == Shaping::Transpose) return transpose(operands[0], arguments.subspan(1), span);
  if (function == Shaping::Dot) return dot(operands[0], operands[1], span);

  if (!haveOneRank(*this, operands)) return {};
  const auto axis = (*split)["axis"] ? axisOf(*this, (*split)["axis"], rankOf(operands[0]) + (stacks ? 1 : 0)) : 0;
  return axis ? join(operands, *axis, stacks, span) : Operand{};
}

Operand ExprChecker::arrayLiteral(ExprId expr) {
  const Span span = file.spanOf(expr);
  const std::span<const ExprId> parts = file.children(expr);
  if (!checkCount(std::array{constant::Array::Size{std::ssize(parts)}}, span)) return {};
  auto operands = mapped<Operand>(parts, [&](ExprId part) { return value(part); });
  if (std::ranges::any_of(operands, &Operand::invalid) || !haveOneRank(*this, operands)) return {};
  for (const Operand& x : operands) {
    if (is(x.kind, kString)) return undefinedOn("[ ]", x, x.span);
  }
  if (std::ranges::all_of(operands, [&](const Operand& x) { return isFolded(x); })) {
    return gatherConstants(operands, {{std::ssize(operands)}}, span);
  }
  return spend(operands.size(), span) ? join(operands, 0, true, span) : Operand{};
}

Operand ExprChecker::join(std::span<Operand> operands, size_t axis, bool stacks, Span span) {
  // What has no type yet stays so, and is rounded once when the whole meets one.
  const bool weak = std::ranges::all_of(operands, [](const Operand& x) { return x.adapts() && is(x.kind, kNumeric); });
  const bool constant = std::ranges::all_of(operands, [&](const Operand& x) { return isFolded(x); });
  const Kind carried = weak ? Kind::Invalid : uncover(operands);
  if (!weak && !unify(operands, span)) return {};
  Kind kind = operands[0].isUntyped() ? Kind::Bool : operands[0].kind;
  if (weak) kind = std::ranges::max(mapped<Kind>(operands, [](const Operand& x) { return untypedOf(x.kind); }));
  const std::optional<TermIds> common = stacks ? joinShapes(operands) : sizesBesides(*this, operands, axis);
  if (!common) return {};

  std::vector<Part> parts;
  TermId total = graph.integer(0, span);
  for (const Operand& x : operands) {
    parts.push_back({total, !weak ? term(x) : x.mode == Mode::Value ? x.term : movable(x)});
    if (!parts.back().element) return {};
    total = collected(graph, Add, total, stacks ? graph.integer(1, span) : graph.shapeOf(x.term)[axis], span);
  }
  if (!graph.limitOf(total)) total = boundedTotal(graph, total, operands, axis, span);
  TermIds shape = *common;
  const auto along = [&](TermIds& all) { return all.begin() + static_cast<ptrdiff_t>(axis); };
  if (stacks) shape.insert(along(shape), TermId{});
  shape[axis] = total;
  const TermIds loops = graph.indicesOver(shape, span);
  for (Part& part : parts) {
    TermIds indices = loops;
    indices[axis] = graph.arithmetic(Sub, loops[axis], part.start, span);
    if (stacks) indices.erase(along(indices));
    part.element = graph.subscript(part.element, indices, span, /*covered=*/true);
  }
  const TermId element = pick(graph, parts, loops[axis], kind, weak, span);
  const TermId whole = graph.build(element, loops, span);
  if (constant) return foldMoves(kind, whole, span);
  if (weak) kind = graph.isChoice(whole) ? computingKind(kind) : graph[whole].kind;
  return cover(Operand::ofTerm(span, kind, whole, weak), carried);
}

Operand ExprChecker::reshape(const Operand& x, std::span<const ExprId> arguments, Span span) {
  const TermId source = movable(x);
  TermIds sizes = mapped<TermId>(arguments, [&](ExprId argument) { return indexValue(argument); });
  if (!source || std::ranges::count(sizes, TermId{}) > 0) return {};
  const TermIds own = graph.shapeOf(source);
  const TermId count = productOf(graph, own, span);
  const auto open = std::ranges::find_if(sizes, [&](TermId size) { return certainInteger(graph, size) == -1; });
  if (open != sizes.end()) *open = graph.integer(1, span);
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (!checkSize(sizes[d], file.spanOf(arguments[d]), "this")) return {};
  }
  if (open != sizes.end()) {
    const TermId rest = graph.arithmetic(Max, productOf(graph, sizes, span), *open, span);
    *open = graph.arithmetic(Div, count, rest, span);
  }

  const TermId wanted = productOf(graph, sizes, span);
  if (const auto have = certainInteger(graph, count), want = certainInteger(graph, wanted);
      have && want && have != want) {
    return fail(span, code::kSizeMismatch,
                fmt::format("{} has {} elements, but the new shape has {}", quoted(x.span), *have, *want));
  }
  TermIds requirements;
  if (!alwaysEqual(graph, count, wanted)) {
    TermIds shown = own;
    shown.insert(shown.end(), sizes.begin(), sizes.end());
    const std::string message = fmt::format("cannot reshape {} to {}: the counts of elements differ",
                                            shapeText(own.size()), shapeText(sizes.size()));
    requirements.push_back(graph.require(graph.test(Eq, {count, wanted}, span), message, shown, span));
  }
  const auto add = [&](Term term) {
    term.span = span;
    return graph.add(std::move(term));
  };
  const auto same = [&](TermId a, TermId b) { return alwaysEqual(graph, a, b); };
  const TermIds loops = graph.indicesOver(sizes, span);
  const TermId element = graph.subscript(
      source, reshapedIndices(loops, sizes, own, {graph.integer(0, span), add, same}), span, /*covered=*/true);
  if (element != source && !loops.empty()) graph.instance.terms[element].reshapes = true;
  return moved(x, graph.provided(graph.build(element, loops, span), requirements), span);
}

Operand ExprChecker::transpose(const Operand& x, std::span<const ExprId> arguments, Span span) {
  const size_t rank = rankOf(x);
  if (!arguments.empty() && arguments.size() != rank) {
    return fail(span, code::kRankMismatch,
                fmt::format("{} has rank {}, so `transpose` takes that many axes or none, but has {}", quoted(x.span),
                            rank, arguments.size()));
  }
  const TermId source = movable(x);
  if (!source) return {};
  const TermIds indices = graph.indicesOver(graph.shapeOf(source), span);
  TermIds loops;
  for (const ExprId argument : arguments) {
    const std::optional<size_t> axis = axisOf(*this, argument, rank);
    if (!axis) return {};
    if (std::ranges::count(loops, indices[*axis]) > 0)
      return fail(file.spanOf(argument), code::kBadCall, fmt::format("the axis {} is named twice", *axis));
    loops.push_back(indices[*axis]);
  }
  if (arguments.empty()) loops.assign(indices.rbegin(), indices.rend());
  return moved(x, graph.build(graph.subscript(source, indices, span), loops, span), span);
}

Operand ExprChecker::dot(const Operand& a, const Operand& b, Span span) {
  for (const Operand* x : {&a, &b}) {
    if (rankOf(*x) <= 2) continue;
    findings
        .report(x->span, code::kRankMismatch,
                fmt::format("`dot` takes vectors and matrices, but this has rank {}", rankOf(*x)))
        .help("apply it to each matrix, as in `[dot(a[h], b[h]) for h in H]`");
    return {};
  }
  const TermId length = graph.shapeOf(a.term).back();
  if (!sameSize(graph.shapeOf(b.term)[0], b.span, length, a.span)) return {};
  if (std::optional<Operand> folded = foldDot(a, b, span)) return std::move(*folded);
  const TermId left = movable(a);
  const TermId right = movable(b);
  if (!left || !right) return {};
  TermIds ofLeft = graph.indicesOver(graph.shapeOf(left), span);
  TermIds ofRight = graph.indicesOver(graph.shapeOf(right), span);
  const TermId inner = ofRight[0] = ofLeft.back() = graph.index(length, span);
  std::array factors = {moved(a, graph.subscript(left, ofLeft, span), a.span),
                        moved(b, graph.subscript(right, ofRight, span), b.span)};
  Operand sum = reduction(Reduction::Sum, apply(Mul, factors, span), graph.truth(true, span), {&inner, 1}, span);
  if (sum.invalid()) return sum;
  TermIds loops(ofLeft.begin(), ofLeft.end() - 1);
  loops.insert(loops.end(), ofRight.begin() + 1, ofRight.end());
  sum.term = graph.build(sum.term, loops, span);
  return sum;
}

}  // namespace opc::check
