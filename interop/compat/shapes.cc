// The new shapes are matched against the old ones as against a call: they must accept it, and give the same outputs.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>
#include <unordered_map>

#include "diagnostics/codes/compat.h"
#include "interop/compat/change.h"
#include "interop/compat/size_values.h"

namespace opc::interop {
namespace {

// One dimension, a run of them, or all the batch dimensions.
struct Extent {
  Words size;
  Words axis;
  bool run = false;
  bool each = false;

  friend bool operator==(const Extent&, const Extent&) = default;
};
using Extents = std::vector<Extent>;
using Meanings = std::unordered_map<std::string, Words>;

Extent batchExtent() { return {{"..."}}; }

Extent extentOf(const Dimension& dimension) {
  return {wordsOf(dimension.form == Dimension::Form::Unknown ? "?" : dimension.text), wordsOf(dimension.axis),
          dimension.run, dimension.each};
}

std::string shapeText(const std::optional<Shape>& shape) { return shape ? describe(*shape) : "any shape"; }

Words substituted(const Words& expression, const Meanings& meanings) {
  Words result;
  for (const std::string& word : expression) {
    const auto found = meanings.find(word);
    const Words meaning = found != meanings.end() ? found->second : Words{word};
    const bool enclose = meaning.size() > 1 && expression.size() > 1;
    if (enclose) result.emplace_back("(");
    result.insert(result.end(), meaning.begin(), meaning.end());
    if (enclose) result.emplace_back(")");
  }
  return result;
}

bool endsWith(const Extents& whole, const Extents& tail) {
  return tail.size() <= whole.size() && std::equal(tail.rbegin(), tail.rend(), whole.rbegin());
}

class ShapeComparer {
 public:
  explicit ShapeComparer(const Change& change) : change_(change) {
    for (const SizeMember& member : change.older.sizeMembers)
      oldMembers_[member.name] = shortened(substituted(wordsOf(member.text), oldMembers_));
  }

