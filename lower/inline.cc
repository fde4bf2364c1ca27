// From a checked instance to a Graph. A call over a batch becomes a Build of the callee's body.
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>
#include <stdexcept>

#include "lower/graph.h"
#include "types/stored_kind.h"

namespace opc::lower {
namespace {

using check::Form;

TermForm termForm(Form form) {
  // clang-format off
  switch (form) {
    case Form::Constant: return TermForm::Constant;
    case Form::Input: return TermForm::Input;
    case Form::Attribute: return TermForm::Attribute;
    case Form::Size: return TermForm::Size;
    case Form::Index: return TermForm::Index;
    case Form::Apply: return TermForm::Apply;
    case Form::Select: return TermForm::Select;
    case Form::Convert: return TermForm::Convert;
    case Form::Fit: return TermForm::Fit;
    case Form::Bitcast: return TermForm::Bitcast;
    case Form::Subscript: return TermForm::Subscript;
    case Form::Build: return TermForm::Build;
    case Form::Reduce: return TermForm::Reduce;
    case Form::Call: case Form::Result: break;
  }
  // clang-format on
  throw std::logic_error("a call has no term of its own");
}

bool isArgument(Form form) { return form == Form::Input || form == Form::Attribute || form == Form::Size; }

// The sizes, attributes and rank-0 inputs that an expression mentions. It looks only so far, as a message is short.
std::vector<check::NodeId> namesIn(const check::Instance& instance, check::NodeId root) {
  constexpr size_t kMostNodes = 256;
  constexpr size_t kMostNames = 8;
  std::vector<check::NodeId> names;
  std::set<check::NodeId> seen;
  for (std::vector<check::NodeId> pending = {root}; !pending.empty() && seen.size() < kMostNodes;) {
    const check::NodeId id = pending.back();
    pending.pop_back();
    if (!id || !seen.insert(id).second) continue;
    const check::Node& node = instance.nodes[id];
    const auto same = [&](check::NodeId other) {
      const check::Node& named = instance.nodes[other];
      return named.form == node.form && named.number == node.number && named.operands == node.operands;
    };
    const bool fresh = isArgument(node.form) && node.shape.empty() && std::none_of(names.begin(), names.end(), same);
    if (fresh && names.size() < kMostNames) names.push_back(id);
    pending.insert(pending.end(), node.operands.rbegin(), node.operands.rend());
  }
  return names;
}

class Inliner {
 public:
  Inliner(const Signature& signature, const Origin& origin) : signature_(signature), origin_(origin) {}

  Graph run(const check::Instance& instance) && {
    frames_.push_back({.instance = &instance});
    while (frames_.size() > 1 || !frames_.back().done()) {
      if (frames_.back().done()) {
        leave();
      } else {
        step(frames_.back());
      }
    }
    finish(frames_.back());
    return std::move(graph_);
  }

 private:
  // What a Call has become.
  struct Inlined {
    std::vector<TermId> results;
    std::vector<TermId> batch;  // Indexes
    std::vector<TermId> requirements;
  };

  struct Frame {
    const check::Instance* instance;
    uint32_t firstTerm = 0;
    uint32_t line = 0;  // of the call, for code from another file
    std::vector<TermId> inputs, attributes, sizes, batch;
    std::vector<TermId> terms;  // by node, so far; for a Call, its place in `calls`
    std::vector<Inlined> calls;

    bool done() const { return terms.size() == instance->nodes.size(); }
    TermId of(check::NodeId id) const { return id ? terms.at(id.index) : TermId{}; }
    std::vector<TermId> of(const std::vector<check::NodeId>& ids) const {
      std::vector<TermId> mapped;
      mapped.reserve(ids.size());
      for (check::NodeId id : ids) mapped.push_back(of(id));
      return mapped;
    }
  };

  TermId add(Term term) { return graph_.terms.add(std::move(term)); }

  uint32_t lineOf(Span span, const Frame& frame) const {
    return span.file == origin_.file ? origin_.lines.lineOf(span.begin) : frame.line;
  }

  std::string_view nameOf(const check::Node& node, const Frame& frame) const {
    if (&frame != &frames_.front()) return node.name;
    if (node.form == Form::Input) return signature_.inputs[node.number].name;
    if (node.form == Form::Attribute) return signature_.attributes[node.number].name;
    return node.form == Form::Size ? signature_.sizeNames[node.number] : node.name;
  }

