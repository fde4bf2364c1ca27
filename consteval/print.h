#pragma once

#include <string>

#include "consteval/value.h"
#include "types/kind.h"

namespace opc::constant {

// Whole, as JSON gives it: true, 12, 1/3, `re,im` if `kind` is complex, a string's bytes in hex, or ~1.4142...
std::string exactText(const Value& value, Kind kind);

// For a message, in at most about 40 characters: 200, 0.5, -1e9, 2147483648, 1/3, (1 + 2i), "abc", ~1.4142.
std::string briefText(const Value& value);

// For a person who asked for the value: as `briefText`, but with up to about 100 digits or bytes.
std::string longText(const Value& value);

// A real number in base ten, whole if that takes at most `digits` significant digits: 0.125, or ~0.333 for 3 digits.
std::string decimalText(const Value& real, int digits);

// The shortest decimal that `kind`, a float, rounds to `fitted`.
std::string shortestText(const Value& fitted, Kind kind);

}  // namespace opc::constant
