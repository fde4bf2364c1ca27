#include "lower/round_draft.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "autodiff/lists.h"
#include "autodiff/pieces.h"
#include "ir/walk.h"
#include "lower/tapes.h"

namespace opc::lower {
namespace {

Argument argumentFor(std::string_view name, Kind kind, size_t rank, bool batched) {
  return {.name = std::string(name.empty() ? "held" : name),
          .kind = kind,
          .shape = Shape{batched, std::vector<Dimension>(rank)}};
}

using autodiff::isWhole;

// The kernel and its phases, each of which begins with the same inputs.
std::vector<ir::Kernel*> withPhases(ir::Kernel& kernel) {
  std::vector<ir::Kernel*> all = {&kernel};
  for (ir::Phase& phase : kernel.phases) all.push_back(&phase.kernel);
  return all;
}

}  // namespace

bool isAlwaysHeld(const Graph& graph, const Term& term) {
  using enum TermForm;
  constexpr TermForm kInMemory[] = {Input, Total, Join, Cut};
  return (term.form == Join && isParting(term)) || term.form == Total || accumulates(graph, term) ||
         (autodiff::spreads(term) && std::ranges::count(kInMemory, graph.terms[term.operands[0]].form) == 0);
}

RoundDraft::RoundDraft(const RoundSource& source, uint32_t list, bool batched, std::optional<uint32_t> batchOf)
    : source_(source),
      round_{.signature = source.signature, .batched = batched, .batchOf = batchOf},
      graph_{.name = source.graph.name, .types = source.graph.types, .messages = source.graph.messages},
      terms_(graph_, round_.signature),
      copies_(source.graph.terms.size()) {
  if (list != kNoList) round_.list = list;
  round_.signature.inputs.clear();
  round_.signature.outputs.clear();
}

void RoundDraft::addOutput(ir::RoundOperand operand, Argument declared, Graph::Tensor tensor, TermId value) {
  outputs_.push_back(operand);
  round_.signature.outputs.push_back(std::move(declared));
  graph_.outputs.push_back(std::move(tensor));
  graph_.results.push_back(value);
}

void RoundDraft::setOutput(uint32_t number, const std::optional<Parting>& parting) {
  const Argument& declared = source_.signature.outputs[number];
  Graph::Tensor tensor = source_.graph.outputs[number];
  tensor.lists.clear();
  const TermId value = source_.graph.results[number];
  if (std::exchange(tensor.once, false)) tensor.summed = !value || termOf(value).form == TermForm::Scatter;
  if (source_.accumulators.contains(value)) tensor.summed = false;
  ir::RoundOperand operand{static_cast<uint32_t>(source_.graph.inputs.size()) + number};
  if (parting) {
    operand.axis = static_cast<int>(tensor.shape.size() - parting->fromEnd);
    operand.isRow = !parting->size;
    tensor.shape = parting->pieceShape(tensor.shape);
  }
  addOutput(operand, argumentFor(declared.name, tensor.kind, tensor.shape.size(), isBatched(declared)), tensor, value);
}

void RoundDraft::produce(TermId held, bool stored, bool counts) {
  const Term& term = termOf(held);
  ir::RoundOperand operand{source_.held.at(held)};
  const TermId value = isAlwaysHeld(source_.graph, term) ? term.operands[0] : held;
  const TermIds& shape = termOf(value).shape;
  if (term.form == TermForm::Join) {
    operand.axis = static_cast<int>(term.number);
    operand.isRow = shape.size() < term.shape.size();
  } else {
    produced_.push_back(held);
  }
  if (stored) {
    addOutput(operand, argumentFor(term.name, term.kind, shape.size(), source_.differs[held.index]),
              {.kind = term.kind, .shape = shape, .summed = term.form == TermForm::Total}, value);
  }
  counts ? countFaults(value, shape) : countFaults({}, {});
}

void RoundDraft::clear(TermId held) {
  const Term& term = termOf(held);
  const uint32_t number = source_.held.at(held);
  cleared_[graph_.outputs.size()] = TermForm::Constant;
  addOutput({number}, argumentFor("sum", term.kind, term.shape.size(), round_.batched), {term.kind, true, term.shape},
            {});
  if (!round_.batched) return;
  cleared_[graph_.outputs.size()] = TermForm::Position;
  addOutput({number + 1}, argumentFor("row", Kind::Int64, 0, true), {Kind::Int64}, {});
}

void RoundDraft::addTo(TermId held, TermIds parts) {
  const Term& term = termOf(held);
  added_[graph_.outputs.size()] = {held, std::move(parts)};
  addOutput({source_.held.at(held)}, argumentFor("sum", term.kind, term.shape.size(), false),
            {.kind = term.kind, .shape = term.shape, .summed = true}, {});
}

void RoundDraft::finishAccumulators() {
  for (const auto [output, form] : cleared_)
    graph_.results[output] = terms_.add({.form = form, .kind = graph_.outputs[output].kind});
  for (const auto& [output, added] : added_) {
    const auto& [held, parts] = added;
    Graph::Tensor& tensor = graph_.outputs[output];
    Term sum{.form = TermForm::Scatter, .kind = tensor.kind, .operands = copied(parts), .shape = tensor.shape};
    if (source_.differs[held.index]) {
      const uint32_t numbers = source_.held.at(held) + 1;
      const uint32_t input = addInput({numbers}, argumentFor("row", Kind::Int64, 0, true), {Kind::Int64});
      const TermId row = terms_.add({.form = TermForm::Input, .kind = Kind::Int64, .number = input});
      sum = autodiff::inRow(graph_, std::move(sum), row, sizeFor("rows", {numbers}));
      tensor.shape = sum.shape;
      round_.signature.outputs[output] = argumentFor("sum", sum.kind, sum.shape.size(), false);
    }
    graph_.results[output] = terms_.add(std::move(sum));
  }
}

void RoundDraft::countFaults(TermId value, const TermIds& shape) { graph_.forwardResults.push_back({value, shape}); }

// Whether the round finds the term in a tensor that an earlier one has stored.
bool RoundDraft::isRead(TermId id) const { return source_.held.contains(id) && std::ranges::count(produced_, id) == 0; }

TermIds RoundDraft::copied(TermIds ids) const {
  for (TermId& id : ids) id = id ? copies_[id.index] : id;
  return ids;
}

void RoundDraft::copyTerms() {
  std::vector<bool> needed(copies_.size());
  const auto need = [&](TermId id) {
    if (id) needed[id.index] = true;
  };
  forEachRootTerm(graph_, need);
  for (const auto& [output, added] : added_) std::ranges::for_each(added.second, need);
  for (const Graph::Update& update : graph_.updates)
    std::ranges::for_each(source_.graph.inputs[update.input].shape, need);
  for (auto at = static_cast<uint32_t>(needed.size()); at-- > 0;) {
    const Term& term = termOf({at});
    if (!needed[at] || source_.sizes.contains({at})) continue;
    std::ranges::for_each(term.shape, need);
    if (!isParting(term) && !isAlwaysHeld(source_.graph, term))
      std::ranges::for_each(std::span(term.operands).first(isWhole(term) ? 1 : term.operands.size()), need);
  }

  for (TermId id{0}; id.index < needed.size(); ++id.index) {
    if (!needed[id.index]) continue;
    terms_.cite(termOf(id).span);
    copies_[id.index] = remake(id);
  }
}

TermId RoundDraft::remake(TermId id) {
  Term term = termOf(id);
  if (term.form == TermForm::Item) return sizeFor(term.name.empty() ? "item" : term.name, {});
  if (const auto size = source_.sizes.find(id); size != source_.sizes.end()) return sizeFor(term.name, size->second);
  if (isWhole(term)) return copies_[term.operands[0].index];
  if (term.form == TermForm::Cut) return read(term.operands[0], term, static_cast<int>(term.number));
  if (isAlwaysHeld(source_.graph, term)) return read(id, term, -1);
  term.operands = copied(term.operands);
  term.shape = copied(term.shape);
  if (term.form == TermForm::Input) term.number = inputFor(term.number, term.shape);
  const TermId own = terms_.add(std::move(term));
  if (!isRead(id)) return own;
  // The stored value has no faults. Here they count only where it is used, and cost nothing if there can be none.
  const TermId stored = read(id, termOf(id), -1);
  return terms_.add(
      {.form = TermForm::Provided, .kind = termOf(id).kind, .operands = {stored, own}, .shape = terms_[own].shape});
}

TermId RoundDraft::sizeFor(std::string_view name, ir::EachSize size) {
  const auto position = std::ranges::find(round_.sizes, size) - round_.sizes.begin();
  if (position == std::ssize(round_.sizes)) {
    round_.sizes.push_back(size);
    round_.signature.sizeNames.emplace_back(name.empty() ? "size" : name);
  }
  const auto number = static_cast<uint32_t>(std::ssize(source_.signature.sizeNames) + position);
  return terms_.add({.form = TermForm::Size, .kind = Kind::Int64, .number = number, .name = name});
}

uint32_t RoundDraft::addInput(ir::RoundOperand operand, Argument declared, Graph::Tensor tensor) {
  round_.operands.push_back(operand);
  round_.signature.inputs.push_back(std::move(declared));
  graph_.inputs.push_back(std::move(tensor));
  return static_cast<uint32_t>(graph_.inputs.size() - 1);
}

uint32_t RoundDraft::inputFor(uint32_t number, const TermIds& shape) {
  if (inputs_.contains(number)) return inputs_[number];
  const Argument& declared = source_.signature.inputs[number];
  const Kind kind = source_.graph.inputs[number].kind;
  Argument own = argumentFor(declared.name, kind, shape.size(), isBatched(declared));
  own.ref = declared.ref;
  return inputs_[number] = addInput({number}, std::move(own), {kind, true, shape});
}

// Reads an input or a held term, or its piece along `axis`, which has the shape of `as`.
TermId RoundDraft::read(TermId array, const Term& as, int axis) {
  const Term& whole = termOf(array);
  const bool batched = source_.differs[array.index];
  TermIds shape = copied(as.shape);
  const ir::RoundOperand operand{.tensor = source_.held.contains(array) ? source_.held.at(array) : whole.number,
                                 .axis = axis,
                                 .isRow = shape.size() < whole.shape.size(),
                                 .boxed = shape.empty() && !batched};
  if (operand.boxed) shape = {terms_.integer(1)};
  const uint32_t number =
      addInput(operand, argumentFor(whole.name, as.kind, shape.size(), batched), {as.kind, true, shape});
  const TermId input =
      terms_.add({.form = TermForm::Input, .kind = as.kind, .number = number, .shape = shape, .name = whole.name});
  if (!operand.boxed) return input;
  const TermId first = terms_.integer(0);
  return terms_.at(input, {&first, 1});
}

// An input that was there only for faults, of which it turned out to have none, need not exist.
void RoundDraft::dropUnread() {
  std::set<uint32_t> used;
  for (const ir::Kernel* kernel : withPhases(round_.kernel)) {
    for (const ir::Node& node : kernel->nodes) used.insert(node.buffer.index);
  }
  for (uint32_t i = 0; i < round_.signature.inputs.size(); ++i) {
    ir::RoundOperand& operand = round_.operands[i];
    if (used.contains(i) || round_.signature.inputs[i].ref || operand.tensor == ir::RoundOperand::kNone) continue;
    operand = {};
    for (ir::Kernel* kernel : withPhases(round_.kernel)) kernel->buffers[{i}].present = false;
  }
}

ir::Round RoundDraft::finish(const std::function<ir::Kernel(Graph, const Signature&)>& lower) && {
  copyTerms();
  for (Graph::Update& update : graph_.updates) {
    forEachTermOfUpdate(update, [&](TermId& id) { id = copied({id})[0]; });
    update.input = inputFor(update.input, copied(source_.graph.inputs[update.input].shape));
  }
  for (Graph::Tensor& output : graph_.outputs) output.shape = copied(output.shape);
  for (Graph::Requirement& each : graph_.requirements) each.condition = copies_[each.condition.index];
  graph_.results = copied(graph_.results);
  finishAccumulators();
  for (Graph::Array& result : graph_.forwardResults)
    result = {result.value ? copies_[result.value.index] : terms_.truth(), copied(result.shape)};
  // Batch elements update what they share in turn, or add to it, even if they read nothing of their own.
  const bool writesShared = !graph_.updates.empty() || std::ranges::any_of(graph_.outputs, &Graph::Tensor::summed);
  if (round_.batched && writesShared && !hasBatch(graph_, round_.signature))
    addInput({}, argumentFor("batch", Kind::Bool, 0, true), {Kind::Bool});

  round_.operands.insert(round_.operands.end(), outputs_.begin(), outputs_.end());
  round_.kernel = lower(std::move(graph_), round_.signature);
  for (const uint32_t output : std::views::keys(added_))
    round_.kernel.buffers[{static_cast<uint32_t>(round_.signature.inputs.size()) + output}].continues = true;
  addOnlyOnce(round_.kernel, round_.signature);
  dropUnread();
  if (round_.list && round_.batched) round_.flat = flattened(round_.kernel);
  return std::move(round_);
}

std::optional<ir::Kernel> flattened(ir::Kernel kernel) {
  if (kernel.stages.size() != 1) return std::nullopt;
  ir::Stage& stage = kernel.stages.front();
  if (stage.loops.empty() || !stage.checks.empty() || !stage.steps.empty()) return std::nullopt;
  std::vector<ir::NodeId> shape;
  shape.reserve(stage.loops.size());
  for (const ir::NodeId loop : stage.loops) shape.push_back(kernel.nodes[loop].operands[0]);
  const auto fits = [&](const ir::Buffer& buffer) {
    return buffer.isArgument() && (!buffer.present || buffer.shape.empty() || buffer.shape == shape);
  };
  const auto isPlain = [&](const ir::Node& node) {
    if (node.buffer) return node.operands.empty() || node.operands == stage.loops;
    const auto isLoop = [&](ir::NodeId id) { return std::ranges::count(stage.loops, id) > 0; };
    return node.form != ir::Form::Position && std::ranges::none_of(node.operands, isLoop);
  };
  const auto isWholeWrite = [&](const ir::Write& write) {
    return write.indices == stage.loops && kernel.buffers[write.buffer].batched &&
           kernel.nodes[write.value].form != ir::Form::Index;
  };
  if (!std::ranges::all_of(kernel.buffers, fits) || !std::ranges::all_of(kernel.nodes, isPlain) ||
      !std::ranges::all_of(stage.writes, isWholeWrite)) {
    return std::nullopt;
  }

  stage.loops.clear();
  for (ir::Write& write : stage.writes) write.indices.clear();
  for (ir::BufferId id{0}; id.index < kernel.buffers.size(); ++id.index) {
    ir::Buffer& buffer = kernel.buffers[id];
    buffer.batched = buffer.batched || !buffer.shape.empty();
    buffer.shape.clear();
  }
  ir::rewrite(kernel, [&](ir::NodeId, ir::Node node, std::span<const ir::NodeId>) {
    if (node.form == ir::Form::Index) return ir::NodeId{};
    if (node.buffer) node.operands.clear();
    node.proven = static_cast<bool>(node.buffer);
    return kernel.nodes.add(std::move(node));
  });
  return kernel;
}

}  // namespace opc::lower
