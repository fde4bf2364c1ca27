#include "bindings/python/functions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "backend/names.h"
#include "backend/quote.h"
#include "signature/gradient.h"
#include "support/mapped.h"

namespace opc::bindings::python {
namespace {

constexpr size_t kLineLength = 120;

// Python gives a meaning to names that start with two underscores.
std::string safeName(std::string_view name) {
  std::string safe = pythonName(name);
  return safe.starts_with("__") ? "x" + safe : safe;
}

std::string indented(std::string_view text, std::string_view indent) {
  std::string lines;
  for (size_t i = 0; i < text.size(); ++i) {
    lines += text[i];
    if (text[i] == '\n' && i + 1 < text.size() && text[i + 1] != '\n') lines += indent;
  }
  return lines;
}

std::string docstringOf(std::string_view text, std::string_view indent) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    const std::string_view line = text.substr(0, end);
    const std::string literal = pythonString(line.substr(0, line.find_last_not_of(" \t\r") + 1));
    lines.push_back(literal.substr(1, literal.size() - 2));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return indented(fmt::format("\"\"\"{}{}\"\"\"", fmt::join(lines, "\n"), lines.size() > 1 ? "\n" : ""), indent);
}

class FunctionWriter {
 public:
  FunctionWriter(const Signature& signature, const Dialect& dialect, const std::set<std::string>& functions)
      : signature_(signature), dialect_(dialect), functions_(functions) {}

  Function write(std::string name) const {
    Function function{.name = std::move(name)};
    for (const Argument& input : signature_.inputs) function.inputs.push_back(parameter(input));
    // Only the last inputs can be left out.
    for (size_t i = function.inputs.size(); i > 0 && signature_.inputs[i - 1].optional; --i) {
      function.inputs[i - 1].defaultValue = "None";
    }
    for (const Attribute& attribute : signature_.attributes) function.attributes.push_back(parameter(attribute));
    makeNamesDistinct(function);
    addResults(function);
    function.docstring = "    " + docstringOf(documentation(function), "    ") + "\n";
    return function;
  }

 private:
  // An op may be called Float or List, and its function then hides the builtin.
  std::string builtin(const std::string& name) const {
    return functions_.contains(name) ? "_rt.builtins." + name : name;
  }

  void makeNamesDistinct(Function& function) const {
    std::vector<Parameter*> parameters;
    std::vector<std::string> names;
    for (auto* list : {&function.inputs, &function.attributes}) {
      for (Parameter& each : *list) {
        if (each.name.empty()) continue;
        parameters.push_back(&each);
        names.push_back(each.name);
      }
    }
    std::vector<std::string_view> taken = {"_rt", "_result"};
    for (const auto* list : {&dialect_.globals, &dialect_.locals})
      taken.insert(taken.end(), list->begin(), list->end());
    names = distinctNames(std::move(names), taken);
    for (size_t i = 0; i < names.size(); ++i) parameters[i]->name = std::move(names[i]);
  }

  void addResults(Function& function) const {
    const auto add = [&](const Argument& argument) {
      const std::string hint = isList(signature_, argument) ? fmt::format("{}[{}]", builtin("list"), dialect_.tensor)
                                                            : std::string(dialect_.tensor);
      function.results.push_back(argument.optional ? hint + " | None" : hint);
    };
    for (const Argument& input : signature_.inputs) {
      if (input.ref && dialect_.returnsRefs) add(input);
    }
    for (const Argument& output : signature_.outputs) add(output);
    function.resultHint = function.results.empty() ? "None" : function.results.front();
    if (function.results.size() > 1) {
      function.resultHint = fmt::format("{}[{}]", builtin("tuple"), fmt::join(function.results, ", "));
    }
  }

  Parameter parameter(const Argument& input) const {
    std::string hint(input.ref ? dialect_.tensor : dialect_.input);
    if (isList(signature_, input)) hint = fmt::format("_rt.Sequence[{}]", hint);
    return {safeName(input.name), input.optional ? hint + " | None" : hint, ""};
  }

