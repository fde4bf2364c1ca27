// The part of Session that needs the checker.
#include "check/checker.h"
#include "diagnostics/load.h"
#include "driver/definitions.h"
#include "driver/session.h"

namespace opc::driver {

check::Checker& Session::checker() {
  if (!checker_) checker_ = std::make_shared<check::Checker>(sources, options.targets, diagnostics);
  return *checker_;
}

DefinitionFinder& Session::definitions() {
  if (!definitions_) definitions_ = std::make_shared<DefinitionFinder>(checker());
  return *definitions_;
}

Session::Checked Session::checkFile(const std::filesystem::path& path) {
  const FileId file = path == "-" ? loadStandardInput(sources, diagnostics) : loadFile(path, sources, diagnostics);
  return {file, file ? &checker().checkFile(file) : nullptr};
}

}  // namespace opc::driver
