#pragma once

#include <string>

#include "diagnostics/report.h"

namespace opc {

// The report for a person. It stops after a few hundred diagnostics, and says how many more there are.
std::string renderText(const Report& report, bool colour);

}  // namespace opc
