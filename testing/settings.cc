#include "testing/settings.h"

#include <algorithm>
#include <cmath>

#include "testing/values.h"

namespace opc::testing {
namespace {

using reference::Number;

// An attribute of a word-sized kind gets values that every target has.
Kind drawnKind(Kind kind) {
  if (is(kind, kWordSized)) return is(kind, kUnsigned) ? Kind::Uint32 : Kind::Int32;
  return storedKind(kind);
}

bool isAxis(const Subject& subject, const std::string& name) {
  for (size_t tensor = 0; tensor < subject.tensorCount(); ++tensor) {
    const Shape shape = subject.declared(tensor).shape.value_or(Shape{});
    for (const Dimension& dimension : shape.dimensions) {
      if (dimension.axis == name) return true;
    }
  }
  return false;
}

class Chooser {
 public:
  Chooser(const Subject& subject, Random& random) : subject_(subject), random_(random) {}

  constant::Bits drawScalar(Kind kind, const std::string& name) {
    if (is(kind, kInteger) && isAxis(subject_, name))
      return nearestValue(kind, static_cast<Number>(random_.between(-3, 2)));
    constexpr Flavour kLikely[] = {Flavour::Positive, Flavour::Positive, Flavour::Positive, Flavour::Index,
                                   Flavour::Ties,     Flavour::Ties,     Flavour::Ordinary, Flavour::Edges};
    return drawValues(random_, kind, random_.pick(kLikely), 1, 4)[0];
  }

  AttrValue drawAttribute(const Attribute& attribute) {
    if (!attribute.type.list) return atLeast(attribute, drawItem(attribute));
    AttrValue::List items(shortestList(attribute) + random_.below(5));
    for (AttrValue& item : items) item = drawItem(attribute);
    return {std::move(items)};
  }

  // Such a vector is mostly a shape, a permutation or some offsets.
  std::vector<constant::Bits> drawVector(Kind kind) {
    std::vector<constant::Bits> elements(kSettingElements);
    const bool counts = random_.oneIn(4);
    for (size_t i = 0; i < elements.size(); ++i)
      elements[i] = nearestValue(kind, static_cast<Number>(counts             ? static_cast<int64_t>(i ^ 1)
                                                           : random_.oneIn(8) ? -1
                                                                              : random_.between(0, 3)));
    return elements;
  }

  // One step of the search.
  void change(reference::Arguments& arguments, const std::vector<Number>& clues) {
    const size_t others = arguments.sizes.size() + arguments.attributes.size() + arguments.inputs.size();
    size_t which = random_.below(others + arguments.lists.size());
    if (which >= others)
      return changeList(arguments.lists[which - others], !subject_.lengthOfEach(which - others), clues);
    if (which < arguments.sizes.size()) {
      const Number size = vary(static_cast<Number>(arguments.sizes[which]), clues, true);
      if (size >= 0 && size <= kLargestSize) arguments.sizes[which] = static_cast<int64_t>(size);
    } else if (which -= arguments.sizes.size(); which < arguments.attributes.size()) {
      std::optional<AttrValue>& value = arguments.attributes[which];
      if (value && subject_.kernel.types[which] == Kind::Invalid)
        changeAttribute(subject_.signature.attributes[which], *value, clues);
    } else if (which -= arguments.attributes.size(); subject_.settingVectors[which]) {
      changeVector(subject_.buffer(which).kind, arguments.inputs[which].elements, clues);
    } else if (subject_.isScalar(which)) {
      const Kind kind = subject_.buffer(which).kind;
      constant::Bits& bits = arguments.inputs[which].elements[0];
      bits = is(kind, kReal) && !random_.oneIn(4)
                 ? nearestValue(kind, vary(reference::numberOf(kind, bits.real), clues, is(kind, kInteger)))
                 : drawScalar(kind, subject_.declared(which).name);
    }
  }

 private:
  static constexpr Number kLargestSize = 1 << 17;
  static constexpr Number kLongestList = 256;
  static constexpr size_t kSettingElements = 4;

  void changeList(Sizes& list, bool mayResize, const std::vector<Number>& clues) {
    if (mayResize && (list.empty() || random_.oneIn(4))) return list.resize(random_.below(kSettingElements + 1), 1);
    if (list.empty()) return;
    int64_t& item = list[random_.below(list.size())];
    const Number size = vary(static_cast<Number>(item), clues, true);
    if (size >= 0 && size <= kLargestSize) item = static_cast<int64_t>(size);
  }

  void changeVector(Kind kind, std::vector<constant::Bits>& elements, const std::vector<Number>& clues) {
    if (elements.empty()) return;
    constant::Bits& bits = elements[random_.below(elements.size())];
    bits = nearestValue(kind, random_.oneIn(2) ? static_cast<Number>(random_.between(-1, 2))
                                               : vary(reference::numberOf(kind, bits.real), clues, true));
  }

  static size_t shortestList(const Attribute& attribute) {
    const Number least = attribute.minimum ? numberOf(*attribute.minimum, Kind::Int64) : 0;
    return static_cast<size_t>(std::clamp<Number>(least, 0, kLargestSize));
  }

