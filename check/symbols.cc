#include "check/symbols.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace opc::check {

size_t SymbolNames::hash(std::string_view name) { return XXH3_64bits(name.data(), name.size()); }

std::string_view SymbolNames::text(SymbolId id) const { return module->nameOf(module->symbols[id]).text; }

[[gnu::flatten]] SymbolId Module::find(std::string_view name) const {
  const auto found = names.find(name);
  return found == names.end() ? SymbolId{} : *found;
}

syntax::Identifier Module::nameOf(const Symbol& symbol) const {
  using Of = Symbol::Of;
  switch (symbol.of) {
    case Of::Const:
      return file->consts[symbol.index].name;
    case Of::Type:
      return file->types[symbol.index].name;
    case Of::Func:
      return file->funcs[symbol.index].name;
    case Of::Op:
      return file->ops[symbol.index].name;
    case Of::Import:
      break;
  }
  return {imports[symbol.index]->package.name, file->imports[symbol.index].span};
}

}  // namespace opc::check
