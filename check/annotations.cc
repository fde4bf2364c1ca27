#include <fmt/format.h>

#include "check/attributes.h"
#include "check/signatures.h"
#include "diagnostics/codes/body.h"
#include "support/mapped.h"

namespace opc::check {
namespace {

using syntax::Form;

Diagnostic& bad(ExprChecker& c, Span span, std::string message) {
  return c.findings.report(span, code::kBadAnnotation, std::move(message));
}

// A boolean, an integer, a string or a list of these.
std::optional<AttrValue> optionValue(ExprChecker& c, ExprId expr) {
  if (c.file[expr].form == Form::List) {
    AttrValue::List items;
    for (const ExprId item : c.file.children(expr)) {
      std::optional<AttrValue> value = optionValue(c, item);
      if (!value) return std::nullopt;
      items.push_back(std::move(*value));
    }
    return AttrValue{std::move(items), c.file.spanOf(expr)};
  }
  const Operand x = c.constantValue(expr, "an option");
  if (x.invalid()) return std::nullopt;
  const Kind kind = is(x.kind, kBoolean) ? Kind::Bool : is(x.kind, kString) ? Kind::String : Kind::Int64;
  return attributeValue(c, expr, {AttrClass::Scalar, kind});
}

void applyTensorFlow(ExprChecker& c, const syntax::Annotation& annotation, Signature& signature) {
  for (const ExprId argument : annotation.arguments) {
    if (c.file[argument].form != Form::Keyword) {
      bad(c, c.file.spanOf(argument), "`@tf` takes options of the form key = value");
      continue;
    }
    const ExprId key = c.file.children(argument)[0];
    if (std::optional<AttrValue> value = optionValue(c, c.file.children(argument)[1])) {
      signature.tensorflow.push_back({std::string(c.file.textOf(key)), c.file.spanOf(key), std::move(*value)});
    }
  }
}

void applyTorch(ExprChecker& c, const syntax::Annotation& annotation, Signature& signature) {
  const std::vector<ExprId>& arguments = annotation.arguments;
  if (arguments.size() != 1 || c.file[arguments[0]].form != Form::Keyword ||
      c.file.textOf(c.file.children(arguments[0])[0]) != "schema") {
    bad(c, annotation.name.span, "`@torch` takes a schema")
        .help("write @torch(schema = \"ns::f(Tensor x) -> Tensor\")");
    return;
  }
  signature.torchSchema = attributeValue(c, c.file.children(arguments[0])[1], {AttrClass::Scalar, Kind::String});
}

void applyDeprecated(ExprChecker& c, const syntax::Annotation& annotation, Signature& signature) {
  if (annotation.arguments.size() != 2) {
    bad(c, annotation.name.span, "`@deprecated` takes a version and a reason").help("write @deprecated(2, \"use X\")");
    return;
  }
  const auto version = attributeValue(c, annotation.arguments[0], {AttrClass::Scalar, Kind::Int32});
  const auto why = attributeValue(c, annotation.arguments[1], {AttrClass::Scalar, Kind::String});
  if (version && why) signature.deprecation = {std::get<int64_t>(version->value), std::get<std::string>(why->value)};
}

void applyGradient(ExprChecker& c, const syntax::Annotation& annotation, Signature& signature) {
  signature.gradient = "";
  if (annotation.arguments.empty()) return;
  const std::string_view name = c.file.textOf(annotation.arguments[0]);
  const SymbolId id = c.module.find(name);
  if (annotation.arguments.size() == 1 && id && c.module.symbols[id].of == Symbol::Of::Op) {
    signature.gradient = name;
  } else if (!c.module.incomplete) {
    Diagnostic& fault =
        bad(c, c.file.spanOf(annotation.arguments.back()), "`@grad` takes nothing, or the name of one op of this file");
    const auto nameOf = [](const syntax::Op& op) { return op.name.text; };
    if (c.run.suggestionsLeft-- > 0) fault.suggest(name, mapped<std::string_view>(c.file.ops, nameOf));
  }
}

}  // namespace

void applyAnnotations(ExprChecker& c, const syntax::Op& op, Signature& signature) {
  const std::map<std::string_view, bool*> flags = {
      {"stateful", &signature.stateful}, {"commutative", &signature.commutative}, {"aggregate", &signature.aggregate}};
  std::map<std::string_view, Span> seen;
  for (const syntax::Annotation& annotation : op.annotations) {
    const auto& [name, span] = annotation.name;
    const auto flag = flags.find(name);
    if (name == "tf") {
      applyTensorFlow(c, annotation, signature);
    } else if (!seen.emplace(name, span).second) {
      bad(c, span, fmt::format("`@{}` is given twice", name)).related(seen[name], "first here");
    } else if (name == "deprecated") {
      applyDeprecated(c, annotation, signature);
    } else if (name == "torch") {
      applyTorch(c, annotation, signature);
    } else if (name == "grad") {
      applyGradient(c, annotation, signature);
    } else if (flag == flags.end()) {
      bad(c, span, fmt::format("there is no annotation `@{}`", name))
          .suggest(name, {"stateful", "commutative", "aggregate", "deprecated", "grad", "tf", "torch"});
    } else if (!annotation.arguments.empty()) {
      bad(c, c.file.spanOf(annotation.arguments[0]), fmt::format("`@{}` takes no arguments", name));
    } else {
      *flag->second = true;
    }
  }
}

}  // namespace opc::check
