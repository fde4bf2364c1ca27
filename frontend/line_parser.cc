#include "frontend/line_parser.h"

#include <fmt/format.h>

#include "frontend/expression_builder.h"
#include "frontend/literals.h"

namespace opc::syntax {

struct LineParser::Parts {
  Parts(File& file, const Lexer& lexer, TokenCursor& cursor, SyntaxErrors& errors)
      : file(file), lexer(lexer), errors(errors), parser(cursor), exprs(file, cursor, errors) {}

  Identifier identifier(const antlr4::Token* token) const {
    return {lexer.textOf(unwrap(token)), lexer.spanOf(unwrap(token))};
  }

  Span spanOf(const antlr4::ParserRuleContext& context) const {
    return lexer.spanOf(unwrap(context.start)).through(lexer.spanOf(unwrap(context.stop)));
  }

  // Adds a copy of `shared` for each name of the group. A name without a comment of its own has the group's.
  template <class Item, class Group>
  void addEach(std::vector<Item>& items, Item shared, const Group& group) const {
    const Span groupDoc = lexer.docAbove(unwrap(group.start));
    for (const antlr4::Token* name : group.names) {
      const Span doc = lexer.docAbove(unwrap(name));
      shared.name = identifier(name);
      shared.doc = doc.file ? doc : groupDoc;
      items.push_back(shared);
    }
  }

  std::vector<TypeParameter> typeParameters(const Rules::TypeParametersContext* context) {
    std::vector<TypeParameter> parameters;
    if (context == nullptr) return parameters;
    for (const Rules::TypeParameterGroupContext* group : context->groups) {
      const TypeParameter shared{.variadic = group->variadic != nullptr,
                                 .set = exprs.build(group->set),
                                 .defaultType = exprs.build(group->initial)};
      addEach(parameters, shared, *group);
    }
    return parameters;
  }

  std::optional<Shape> shape(const Rules::ShapeContext* context) {
    if (context == nullptr) return std::nullopt;
    Shape built{spanOf(*context), context->batch != nullptr};
    for (const Rules::DimensionContext* item : context->items) built.dimensions.push_back(exprs.build(*item));
    return built;
  }

  std::vector<Argument> arguments(const Rules::ArgumentsContext* context) {
    std::vector<Argument> built;
    if (context == nullptr) return built;
    for (const Rules::ArgumentGroupContext* group : context->groups) {
      if (group->initial != nullptr && identifier(group->initial).text != "nil") {
        errors.report(identifier(group->initial).span, "expected `nil`, the only default that a tensor can have");
      }
      Argument shared{.ref = group->ref != nullptr,
                      .optional = group->initial != nullptr,
                      .length = exprs.build(group->length),
                      .type = exprs.build(group->type),
                      .shape = shape(group->sizes)};
      addEach(built, std::move(shared), *group);
    }
    return built;
  }

  Assertion condition(const Rules::ConditionContext& context) {
    return {exprs.build(context.test), exprs.build(context.message)};
  }

