#include "check/lists.h"

#include <fmt/format.h>

#include <algorithm>

#include "check/axis.h"
#include "check/batch.h"
#include "check/dependencies.h"
#include "check/sizes.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"
#include "graph/reshape.h"
#include "signature/members.h"
#include "support/mapped.h"

namespace opc::check {
namespace {

using enum Operator;

const TensorList& factsOf(const Operand& list) { return std::get<TensorList>(list.entity); }

// The terms under the roots that differ between the tensors of a list, in order.
std::set<TermId> findBelonging(const GraphBuilder& graph, TermIds roots) {
  std::set<TermId> reached;
  while (!roots.empty()) {
    const TermId id = roots.back();
    roots.pop_back();
    if (id && graph[id].form != TermForm::Join && reached.insert(id).second)
      std::ranges::copy(graph[id].operands, std::back_inserter(roots));
  }
  std::set<TermId> belonging;
  for (const TermId id : reached) {
    const Term& term = graph[id];
    const bool isTensor =
        term.form == TermForm::Input && isShapedList(graph.instance.owner->signature.inputs[term.number]);
    if (isTensor || term.form == TermForm::Item ||
        std::ranges::any_of(term.operands, [&](TermId operand) { return belonging.contains(operand); })) {
      belonging.insert(id);
    }
  }
  return belonging;
}

bool belongs(const GraphBuilder& graph, TermId id) { return findBelonging(graph, {id}).contains(id); }

// A size of the tensor at another position.
TermId sizeAt(GraphBuilder& graph, TermId size, TermId position) {
  std::map<TermId, TermId> copies;
  for (const TermId id : findBelonging(graph, {size})) {
    Term term = graph[id];
    for (TermId& operand : term.operands) operand = copies.contains(operand) ? copies[operand] : operand;
    if (term.form == TermForm::Call) {
      graph.instance.calls.push_back(Graph::Call(graph.instance.calls[term.number]));
      term.number = static_cast<uint32_t>(graph.instance.calls.size() - 1);
    }
    copies[id] = term.form == TermForm::Item ? position : graph.add(std::move(term), {}, graph.isUniform(id));
  }
  return copies.contains(size) ? copies[size] : size;
}

TermId reduced(GraphBuilder& graph, Reduction reduction, TermId element, TermId index, Span span) {
  return graph.add({.form = TermForm::Reduce,
                    .kind = graph[element].kind,
                    .reduction = reduction,
                    .operands = {element, graph.truth(true, span), index},
                    .span = span});
}

// The sum of a size over the first `count` tensors.
TermId sumOfSizes(GraphBuilder& graph, TermId size, TermId count, Span span) {
  if (!belongs(graph, size)) return graph.arithmetic(Mul, count, size, span);
  const TermId index = graph.index(count, span);
  return reduced(graph, Reduction::Sum, sizeAt(graph, size, index), index, span);
}

// The sizes that `each` gives the tensor at the Item, with the vectors that they come from.
std::map<TermId, TermId> sizesOfEach(const GraphBuilder& graph) {
  std::map<TermId, TermId> sizes;
  const Signature& signature = graph.instance.owner->signature;
  const auto gather = [&](const std::vector<Argument>& declared, const std::vector<Graph::Tensor>& tensors) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      for (size_t d = 0; d < tensors[i].lists.size(); ++d) {
        if (declared[i].shape->dimensions[d].each) sizes.emplace(tensors[i].shape[d], tensors[i].lists[d]);
      }
    }
  };
  gather(signature.inputs, graph.instance.inputs);
  gather(signature.outputs, graph.instance.outputs);
  sizes.erase(TermId{});
  return sizes;
}

// Over all the tensors, as a uniform term. That of D is the signature's `sum(D)`.
TermId totalOf(ExprChecker& c, TermId size, TermId length, Span span) {
  for (const auto [own, vector] : sizesOfEach(c.graph)) {
    if (c.graph.canonical(own) == c.graph.canonical(size)) return c.reduceSizes(Reduction::Sum, vector, span);
  }
  return c.byHost(sumOfSizes(c.graph, size, length, span));
}

