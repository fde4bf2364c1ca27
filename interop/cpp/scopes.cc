#include "interop/cpp/scopes.h"

#include <algorithm>

#include "interop/characters.h"

namespace opc::interop {
namespace {

// Beyond these a name is unknown, which keeps the time linear.
constexpr size_t kMostScopes = 16;
constexpr size_t kLongestScopeName = 512;
constexpr size_t kLongestHead = 128;
constexpr int kMostBases = 32;

}  // namespace

void CppScopes::visit(CppTokens tokens, size_t index) {
  const std::string& text = tokens[index].text;
  const CppTokens after = tokens.subspan(index + 1);
  noteLocalName(tokens, index);
  if (text == "{") return enter(index);
  if (text == "}") return leave(index);
  if (inFunction() || index < statement_.bracketsEnd) return;
  if (isOneOf(text, {"namespace", "class", "struct"})) readHead(after, text != "namespace");
  if (text == "extern") next_ = {current(), inUnnamedNamespace()};
  if (text == "template") statement_.isTemplate = true;
  if (text == "=") statement_.hasValue = true;
  if (text == "(") statement_.bracketsEnd = index + tokens[index].toCloser;
  if (isOneOf(text, {";", "(", "="})) next_.reset();
  if (text == ";" || (text == ":" && index > 0 && isOneOf(tokens[index - 1].text, {"public", "protected", "private"})))
    endStatement(index);
}

void CppScopes::readHead(CppTokens rest, bool isClass) {
  // `class EXPORTED Name`
  if (rest.size() > 1 && isMacroName(rest[0].text) && isWord(rest[1].text) && rest[1].text != "final")
    rest = rest.subspan(1);
  const std::string name = takeName(rest);
  next_.reset();
  if (current().size() + name.size() > kLongestScopeName) return;
  const bool isSpecialised = takeTemplateArguments(rest).has_value();
  take(rest, "final");
  if (!startsWith(rest, "{") && !startsWith(rest, ":")) return;
  next_ = {current(), inUnnamedNamespace() || name.empty()};
  if (name.empty()) return;
  const std::string full = declare(name);
  next_->name = full + "::";
  Declared& declared = declared_[full];
  declared.isClass = isClass;
  declared.isSpecialised = declared.isSpecialised || isSpecialised;
  if (take(rest, ":")) readBases(full, rest.first(std::min(rest.size(), kLongestHead)));
}

void CppScopes::readBases(const std::string& derived, CppTokens rest) {
  do {
    while (take(rest, "public") || take(rest, "protected") || take(rest, "private") || take(rest, "virtual")) continue;
    std::string name = takeName(rest);
    const std::optional<std::vector<CppToken>> arguments = takeTemplateArguments(rest);
    // TensorFlow's shim, whose header is seldom at hand, takes its OpName() from its first argument.
    if (arguments && withoutQualifiers(name) == "TfOpKernel") {
      CppTokens first = *arguments;
      name = takeName(first);
    }
    const std::optional<std::string> base = isHidden(name) ? std::nullopt : resolve(name, current());
    if (base) inherit(derived, *base);
  } while (take(rest, ","));
}

void CppScopes::enter(size_t index) {
  if (!inFunction() && next_ && open_.size() < kMostScopes) {
    open_.push_back(std::move(*next_));
    statement_ = {index + 1};
  } else {
    ++localDepth_;
  }
  next_.reset();
}

void CppScopes::leave(size_t index) {
  if (inFunction()) {
    --localDepth_;
  } else if (open_.size() > 1) {
    open_.pop_back();
  }
  if (!inFunction() && index >= statement_.bracketsEnd) endStatement(index);
}

void CppScopes::endStatement(size_t index) {
  statement_ = {index + 1};
  if (!open_.back().localNames.empty()) open_.back().localNames = std::unordered_set<std::string>();
}

// A variable or alias of a function, or a parameter of a function or template.
void CppScopes::noteLocalName(CppTokens tokens, size_t index) {
  if (index == 0 || index + 1 == tokens.size() || !isWord(tokens[index].text)) return;
  const std::string& before = tokens[index - 1].text;
  const std::string& after = tokens[index + 1].text;
  const bool isUsed = inFunction() && before == "::" && after == ";";
  if (!isUsed && !followsType(tokens, index)) return;
  if (isOneOf(after, {",", ")", ">"}) || (inFunction() && isOneOf(after, {"=", "[", "(", "{", ";", ":"})))
    open_.back().localNames.insert(tokens[index].text);
}

std::string CppScopes::declare(std::string_view name) {
  std::string scope = current();
  if (const std::string owner = scopeOf(name); !owner.empty() && !name.empty()) {
    // `void a::f() {}` declares no `a`, but `namespace a::b {` may.
    const std::optional<std::string> known = resolve(owner.substr(0, owner.size() - 2), current());
    scope = (known ? *known : declare(owner.substr(0, owner.size() - 2))) + "::";
  }
  std::string full = scope.append(withoutQualifiers(name));
  declared_[full].target.clear();
  return full;
}

void CppScopes::declareAs(std::string_view name, std::string target) {
  const std::string full = current() + std::string(name);
  if (full != target) declared_[full].target = std::move(target);
}

void CppScopes::useNamespace(std::string_view name) {
  Use use{current(), std::string(name) + "::"};
  if (uses_.size() < kMostScopes && name.size() <= kLongestScopeName && std::ranges::count(uses_, use) == 0)
    uses_.push_back(std::move(use));
}

void CppScopes::inherit(const std::string& derived, std::string base) {
  std::vector<std::string>& bases = declared_[derived].bases;
  if (bases.size() < kMostBases) bases.push_back(std::move(base));
}

std::optional<std::string> CppScopes::member(const std::string& scope, std::string_view name, int& steps) const {
  std::string full = scope + std::string(name);
  if (const auto found = declared_.find(full); found != declared_.end())
    return found->second.target.empty() ? full : found->second.target;
  const auto owner = scope.empty() ? declared_.end() : declared_.find(scope.substr(0, scope.size() - 2));
  if (owner == declared_.end()) return std::nullopt;
  for (const std::string& base : owner->second.bases) {
    if (--steps < 0 || (declared_.contains(base) && declared_.at(base).isSpecialised)) break;
    if (std::optional<std::string> inherited = member(base + "::", name, steps)) return inherited;
  }
  return std::nullopt;
}

// Part by part, since each may be an alias or be inherited.
std::optional<std::string> CppScopes::follow(std::string scope, std::string_view name) const {
  for (int steps = kMostBases;;) {
    const size_t end = name.find("::");
    std::optional<std::string> found = member(scope, name.substr(0, end), steps);
    if (!found || end == std::string_view::npos) return found;
    const auto owner = declared_.find(*found);
    if (owner == declared_.end()) return found->append(name.substr(end));
    if (owner->second.isSpecialised) return std::nullopt;
    scope = *found + "::";
    name.remove_prefix(end + 2);
  }
}

// In the scope that has the `using namespace`, and wherever that scope is used in turn.
bool CppScopes::applies(const Use& use, std::string_view scope) const {
  return scope.starts_with(use.scope) || std::ranges::count(uses_, use.scope, &Use::used) > 0;
}

std::optional<std::string> CppScopes::resolve(std::string_view name, std::string_view scope) const {
  if (name.empty()) return std::nullopt;
  for (std::string outer(scope);; outer = scopeOf(outer.substr(0, outer.size() - 2))) {
    for (const Use& use : uses_) {
      if (!applies(use, scope)) continue;
      if (std::optional<std::string> found = follow(outer + use.used, name)) return found;
    }
    if (outer.empty()) return std::nullopt;
  }
}

bool CppScopes::isHidden(std::string_view name) const {
  const std::string first(name.substr(0, name.find(':')));
  return std::ranges::any_of(open_, [&](const Open& each) { return each.localNames.contains(first); });
}

std::optional<std::string> CppScopes::resolveHere(std::string_view name) const {
  return inFunction() && isHidden(name) ? std::nullopt : resolve(name, current());
}

bool CppScopes::isClass(const std::string& fullName) const {
  const auto found = declared_.find(fullName);
  return found != declared_.end() && found->second.isClass;
}

}  // namespace opc::interop
