#include "check/instantiate.h"

#include <fmt/format.h>

#include <algorithm>

#include "check/body_checker.h"
#include "check/dependencies.h"
#include "check/gradients.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/source.h"
#include "support/limits.h"
#include "support/mapped.h"

namespace opc::check {
namespace {

// The combinations of a signature's type parameters and optional inputs.
class Combinations {
 public:
  // `matters` says whether to vary the attribute or input of that name.
  template <class Matters>
  Combinations(const Signature& signature, Matters matters)
      : signature_(signature), fixed_(signature.attributes.size(), Kind::Invalid) {
    for (size_t i = 0; i < signature.attributes.size(); ++i) {
      const Attribute& attribute = signature.attributes[i];
      if (!isTypeVariable(attribute) || !matters(attribute.name)) continue;
      TypeSet kinds = allowedKinds(attribute);
      if (kinds.size() == 1) {
        fixed_[i] = kinds[0];
        continue;
      }
      Variable& variable = variables_.emplace_back(Variable{attribute.name});
      for (const Kind kind : kinds) variable.choices.emplace_back(name(kind));
      types_.emplace_back(i, std::move(kinds));
    }
    for (size_t i = 0; i < signature.inputs.size(); ++i) {
      if (!signature.inputs[i].optional || !matters(signature.inputs[i].name)) continue;
      variables_.push_back({signature.inputs[i].name, {"given", "nil"}});
      optional_.push_back(i);
    }
    for (const Variable& variable : variables_) {
      count_ = std::min(count_ * variable.choices.size(), Limits::kInstantiations + 1);
    }
  }

  // Calls `check(checker, attributes, present)` for each, and keeps the instances unless there is an error.
  template <class Check>
  bool checkAll(Run& run, Module& module, Callable& callable, Place place, Check check) const {
    Findings findings;
    if (count_ > Limits::kInstantiations) {
      findings
          .report(signature_.span, code::kLimitExceeded,
                  fmt::format("`{}` has more than {} instantiations", signature_.name, Limits::kInstantiations))
          .note("each combination of its type parameters and optional inputs is one");
    }
    for (size_t combination = 0; combination < count_ && !findings.pastLimit(); ++combination) {
      Callable::Key key = keyOf(combination);
      const auto attributes = mapped<Operand>(
          key.first, [](Kind kind) { return kind == Kind::Invalid ? Operand{} : Operand::ofType({}, kind); });
      findings.enterCombination(combination);
      ExprChecker checker(run, module, findings, place);
      Instantiation& instance = checker.graph.instance;
      instance.name = run.sources->text(signature_.span);
      instance.types = key.first;
      instance.owner = &callable;
      check(checker, attributes, key.second);
      checkReach(checker, signature_);
      warnOfLateWidening(checker);
      checkDifferentiable(checker, signature_);
      if (findings.errors() > 0) continue;
      if (!run.keepBodies) {
        instance.results.clear();
        instance.updates.clear();
      }
      callable.instances[std::move(key)] = &module.instantiations.emplace_back(checker.graph.finish());
    }
    findings.flush(run, variables_);
    return findings.errors() == 0;
  }

 private:
  Callable::Key keyOf(size_t combination) const {
    const std::vector<size_t> chosen = choicesOf(combination, variables_);
    Callable::Key key(fixed_, std::vector(signature_.inputs.size(), true));
    for (size_t v = 0; v < types_.size(); ++v) key.first[types_[v].first] = types_[v].second[chosen[v]];
    for (size_t v = 0; v < optional_.size(); ++v) key.second[optional_[v]] = chosen[types_.size() + v] == 0;
    return key;
  }