  // Not if its inputs may all be absent, or be empty lists.
  bool alwaysInferred(const Attribute& attribute) const {
    return std::ranges::any_of(signature_.inputs, [&](const Argument& input) {
      if (input.optional) return false;
      if (input.lengthAttr == attribute.name) return true;
      if (input.typeAttr != attribute.name || input.widened) return false;
      if (input.lengthAttr.empty()) return true;
      const std::optional<AttrValue>& least = signature_.findAttribute(input.lengthAttr)->minimum;
      return least && std::get<int64_t>(least->value) > 0;
    });
  }

  Parameter parameter(const Attribute& attribute) const {
    const bool named = dialect_.namesInferredTypes && attribute.type.of == AttrClass::Type;
    if (alwaysInferred(attribute) && !named) return {};
    Parameter parameter{safeName(attribute.name), hintOf(attribute.type), ""};
    if (attribute.type.list) parameter.hint = fmt::format("_rt.Sequence[{}]", parameter.hint);
    if (attribute.defaultValue) parameter.defaultValue = literal(*attribute.defaultValue, attribute.type);
    if (signature_.isInferred(attribute) || (attribute.defaultValue && parameter.defaultValue.empty())) {
      parameter.defaultValue = "None";
      if (!parameter.hint.ends_with(" | None")) parameter.hint += " | None";
    }
    return parameter;
  }

  std::string hintOf(AttrType type) const {
    if (type.of == AttrClass::Type) return std::string(dialect_.dtype);
    if (type.of == AttrClass::Shape) return fmt::format("_rt.Sequence[{} | None] | None", builtin("int"));
    if (type.of == AttrClass::Tensor) return std::string(dialect_.input);
    if (type.of == AttrClass::Func) return builtin("str");
    if (is(type.kind, kString)) return builtin("str") + " | " + builtin("bytes");
    if (is(type.kind, kBoolean)) return builtin("bool");
    return builtin(is(type.kind, kComplex) ? "complex" : is(type.kind, kFloat) ? "float" : "int");
  }

  // With the digits that the author wrote, if they give the value back.
  static std::string floatLiteral(double number, Kind kind) {
    if (std::isnan(number)) return "_rt.nan";
    if (std::isinf(number)) return number < 0 ? "-_rt.inf" : "_rt.inf";
    const double shortest = std::strtod(fmt::format("{}", static_cast<float>(number)).c_str(), nullptr);
    return cppDouble(kind != Kind::Float64 && static_cast<float>(shortest) == number ? shortest : number);
  }

  static std::string textLiteral(const std::string& bytes) {
    if (utf8::is_valid(bytes)) return pythonString(bytes);
    std::string literal = "b\"";
    for (const unsigned char byte : bytes) literal += fmt::format("\\x{:02x}", byte);
    return literal + '"';
  }

  // Empty if Python has none.
  std::string literal(const AttrValue& value, AttrType type) const {
    if (const auto* list = std::get_if<AttrValue::List>(&value.value)) {
      std::vector<std::string> items;
      for (const AttrValue& item : *list) items.push_back(literal(item, type));
      if (std::ranges::any_of(items, &std::string::empty)) return "";
      return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
    }
    if (const auto* truth = std::get_if<bool>(&value.value)) return *truth ? "True" : "False";
    if (const auto* number = std::get_if<int64_t>(&value.value)) {
      return is(type.kind, kUnsigned) ? std::to_string(static_cast<uint64_t>(*number)) : std::to_string(*number);
    }
    if (const auto* number = std::get_if<double>(&value.value)) return floatLiteral(*number, type.kind);
    if (const auto* number = std::get_if<std::complex<double>>(&value.value)) {
      if (!std::isfinite(number->real()) || !std::isfinite(number->imag())) return "";
      return fmt::format("{} {} {}j", floatLiteral(number->real(), partOf(type.kind)), number->imag() < 0 ? '-' : '+',
                         floatLiteral(std::abs(number->imag()), partOf(type.kind)));
    }
    if (const auto* bytes = std::get_if<std::string>(&value.value)) return textLiteral(*bytes);
    if (const auto* kind = std::get_if<Kind>(&value.value)) return dialect_.dtypeLiteral(*kind);
    return "";
  }