  const File& file;
  const Lexer& lexer;
  SyntaxErrors& errors;
  GeneratedParser parser;
  ExpressionBuilder exprs;
  ConstLine constLine;
};

LineParser::LineParser(File& file, const Lexer& lexer, TokenCursor& cursor, SyntaxErrors& errors)
    : parts_(std::make_unique<Parts>(file, lexer, cursor, errors)) {}

LineParser::~LineParser() = default;

Identifier LineParser::packageClause() { return parts_->identifier(parts_->parser.parse(&Rules::packageClause).name); }

Import LineParser::importClause() {
  const Identifier path = parts_->identifier(parts_->parser.parse(&Rules::importClause).path);
  return {decodeString(path.text), path.span};
}

const ConstLine& LineParser::constLine() {
  const auto& context = parts_->parser.parse(&Rules::constLine);
  ConstLine& line = parts_->constLine;
  line.names.clear();
  line.values.clear();
  for (const antlr4::Token* name : context.names) line.names.push_back(parts_->identifier(name));
  line.type = parts_->exprs.build(context.type);
  for (const Rules::ExprContext* value : context.values) line.values.push_back(parts_->exprs.build(value));
  return line;
}

TypeDecl LineParser::typeDeclaration() {
  const auto& context = parts_->parser.parse(&Rules::typeDeclaration);
  return {parts_->identifier(context.name), parts_->exprs.build(context.set)};
}

Assertion LineParser::assertion() { return parts_->condition(*parts_->parser.parse(&Rules::assertion).test); }

Assertion LineParser::requirement() { return parts_->condition(*parts_->parser.parse(&Rules::requirement).test); }

SizeMember LineParser::sizeMember() {
  const auto& context = parts_->parser.parse(&Rules::sizeMember);
  return {parts_->identifier(context.name), parts_->exprs.build(context.size),
          parts_->lexer.docAbove(unwrap(context.start))};
}

void LineParser::funcHead(Func& func) {
  const auto& context = parts_->parser.parse(&Rules::funcHead);
  func.typeParameters = parts_->typeParameters(context.generics);
  for (const Rules::ParameterGroupContext* group : context.groups) {
    const ExprId type = parts_->exprs.build(group->type);
    for (const antlr4::Token* name : group->names) func.parameters.push_back({parts_->identifier(name), type});
  }
  func.result = parts_->exprs.build(context.result);
}

Annotation LineParser::annotation() {
  const auto& context = parts_->parser.parse(&Rules::annotation);
  return {parts_->identifier(context.name), parts_->exprs.buildAll(context.items)};
}

void LineParser::opHead(Op& op) {
  const auto& context = parts_->parser.parse(&Rules::opHead);
  op.typeParameters = parts_->typeParameters(context.generics);
  op.inputs = parts_->arguments(context.inputs);
  op.outputs = parts_->arguments(context.outputs);
}

Attribute LineParser::attribute() {
  const auto& context = parts_->parser.parse(&Rules::attribute);
  ExpressionBuilder& exprs = parts_->exprs;
  return {
      .name = parts_->identifier(context.name),
      .list = context.isList != nullptr,
      .type = exprs.build(context.type),
      .minimum = exprs.build(context.minimum),
      .allowed = context.allowedList != nullptr ? exprs.build(context.allowedList) : exprs.build(context.allowedSet),
      .defaultValue = exprs.build(context.initial),
      .doc = parts_->lexer.docAbove(unwrap(context.start))};
}

Statement LineParser::assignment() {
  const auto& context = parts_->parser.parse(&Rules::assignment);
  const Token& how = unwrap(context.how);
  const bool binds = how.kind == TokenKind::Define;
  Statement statement{binds ? Statement::Form::Bind : Statement::Form::Assign, parts_->spanOf(context),
                      parts_->exprs.buildAll(context.targets), parts_->exprs.buildAll(context.values)};
  if (how.kind == TokenKind::Update) {
    statement.form = Statement::Form::Update;
    statement.op = how.op;
    if (statement.targets.size() > 1 || statement.values.size() > 1) {
      parts_->errors.report(parts_->lexer.spanOf(how),
                            fmt::format("`{}` takes one target and one value", parts_->lexer.textOf(how)));
    }
  }
  for (const ExprId target : statement.targets) {
    if (!binds || parts_->file[target].form == Form::Name) continue;
    parts_->errors.report(parts_->file.spanOf(target), "expected a name before `:=`")
        .help("`:=` binds a new name; `=` sets an output, a `ref` or a variable");
    break;
  }
  return statement;
}

Statement LineParser::returnStatement() {
  const auto& context = parts_->parser.parse(&Rules::returnStatement);
  return {Statement::Form::Return, parts_->spanOf(context), {}, parts_->exprs.buildAll(context.values)};
}

Statement LineParser::variables() {
  const auto& context = parts_->parser.parse(&Rules::variables);
  if (context.type == nullptr && context.values.empty()) throw Mismatch{"a type or `=`"};
  ExpressionBuilder& exprs = parts_->exprs;
  Statement statement{Statement::Form::Var, parts_->spanOf(context)};
  for (const antlr4::Token* name : context.names) statement.targets.push_back(exprs.leaf(name));
  statement.type = exprs.build(context.type);
  statement.sizes = exprs.buildAll(context.sizes);
  statement.values = exprs.buildAll(context.values);
  return statement;
}

Statement LineParser::forHead() {
  const auto& context = parts_->parser.parse(&Rules::forHead);
  return {Statement::Form::For,
          parts_->spanOf(context),
          {parts_->exprs.leaf(context.name)},
          {parts_->exprs.build(context.extent)}};
}

ExprId LineParser::ifHead() { return parts_->exprs.build(parts_->parser.parse(&Rules::ifHead).test); }

ExprId LineParser::value() { return parts_->exprs.build(&parts_->parser.parse(&Rules::value)); }

}  // namespace opc::syntax
