#include "cli/choices.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "diagnostics/catalogue.h"
#include "diagnostics/spelling.h"
#include "support/files.h"

namespace opc::cli {

size_t choose(std::string_view what, std::string_view word, const Words& choices) {
  const auto found = std::find(choices.begin(), choices.end(), word);
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  std::string hint = didYouMean(word, choices);
  if (hint.empty()) hint = fmt::format("; choose from {}", fmt::join(choices, ", "));
  throw EnvironmentError(fmt::format("unknown {} `{}`{}", what, word, hint));
}

Words targetNames() {
  Words names;
  for (const Target& target : allTargets()) names.push_back(target.name);
  return names;
}

Choices choicesToComplete() {
  Choices choices = {{"--target", targetNames()}, {"--format", kFormats}, {"--for", kBindings},
                     {"--color", kColours},       {"-W", {"error"}},      {"SHELL", kShells}};
  Words several = targetNames();
  several.emplace_back("all");
  choices["check --target"] = choices["lsp --target"] = several;
  for (const CatalogueEntry& entry : catalogue()) {
    choices["CODE"].push_back(entry.code.name);
    if (entry.code.severity != Severity::Error) choices["--allow"].push_back(entry.code.name);
  }
  return choices;
}

std::vector<const Target*> chooseTargets(const std::vector<std::string>& names) {
  std::vector<const Target*> targets;
  const auto add = [&](const Target& target) {
    if (std::count(targets.begin(), targets.end(), &target) == 0) targets.push_back(&target);
  };
  for (const std::string& name : names) {
    if (name == "all") {
      std::for_each(allTargets().begin(), allTargets().end(), add);
    } else {
      add(allTargets()[choose("target", name, targetNames())]);
    }
  }
  return targets;
}

}  // namespace opc::cli
