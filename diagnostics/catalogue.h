// The codes of all diagnostics, with their explanations, from catalogue/<area>/<code>.md.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "diagnostics/diagnostic.h"

namespace opc {

struct CatalogueEntry {
  Code code;
  std::string_view area;
  std::string_view summary;
  std::string_view explanation;  // Markdown, with an example
};

// Sorted by code.
std::span<const CatalogueEntry> catalogue();

// For a code that a user typed. Throws EnvironmentError if there is none such.
const CatalogueEntry& catalogueEntry(std::string_view code);

std::string_view nameOf(Severity severity);

}  // namespace opc
