#include <fmt/format.h>

#include <algorithm>

#include "check/batch.h"
#include "check/expr_checker.h"
#include "check/foreign_names.h"
#include "check/prelude_loader.h"
#include "diagnostics/codes/body.h"
#include "diagnostics/codes/constant.h"

namespace opc::check {

Operand ExprChecker::resolve(ExprId expr, Wanted wanted) {
  while (expr && file[expr].form == syntax::Form::Paren) expr = file.children(expr)[0];
  if (!expr || file[expr].form != syntax::Form::Name) return operand(expr);
  Operand x = name(expr, wanted);
  x.span = file.spanOf(expr);
  return x;
}

Operand ExprChecker::name(ExprId expr, Wanted wanted) {
  const std::string_view text = file.textOf(expr);
  const Span span = file.spanOf(expr);
  if (text == "_") return fail(span, code::kNotAValue, "`_` is not a value");
  if (const Local* local = wanted == Wanted::Value ? scope.find(text) : scope.findType(text)) {
    if (local->unusable) {
      findings.add(*local->unusable).span = span;
      return {};
    }
    if (local->operand.invalid()) findings.inherit();
    const Operand& x = local->operand;
    graph.instance.namesTypeParameters |= local->role == Local::Role::Type;
    graph.instance.readsLists |= local->role == Local::Role::Attribute && x.term && !graph.shapeOf(x.term).empty();
    return x;
  }
  const SymbolId id = module.find(text);
  if (id && (module.symbols[id].of != Symbol::Of::Op || wanted == Wanted::Callee)) return global(module, id, span);
  const bool visible = module.inPrelude || !isInternal(text);
  if (const Operand* predeclared = visible ? findPredeclared(text) : nullptr) return *predeclared;
  if (id) return fail(span, code::kNotAValue, fmt::format("`{}` is an op, which can only be called", text));
  if (const Module* owner = visible ? run.prelude->find(text) : nullptr) return global(*owner, owner->find(text), span);
  if (visible && text == "_folding") {
    return Operand::ofConstant(span, Kind::UntypedBool, constant::Value::boolean(folder != nullptr));
  }
  if (text == "inf" || text == "nan") {
    return Operand::ofTerm(span, Kind::Float64, nonFinite(Kind::Float64, text == "nan", false, span), true);
  }
  if (text == kBatchIndex) return batchIndex(*this, span);
  if (text != "iota") return undefined(text, span, wanted);
  if (!iota) return fail(span, code::kUndefinedName, "`iota` has a value only in a `const` declaration");
  return Operand::ofConstant(span, Kind::UntypedInt, constant::Value::integer(*iota));
}

Operand ExprChecker::global(const Module& owner, SymbolId id, Span span) {
  const Symbol& symbol = owner.symbols[id];
  if (symbol.state != Symbol::State::Valid) return failSilently();  // it has a fault of its own, or is in a cycle
  switch (symbol.of) {
    case Symbol::Of::Const: {
      Operand x = ofConstant(span, symbol.kind, symbol.value);
      if (x.term) graph.rename(x.term, owner.nameOf(symbol).text);
      return x;
    }
    case Symbol::Of::Type: {
      const TypeSet& set = owner.sets[symbol.index];
      return set.size() == 1 ? Operand::ofType(span, set[0]) : Operand{.mode = Mode::Set, .entity = &set};
    }
    case Symbol::Of::Func:
      return {.mode = Mode::Function, .entity = &owner.funcs[symbol.index]};
    case Symbol::Of::Op:
      return {.mode = Mode::Function, .entity = &owner.ops[symbol.index]};
    case Symbol::Of::Import:
      return {.mode = Mode::Package, .entity = owner.imports[symbol.index]};
  }
  return {};
}

Operand ExprChecker::undefined(std::string_view text, Span span, Wanted wanted) {
  if (const Local* local = scope.find(text)) {
    const bool call = wanted == Wanted::Callee;
    findings
        .report(span, call ? code::kBadCall : code::kNotAType,
                fmt::format("`{}` is a value, not a {}", text, call ? "function" : "type"))
        .related(local->name.span, "declared here");
    return {};
  }
  if (unbound != nullptr && unbound->contains(text)) {
    return fail(
        span, code::kNotConstant,
        fmt::format("`{}` differs from call to call, so a default, a set or an attribute's type cannot use it", text));
  }
  if (module.incomplete) return failSilently();
  Diagnostic& fault = findings.report(span, code::kUndefinedName, fmt::format("`{}` is not defined", text));
  for (const KindInfo& row : kindTable()) {
    if (row.tensorflow == text) {
      fault.help(fmt::format("that type is `{}` here", row.name)).fix = Fix{span, std::string(row.name)};
      return {};
    }
  }
  if (hintAtForeignName(fault, text, wanted == Wanted::Callee) || run.suggestionsLeft-- <= 0) return {};
  std::vector<std::string_view> candidates;
  for (const Local& local : scope.all()) candidates.push_back(local.name.text);
  for (const Symbol& symbol : module.symbols) candidates.push_back(module.nameOf(symbol).text);
  std::ranges::copy(predeclaredNames(), std::back_inserter(candidates));
  fault.suggest(text, candidates);
  return {};
}

Operand ExprChecker::selector(ExprId expr) {
  const ExprId member = file.children(expr)[1];
  Operand base = resolve(file.children(expr)[0], Wanted::Type);
  if (base.invalid()) return base;
  if (base.mode == Mode::Type) return property(base.kind, member, file.spanOf(expr));
  if (base.mode != Mode::Package) {
    return fail(base.span, code::kNotAType, fmt::format("expected a type or a package, found {}", describe(base)));
  }
  const Module& owner = *std::get<const Module*>(base.entity);
  const std::string_view text = file.textOf(member);
  const SymbolId id = owner.find(text);
  if (id && owner.symbols[id].of != Symbol::Of::Import) return global(owner, id, file.spanOf(expr));
  if (owner.incomplete) return failSilently();
  std::vector<std::string_view> candidates;
  if (run.suggestionsLeft-- > 0) {
    for (const Symbol& symbol : owner.symbols) candidates.push_back(owner.nameOf(symbol).text);
  }
  findings
      .report(file.spanOf(member), code::kUndefinedName,
              fmt::format("the package {} has no `{}`", owner.package.name, text))
      .suggest(text, candidates);
  return {};
}

Operand ExprChecker::property(Kind kind, ExprId member, Span span) {
  const std::string_view text = file.textOf(member);
  const Target& target = *run.target;
  const Kind untyped = is(kind, kFloat) ? Kind::UntypedFloat : Kind::UntypedInt;
  const bool ordered = is(kind, kReal | kQuantized);
  if (text == "max" && ordered) return Operand::ofConstant(span, untyped, constant::highest(kind, target));
  if (text == "min" && ordered) return Operand::ofConstant(span, untyped, constant::lowest(kind, target));
  if (text == "eps" && is(kind, kFloat)) return Operand::ofConstant(span, untyped, constant::epsilon(kind));
  if (text == "tiny" && is(kind, kFloat)) return Operand::ofConstant(span, untyped, constant::smallestNormal(kind));
  if (text == "bits" && target.bitsOf(kind) != 0) {
    return Operand::ofConstant(span, Kind::UntypedInt, constant::Value::integer(target.bitsOf(kind)));
  }
  findings.report(file.spanOf(member), code::kUndefinedName, fmt::format("{} has no `{}`", opc::name(kind), text))
      .note("integers have `min`, `max` and `bits`, and floats also `eps` and `tiny`");
  return {};
}

Kind ExprChecker::type(ExprId expr) {
  const Operand x = resolve(expr, Wanted::Type);
  if (x.mode == Mode::Type) return x.kind;
  if (x.invalid()) return Kind::Invalid;
  Diagnostic& fault = findings.report(x.span, code::kNotAType, fmt::format("expected a type, found {}", describe(x)));
  if (x.mode == Mode::Set) {
    fault.help(fmt::format("declare a type parameter, `[T {}]`, and use T", run.sources->text(x.span)));
  }
  return Kind::Invalid;
}

std::optional<TypeSet> ExprChecker::typeSet(ExprId expr) { return asSet(resolve(expr, Wanted::Type)); }

std::optional<TypeSet> ExprChecker::asSet(const Operand& x) {
  if (x.mode == Mode::Type) return TypeSet{x.kind};
  if (x.mode == Mode::Set) return *std::get<const TypeSet*>(x.entity);
  if (!x.invalid()) fail(x.span, code::kNotAType, fmt::format("expected a set of types, found {}", describe(x)));
  return std::nullopt;
}

}  // namespace opc::check
