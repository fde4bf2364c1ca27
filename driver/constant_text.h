#pragma once

#include <string>

#include "consteval/value.h"
#include "types/kind.h"

namespace opc::driver {

// For a person: "1/3  (untyped float, ~0.33333333333333333333)".
std::string constantText(const constant::Value& value, Kind kind);

}  // namespace opc::driver
