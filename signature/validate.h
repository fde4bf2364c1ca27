#pragma once

#include "diagnostics/diagnostic.h"
#include "signature/signature.h"

namespace opc {

// The rules that hold whichever format a signature came from: names are distinct; only a number or a list has a
// minimum; a default has its attribute's type, meets the minimum and lies in the allowed set; an argument's type is
// one that a tensor can hold or a type attribute; its length is an integer attribute that cannot be negative.
// Reports every fault.
void validate(const Signature& signature, Diagnostics& diagnostics);

// Both are numbers of the kind. NaN is at least nothing.
bool atLeast(const AttrValue& value, const AttrValue& minimum, Kind kind);

}  // namespace opc
