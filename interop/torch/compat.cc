#include "interop/torch/compat.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnostics/codes/compat.h"
#include "diagnostics/spelling.h"
#include "interop/torch/read.h"

namespace opc::interop::torch {
namespace {

using Parameters = std::span<const Parameter>;

// The arguments before the first out, and those from it on.
std::pair<Parameters, Parameters> splitAtOuts(Parameters arguments) {
  const auto first = std::ranges::find_if(arguments, &Parameter::isOut);
  return {{arguments.begin(), first}, {first, arguments.end()}};
}

class Change {
 public:
  Change(const Schema& older, const Schema& newer, Diagnostics& diagnostics)
      : older_(older), newer_(newer), diagnostics_(diagnostics) {}

  void compare() {
    if (older_.moreArguments != newer_.moreArguments || older_.moreResults != newer_.moreResults)
      report(code::kArgumentChanged, newer_.nameRange, older_.nameRange, "a `...` was added or removed");
    compareResults();
    const auto [oldInputs, oldOuts] = splitAtOuts(older_.arguments);
    const auto [newInputs, newOuts] = splitAtOuts(newer_.arguments);
    if (!compareArguments(oldInputs, newInputs) || !compareArguments(oldOuts, newOuts)) return;
    for (const Parameter& added : newInputs.subspan(oldInputs.size())) addInput(added);
    for (const Parameter& added : newOuts.subspan(oldOuts.size())) addOut(added);
  }

 private:
  Diagnostic& report(Code code, Range now, Range before, std::string_view message) {
    return diagnostics_.report(newer_.span(now), code, fmt::format("{}: {}", newer_.name.qualified(), message))
        .related(older_.span(before), "the old version");
  }

  void reportChange(Code code, const Parameter& before, const Parameter& now, std::string_view subject) {
    const std::string_view old = older_.text(before.whole);
    correct(report(code, now.whole, before.whole,
                   fmt::format("{} changed from `{}` to `{}`", subject, old, newer_.text(now.whole))),
            newer_.source, {now.whole, std::string(old)}, "keep")
        .fix.reset();
  }

  void needsNewVersion(Range now, Range before, std::string_view what) {
    report(code::kNeedsNewVersion, now, before,
           fmt::format("{}: programs that rely on it will not load in the old version", what));
  }

  static bool isAlike(const Parameter& a, const Parameter& b) {
    return a.name == b.name && a.size == b.size && a.alias == b.alias;
  }

  void compareResults() {
    if (older_.results.size() != newer_.results.size()) {
      report(code::kArgumentChanged, newer_.resultsRange, older_.resultsRange,
             fmt::format("it had {}, and now has {}", counted(older_.results.size(), "result"), newer_.results.size()));
      return;
    }
    for (size_t i = 0; i < older_.results.size(); ++i) {
      const Parameter& before = older_.results[i];
      const Parameter& now = newer_.results[i];
      if (!isAlike(before, now) || !isSubtype(erased(now.type), erased(before.type)))
        reportChange(code::kArgumentChanged, before, now, fmt::format("result {}", i + 1));
    }
  }

  // False once they are out of step.
  bool compareArguments(Parameters older, Parameters newer) {
    for (size_t i = 0; i < older.size(); ++i) {
      const Parameter& before = older[i];
      if (i < newer.size() && newer[i].name == before.name) {
        compareArgument(before, newer[i]);
        continue;
      }
      const auto moved = std::ranges::find(newer_.arguments, before.name, &Parameter::name);
      if (moved != newer_.arguments.end() && moved->isOut() != before.isOut()) {
        report(code::kArgumentChanged, moved->whole, before.whole,
               fmt::format("{} {} an out, a written keyword-only argument", before.name,
                           before.isOut() ? "is no longer" : "became"));
      } else if (i < newer.size()) {
        report(code::kArgumentChanged, newer[i].whole, before.whole,
               fmt::format("the argument {} stands where {} stood", newer[i].name, before.name));
      } else {
        report(
            code::kArgumentChanged, newer_.nameRange, before.whole,
            fmt::format("the argument {} was {}", before.name, moved != newer_.arguments.end() ? "moved" : "removed"));
      }
      return false;
    }
    return true;
  }

  void compareArgument(const Parameter& before, const Parameter& now) {
    const Type oldType = erased(before.type);
    const Type newType = erased(now.type);
    if (!isAlike(before, now) || !isSubtype(oldType, newType)) {
      reportChange(code::kArgumentChanged, before, now, "the argument " + now.name);
    } else if (now.keywordOnly && !before.keywordOnly) {
      report(code::kArgumentChanged, now.whole, before.whole, fmt::format("{} became keyword-only", now.name));
    } else if (before.defaultValue && before.defaultValue != now.defaultValue) {
      reportChange(code::kDefaultChanged, before, now, "the default of " + now.name);
    } else if (!isSubtype(newType, oldType)) {
      needsNewVersion(now.typeRange, before.typeRange, fmt::format("{} takes more", now.name));
    } else if (now.defaultValue && !before.defaultValue) {
      needsNewVersion(now.defaultRange, before.whole, fmt::format("the default of {} is new", now.name));
    }
  }

  void addInput(const Parameter& added) {
    if (!added.defaultValue) {
      const std::string optional =
          fmt::format("{}{} {}=None", newer_.text(added.typeRange), added.type.is(kOptional) ? "" : "?", added.name);
      correct(report(code::kArgumentChanged, added.whole, older_.nameRange,
                     fmt::format("the new argument {} has no default", added.name)),
              newer_.source, {added.whole, optional}, "give it one, as in")
          .fix.reset();
    } else if (added.defaultValue->length) {
      needsNewVersion(added.whole, older_.nameRange, fmt::format("the new argument {} defaults to a list", added.name));
    }
  }

  void addOut(const Parameter& added) {
    if (!added.defaultValue) {
      report(code::kRequiredOutAdded, added.whole, older_.nameRange,
             fmt::format("the new argument {} has no default, so old calls lack it", added.name));
    }
    needsNewVersion(added.whole, older_.nameRange, fmt::format("{} is new", added.name));
  }

  const Schema& older_;
  const Schema& newer_;
  Diagnostics& diagnostics_;
};

}  // namespace

void compareVersions(std::span<const Schema> older, std::span<const Schema> newer, Diagnostics& diagnostics) {
  const auto before = indexOf(older, diagnostics);
  const auto after = indexOf(newer, diagnostics);
  for (const auto& [name, schema] : before) {
    if (const auto kept = after.find(name); kept != after.end()) {
      Change(*schema, *kept->second, diagnostics).compare();
    } else {
      diagnostics.report(schema->span(), code::kOpRemoved, fmt::format("{} was removed", name.qualified()))
          .help("keep it, and add the new one under another name or overload");
    }
  }
  for (const auto& [name, schema] : after) {
    if (before.contains(name)) continue;
    diagnostics.report(
        schema->span(), code::kNeedsNewVersion,
        fmt::format("{} is new: programs that use it will not load in the old version", name.qualified()));
  }
}

}  // namespace opc::interop::torch
