// Parses one line with the generated parser and gives its part of the syntax tree.
#pragma once

#include <memory>

#include "frontend/syntax.h"
#include "frontend/syntax_errors.h"

namespace opc::syntax {

struct ConstLine {
  std::vector<Identifier> names;
  ExprId type;
  std::vector<ExprId> values;
};

// Each reads the grammar's rule of its name at the cursor, and stops before the end of the line or throws Mismatch.
class LineParser {
 public:
  LineParser(File& file, const Lexer& lexer, TokenCursor& cursor, SyntaxErrors& errors);
  ~LineParser();

  Identifier packageClause();
  Import importClause();
  const ConstLine& constLine();  // valid until the next
  TypeDecl typeDeclaration();
  Assertion assertion();
  void funcHead(Func& func);
  Annotation annotation();
  void opHead(Op& op);
  Attribute attribute();
  Assertion requirement();
  SizeMember sizeMember();
  Statement assignment();
  Statement returnStatement();
  Statement variables();
  ExprId ifHead();
  Statement forHead();
  ExprId value();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace opc::syntax
