#include "check/findings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "diagnostics/codes/constant.h"
#include "diagnostics/codes/source.h"
#include "support/mapped.h"

namespace opc::check {
namespace {

constexpr size_t kMostListed = 8;

struct Merged {
  Diagnostic diagnostic;
  std::set<size_t> combinations;
  bool varies = false;  // the message differs between combinations
};

std::string describeEach(const std::set<size_t>& combinations, const std::vector<Variable>& variables,
                         const std::vector<size_t>& relevant) {
  const auto names = mapped<std::string>(relevant, [&](size_t v) { return variables[v].name; });
  std::vector<std::string> tuples;
  std::set<std::string> seen;
  for (const size_t combination : combinations) {
    const std::vector<size_t> chosen = choicesOf(combination, variables);
    const auto parts = mapped<std::string>(relevant, [&](size_t v) { return variables[v].choices[chosen[v]]; });
    if (std::string tuple = fmt::format("({})", fmt::join(parts, ", ")); seen.insert(tuple).second) {
      tuples.push_back(std::move(tuple));
    }
  }
  if (tuples.size() > kMostListed) {
    const size_t more = tuples.size() - kMostListed + 1;
    tuples.resize(kMostListed);
    tuples.back() = fmt::format("{} more", more);
  }
  return fmt::format("({}) = {}", fmt::join(names, ", "), listed(tuples, "or"));
}

// The variables whose choice decides whether the fault occurs.
std::vector<size_t> decidingVariables(const std::set<size_t>& combinations, const std::vector<Variable>& variables) {
  std::vector<size_t> deciding;
  size_t step = 1;
  for (size_t v = variables.size(); v-- > 0;) {
    const size_t count = variables[v].choices.size();
    const auto nextChoiceIsFine = [&](size_t combination) {
      const size_t choice = combination / step % count;
      return !combinations.contains(combination - choice * step + (choice + 1) % count * step);
    };
    if (std::ranges::any_of(combinations, nextChoiceIsFine)) deciding.insert(deciding.begin(), v);
    step *= count;
  }
  return deciding;
}

// Empty if the fault has nothing to do with the variables.
std::string describeCombinations(const Merged& fault, const std::vector<Variable>& variables) {
  std::vector<size_t> relevant = decidingVariables(fault.combinations, variables);
  if (relevant.empty() && fault.varies) {
    for (size_t v = 0; v < variables.size(); ++v) relevant.push_back(v);
  }
  std::vector<std::set<size_t>> seen(variables.size());
  for (const size_t combination : fault.combinations) {
    const std::vector<size_t> chosen = choicesOf(combination, variables);
    for (size_t v = 0; v < variables.size(); ++v) seen[v].insert(chosen[v]);
  }
  size_t product = 1;
  for (const auto& choices : seen) product *= choices.size();
  if (product != fault.combinations.size()) return describeEach(fault.combinations, variables, relevant);

  std::vector<std::string> clauses;
  for (const size_t v : relevant) {
    const auto choices = mapped<std::string>(seen[v], [&](size_t choice) { return variables[v].choices[choice]; });
    clauses.push_back(fmt::format("{} = {}", variables[v].name, listed(choices, "or")));
  }
  return fmt::format("{}", fmt::join(clauses, " and "));
}

void absorb(Merged& fault, const Diagnostic& other) {
  fault.varies |= other.message != fault.diagnostic.message;
  std::vector<std::string>& notes = fault.diagnostic.notes;
  const auto mention = [&](const std::string& note) {
    if (notes.size() < kMostListed && std::ranges::find(notes, note) == notes.end()) notes.push_back(note);
  };
  if (other.code != fault.diagnostic.code) mention("also, " + other.message);
  std::ranges::for_each(other.notes, mention);
}

}  // namespace

std::vector<size_t> choicesOf(size_t combination, const std::vector<Variable>& variables) {
  std::vector<size_t> chosen(variables.size());
  for (size_t v = variables.size(); v-- > 0;) {
    chosen[v] = combination % variables[v].choices.size();
    combination /= variables[v].choices.size();
  }
  return chosen;
}

std::string listed(const std::vector<std::string>& items, std::string_view conjunction) {
  if (items.size() < 2) return items.empty() ? "" : items.front();
  return fmt::format("{} {} {}", fmt::join(items.begin(), items.end() - 1, ", "), conjunction, items.back());
}

Diagnostic declaredTwice(const syntax::Identifier& name, Span first) {
  Diagnostic fault{code::kRedeclared, name.span, fmt::format("`{}` is declared twice", name.text)};
  return fault.related(first, "first declared here");
}

Diagnostic& Findings::add(Diagnostic diagnostic) {
  if (diagnostic.code.severity == Severity::Error) ++errors_;
  pastLimit_ |= diagnostic.code == code::kLimitExceeded;
  entries_.push_back({std::move(diagnostic), combination_});
  return entries_.back().diagnostic;
}

std::optional<Diagnostic> Findings::worst() const {
  const auto found = std::ranges::min_element(entries_, {}, [](const Entry& e) { return e.diagnostic.code.severity; });
  if (found == entries_.end()) return std::nullopt;
  return found->diagnostic;
}

void Findings::flush(Run& run, const std::vector<Variable>& variables) {
  if (entries_.empty()) return;
  run.findings += entries_.size();
  std::map<std::pair<Span, Severity>, Merged> merged;
  for (const Entry& entry : entries_) {
    const std::pair key(entry.diagnostic.span, entry.diagnostic.code.severity);
    auto found = merged.find(key);
    if (found == merged.end()) {
      found = merged.emplace(key, Merged{entry.diagnostic}).first;
    } else {
      absorb(found->second, entry.diagnostic);
    }
    found->second.combinations.insert(entry.combination);
  }
  for (auto& [key, fault] : merged) {
    if (!run.reported.insert(key).second) continue;
    // Checking stops at a limit, so then the list would be short.
    if (const std::string when = pastLimit_ ? "" : describeCombinations(fault, variables); !when.empty()) {
      fault.diagnostic.notes.insert(fault.diagnostic.notes.begin(), "when " + when);
    }
    run.diagnostics.add(std::move(fault.diagnostic));
  }
  run.stopped |= pastLimit_;
  entries_.clear();
}

}  // namespace opc::check
