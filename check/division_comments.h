// Finds `half := D // 2`, which is Python's division but binds D here.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "check/expr_checker.h"

namespace opc::check {

// A comment may name a constant that is declared later, so the comments of a file are judged after its declarations.
class DivisionComments {
 public:
  // `dividend` is a run-time integer. Keeps the comment after it, if that looks like code.
  void note(ExprChecker& checker, ExprId dividend);
  // Reports the comments that read as a divisor, and gives the ops and funcs that have one.
  std::set<const Callable*> report(Run& run, const Module& module) const;
  size_t size() const { return comments_.size(); }

 private:
  // A local name that a comment uses. The operand's term is gone with its graph.
  struct Name {
    syntax::Identifier name;
    Local::Role role;
    Operand operand;
    size_t rank;
  };
  struct Comment {
    const Callable* owner;
    Place place;
    Span rest;
    std::vector<std::vector<Name>> scopes;  // one for each instantiation
  };

  static void declare(ExprChecker& checker, const std::vector<Name>& names);

  std::map<Span, Comment> comments_;  // by their slashes
};

}  // namespace opc::check
