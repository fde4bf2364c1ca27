#include "testing/unroll.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "graph/lists.h"
#include "signature/members.h"

namespace opc::testing {
namespace {

using enum Operator;

int64_t countOf(const Unrolled& op, uint32_t list) { return list == kNoList ? 1 : op.lengths.at(list); }

void unrollSignature(Unrolled& op) {
  const Signature& declared = *op.declared;
  op.signature = declared;
  op.signature.inputs.clear();
  op.signature.outputs.clear();
  for (size_t number = 0; const Argument* argument : argumentsOf(declared)) {
    const uint32_t list = listOf(declared, *argument);
    for (int64_t item = 0; item < countOf(op, list); ++item) {
      Argument& tensor =
          (number < declared.inputs.size() ? op.signature.inputs : op.signature.outputs).emplace_back(*argument);
      op.origins.push_back({number, static_cast<size_t>(item)});
      if (list == kNoList) continue;
      tensor.lengthAttr.clear();
      tensor.name += fmt::format("[{}]", item);
      if (!tensor.gradientOf.empty()) tensor.gradientOf += fmt::format("[{}]", item);
    }
    ++number;
  }
  for (const auto [list, length] : op.lengths) {
    op.signature.attributes[list].allowed = {AttrValue{length}};
    op.signature.attributes[list].defaultValue.reset();
  }
}

// Copies each term that belongs to a list once for each of its tensors.
class GraphUnroller {
 public:
  GraphUnroller(Unrolled& op, const Graph& source)
      : op_(op), declared_(*op.declared), source_(source), graph_(op.graph), lists_(findLists(source, declared_)) {}

  void run() {
    graph_ = {.name = source_.name, .types = source_.types, .messages = source_.messages};
    for (TermId id{0}; id.index < source_.terms.size(); ++id.index) {
      TermIds copies;
      for (int64_t item = 0; item < countOf(op_, lists_[id.index]); ++item) copies.push_back(copy(id, item));
      copies_.push_back(std::move(copies));
    }
    for (const auto [argument, item] : op_.origins) addTensor(argument, static_cast<int64_t>(item));
    for (const Graph::Requirement& each : source_.requirements) {
      for (const TermId condition : copies_[each.condition.index])
        graph_.requirements.push_back({condition, each.message, each.span});
    }
    for (const Graph::Update& written : source_.updates) {
      for (int64_t item = 0; item < countOf(op_, listOf(declared_, declared_.inputs[written.input])); ++item) {
        Graph::Update& update = graph_.updates.emplace_back(written);
        update.input = inputOf(written.input, item);
        forEachTermOfUpdate(update, [&](TermId& id) { id = of(id, item); });
      }
    }
  }

  TermId of(TermId id, int64_t item) const {
    return id ? copies_[id.index][lists_[id.index] == kNoList ? 0 : item] : id;
  }
  TermIds of(TermIds ids, int64_t item) const {
    for (TermId& id : ids) id = of(id, item);
    return ids;
  }

 private:
  uint32_t inputOf(size_t argument, int64_t item) const {
    const auto first = std::ranges::find(op_.origins, argument, &Unrolled::Origin::argument) - op_.origins.begin();
    return static_cast<uint32_t>(first + (isShapedList(declared_.inputs[argument]) ? item : 0));
  }

  void addTensor(size_t argument, int64_t item) {
    const bool isInput = argument < source_.inputs.size();
    const size_t output = argument - source_.inputs.size();
    Graph::Tensor tensor = isInput ? source_.inputs[argument] : source_.outputs[output];
    const std::optional<Shape>& shape = (isInput ? declared_.inputs[argument] : declared_.outputs[output]).shape;
    tensor.shape = of(tensor.shape, item);
    for (size_t d = 0; d < tensor.lists.size(); ++d)
      tensor.lists[d] = shape->dimensions[d].each ? TermId{} : of(tensor.lists[d], item);
    (isInput ? graph_.inputs : graph_.outputs).push_back(std::move(tensor));
    if (!isInput) graph_.results.push_back(of(source_.results[output], item));
  }

  TermId copy(TermId id, int64_t item) {
    Term term = source_.terms[id];
    span_ = term.span;
    if (term.form == TermForm::Item) return integer(item);
    if (term.form == TermForm::Join) return isParting(term) ? join(id) : TermId{};
    if (term.form == TermForm::Cut) return isParting(term) ? cut(id, item) : of(term.operands[0], item);
    term.operands = term.form == TermForm::Scatter ? partsOf(term, item) : of(term.operands, item);
    term.shape = of(term.shape, item);
    if (term.form == TermForm::Input) term.number = inputOf(term.number, item);
    if (term.form == TermForm::Call) {
      const Graph::Call& call = source_.calls[term.number];
      graph_.calls.push_back({call.callee, of(call.attributes, item), of(call.sizes, item), of(call.batch, item)});
      term.number = static_cast<uint32_t>(graph_.calls.size() - 1);
    }
    return add(std::move(term));
  }

