// A call over a batch becomes a Build of the callee's body.
#include "lower/inline.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>

#include "autodiff/loops.h"
#include "check/own_gradients.h"
#include "graph/elements.h"
#include "lower/sites.h"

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

struct Mention {
  TermId term;
  bool byHost;  // there an index may be a loop's, so a message shows the whole of a list
};

// The sizes, attributes and shared inputs that an expression mentions. It looks only so far, as a message is short.
std::vector<Mention> namesIn(const Graph& source, TermId root) {
  constexpr size_t kMostTerms = 256;
  constexpr size_t kMostNames = 8;
  std::vector<Mention> names;
  std::set<TermId> seen;
  bool pastItem = false;
  for (std::vector<Mention> pending = {{root, false}}; !pending.empty() && seen.size() < kMostTerms;) {
    const Mention next = pending.back();
    pending.pop_back();
    if (!next.term || !seen.insert(next.term).second) continue;
    const Term& original = source.terms[next.term];
    pastItem = pastItem || original.form == TermForm::Item;
    const bool isMember = isByHost(original) && !original.name.empty();
    const auto same = [&](const Mention& other) {
      const Term& named = source.terms[other.term];
      return named.form == original.form && named.number == original.number &&
             (named.operands == original.operands || (next.byHost && other.byHost && !isMember));
    };
    const bool isName = isMember || (isArgument(original.form) && (original.shape.empty() || next.byHost));
    if (isName && std::ranges::none_of(names, same) && names.size() < kMostNames) names.push_back(next);
    for (size_t i = isMember ? 0 : original.operands.size(); i-- > 0;)
      pending.push_back({original.operands[i], next.byHost || isByHost(original)});
  }
  // What is checked for each tensor of a list is checked by a kernel, which cannot show a list.
  if (pastItem)
    std::erase_if(names, [&](const Mention& name) { return name.byHost || !source.terms[name.term].shape.empty(); });
  return names;
}

class Inliner {
 public:
  Inliner(Graph& graph, const Signature& signature, bool marksCalls)
      : graph_(graph), signature_(signature), marksCalls_(marksCalls) {}

  void run(const Graph& source) {
    frames_.push_back({.source = &source});
    copyAll();
    finish(frames_.back());
  }

  TermIds addCall(const Graph::Call& call, TermIds inputs, Span span) {
    const Graph nothing;
    frames_.push_back({.source = &nothing});
    frames_.push_back({.source = call.callee,
                       .firstTerm = graph_.terms.size(),
                       .call = span,
                       .inputs = std::move(inputs),
                       .attributes = call.attributes,
                       .sizes = call.sizes});
    copyAll();
    return frames_.back().calls[0].results;
  }

 private:
  void copyAll() {
    while (frames_.size() > 1 || !frames_.back().done()) {
      if (frames_.back().done()) {
        leave();
      } else {
        step(frames_.back());
      }
    }
  }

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

    bool done() const { return terms.size() >= source->terms.size(); }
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

  // As in withSizeLists, the lists of sizes follow the attributes.
  AttrType typeOf(uint32_t attribute) const {
    return attribute < signature_.attributes.size() ? signature_.attributes[attribute].type
                                                    : AttrType{.kind = Kind::Int64, .list = true};
  }

  std::string_view nameOf(const Term& original, const Frame& frame) const {
    if (&frame != &frames_.front()) return original.name;
    if (original.form == TermForm::Input) return signature_.inputs[original.number].name;
    if (original.form == TermForm::Attribute) {
      const size_t own = signature_.attributes.size();
      return original.number < own ? signature_.attributes[original.number].name
                                   : signature_.sizeLists[original.number - own];
    }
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
    if (original.form == TermForm::Attribute && !array.shape.empty())
      return original.operands.empty() ? array.shape[0] : itemOfList(whole, original, frame);
    const auto extra = std::ssize(array.shape) - std::ssize(original.shape);
    if (extra <= 0) return whole;
    Term element{.form = TermForm::Subscript, .kind = array.kind, .operands = {whole}, .span = frame.call};
    element.operands.insert(element.operands.end(), frame.batch.end() - extra, frame.batch.end());
    element.shape.assign(array.shape.begin() + extra, array.shape.end());
    return add(std::move(element));
  }

