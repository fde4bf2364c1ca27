#include "lsp/problems.h"

#include <fmt/format.h>

#include <algorithm>

#include "diagnostics/codes/constant.h"
#include "diagnostics/report.h"

namespace opc::lsp {
namespace {

constexpr size_t kMostRelated = 20;

// For each imported file, the first import of the document that leads to it.
std::map<FileId, Span> entrancesOf(const Analysis& analysis) {
  std::map<FileId, Span> entrances;
  const check::Record::File& root = analysis.record.files.at(analysis.root);
  for (size_t i = 0; i < root.imports.size(); ++i) {
    for (std::vector<FileId> stack = {root.imports[i]}; !stack.empty();) {
      const FileId file = stack.back();
      stack.pop_back();
      if (!file || !entrances.emplace(file, root.syntax->imports[i].span).second) continue;
      std::ranges::copy(analysis.record.files.at(file).imports, std::back_inserter(stack));
    }
  }
  return entrances;
}

// Where a file that could not be loaded is taken to enter.
Span firstImportOf(const Analysis& analysis) {
  const check::Record::File& root = analysis.record.files.at(analysis.root);
  if (root.imports.empty()) return {analysis.root};
  const auto failed = static_cast<size_t>(std::ranges::find(root.imports, FileId{}) - root.imports.begin());
  return root.syntax->imports[failed < root.imports.size() ? failed : 0].span;
}

}  // namespace

std::vector<Diagnostic> problemsOf(const Analysis& analysis) {
  const driver::CommonOptions& options = analysis.options;
  const Report report(analysis.sources, analysis.diagnostics, {options.warningsAreErrors, options.silenced});
  const std::map<FileId, Span> entrances = entrancesOf(analysis);
  std::vector<Diagnostic> problems;
  std::map<Span, size_t> summaries;
  for (const auto& [diagnostic, severity] : report.entries()) {
    const Code shown{diagnostic->code.name, severity};
    const Span span = diagnostic->span;
    const auto cause =
        std::ranges::find(diagnostic->secondary, analysis.root, [](const Label& l) { return l.span.file; });
    if (span.file == analysis.root || !span.file) {
      problems.emplace_back(*diagnostic).code = shown;
      problems.back().span.file = analysis.root;
    } else if (cause != diagnostic->secondary.end()) {  // as a callee's constant that does not fit the caller's output
      problems.emplace_back(Diagnostic{shown, cause->span, diagnostic->message, {}, {}, diagnostic->notes})
          .related(span, diagnostic->caption.empty() ? diagnostic->message : diagnostic->caption);
    } else if (severity == Severity::Error) {
      const Span entrance = entrances.contains(span.file) ? entrances.at(span.file) : firstImportOf(analysis);
      const auto [summary, fresh] = summaries.emplace(entrance, problems.size());
      if (fresh) {
        const std::string name = std::filesystem::path(analysis.sources[span.file].path).filename().string();
        problems.push_back({code::kBadImport, entrance, fmt::format("{} has an error: {}", name, diagnostic->message)});
      }
      Diagnostic& problem = problems[summary->second];
      if (problem.secondary.size() < kMostRelated) problem.related(span, diagnostic->message);
    }
  }
  return problems;
}

}  // namespace opc::lsp
