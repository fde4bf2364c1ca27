// The namespaces and classes of a C++ unit, and what a name means in them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "interop/cpp/tokens.h"

namespace opc::interop {

// A scope is written as the start of the full names in it: "", "a::", "a::b::".
class CppScopes {
 public:
  // Every token is visited, in order. The queries below are about the one last visited.
  void visit(CppTokens tokens, size_t index);

  const std::string& current() const { return open_.back().name; }
  // Inside braces that are those of no namespace or class.
  bool inFunction() const { return localDepth_ > 0; }
  bool inUnnamedNamespace() const { return open_.back().isUnnamed; }

  // What has been seen of the declaration that a namespace or class is in the middle of.
  struct Statement {
    size_t begin = 0;
    size_t bracketsEnd = 0;  // of the latest `(`
    bool isTemplate = false;
    bool hasValue = false;  // it has had an `=`
  };
  const Statement& statement() const { return statement_; }

  // Gives the full name of what the current scope declares as `name`, which may be qualified.
  std::string declare(std::string_view name);
  // As `using a::name` does.
  void declareAs(std::string_view name, std::string target);
  void useNamespace(std::string_view name);
  // The members of the base, a full name, become those of the class or alias too.
  void inherit(const std::string& derived, std::string base);

  // The full name of what `name` means in the scope, or nothing. What `using` has taken from a header that was not
  // read has the name that it was given there.
  std::optional<std::string> resolve(std::string_view name, std::string_view scope) const;
  // The same here, where a variable or a parameter may hide it.
  std::optional<std::string> resolveHere(std::string_view name) const;
  bool isHidden(std::string_view name) const;
  bool isClass(const std::string& fullName) const;

 private:
  struct Open {
    std::string name;
    bool isUnnamed = false;
    std::unordered_set<std::string> localNames;  // of its current statement
  };
  struct Declared {
    std::string target;
    std::vector<std::string> bases;
    bool isClass = false;
    bool isSpecialised = false;  // so its members depend on the template's arguments
  };
  struct Use {
    std::string scope;
    std::string used;
    friend bool operator==(const Use&, const Use&) = default;
  };

  void readHead(CppTokens rest, bool isClass);
  void readBases(const std::string& derived, CppTokens rest);
  void enter(size_t index);
  void leave(size_t index);
  void endStatement(size_t index);
  void noteLocalName(CppTokens tokens, size_t index);
  bool applies(const Use& use, std::string_view scope) const;
  std::optional<std::string> member(const std::string& scope, std::string_view name, int& steps) const;
  std::optional<std::string> follow(std::string scope, std::string_view name) const;

  std::unordered_map<std::string, Declared> declared_;  // by their full names
  std::vector<Open> open_ = {{}};
  std::vector<Use> uses_ = {{}};
  std::optional<Open> next_;  // what the next `{` opens, if it is a namespace or class
  size_t localDepth_ = 0;
  Statement statement_;
};

// "a::b::" for "a::b::c".
inline std::string scopeOf(std::string_view fullName) {
  return std::string(fullName.substr(0, fullName.size() - withoutQualifiers(fullName).size()));
}

}  // namespace opc::interop
