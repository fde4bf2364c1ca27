#include "diagnostics/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "diagnostics/catalogue.h"
#include "diagnostics/characters.h"
#include "diagnostics/snippet.h"
#include "diagnostics/spelling.h"
#include "support/mapped.h"
#include "support/split.h"

namespace opc {
namespace {

constexpr size_t kMostShown = 500;
constexpr size_t kNarrowestGutter = 2;

// Text that starts at column `indent`, with its further lines below its first.
std::string paragraph(std::string_view text, size_t indent) {
  const auto lines = mapped<std::string>(split(text.substr(0, text.find_last_not_of('\n') + 1), '\n'), visible);
  return fmt::format("{}", fmt::join(lines, '\n' + std::string(indent, ' ')));
}

// One list for each file; the primary span comes first.
std::vector<std::vector<Highlight>> highlightsOf(const Report& report, const Diagnostic& diagnostic) {
  std::vector<std::vector<Highlight>> files;
  std::map<std::string_view, size_t> indexOfPath;
  const auto add = [&](Highlight highlight) {
    if (!highlight.span.file) return;
    const auto [found, isNew] = indexOfPath.emplace(report.file(highlight.span.file).path, files.size());
    if (isNew) files.emplace_back();
    files[found->second].push_back(highlight);
  };
  add({diagnostic.span, diagnostic.caption, true});
  for (const Label& label : diagnostic.secondary) add({label.span, label.text, false});
  return files;
}

size_t gutterOf(const Report& report, const std::vector<std::vector<Highlight>>& files) {
  uint32_t highest = 0;
  for (const std::vector<Highlight>& highlights : files) {
    for (const auto& [span, text, primary] : highlights) {
      highest = std::max(highest, report.lines(span.file).lineOf(span.end > span.begin ? span.end - 1 : span.begin));
    }
  }
  return std::max(std::to_string(highest).size(), kNarrowestGutter);
}

std::string render(const Report& report, Report::Entry entry, const Palette& palette) {
  const Diagnostic& diagnostic = *entry.diagnostic;
  const std::string title = fmt::format("{}[{}]", nameOf(entry.severity), diagnostic.code.name);
  std::string out =
      palette.primary(title) + palette.strong(": " + paragraph(diagnostic.message, title.size() + 2)) + '\n';

  const auto files = highlightsOf(report, diagnostic);
  const std::string margin(gutterOf(report, files), ' ');
  for (const std::vector<Highlight>& highlights : files) {
    const Span span = highlights.front().span;
    const Lines& lines = report.lines(span.file);
    const auto [line, column] = lines.positionOf(span.begin);
    const bool isFirst = &highlights == &files.front();
    if (!isFirst) out += palette.frame(margin + " |") + '\n';
    out += fmt::format("{}{} {}:{}:{}\n", margin, palette.frame(isFirst ? "-->" : ":::"),
                       visible(report.file(span.file).path), line, column);
    if (!report.file(span.file).text.empty()) out += drawSnippet(lines, highlights, margin.size(), palette);
  }

  const auto footnote = [&](std::string_view kind, std::string_view text) {
    const size_t indent = fmt::formatted_size("{} = {}: ", margin, kind);
    out += fmt::format("{} {} {}: {}\n", margin, palette.frame("="), palette.strong(kind), paragraph(text, indent));
  };
  const bool drawn = diagnostic.span.file && !report.file(diagnostic.span.file).text.empty();
  if (!drawn && !diagnostic.caption.empty()) footnote("note", diagnostic.caption);
  for (const std::string& note : diagnostic.notes) footnote("note", note);
  if (entry.severity != diagnostic.code.severity) footnote("note", "-Werror makes this warning an error");
  for (const std::string& help : diagnostic.helps) footnote("help", help);
  return out;
}

std::string tally(const Report& report) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::Error, Severity::Warning, Severity::Note}) {
    if (const size_t count = report.count(severity)) counts.push_back(counted(count, nameOf(severity)));
  }
  std::string line = fmt::format("{}", fmt::join(counts, ", "));
  if (const size_t all = report.entries().size(); all > kMostShown) {
    line += fmt::format(" ({} not shown; --format json lists them all)", all - kMostShown);
  }
  return line;
}

}  // namespace

std::string renderText(const Report& report, bool colour) {
  // Warnings never crowd out errors.
  size_t roomForErrors = std::min(report.count(Severity::Error), kMostShown);
  size_t roomForOthers = kMostShown - roomForErrors;
  std::string out;
  for (const Report::Entry entry : report.entries()) {
    size_t& room = entry.severity == Severity::Error ? roomForErrors : roomForOthers;
    if (room == 0) continue;
    --room;
    if (!out.empty()) out += '\n';
    out += render(report, entry, colour ? Palette::coloured(entry.severity) : Palette{});
  }
  if (report.entries().size() > 1) out += '\n' + tally(report) + '\n';
  return out;
}

std::string renderComplaint(std::string_view reason) {
  std::string text = "opc: ";
  while (!reason.empty()) {  // a tool's output may follow the first line
    const std::string_view line = reason.substr(0, reason.find('\n'));
    text += visible(line) + '\n';
    reason.remove_prefix(std::min(line.size() + 1, reason.size()));
  }
  return text;
}

}  // namespace opc
