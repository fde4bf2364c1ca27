// The names that a file declares, and where each is visible. It needs only the syntax tree, so it also covers the
// declarations that the checker passes over for their errors.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "check/record.h"
#include "lsp/tokens.h"

namespace opc::lsp {

struct Definition {
  enum class Sort : uint8_t {
    Import,
    Const,
    Set,
    Func,
    Op,
    // Within a func or an op.
    Type,  // a type parameter or a `type` attribute
    Attribute,
    Input,
    Output,
    Parameter,
    Size,
    Binding,
    Index,
  };

  Sort sort;
  syntax::Identifier name;  // of an import: the package's name, at the path
  Span whole;
  std::string declaration;  // on one line, without a body
  Span doc{};
  Span visible{};  // a local name's scope, but for `hidden`
  Span hidden{};
  FileId imported{};
  // Of a func or an op.
  std::vector<Definition> locals{};
  bool broken = false;
};

// As in the checker, a call or a type looks past local values.
enum class Wanted : uint8_t { Value, Type, Callee };

class Outline {
 public:
  Outline(const check::Record& record, FileId id);

  const syntax::File& file;
  const Tokens tokens;

  // In source order.
  std::span<const Definition> globals() const { return globals_; }
  const Definition* findGlobal(std::string_view name) const;
  // The func or op that holds the offset, or null.
  const Definition* ownerAt(uint32_t offset) const;
  // The innermost first.
  std::vector<const Definition*> localsAt(uint32_t offset) const;
  // What is declared by the name that begins at `offset`, or null.
  const Definition* declaredAt(uint32_t offset) const;
  // Null for a predeclared or an undefined name.
  const Definition* lookUp(std::string_view name, uint32_t offset, Wanted wanted) const;

 private:
  std::vector<Definition> globals_;
  std::unordered_map<std::string_view, size_t> byName_;
};

}  // namespace opc::lsp