  void step(Frame& frame) {
    const check::Node& node = frame.instance->nodes[{static_cast<uint32_t>(frame.terms.size())}];
    if (node.form == Form::Call) {
      enter(node, frame);
    } else if (node.form == Form::Result) {
      frame.terms.push_back(result(node, frame));
    } else if (isArgument(node.form) && frames_.size() > 1) {
      frame.terms.push_back(argument(node, frame));
    } else {
      frame.terms.push_back(copy(node, frame));
    }
  }

  TermId copy(const check::Node& node, const Frame& frame) {
    return add({.form = termForm(node.form),
                .kind = storedKind(node.kind),
                .op = node.op,
                .reduction = node.reduction,
                .number = node.number,
                .bits = node.bits,
                .operands = frame.of(node.operands),
                .shape = frame.of(node.shape),
                .name = nameOf(node, frame),
                .line = lineOf(node.span, frame)});
  }

  // What the caller passed, or its element at the callee's place in the batch.
  TermId argument(const check::Node& node, const Frame& frame) {
    const auto& passed = node.form == Form::Input  ? frame.inputs
                         : node.form == Form::Size ? frame.sizes
                                                   : frame.attributes;
    const TermId whole = node.number < passed.size() ? passed[node.number] : TermId{};
    if (!whole) return add({.form = TermForm::Constant, .kind = storedKind(node.kind)});  // it is never used
    const Term& array = graph_.terms[whole];
    if (node.form == Form::Attribute && !array.shape.empty()) {  // a list
      if (node.operands.empty()) return array.shape[0];
      return add({.form = TermForm::Subscript,
                  .kind = array.kind,
                  .operands = {whole, frame.of(node.operands[0])},
                  .line = lineOf(node.span, frame)});
    }
    const auto extra = std::ssize(array.shape) - std::ssize(node.shape);
    if (extra <= 0) return whole;
    Term element{.form = TermForm::Subscript, .kind = array.kind, .operands = {whole}, .line = frame.line};
    element.operands.insert(element.operands.end(), frame.batch.end() - extra, frame.batch.end());
    element.shape.assign(array.shape.begin() + extra, array.shape.end());
    return add(std::move(element));
  }

  void enter(const check::Node& node, const Frame& caller) {
    const check::Call& call = caller.instance->calls[node.number];
    Frame callee{.instance = call.callee,
                 .firstTerm = graph_.terms.size(),
                 .line = lineOf(node.span, caller),
                 .inputs = caller.of(node.operands),
                 .attributes = caller.of(call.attributes),
                 .sizes = caller.of(call.sizes)};
    for (TermId extent : caller.of(call.batch)) {
      callee.batch.push_back(add({.form = TermForm::Index, .kind = Kind::Int64, .operands = {extent}}));
    }
    frames_.push_back(std::move(callee));
  }

  void leave() {
    const Frame& callee = frames_.back();
    Inlined inlined{callee.of(callee.instance->results), callee.batch, requirementsOf(callee)};
    // The callee's names for its outputs would hide the caller's.
    for (TermId result : inlined.results) {
      if (result.index >= callee.firstTerm) graph_.terms[result].name = {};
    }
    frames_.pop_back();
    Frame& caller = frames_.back();
    caller.terms.push_back({static_cast<uint32_t>(caller.calls.size())});
    caller.calls.push_back(std::move(inlined));
  }

  TermId result(const check::Node& node, const Frame& frame) {
    const Inlined& call = frame.calls[frame.of(node.operands[0]).index];
    const TermId value = call.results[node.number];
    Term term{.form = TermForm::Provided,
              .kind = graph_.terms[value].kind,
              .operands = {value},
              .shape = graph_.terms[value].shape,
              .name = node.name,
              .line = lineOf(node.span, frame)};
    term.operands.insert(term.operands.end(), call.requirements.begin(), call.requirements.end());
    term.operands = {call.requirements.empty() ? value : add(term)};
    term.operands.insert(term.operands.end(), call.batch.begin(), call.batch.end());
    term.form = TermForm::Build;
    term.shape = frame.of(node.shape);
    return add(std::move(term));
  }

