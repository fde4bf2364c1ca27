#include "driver/definitions.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "consteval/print.h"
#include "interop/compat/expressions.h"

namespace opc::driver {
namespace {

using interop::Definitions;

// Without its comments.
void appendBlock(const syntax::File& file, const syntax::Block& block, std::string& text) {
  text += " {";
  for (const syntax::Statement& statement : block) {
    text += fmt::format(" {} {} {}", static_cast<int>(statement.form), info(statement.op).spelling,
                        statement.type ? file.textOf(statement.type) : "");
    for (const syntax::ExprId size : statement.sizes) text += fmt::format(" {},", file.textOf(size));
    for (const syntax::ExprId target : statement.targets) text += fmt::format(" {} =", file.textOf(target));
    for (const syntax::ExprId value : statement.values) text += fmt::format(" {},", file.textOf(value));
    for (const syntax::Branch& branch : statement.branches) {
      text += fmt::format(" if {}", branch.condition ? file.textOf(branch.condition) : "true");
      appendBlock(file, branch.body, text);
    }
    text += ';';
  }
  text += " }";
}

interop::Words wordsOf(const syntax::File& file, const syntax::Func& function) {
  std::string text;
  for (const syntax::TypeParameter& parameter : function.typeParameters) {
    text += fmt::format("{} {} = {}, ", parameter.name.text, file.textOf(parameter.set),
                        parameter.defaultType ? file.textOf(parameter.defaultType) : "?");
  }
  for (const syntax::Parameter& parameter : function.parameters) {
    text += fmt::format("{} {}, ", parameter.name.text, file.textOf(parameter.type));
  }
  text += file.textOf(function.result);
  appendBlock(file, function.body, text);
  return interop::wordsOf(text);
}

// A func has no arrays, so a name before a bracket is called.
bool isCalled(const interop::Words& words, size_t i) {
  return i + 1 < words.size() && (words[i + 1] == "(" || words[i + 1] == "[");
}

// The funcs that it calls have their digests already.
size_t digestOf(const interop::Words& words, const Definitions& definitions) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) {
    // A parameter may hide a constant, so the name stays beside the value.
    text += fmt::format("{} {} ", words[i], definitions.spelledOut(words[i]));
    const auto callee = definitions.functions.find(words[i]);
    if (isCalled(words, i) && callee != definitions.functions.end()) text += std::to_string(callee->second);
  }
  return std::hash<std::string>()(text);
}

// Callees first, on a stack of its own: a chain of calls has no limit.
void addFunctions(const syntax::File& file, Definitions& definitions) {
  std::map<std::string_view, const syntax::Func*> waiting;
  for (const syntax::Func& function : file.funcs) waiting.emplace(function.name.text, &function);
  struct Visit {
    std::string_view name;
    interop::Words words;
    size_t next = 0;
  };
  std::vector<Visit> stack;
  const auto enter = [&](std::string_view name) {
    if (const auto found = waiting.extract(name)) stack.push_back({found.key(), wordsOf(file, *found.mapped())});
  };
  for (const syntax::Func& function : file.funcs) {
    for (enter(function.name.text); !stack.empty();) {
      Visit& visit = stack.back();
      if (visit.next == visit.words.size()) {
        definitions.functions.emplace(visit.name, digestOf(visit.words, definitions));
        stack.pop_back();
      } else if (const size_t i = visit.next++; isCalled(visit.words, i)) {
        enter(visit.words[i]);
      }
    }
  }
}

// The names that the file itself declares, which have no dot, as an importer writes them.
template <class Table>
void addQualified(const Table& imported, std::string_view package, Table& table) {
  for (const auto& [name, meaning] : imported) {
    if (name.find('.') == std::string::npos) table.emplace(fmt::format("{}.{}", package, name), meaning);
  }
}

}  // namespace

std::shared_ptr<const Definitions> DefinitionFinder::of(const check::Package& package) {
  const auto isDefined = [&](FileId id) { return definitions_.contains(id); };
  const FileId root =
      std::ranges::find(record_.files, &package, [](const auto& each) { return each.second.package; })->first;
  for (std::vector<FileId> stack = {root}; !stack.empty();) {
    const FileId id = stack.back();
    const check::Record::File& file = record_.files.at(id);
    if (const auto open = std::ranges::find_if_not(file.imports, isDefined); open != file.imports.end()) {
      stack.push_back(*open);
      continue;
    }
    if (!isDefined(id)) definitions_.emplace(id, std::make_shared<const Definitions>(define(file)));
    stack.pop_back();
  }
  return definitions_.at(root);
}

Definitions DefinitionFinder::define(const check::Record::File& file) const {
  Definitions definitions;
  for (const FileId import : file.imports) {
    const std::string& package = record_.files.at(import).package->name;
    addQualified(definitions_.at(import)->values, package, definitions.values);
    addQualified(definitions_.at(import)->functions, package, definitions.functions);
  }
  for (const check::Constant& named : file.package->constants) {
    std::string text = constant::exactText(named.value, named.kind);
    // A float is spelled as one, since 3/2 would be a division of integers.
    if (is(named.kind, kFloat) && text.find_first_not_of("-/0123456789") == std::string::npos)
      text.insert(std::min(text.find('/'), text.size()), ".0");
    definitions.values.emplace(named.name, is(named.kind, kInteger | kBoolean) ? text : fmt::format("({})", text));
  }
  for (const syntax::TypeDecl& type : file.syntax->types) {
    const TypeSet& set = *record_.sets.at(type.name.span);
    definitions.values.emplace(type.name.text, set.size() == 1 ? describe(set) : fmt::format("({})", describe(set)));
  }
  addFunctions(*file.syntax, definitions);
  return definitions;
}

}  // namespace opc::driver
