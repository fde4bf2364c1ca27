#pragma once

#include <memory>
#include <string>
#include <vector>

#include "check/operand.h"

namespace opc::check {

// A name inside an op or a func.
struct Local {
  enum class Role : uint8_t { Type, Input, Ref, Output, Attribute, Size, Binding, Variable };

  syntax::Identifier name;
  Role role;
  Operand operand{};
  uint32_t number = 0;                     // of an input, an output or a variable
  std::unique_ptr<Diagnostic> unusable{};  // what reading it reports; the span is filled in then
  Id<Local> hides{};
};

// Nested blocks of local names.
class Scope {
 public:
  void declare(Local local) {
    Id<Local>& innermost = innermost_[local.name.text];
    local.hides = innermost;
    innermost = {static_cast<uint32_t>(locals_.size())};
    locals_.push_back(std::move(local));
  }

  // The pointer is valid until the next declaration.
  Local* find(std::string_view name) { return at(idOf(name)); }
  // The one that was declared when the mark was this.
  Local& atMark(size_t mark) { return locals_[mark]; }
  // Looks past values.
  const Local* findType(std::string_view name) {
    const Local* local = find(name);
    while (local != nullptr && local->role != Local::Role::Type) local = at(local->hides);
    return local;
  }
  bool declaredSince(size_t mark, std::string_view name) const {
    const Id<Local> id = idOf(name);
    return id && id.index >= mark;
  }

  size_t mark() const { return locals_.size(); }
  void leave(size_t mark) {
    for (; locals_.size() > mark; locals_.pop_back()) innermost_[locals_.back().name.text] = locals_.back().hides;
  }
  const std::vector<Local>& all() const { return locals_; }

 private:
  Id<Local> idOf(std::string_view name) const {
    if (locals_.empty()) return {};
    const auto found = innermost_.find(name);
    return found == innermost_.end() ? Id<Local>{} : found->second;
  }
  Local* at(Id<Local> id) { return id ? &locals_[id.index] : nullptr; }

  std::vector<Local> locals_;
  ByName<Id<Local>> innermost_;
};

}  // namespace opc::check
