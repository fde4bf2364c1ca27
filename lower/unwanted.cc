#include "lower/unwanted.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "signature/gradient.h"
#include "support/mapped.h"

namespace opc::lower {
namespace {

using ir::Outputs;

void markParts(ir::Kernel& kernel);

// A part that runs at all needs all of its inputs. `serves` has what the later parts need, by the numbers in
// `operands`.
void markPart(ir::Kernel& part, const Signature& signature, std::span<const uint32_t> operands,
              std::map<uint32_t, Outputs>& serves) {
  const size_t inputs = signature.inputs.size();
  const bool hasEffects = signature.outputs.empty() || std::ranges::any_of(signature.inputs, &Argument::ref);
  Outputs all = hasEffects ? ir::kAlways : 0;
  for (uint32_t i = inputs; i < operands.size(); ++i) {
    part.buffers[{i}].serves = hasEffects || !serves.contains(operands[i]) ? ir::kAlways : serves[operands[i]];
    all |= part.buffers[{i}].serves;
  }
  for (const uint32_t input : operands.first(inputs)) serves[input] |= all;
  markParts(part);
}

void markParts(ir::Kernel& kernel) {
  std::map<uint32_t, Outputs> serves;
  for (uint32_t i = 0; i < kernel.buffers.size() && kernel.buffers[{i}].isArgument(); ++i)
    serves[i] = kernel.buffers[{i}].serves;
  for (ir::Phase& phase : std::views::reverse(kernel.phases)) {
    auto operands = mapped<uint32_t>(phase.operands, &ir::BufferId::index);
    if (operands.empty()) {  // it takes the op's own arguments, in the calls that broadcast nothing
      operands.resize(phase.signature.inputs.size() + phase.signature.outputs.size());
      std::iota(operands.begin(), operands.end(), 0);
    }
    markPart(phase.kernel, phase.signature, operands, serves);
  }
  for (ir::Round& round : std::views::reverse(kernel.rounds)) {
    const auto operands = mapped<uint32_t>(round.operands, &ir::RoundOperand::tensor);
    if (round.flat) markPart(*round.flat, round.signature, operands, serves);
    markPart(round.kernel, round.signature, operands, serves);
  }
}

std::string unusedName(const Signature& signature) {
  std::string name = "unwanted";
  const auto names = [&](const auto& parts) {
    return std::ranges::any_of(parts, [&](const auto& part) { return part.name == name; });
  };
  while (names(signature.attributes) || names(signature.inputs) || names(signature.outputs)) name += '_';
  return name;
}

}  // namespace

bool hasChoiceOfOutputs(const Signature& signature) {
  return endsInReverse(signature.derivation) && signature.outputs.size() > 1;
}

void markServedOutputs(ir::Kernel& kernel, const Signature& signature) {
  if (!hasChoiceOfOutputs(signature)) return;
  for (size_t i = 0; i < std::min(signature.outputs.size(), kChoosableOutputs); ++i)
    kernel.buffers[{static_cast<uint32_t>(signature.inputs.size() + i)}].serves = Outputs{1} << i;
  markParts(kernel);
}

void offerUnwanted(ir::Module& module) {
  for (ir::Op& op : module.ops) {
    if (!hasChoiceOfOutputs(op.signature)) continue;
    op.takesUnwanted = true;
    const std::string name = unusedName(op.signature);
    Attribute& attribute = op.signature.attributes.emplace_back();
    attribute.name = name;
    attribute.span = op.signature.span;
    attribute.doc = "Bit i says that the caller will not read output i, which may then hold anything.";
    attribute.type.kind = Kind::Int64;
    attribute.minimum.emplace().value = int64_t{0};
    attribute.defaultValue = attribute.minimum;
    for (ir::Kernel& kernel : op.kernels) kernel.types.push_back(Kind::Invalid);
  }
}

}  // namespace opc::lower
