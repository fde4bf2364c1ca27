#pragma once

#include "frontend/line_parser.h"

namespace opc::syntax {

// Pairs the names of a `const` with their values, line by line. A `const` without parentheses is a group of one line.
class ConstGroup {
 public:
  ConstGroup(File& file, SyntaxErrors& errors) : file_(file), errors_(errors) {}

  void add(const ConstLine& line, Span doc);
  // Declares the names of a line with a syntax error. They, and the lines that repeat it, get the value `invalid`.
  void addBroken(const std::vector<Identifier>& names, ExprId invalid, Span doc);

 private:
  void checkCounts(const std::vector<Identifier>& names, bool repeats);
  void declare(const std::vector<Identifier>& names, bool repeats, Span doc);

  File& file_;
  SyntaxErrors& errors_;
  uint32_t iota_ = 0;
  // Of the last line that was more than names.
  ExprId type_;
  std::vector<ExprId> values_;
  ExprId invalid_;
  bool reported_ = false;
};

}  // namespace opc::syntax
