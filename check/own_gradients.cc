#include "check/own_gradients.h"

#include <algorithm>

#include "check/gradients.h"
#include "check/symbols.h"
#include "signature/lists.h"

namespace opc::check {
namespace {

// A call passes a string as its position in the callee's set.
bool numbersStringsAlike(const Attribute& a, const Attribute& b) {
  if (a.type.kind != Kind::String || !b.allowed) return true;
  return a.allowed && std::ranges::equal(*a.allowed, *b.allowed, [](auto& x, auto& y) { return sameValue(x, y); });
}

}  // namespace

const Signature& signatureOf(const Graph& callee) { return static_cast<const Instantiation&>(callee).owner->signature; }

bool hasOwnGradient(const Graph& callee) { return !signatureOf(callee).gradient.value_or("").empty(); }

OwnGradient ownGradientOf(const Graph& callee) {
  const auto& forward = static_cast<const Instantiation&>(callee);
  const Module& module = *forward.owner->module;
  const SymbolId id = module.find(signatureOf(callee).gradient.value_or(""));
  if (!id || module.symbols[id].of != Symbol::Of::Op || module.symbols[id].state != Symbol::State::Valid) return {};
  const Callable& other = module.ops[module.symbols[id].index];
  const Signature& signature = other.signature;
  if (!signature.hasBody) return {.whyNot = "has no body"};

  Callable::Key key(callee.types, std::vector(signature.inputs.size(), true));
  for (size_t i = 0; i < std::min(callee.inputs.size(), key.second.size()); ++i)
    key.second[i] = callee.inputs[i].present;
  const auto found = other.instances.find(key);
  if (found == other.instances.end() || !hasGradient(callee, signatureOf(callee)))
    return {.whyNot = "does not allow these types"};
  const Instantiation& instance = *found->second;
  if (instance.acrossBatch || instance.hasTotals) return {.whyNot = "works across its batch"};
  if (instance.hostComputes || hasLists(signature) || (instance.readsLists && !forward.readsLists))
    return {.whyNot = "uses a list or a run that the call does not give"};
  if (!std::ranges::equal(signatureOf(callee).attributes, signature.attributes, numbersStringsAlike))
    return {.whyNot = "has other attributes, or another set of strings"};
  return {&instance, &signature};
}

}  // namespace opc::check