  const Signature& signature_;
  std::vector<Kind> fixed_;  // by the attribute's position: its kind, if it allows only one
  std::vector<Variable> variables_;
  std::vector<std::pair<size_t, TypeSet>> types_;  // by the attribute's position
  std::vector<size_t> optional_;
  size_t count_ = 1;
};

// The names that sizes and requirements depend on: those written, and the types and sizes' owners behind them.
std::unordered_set<std::string_view> namesInSizes(const syntax::File& file, const syntax::Op& op,
                                                  const Signature& signature) {
  const std::unordered_set<std::string_view> sizeNames(signature.sizeNames.begin(), signature.sizeNames.end());
  std::unordered_set<std::string_view> names;
  for (const syntax::Assertion& requirement : op.requirements) collectNames(file, requirement.condition, names);
  for (const syntax::SizeMember& size : op.sizes) collectNames(file, size.value, names);
  for (const auto* arguments : {&op.inputs, &op.outputs}) {
    for (const syntax::Argument& argument : *arguments) {
      if (!argument.shape) continue;
      for (const syntax::Dimension& dimension : argument.shape->dimensions) {
        const bool binds = arguments == &op.inputs && file[dimension.size].form == syntax::Form::Name;
        if (!binds || !sizeNames.contains(file.textOf(dimension.size))) collectNames(file, dimension.size, names);
      }
    }
  }
  for (const Argument& input : signature.inputs) {
    if (names.contains(input.name)) names.insert(input.typeAttr);
  }
  for (const Argument& input : signature.inputs) {
    if (!input.optional || !input.shape) continue;
    const auto matters = [&](const Dimension& d) {
      return d.form == Dimension::Form::Expression || names.contains(d.text);
    };
    if (std::ranges::any_of(input.shape->dimensions, matters)) names.insert(input.name);
  }
  return names;
}

}  // namespace

Operand typeOf(const Callable& callable, const Argument& argument, std::span<const Operand> attributes) {
  if (argument.typeAttr.empty()) return Operand::ofType(argument.typeSpan, argument.kind);
  Operand type = attributes[callable.numberOf(argument.typeAttr)];
  if (argument.widened || callable.func != nullptr) type.kind = wide(type.kind);
  return type;
}

bool instantiateOp(Run& run, Module& module, Callable& callable, const syntax::Op& op) {
  const Signature& signature = callable.signature;
  std::unordered_set<std::string_view> names;
  if (!signature.hasBody) names = namesInSizes(*module.file, op, signature);
  const Combinations combinations(signature,
                                  [&](std::string_view name) { return signature.hasBody || names.contains(name); });
  bool callableAtAll = false;
  const auto check = [&](ExprChecker& checker, std::span<const Operand> attributes, const std::vector<bool>& present) {
    callableAtAll |= checkOpInstance(checker, callable, op, attributes, present);
    callable.signature.acrossBatch |= checker.graph.instance.acrossBatch;
  };
  if (!combinations.checkAll(run, module, callable, Place::Op, check)) return false;
  if (!callableAtAll) {
    run.diagnostics.report(signature.span, code::kRequireFailed,
                           fmt::format("no choice of optional inputs meets the requirements of `{}`", signature.name));
  }
  return callableAtAll;
}

bool instantiateFunc(Run& run, Module& module, Callable& callable) {
  const Signature& signature = callable.signature;
  const auto check = [&](ExprChecker& checker, std::span<const Operand> types, const std::vector<bool>&) {
    GraphBuilder& graph = checker.graph;
    std::vector<Operand> arguments;
    for (const Argument& input : signature.inputs) {
      const Kind kind = typeOf(callable, input, types).kind;
      const auto number = static_cast<uint32_t>(arguments.size());
      const TermId term = graph.add({.form = TermForm::Input, .kind = kind, .number = number, .span = input.span});
      graph.instance.inputs.push_back({graph[term].kind});
      arguments.push_back(Operand::ofTerm(input.span, kind, term));
    }
    graph.instance.outputs.push_back({sized(typeOf(callable, signature.outputs[0], types).kind, *run.target)});
    graph.instance.results.push_back(checker.term(checkFuncBody(checker, callable, types, arguments)));
  };
  return Combinations(signature, [](std::string_view) { return true; })
      .checkAll(run, module, callable, Place::Func, check);
}

Operand checkFuncBody(ExprChecker& checker, const Callable& callable, std::span<const Operand> types,
                      std::span<const Operand> arguments) {
  const syntax::Func& func = *callable.func;
  for (size_t i = 0; i < types.size(); ++i)
    checker.scope.declare({func.typeParameters[i].name, Local::Role::Type, types[i]});
  for (size_t i = 0; i < arguments.size(); ++i) {
    checker.scope.declare({func.parameters[i].name, Local::Role::Input, arguments[i]});
  }
  return BodyChecker(checker, callable.signature)
      .checkFunc(func.body, typeOf(callable, callable.signature.outputs[0], types));
}

}  // namespace opc::check
