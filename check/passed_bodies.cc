#include "check/passed_bodies.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "check/dependencies.h"
#include "check/division_comments.h"
#include "check/instantiate.h"
#include "consteval/budget.h"
#include "frontend/unicode.h"

namespace opc::check {
namespace {

using Of = Symbol::Of;

void mix(uint64_t& hash, std::string_view text) { hash = XXH3_64bits_withSeed(text.data(), text.size(), hash); }
void mix(uint64_t& hash, uint64_t number) { hash = XXH3_64bits_withSeed(&number, sizeof number, hash); }

}  // namespace

PassedBodies::PassedBodies(Run& run, Module& module, Fingerprints& passed)
    : run_(run),
      module_(module),
      passed_(passed),
      offsets_(module.symbols.size()),
      fingerprints_(module.symbols.size()),
      skipped_(module.symbols.size()) {
  for (FileId file{0}; file.index < run.sources->size(); ++file.index) {
    if (file == module.file->id) continue;
    mix(otherFiles_, (*run.sources)[file].path);
    mix(otherFiles_, (*run.sources)[file].text);
  }
  for (SymbolId id{0}; id.index < module.symbols.size(); ++id.index) {
    const Symbol& symbol = module.symbols[id];
    if (symbol.of != Of::Func && symbol.of != Of::Op) continue;
    const bool isAnnotated = symbol.of == Of::Op && !module.file->ops[symbol.index].annotations.empty();
    const auto first = isAnnotated ? module.file->ops[symbol.index].annotations[0].name : module.nameOf(symbol);
    offsets_[id.index] = first.span.begin;
    starts_.push_back({first.span.begin, id});
  }
  for (const syntax::Op& op : module.file->ops) startsNameOfOp_[static_cast<unsigned char>(op.name.text[0])] = true;
  std::ranges::sort(starts_, {}, &Start::offset);
}

// Up to the next func or op.
std::string_view PassedBodies::textOf(SymbolId callable) const {
  const uint32_t begin = offsets_[callable.index];
  const auto next = std::ranges::upper_bound(starts_, begin, {}, &Start::offset);
  return module_.file->text.substr(begin, next == starts_.end() ? std::string_view::npos : next->offset - begin);
}

// An op that is named and not called is no dependency, but it may hide a function of the prelude. To take the end of
// a longer word for a name does no harm.
void PassedBodies::mixNamesOfOps(uint64_t& hash, std::string_view text) const {
  for (size_t at = 0; at < text.size(); ++at) {
    if (!startsNameOfOp_[static_cast<unsigned char>(text[at])]) continue;
    const std::string_view name = text.substr(at, syntax::nameLength(text.substr(at)));
    const SymbolId id = module_.find(name);
    if (id && module_.symbols[id].of == Of::Op) mix(hash, name);
    at += name.empty() ? 0 : name.size() - 1;
  }
}

uint64_t PassedBodies::ownFingerprint(SymbolId id) const {
  const Symbol& symbol = module_.symbols[id];
  const syntax::File& file = *module_.file;
  const std::string_view name = module_.nameOf(symbol).text;
  auto hash = static_cast<uint64_t>(run_.target->wordBits);
  mix(hash, name);
  mix(hash, static_cast<uint64_t>(symbol.of));
  if (symbol.of == Of::Const) {
    const syntax::Const& declaration = file.consts[symbol.index];
    for (const ExprId part : {declaration.type, declaration.value}) mix(hash, part ? file.textOf(part) : "");
    mix(hash, declaration.iota);
  } else if (symbol.of == Of::Type) {
    mix(hash, file.textOf(file.types[symbol.index].set));
  } else if (symbol.of == Of::Import) {
    mix(hash, file.imports[symbol.index].path);
    mix(hash, otherFiles_);
  } else {
    mix(hash, textOf(id));
    mixNamesOfOps(hash, textOf(id));
    mix(hash, module_.gradientOps.count(name));
  }
  return hash;
}

bool PassedBodies::skips(SymbolId id, std::span<const SymbolId> dependencies) {
  const Symbol& symbol = module_.symbols[id];
  uint64_t hash = ownFingerprint(id);
  const auto dependOn = [&](SymbolId other) {
    mix(hash, module_.symbols[other].of == Of::Import ? ownFingerprint(other) : fingerprints_[other.index]);
    mix(hash, static_cast<uint64_t>(module_.symbols[other].state));
  };
  for (const SymbolId other : dependencies) {
    dependOn(other);
    if (module_.symbols[other].of != Of::Op) continue;
    // A call looks at the instances of the callee's own gradient, which is therefore never skipped.
    const std::optional<std::string>& gradient = module_.ops[module_.symbols[other].index].signature.gradient;
    if (const SymbolId own = gradient ? module_.find(*gradient) : SymbolId{}) dependOn(own);
  }
  fingerprints_[id.index] = hash;
  skipped_[id.index] =
      symbol.of == Of::Op && hasPassed(id, Test::Body) && !module_.gradientOps.contains(module_.nameOf(symbol).text);
  if (!skipped_[id.index]) catchUp({dependencies.begin(), dependencies.end()});
  return skipped_[id.index];
}

// Callees first, on a stack of its own.
void PassedBodies::catchUp(std::vector<SymbolId> wanted) {
  std::vector<std::pair<SymbolId, size_t>> path;  // each with where its dependencies start in `wanted`
  while (!wanted.empty() || !path.empty()) {
    if (!path.empty() && wanted.size() == path.back().second) {
      const Symbol& op = module_.symbols[path.back().first];
      if (op.state == Symbol::State::Valid)
        instantiateOp(run_, module_, module_.ops[op.index], module_.file->ops[op.index]);
      path.pop_back();
      continue;
    }
    const SymbolId next = wanted.back();
    wanted.pop_back();
    if (!skipped_[next.index]) continue;
    skipped_[next.index] = false;
    path.emplace_back(next, wanted.size());
    appendDependencies(module_, module_.symbols[next], wanted);
  }
}

void PassedBodies::catchUpAt(Span place) {
  const auto next = std::ranges::upper_bound(starts_, place.begin, {}, &Start::offset);
  if (place.file != module_.file->id || next == starts_.begin()) return;
  const constant::SharedBudget budget;
  DivisionComments comments;
  run_.divisionComments = &comments;
  catchUp({std::prev(next)->id});
  run_.divisionComments = nullptr;
}

}  // namespace opc::check
