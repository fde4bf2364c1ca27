#include <fmt/format.h>

#include "driver/commands.h"
#include "driver/tensorflow_inputs.h"
#include "interop/interop.h"
#include "support/files.h"

namespace opc::driver {
namespace {

// An imported file is where its owner goes on to write shapes and bodies.
void refuseToOverwrite(const std::filesystem::path& output, std::string_view text) {
  if (std::error_code missing; !std::filesystem::is_regular_file(output, missing)) return;
  const std::string kept = readFile(output, text.size() + 1);
  if (kept.empty() || kept == text) return;
  throw EnvironmentError(fmt::format("{} exists and may hold edits; remove it to import again", output.string()));
}

}  // namespace

void importCommand(Session& session, const ConvertOptions& options) {
  std::vector<Input> inputs = findInputs({&options.file, 1});
  std::erase_if(inputs, [](const Input& input) { return input.kind == InputKind::Op; });
  if (inputs.empty()) {
    throw EnvironmentError(
        fmt::format("import reads .pbtxt and C++ files, and {} is in the op language", options.file.string()));
  }
  convertOps(session, inputs, options.output, [&](std::span<const Signature> ops) {
    std::string text =
        interop::writeOpFile(ops, (options.output.empty() ? options.file : options.output).stem().string());
    refuseToOverwrite(options.output, text);
    return text;
  });
}

}  // namespace opc::driver
