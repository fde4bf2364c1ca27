// How shapes meet: a lower rank stands for the trailing dimensions, and a dimension made by `nil` stretches.
#include <fmt/format.h>

#include <algorithm>

#include "check/expr_checker.h"
#include "check/sizes.h"
#include "diagnostics/codes/body.h"

namespace opc::check {
namespace {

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

// Gives the dimensions of x that stretch the trailing sizes of `shape`.
void stretch(ExprChecker& c, Operand& x, std::span<const TermId> shape) {
  GraphBuilder& graph = c.graph;
  if (x.mode != Mode::Value) return;
  TermIds sizes = graph.shapeOf(x.term);
  shape = shape.last(sizes.size());
  std::vector<size_t> stretched;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (!graph.stretches(sizes[d]) || graph.stretches(shape[d])) continue;
    stretched.push_back(d);
    sizes[d] = shape[d];
  }
  if (stretched.empty()) return;
  sizes.resize(stretched.back() + 1);
  const TermIds loops = graph.indicesOver(sizes, x.span);
  TermIds indices = loops;
  for (const size_t d : stretched) indices[d] = graph.integer(0, x.span);
  x.term = graph.build(graph.subscript(x.term, indices, x.span), loops, x.span);
}

}  // namespace

bool ExprChecker::sameSize(TermId a, Span ownerOfA, TermId b, Span ownerOfB) {
  if (a == b) return true;
  const std::pair<TermId, TermId> pair = std::minmax({graph.canonical(a), graph.canonical(b)});
  if (pair.first == pair.second || equalSizes_.contains(pair)) return true;
  const auto text = [&](TermId size) {
    const std::optional<std::string> spelled = spelledSize(*this, size);
    if (graph[size].form == TermForm::Size) return std::string(graph[size].name);
    if (graph.certain(size) != nullptr) return *spelled;
    if (!graph.isDerived(size) && !graph[size].bounded) return quoted(graph[size].span, "a computed size");
    return spelled ? fmt::format("`{}`", *spelled) : "a computed size";
  };
  const auto report = [&](Code code, std::string message) -> Diagnostic& {
    return findings.report(ownerOfA, code, std::move(message))
        .label("has size " + text(a))
        .related(ownerOfB, "has size " + text(b));
  };
  if (!graph.isUniform(a) || !graph.isUniform(b)) {
    if (alwaysEqual(graph, a, b)) return true;
    if (const TermId hosted = graph.isUniform(a) != graph.isUniform(b) ? byHost(graph.isUniform(a) ? b : a) : TermId{})
      return graph.isUniform(a) ? sameSize(a, ownerOfA, hosted, ownerOfB) : sameSize(hosted, ownerOfA, b, ownerOfB);
    report(code::kNotUniform, fmt::format("the sizes {} and {} may differ", text(a), text(b)))
        .note("a size that is data meets only the same expression, so it cannot be that of an output");
    return false;
  }
  const bool names = graph[a].form == TermForm::Size && graph[b].form == TermForm::Size;
  const auto [baseOfA, offsetOfA] = splitOffset(graph, a);
  const auto [baseOfB, offsetOfB] = splitOffset(graph, b);
  if (names || (baseOfA == baseOfB && offsetOfA != offsetOfB) ||
      (graph.certain(a) != nullptr && graph.certain(b) != nullptr)) {
    Diagnostic& fault = report(code::kSizeMismatch, fmt::format("the sizes {} and {} differ", text(a), text(b)));
    if (names) fault.help("give them one name in the signature if they must be equal");
    if (text(a) == "1" || text(b) == "1") fault.note("a size of 1 does not stretch, unless `nil` made it");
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
  const TermIds wanted(shape.end() - std::ssize(own), shape.end());
  for (size_t i = 0; i < own.size(); ++i) {
    if (!graph.stretches(own[i]) && !sameSize(own[i], x.span, wanted[i], owner)) return false;
  }
  stretch(*this, x, wanted);
  return true;
}

std::optional<TermIds> ExprChecker::commonShape(std::span<const Operand> operands) {
  const auto rank = [&](const Operand& x) { return rankOf(x); };
  const Operand& highest = *std::ranges::max_element(operands, {}, rank);
  if (rank(highest) == 0) return TermIds{};
  TermIds shape = graph.shapeOf(highest.term);
  std::vector<Span> owners(shape.size(), highest.span);
  for (const Operand& x : operands) {
    for (size_t i = 0, d = shape.size() - rank(x); d < shape.size(); ++i, ++d) {
      const TermId size = graph.shapeOf(x.term)[i];
      if (graph.stretches(size)) continue;
      if (!graph.stretches(shape[d]) && !sameSize(size, x.span, shape[d], owners[d])) return std::nullopt;
      if (!graph.stretches(shape[d]) && (graph.limitOf(shape[d]) || !graph.limitOf(size))) continue;
      shape[d] = size;
      owners[d] = x.span;
    }
  }
  return shape;
}

std::optional<TermIds> ExprChecker::joinShapes(std::span<Operand> operands) {
  std::optional<TermIds> shape = commonShape(operands);
  if (!shape || shape->empty()) return shape;
  for (Operand& x : operands) stretch(*this, x, *shape);
  return shape;
}

}  // namespace opc::check
