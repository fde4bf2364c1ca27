// The little of C++ that registrations need: string and integer constants, type aliases and functions.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#include "interop/cpp/scopes.h"
#include "interop/cpp/strings.h"
#include "interop/cpp/tokens.h"
#include "types/type_set.h"

namespace opc::interop {

// One declaration of a function, or a lambda.
struct CppFunction {
  std::string name;   // the full one; empty for a lambda
  std::string scope;  // in which its types are named
  Span span;
  CppTokens result;  // with the specifiers, such as `static`
  CppTokens parameters;
  std::optional<CppTokens> body;
  bool isTemplate = false;
  bool isInternal = false;  // no other unit can name it

  // Takes what follows the name or the captures: the parameters, a result after `->`, and the body.
  bool takeRest(CppTokens& rest);
  // What the body returns, if it does nothing else.
  std::optional<CppTokens> returned() const;
};

struct CppAlias {
  CppTokens type;
  std::string scope;
};

// It refers to the tokens that it has visited.
class CppDefinitions {
 public:
  explicit CppDefinitions(const Sources& sources) : sources_(sources) {}

  // Takes note of what begins at this token. Every token is visited, in order.
  void visit(CppTokens tokens, size_t index);

  // Each gives the value of a whole expression at the place last visited, or nothing if it cannot tell.
  std::optional<SpelledText> text(CppTokens expression);
  std::optional<int64_t> integer(CppTokens expression) const;
  std::optional<Kind> type(CppTokens expression) const;
  // DT_FLOAT, DataTypeToEnum<T>::value, a list of these in braces, or a constant that is one of these.
  std::optional<TypeSet> dataTypes(CppTokens expression) const;

  const CppScopes& scopes() const { return scopes_; }
  // By a full name. A function with very many declarations has none.
  std::span<const CppFunction> functions(const std::string& name) const;
  const CppAlias* alias(const std::string& name) const;

 private:
  using String = CppStrings::String;
  using Value = std::variant<String, int64_t, Kind, TypeSet>;

  void readNamespaceAlias(CppTokens rest);
  void readUsing(CppTokens rest);
  void readAlias(std::string_view name, CppTokens aliased);
  void readFunction(CppTokens tokens, size_t index);
  void readConstant(CppTokens rest);
  std::optional<std::string> resolve(const std::string& name) const;
  template <class T>
  const T* find(const std::string& name) const;

  // These give no id for what is not a known string.
  String evaluate(CppTokens expression, int depth);
  String takeTerm(CppTokens& rest, int depth);
  String call(const std::string& function, CppTokens arguments, Span span, int depth);
  String resultOf(const std::string& function, int depth);
  String spelledAt(std::string_view bytes, Span span);
  std::optional<Kind> dataType(CppTokens expression) const;

  const Sources& sources_;
  CppScopes scopes_;
  CppStrings strings_;
  // By their full names.
  std::unordered_map<std::string, Value> values_;
  std::unordered_map<std::string, CppAlias> aliases_;
  std::unordered_map<std::string, std::vector<CppFunction>> functions_;
  std::unordered_map<std::string, String> results_;  // of the functions that have been called
  const CppFunction* called_ = nullptr;              // whose body is being evaluated
  std::unordered_set<std::string> libraryNamespaces_ = {"tensorflow", "tsl", "std", "Eigen", "ml_dtypes"};
};

}  // namespace opc::interop
