#include <fmt/format.h>

#include "driver/commands.h"
#include "driver/torch_schemas.h"
#include "interop/interop.h"
#include "interop/torch/read.h"
#include "support/files.h"

namespace opc::driver {
namespace {

using interop::Framework;

Framework chooseFramework(const ConvertOptions& options) {
  const bool namesSchemas =
      kindOfInput(options.output) == InputKind::Schemas || kindOfInput(options.file) == InputKind::Schemas;
  const bool isTorch = options.binding ? options.binding == Binding::Torch : namesSchemas;
  const InputKind written = isTorch ? InputKind::Schemas : InputKind::OpList;
  const std::string_view format = isTorch ? "PyTorch's schemas" : "OpList text";
  if (kindOfInput(options.output).value_or(written) != written)
    throw EnvironmentError(
        fmt::format("export writes {}, and {} names a source file", format, options.output.string()));
  if (kindOfInput(options.file) == (isTorch ? InputKind::OpList : InputKind::Schemas))
    throw EnvironmentError(
        fmt::format("{} is the other framework's: import it, and export that", options.file.string()));
  return isTorch ? Framework::Torch : Framework::TensorFlow;
}

}  // namespace

void exportCommand(Session& session, const ConvertOptions& options) {
  const Framework framework = chooseFramework(options);
  std::vector<Input> inputs = findInputs({&options.file, 1}, session.options.excluded);
  // An earlier export may lie in the folder.
  std::erase_if(inputs, [&](const Input& input) {
    std::error_code missing;
    return !input.named && std::filesystem::equivalent(input.path, options.output, missing);
  });
  const Declarations found = readDeclarations(session, inputs, interop::Purpose::Convert, framework);
  if (session.failed()) return;
  if (!options.binding && framework == Framework::TensorFlow && found.ops.empty()) {
    Session other(session.options);
    if (!readDeclarations(other, inputs, interop::Purpose::Check, Framework::Torch).schemas.empty())
      throw EnvironmentError(fmt::format("the ops of {} are PyTorch's: add --for torch", options.file.string()));
  }
  const std::string text = framework == Framework::Torch
                               ? interop::torch::writeSchemaFile(exportSchemas(session, found), session.diagnostics)
                               : interop::writeOpList(found.signatures(), session.diagnostics);
  if (!session.failed()) session.deliver(text, options.output);
}

}  // namespace opc::driver
