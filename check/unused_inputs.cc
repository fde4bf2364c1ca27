#include "check/unused_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "diagnostics/codes/body.h"

namespace opc::check {
namespace {

using syntax::ExprId;
using syntax::Form;
using Names = std::unordered_set<std::string_view>;

constexpr std::string_view kBatch = "...";

// Finds the names of the signature that the outputs, refs and requirements depend on. It walks a block backwards, so
// that it knows at `t := x * w` whether anything needs `t`.
class Needs {
 public:
  Needs(const syntax::File& file, const syntax::Op& op) : file_(file) {
    for (const syntax::Argument& input : op.inputs) inputs_.insert(input.name.text);
    block(op.body);
    for (const syntax::Assertion& requirement : op.requirements) expression(requirement.condition);
    for (const syntax::SizeMember& size : op.sizes) expression(size.value);
    for (const syntax::Argument& output : op.outputs) {
      expression(output.type);
      need(kBatch);  // an output has it, or the batch adds to it
      sizes(output, true);
    }
    for (const syntax::Argument& input : op.inputs) sizes(input, false);
  }

  bool has(std::string_view name) const { return needed_.contains(name); }

 private:
  // The bindings and loop variables of one name that hide the signature's, innermost last: whether each is needed.
  using Hiding = std::vector<bool>;

  void need(std::string_view name) {
    const auto hiding = hidden_.find(name);
    if (hiding == hidden_.end() || hiding->second.empty()) {
      needed_.insert(name);
    } else {
      hiding->second.back() = true;
    }
  }

  void enter(ExprId name) { hidden_[file_.textOf(name)].push_back(file_.textOf(name) == "_"); }

  // Returns whether it was needed.
  bool leave(ExprId name) {
    Hiding& hiding = hidden_[file_.textOf(name)];
    const bool needed = hiding.back();
    hiding.pop_back();
    return needed;
  }

  // A size that stands alone in an input is given by it, not needed.
  void sizes(const syntax::Argument& argument, bool output) {
    if (!argument.shape) return;
    for (const auto& [size, axis, run, each] : argument.shape->dimensions) {
      if (output || file_[size].form != Form::Name || inputs_.contains(file_.textOf(size))) expression(size);
      if (axis) expression(axis);
    }
  }

  void block(const syntax::Block& statements) {
    const auto binds = [](const syntax::Statement& each) {
      return each.declares() && each.form != syntax::Statement::Form::For;
    };
    for (const syntax::Statement& statement : statements) {
      if (!binds(statement)) continue;
      for (const ExprId target : statement.targets) enter(target);
    }
    for (auto statement = statements.rbegin(); statement != statements.rend(); ++statement) {
      if (statement->form == syntax::Statement::Form::For) {
        enter(statement->targets[0]);
        block(statement->branches[0].body);
        leave(statement->targets[0]);
        expression(statement->values[0]);
        continue;
      }
      std::vector<bool> needed(statement->targets.size(), true);
      for (size_t i = needed.size(); i-- > 0;) {
        if (binds(*statement)) {
          needed[i] = leave(statement->targets[i]);
        } else {
          expression(statement->targets[i]);
        }
      }
      for (const ExprId size : statement->sizes) expression(size);
      const bool paired = statement->values.size() == needed.size();
      for (size_t i = 0; i < statement->values.size(); ++i) {
        if (paired ? needed[i] : std::ranges::count(needed, true) > 0) expression(statement->values[i]);
      }
      for (const syntax::Branch& branch : statement->branches) {
        if (branch.condition) expression(branch.condition);
        block(branch.body);
      }
    }
  }

  void expression(ExprId expr) {
    for (; file_[expr].form == Form::Binary; expr = file_.children(expr)[0]) expression(file_.children(expr)[1]);
    std::span<const ExprId> parts = file_.children(expr);
    switch (file_[expr].form) {
      case Form::Name:
        return need(file_.textOf(expr));
      case Form::Selector:
        return expression(parts[0]);
      case Form::Keyword:
        return expression(parts[1]);
      case Form::Builder:
      case Form::Generator:
        return loops(parts);
      case Form::Call:  // `mean(x)` looks past an input named `mean`
        if (inputs_.contains(file_.textOf(parts[0]))) parts = parts.subspan(1);
        break;
      default:
        break;
    }
    for (const ExprId part : parts) expression(part);
  }

  void loops(std::span<const ExprId> parts) {
    for (const ExprId part : parts.subspan(1)) {
      file_[part].form == Form::Batch ? need(kBatch) : expression(file_.children(part).back());
      if (declaresName(file_[part].form)) enter(file_.children(part)[0]);
    }
    expression(parts[0]);
    for (const ExprId part : parts.subspan(1)) {
      if (declaresName(file_[part].form)) leave(file_.children(part)[0]);
    }
  }

  const syntax::File& file_;
  Names inputs_;
  Names needed_;
  std::unordered_map<std::string_view, Hiding> hidden_;
};

// The sizes, the batch and the type parameter that a call learns from the input.
std::vector<std::string_view> toldBy(const Argument& input) {
  std::vector<std::string_view> names;
  if (!input.typeAttr.empty() && !input.widened) names.emplace_back(input.typeAttr);
  if (input.shape->batched) names.push_back(kBatch);
  if (!input.lengthAttr.empty()) names.emplace_back(input.lengthAttr);
  for (const Dimension& dimension : input.shape->dimensions) {
    if (dimension.form == Dimension::Form::Name) names.emplace_back(dimension.text);
    if (!dimension.binds.empty()) names.emplace_back(dimension.binds);
  }
  return names;
}

}  // namespace

bool warnOfUnusedInputs(const syntax::File& file, const syntax::Op& op, const Signature& signature,
                        Diagnostics& diagnostics) {
  const Needs needs(file, op);
  Names told;
  bool warned = false;
  const auto listenTo = [&](const Argument& input) {
    if (input.optional) return;  // it tells nothing while it is nil
    for (const std::string_view name : toldBy(input)) told.insert(name);
  };
  for (const Argument& input : signature.inputs) {
    if (needs.has(input.name)) listenTo(input);
  }
  for (const Argument& input : signature.inputs) {
    if (needs.has(input.name) || input.name == "_") continue;
    if (std::ranges::any_of(toldBy(input), [&](auto name) { return needs.has(name) && !told.contains(name); })) {
      listenTo(input);
      continue;
    }
    diagnostics.report(input.span, code::kUnusedInput, fmt::format("the input `{}` is never used", input.name))
        .help(fmt::format("use it or remove it; if callers must pass it all the same, write `_ = {}`",
                          input.optional ? input.name + " != nil" : input.name));
    warned = true;
  }
  return warned;
}

}  // namespace opc::check
