#include <fmt/format.h>

#include "driver/commands.h"
#include "driver/torch_schemas.h"
#include "interop/interop.h"
#include "interop/names.h"
#include "interop/torch/read.h"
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
  std::vector<Input> inputs = findInputs({&options.file, 1}, session.options.excluded);
  std::erase_if(inputs,
                [](const Input& input) { return input.kind == InputKind::Op || input.kind == InputKind::Searched; });
  if (inputs.empty()) {
    throw EnvironmentError(fmt::format("import reads .pbtxt, .schemas and C++ files, and {} is in the op language",
                                       options.file.string()));
  }
  using interop::Framework;
  const auto read = [&](Framework framework) {
    return readDeclarations(session, inputs, interop::Purpose::Convert, framework);
  };
  std::vector<Signature> ops;
  if (options.binding != Binding::Torch) ops = read(Framework::TensorFlow).signatures();
  std::string package = interop::packageName((options.output.empty() ? options.file : options.output).stem().string());
  if (options.binding ? options.binding == Binding::Torch : ops.empty() && !session.failed()) {
    const std::vector<interop::torch::Schema> schemas = read(Framework::Torch).schemas;
    interop::torch::indexOf(schemas, session.diagnostics);
    if (!schemas.empty() && interop::isPlainName(schemas[0].name.space)) package = schemas[0].name.space;
    ops = importSchemas(schemas, package);
  }
  if (session.failed()) return;
  const std::string text = interop::writeOpFile(ops, package);
  refuseToOverwrite(options.output, text);
  session.deliver(text, options.output);
}

}  // namespace opc::driver
