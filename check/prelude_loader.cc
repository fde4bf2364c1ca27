#include "check/prelude_loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "check/declarations.h"
#include "consteval/budget.h"
#include "frontend/parse.h"

namespace opc::check {
namespace {

// Callers see a function, and not how it is written: its constants and conversions are not theirs to be told of, and
// it takes a carried integer in 64 bits.
void hideBody(Instantiation& instance) {
  for (std::vector<Leaf>& leaves : instance.passes)
    std::erase_if(leaves, [](const Leaf& leaf) { return leaf.form != TermForm::Input; });
  instance.sinks.clear();
  instance.namesTypeParameters = false;
}

}  // namespace

const Module* Prelude::find(std::string_view name, size_t rank) {
  const auto entry = std::ranges::find(preludeEntries(), name, &PreludeEntry::name);
  if (entry == preludeEntries().end()) return nullptr;
  const auto [found, fresh] = loaded_.try_emplace({entry->name, rank});
  if (!fresh) return &found->second.module;
  std::string text(entry->text);
  for (size_t d = 1; d < rank; ++d) text.insert(text.find("D]"), fmt::format("D{}, ", d));
  load(std::move(text), found->second);
  return &found->second.module;
}

void Prelude::load(std::string text, Loaded& loaded) {
  Run run{.sources = &sources_, .target = &target_, .prelude = this};
  const FileId id = sources_.add(std::string(kPreludePath), std::move(text));
  loaded.file = syntax::parseFile(sources_, id, run.diagnostics);
  loaded.module.file = &loaded.file;
  loaded.module.inPrelude = true;
  const constant::SharedBudget budget;
  checkDeclarations(run, loaded.module);
  if (!run.diagnostics.all().empty())
    throw std::logic_error("in the prelude: " + run.diagnostics.all().front().message);
  std::ranges::for_each(loaded.module.instantiations, hideBody);
}

void quotePrelude(Diagnostic& diagnostic, const Sources& sources) {
  const auto inPrelude = [&](const Label& label) { return label.span.file && isPrelude(sources[label.span.file]); };
  const auto first = std::ranges::find_if(diagnostic.secondary, inPrelude);
  if (first == diagnostic.secondary.end()) return;
  diagnostic.note(fmt::format("it is predeclared as `{}`", headOf(sources[first->span.file].text)));
  std::erase_if(diagnostic.secondary, inPrelude);
}

}  // namespace opc::check