TermId lengthOf(GraphBuilder& graph, uint32_t list, Span span) {
  const std::string& name = graph.instance.owner->signature.attributes[list].name;
  return graph.add({.form = TermForm::Attribute, .kind = Kind::Int64, .number = list, .span = span, .name = name});
}

TermId join(ExprChecker& c, TermId tensor, uint32_t list, size_t axis, bool stacks, Span span) {
  GraphBuilder& graph = c.graph;
  TermIds shape = graph.shapeOf(tensor);
  const TermId length = lengthOf(graph, list, span);
  if (stacks) {
    shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), length);
  } else {
    shape[axis] = totalOf(c, shape[axis], length, span);
  }
  return graph.add({.form = TermForm::Join,
                    .kind = graph[tensor].kind,
                    .number = static_cast<uint32_t>(axis),
                    .operands = {tensor, itemOf(graph, list, span)},
                    .shape = shape,
                    .span = span});
}

// `size` is none for a row.
TermId cut(GraphBuilder& graph, TermId array, TermId item, uint32_t axis, TermId size, Span span) {
  TermIds shape = graph.shapeOf(array);
  shape[axis] = size;
  std::erase(shape, TermId{});
  return graph.add({.form = TermForm::Cut,
                    .kind = graph[array].kind,
                    .number = axis,
                    .operands = {array, item},
                    .shape = shape,
                    .span = span});
}

// The sum of a size over the tensors before a position. One scan serves all positions.
TermId startOf(GraphBuilder& graph, TermId size, TermId length, TermId position, Span span) {
  const TermId index = graph.index(length, span);
  const TermId sizes = graph.build(sizeAt(graph, size, index), {&index, 1}, span);
  const TermId ends = graph.add({.form = TermForm::Scan,
                                 .kind = Kind::Int64,
                                 .reduction = Reduction::Sum,
                                 .operands = {sizes},
                                 .shape = {length},
                                 .span = span});
  const auto at = [&](TermId array) { return graph.subscript(array, {&position, 1}, span, /*covered=*/true); };
  return graph.arithmetic(Sub, at(ends), at(sizes), span);
}

// A tensor that another position picks is read from a copy of all, one after another.
TermId pick(ExprChecker& c, TermId tensor, uint32_t list, TermId position, std::string_view name, Span span) {
  GraphBuilder& graph = c.graph;
  const TermIds shape = graph.shapeOf(tensor);
  if (std::ranges::none_of(shape, [&](TermId size) { return belongs(graph, size); })) {
    const TermId all = join(c, tensor, list, 0, true, span);
    graph.rename(all, name);
    return graph.subscript(all, {&position, 1}, span);
  }
  const TermId count = productOf(graph, shape, span);
  const auto add = [&](Term term) { return graph.add(std::move(term)); };
  const auto same = [&](TermId a, TermId b) { return alwaysEqual(graph, a, b); };
  if (shape.size() > 1) {
    const TermIds loops = {graph.index(count, span)};
    const TermIds place = reshapedIndices(loops, {count}, shape, {graph.integer(0, span), add, same});
    const TermId element = graph.subscript(tensor, place, span, /*covered=*/true);
    graph.instance.terms[element].reshapes = true;
    tensor = graph.build(element, loops, span);
  }
  const TermId all = join(c, tensor, list, 0, false, span);
  graph.rename(all, name);

  const TermId length = lengthOf(graph, list, span);
  const TermId inRange = graph.test(
      LogicalAnd, {graph.test(Le, {graph.integer(0, span), position}, span), graph.test(Lt, {position, length}, span)},
      span);
  const TermId exists = graph.require(inRange, fmt::format("index {{}} is out of range for {}, a list of {{}}", name),
                                      {position, length}, span);
  TermIds loops;
  TermId offset = graph.integer(0, span);
  for (const TermId each : shape) {
    TermId size = sizeAt(graph, each, position);
    if (!graph.isUniform(size)) {
      const TermId index = graph.index(length, span);
      size = graph.boundedSize(size, c.byHost(reduced(graph, Reduction::Max, sizeAt(graph, each, index), index, span)),
                               {});
    }
    offset = graph.arithmetic(Add, graph.arithmetic(Mul, offset, size, span),
                              loops.emplace_back(graph.index(size, span)), span);
  }
  offset = graph.arithmetic(Add, offset, startOf(graph, count, length, position, span), span);
  const TermId element = graph.subscript(all, {&offset, 1}, span, /*covered=*/true);
  return graph.provided(graph.build(element, loops, span), {exists});
}

