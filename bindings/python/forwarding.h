// What the bindings for JAX and TensorFlow share: functions that only hand their arguments to the binding's runtime,
// which reads the op's tables.
#pragma once

#include <span>
#include <string_view>

#include "bindings/python/functions.h"
#include "bindings/python/package.h"

namespace opc::bindings::python {

struct Forwarding {
  std::string_view name;
  Dialect dialect;
  // The keyword parameters that an op has besides its attributes.
  std::vector<Parameter> (*keywords)(const Signature&);
};

// Refuses the attributes that are a `tensor` or a `func`.
Package forwardingPackage(const Interface& interface, const Forwarding& binding, Refusals& refusals);

}  // namespace opc::bindings::python
