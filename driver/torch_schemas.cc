#include "driver/torch_schemas.h"

#include "bindings/python/package.h"
#include "check/checker.h"
#include "interop/torch/import.h"
#include "interop/torch/read.h"
#include "lower/lower.h"
#include "lower/unwanted.h"

namespace opc::driver {
namespace {

namespace torch = interop::torch;

std::vector<std::string> registeredFor(const ir::Module& module, Diagnostics& diagnostics) {
  return bindings::python::torchSchemas(bindings::Interface(module, hostTarget(), {Device::Cpu}), diagnostics);
}

}  // namespace

std::vector<torch::Schema> exportSchemas(Session& session, const Declarations& declarations) {
  std::vector<torch::Schema> schemas;
  for (const auto& [file, package] : declarations.packages) {
    ir::Module module = lower::lowerPackage(*package, file, session.sources, session.diagnostics);
    lower::offerUnwanted(module);
    const std::vector<std::string> texts = registeredFor(module, session.diagnostics);
    for (size_t i = 0; i < texts.size(); ++i) {
      const Signature& signature = module.ops[i].signature;
      std::optional<torch::Schema> schema = torch::keptSchema(signature, session.diagnostics);
      if (schema) torch::checkStillFits(signature, *schema, session.diagnostics);
      if (!schema) schema = torch::readSchema(texts[i], signature.span, session.diagnostics);
      if (!schema) continue;
      if (schema->name.space.empty()) schema->name.space = torch::leadingName(texts[i])->space;
      schemas.push_back(std::move(*schema));
    }
  }
  schemas.insert(schemas.end(), declarations.schemas.begin(), declarations.schemas.end());
  return schemas;
}

std::vector<Signature> importSchemas(std::span<const torch::Schema> schemas, const std::string& package) {
  std::unordered_set<std::string> taken;
  ir::Module module{package};
  for (const torch::Schema& schema : schemas) module.ops.push_back({torch::importSchema(schema, taken)});
  Diagnostics ignored;
  const std::vector<std::string> texts = registeredFor(module, ignored);
  std::vector<Signature> ops;
  for (size_t i = 0; i < schemas.size(); ++i) {
    ops.push_back(std::move(module.ops[i].signature));
    if (texts[i] == schemas[i].line()) ops.back().torchSchema.reset();
  }
  return ops;
}

}  // namespace opc::driver
