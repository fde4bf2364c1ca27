#pragma once

#include <string>
#include <string_view>

#include "diagnostics/report.h"

namespace opc {

// The report for a person. It stops after a few hundred diagnostics, and says how many more there are.
std::string renderText(const Report& report, bool colour);

// `opc: reason`, for a fault that has no place in a source.
std::string renderComplaint(std::string_view reason);

}  // namespace opc
