#include "testing/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "signature/members.h"
#include "support/shell.h"
#include "testing/compare.h"

namespace opc::testing {
namespace {

using tensors::NativeTensor;

// Of one tensor.
constexpr int64_t kMostShown = 600;
constexpr size_t kMostCharacters = 2500;

// Of the part of the tensor that has the dimensions from `d` on, and starts at `offset`.
std::string literalOf(const NativeTensor& tensor, size_t d, int64_t offset) {
  if (d == tensor.shape.size())
    return reference::describe(reference::decode(tensor.kind, tensors::bitsAt(tensor, offset)), tensor.kind);
  std::vector<std::string> rows(tensor.shape[d]);
  for (int64_t i = 0; i < tensor.shape[d]; ++i) rows[i] = literalOf(tensor, d + 1, offset + i * tensor.strides[d]);
  return fmt::format("[{}]", fmt::join(rows, ","));
}

// `[]` cannot say what comes after a size of zero.
bool hasLiteral(const NativeTensor& tensor) {
  const auto zero = std::find(tensor.shape.begin(), tensor.shape.end(), 0);
  Sizes sizes = tensor.shape;
  std::erase(sizes, 0);
  return tensor.shape.end() - zero <= 1 && reference::elementCount(sizes) <= kMostShown;
}

std::string describeView(const std::string& name, const NativeTensor& tensor, bool strided) {
  std::string text = fmt::format("{} has shape [{}]", name, fmt::join(tensor.shape, ", "));
  return strided ? text + fmt::format(" and strides [{}]", fmt::join(tensor.strides, ", ")) : text;
}

}  // namespace

std::string describeInstantiation(const Subject& subject) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < subject.kernel.types.size(); ++i) {
    const Kind kind = subject.kernel.types[i];
    if (kind != Kind::Invalid)
      parts.push_back(fmt::format("{} = {}", subject.signature.attributes[i].name, name(kind)));
  }
  for (size_t i = 0; i < subject.inputCount(); ++i) {
    const Argument& input = subject.declared(i);
    if (input.optional) parts.push_back(input.name + (subject.buffer(i).present ? " != nil" : " == nil"));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

void showCall(Diagnostic& diagnostic, const Subject& subject, const Trial& trial, const Conditions& conditions,
              const std::string& isa) {
  const toolchain::NativeCall call = callOf(subject, trial);
  const bool strided = trial.layout != 0;
  std::vector<std::string> values;
  std::vector<std::string> views;
  bool complete = true;
  for (size_t i = 0; i < call.attributes.size(); ++i) {
    const Attribute& attribute = subject.signature.attributes[i];
    if (const auto& value = call.attributes[i])
      values.push_back(quotedForShell(attribute.name + "=" + describe(*value, attribute.type)));
  }
  for (size_t i = 0; i < call.inputs.size() + call.outputs.size(); ++i) {
    const bool input = i < call.inputs.size();
    const Argument& declared = *argumentsOf(subject.asDeclared())[i];
    const bool isList = !declared.lengthAttr.empty();
    std::vector<std::string> literals;
    const toolchain::NativeArgument& tensors = input ? call.inputs[i] : call.outputs[i - call.inputs.size()];
    for (size_t item = 0; const NativeTensor& tensor : tensors) {
      const std::string name = isList ? fmt::format("{}[{}]", declared.name, item++) : declared.name;
      const std::string literal = input && hasLiteral(tensor) ? literalOf(tensor, 0, tensor.offset) : "";
      const bool shown = !literal.empty() && literal.size() <= kMostCharacters;
      if (shown) literals.push_back(literal);
      if (strided || (input && !shown)) views.push_back(describeView(name, tensor, strided));
      complete = complete && shown == input;
    }
    if (!input || literals.size() < tensors.size() || (!isList && tensors.empty())) continue;
    values.push_back(
        quotedForShell(declared.name + "=" + (isList ? fmt::format("[{}]", fmt::join(literals, ",")) : literals[0])));
  }
  if (!views.empty()) diagnostic.note(fmt::format("{}", fmt::join(views, "; ")));
  if (strided || !complete) {
    if (!values.empty()) diagnostic.note(fmt::format("with {}", fmt::join(values, " ")));
    return;
  }
  const bool cuda = isa == kCuda;
  diagnostic.help(
      fmt::format("to see it, run: {}opc run {} {}{}{} {}", isa.empty() || cuda ? "" : "OPC_ISA=" + isa + " ",
                  quotedForShell(conditions.file), subject.signature.name,
                  conditions.target == &hostTarget() ? "" : fmt::format(" --target {}", conditions.target->name),
                  cuda ? " --device cuda" : "", fmt::join(values, " ")));
}

}  // namespace opc::testing