// The part of a split at any position, as a slice.
TermId slicePart(ExprChecker& c, const Operand& list, TermId position, Span span) {
  GraphBuilder& graph = c.graph;
  const TensorList& facts = factsOf(list);
  TermIds shape = graph.shapeOf(list.term);
  TermId size = elementOfSizes(graph, facts.sizes, position, span);
  if (const TermId limit = graph.limitOf(shape[facts.axis]); limit && !graph.isUniform(size))
    size = graph.boundedSize(size, limit, {});
  shape[facts.axis] = size;
  TermId start = graph.integer(0, span);
  const std::optional<int64_t> known = certainInteger(graph, position);
  if (known && certainInteger(graph, graph.shapeOf(facts.sizes)[0])) {
    for (int64_t i = 0; i < *known; ++i)
      start = collected(graph, Add, start, elementOfSizes(graph, facts.sizes, graph.integer(i, span), span), span);
  } else {
    const TermId index = graph.index(graph.arithmetic(Min, position, graph.shapeOf(facts.sizes)[0], span), span);
    start = reduced(graph, Reduction::Sum, elementOfSizes(graph, facts.sizes, index, span), index, span);
  }
  const TermIds loops = graph.indicesOver(shape, span);
  TermIds place = loops;
  place[facts.axis] = graph.arithmetic(Add, loops[facts.axis], start, span);
  return graph.build(graph.subscript(list.term, place, span, /*covered=*/true), loops, span);
}

bool requireLength(ExprChecker& c, TermId length, uint32_t list, std::string_view what, Span span) {
  const TermId wanted = lengthOf(c.graph, list, span);
  if (c.graph.canonical(length) == c.graph.canonical(wanted) || listWithLength(c, length) == list) return true;
  const TermId holds = c.byHost(c.graph.test(Eq, {length, wanted}, span));
  if (!holds)
    return !c.fail(span, code::kNotUniform, fmt::format("the number of {} cannot be data here", what)).invalid();
  return c.require(holds, fmt::format("{} must have {} {}", c.quoted(span, "this"), c.graph[wanted].name, what), span);
}

bool isShared(const ExprChecker& c, TermId array) {
  return originsOf(c.graph, {array}).free.empty() && !belongs(c.graph, array) &&
         std::ranges::all_of(c.graph.shapeOf(array), [&](TermId size) { return c.graph.isUniform(size); });
}

Operand tensorAt(ExprChecker& c, const Operand& list, TermId position, Span span) {
  GraphBuilder& graph = c.graph;
  const TensorList& facts = factsOf(list);
  const bool isItem = graph[position].form == TermForm::Item;
  const uint32_t own = graph[position].number;
  if (isItem && own == facts.list) return Operand::ofTerm(span, list.kind, list.term, list.weak);
  if (!c.checkIndex(position, lengthOfList(c, list))) return {};
  TermId tensor;
  if (!facts.sizes) {
    const std::string_view name = graph[list.term].name;
    tensor = pick(c, list.term, facts.list, position, name.empty() ? "a list" : name, span);
  } else if (!isItem || !isShared(c, list.term)) {
    tensor = slicePart(c, list, position, span);
  } else if (requireLength(c, lengthOfList(c, list), own, "parts", list.span)) {
    tensor = cut(graph, list.term, position, facts.axis, elementOfSizes(graph, facts.sizes, position, span), span);
  }
  return Operand::ofTerm(span, list.kind, tensor, list.weak);
}

