#include <fmt/format.h>

#include <algorithm>

#include "check/gradients.h"
#include "diagnostics/codes/gradient.h"
#include "signature/gradient.h"

namespace opc::check {
namespace {

constexpr size_t kLastBit = 63;

// Inputs past the last bit share it.
InputSet bitOf(size_t input) { return InputSet{1} << std::min(input, kLastBit); }

class Tracer {
 public:
  explicit Tracer(Instantiation& instance) : instance_(instance), lastOperands_(instance.calls.size()) {}

  void run() {
    sources_.reserve(instance_.nodes.size());
    for (const Node& node : instance_.nodes) sources_.push_back(trace(node));
    for (const NodeId result : instance_.results) instance_.sources.push_back(of(result));
  }

 private:
  InputSet of(NodeId id) const { return id ? sources_[id.index] : 0; }

  const Instantiation& calleeOf(const Node& call) const {
    return static_cast<const Instantiation&>(*instance_.calls[call.number].callee);
  }

  // From inputs of the callee to those of this instance.
  InputSet through(const Node& call, InputSet inputs) const {
    InputSet sources = (inputs & bitOf(kLastBit)) != 0 ? lastOperands_[call.number] : 0;
    for (size_t i = 0; i < std::min(call.operands.size(), kLastBit); ++i) {
      if ((inputs & bitOf(i)) != 0) sources |= of(call.operands[i]);
    }
    return sources;
  }

  // One for each input is enough, and keeps a chain of calls linear.
  void obstruct(Obstacle obstacle) {
    if ((obstacle.inputs & ~obstructed_) == 0) return;
    obstructed_ |= obstacle.inputs;
    instance_.obstacles.push_back(std::move(obstacle));
  }

  void traceCall(const Node& call) {
    for (size_t i = kLastBit; i < call.operands.size(); ++i) lastOperands_[call.number] |= of(call.operands[i]);
    const Instantiation& callee = calleeOf(call);
    const Signature& signature = callee.owner->signature;
    if (signature.gradient && !signature.gradient->empty()) {
      return obstruct({through(call, ~InputSet{0}), call.span,
                       fmt::format("a call of `{}`, whose gradient is `{}`,", signature.name, *signature.gradient)});
    }
    for (const Obstacle& obstacle : callee.obstacles) {
      obstruct({through(call, obstacle.inputs), obstacle.span, obstacle.what, call.span});
    }
  }

  InputSet trace(const Node& node) {
    if (node.form == Form::Input) return is(node.kind, kFloat) ? bitOf(node.number) : 0;
    if (node.form == Form::Call) {
      traceCall(node);
      return 0;
    }
    if (node.form == Form::Result) {
      const Node& call = instance_.nodes[node.operands[0]];
      return through(call, calleeOf(call).sources[node.number]);
    }
    InputSet sources = 0;
    for (const NodeId operand : node.operands) sources |= of(operand);
    if (node.form == Form::Bitcast) {
      obstruct({sources, node.span, "`bitcast`"});
      return 0;
    }
    if (is(node.kind, kComplex)) obstruct({sources, node.span, "a complex value"});
    return is(node.kind, kFloat) && !(node.form == Form::Apply && rounds(node.op)) ? sources : 0;
  }

  Instantiation& instance_;
  std::vector<InputSet> sources_;       // by node
  std::vector<InputSet> lastOperands_;  // by call: the sources of the operands that share the last bit
  InputSet obstructed_ = 0;
};

}  // namespace

bool hasGradient(const Instance& instance, const Signature& signature) {
  const auto areFloats = [&](const std::vector<Argument>& arguments, const std::vector<Tensor>& tensors) {
    return std::ranges::all_of(differentiable(signature, arguments),
                               [&](uint32_t i) { return is(tensors[i].kind, kFloat); });
  };
  return areFloats(signature.inputs, instance.inputs) && areFloats(signature.outputs, instance.outputs);
}

void checkDifferentiable(ExprChecker& checker, const Signature& signature) {
  Instantiation& instance = checker.graph.instance;
  if (!signature.hasBody || checker.faults.errors() > 0) return;
  Tracer(instance).run();
  if (signature.gradient != "" || !hasGradient(instance, signature)) return;
  for (const Obstacle& obstacle : instance.obstacles) {
    Diagnostic& fault =
        checker.faults.report(obstacle.call.file ? obstacle.call : obstacle.span, code::kNotDifferentiable,
                              fmt::format("{} cannot be differentiated", obstacle.what));
    if (obstacle.call.file) fault.related(obstacle.span, "it is here");
    fault.note(fmt::format("it depends on a float input of `{}`, which has `@grad`", signature.name))
        .help("write the gradient as an op, and name it: `@grad(Other)`");
  }
}

}  // namespace opc::check
