#include "check/prelude.h"

#include <vector>

#include "support/embedded_file.h"

namespace opc::embedded {
std::span<const EmbeddedFile> prelude();
}  // namespace opc::embedded

namespace opc::check {
namespace {

// Parsing all of the prelude would take longer than checking a small file. It is formatted, so its lines tell enough:
// a declaration starts with its keyword, and ends at the first line that has a `}` at its end and no indentation.
std::vector<PreludeEntry> split(std::string_view text) {
  std::vector<PreludeEntry> entries;
  std::string doc;
  size_t start = 0;
  for (size_t at = 0, end = 0; (end = text.find('\n', at)) != std::string_view::npos; at = end + 1) {
    const std::string_view line = text.substr(at, end - at);
    if (line.empty()) doc.clear();
    if (line.starts_with("// ")) doc.append(doc.empty() ? "" : " ").append(line.substr(3));
    if (line.starts_with("func ") || line.starts_with("op ")) {
      const size_t name = line.find(' ') + 1;
      entries.push_back({line.substr(name, line.find_first_of("[(") - name), {}, doc});
      start = at;
    }
    if (line.ends_with('}') && !line.starts_with(' ')) entries.back().text = text.substr(start, end + 1 - start);
  }
  return entries;
}

}  // namespace

std::span<const PreludeEntry> preludeEntries() {
  static const std::vector<PreludeEntry> kEntries = split(embedded::prelude().front().text);
  return kEntries;
}

std::string_view headOf(std::string_view declaration) { return declaration.substr(0, declaration.find(" {")); }

}  // namespace opc::check