// In the loop that sets a list, only the tensor of the step is sure to be there.
bool isComplete(ExprChecker& c, const Operand& list, Span span) {
  if (!factsOf(list).isBeingSet) return true;
  c.findings
      .report(span, code::kOutputUnset,
              fmt::format("the output {} is read before the loop that sets it ends", c.quoted(list.span)))
      .note("a step can read only the tensor that it has set itself");
  return false;
}

}  // namespace

Operand listOfTensors(Span span, Kind kind, TermId tensor, uint32_t list) {
  if (!tensor) return {};
  return {.mode = Mode::List, .kind = kind, .term = tensor, .span = span, .entity = TensorList{.list = list}};
}

TermId itemOf(GraphBuilder& graph, uint32_t list, Span span, std::string_view name) {
  return graph.add({.form = TermForm::Item, .kind = Kind::Int64, .number = list, .span = span, .name = name});
}

uint32_t listWithLength(const ExprChecker& c, TermId extent) {
  const GraphBuilder& graph = c.graph;
  if (c.place != Place::Op || c.folder != nullptr || graph.instance.owner == nullptr) return kNoList;
  while (graph[extent].form == TermForm::Convert || graph[extent].form == TermForm::Fit)
    extent = graph[extent].operands[0];
  if (graph[extent].form != TermForm::Attribute || !graph[extent].operands.empty()) return kNoList;
  const Signature& signature = graph.instance.owner->signature;
  for (const Argument* argument : argumentsOf(signature)) {
    const uint32_t list = listOf(signature, *argument);
    if (list == kNoList) continue;
    // The length of D, in `each D`.
    const auto counts = [&](const Dimension& each) { return each.each && each.text == graph[extent].name; };
    const bool isBound = graph[extent].number >= signature.attributes.size();
    if (list == graph[extent].number || (isBound && std::ranges::any_of(argument->shape->dimensions, counts)))
      return list;
  }
  return kNoList;
}

TermId sizeOfEach(ExprChecker& c, TermId sizes, uint32_t list, Span span) {
  if (!requireLength(c, c.graph.shapeOf(sizes)[0], list, "sizes", span)) return {};
  const TermId size = elementOfSizes(c.graph, sizes, itemOf(c.graph, list, span), span);
  if (c.graph[size].form == TermForm::Attribute) c.graph.instance.terms[size].span = span;
  return size;
}

bool isSizeOfEach(const ExprChecker& c, TermId vector, TermId position) {
  return c.graph[position].form == TermForm::Item &&
         std::ranges::any_of(sizesOfEach(c.graph), [&](const auto& each) { return each.second == vector; });
}

bool mentionsList(ExprChecker& c, ExprId expr) {
  std::unordered_set<std::string_view> names;
  collectNames(c.file, expr, names);
  return std::ranges::any_of(names, [&](std::string_view name) {
    const Local* local = c.scope.find(name);
    return local != nullptr && local->operand.mode == Mode::List;
  });
}

bool isOutsideLoops(const ExprChecker& c) {
  return c.openLoops == 0 && std::ranges::none_of(c.scope.all(), [&](const Local& local) {
           const TermId id = local.operand.term;
           return id && (counts(c.graph[id]) || c.graph[id].form == TermForm::Item);
         });
}

TermId lengthOfList(ExprChecker& c, const Operand& list) {
  const TensorList& facts = factsOf(list);
  return facts.sizes ? c.graph.shapeOf(facts.sizes)[0] : lengthOf(c.graph, facts.list, list.span);
}

Operand tensorOfList(ExprChecker& c, const Operand& list, ExprId index, Span span) {
  if (c.file[index].form == syntax::Form::Slice) {
    c.findings.report(c.file.spanOf(index), code::kBadSlice, "a list of tensors cannot be sliced")
        .help(fmt::format("take one tensor at a time, as in `{}[i]`", c.run.sources->text(list.span)));
    return {};
  }
  const TermId position = c.indexValue(index);
  if (!position || !c.spend(1, span)) return {};
  const bool isOwn = c.graph[position].form == TermForm::Item && c.graph[position].number == factsOf(list).list;
  return isOwn || isComplete(c, list, span) ? tensorAt(c, list, position, span) : Operand{};
}

