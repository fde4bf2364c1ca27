#include <fmt/format.h>

#include <algorithm>

#include "check/gradients.h"
#include "check/own_gradients.h"
#include "diagnostics/codes/gradient.h"
#include "graph/domains.h"
#include "signature/gradient.h"

namespace opc::check {
namespace {

constexpr size_t kLastBit = 63;

// Inputs past the last bit share it.
InputSet bitOf(size_t input) { return InputSet{1} << std::min(input, kLastBit); }

// An obstacle without a text is a call whose own gradient serves. It is one only to forward mode.
bool stopsReverseMode(const Obstacle& obstacle) { return !obstacle.what.empty(); }

InputSet variedInputs(const Signature& signature) {
  InputSet inputs = 0;
  for (const uint32_t input : differentiable(signature, signature.inputs)) inputs |= bitOf(input);
  return inputs;
}

// A read of a shared `ref` that shows what earlier batch elements have left, if an output depends on one.
TermId findAccumulatingRead(const Graph& graph, const Signature& signature) {
  if (graph.updates.empty() || !hasBatch(graph, signature)) return {};
  std::set<TermId> seen;
  std::map<TermId, TermId> loops;  // by Step
  for (TermIds pending = graph.results; !pending.empty();) {
    const TermId id = pending.back();
    pending.pop_back();
    if (!id || !seen.insert(id).second) continue;
    const Term& term = graph.terms[id];
    if (term.inPlace && !isBatched(signature.inputs[term.number])) return id;
    if (term.form == TermForm::Final) {
      const Term& loop = graph.terms[term.operands[0]];
      loops[loop.operands[0]] = term.operands[0];
      pending.insert(pending.end(), {loop.operands[1], carriedOf(loop, term.number)});
      continue;
    }
    if (term.form == TermForm::Carried) pending.push_back(nextOf(graph.terms[loops.at(term.operands[0])], term.number));
    std::ranges::copy(term.operands, std::back_inserter(pending));
  }
  return {};
}

class Tracer {
 public:
  explicit Tracer(Instantiation& instance) : instance_(instance), lastOperands_(instance.calls.size()) {}

  void run() {
    sources_.resize(instance_.terms.size());
    // A variable has the sources of the step before, so a body with loops takes several rounds.
    while (std::exchange(spreads_, false)) {
      for (TermId id{0}; id.index < sources_.size(); ++id.index) sources_[id.index] |= trace(instance_.terms[id]);
    }
    for (const TermId result : instance_.results) instance_.sources.push_back(of(result));
  }

 private:
  InputSet of(TermId id) const { return id ? sources_[id.index] : 0; }

  const Instantiation& calleeOf(const Term& call) const {
    return static_cast<const Instantiation&>(*instance_.calls[call.number].callee);
  }

  // From inputs of the callee to those of this instance.
  InputSet through(const Term& call, InputSet inputs) const {
    InputSet sources = (inputs & bitOf(kLastBit)) != 0 ? lastOperands_[call.number] : 0;
    for (size_t i = 0; i < std::min(call.operands.size(), kLastBit); ++i) {
      if ((inputs & bitOf(i)) != 0) sources |= of(call.operands[i]);
    }
    return sources;
  }

  // One for each input is enough, and keeps a chain of calls linear.
  void obstruct(Obstacle obstacle) {
    InputSet& known = stopsReverseMode(obstacle) ? obstructed_ : obstructedForward_;
    if ((obstacle.inputs & ~known) == 0) return;
    known |= obstacle.inputs;
    instance_.obstacles.push_back(std::move(obstacle));
  }

  void traceOwnGradient(const Term& call) {
    const Signature& signature = signatureOf(calleeOf(call));
    const std::string whyNot = ownGradientOf(calleeOf(call)).whyNot;
    const std::string what =
        fmt::format("a call of `{}`, whose gradient `{}` {},", signature.name, signature.gradient.value_or(""), whyNot);
    obstruct({through(call, ~InputSet{0}), call.span, whyNot.empty() ? "" : what});
    for (const TermId attribute : instance_.calls[call.number].attributes) {
      obstruct({of(attribute), call.span,
                fmt::format("an attribute of `{}`, which has a gradient of its own,", signature.name)});
    }
  }

