#include "check/derivatives.h"

#include <set>

#include "check/own_gradients.h"
#include "signature/gradient.h"

namespace opc::check {

Graph derivedInstance(const Graph::Forward& forward, const Signature& derived) {
  const Graph& source = *forward.graph;
  Graph instance{.types = source.types, .forward = forward};
  for (const size_t model : modelsOf(*forward.signature, derived.derivation)) {
    const Graph::Tensor& tensor =
        model < source.inputs.size() ? source.inputs[model] : source.outputs[model - source.inputs.size()];
    if (instance.inputs.size() < derived.inputs.size()) {
      instance.inputs.push_back({tensor.kind, tensor.present});
    } else {
      instance.outputs.push_back({tensor.kind});
    }
  }
  return instance;
}

WithDerivatives::WithDerivatives(const Package& declared) : package(declared) {
  std::set<std::string> names;
  for (const Op& op : declared.ops) names.insert(op.signature.name);
  for (const Op& gradient : declared.ops) {
    if (gradient.signature.derivation != Derivation::Gradient || gradient.instances.empty()) continue;
    const auto lacksForwardMode = [](const Graph* each) { return needsOwnGradient(*each->forward.graph); };
    if (std::ranges::any_of(gradient.instances, lacksForwardMode)) continue;
    for (const Derivation derivation : kFurtherDerivations) {
      Op& op = package.ops.emplace_back(deriveSignature(*gradient.instances[0]->forward.signature, derivation));
      nameOpenSizes(op.signature);
      while (!names.insert(op.signature.name).second) op.signature.name += '_';
      for (const Graph* each : gradient.instances)
        op.instances.push_back(&instances_.emplace_back(derivedInstance(each->forward, op.signature)));
    }
  }
}

}  // namespace opc::check
