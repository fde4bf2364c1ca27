#include "fuzz/conversion.h"

#include <algorithm>
#include <optional>

#include "driver/torch_schemas.h"
#include "fuzz/harness.h"
#include "interop/interop.h"
#include "interop/torch/compat.h"
#include "interop/torch/read.h"
#include "support/files.h"

namespace opc::fuzz {
namespace {

namespace torch = interop::torch;
using driver::InputKind;
using interop::DeclaredOp;
using interop::Purpose;

struct Reading {
  Reading(InputKind kind, std::string_view text, Purpose purpose)
      : session({.targets = {&allTargets()[text.size() % allTargets().size()]}, .includeFolders = {folder()}}) {
    const driver::Input input{put(kind == InputKind::Cpp ? "input.cc" : "input.op", text), kind, true};
    found = driver::readDeclarations(session, {&input, 1}, purpose);
  }

  bool failed() const { return session.diagnostics.errorCount() > 0; }
  void render() const { renderAll(session.sources, session.diagnostics); }
  void requireSound(std::string_view promise) const { requireNoError(session.sources, session.diagnostics, promise); }

  std::string exported() { return interop::writeOpList(found.signatures(), session.diagnostics); }

  std::string exportedSchemas() {
    return torch::writeSchemaFile(driver::exportSchemas(session, found), session.diagnostics);
  }

  driver::Session session;
  driver::Declarations found;
};

// An import moves inferred type attributes to the front.
std::vector<std::string_view> sortedLines(std::string_view text) {
  std::vector<std::string_view> lines;
  for (; !text.empty(); text.remove_prefix(lines.back().size() + 1)) lines.push_back(text.substr(0, text.find('\n')));
  std::ranges::sort(lines);
  return lines;
}

void compare(const Reading& reading) {
  Diagnostics changes;
  interop::compareVersions(reading.found.ops, reading.found.ops, changes);
  requireNoError(reading.session.sources, changes, "ops are compatible with themselves");
  // Each op also poses as a new version of the one before it.
  std::vector<DeclaredOp> newer(reading.found.ops.begin() + 1, reading.found.ops.end());
  for (size_t i = 0; i < newer.size(); ++i) newer[i].signature.name = reading.found.ops[i].signature.name;
  interop::compareVersions(reading.found.ops, newer, changes);
  renderAll(reading.session.sources, changes);
}

void goRound(const std::string& opList) {
  Reading read(InputKind::OpList, opList, Purpose::Convert);
  const std::string again = read.exported();
  read.requireSound("an export can be read");
  require(again == opList, "an export is exported unchanged", opList + "----\n" + again);

  const std::string source = interop::writeOpFile(read.found.signatures(), "input");
  Reading imported(InputKind::Op, source, Purpose::Convert);
  imported.requireSound("an import is valid");
  const std::string back = imported.exported();
  imported.requireSound("an import can be exported");
  require(sortedLines(back) == sortedLines(opList), "an import loses nothing", opList + "----\n" + back);
}

void goRoundSchemas(Reading& reading) {
  const std::string text = reading.exportedSchemas();
  if (reading.failed()) return;
  Reading read(InputKind::Schemas, text, Purpose::Convert);
  const std::string again = read.exportedSchemas();
  read.requireSound("exported schemas can be read");
  require(again == text, "schemas are exported unchanged", text + "----\n" + again);

  std::vector<torch::Schema> newer = read.found.schemas;
  Diagnostics changes;
  torch::compareVersions(read.found.schemas, newer, changes);
  requireNoError(read.session.sources, changes, "schemas are compatible with themselves");
  for (size_t i = 1; i < newer.size(); ++i) std::swap(newer[i - 1].name, newer[i].name);
  torch::compareVersions(read.found.schemas, newer, changes);
  renderAll(read.session.sources, changes);

  const std::string source = interop::writeOpFile(driver::importSchemas(read.found.schemas, "input"), "input");
  Reading imported(InputKind::Op, source, Purpose::Convert);
  imported.requireSound("imported schemas are valid");
  const std::string back = imported.exportedSchemas();
  imported.requireSound("imported schemas can be exported");
  require(back == text, "an import loses no schema", text + "----\n" + back);
}

}  // namespace

void checkAndConvert(InputKind kind, std::string_view text) try {
  // Only these are read differently for each purpose.
  if (kind == InputKind::Cpp || kind == InputKind::Schemas) {
    const Reading checked(kind, text, Purpose::Check);
    checked.render();
    if (checked.failed() || (checked.found.ops.empty() && checked.found.schemas.empty())) return;
  }
  Reading reading(kind, text, kind == InputKind::Cpp ? Purpose::Convert : Purpose::Compare);
  if (!reading.failed() && !reading.found.schemas.empty()) goRoundSchemas(reading);
  if (reading.failed() || reading.found.ops.empty()) return reading.render();
  compare(reading);
  const std::string opList = reading.exported();
  reading.render();
  if (!reading.failed()) goRound(opList);
} catch (const EnvironmentError& error) {
  require(kind == InputKind::Cpp, "only a header that cannot be read ends a run", error.what());
}

}  // namespace opc::fuzz
