#include "types/type_set.h"

#include <algorithm>

namespace opc {
namespace {

template <class Predicate>
TypeSet tensorKinds(Predicate wanted) {
  TypeSet set;
  for (const KindInfo& row : kindTable()) {
    if (tensorCanHold(row.kind) && wanted(row.kind)) set.push_back(row.kind);
  }
  return set;
}

}  // namespace

std::span<const NamedTypeSet> predeclaredSets() {
  static const NamedTypeSet kSets[] = {
      {"any", tensorKinds([](Kind kind) { return !info(kind).tensorflow.empty(); })},
      {"Signed", tensorKinds([](Kind kind) { return is(kind, kInteger) && !is(kind, kUnsigned | kSmall); })},
      {"Unsigned", tensorKinds([](Kind kind) { return is(kind, kUnsigned) && !is(kind, kSmall); })},
      {"Integer", tensorKinds([](Kind kind) { return is(kind, kInteger) && !is(kind, kSmall); })},
      {"Float", tensorKinds([](Kind kind) { return is(kind, kFloat) && info(kind).bits >= 16; })},
      {"Complex", tensorKinds([](Kind kind) { return is(kind, kComplex); })},
      {"Quantized", tensorKinds([](Kind kind) { return is(kind, kQuantized); })},
  };
  return kSets;
}

const TypeSet& anyTypeSet() { return predeclaredSets().begin()->kinds; }

bool contains(const TypeSet& set, Kind kind) { return std::ranges::find(set, kind) != set.end(); }

TypeSet withoutRepetitions(const TypeSet& set) {
  TypeSet distinct;
  for (const Kind kind : set) {
    if (!contains(distinct, kind)) distinct.push_back(kind);
  }
  return distinct;
}

std::string describe(const TypeSet& set) {
  std::string text;
  for (const Kind kind : set) text.append(text.empty() ? "" : " | ").append(name(kind));
  return text;
}

}  // namespace opc
