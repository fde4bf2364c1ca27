// The comparison of two versions of one op, in parts.
#pragma once

#include <fmt/format.h>

#include <span>
#include <string>
#include <vector>

#include "diagnostics/diagnostic.h"
#include "interop/opdef/rules.h"
#include "signature/signature.h"

namespace opc::interop {

class Change {
 public:
  Change(const Signature& before, const Signature& after, Diagnostics& diagnostics)
      : older(before), newer(after), oldAttributes(before), newAttributes(after), diagnostics_(diagnostics) {}

  const Signature& older;
  const Signature& newer;
  const AttributeIndex oldAttributes;
  const AttributeIndex newAttributes;

  // The default of an attribute that only the new version has; otherwise null.
  const AttrValue* addedDefault(std::string_view name) const {
    const Attribute* added = name.empty() || oldAttributes.find(name) != nullptr ? nullptr : newAttributes.find(name);
    return added != nullptr && added->defaultValue ? &*added->defaultValue : nullptr;
  }

  Diagnostic& report(Code code, Span now, Span before, std::string_view message) const {
    Diagnostic& diagnostic = diagnostics_.report(now, code, fmt::format("{}: {}", newer.name, message));
    return before.file ? diagnostic.related(before, "the old version") : diagnostic;
  }

 private:
  Diagnostics& diagnostics_;
};

struct ArgumentPair {
  const Argument* older;
  const Argument* newer;
};

// False if attributes came or went in a way that leaves the arguments' types without meaning.
bool compareAttributes(const Change& change);
// For two versions in the op language, whose attributes are the fields of a struct in C.
void compareAttributeOrder(const Change& change);

enum class Side : uint8_t { Input, Output };
// Adds the arguments that take each other's place to `pairs`. False if the lists do not match.
bool compareArguments(const Change& change, Side side, std::vector<ArgumentPair>& pairs);

// Also compares the `require`s, which speak of the same sizes.
void compareShapes(const Change& change, std::span<const ArgumentPair> inputs, std::span<const ArgumentPair> outputs);

}  // namespace opc::interop
