#include "check/dependencies.h"

namespace opc::check {
namespace {

using syntax::ExprId;
using syntax::Form;

// Follows the rules of ExprChecker::name: a call or a type looks past local values, and only a call sees an op.
class Scanner {
 public:
  Scanner(const Module& module, std::vector<SymbolId>& found) : module_(module), file_(*module.file), found_(found) {}

  void scan(const syntax::Const& declaration) {
    expression(declaration.type, Position::Type);
    expression(declaration.value);
  }

  void scan(const syntax::TypeDecl& declaration) { expression(declaration.set, Position::Type); }

  void scan(const syntax::Func& func) {
    if (func.broken) return;
    typeParameters(func.typeParameters);
    for (const syntax::Parameter& parameter : func.parameters) expression(parameter.type, Position::Type);
    expression(func.result, Position::Type);
    for (const syntax::Parameter& parameter : func.parameters) declare(parameter.name.text);
    block(func.body);
  }

  void scan(const syntax::Op& op) {
    if (op.broken) return;
    for (const syntax::Annotation& annotation : op.annotations) {
      for (const ExprId argument : annotation.arguments) expression(argument);
    }
    for (const syntax::Attribute& attribute : op.attributes) {
      expression(attribute.type, Position::Type);
      for (const ExprId part : {attribute.minimum, attribute.allowed, attribute.defaultValue}) expression(part);
    }
    typeParameters(op.typeParameters);
    for (const syntax::Attribute& attribute : op.attributes) {
      declare(attribute.name.text);
      if (file_.textOf(attribute.type) == "type") types_.insert(attribute.name.text);
    }
    for (const syntax::Argument& output : op.outputs) declare(output.name.text);
    for (const syntax::Argument& input : op.inputs) declare(input.name.text);
    for (const syntax::SizeMember& size : op.sizes) declare(size.name.text);
    for (const syntax::Argument& input : op.inputs) declareSizes(input);
    for (const syntax::SizeMember& size : op.sizes) expression(size.value);
    for (const auto* arguments : {&op.inputs, &op.outputs}) {
      for (const syntax::Argument& each : *arguments) argument(each);
    }
    for (const syntax::Assertion& requirement : op.requirements) {
      expression(requirement.condition);
      expression(requirement.message);
    }
    block(op.body);
  }

 private:
  enum class Position : uint8_t { Value, Type, Callee };

  void declare(std::string_view name) {
    ++values_[name];
    declared_.push_back(name);
  }

  void leave(size_t mark) {
    for (; declared_.size() > mark; declared_.pop_back()) --values_[declared_.back()];
  }

  void typeParameters(const std::vector<syntax::TypeParameter>& parameters) {
    for (const syntax::TypeParameter& parameter : parameters) {
      expression(parameter.set, Position::Type);
      expression(parameter.defaultType, Position::Type);
    }
    for (const syntax::TypeParameter& parameter : parameters) types_.insert(parameter.name.text);
  }

  void declareSizes(const syntax::Argument& input) {
    if (!input.shape) return;
    for (const syntax::Dimension& dimension : input.shape->dimensions) {
      if (file_[dimension.size].form != Form::Name) continue;
      const SymbolId global = module_.find(file_.textOf(dimension.size));
      if (!global || module_.symbols[global].of != Symbol::Of::Const) declare(file_.textOf(dimension.size));
    }
  }

  void argument(const syntax::Argument& argument) {
    expression(argument.type, Position::Type);
    if (!argument.shape) return;
    for (const syntax::Dimension& dimension : argument.shape->dimensions) {
      expression(dimension.size);
      expression(dimension.axis);
    }
  }

  void block(const syntax::Block& statements) {
    const size_t mark = declared_.size();
    for (const syntax::Statement& statement : statements) {
      for (const ExprId value : statement.values) expression(value);
      for (const ExprId size : statement.sizes) expression(size);
      expression(statement.type, Position::Type);
      const size_t outside = declared_.size();
      for (const ExprId target : statement.targets) {
        if (statement.declares()) declare(file_.textOf(target));
        if (file_[target].form != Form::Name) expression(target);
      }
      for (const syntax::Branch& branch : statement.branches) {
        expression(branch.condition);
        block(branch.body);
      }
      if (statement.form == syntax::Statement::Form::For) leave(outside);
    }
    leave(mark);
  }

