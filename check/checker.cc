#include "check/checker.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "check/declarations.h"
#include "check/expr_checker.h"
#include "check/prelude_loader.h"
#include "check/record.h"
#include "consteval/budget.h"
#include "diagnostics/codes/constant.h"
#include "diagnostics/load.h"
#include "frontend/literals.h"
#include "frontend/parse.h"
#include "support/files.h"

namespace opc::check {
namespace {

namespace fs = std::filesystem;

// A parsed file, and a module of it for each word size.
struct Unit {
  syntax::File file;
  std::vector<Unit*> imports;  // those found so far; null for one that failed
  std::deque<Module> modules;  // empty until the imports are checked
};

// The file's stem, with what an identifier cannot hold replaced.
std::string defaultPackageName(const std::string& path) {
  std::string name = fs::path(path).stem().string();
  if (syntax::isIdentifier(name)) return name;
  const bool lettersAreFine = std::ranges::all_of(name, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
  std::string mended = name;
  const auto isWord = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  std::ranges::replace_if(mended, [&](char c) { return !isWord(c) && static_cast<unsigned char>(c) < 0x80; }, '_');
  if (!lettersAreFine && !syntax::isIdentifier("_" + mended)) std::ranges::replace_if(mended, std::not_fn(isWord), '_');
  return syntax::isIdentifier(mended) ? mended : "_" + mended;
}

}  // namespace

struct Checker::State {
  Sources& sources;
  Diagnostics& diagnostics;
  // Checking depends on a target only through its word size, so there is one run for each.
  std::deque<Run> runs{};
  std::deque<Prelude> preludes{};  // one for each run
  std::vector<std::vector<std::string>> targetsOfRun{};
  std::map<fs::path, Unit> units{};
  const Files* files = &disk();

  Unit& parse(FileId id) {
    return units[files->identityOf(sources[id].path)] = {syntax::parseFile(sources, id, diagnostics)};
  }

  // Checks imports first, on a stack of its own.
  Unit& check(FileId id) {
    if (const auto found = units.find(files->identityOf(sources[id].path)); found != units.end()) return found->second;
    Unit& root = parse(id);
    for (std::vector<Unit*> stack = {&root}; !stack.empty();) {
      Unit& unit = *stack.back();
      if (unit.imports.size() == unit.file.imports.size()) {
        const Record* record = runs.front().record;
        checkModules(unit, record != nullptr && &unit == &root ? record->passed : nullptr);
        stack.pop_back();
      } else {
        unit.imports.push_back(findImport(unit, unit.file.imports[unit.imports.size()], stack));
      }
    }
    return root;
  }

  // Pushes the file if it is new.
  Unit* findImport(const Unit& importer, const syntax::Import& import, std::vector<Unit*>& stack) {
    const fs::path path = (fs::path(sources[importer.file.id].path).parent_path() / import.path).lexically_normal();
    if (import.path.find('\0') != std::string::npos || !files->isFile(path)) {
      diagnostics.report(import.span, code::kBadImport, fmt::format("there is no file {}", path.string()))
          .note("the path of an import is relative to the file that holds it");
      return nullptr;
    }
    if (const auto found = units.find(files->identityOf(path)); found != units.end()) {
      if (!found->second.modules.empty()) return &found->second;
      Diagnostic& fault = diagnostics.report(import.span, code::kReferenceCycle, "this import closes a cycle");
      const Unit& first = found->second;
      if (&first != &importer) fault.related(first.file.imports[first.imports.size() - 1].span, "which starts here");
      return nullptr;
    }
    try {
      const FileId id = files->load(path, sources, diagnostics);
      return id ? stack.emplace_back(&parse(id)) : nullptr;
    } catch (const EnvironmentError& failure) {
      diagnostics.report(import.span, code::kBadImport, failure.what());
      return nullptr;
    }
  }

  void checkModules(Unit& unit, Fingerprints* passed) {
    const syntax::File& file = unit.file;
    for (size_t r = 0; r < runs.size(); ++r) {
      Module& module = unit.modules.emplace_back();
      module.file = &file;
      module.package.name = file.package ? std::string(file.package->text) : defaultPackageName(sources[file.id].path);
      if (file.doc.file) module.package.doc = syntax::docText(sources.text(file.doc));
      module.incomplete = file.lostDeclarations;
      for (const Unit* import : unit.imports) {
        module.imports.push_back(import != nullptr ? &import->modules[r] : nullptr);
        module.incomplete |= import == nullptr;
      }
      runs[r].stopped = false;
      const constant::SharedBudget budget;
      checkDeclarations(runs[r], module, passed);
      if (runs[r].record != nullptr) runs[r].record->add(module);
    }
    mergeRuns();
  }

  // A fault that only some word sizes have names its targets.
  void mergeRuns() {
    std::map<std::pair<Span, std::string_view>, size_t> runsWith;
    for (const Run& run : runs) {
      for (const Diagnostic& fault : run.diagnostics.all()) ++runsWith[{fault.span, fault.code.name}];
    }
    for (size_t r = 0; r < runs.size(); ++r) {
      const Diagnostics found = std::exchange(runs[r].diagnostics, {});
      for (Diagnostic fault : found.all()) {
        quotePrelude(fault, sources);
        const bool everywhere = runsWith[{fault.span, fault.code.name}] >= runs.size();
        if (!everywhere) diagnostics.add(fault).note("on " + listed(targetsOfRun[r], "and"));
        if (everywhere && r == 0) diagnostics.add(fault);
      }
    }
  }
};

Checker::Checker(Sources& sources, std::span<const Target* const> targets, Diagnostics& diagnostics)
    : state_(std::make_unique<State>(State{sources, diagnostics})) {
  std::deque<Run>& runs = state_->runs;
  for (const Target* target : targets) {
    const auto same = std::ranges::find(runs, target->wordBits, [](const Run& run) { return run.target->wordBits; });
    const auto r = static_cast<size_t>(same - runs.begin());
    if (r == runs.size()) {
      runs.push_back({.sources = &sources, .target = target, .keepBodies = r == 0});
      runs.back().prelude = &state_->preludes.emplace_back(sources, *target);
      state_->targetsOfRun.emplace_back();
    }
    state_->targetsOfRun[r].emplace_back(target->name);
  }
}

Checker::~Checker() = default;

void Checker::discardBodies() { state_->runs.front().keepBodies = false; }

void Checker::useFiles(const Files& files) { state_->files = &files; }

void Checker::recordIn(Record& record) { state_->runs.front().record = &record; }

const Package& Checker::checkFile(FileId file) { return state_->check(file).modules.front().package; }

std::optional<Constant> Checker::evaluate(FileId expression, FileId scope) {
  const size_t errors = state_->diagnostics.errorCount();
  const syntax::Expression parsed = syntax::parseExpression(state_->sources, expression, state_->diagnostics);
  if (state_->diagnostics.errorCount() > errors) return std::nullopt;
  const Module empty;
  Run& run = state_->runs.front();
  Findings findings;
  const constant::SharedBudget budget;
  ExprChecker checker(run, scope ? state_->check(scope).modules.front() : empty, parsed.file, findings,
                      Place::Constant);
  const Operand x = checker.foldedValue(parsed.root, "the expression");
  findings.flush(run);
  state_->mergeRuns();
  if (x.invalid()) return std::nullopt;
  return Constant{parsed.file.text, x.kind, x.value};
}

}  // namespace opc::check
