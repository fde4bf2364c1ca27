#include <fmt/format.h>

#include "driver/commands.h"
#include "driver/tensorflow_inputs.h"
#include "interop/interop.h"
#include "support/files.h"

namespace opc::driver {

void exportCommand(Session& session, const ConvertOptions& options) {
  if (kindOfInput(options.output).value_or(InputKind::OpList) != InputKind::OpList) {
    throw EnvironmentError(
        fmt::format("export writes OpList text, and {} names a source file", options.output.string()));
  }
  std::vector<Input> inputs = findInputs({&options.file, 1});
  // An earlier export may lie in the folder.
  std::erase_if(inputs, [&](const Input& input) {
    std::error_code missing;
    return !input.named && std::filesystem::equivalent(input.path, options.output, missing);
  });
  convertOps(session, inputs, options.output,
             [&](std::span<const Signature> ops) { return interop::writeOpList(ops, session.diagnostics); });
}

}  // namespace opc::driver