  // What the number that an argument's node gives is called, with {} for an index. A string gives none worth showing.
  std::string spellingOf(const check::Node& node, const Frame& frame) const {
    std::string name(nameOf(node, frame));
    if (node.form != Form::Attribute || name.empty()) return name;
    if (!node.operands.empty()) return name + "[{}]";
    if (&frame != &frames_.front()) return name;
    const AttrType type = signature_.attributes[node.number].type;
    if (type.list) return "len(" + name + ")";
    return is(type.kind, kString) ? "" : name;
  }

  // The message goes on with the values of the names in `shown`.
  TermId require(std::vector<TermId> operands, std::string text, check::NodeId shown, Span span, const Frame& frame) {
    std::string names;
    for (check::NodeId id : namesIn(*frame.instance, shown)) {
      const check::Node& node = frame.instance->nodes[id];
      const std::string spelled = spellingOf(node, frame);
      if (spelled.empty()) continue;
      names += fmt::format("{}{} = {{}}", names.empty() ? "" : ", ", spelled);
      if (!node.operands.empty()) operands.push_back(frame.of(node.operands[0]));
      operands.push_back(frame.of(id));
    }
    graph_.messages.push_back(names.empty() ? std::move(text) : fmt::format("{} ({})", text, names));
    return add({.form = TermForm::Require,
                .kind = Kind::Bool,
                .number = static_cast<uint32_t>(graph_.messages.size() - 1),
                .operands = std::move(operands),
                .line = lineOf(span, frame)});
  }

  std::vector<TermId> requirementsOf(const Frame& frame) {
    const std::string prefix = frames_.size() > 1 ? fmt::format("in {}: ", frame.instance->name) : "";
    std::vector<TermId> terms;
    terms.reserve(frame.instance->requirements.size());
    for (const check::Requirement& each : frame.instance->requirements) {
      terms.push_back(
          require({frame.of(each.condition)}, prefix + escapeBraces(each.message), each.condition, each.span, frame));
    }
    return terms;
  }

  void addTensor(const check::Tensor& tensor, const Argument& declared, const Frame& frame) {
    const size_t rank = declared.shape ? declared.shape->dimensions.size() : 0;
    graph_.tensors.push_back(
        {storedKind(tensor.kind), tensor.present, tensor.present ? frame.of(tensor.shape) : std::vector<TermId>(rank)});
    for (size_t d = 0; d < rank; ++d) {
      const TermId size = graph_.tensors.back().shape.at(d);
      if (!size || graph_.terms[size].form == TermForm::Size) continue;
      const TermId zero = add({.form = TermForm::Constant, .kind = Kind::Int64});
      const TermId valid =
          add({.form = TermForm::Apply, .kind = Kind::Bool, .op = Operator::Ge, .operands = {size, zero}});
      std::string text = fmt::format("the size {} of {} is {{}}, which is negative",
                                     escapeBraces(declared.shape->dimensions[d].text), declared.name);
      graph_.requirements.push_back(require({valid, size}, std::move(text), tensor.shape[d], declared.span, frame));
    }
  }

  void finish(const Frame& frame) {
    const check::Instance& instance = *frame.instance;
    graph_.requirements = requirementsOf(frame);
    for (size_t i = 0; i < instance.inputs.size(); ++i) addTensor(instance.inputs[i], signature_.inputs[i], frame);
    for (size_t i = 0; i < instance.outputs.size(); ++i) addTensor(instance.outputs[i], signature_.outputs[i], frame);
    auto output = static_cast<uint32_t>(instance.inputs.size());
    for (TermId value : frame.of(instance.results)) {
      graph_.assignments.push_back({output++, {}, value, {}, graph_.terms[value].line});
    }
    for (const check::Update& update : instance.updates) {
      graph_.assignments.push_back({update.input, frame.of(update.indices), frame.of(update.value),
                                    frame.of(update.guard), lineOf(update.span, frame)});
    }
  }

  const Signature& signature_;
  const Origin& origin_;
  Graph graph_;
  std::deque<Frame> frames_;  // the op, then the calls in progress
};

}  // namespace

Graph inlineCalls(const check::Instance& instance, const Signature& signature, const Origin& origin) {
  return Inliner(signature, origin).run(instance);
}

}  // namespace opc::lower
