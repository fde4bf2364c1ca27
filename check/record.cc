#include "check/record.h"

#include "check/expr_checker.h"
#include "check/sizes.h"

namespace opc::check {

void Record::add(const Module& module) {
  File& file = files[module.file->id] = {module.file, &module.package};
  for (const Module* import : module.imports) file.imports.push_back(import != nullptr ? import->file->id : FileId{});
  for (const Symbol& symbol : module.symbols) {
    if (symbol.state != Symbol::State::Valid) continue;
    const auto [name, span] = module.nameOf(symbol);
    if (symbol.of == Symbol::Of::Const) constants[span] = {name, symbol.kind, symbol.value};
    if (symbol.of == Symbol::Of::Type) sets[span] = &module.sets[symbol.index];
  }
  for (const auto* callables : {&module.funcs, &module.ops}) {
    for (const Callable& callable : *callables) {
      for (const Attribute& attribute : callable.signature.attributes) attributes[attribute.span] = &attribute;
    }
  }
}

void Record::add(const ExprChecker& checker, Span name, const Operand& bound) {
  if (checker.folder != nullptr) return;  // it would hold for one call only
  if (!bound.isConstant() && bound.mode != Mode::Value) return;
  const Instantiation& instance = checker.graph.instance;
  Binding binding{&instance.owner->signature, instance.types, bound.kind, bound.weak};
  if (bound.isConstant()) {
    binding.value = bound.value;
  } else {
    for (const TermId size : checker.graph.shapeOf(bound.term))
      binding.shape.push_back(spelledSize(checker, size).value_or("?"));
  }
  bindings[name].push_back(std::move(binding));
}

}  // namespace opc::check