  TermId itemOfList(TermId list, const Term& read, const Frame& frame) {
    const TermId position = frame.of(read.operands[0]);
    const TermId length = graph_.terms[list].shape[0];
    const TermId item = elementAt(graph_.terms, list, position, [&](Term term) { return add(std::move(term)); });
    if (graph_.terms[position].form == TermForm::Index && graph_.terms[position].operands[0] == length) return item;
    const auto test = [&](Operator op, TermId a, TermId b) {
      return add({.form = TermForm::Apply, .kind = Kind::Bool, .op = op, .operands = {a, b}});
    };
    const TermId natural = test(Operator::Ge, position, add({.form = TermForm::Constant, .kind = Kind::Int64}));
    const TermId inRange = test(Operator::LogicalAnd, natural, test(Operator::Lt, position, length));
    graph_.messages.push_back(indexOutOfRangeText(0, read.name.empty() ? "a list" : read.name));
    const TermId exists = add({.form = TermForm::Require,
                               .kind = Kind::Bool,
                               .number = static_cast<uint32_t>(graph_.messages.size() - 1),
                               .operands = {inRange, position, length},
                               .span = placeOf(read.span, frame)});
    return add({.form = TermForm::Provided, .kind = graph_.terms[item].kind, .operands = {item, exists}});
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

  void mark(const Frame& callee, TermIds& results) {
    const Graph& source = *callee.source;
    Term call{.form = TermForm::Call, .kind = Kind::Float32, .span = callee.call};
    call.number = static_cast<uint32_t>(graph_.calls.size());
    graph_.calls.push_back({&source});
    for (uint32_t i = 0; i < source.inputs.size(); ++i) {
      const Graph::Tensor& input = source.inputs[i];
      call.operands.push_back(
          argument({.form = TermForm::Input, .kind = input.kind, .number = i, .shape = input.shape}, callee));
    }
    for (const TermIds* more : {&callee.attributes, &callee.sizes}) {
      for (const TermId id : *more)
        call.operands.push_back(id ? id : add({.form = TermForm::Constant, .kind = Kind::Int64}));
    }
    for (const Graph::Tensor& output : source.outputs) {
      if (is(output.kind, kDifferentiable))
        std::ranges::copy(callee.of(output.shape), std::back_inserter(call.operands));
    }
    const TermId id = add(std::move(call));
    for (uint32_t i = 0; i < results.size(); ++i) {
      if (!is(source.outputs[i].kind, kDifferentiable)) continue;
      results[i] = add({.form = TermForm::Result,
                        .kind = source.outputs[i].kind,
                        .number = i,
                        .operands = {id, results[i]},
                        .shape = callee.of(source.outputs[i].shape),
                        .span = callee.call});
    }
  }

  void leave() {
    const Frame& callee = frames_.back();
    Inlined inlined{callee.of(callee.source->results), callee.batch, requirementsOf(callee)};
    // The callee's names for its outputs would hide the caller's.
    for (TermId result : inlined.results) {
      if (result.index >= callee.firstTerm) graph_.terms[result].name = {};
    }
    if (marksCalls_ && check::hasOwnGradient(*callee.source)) mark(callee, inlined.results);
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
    const bool isLength = &frame != &frames_.front() && original.operands.empty() &&
                          frame.attributes[original.number] &&
                          !graph_.terms[frame.attributes[original.number]].shape.empty();
    if (isLength) return "len(" + name + ")";
    if (!original.operands.empty()) return name + "[{}]";
    if (&frame != &frames_.front()) return name;
    const AttrType type = typeOf(original.number);
    if (type.list) return "len(" + name + ")";
    return is(type.kind, kString) ? "" : name;
  }

  // From its length, or one of its items.
  TermId wholeList(Term item) {
    const TermId length = add({.form = TermForm::Attribute, .kind = Kind::Int64, .number = item.number});
    const TermId index = add({.form = TermForm::Index, .kind = Kind::Int64, .operands = {length}});
    const Kind declared = typeOf(item.number).kind;
    const Kind kind = item.kind = is(declared, kFloat)     ? Kind::Float64
                                  : is(declared, kBoolean) ? declared
                                                           : Kind::Int64;
    item.operands = {index};
    return add({.form = TermForm::Build, .kind = kind, .operands = {add(std::move(item)), index}, .shape = {length}});
  }

  // Adds a Require. Its message ends with the values of the names that `shown` mentions, as in "(D = 3)".
  TermId require(TermIds operands, std::string text, TermId shown, Span span, const Frame& frame) {
    std::string names;
    for (const auto [id, byHost] : namesIn(*frame.source, shown)) {
      const Term& original = frame.source->terms[id];
      const bool isAttribute = original.form == TermForm::Attribute;
      const bool whole = byHost && isAttribute && typeOf(original.number).list;
      const std::string spelled = whole ? std::string(nameOf(original, frame)) : spellingOf(original, frame);
      if (spelled.empty()) continue;
      names += fmt::format("{}{} = {{}}", names.empty() ? "" : ", ", spelled);
      if (isAttribute && !whole && !original.operands.empty()) operands.push_back(frame.of(original.operands[0]));
      operands.push_back(whole ? wholeList(graph_.terms[frame.of(id)]) : frame.of(id));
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
    copy.lists = frame.of(tensor.lists);
    copy.kept = frame.of(tensor.kept);
    for (size_t d = 0; d < rank; ++d) {
      const TermId size = copy.shape.at(d);
      const Dimension& dimension = declared.shape->dimensions[d];
      if (!size || graph_.terms[size].form == TermForm::Size || dimension.run || dimension.each) continue;
      const TermId zero = add({.form = TermForm::Constant, .kind = Kind::Int64});
      const TermId valid =
          add({.form = TermForm::Apply, .kind = Kind::Bool, .op = Operator::Ge, .operands = {size, zero}});
      std::string text =
          fmt::format("the size {} of {} is {{}}, which is negative", escapeBraces(dimension.text), declared.name);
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

  Graph& graph_;
  const Signature& signature_;
  bool marksCalls_;
  std::deque<Frame> frames_;  // the op, then the calls in progress
};

}  // namespace

Graph inlineCalls(const Graph& graph, const Signature& signature, bool marksCalls) {
  Graph inlined;
  Inliner(inlined, signature, marksCalls).run(graph);
  return inlined;
}

TermIds inlineOwnGradient(Graph& graph, const Signature& signature, TermId marked, const TermIds& gradients) {
  const Term term = graph.terms[marked];
  const Graph& callee = *graph.calls[term.number].callee;
  const Signature& forward = check::signatureOf(callee);
  const check::OwnGradient other = check::ownGradientOf(callee);
  if (other.graph == nullptr) {
    throw autodiff::LoopLimit{
        term.span,
        fmt::format("this call cannot be differentiated, since the gradient of `{}` {}", forward.name, other.whyNot),
        "write the gradient as an op, and name it: `@grad(Other)`"};
  }
  const auto attributes = term.operands.begin() + std::ssize(forward.inputs);
  const auto sizes = attributes + std::ssize(forward.attributes);
  Graph::Call call{other.graph, {attributes, sizes}};
  for (const std::string& name : other.signature->sizeNames)
    call.sizes.push_back(sizes[std::ranges::find(forward.sizeNames, name) - forward.sizeNames.begin()]);
  TermIds inputs(term.operands.begin(), attributes);
  inputs.insert(inputs.end(), gradients.begin(), gradients.end());
  return Inliner(graph, signature, false).addCall(call, std::move(inputs), term.span);
}

void unmarkCalls(Graph& graph) {
  for (TermId id{0}; id.index < graph.terms.size(); ++id.index) {
    Term& term = graph.terms[id];
    if (term.form == TermForm::Call) term = {.form = TermForm::Constant, .kind = Kind::Bool};
    if (term.form != TermForm::Result) continue;
    term.form = TermForm::Build;
    term.number = 0;
    term.operands.erase(term.operands.begin());
  }
  graph.calls.clear();
}

}  // namespace opc::lower
