#include <fmt/format.h>

#include <algorithm>

#include "diagnostics/catalogue.h"
#include "diagnostics/json.h"
#include "driver/commands.h"

namespace opc::driver {
namespace {

using Entries = std::span<const CatalogueEntry>;

constexpr std::string_view kPageHead = R"(# Diagnostics

Every message of opc has a code, which never changes. `opc explain CODE` prints its entry, and
[the command's page](command.md#silencing-a-warning) shows how to silence a warning. In the examples a comment marks the
line that gets the message.

This page is the output of `opc explain --markdown`; its source is `diagnostics/catalogue/`.

| code | severity | meaning |
|---|---|---|
)";

std::string list(Entries entries) {
  size_t width = 0;
  for (const CatalogueEntry& entry : entries) width = std::max(width, entry.code.name.size());
  std::string text;
  for (const auto& [code, area, summary, explanation] : entries) {
    text += fmt::format("{:{}}  {:7}  {}\n", code.name, width, nameOf(code.severity), summary);
  }
  return text;
}

std::string longForm(const CatalogueEntry& entry) {
  return fmt::format("{}[{}]: {}\n\n{}", nameOf(entry.code.severity), entry.code.name, entry.summary,
                     entry.explanation);
}

std::string tableCell(std::string_view text) {
  std::string cell;
  for (const char c : text) cell += c == '|' ? "\\|" : std::string(1, c);
  return cell;
}

std::string page(Entries entries) {
  std::string table(kPageHead);
  std::string sections;
  for (const auto& [code, area, summary, explanation] : entries) {
    table += fmt::format("| [`{0}`](#{0}) | {1} | {2} |\n", code.name, nameOf(code.severity), tableCell(summary));
    sections += fmt::format("\n## {}\n\n**{}:** {}\n\n{}", code.name, nameOf(code.severity), summary, explanation);
  }
  return table + sections;
}

}  // namespace

void explainCommand(Session& session, const ExplainOptions& options) {
  const Entries entries = options.code.empty() ? catalogue() : Entries(&catalogueEntry(options.code), 1);
  session.setField("codes", catalogueJson(entries));
  if (options.markdown) {
    session.print(page(entries));
  } else {
    session.print(options.code.empty() ? list(entries) : longForm(entries.front()));
  }
}

}  // namespace opc::driver
