#include "codegen/library.h"

#include <algorithm>
#include <span>

#include "codegen/interface/interface.h"
#include "support/embedded_file.h"

namespace opc::embedded {
std::span<const EmbeddedFile> runtimeHeaders();
std::span<const EmbeddedFile> dlpackHeader();
}  // namespace opc::embedded

namespace opc::codegen {
namespace {

constexpr std::string_view kRunner = "runtime/runner/runner.cc";

void add(Library& library, SourceText file, Unit::Role role = Unit::Role::Generated) {
  if (file.path.ends_with(".cc")) library.units.push_back({file.path, role});
  library.files.push_back(std::move(file));
}

void addRuntime(Library& library) {
  for (const auto files : {embedded::runtimeHeaders(), embedded::dlpackHeader()}) {
    for (const EmbeddedFile& file : files) {
      if (file.path == kRunner || (file.path.starts_with("runtime/stub/") && !library.skeleton)) continue;
      add(library, {std::string(file.path), std::string(file.text)}, Unit::Role::Runtime);
    }
  }
}

}  // namespace

Library generateLibrary(const ir::Module& module, const KernelOptions& options) {
  const Interface interface(module, *options.target);
  KernelSources kernels = generateKernels(module, options);
  Library library{.name = interface.package};
  if (std::ranges::any_of(module.ops, [](const ir::Op& op) { return !op.signature.hasBody; })) {
    StubSources stubs = generateStubs(interface);
    library.stubHeader = stubs.header.path;
    library.skeleton = std::move(stubs.skeleton);
    add(library, std::move(stubs.types));
    add(library, std::move(stubs.header));
    add(library, std::move(stubs.dispatch), Unit::Role::Dispatch);
  }
  for (SourceText& file : kernels.files) add(library, std::move(file));
  addRuntime(library);
  add(library, generateHeader(interface));
  add(library, generateTables(interface, kernels));
  return library;
}

SourceText runnerSource() {
  const auto files = embedded::runtimeHeaders();
  return {std::string(kRunner), std::string(std::ranges::find(files, kRunner, &EmbeddedFile::path)->text)};
}

}  // namespace opc::codegen