Operand joinList(ExprChecker& c, const Operand& list, ExprId written, bool stacks, Span span) {
  GraphBuilder& graph = c.graph;
  const TensorList& facts = factsOf(list);
  const TermIds shape = graph.shapeOf(list.term);
  if (shape.empty() && !stacks) {
    c.findings
        .report(list.span, code::kRankMismatch, fmt::format("the tensors of {} are scalars here", c.quoted(list.span)))
        .help("join scalars with `stack`");
    return {};
  }
  const std::optional<size_t> axis = written ? axisOf(c, written, shape.size() + (stacks ? 1 : 0)) : 0;
  if (!axis || !isComplete(c, list, span)) return {};
  for (size_t d = 0; d < shape.size(); ++d) {
    const bool differs = facts.sizes ? d == facts.axis : belongs(graph, shape[d]);
    if (!differs || (d == *axis && !stacks)) continue;
    c.findings
        .report(list.span, code::kSizeMismatch,
                fmt::format("the tensors of {} differ in dimension {}, so they cannot be {}", c.quoted(list.span), d,
                            stacks ? "stacked" : fmt::format("joined along dimension {}", *axis)))
        .help(fmt::format("join them with `concat(..., axis = {})`", d));
    return {};
  }
  return Operand::ofTerm(span, list.kind, facts.sizes ? list.term : join(c, list.term, facts.list, *axis, stacks, span),
                         list.weak);
}

Operand unstacked(const ExprChecker& c, const Operand& x) {
  if (x.mode != Mode::Value) return x;
  const Term& all = c.graph[x.term];
  if (all.form != TermForm::Join || all.number != 0 || all.shape.size() == c.graph.shapeOf(all.operands[0]).size())
    return x;
  Operand list = listOfTensors(x.span, x.kind, all.operands[0], c.graph[all.operands[1]].number);
  list.weak = x.weak;
  return list;
}

Operand split(ExprChecker& c, Span callee, std::span<const ExprId> arguments, Span span) {
  GraphBuilder& graph = c.graph;
  const std::optional<CallArguments> given = splitArguments(c, callee, arguments, {"axis"});
  if (!given) return {};
  if (given->positional.size() != 2)
    return c.fail(span, code::kBadCall,
                  "`split` takes an array and the sizes of its parts, as in `split(x, [2, D - 2])`");
  const Operand x = c.value(arguments[0]);
  const Operand sizes = c.integer(arguments[1]);
  if (x.invalid() || sizes.invalid() || !needsArray(c, x, callee) || !c.spend(1, span)) return {};
  if (c.place != Place::Op)
    return c.fail(span, code::kMisplacedForm, "only the body of an op can have a list of tensors");
  if (c.rankOf(sizes) != 1) {
    c.findings.report(sizes.span, code::kRankMismatch, "the sizes of the parts must be a list of integers")
        .help("for N equal parts, write `[D / N for i in N]`");
    return {};
  }
  const std::optional<size_t> axis = (*given)["axis"] ? axisOf(c, (*given)["axis"], c.rankOf(x)) : 0;
  const TermId array = c.term(x);
  const TermId list = c.term(sizes);
  if (!axis || !array || !list) return {};

  const TermId whole = graph.shapeOf(array)[*axis];
  const TermId length = graph.shapeOf(list)[0];
  TermId total = graph.integer(0, span);
  TermId least = total;
  constexpr int64_t kFew = 64;  // so that constants are checked now
  if (const std::optional<int64_t> count = certainInteger(graph, length); count && *count <= kFew) {
    for (int64_t i = 0; i < *count; ++i) {
      const TermId size = elementOfSizes(graph, list, graph.integer(i, span), span);
      total = collected(graph, Add, total, size, span);
      least =
          graph.add({.form = TermForm::Apply, .kind = Kind::Int64, .op = Min, .operands = {least, size}, .span = span});
    }
  } else {
    total = c.reduceSizes(Reduction::Sum, list, span);
    least = c.reduceSizes(Reduction::Min, list, span);
  }
  if (!total || !graph.isUniform(total) || !graph.isUniform(whole)) {
    c.findings
        .report(graph.isUniform(whole) ? sizes.span : x.span, code::kNotUniform,
                "the sizes of a `split` cannot depend on the elements of a tensor, or on an index")
        .help("take a part whose place is data with a slice");
    return {};
  }
  graph.instance.sizesReadInputs |= graph.readsInput(total);
  const std::string what = c.quoted(sizes.span, "the sizes of the parts");
  const bool fits =
      c.require(graph.test(Ge, {least, graph.integer(0, span)}, span),
                fmt::format("{} cannot have a negative size", what), sizes.span) &&
      (alwaysEqual(graph, total, whole) ||
       c.require(graph.test(Eq, {total, whole}, span),
                 fmt::format("{} must add up to the size of {}", what, c.quoted(x.span, "the array")), sizes.span));
  if (!fits) return {};
  return {.mode = Mode::List,
          .kind = x.kind,
          .weak = x.weak,
          .term = array,
          .span = span,
          .entity = TensorList{.list = kNoList, .sizes = list, .axis = static_cast<uint16_t>(*axis)}};
}

