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

// A size or condition that is written alike in both versions still differs if a constant, a type or a func in it does.
// So the first two are replaced by their values, and a func that `before` defines otherwise becomes `changed.f`.
Signature withNamesReplaced(const DeclaredOp& op, const Definitions& before) {
  Signature signature = spelledOut(op.signature);
  const Definitions& own = *op.definitions;
  std::set<std::string, std::less<>> hiding(signature.sizeNames.begin(), signature.sizeNames.end());
  hiding.insert(signature.sizeLists.begin(), signature.sizeLists.end());
  for (const SizeMember& member : signature.sizeMembers) hiding.insert(member.name);
  std::set<std::string, std::less<>> typeParameters;
  for (const Attribute& attribute : signature.attributes) {
    (attribute.type.of == AttrClass::Type ? typeParameters : hiding).insert(attribute.name);
  }
  for (const Argument& input : signature.inputs) hiding.insert(input.name);
  const auto valueOf = [&](std::string_view word) {
    const auto now = own.functions.find(word);
    const auto old = before.functions.find(word);
    if (now != own.functions.end() && old != before.functions.end() && now->second != old->second) {
      return fmt::format("changed.{}", word);
    }
    const bool hidden = hiding.contains(word) || typeParameters.contains(word.substr(0, word.find('.')));
    return hidden ? std::string(word) : own.spelledOut(word);
  };
  for (std::string& requirement : signature.requirements) requirement = replaceWords(requirement, valueOf);
  for (SizeMember& member : signature.sizeMembers) member.text = replaceWords(member.text, valueOf);
  for (Argument* argument : argumentsOf(signature)) {
    if (!argument->shape) continue;
    for (Dimension& dimension : argument->shape->dimensions) dimension.text = replaceWords(dimension.text, valueOf);
  }
  return signature;
}

// Against one of TensorFlow's formats, a `.op` file counts for what it exports.
void compareOps(const DeclaredOp& older, const DeclaredOp& newer, Diagnostics& diagnostics) {
  if (!older.package.empty() && !newer.package.empty()) {
    const Signature before = withNamesReplaced(older, *older.definitions);
    const Signature after = withNamesReplaced(newer, *older.definitions);
    compareSignatures(before, after, diagnostics);
    compareAttributeOrder(Change(before, after, diagnostics));
    return;
  }
  const std::optional<Signature> before = inTensorFlowTerms(older.signature, diagnostics);
  const std::optional<Signature> after = inTensorFlowTerms(newer.signature, diagnostics);
  if (before && after) compareSignatures(*before, *after, diagnostics);
}

void addRepeatedNames(std::span<const DeclaredOp> ops, std::set<std::string>& repeated) {
  std::set<std::string> seen;
  for (const DeclaredOp& op : ops) {
    const auto [name, isNew] = seen.insert(extrasOf(op.signature).name);
    if (!isNew) repeated.insert(*name);
  }
}

// Ops are known by their names in TensorFlow, and also by their package where one version has a name twice.
std::map<std::string, const DeclaredOp*> indexOf(std::span<const DeclaredOp> ops, const std::set<std::string>& repeated,
                                                 Diagnostics& diagnostics) {
  std::map<std::string, const DeclaredOp*> byKey;
  OpNames names;
  for (const DeclaredOp& op : ops) {
    std::string key = extrasOf(op.signature).name;
    if (repeated.contains(key) && !op.package.empty()) key = fmt::format("{}.{}", op.package, key);
    if (names.declare(key, op.signature.span, diagnostics)) byKey.emplace(key, &op);
  }
  return byKey;
}

}  // namespace

std::string Definitions::spelledOut(std::string_view word) const {
  for (const std::string_view name : {word, word.substr(0, word.rfind('.'))}) {
    const auto found = values.find(name);
    if (found != values.end()) return found->second + std::string(word.substr(name.size()));
  }
  return std::string(word);
}

void compareVersions(std::span<const DeclaredOp> older, std::span<const DeclaredOp> newer, Diagnostics& diagnostics) {
  std::set<std::string> repeated;
  for (const auto version : {older, newer}) addRepeatedNames(version, repeated);
  const auto before = indexOf(older, repeated, diagnostics);
  const auto after = indexOf(newer, repeated, diagnostics);
  for (const auto& [name, op] : before) {
    if (const auto kept = after.find(name); kept != after.end()) {
      compareOps(*op, *kept->second, diagnostics);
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
