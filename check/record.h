// What the checker has learnt about names, for an editor to show. It points into the checker that filled it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "check/checker.h"
#include "frontend/syntax.h"

namespace opc::check {

class ExprChecker;
struct Module;
struct Operand;

using Fingerprints = std::unordered_set<uint64_t>;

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

  // If given, the checker skips the bodies of the file's ops that are in here, and adds those that pass.
  Fingerprints* passed = nullptr;
  // Adds the bindings of the body that holds a place, in case it was skipped.
  std::function<void(Span)> completeAt = [](Span) {};

  void add(const Module& module);
  void add(const ExprChecker& checker, Span name, const Operand& bound);
};

}  // namespace opc::check
