// A call over a batch becomes a Build of the callee's body.
#include "lower/inline.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>

namespace opc::lower {
namespace {

// Text that stands for itself in an ir::Check.
std::string escapeBraces(std::string_view text) {
  std::string escaped;
  for (char c : text) escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  return escaped;
}

bool isArgument(TermForm form) {
  return form == TermForm::Input || form == TermForm::Attribute || form == TermForm::Size;
}

// The sizes, attributes and rank-0 inputs that an expression mentions. It looks only so far, as a message is short.
TermIds namesIn(const Graph& source, TermId root) {
  constexpr size_t kMostTerms = 256;
  constexpr size_t kMostNames = 8;
  TermIds names;
  std::set<TermId> seen;
  for (TermIds pending = {root}; !pending.empty() && seen.size() < kMostTerms;) {
    const TermId id = pending.back();
    pending.pop_back();
    if (!id || !seen.insert(id).second) continue;
    const Term& original = source.terms[id];
    const auto same = [&](TermId other) {
      const Term& named = source.terms[other];
      return named.form == original.form && named.number == original.number && named.operands == original.operands;
    };
    const bool fresh =
        isArgument(original.form) && original.shape.empty() && std::none_of(names.begin(), names.end(), same);
    if (fresh && names.size() < kMostNames) names.push_back(id);
    pending.insert(pending.end(), original.operands.rbegin(), original.operands.rend());
  }
  return names;
}

class Inliner {
 public:
  explicit Inliner(const Signature& signature) : signature_(signature) {}

  Graph run(const Graph& source) && {
    frames_.push_back({.source = &source});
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
    TermIds results;
    TermIds batch;  // Indexes
    TermIds requirements;
  };

  struct Frame {
    const Graph* source;
    uint32_t firstTerm = 0;
    Span call;  // cited for code from another file
    TermIds inputs, attributes, sizes, batch;
    TermIds terms;  // by term of the source, so far; for a Call, its place in `calls`
    std::vector<Inlined> calls;

    bool done() const { return terms.size() == source->terms.size(); }
    TermId of(TermId id) const { return id ? terms.at(id.index) : TermId{}; }
    TermIds of(const TermIds& ids) const {
      TermIds mapped;
      mapped.reserve(ids.size());
      for (TermId id : ids) mapped.push_back(of(id));
      return mapped;
    }
  };

  TermId add(Term term) { return graph_.terms.add(std::move(term)); }

  Span placeOf(Span span, const Frame& frame) const { return span.file == signature_.span.file ? span : frame.call; }

  std::string_view nameOf(const Term& original, const Frame& frame) const {
    if (&frame != &frames_.front()) return original.name;
    if (original.form == TermForm::Input) return signature_.inputs[original.number].name;
    if (original.form == TermForm::Attribute) return signature_.attributes[original.number].name;
    return original.form == TermForm::Size ? signature_.sizeNames[original.number] : original.name;
  }

  void step(Frame& frame) {
    const Term& original = frame.source->terms[{static_cast<uint32_t>(frame.terms.size())}];
    if (original.form == TermForm::Call) {
      enter(original, frame);
    } else if (original.form == TermForm::Result) {
      frame.terms.push_back(result(original, frame));
    } else if (isArgument(original.form) && frames_.size() > 1) {
      frame.terms.push_back(argument(original, frame));
    } else {
      frame.terms.push_back(copy(original, frame));
    }
  }

  TermId copy(Term term, const Frame& frame) {
    term.kind = storedKind(term.kind);
    term.operands = frame.of(term.operands);
    term.shape = frame.of(term.shape);
    term.span = placeOf(term.span, frame);
    term.name = nameOf(term, frame);
    if (term.form == TermForm::Require) {
      const std::string prefix = frames_.size() > 1 ? fmt::format("in {}: ", frame.source->name) : "";
      graph_.messages.push_back(prefix + frame.source->messages[term.number]);
      term.number = static_cast<uint32_t>(graph_.messages.size() - 1);
    }
    return add(std::move(term));
  }

  // What the caller passed, or its element at the callee's place in the batch.
  TermId argument(const Term& original, const Frame& frame) {
    const auto& passed = original.form == TermForm::Input  ? frame.inputs
                         : original.form == TermForm::Size ? frame.sizes
                                                           : frame.attributes;
    const TermId whole = original.number < passed.size() ? passed[original.number] : TermId{};
    if (!whole) return add({.form = TermForm::Constant, .kind = storedKind(original.kind)});  // it is never used
    const Term& array = graph_.terms[whole];
    const auto extra = std::ssize(array.shape) - std::ssize(original.shape);
    if (extra <= 0) return whole;
    Term element{.form = TermForm::Subscript, .kind = array.kind, .operands = {whole}, .span = frame.call};
    element.operands.insert(element.operands.end(), frame.batch.end() - extra, frame.batch.end());
    element.shape.assign(array.shape.begin() + extra, array.shape.end());
    return add(std::move(element));
  }

  void enter(const Term& original, const Frame& caller) {
    const Graph::Call& call = caller.source->calls[original.number];
    Frame callee{.source = call.callee,
                 .firstTerm = graph_.terms.size(),
                 .call = placeOf(original.span, caller),
                 .inputs = caller.of(original.operands),
                 .attributes = caller.of(call.attributes),
                 .sizes = caller.of(call.sizes)};
    for (TermId extent : caller.of(call.batch)) {
      callee.batch.push_back(add({.form = TermForm::Index, .kind = Kind::Int64, .operands = {extent}}));
    }
    frames_.push_back(std::move(callee));
  }

