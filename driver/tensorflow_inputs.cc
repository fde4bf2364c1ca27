#include "driver/tensorflow_inputs.h"

#include <algorithm>
#include <iterator>

#include "check/checker.h"
#include "diagnostics/load.h"
#include "driver/definitions.h"
#include "driver/storage_check.h"
#include "interop/interop.h"
#include "support/files.h"
#include "support/mapped.h"

namespace opc::driver {
namespace {

// A folder may hold graphs and other protobuf text, which is told by its start.
bool isWanted(const Input& opList) {
  constexpr size_t kStartBytes = size_t{64} << 10;
  return opList.named || interop::looksLikeOpList(readFile(opList.path, kStartBytes));
}

std::vector<Signature> readTensorFlowOps(Session& session, std::span<const Input> inputs, interop::Purpose purpose) {
  std::vector<Signature> ops;
  std::vector<std::filesystem::path> cppFiles;
  for (const Input& input : inputs) {
    if (input.kind == InputKind::Cpp) cppFiles.push_back(input.path);
    if (input.kind != InputKind::OpList || !isWanted(input)) continue;
    if (const FileId file = loadFile(input.path, session.sources, session.diagnostics)) {
      std::ranges::move(interop::readOpList(session.sources, file, session.diagnostics), std::back_inserter(ops));
    }
  }
  if (cppFiles.empty()) return ops;
  const interop::CppOptions options{purpose, session.options.includeFolders, session.options.macros, ops};
  std::ranges::move(interop::readCppSources(cppFiles, options, session.sources, session.diagnostics),
                    std::back_inserter(ops));
  return ops;
}

}  // namespace

std::vector<interop::DeclaredOp> readOps(Session& session, std::span<const Input> inputs, interop::Purpose purpose) {
  DefinitionFinder* finder = purpose == interop::Purpose::Compare ? &session.definitions() : nullptr;
  std::vector<interop::DeclaredOp> ops;
  for (const Input& input : inputs) {
    if (input.kind != InputKind::Op) continue;
    const size_t errors = session.diagnostics.errorCount();
    const auto [file, package] = session.checkFile(input.path);
    if (package == nullptr) continue;
    if (purpose == interop::Purpose::Check && session.diagnostics.errorCount() == errors)
      checkStorage(session, file, *package);
    const bool sound = finder != nullptr && session.diagnostics.errorCount() == 0;
    const auto definitions = sound ? finder->of(*package) : nullptr;
    for (const check::Op& op : package->ops) {
      interop::checkTensorFlowParts(op.signature, session.diagnostics);
      ops.push_back({op.signature, package->name, definitions});
    }
  }
  for (Signature& signature : readTensorFlowOps(session, inputs, purpose)) ops.push_back({std::move(signature)});
  return ops;
}

void convertOps(Session& session, std::span<const Input> inputs, const std::filesystem::path& output,
                const std::function<std::string(std::span<const Signature>)>& write) {
  const auto signatures =
      mapped<Signature>(readOps(session, inputs, interop::Purpose::Convert), &interop::DeclaredOp::signature);
  if (session.failed()) return;
  const std::string text = write(signatures);
  if (!session.failed()) session.deliver(text, output);
}

}  // namespace opc::driver
