#include "fuzz/conversion.h"

#include <algorithm>
#include <optional>

#include "driver/tensorflow_inputs.h"
#include "fuzz/harness.h"
#include "interop/interop.h"
#include "support/files.h"

namespace opc::fuzz {
namespace {

using driver::InputKind;
using interop::DeclaredOp;
using interop::Purpose;

struct Reading {
  Reading(InputKind kind, std::string_view text, Purpose purpose)
      : session({.targets = {&allTargets()[text.size() % allTargets().size()]}, .includeFolders = {folder()}}) {
    const driver::Input input{put(kind == InputKind::Cpp ? "input.cc" : "input.op", text), kind, true};
    ops = driver::readOps(session, {&input, 1}, purpose);
  }

  bool failed() const { return session.diagnostics.errorCount() > 0; }
  void render() const { renderAll(session.sources, session.diagnostics); }
  void requireSound(std::string_view promise) const { requireNoError(session.sources, session.diagnostics, promise); }

  std::vector<Signature> signatures() const {
    std::vector<Signature> all;
    all.reserve(ops.size());
    for (const DeclaredOp& op : ops) all.push_back(op.signature);
    return all;
  }

  std::string exported() { return interop::writeOpList(signatures(), session.diagnostics); }

  driver::Session session;
  std::vector<DeclaredOp> ops;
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
  interop::compareVersions(reading.ops, reading.ops, changes);
  requireNoError(reading.session.sources, changes, "ops are compatible with themselves");
  // Each op also poses as a new version of the one before it.
  std::vector<DeclaredOp> newer(reading.ops.begin() + 1, reading.ops.end());
  for (size_t i = 0; i < newer.size(); ++i) newer[i].signature.name = reading.ops[i].signature.name;
  interop::compareVersions(reading.ops, newer, changes);
  renderAll(reading.session.sources, changes);
}

void goRound(const std::string& opList) {
  Reading read(InputKind::OpList, opList, Purpose::Convert);
  const std::string again = read.exported();
  read.requireSound("an export can be read");
  require(again == opList, "an export is exported unchanged", opList + "----\n" + again);

  const std::string source = interop::writeOpFile(read.signatures(), "input");
  Reading imported(InputKind::Op, source, Purpose::Convert);
  imported.requireSound("an import is valid");
  const std::string back = imported.exported();
  imported.requireSound("an import can be exported");
  require(sortedLines(back) == sortedLines(opList), "an import loses nothing", opList + "----\n" + back);
}

}  // namespace

void checkAndConvert(InputKind kind, std::string_view text) try {
  // Only C++ is read differently for each purpose.
  if (kind == InputKind::Cpp) {
    const Reading checked(kind, text, Purpose::Check);
    checked.render();
    if (checked.failed() || checked.ops.empty()) return;
  }
  Reading reading(kind, text, kind == InputKind::Cpp ? Purpose::Convert : Purpose::Compare);
  if (reading.failed() || reading.ops.empty()) return reading.render();
  compare(reading);
  const std::string opList = reading.exported();
  reading.render();
  if (!reading.failed()) goRound(opList);
} catch (const EnvironmentError& error) {
  require(kind == InputKind::Cpp, "only a header that cannot be read ends a run", error.what());
}

}  // namespace opc::fuzz