  AttrValue drawItem(const Attribute& attribute) {
    if (attribute.allowed && !attribute.allowed->empty()) return random_.pick(*attribute.allowed);
    if (attribute.type.of == AttrClass::Type) return {Kind::Float32};
    if (attribute.type.of == AttrClass::Shape) return {ShapeValue{}};
    if (attribute.type.of != AttrClass::Scalar) return {ProtoValue{}};
    if (is(attribute.type.kind, kString)) return {std::string("text")};
    const Kind kind = drawnKind(attribute.type.kind);
    return attributeOf(kind, drawScalar(kind, attribute.name));
  }

  AttrValue atLeast(const Attribute& attribute, AttrValue value) {
    const Kind kind = drawnKind(attribute.type.kind);
    if (!attribute.minimum || attribute.type.list || !is(kind, kReal)) return value;
    const Number least = numberOf(*attribute.minimum, kind);
    if (numberOf(value, kind) >= least) return value;
    if (attribute.allowed) return attribute.defaultValue.value_or(attribute.allowed->back());
    return attributeOf(kind, nearestValue(kind, least + static_cast<Number>(random_.between(0, 3))));
  }

  // Mostly near the current value, so that a long size stays long.
  Number vary(Number current, const std::vector<Number>& clues, bool whole) {
    if (!std::isfinite(current)) return 1;
    const Number clue = clues.empty() ? 1 : random_.pick(clues);
    const Number other = clues.empty() ? 1 : random_.pick(clues);
    const auto step = static_cast<Number>(random_.between(-3, 3));
    const Number multiple = clue == 0 ? 0 : std::ceil(current / clue) * clue;
    const Number nudge = whole ? step : std::max<Number>(std::abs(clue), 1e-3L) * step / 8;
    const Number choices[] = {current + step,
                              multiple,
                              multiple,
                              clue,
                              clue + nudge,
                              current + clue - other,
                              whole ? static_cast<Number>(random_.between(1, 8)) : (clue + other) / 2};
    return random_.pick(choices);
  }

  void changeAttribute(const Attribute& attribute, AttrValue& value, const std::vector<Number>& clues) {
    AttrValue* item = &value;
    if (auto* items = std::get_if<AttrValue::List>(&value.value)) {
      if (items->empty() || random_.oneIn(3)) {
        const Number length =
            std::clamp<Number>(vary(static_cast<Number>(items->size()), clues, true), 0, kLongestList);
        return items->resize(std::max(static_cast<size_t>(length), shortestList(attribute)), drawItem(attribute));
      }
      item = &(*items)[random_.below(items->size())];
    }
    const Kind kind = drawnKind(attribute.type.kind);
    if (attribute.defaultValue && random_.oneIn(8)) {
      value = *attribute.defaultValue;
    } else if (attribute.allowed || !is(kind, kReal) || random_.oneIn(4)) {
      *item = atLeast(attribute, drawItem(attribute));
    } else {
      *item = atLeast(attribute,
                      attributeOf(kind, nearestValue(kind, vary(numberOf(*item, kind), clues, is(kind, kInteger)))));
    }
  }

  const Subject& subject_;
  Random& random_;
};

}  // namespace

void drawSettings(const Subject& subject, Random& random, bool varied, reference::Arguments& arguments) {
  Chooser chooser(subject, random);
  arguments.attributes.clear();
  for (const Attribute& attribute : subject.signature.attributes) {
    const Kind type = subject.kernel.types[arguments.attributes.size()];
    if (type != Kind::Invalid) {
      arguments.attributes.emplace_back(std::in_place)->value = type;
    } else if (attribute.defaultValue && (!varied || random.oneIn(3))) {
      arguments.attributes.push_back(attribute.defaultValue);
    } else {
      arguments.attributes.emplace_back(chooser.drawAttribute(attribute));
    }
  }
  for (size_t i = 0; i < subject.inputCount(); ++i) {
    if (subject.isScalar(i))
      arguments.inputs[i].elements = {chooser.drawScalar(subject.buffer(i).kind, subject.declared(i).name)};
    if (subject.settingVectors[i]) arguments.inputs[i].elements = chooser.drawVector(subject.buffer(i).kind);
  }
}

bool satisfyPreconditions(const Subject& subject, Random& random, reference::Arguments& arguments) {
  constexpr int kSteps = 600;
  Chooser chooser(subject, random);
  reference::Prepared best = subject.evaluator.prepare(arguments);
  const bool hasSettings = !arguments.attributes.empty() || !arguments.inputs.empty();
  for (int step = 0; step < kSteps && hasSettings && !best.valid; ++step) {
    reference::Arguments changed = arguments;
    for (int changes = random.oneIn(4) ? 2 : 1; changes > 0; --changes) chooser.change(changed, best.clues);
    reference::Prepared next = subject.evaluator.prepare(changed);
    // Steps that gain nothing get it across a plateau, but they also lose the sizes that it started with.
    const auto gain = std::pair(next.passed, -next.distance) <=> std::pair(best.passed, -best.distance);
    if (gain > 0 || (gain == 0 && step > kSteps / 8)) {
      arguments = std::move(changed);
      best = std::move(next);
    }
  }
  return best.valid;
}

}  // namespace opc::testing
