// Reports for programs. Bytes that are not UTF-8 become U+FFFD.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "diagnostics/catalogue.h"
#include "diagnostics/report.h"

namespace opc {

// A key and its serialised value.
using JsonField = std::pair<std::string, std::string>;

// In both, `failure` is why the command could not finish, or empty.
std::string renderJson(const Report& report, std::span<const JsonField> results, std::string_view failure);
std::string renderSarif(const Report& report, std::string_view failure);

std::string jsonString(std::string_view text);

// A `file:` URI, or a relative reference for a relative path.
std::string uriOf(std::string_view path);

std::string catalogueJson(std::span<const CatalogueEntry> entries);

}  // namespace opc
