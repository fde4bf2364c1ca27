#pragma once

#include <string>
#include <string_view>

#include "diagnostics/diagnostic.h"

namespace opc {

// A look on a terminal. The default one is plain.
struct Style {
  std::string_view parameters;  // of the escape sequence

  std::string operator()(std::string_view text) const {
    if (parameters.empty() || text.empty()) return std::string(text);
    return std::string("\x1b[").append(parameters).append("m").append(text).append("\x1b[0m");
  }
};

// The styles of one diagnostic.
struct Palette {
  Style primary;
  Style frame;  // and secondary spans
  Style strong;

  static Palette coloured(Severity severity) {
    return {{severity == Severity::Error ? "1;31" : severity == Severity::Warning ? "1;33" : "1;32"}, {"1;34"}, {"1"}};
  }
};

}  // namespace opc
