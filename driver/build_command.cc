#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "driver/commands.h"
#include "driver/product.h"
#include "driver/python.h"
#include "driver/toolchain.h"
#include "support/files.h"

namespace opc::driver {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> compile(const Toolchain& toolchain, const Product& product, const GenerateOptions& options,
                              const fs::path& work) {
  std::vector<Command> commands;
  std::vector<fs::path> objects;
  for (const codegen::Unit& unit : product.library.units) {
    Command flags = product.compileFlags;
    if (unit.role == codegen::Unit::Role::Dispatch) {
      const Command kernels = handWrittenFlags(product.library, options.folder, options.kernels);
      flags.insert(flags.end(), kernels.begin(), kernels.end());
    }
    objects.push_back(work / fmt::format("{}.o", objects.size()));
    commands.push_back(toolchain.compile(options.folder, unit.path, objects.back(), flags));
  }
  runTools(commands);
  return objects;
}

fs::path link(const Toolchain& toolchain, const Product& product, std::span<const fs::path> objects,
              const fs::path& work) {
  const fs::path exports = work / "exports";
  writeFile(exports, fmt::format("{{ global: {}; local: *; }};\n", fmt::join(product.exports, "; ")));
  Command flags = {"-shared", "-Xlinker", "--version-script=" + exports.string()};
  flags.insert(flags.end(), product.linkFlags.begin(), product.linkFlags.end());
  fs::path binary = work / product.binary.filename();
  try {
    runTools(std::vector<Command>{toolchain.link(objects, binary, flags)});
  } catch (const EnvironmentError& error) {
    const codegen::Library& library = product.library;
    if (std::string_view(error.what()).find(library.name + "_kernels::") == std::string_view::npos) throw;
    throw EnvironmentError(fmt::format("{}each kernel that {} declares must be defined, for every declared type",
                                       error.what(), library.stubHeader));
  }
  return binary;
}

// The hand-written kernels, and the headers that they include.
std::vector<fs::path> usersFiles(const Product& product, std::span<const fs::path> objects, const fs::path& folder) {
  std::set<fs::path> generated;
  for (const codegen::SourceText& file : product.library.files)
    generated.insert(fs::weakly_canonical(folder / file.path));
  std::vector<fs::path> files;
  for (size_t i = 0; i < objects.size(); ++i) {
    if (product.library.units[i].role == codegen::Unit::Role::Dispatch) files = filesRead(objects[i]);
  }
  std::erase_if(files, [&](const fs::path& file) { return generated.contains(fs::weakly_canonical(file)); });
  return files;
}

}  // namespace

void buildCommand(Session& session, const GenerateOptions& options) {
  auto product = writeSources(session, options);
  if (!product) return;
  if (!options.kernels.empty() && !product->library.skeleton) {
    throw EnvironmentError(fmt::format("--kernels is for ops without a body, and {} has none", options.file.string()));
  }
  if (!product->probe.empty()) addPythonFlags(*product, options.python);
  const Toolchain toolchain(session.target());
  const std::string temporary = environmentVariable("TMPDIR");
  const TemporaryFolder work(temporary.empty() ? "/tmp" : temporary);
  const std::vector<fs::path> objects = compile(toolchain, *product, options, work.path());
  const fs::path binary = link(toolchain, *product, objects, work.path());
  writeFile(options.folder / product->binary, readFile(binary));
  std::error_code ignored;  // a library loads without being executable
  fs::permissions(options.folder / product->binary, fs::status(binary).permissions(), ignored);
  writeDepfile(session, options, product->binary, usersFiles(*product, objects, options.folder));
}

}  // namespace opc::driver
