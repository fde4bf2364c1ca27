// The part of Session that needs the checker.
#include "diagnostics/load.h"
#include "driver/session.h"
#include "support/files.h"

namespace opc::driver {

check::Checker& Session::checker() { throw EnvironmentError("checking `.op` files is not implemented yet"); }

Session::Checked Session::checkFile(const std::filesystem::path& path) {
  const FileId file = loadFile(path, sources, diagnostics);
  if (file) checker();
  return {file, nullptr};
}

}  // namespace opc::driver