  std::string documentation(const Function& function) const {
    std::string text = (signature_.doc.empty() ? "Calls " + signature_.name + "." : signature_.doc) + "\n";
    const auto section = [&](std::string_view title, const std::string& entries) {
      if (!entries.empty()) text += fmt::format("\n{}:\n    {}", title, indented(entries, "    "));
    };
    const auto entry = [](const std::string& name, const std::string& doc) {
      return name.empty() || doc.empty() ? "" : fmt::format("{}: {}\n", name, indented(doc, "    "));
    };
    std::string parameters;
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      parameters += entry(function.inputs[i].name, signature_.inputs[i].doc);
    }
    for (size_t i = 0; i < function.attributes.size(); ++i) {
      parameters += entry(function.attributes[i].name, signature_.attributes[i].doc);
    }
    std::string outputs;
    for (const Argument& output : signature_.outputs) outputs += entry(output.name, output.doc);
    section("Declaration", declaration(signature_) + "\n");
    section("Args", parameters);
    section("Returns", outputs);
    if (const auto& deprecation = signature_.deprecation) {
      section("Deprecated", fmt::format("In version {}: {}\n", deprecation->version, deprecation->explanation));
    }
    return text;
  }

  const Signature& signature_;
  const Dialect& dialect_;
  const std::set<std::string>& functions_;  // the names of all in the module
};

void addDeclarations(std::vector<std::string>& declarations, std::span<const Parameter> parameters) {
  for (const auto& [name, hint, defaultValue] : parameters) {
    if (name.empty()) continue;
    declarations.push_back(fmt::format("{}: {}{}{}", name, hint, defaultValue.empty() ? "" : " = ", defaultValue));
  }
}

}  // namespace

std::string Function::define(std::string_view call, std::span<const Parameter> more) const {
  if (isHidden) return "";
  std::vector<std::string> declarations;
  addDeclarations(declarations, inputs);
  declarations.emplace_back("*");
  addDeclarations(declarations, attributes);
  addDeclarations(declarations, more);
  if (declarations.back() == "*") declarations.pop_back();
  std::string text = fmt::format("def {}({}) -> {}:", name, fmt::join(declarations, ", "), resultHint);
  if (text.size() > kLineLength && !declarations.empty()) {
    text = fmt::format("def {}(\n    {},\n) -> {}:", name, fmt::join(declarations, ",\n    "), resultHint);
  }
  if (results.empty()) return fmt::format("\n\n{}\n{}    {}\n", text, docstring, call);
  return fmt::format("\n\n{}\n{}    _result: {} = {}\n    return _result\n", text, docstring, resultHint, call);
}

std::vector<std::string> passed(std::span<const Parameter> parameters) {
  return mapped<std::string>(parameters, [](const Parameter& each) { return each.name.empty() ? "None" : each.name; });
}

std::vector<Function> functionsOf(const Interface& interface, const Dialect& dialect) {
  std::vector<std::string_view> taken = dialect.globals;
  taken.emplace_back("_rt");
  taken.insert(taken.end(), dialect.opNames.begin(), dialect.opNames.end());
  const std::vector<std::string> names = distinctNames(mapped<std::string>(interface.symbols, safeName), taken);
  const std::set<std::string> all(names.begin(), names.end());
  std::vector<Function> functions;
  functions.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    functions.push_back(FunctionWriter(interface.module.ops[i].signature, dialect, all).write(names[i]));
    functions.back().isHidden = isFurther(interface.module.ops[i].signature.derivation);
  }
  return functions;
}

std::string pythonBanner(const Interface& interface) {
  // Python would take `coding:` in the first two lines for the name of an encoding.
  return fmt::format("# Generated by opc. Do not edit.\n# ruff: noqa: E501, E741, E743\n# The source is {}.\n",
                     pythonString(interface.module.sourceName));
}

std::string moduleHead(const Interface& interface, std::span<const Function> functions, std::string_view imports) {
  const ir::Module& module = interface.module;
  std::string names;
  for (const Function& function : functions)
    names += function.isHidden ? "" : fmt::format("    \"{}\",\n", function.name);
  return fmt::format("{}{}\n\n{}\n__all__{} = [\n{}]\n", pythonBanner(interface),
                     docstringOf(module.doc.empty() ? "The ops of " + module.sourceName + "." : module.doc, ""),
                     imports, functions.empty() ? ": list[str]" : "", names);
}

}  // namespace opc::bindings::python
