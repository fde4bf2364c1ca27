#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "diagnostics/codes/compat.h"
#include "interop/compat/change.h"
#include "interop/opdef/tensors.h"
#include "interop/opdef/values.h"
#include "signature/validate.h"

namespace opc::interop {
namespace {

// The members of a's set that b's lacks.
std::vector<std::string> onlyIn(const Attribute& a, const Attribute& b) {
  std::unordered_set<std::string> seen;
  for (const AttrValue& member : *b.allowed) seen.insert(describe(member, b.type));
  std::vector<std::string> members;
  for (const AttrValue& member : *a.allowed) {
    if (const auto [text, isNew] = seen.insert(describe(member, a.type)); isNew) members.push_back(*text);
  }
  return members;
}

// No minimum is lower than any.
bool hasHigherMinimum(const Attribute& a, const Attribute& b) {
  if (!a.minimum || !b.minimum) return a.minimum.has_value();
  return !atLeast(*b.minimum, *a.minimum, a.type.list ? Kind::Int64 : a.type.kind);
}

std::string minimumText(const Attribute& attribute) {
  return attribute.minimum ? describe(*attribute.minimum, attribute.type) : "none";
}

bool sameDefault(const AttrValue& a, const AttrValue& b, AttrType type) {
  if (sameValue(a, b)) return true;
  return type == AttrType{AttrClass::Tensor} &&
         sameTensor(writeAttrValue(a, type)["tensor"].message, writeAttrValue(b, type)["tensor"].message);
}

void noteNewGraphs(const Change& change, const Attribute& now, std::string_view what, std::string_view which) {
  change.report(code::kNeedsNewVersion, now.span, {},
                fmt::format("{} {}: graphs that {} will not load in the old version", now.name, what, which));
}

void compareSets(const Change& change, const Attribute& before, const Attribute& now) {
  if (!now.allowed) {
    if (before.allowed) noteNewGraphs(change, now, "now allows any value", "use a new one");
    return;
  }
  if (!before.allowed) {
    change.report(code::kAttributeChanged, now.span, before.span,
                  fmt::format("{} no longer allows every value", now.name));
    return;
  }
  if (const std::vector<std::string> lost = onlyIn(before, now); !lost.empty()) {
    change.report(code::kAttributeChanged, now.span, before.span,
                  fmt::format("{} no longer allows {}", now.name, fmt::join(lost, ", ")));
  } else if (const std::vector<std::string> gained = onlyIn(now, before); !gained.empty()) {
    noteNewGraphs(change, now, fmt::format("now allows {}", fmt::join(gained, ", ")), "use a new value");
  }
}

void compareMinimums(const Change& change, const Attribute& before, const Attribute& now) {
  if (hasHigherMinimum(now, before)) {
    change.report(code::kAttributeChanged, now.span, before.span,
                  fmt::format("the minimum of {} rose from {} to {}", now.name, minimumText(before), minimumText(now)));
  } else if (hasHigherMinimum(before, now)) {
    noteNewGraphs(change, now, "has a lower minimum", "go below " + minimumText(before));
  }
}

void compareDefaults(const Change& change, const Attribute& before, const Attribute& now) {
  if (!before.defaultValue) {
    if (now.defaultValue) noteNewGraphs(change, now, "gained a default", "leave it out");
    return;
  }
  const std::string was = describe(*before.defaultValue, before.type);
  if (!now.defaultValue) {
    change.report(code::kDefaultChanged, now.span, before.defaultValue->span,
                  fmt::format("{} lost its default {}", now.name, was));
  } else if (!sameDefault(*before.defaultValue, *now.defaultValue, now.type)) {
    change
        .report(code::kDefaultChanged, now.defaultValue->span, before.defaultValue->span,
                fmt::format("the default of {} changed from {} to {}", now.name, was,
                            describe(*now.defaultValue, now.type)))
        .note("callers and saved graphs that leave it out would silently get the new value");
  }
}

}  // namespace

bool compareAttributes(const Change& change) {
  std::unordered_set<std::string_view> broken;
  for (const Attribute& before : change.older.attributes) {
    const Attribute* now = change.newAttributes.find(before.name);
    if (now == nullptr) {
      change.report(code::kAttributeChanged, change.newer.span, before.span,
                    fmt::format("the attribute {} was removed", before.name));
      broken.insert(before.name);
    } else if (now->type != before.type) {
      change.report(
          code::kAttributeChanged, now->span, before.span,
          fmt::format("the type of {} changed from {} to {}", now->name, describe(before.type), describe(now->type)));
      broken.insert(before.name);
    } else {
      compareSets(change, before, *now);
      compareMinimums(change, before, *now);
      compareDefaults(change, before, *now);
    }
  }
  for (const Attribute& now : change.newer.attributes) {
    if (change.oldAttributes.find(now.name) != nullptr) continue;
    if (now.defaultValue) {
      noteNewGraphs(change, now, "is new", "set it, or keep its default unstripped,");
    } else {
      change.report(code::kAttributeChanged, now.span, {}, fmt::format("the new attribute {} has no default", now.name))
          .help("give it the default that keeps the old behaviour");
      broken.insert(now.name);
    }
  }
  const auto isSound = [&](const Argument* argument) {
    return !broken.contains(argument->typeAttr) && !broken.contains(argument->lengthAttr);
  };
  return std::ranges::all_of(argumentsOf(change.older), isSound) &&
         std::ranges::all_of(argumentsOf(change.newer), isSound);
}

void compareAttributeOrder(const Change& change) {
  const std::vector<Attribute>& before = change.older.attributes;
  const auto isKept = [&](const Attribute& each) { return change.newAttributes.find(each.name) != nullptr; };
  if (!std::ranges::all_of(before, isKept)) return;  // its removal has been reported
  const auto [old, now] =
      std::ranges::mismatch(before, change.newer.attributes, {}, &Attribute::name, &Attribute::name);
  if (old == before.end()) return;
  Diagnostic& fault = change.report(code::kAttributeChanged, now->span, old->span,
                                    fmt::format("the attribute {} stands where {} stood", now->name, old->name));
  fault.note("C callers pass attributes by position, so they would silently set the wrong ones");
  if (change.oldAttributes.find(now->name) != nullptr) return;
  fault.help(now->typeParameter ? fmt::format("declare it after the others, as `attr {} type in ...`", now->name)
                                : "declare it after the others");
}

}  // namespace opc::interop
