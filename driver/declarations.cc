#include "driver/declarations.h"

#include <algorithm>
#include <iterator>

#include "check/checker.h"
#include "diagnostics/load.h"
#include "driver/definitions.h"
#include "driver/storage_check.h"
#include "interop/cpp/sources.h"
#include "interop/interop.h"
#include "interop/torch/read.h"
#include "interop/torch/sources.h"
#include "support/files.h"
#include "support/mapped.h"

namespace opc::driver {
namespace {

using interop::Framework;
using interop::Purpose;

// A folder may hold graphs and other protobuf text, which is told by its start.
bool isWanted(const Input& opList) {
  constexpr size_t kStartBytes = size_t{64} << 10;
  return opList.named || interop::looksLikeOpList(readFile(opList.path, kStartBytes));
}

void readOpFiles(Session& session, std::span<const Input> inputs, Purpose purpose, Declarations& found) {
  DefinitionFinder* finder = purpose == Purpose::Compare ? &session.definitions() : nullptr;
  for (const Input& input : inputs) {
    if (input.kind != InputKind::Op) continue;
    const size_t errors = session.diagnostics.errorCount();
    const auto [file, package] = session.checkFile(input.path);
    if (package == nullptr) continue;
    found.packages.push_back({file, package});
    if (purpose == Purpose::Check && session.diagnostics.errorCount() == errors) checkStorage(session, file, *package);
    const bool sound = finder != nullptr && session.diagnostics.errorCount() == 0;
    const auto definitions = sound ? finder->of(*package) : nullptr;
    for (const check::Op& op : package->ops) {
      interop::checkFrameworkParts(op.signature, session.diagnostics);
      found.ops.push_back({op.signature, package->name, definitions});
    }
  }
}

// Reads each file of the kind, and then the C++ sources, whose kernels may serve the ops of those files.
template <class Op>
std::vector<Op> readRegistrations(Session& session, std::span<const Input> inputs, InputKind kind, auto readList,
                                  auto readCpp) {
  std::vector<Op> ops;
  for (const Input& input : inputs) {
    if (input.kind != kind || (kind == InputKind::OpList && !isWanted(input))) continue;
    if (const FileId file = loadFile(input.path, session.sources, session.diagnostics))
      std::ranges::move(readList(session.sources, file, session.diagnostics), std::back_inserter(ops));
  }
  std::ranges::move(readCpp(ops), std::back_inserter(ops));
  return ops;
}

std::vector<std::filesystem::path> pathsOf(std::span<const Input> inputs, InputKind kind) {
  std::vector<std::filesystem::path> paths;
  for (const Input& input : inputs) {
    if (input.kind == kind) paths.push_back(input.path);
  }
  return paths;
}

}  // namespace

std::vector<Signature> Declarations::signatures() const {
  return mapped<Signature>(ops, &interop::DeclaredOp::signature);
}

Declarations readDeclarations(Session& session, std::span<const Input> inputs, Purpose purpose,
                              std::optional<Framework> only) {
  namespace torch = interop::torch;
  Declarations found;
  readOpFiles(session, inputs, purpose, found);
  std::optional<interop::CppReader> reader;
  if (const auto paths = pathsOf(inputs, InputKind::Cpp); !paths.empty()) {
    const interop::CppOptions options{purpose, session.options.includeFolders, session.options.macros};
    reader.emplace(paths, options, session.sources, session.diagnostics);
  }
  if (only != Framework::Torch) {
    const auto readCpp = [&](std::span<const Signature> listed) {
      return reader ? interop::readCppSources(*reader, listed) : std::vector<Signature>();
    };
    for (Signature& op : readRegistrations<Signature>(session, inputs, InputKind::OpList, interop::readOpList, readCpp))
      found.ops.push_back({std::move(op)});
  }
  if (only != Framework::TensorFlow) {
    const auto readCpp = [&](std::span<const torch::Schema> listed) {
      for (const torch::Schema& schema : listed) {
        if (purpose == Purpose::Check) torch::checkSchema(schema, session.diagnostics);
      }
      return reader ? torch::readCppSources(*reader, listed, pathsOf(inputs, InputKind::Searched))
                    : std::vector<torch::Schema>();
    };
    found.schemas =
        readRegistrations<torch::Schema>(session, inputs, InputKind::Schemas, torch::readSchemaFile, readCpp);
  }
  return found;
}

}  // namespace opc::driver
