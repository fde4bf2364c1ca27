// The new shapes are matched against the old ones as against a call: they must accept it, and give the same outputs.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "diagnostics/codes/compat.h"
#include "interop/compat/change.h"
#include "interop/compat/expressions.h"

namespace opc::interop {
namespace {

// One dimension, or all the batch dimensions.
struct Extent {
  Words size;
  Words axis;

  friend bool operator==(const Extent&, const Extent&) = default;
};
using Extents = std::vector<Extent>;

Extent batchExtent() { return {{"..."}}; }

Extents extentsOf(const Shape& shape) {
  Extents extents;
  if (shape.batched) extents.push_back(batchExtent());
  for (const Dimension& dimension : shape.dimensions) {
    extents.push_back(
        {wordsOf(dimension.form == Dimension::Form::Unknown ? "?" : dimension.text), wordsOf(dimension.axis)});
  }
  return extents;
}

// Each `?` of an input is a size of its own, which no other need equal.
Extents extentsOfInput(const Argument& input) {
  if (!input.shape) return {batchExtent()};
  Extents extents = extentsOf(*input.shape);
  for (size_t i = 0; i < extents.size(); ++i) {
    if (extents[i].size == Words{"?"}) extents[i].size = {fmt::format("?{}.{}", input.name, i)};
  }
  return extents;
}

std::string shapeText(const std::optional<Shape>& shape) {
  if (!shape) return "any shape";
  std::vector<std::string> parts;
  if (shape->batched) parts.emplace_back("...");
  for (const Dimension& dimension : shape->dimensions) {
    const std::string size = dimension.form == Dimension::Form::Unknown ? "?" : dimension.text;
    parts.push_back(dimension.axis.empty() ? size : size + "@" + dimension.axis);
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

bool endsWith(const Extents& whole, const Extents& tail) {
  return tail.size() <= whole.size() && std::equal(tail.rbegin(), tail.rend(), whole.rbegin());
}

class ShapeComparer {
 public:
  explicit ShapeComparer(const Change& change)
      : change_(change), sizeNames_(change.newer.sizeNames.begin(), change.newer.sizeNames.end()) {}

  // False if an input changed, which leaves the sizes without meaning.
  bool compareInputs(std::span<const ArgumentPair> inputs) {
    for (const ArgumentPair& pair : inputs) meanings_[pair.newer->name] = {pair.older->name};
    for (const ArgumentPair& pair : inputs) bindSizes(*pair.older, *pair.newer);
    bool accepted = true;
    for (const ArgumentPair& pair : inputs) {
      if (accepts(*pair.older, *pair.newer)) continue;
      report(pair, "input").note("the new version refuses some shapes that the old one took");
      accepted = false;
    }
    return accepted;
  }

  void compareOutputs(std::span<const ArgumentPair> outputs) const {
    for (const ArgumentPair& pair : outputs) {
      if (!givesSameShape(*pair.older, *pair.newer)) report(pair, "output");
    }
  }

  void compareRequirements() const {
    std::multimap<Words, Words> known;
    for (const std::string& requirement : change_.older.requirements) {
      for (const Words& part : conjuncts(wordsOf(requirement))) known.emplace(subjectOf(part), part);
    }
    const auto holds = [&](const Words& part) {
      const Words translated = translate(part);
      const auto [first, last] = known.equal_range(subjectOf(translated));
      return std::ranges::none_of(part, [&](const std::string& word) { return oldCallersChoose(word); }) ||
             std::any_of(first, last, [&](const auto& entry) { return implies(entry.second, translated); });
    };
    for (const std::string& requirement : change_.newer.requirements) {
      if (std::ranges::all_of(conjuncts(wordsOf(requirement)), holds)) continue;
      change_.report(code::kRequirementAdded, change_.newer.span, change_.older.span,
                     fmt::format("`require {}` may refuse calls that the old version took", requirement));
    }
  }

 private:
  Diagnostic& report(const ArgumentPair& pair, std::string_view role) const {
    const std::string before = shapeText(pair.older->shape);
    const std::string now = shapeText(pair.newer->shape);
    const std::string how = before == now ? fmt::format("is still written {}, but means other sizes", now)
                                          : fmt::format("changed from {} to {}", before, now);
    return change_.report(code::kShapeChanged, pair.newer->span, pair.older->span,
                          fmt::format("the shape of the {} {} {}", role, pair.newer->name, how));
  }

  // A condition on new attributes alone has been checked for their defaults.
  bool oldCallersChoose(const std::string& word) const {
    const std::string name = word.substr(0, word.find('.'));
    return meanings_.contains(name) || change_.oldAttributes.find(name) != nullptr;
  }

  void bindSizes(const Argument& older, const Argument& newer) {
    if (!older.shape || !newer.shape) return;
    const Extents extents = extentsOfInput(older);
    auto before = extents.rbegin();
    auto now = newer.shape->dimensions.rbegin();
    for (; before != extents.rend() && now != newer.shape->dimensions.rend(); ++before, ++now) {
      if (*before == batchExtent()) return;
      if (now->form == Dimension::Form::Name && sizeNames_.contains(now->text)) {
        meanings_.emplace(now->text, before->size);
      }
    }
  }

  // An expression of the new version in the names of the old.
  Words translate(const Words& expression) const {
    Words result;
    for (const std::string& word : expression) {
      Words meaning = {word};
      if (const auto bound = meanings_.find(word); bound != meanings_.end()) {
        meaning = bound->second;
      } else if (const AttrValue* value = change_.addedDefault(word)) {
        meaning = wordsOf(describe(*value, change_.newAttributes.find(word)->type));
      }
      const bool enclose = meaning.size() > 1 && expression.size() > 1;
      if (enclose) result.emplace_back("(");
      result.insert(result.end(), meaning.begin(), meaning.end());
      if (enclose) result.emplace_back(")");
    }
    return result;
  }

  // Without the batch. A dimension at the axis -1 is where it would be without one.
  Extents translatedDimensions(const Shape& shape) const {
    Extents extents = extentsOf({false, shape.dimensions});
    for (Extent& extent : extents) extent = {translate(extent.size), translate(extent.axis)};
    return withoutIdleAxis(extents);
  }

  static Extents withoutIdleAxis(Extents extents) {
    if (!extents.empty() && extents.back().axis == Words{"-", "1"}) extents.back().axis.clear();
    return extents;
  }

  bool accepts(const Argument& older, const Argument& newer) {
    if (!newer.shape) return true;
    Extents before = withoutIdleAxis(extentsOfInput(older));
    const Extents now = translatedDimensions(*newer.shape);
    if (before.size() < now.size()) return false;
    const size_t leading = before.size() - now.size();
    if (!std::ranges::equal(now, std::span(before).subspan(leading), [](const Extent& wanted, const Extent& given) {
          return wanted == given || (wanted.size == Words{"?"} && given != batchExtent());
        })) {
      return false;
    }
    before.resize(leading);
    if (!newer.shape->batched) return before.empty();
    if (endsWith(before, batch_)) batch_ = before;
    return endsWith(batch_, before);
  }

  bool givesSameShape(const Argument& older, const Argument& newer) const {
    if (!older.shape || !newer.shape) return !older.shape;
    Extents now = newer.shape->batched ? batch_ : Extents();
    std::ranges::copy(translatedDimensions(*newer.shape), std::back_inserter(now));
    return std::ranges::equal(withoutIdleAxis(extentsOf(*older.shape)), now,
                              [](const Extent& promised, const Extent& given) {
                                return promised == given || (promised.size == Words{"?"} && given != batchExtent());
                              });
  }

  const Change& change_;
  std::unordered_set<std::string_view> sizeNames_;
  // What the new version's sizes and inputs are in the old one.
  std::unordered_map<std::string, Words> meanings_;
  Extents batch_;
};

}  // namespace

void compareShapes(const Change& change, std::span<const ArgumentPair> inputs, std::span<const ArgumentPair> outputs) {
  ShapeComparer comparer(change);
  if (!comparer.compareInputs(inputs)) return;
  comparer.compareOutputs(outputs);
  comparer.compareRequirements();
}

}  // namespace opc::interop
