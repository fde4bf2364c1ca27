// What the checker has learnt about names, for an editor to show. It points into the checker that filled it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "check/checker.h"
#include "frontend/syntax.h"

namespace opc::check {

class ExprChecker;
struct Module;
struct Operand;

struct Record {
  struct File {
    const syntax::File* syntax = nullptr;
    const Package* package = nullptr;
    std::vector<FileId> imports;  // one for each of the file's; none where it failed
  };

  // What `name := value` binds in one instantiation.
  struct Binding {
    const Signature* owner;
    std::vector<Kind> types;  // as Graph::types
    Kind kind;
    bool weak;
    std::vector<std::string> shape;
    std::optional<constant::Value> value;  // of a constant
  };

  std::map<FileId, File> files;
  // By the span of the declared name. What an error has left unknown is missing.
  std::map<Span, Constant> constants;
  std::map<Span, const TypeSet*> sets;
  std::map<Span, const Attribute*> attributes;  // type parameters too
  std::map<Span, std::vector<Binding>> bindings;

  void add(const Module& module);
  void add(const ExprChecker& checker, Span name, const Operand& bound);
};

}  // namespace opc::check