  void leave() {
    const Frame& callee = frames_.back();
    Inlined inlined{callee.of(callee.source->results), callee.batch, requirementsOf(callee)};
    // The callee's names for its outputs would hide the caller's.
    for (TermId result : inlined.results) {
      if (result.index >= callee.firstTerm) graph_.terms[result].name = {};
    }
    frames_.pop_back();
    Frame& caller = frames_.back();
    caller.terms.push_back({static_cast<uint32_t>(caller.calls.size())});
    caller.calls.push_back(std::move(inlined));
  }

  TermId result(const Term& original, const Frame& frame) {
    const Inlined& call = frame.calls[frame.of(original.operands[0]).index];
    const TermId value = call.results[original.number];
    Term term{.form = TermForm::Provided,
              .kind = graph_.terms[value].kind,
              .operands = {value},
              .shape = graph_.terms[value].shape,
              .span = placeOf(original.span, frame),
              .name = original.name};
    term.operands.insert(term.operands.end(), call.requirements.begin(), call.requirements.end());
    term.operands = {call.requirements.empty() ? value : add(term)};
    term.operands.insert(term.operands.end(), call.batch.begin(), call.batch.end());
    term.form = TermForm::Build;
    term.shape = frame.of(original.shape);
    return add(std::move(term));
  }

  // What a message calls an argument: `D`, `len(window)` or `window[{}]`. Empty for a string, which is not shown.
  std::string spellingOf(const Term& original, const Frame& frame) const {
    std::string name(nameOf(original, frame));
    if (original.form != TermForm::Attribute || name.empty()) return name;
    if (!original.operands.empty()) return name + "[{}]";
    if (&frame != &frames_.front()) return name;
    const AttrType type = signature_.attributes[original.number].type;
    if (type.list) return "len(" + name + ")";
    return is(type.kind, kString) ? "" : name;
  }

  // Adds a Require. Its message ends with the values of the names that `shown` mentions, as in "(D = 3)".
  TermId require(TermIds operands, std::string text, TermId shown, Span span, const Frame& frame) {
    std::string names;
    for (TermId id : namesIn(*frame.source, shown)) {
      const Term& original = frame.source->terms[id];
      const std::string spelled = spellingOf(original, frame);
      if (spelled.empty()) continue;
      names += fmt::format("{}{} = {{}}", names.empty() ? "" : ", ", spelled);
      if (!original.operands.empty()) operands.push_back(frame.of(original.operands[0]));
      operands.push_back(frame.of(id));
    }
    graph_.messages.push_back(names.empty() ? std::move(text) : fmt::format("{} ({})", text, names));
    return add({.form = TermForm::Require,
                .kind = Kind::Bool,
                .number = static_cast<uint32_t>(graph_.messages.size() - 1),
                .operands = std::move(operands),
                .span = placeOf(span, frame)});
  }

  TermIds requirementsOf(const Frame& frame) {
    const std::string prefix = frames_.size() > 1 ? fmt::format("in {}: ", frame.source->name) : "";
    TermIds terms;
    terms.reserve(frame.source->requirements.size());
    for (const Graph::Requirement& each : frame.source->requirements) {
      terms.push_back(
          require({frame.of(each.condition)}, prefix + escapeBraces(each.message), each.condition, each.span, frame));
    }
    return terms;
  }

  Graph::Tensor tensorOf(const Graph::Tensor& tensor, const Argument& declared, const Frame& frame) {
    const size_t rank = declared.shape ? declared.shape->dimensions.size() : 0;
    Graph::Tensor copy{storedKind(tensor.kind), tensor.present,
                       tensor.present ? frame.of(tensor.shape) : TermIds(rank)};
    copy.once = tensor.once;
    for (size_t d = 0; d < rank; ++d) {
      const TermId size = copy.shape.at(d);
      if (!size || graph_.terms[size].form == TermForm::Size) continue;
      const TermId zero = add({.form = TermForm::Constant, .kind = Kind::Int64});
      const TermId valid =
          add({.form = TermForm::Apply, .kind = Kind::Bool, .op = Operator::Ge, .operands = {size, zero}});
      std::string text = fmt::format("the size {} of {} is {{}}, which is negative",
                                     escapeBraces(declared.shape->dimensions[d].text), declared.name);
      graph_.requirements.push_back({require({valid, size}, std::move(text), tensor.shape[d], declared.span, frame)});
    }
    return copy;
  }

  void finish(const Frame& frame) {
    const Graph& source = *frame.source;
    graph_.name = source.name;
    graph_.types = source.types;
    for (const TermId condition : requirementsOf(frame)) graph_.requirements.push_back({condition});
    for (size_t i = 0; i < source.inputs.size(); ++i) {
      graph_.inputs.push_back(tensorOf(source.inputs[i], signature_.inputs[i], frame));
    }
    for (size_t i = 0; i < source.outputs.size(); ++i) {
      graph_.outputs.push_back(tensorOf(source.outputs[i], signature_.outputs[i], frame));
    }
    graph_.results = frame.of(source.results);
    graph_.updates = source.updates;
    for (Graph::Update& update : graph_.updates) forEachTermOfUpdate(update, [&](TermId& id) { id = frame.of(id); });
  }

  const Signature& signature_;
  Graph graph_;
  std::deque<Frame> frames_;  // the op, then the calls in progress
};

}  // namespace

Graph inlineCalls(const Graph& graph, const Signature& signature) { return Inliner(signature).run(graph); }

}  // namespace opc::lower