  void name(std::string_view text, Position position) {
    const SymbolId id = module_.find(text);
    if (!id || (!types_.empty() && types_.contains(text))) return;
    const Symbol::Of of = module_.symbols[id].of;
    if (of == Symbol::Of::Op && position != Position::Callee) return;
    // A set may stand among values, as the right side of `in` does, and depending on it never closes a cycle.
    const bool hidden = !values_.empty() && values_.contains(text) && values_[text] > 0;
    if (!hidden || position != Position::Value || of == Symbol::Of::Type) found_.push_back(id);
  }

  void expression(ExprId expr, Position position = Position::Value) {
    if (!expr) return;
    for (; file_[expr].form == Form::Binary; expr = file_.children(expr)[0])
      expression(file_.children(expr)[1], position);
    const std::span<const ExprId> children = file_.children(expr);
    switch (file_[expr].form) {
      case Form::Name:
        return name(file_.textOf(expr), position);
      case Form::Paren:
        return expression(children[0], position);
      case Form::Selector:
        return expression(children[0], Position::Type);
      case Form::Keyword:
        return expression(children[1]);
      case Form::Builder:
      case Form::Generator:
        return loops(children);
      default:
        for (size_t i = 0; i < children.size(); ++i) {
          const bool callee =
              file_[expr].form == Form::Call || (file_[expr].form == Form::Index && position == Position::Callee);
          expression(children[i], i == 0 && callee ? Position::Callee : Position::Value);
        }
    }
  }

  void loops(std::span<const ExprId> parts) {
    const size_t mark = declared_.size();
    for (const ExprId part : parts.subspan(1)) {
      if (file_[part].form != Form::Batch) expression(file_.children(part).back());
      if (declaresName(file_[part].form)) declare(file_.textOf(file_.children(part)[0]));
    }
    expression(parts[0]);
    leave(mark);
  }

  const Module& module_;
  const syntax::File& file_;
  std::vector<SymbolId>& found_;
  std::unordered_set<std::string_view> types_;
  ByName<int> values_;  // how many local values have each name
  std::vector<std::string_view> declared_;
};

}  // namespace

void appendDependencies(const Module& module, const Symbol& symbol, std::vector<SymbolId>& dependencies) {
  Scanner scanner(module, dependencies);
  switch (symbol.of) {
    case Symbol::Of::Const:
      return scanner.scan(module.file->consts[symbol.index]);
    case Symbol::Of::Type:
      return scanner.scan(module.file->types[symbol.index]);
    case Symbol::Of::Func:
      return scanner.scan(module.file->funcs[symbol.index]);
    case Symbol::Of::Op:
      return scanner.scan(module.file->ops[symbol.index]);
    case Symbol::Of::Import:
      return;
  }
}

void collectNames(const syntax::File& file, ExprId expr, std::unordered_set<std::string_view>& names) {
  for (std::vector<ExprId> stack = {expr}; !stack.empty();) {
    const ExprId next = stack.back();
    stack.pop_back();
    if (file[next].form == syntax::Form::Name) names.insert(file.textOf(next));
    stack.insert(stack.end(), file.children(next).begin(), file.children(next).end());
  }
}

std::vector<ExprId> linearNames(const syntax::File& file, ExprId expr) {
  std::vector<ExprId> names;
  std::unordered_set<std::string_view> others;
  for (std::vector<ExprId> stack = {expr}; !stack.empty();) {
    const ExprId next = stack.back();
    stack.pop_back();
    const auto [form, op] = std::pair(file[next].form, file[next].op);
    const bool adds = op == Operator::Add || op == Operator::Sub || op == Operator::Neg || op == Operator::Plus;
    if (form == Form::Name) {
      names.push_back(next);
    } else if (form == Form::Paren ||
               ((form == Form::Binary || form == Form::Unary) && (adds || op == Operator::Mul))) {
      stack.insert(stack.end(), file.children(next).begin(), file.children(next).end());
    } else {
      collectNames(file, next, others);
    }
  }
  std::erase_if(names, [&](ExprId name) { return others.contains(file.textOf(name)); });
  return names;
}

}  // namespace opc::check