  TermIds partsOf(const Term& scatter, int64_t item) const {
    TermIds parts;
    for (const TermId id : scatter.operands) {
      const Term& part = source_.terms[id];
      if (part.form != TermForm::Join) {
        parts.push_back(of(id, item));
        continue;
      }
      for (int64_t each = 0; each < countOf(op_, source_.terms[part.operands[1]].number); ++each)
        parts.push_back(of(part.operands[0], each));
    }
    return parts;
  }

  TermId add(Term term) {
    term.span = span_;
    return graph_.terms.add(std::move(term));
  }
  TermId integer(int64_t number) {
    return add({.form = TermForm::Constant, .kind = Kind::Int64, .bits = {static_cast<uint64_t>(number)}});
  }
  TermId apply(Operator op, TermId a, TermId b) {
    return add({.form = TermForm::Apply, .kind = op == Lt ? Kind::Bool : Kind::Int64, .op = op, .operands = {a, b}});
  }
  TermIds indexesOver(TermIds shape) {
    for (TermId& size : shape) size = add({.form = TermForm::Index, .kind = Kind::Int64, .operands = {size}});
    return shape;
  }
  TermId at(TermId array, TermIds place) {
    if (place.empty()) return array;
    place.insert(place.begin(), array);
    return add({.form = TermForm::Subscript, .kind = graph_.terms[array].kind, .covered = true, .operands = place});
  }
  TermId build(TermId element, TermIds loops, const TermIds& shape) {
    if (loops.empty()) return element;
    loops.insert(loops.begin(), element);
    return add({.form = TermForm::Build, .kind = graph_.terms[element].kind, .operands = loops, .shape = shape});
  }

  // Along the parted dimension.
  TermId startOf(const Parting& parting, int64_t item) {
    TermId start = integer(parting.size ? 0 : item);
    for (int64_t i = 0; parting.size && i < item; ++i) start = apply(Add, start, of(parting.size, i));
    return start;
  }

  TermId join(TermId id) {
    const Term& term = source_.terms[id];
    const Parting parting = partingOf(source_, id);
    const TermIds shape = of(term.shape, 0);
    const TermIds loops = indexesOver(shape);
    const int64_t count = countOf(op_, source_.terms[parting.item].number);
    TermId element = add({.form = TermForm::Constant, .kind = term.kind});
    for (int64_t item = count; item-- > 0;) {
      TermIds place = loops;
      place[term.number] = parting.size ? apply(Sub, loops[term.number], startOf(parting, item)) : TermId{};
      std::erase(place, TermId{});
      const TermIds operands = {apply(Lt, loops[term.number], startOf(parting, item + 1)),
                                at(of(term.operands[0], item), place), element};
      element = add({.form = TermForm::Select, .kind = term.kind, .joins = true, .operands = operands});
    }
    Term whole{
        .form = TermForm::Provided, .kind = term.kind, .operands = {build(element, loops, shape)}, .shape = shape};
    whole.name = term.name;
    for (int64_t item = 0; item < count; ++item) whole.operands.push_back(faultsOf(of(term.operands[0], item)));
    return add(std::move(whole));
  }

  // A scalar that has those of every element.
  TermId faultsOf(TermId array) {
    const TermIds loops = indexesOver(graph_.terms[array].shape);
    if (loops.empty()) return array;
    const TermId yes = add({.form = TermForm::Constant, .kind = Kind::Bool, .bits = {1}});
    TermIds operands = {add({.form = TermForm::Provided, .kind = Kind::Bool, .operands = {yes, at(array, loops)}}),
                        yes};
    operands.insert(operands.end(), loops.begin(), loops.end());
    return add({.form = TermForm::Reduce, .kind = Kind::Bool, .reduction = Reduction::All, .operands = operands});
  }

  TermId cut(TermId id, int64_t item) {
    const Term& term = source_.terms[id];
    const Parting parting = partingOf(source_, id);
    const TermIds shape = of(term.shape, item);
    const TermIds loops = indexesOver(shape);
    TermIds place = loops;
    const TermId start = startOf(parting, item);
    if (parting.size) {
      place[term.number] = apply(Add, loops[term.number], start);
    } else {
      place.insert(place.begin() + term.number, start);
    }
    return build(at(of(term.operands[0], item), place), loops, shape);
  }

