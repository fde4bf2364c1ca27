#include "cli/choices.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "diagnostics/catalogue.h"
#include "diagnostics/spelling.h"
#include "support/files.h"
#include "support/mapped.h"

namespace opc::cli {

size_t choose(std::string_view what, std::string_view word, const Words& choices) {
  const auto found = std::find(choices.begin(), choices.end(), word);
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  std::string hint = didYouMean(word, choices);
  if (hint.empty()) hint = fmt::format("; choose from {}", fmt::join(choices, ", "));
  throw EnvironmentError(fmt::format("unknown {} `{}`{}", what, word, hint));
}

Words targetNames() { return mapped<std::string_view>(allTargets(), &Target::name); }

Choices choicesToComplete() {
  Choices choices = {{"--target", targetNames()}, {"--format", kFormats}, {"--for", kBindings},
                     {"--color", kColours},       {"-W", {"error"}},      {"SHELL", kShells}};
  choices["--isa"] = kIsas;
  choices["import --for"] = choices["export --for"] = kFrameworks;
  choices["--device"] = kDevices;
  choices["--cuda-arch"] = {"sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_103", "sm_120", "sm_121"};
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

std::vector<Device> chooseDevices(const std::vector<std::string>& names) {
  std::set<Device> devices;
  for (const std::string& name : names) {
    // By spelling alone, the advice would be `cpu`.
    if (name == "gpu") throw EnvironmentError("unknown device `gpu`; did you mean `cuda`?");
    devices.insert(static_cast<Device>(choose("device", name, kDevices)));
  }
  return {devices.begin(), devices.end()};
}

std::vector<int> chooseArchitectures(const std::vector<std::string>& names) {
  constexpr std::string_view kPrefix = "sm_";
  std::set<int> architectures;
  for (const std::string& name : names) {
    int number = 0;
    if (name.starts_with(kPrefix)) std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), number);
    if (number < 10 || name != fmt::format("{}{}", kPrefix, number))
      throw EnvironmentError(fmt::format("--cuda-arch takes names such as sm_90, not `{}`", name));
    architectures.insert(number);
  }
  return {architectures.begin(), architectures.end()};
}

}  // namespace opc::cli
