// A source may have parts, which can be compiled apart. With -DOPC_PARTS the compiler sees only those that
// -DOPC_PART_<name> names, and without it the whole source. So a build compiles only the ops that have changed.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace opc {

// The name follows each of the first two. A part may have several sections, in several files, but none within another.
inline constexpr std::string_view kPartMacro = "OPC_PART_";
inline constexpr std::string_view kSectionStart = "#if !defined OPC_PARTS || defined OPC_PART_";
inline constexpr std::string_view kSectionEnd = "#endif  // OPC_PART_";
inline constexpr std::string_view kOnlyPartsMacro = "OPC_PARTS";

// Nothing, for no text.
inline std::string sectionOf(std::string_view part, std::string_view lines) {
  return lines.empty() ? "" : fmt::format("\n{0}{2}\n{3}{1}{2}\n", kSectionStart, kSectionEnd, part, lines);
}

}  // namespace opc
