// Turns ANTLR's parse trees of expressions into Exprs. Only for this folder's sources.
#pragma once

#include <initializer_list>

#include "frontend/generated_parser.h"
#include "frontend/syntax.h"
#include "frontend/syntax_errors.h"
#include "support/mapped.h"

namespace opc::syntax {

// Each gives no id for a null context.
class ExpressionBuilder {
 public:
  ExpressionBuilder(File& file, const TokenCursor& cursor, SyntaxErrors& errors)
      : file_(file), cursor_(cursor), errors_(errors) {}

  ExprId build(const Rules::ExprContext* context);
  ExprId build(const Rules::OperandContext* context);
  ExprId build(const Rules::ValueContext* context);
  ExprId build(const Rules::ListContext* context);
  ExprId build(const Rules::TypeNameContext* context);
  ExprId build(const Rules::SettingContext* context);
  ExprId build(const Rules::SubscriptContext* context);
  ExprId leaf(const antlr4::Token* token);
  Dimension build(const Rules::DimensionContext& context);

  template <class Context>
  std::vector<ExprId> buildAll(const std::vector<Context*>& contexts) {
    return mapped<ExprId>(contexts, [this](const Context* context) { return build(context); });
  }

 private:
  ExprId add(Form form, uint32_t begin, uint32_t end, std::initializer_list<ExprId> children,
             Operator op = Operator::Add);
  // Takes its children off `pending_`, from `first` on.
  ExprId addPending(Form form, uint32_t begin, uint32_t end, size_t first);
  ExprId prefixed(const antlr4::Token* prefix, ExprId operand);
  ExprId keyword(ExprId name, const Rules::ValueContext* value);
  ExprId chain(const Rules::ExprContext& context, ExprId left, size_t& next, int lowest);
  ExprId primary(const Rules::OperandContext& context);
  ExprId suffixed(ExprId operand, const Rules::SuffixContext& context);
  ExprId generator(ExprId element, const Rules::LoopsContext& context);
  void pushClauses(const Rules::LoopsContext& context);
  void deepen(const antlr4::Token* token);

  File& file_;
  const TokenCursor& cursor_;
  SyntaxErrors& errors_;
  std::vector<ExprId> pending_;
  int operands_ = 0;  // those being built
  int height_ = 0;    // the most brackets, prefixes and suffixes around one token of the innermost of them
};

}  // namespace opc::syntax
