#include "interop/compat/compat.h"

#include <map>
#include <set>

#include "diagnostics/codes/compat.h"
#include "interop/compat/change.h"
#include "interop/compat/expressions.h"
#include "interop/opdef/extras.h"
#include "interop/opdef/translate.h"

namespace opc::interop {
namespace {

void compareWholeOp(const Change& change) {
  const Signature& older = change.older;
  const Signature& newer = change.newer;
  if (older.name != newer.name) {
    change.report(code::kOpRemoved, newer.span, older.span, fmt::format("its callers know it as {}", older.name));
  }
  if (older.gradient && !newer.gradient) {
    change.report(code::kOpRemoved, newer.span, older.span, "its gradient was removed");
  }
  if (older.stateful != newer.stateful) {
    change
        .report(code::kStatefulnessChanged, newer.span, older.span,
                newer.stateful ? "it became stateful" : "it is no longer stateful")
        .note("TensorFlow folds, merges and prunes only calls of ops that are not stateful");
  }
}

void compareSignatures(const Signature& older, const Signature& newer, Diagnostics& diagnostics) {
  const Change change(older, newer, diagnostics);
  compareWholeOp(change);
  if (!compareAttributes(change)) return;
  std::vector<ArgumentPair> inputs;
  std::vector<ArgumentPair> outputs;
  const bool inputsMatch = compareArguments(change, Side::Input, inputs);
  compareArguments(change, Side::Output, outputs);
  if (inputsMatch) compareShapes(change, inputs, outputs);
}

Words definitionOf(std::string_view function, const DeclaredOp& inFile) {
  const auto found = inFile.functions->find(function);
  if (found == inFile.functions->end()) return {};
  Words words;
  for (const std::string& word : wordsOf(found->second)) {
    words.push_back(word);
    // A parameter may hide the constant, so its name stays.
    if (const auto constant = inFile.constants->find(word); constant != inFile.constants->end()) {
      words.push_back(constant->second);
    }
  }
  return words;
}

// The constants of the new version, and another name for each of its functions that differs or calls one that does.
ConstantTexts replacementsIn(const DeclaredOp& newer, const DeclaredOp& older) {
  std::vector<std::string> changed;
  std::map<std::string, std::vector<std::string>> callers;
  for (const auto& [name, text] : *newer.functions) {
    const Words definition = definitionOf(name, newer);
    if (older.functions->contains(name) && definition != definitionOf(name, older)) changed.push_back(name);
    for (const std::string& word : definition) {
      if (newer.functions->contains(word)) callers[word].push_back(name);
    }
  }
  ConstantTexts replacements = *newer.constants;
  while (!changed.empty()) {
    const std::string name = std::move(changed.back());
    changed.pop_back();
    if (replacements.emplace(name, "changed." + name).second) {
      changed.insert(changed.end(), callers[name].begin(), callers[name].end());
    }
  }
  return replacements;
}

// For each pair of files, by their functions.
using ReplacementCache = std::map<std::pair<const FunctionTexts*, const FunctionTexts*>, ConstantTexts>;

// A size or condition that is written alike in both versions still differs if a constant or function in it does.
Signature withConstantsReplaced(Signature signature, const ConstantTexts& constants) {
  std::set<std::string, std::less<>> hiding(signature.sizeNames.begin(), signature.sizeNames.end());
  for (const Attribute& attribute : signature.attributes) hiding.insert(attribute.name);
  for (const Argument& input : signature.inputs) hiding.insert(input.name);
  const auto valueOf = [&](std::string_view word) -> std::string_view {
    const auto constant = constants.find(word);
    return constant == constants.end() || hiding.contains(word) ? word : constant->second;
  };
  for (std::string& requirement : signature.requirements) requirement = replaceWords(requirement, valueOf);
  for (Argument* argument : argumentsOf(signature)) {
    if (!argument->shape) continue;
    for (Dimension& dimension : argument->shape->dimensions) dimension.text = replaceWords(dimension.text, valueOf);
  }
  return signature;
}

// Against one of TensorFlow's formats, a `.op` file counts for what it exports.
void compareOps(const DeclaredOp& older, const DeclaredOp& newer, ReplacementCache& cache, Diagnostics& diagnostics) {
  if (!older.package.empty() && !newer.package.empty()) {
    const auto [replacements, isNew] = cache.try_emplace({older.functions.get(), newer.functions.get()});
    if (isNew) replacements->second = replacementsIn(newer, older);
    compareSignatures(withConstantsReplaced(spelledOut(older.signature), *older.constants),
                      withConstantsReplaced(spelledOut(newer.signature), replacements->second), diagnostics);
    return;
  }
  const std::optional<Signature> before = inTensorFlowTerms(older.signature, diagnostics);
  const std::optional<Signature> after = inTensorFlowTerms(newer.signature, diagnostics);
  if (before && after) compareSignatures(*before, *after, diagnostics);
}

// Ops are known by their names in TensorFlow, and also by their package where one version has a name twice.
class OpKeys {
 public:
  void noteRepeatedNames(std::span<const DeclaredOp> ops) {
    std::set<std::string> seen;
    for (const DeclaredOp& op : ops) {
      const auto [name, isNew] = seen.insert(extrasOf(op.signature).name);
      if (!isNew) repeated_.insert(*name);
    }
  }

  std::map<std::string, const DeclaredOp*> index(std::span<const DeclaredOp> ops, Diagnostics& diagnostics) const {
    std::map<std::string, const DeclaredOp*> byKey;
    OpNames names;
    for (const DeclaredOp& op : ops) {
      std::string key = extrasOf(op.signature).name;
      if (repeated_.contains(key) && !op.package.empty()) key = fmt::format("{}.{}", op.package, key);
      if (names.declare(key, op.signature.span, diagnostics)) byKey.emplace(key, &op);
    }
    return byKey;
  }

 private:
  std::set<std::string> repeated_;
};

}  // namespace

void compareVersions(std::span<const DeclaredOp> older, std::span<const DeclaredOp> newer, Diagnostics& diagnostics) {
  ReplacementCache cache;
  OpKeys keys;
  keys.noteRepeatedNames(older);
  keys.noteRepeatedNames(newer);
  const auto before = keys.index(older, diagnostics);
  const auto after = keys.index(newer, diagnostics);
  for (const auto& [name, op] : before) {
    if (const auto kept = after.find(name); kept != after.end()) {
      compareOps(*op, *kept->second, cache, diagnostics);
    } else {
      diagnostics.report(op->signature.span, code::kOpRemoved, fmt::format("{} was removed", name))
          .help("keep it, and mark it as deprecated");
    }
  }
  for (const auto& [name, op] : after) {
    if (before.contains(name)) continue;
    diagnostics.report(op->signature.span, code::kNeedsNewVersion,
                       fmt::format("{} is new: graphs that use it will not load in the old version", name));
  }
}

}  // namespace opc::interop