  const Unrolled& op_;
  const Signature& declared_;
  const Graph& source_;
  Graph& graph_;
  std::vector<uint32_t> lists_;  // by term
  std::vector<TermIds> copies_;  // by term, and then by tensor of its list
  Span span_;
};

// `terms` of the graph that belong to no list become their copies.
Unrolled unrollGraph(const Signature& signature, const Graph& graph, const Lengths& lengths, TermIds* terms = nullptr) {
  Unrolled op{&signature, lengths};
  unrollSignature(op);
  GraphUnroller unroller(op, graph);
  unroller.run();
  if (terms != nullptr) *terms = unroller.of(*terms, 0);
  return op;
}

void unrollRewritten(Unrolled& op, const Graph& instance) {
  lower::Rewritten& rewritten = op.rewritten = lower::rewriteGraph(instance, *op.declared);
  op.names = rewritten.signature;
  Unrolled lowered = unrollGraph(op.names ? *op.names : *op.declared, rewritten.graph, op.lengths);
  rewritten.graph = std::move(lowered.graph);
  if (op.names) rewritten.signature = std::make_shared<const Signature>(std::move(lowered.signature));
  lower::HostSizes& host = rewritten.host;
  const Signature& body = op.forward ? *op.forward->declared : *op.declared;
  if (!host.terms.empty()) host.graph = unrollGraph(body, host.graph, op.lengths, &host.terms).graph;
}

Unrolled unrollDerived(const Signature& signature, const Graph& instance, const Lengths& lengths) {
  Unrolled op{&signature, lengths};
  unrollSignature(op);
  op.forward = unroll(*instance.forward.signature, *instance.forward.graph, lengths);
  op.graph.types = instance.types;
  op.graph.forward = {&op.forward->graph, &op.forward->signature};
  for (const auto [argument, item] : op.origins) {
    const size_t inputs = instance.inputs.size();
    argument < inputs ? op.graph.inputs.push_back(instance.inputs[argument])
                      : op.graph.outputs.push_back(instance.outputs[argument - inputs]);
  }
  return op;
}

}  // namespace

std::unique_ptr<Unrolled> unroll(const Signature& signature, const Graph& instance, const Lengths& lengths) {
  auto op = std::make_unique<Unrolled>(instance.forward.graph != nullptr ? unrollDerived(signature, instance, lengths)
                                                                         : unrollGraph(signature, instance, lengths));
  unrollRewritten(*op, instance);
  return op;
}

ir::Kernel unrollKernel(const Unrolled& unrolled, const ir::Kernel& kernel) {
  ir::Kernel result{.types = kernel.types};
  for (const auto [argument, item] : unrolled.origins)
    result.buffers.add(kernel.buffers[{static_cast<uint32_t>(argument)}]);
  for (ir::SizeNode node : kernel.sizes.nodes) {
    if (node.form != ir::SizeNode::Form::InputList) continue;
    node.number = std::ranges::find(unrolled.origins, static_cast<size_t>(node.number), &Unrolled::Origin::argument) -
                  unrolled.origins.begin();
    result.sizes.nodes.add(std::move(node));
  }
  return result;
}

std::vector<Lengths> lengthsToTry(const Signature& signature) {
  std::map<uint32_t, std::vector<int64_t>> choices;
  for (const Argument* argument : argumentsOf(signature)) {
    const uint32_t list = listOf(signature, *argument);
    if (list == kNoList || choices.contains(list)) continue;
    const Attribute& length = signature.attributes[list];
    const int64_t least = length.minimum ? std::get<int64_t>(length.minimum->value) : 0;
    std::vector<int64_t>& own = choices[list];
    for (const AttrValue& member : length.allowed.value_or(AttrValue::List{}))
      own.push_back(std::get<int64_t>(member.value));
    if (length.allowed) continue;
    own = {std::max<int64_t>(3, least + 1), least};
    for (const int64_t other : {2, 1, 4, 5, 6, 7, 8}) {
      if (other > least && other != own[0]) own.push_back(other);
    }
  }
  // Several lengths are first different, and then alike.
  std::vector<Lengths> all;
  for (size_t step = 0; step < 18; ++step) {
    Lengths lengths;
    for (size_t shift = 0; const auto& [list, own] : choices)
      lengths[list] = own[(step / 2 + (step % 2 == 0 ? 2 * shift++ : 0)) % own.size()];
    if (std::ranges::count(all, lengths) == 0) all.push_back(std::move(lengths));
  }
  return all;
}

}  // namespace opc::testing
