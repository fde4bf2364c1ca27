// Signatures to the op language, as a person would write them.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8.h>

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

#include "frontend/literals.h"
#include "interop/characters.h"
#include "interop/dtypes.h"
#include "interop/interop.h"
#include "interop/names.h"
#include "interop/opdef/extras.h"
#include "interop/opdef/rules.h"
#include "support/mapped.h"
#include "support/split.h"

namespace opc::interop {
namespace {

constexpr size_t kLineWidth = 100;
constexpr std::string_view kIndent = "    ";

using Names = std::unordered_set<std::string>;

std::string comment(std::string_view doc, std::string_view indent) {
  if (doc.empty()) return "";
  std::string text;
  for (const std::string_view line : mapped<std::string_view>(split(doc, '\n'), withoutTrailingBlanks)) {
    text += fmt::format("{}//{}{}\n", indent, line.empty() ? "" : " ", line);
  }
  return text;
}

bool fitsComment(std::string_view doc) {
  const auto isControl = [](char c) { return isAscii(c) && (c < ' ' || c == '\x7F') && c != '\n' && c != '\t'; };
  return utf8::is_valid(doc.begin(), doc.end()) && std::ranges::none_of(doc, isControl) &&
         doc.find(kByteOrderMark) == std::string_view::npos && syntax::docText(comment(doc, "")) == doc;
}

void moveAwkwardDocsToOptions(Signature& op) {
  if (!fitsComment(op.doc)) setOpDocAsOptions(op, extrasOf(op).doc);
  const auto move = [&](auto& member) {
    if (!fitsComment(member.doc)) addTexts(op, key::kDoc, {member.name, std::exchange(member.doc, "")});
  };
  for (Attribute& attribute : op.attributes) move(attribute);
  for (Argument* argument : argumentsOf(op)) move(*argument);
}

// Spells lists of kinds with the names of sets, wherever a run of them is such a set in its own order.
class SetWriter {
 public:
  explicit SetWriter(const Names& opNames) {
    for (const Family& family : families()) {
      if (!opNames.contains(std::string(family.opName))) sets_.push_back({family.opName, family.kinds});
    }
    sets_.insert(sets_.end(), predeclaredSets().begin() + 1, predeclaredSets().end());
    std::ranges::stable_sort(sets_, std::greater(), [](const NamedTypeSet& set) { return set.kinds.size(); });
  }

  std::vector<std::string_view> terms(const Attribute& attribute, const AttributeIndex& hiding) {
    const TypeSet kinds =
        mapped<Kind>(*attribute.allowed, [](const AttrValue& each) { return std::get<Kind>(each.value); });
    std::vector<std::string_view> terms;
    for (std::span<const Kind> rest = kinds; !rest.empty();) {
      const auto set = std::ranges::find_if(sets_, [&](const NamedTypeSet& candidate) {
        return candidate.kinds.size() <= rest.size() && hiding.find(candidate.name) == nullptr &&
               std::ranges::equal(candidate.kinds, rest.first(candidate.kinds.size()));
      });
      terms.push_back(set != sets_.end() ? set->name : name(rest.front()));
      rest = rest.subspan(set != sets_.end() ? set->kinds.size() : 1);
    }
    used_.insert(terms.begin(), terms.end());
    return terms;
  }

  std::string declarations() const {
    std::string text;
    for (const Family& family : families()) {
      if (!used_.contains(family.opName)) continue;
      text += fmt::format("\n// TensorFlow's {}.\ntype {} = {}\n", family.name, family.opName, describe(family.kinds));
    }
    return text;
  }

 private:
  std::vector<NamedTypeSet> sets_;
  std::set<std::string_view> used_;
};

// A type parameter, or a group of arguments.
struct Item {
  std::string_view doc;
  std::string text;
};

std::string bracketed(const std::vector<Item>& items, std::string_view brackets, bool onePerLine) {
  std::string text;
  onePerLine = onePerLine || std::ranges::any_of(items, [](const Item& item) { return !item.doc.empty(); });
  for (const Item& item : items) {
    if (onePerLine) {
      text += fmt::format("{}{}{}{},\n", text.empty() ? "\n" : "", comment(item.doc, kIndent), kIndent, item.text);
    } else {
      text.append(text.empty() ? "" : ", ").append(item.text);
    }
  }
  return brackets.front() + text + brackets.back();
}

std::string typeText(const Argument& argument) {
  const std::string_view element = argument.typeAttr.empty() ? name(argument.kind) : argument.typeAttr;
  return argument.lengthAttr.empty() ? std::string(element) : fmt::format("[{}]{}", argument.lengthAttr, element);
}

// Neighbours of one type share it: `x, y T`.
std::vector<Item> argumentGroups(const std::vector<Argument>& arguments) {
  constexpr size_t kLongestGroup = 60;
  std::vector<Item> groups;
  std::string names;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Argument& argument = arguments[i];
    names.append(names.empty() ? "" : ", ").append(argument.name == "ref" ? "(ref)" : argument.name);
    const Argument* next = i + 1 < arguments.size() ? &arguments[i + 1] : nullptr;
    if (next != nullptr && argument.doc.empty() && next->doc.empty() && next->ref == argument.ref &&
        next->optional == argument.optional && typeText(*next) == typeText(argument) && names.size() < kLongestGroup) {
      continue;
    }
    groups.push_back({argument.doc, fmt::format("{}{} {}{}", argument.ref ? "ref " : "", names, typeText(argument),
                                                argument.optional ? " = nil" : "")});
    names.clear();
  }
  return groups;
}

std::string annotations(const Signature& op) {
  std::string text;
  if (op.stateful) text += "@stateful\n";
  if (op.commutative) text += "@commutative\n";
  if (op.aggregate) text += "@aggregate\n";
  if (op.deprecation) {
    text += fmt::format("@deprecated({}, {})\n", op.deprecation->version, stringLiteral(op.deprecation->explanation));
  }
  for (const TensorFlowOption& option : op.tensorflow) {
    text += fmt::format("@tf({} = {})\n", option.key, describe(option.value, {}));
  }
  if (op.torchSchema) text += fmt::format("@torch(schema = {})\n", describe(*op.torchSchema, {}));
  return text;
}

std::string defaultText(const Attribute& attribute) {
  return attribute.defaultValue ? " = " + describe(*attribute.defaultValue, attribute.type) : "";
}

class OpWriter {
 public:
  OpWriter(const Signature& op, SetWriter& sets) : op_(op), attributes_(op), sets_(sets) {
    for (const Argument& input : op.inputs) inputTypes_.insert(input.typeAttr);
  }