std::vector<Operand> unpack(ExprChecker& c, const Operand& list, size_t count) {
  const std::optional<int64_t> length = certainInteger(c.graph, lengthOfList(c, list));
  if (length != static_cast<int64_t>(count)) {
    c.fail(list.span, code::kBadAssignment,
           fmt::format("the left side has {}, and this list has {} tensors", count,
                       length ? std::to_string(*length) : "any number of"));
    return std::vector<Operand>(count);
  }
  std::vector<Operand> tensors;
  while (tensors.size() < count)
    tensors.push_back(tensorAt(c, list, c.graph.integer(std::ssize(tensors), list.span), list.span));
  return tensors;
}

Operand collect(ExprChecker& c, const Operand& element, TermId item, Span span) {
  GraphBuilder& graph = c.graph;
  const TermId tensor = c.term(c.uncovered(element));
  if (!tensor) return {};
  const TermIds shape = graph.shapeOf(tensor);
  if (!std::ranges::all_of(shape, [&](TermId size) { return graph.isUniform(size); }))
    return c.fail(span, code::kNotUniform, "an array whose size is data cannot be taken from each tensor of a list");
  const Kind kind = element.isUntyped() ? computingKind(element.kind) : element.kind;
  const uint32_t list = graph[item].number;
  Operand all = std::ranges::any_of(shape, [&](TermId size) { return belongs(graph, size); })
                    ? listOfTensors(span, kind, tensor, list)
                    : Operand::ofTerm(span, kind, join(c, tensor, list, 0, true, span));
  all.weak = element.adapts() && is(kind, kNumeric);
  return all;
}

Operand tensorToSet(ExprChecker& c, const Operand& value, uint32_t list, size_t rank, Span target) {
  GraphBuilder& graph = c.graph;
  if (value.invalid()) return value;
  const TermId item = itemOf(graph, list, target);
  if (value.mode == Mode::List) {
    const uint32_t own = factsOf(value).list;
    if (own == list || own == kNoList) return tensorAt(c, value, item, value.span);
    c.findings.report(value.span, code::kSizeMismatch, "the lengths of these lists may differ")
        .related(target, "")
        .help("give both the same length attribute");
    return {};
  }
  if (c.rankOf(value) != rank + 1) {
    c.findings
        .report(value.span, code::kRankMismatch,
                fmt::format("{} is a list, so it is set to a list, or to an array with a row for each tensor",
                            c.quoted(target)))
        .help(fmt::format("set each tensor: `for i in {} {{ {}[i] = ... }}`",
                          graph.instance.owner->signature.attributes[list].name, c.run.sources->text(target)));
    return {};
  }
  const TermId array = c.term(value);
  if (!array || !requireLength(c, graph.shapeOf(array)[0], list, "rows", value.span)) return {};
  const TermId row =
      isShared(c, array) ? cut(graph, array, item, 0, {}, value.span) : graph.subscript(array, {&item, 1}, value.span);
  return Operand::ofTerm(value.span, value.kind, row, value.weak);
}

}  // namespace opc::check