  void traceCall(const Term& call) {
    for (size_t i = kLastBit; i < call.operands.size(); ++i) lastOperands_[call.number] |= of(call.operands[i]);
    const Instantiation& callee = calleeOf(call);
    if (hasOwnGradient(callee)) return traceOwnGradient(call);
    for (const Obstacle& obstacle : callee.obstacles) {
      obstruct({through(call, obstacle.inputs), obstacle.span, obstacle.what, call.span});
    }
  }

  InputSet trace(const Term& term) {
    if (term.form == TermForm::Input) return is(term.kind, kFloat) ? bitOf(term.number) : 0;
    if (term.form == TermForm::Call) {
      traceCall(term);
      return 0;
    }
    if (term.form == TermForm::Result) {
      const Term& call = instance_.terms[term.operands[0]];
      if (hasOwnGradient(calleeOf(call))) return is(term.kind, kFloat) ? through(call, ~InputSet{0}) : 0;
      return through(call, calleeOf(call).sources[term.number]);
    }
    if (term.form == TermForm::Final) return of(carriedOf(instance_.terms[term.operands[0]], term.number));
    for (uint32_t i = 0; term.form == TermForm::Loop && i < variableCount(term); ++i) {
      InputSet& carried = sources_[carriedOf(term, i).index];
      spreads_ = spreads_ || (of(nextOf(term, i)) & ~carried) != 0;
      carried |= of(nextOf(term, i));
    }
    InputSet sources = 0;
    for (size_t i = 0; i < term.operands.size(); ++i) {
      if (term.form != TermForm::Apply || passesGradient(term.op, i)) sources |= of(term.operands[i]);
    }
    if (term.form == TermForm::Bitcast) {
      obstruct({sources, term.span, "`bitcast`"});
      return 0;
    }
    if (is(term.kind, kComplex)) obstruct({sources, term.span, "a complex value"});
    return is(term.kind, kFloat) ? sources : 0;
  }

  Instantiation& instance_;
  std::vector<InputSet> sources_;       // by term
  std::vector<InputSet> lastOperands_;  // by call: the sources of the operands that share the last bit
  InputSet obstructed_ = 0;
  InputSet obstructedForward_ = 0;
  bool spreads_ = true;
};

}  // namespace

bool hasGradient(const Graph& instance, const Signature& signature) {
  const auto areFloats = [&](const std::vector<Argument>& arguments, const std::vector<Graph::Tensor>& tensors) {
    return std::ranges::all_of(differentiable(signature, arguments),
                               [&](uint32_t i) { return is(tensors[i].kind, kDifferentiable); });
  };
  return areFloats(signature.inputs, instance.inputs) && areFloats(signature.outputs, instance.outputs);
}

bool needsOwnGradient(const Graph& instance) {
  const InputSet wanted = variedInputs(signatureOf(instance));
  return std::ranges::any_of(static_cast<const Instantiation&>(instance).obstacles,
                             [&](const Obstacle& each) { return (each.inputs & wanted) != 0; });
}

void checkDifferentiable(ExprChecker& checker, const Signature& signature) {
  Instantiation& instance = checker.graph.instance;
  if (!signature.hasBody || checker.findings.errors() > 0) return;
  Tracer(instance).run();
  if (signature.gradient != "" || !hasGradient(instance, signature)) return;
  if (const TermId read = findAccumulatingRead(instance, signature)) {
    const Argument& ref = signature.inputs[instance.terms[read].number];
    checker.findings
        .report(ref.span, code::kNotDifferentiable,
                fmt::format("an output depends on what earlier batch elements have left in `{}`", ref.name))
        .note("a gradient has only the value that a `ref` had at the call");
  }
  const InputSet wanted = variedInputs(signature);
  for (const Obstacle& obstacle : instance.obstacles) {
    if ((obstacle.inputs & wanted) == 0 || !stopsReverseMode(obstacle)) continue;
    Diagnostic& fault =
        checker.findings.report(obstacle.call.file ? obstacle.call : obstacle.span, code::kNotDifferentiable,
                                fmt::format("{} cannot be differentiated", obstacle.what));
    if (obstacle.call.file) fault.related(obstacle.span, "it is here");
    fault.note(fmt::format("it depends on a float input of `{}`, which has `@grad`", signature.name))
        .help("write the gradient as an op, and name it: `@grad(Other)`");
  }
}

}  // namespace opc::check
