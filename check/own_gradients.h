// Calls of an op that has `@grad(Other)`. The gradient of such a call is the body of Other.
#pragma once

#include <string>

#include "graph/graph.h"

namespace opc::check {

struct OwnGradient {
  const Graph* graph = nullptr;  // for the callee's types; null if it cannot serve, or is not checked yet
  const Signature* signature = nullptr;
  std::string whyNot;  // as in "has no body"
};

// These take the Graph::Call::callee of a checked body.
const Signature& signatureOf(const Graph& callee);
bool hasOwnGradient(const Graph& callee);
OwnGradient ownGradientOf(const Graph& callee);

// Whether a float input of the checked instance reaches such a call. It then has no forward mode.
bool needsOwnGradient(const Graph& instance);

}  // namespace opc::check