  // False if an input changed, which leaves the sizes without meaning.
  bool compareInputs(std::span<const ArgumentPair> inputs) {
    for (const ArgumentPair& pair : inputs) meanings_[pair.newer->name] = {pair.older->name};
    for (const ArgumentPair& pair : inputs) bindSizes(*pair.older, *pair.newer);
    for (const ArgumentPair& pair : inputs) guessOtherSizes(*pair.older, *pair.newer);
    for (const SizeMember& member : change_.newer.sizeMembers)
      meanings_[member.name] = shortened(translate(wordsOf(member.text)));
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
      for (const Words& written : conjuncts(wordsOf(requirement))) {
        const Words part = substituted(written, oldMembers_);
        known.emplace(subjectOf(part), part);
      }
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

  // A name for a long expression, since members that each use the last one twice would double its length every time.
  Words shortened(Words expression) {
    constexpr size_t kLongest = 1024;
    if (expression.size() <= kLongest) return expression;
    const size_t number = longExpressions_.size();
    return {fmt::format("long.{}", longExpressions_.emplace(std::move(expression), number).first->second)};
  }

  Extents oldExtents(const Shape& shape) const {
    Extents extents;
    if (shape.batched) extents.push_back(batchExtent());
    for (const Dimension& dimension : shape.dimensions) {
      Extent& extent = extents.emplace_back(extentOf(dimension));
      extent.size = substituted(extent.size, oldMembers_);
    }
    return extents;
  }

  // Each `?` of an input is a size of its own, which no other need equal, even in the same list.
  Extents extentsOfInput(const Argument& input) const {
    const bool isList = !input.lengthAttr.empty();
    if (!input.shape) return {isList ? Extent{{"?" + input.name}, {}, true, true} : batchExtent()};
    Extents extents = oldExtents(*input.shape);
    for (size_t i = 0; i < extents.size(); ++i) {
      if (extents[i].size == Words{"?"})
        extents[i] = {{fmt::format("?{}.{}", input.name, i)}, extents[i].axis, false, isList};
    }
    return extents;
  }

  // From the last dimension to the first. A meaning is only a guess, which `accepts` then tests.
  void bindSizes(const Argument& older, const Argument& newer) {
    if (!newer.shape) return;
    const Extents extents = extentsOfInput(older);
    const std::vector<Dimension>& dimensions = newer.shape->dimensions;
    const bool hasOneRun = !newer.shape->batched && std::ranges::count_if(dimensions, &Dimension::run) == 1;
    std::span<const Extent> rest = extents;
    for (size_t d = dimensions.size(); d-- > 0;) {
      const Dimension& now = dimensions[d];
      const bool isName = now.form == Dimension::Form::Name;
      size_t count = isName && now.run && hasOneRun && rest.size() >= d ? rest.size() - d : 1;
      if (const Extents* known = widened(now)) count = known->size();
      if (count > rest.size()) return;
      if (isName) bindName(now, rest.last(count));
      rest = rest.first(rest.size() - count);
    }
  }

  void bindName(const Dimension& now, std::span<const Extent> before) {
    const bool isOne = before.size() == 1 && before[0] != batchExtent() && before[0].run == now.run;
    if (isOne && before[0].each == now.each) {
      meanings_.emplace(now.text, before[0].size);
      return;
    }
    // The batches of several inputs may differ, which a run that stands for them would not allow.
    const auto hasBatch = [](const Argument& input) { return !input.shape || input.shape->batched; };
    const auto isCovered = [&](const Extent& extent) {
      if (extent == batchExtent()) return std::ranges::count_if(change_.older.inputs, hasBatch) == 1;
      return (isOne || extent.axis.empty()) && (now.each || !extent.each);
    };
    if ((!isOne && (!now.run || !now.axis.empty())) || !std::ranges::all_of(before, isCovered)) return;
    if (meanings_.emplace(now.text, Words{"new." + now.text}).second)
      widened_[{now.text, now.run, now.each}].assign(before.begin(), before.end());
  }

  // The old extents that a more general list of sizes has taken the place of, as `S...` can of `A, B`; or null.
  const Extents* widened(const Dimension& now) const {
    const auto found = widened_.find({now.text, now.run, now.each});
    return found != widened_.end() ? &found->second : nullptr;
  }

  // The H of `2 * H` is taken to be what the old size in its place binds. Any other name is taken to be unchanged.
  void guessOtherSizes(const Argument& older, const Argument& newer) {
    const std::vector<Dimension> before = older.shape.value_or(Shape{}).dimensions;
    const std::vector<Dimension> now = newer.shape.value_or(Shape{}).dimensions;
    for (size_t fromEnd = 1; fromEnd <= now.size(); ++fromEnd) {
      const Dimension& dimension = now[now.size() - fromEnd];
      const std::string& name = dimension.form == Dimension::Form::Name ? dimension.text : dimension.binds;
      const std::string old = fromEnd <= before.size() ? before[before.size() - fromEnd].binds : "";
      if (!name.empty()) meanings_.emplace(name, Words{old.empty() ? name : old});
    }
  }

  // An expression of the new version in the names of the old.
  Words translate(const Words& expression) const {
    Meanings used;
    for (const std::string& word : expression) {
      if (const auto bound = meanings_.find(word); bound != meanings_.end()) {
        used.insert(*bound);
      } else if (const AttrValue* value = change_.addedDefault(word)) {
        used.emplace(word, wordsOf(describe(*value, change_.newAttributes.find(word)->type)));
      }
    }
    return substituted(expression, used);
  }

  // Without the batch. A dimension at the axis -1 is where it would be without one.
  Extents translatedDimensions(const Shape& shape) const {
    Extents extents;
    for (const Dimension& dimension : shape.dimensions) {
      Extent extent = extentOf(dimension);
      extent.size = translate(extent.size);
      extent.axis = translate(extent.axis);
      const Extents* before = widened(dimension);
      if (before == nullptr || (dimension.run && !extent.axis.empty())) {
        extents.push_back(std::move(extent));
        continue;
      }
      for (const Extent& part : *before) extents.emplace_back(part).axis = extent.axis;
    }
    return withoutIdleAxis(extents);
  }

  static Extents withoutIdleAxis(Extents extents) {
    if (!extents.empty() && extents.back().axis == Words{"-", "1"}) extents.back().axis.clear();
    return extents;
  }

  Named meaningOf(const std::string& word) const {
    if (const Attribute* attribute = change_.oldAttributes.find(word))
      return is(attribute->type.kind, kInteger) && !attribute->type.list ? Named::Integer : Named::Other;
    if (word.starts_with('?') || std::ranges::count(change_.older.sizeNames, word) > 0) return Named::Size;
    return std::ranges::count(change_.older.inputs, word, &Argument::name) > 0 ? Named::Input : Named::Other;
  }

  // Both are in the names of the old version.
  bool meets(const Extent& wanted, const Extent& given) const {
    if (wanted.size == Words{"?"}) return given != batchExtent() && !given.run;
    if (wanted.run || given.run) return wanted == given;
    return wanted.axis == given.axis && wanted.each == given.each &&
           sameSize(wanted.size, given.size, std::bind_front(&ShapeComparer::meaningOf, this));
  }

  bool accepts(const Argument& older, const Argument& newer) {
    if (!newer.shape) return true;
    Extents before = withoutIdleAxis(extentsOfInput(older));
    const Extents now = translatedDimensions(*newer.shape);
    if (before.size() < now.size()) return false;
    const size_t leading = before.size() - now.size();
    if (!std::ranges::equal(now, std::span(before).subspan(leading), std::bind_front(&ShapeComparer::meets, this))) {
      return false;
    }
    before.resize(leading);
    if (!newer.shape->batched) return before.empty();
    if (std::ranges::any_of(before, &Extent::each)) return false;
    if (endsWith(before, batch_)) batch_ = before;
    return endsWith(batch_, before);
  }

  bool givesSameShape(const Argument& older, const Argument& newer) const {
    if (!older.shape || !newer.shape) return !older.shape;
    Extents now = newer.shape->batched ? batch_ : Extents();
    std::ranges::copy(translatedDimensions(*newer.shape), std::back_inserter(now));
    return std::ranges::equal(withoutIdleAxis(oldExtents(*older.shape)), now,
                              std::bind_front(&ShapeComparer::meets, this));
  }

  const Change& change_;
  Meanings oldMembers_;  // the old version's `size` members, in terms of what its callers choose
  Meanings meanings_;    // what the new version's sizes, members and inputs are in those terms
  std::map<std::tuple<std::string, bool, bool>, Extents> widened_;  // by name, `run` and `each`
  std::map<Words, size_t> longExpressions_;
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