  std::string write() {
    std::vector<Item> parameters;
    std::string members;
    for (const Attribute& attribute : op_.attributes) {
      if (isTypeParameter(attribute)) {
        parameters.push_back({attribute.doc, typeParameter(attribute)});
      } else {
        members += comment(attribute.doc, kIndent) + member(attribute);
      }
    }
    return comment(op_.doc, "") + annotations(op_) + head(parameters) +
           (members.empty() ? "\n" : " {\n" + members + "}\n");
  }

 private:
  // `[Ts ...any]` states no minimum, and an export gives it 1.
  bool isTypeParameter(const Attribute& attribute) const {
    if (attribute.type.of != AttrClass::Type || !inputTypes_.contains(attribute.name)) return false;
    if (!attribute.allowed && attributes_.find("any") != nullptr) return false;
    return !attribute.type.list || (attribute.minimum && sameValue(*attribute.minimum, {int64_t{1}}));
  }

  std::string typeParameter(const Attribute& attribute) {
    const std::vector<std::string_view> terms =
        attribute.allowed ? sets_.terms(attribute, attributes_) : std::vector<std::string_view>{"any"};
    return fmt::format("{} {}{}{}", attribute.name, attribute.type.list ? "..." : "", fmt::join(terms, " | "),
                       defaultText(attribute));
  }

  std::string member(const Attribute& attribute) {
    std::string text = fmt::format("{}attr {} {}", kIndent, attribute.name, describe(attribute.type));
    if (attribute.minimum) text += " >= " + describe(*attribute.minimum, kIntAttr);
    if (attribute.allowed) text += " in " + allowedText(attribute);
    return text + defaultText(attribute) + '\n';
  }

  std::string allowedText(const Attribute& attribute) {
    if (attribute.type.of == AttrClass::Type) {
      const std::vector<std::string_view> terms = sets_.terms(attribute, attributes_);
      if (terms.size() < attribute.allowed->size()) return fmt::format("{}", fmt::join(terms, " | "));
    }
    return describe({*attribute.allowed}, attribute.type);
  }

  // Breaks one list after another into lines, until the head fits.
  std::string head(const std::vector<Item>& parameters) const {
    const std::vector<Item> inputs = argumentGroups(op_.inputs);
    const std::vector<Item> outputs = argumentGroups(op_.outputs);
    const auto layOut = [&](bool breakParameters, bool breakInputs, bool breakOutputs) {
      return "op " + op_.name + (parameters.empty() ? "" : bracketed(parameters, "[]", breakParameters)) +
             bracketed(inputs, "()", breakInputs) +
             (outputs.empty() ? "" : " " + bracketed(outputs, "()", breakOutputs));
    };
    const bool breakParameters = split(layOut(false, true, true), '\n').front().size() > kLineWidth;
    std::string text = layOut(breakParameters, false, false);
    if (std::ranges::all_of(split(text, '\n'), fits)) return text;
    text = layOut(breakParameters, true, false);
    return fits(split(text, '\n').back()) ? text : layOut(breakParameters, true, true);
  }

  // Indented lines hold one item or comment, and cannot be made shorter.
  static bool fits(std::string_view line) { return line.size() <= kLineWidth || line.starts_with(' '); }

  const Signature& op_;
  const AttributeIndex attributes_;
  SetWriter& sets_;
  std::unordered_set<std::string_view> inputTypes_;
};

}  // namespace

std::string writeOpFile(std::span<const Signature> signatures, std::string_view package) {
  Names taken;
  for (const Signature& signature : signatures) taken.insert(signature.name);
  SetWriter sets(taken);
  for (const Family& family : families()) taken.emplace(family.opName);
  std::string ops;
  for (Signature op : signatures) {
    if (!isPlainName(op.name)) addOption(op, key::kName, {std::exchange(op.name, freshName(op.name, taken))});
    moveAwkwardDocsToOptions(op);
    ops += '\n' + OpWriter(op, sets).write();
  }
  return fmt::format("package {}\n{}{}", package, sets.declarations(), ops);
}

}  // namespace opc::interop
