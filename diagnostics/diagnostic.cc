#include "diagnostics/diagnostic.h"

#include "diagnostics/spelling.h"

namespace opc {

Diagnostic& Diagnostic::label(std::string text) {
  caption = std::move(text);
  return *this;
}

Diagnostic& Diagnostic::related(Span other, std::string text) {
  if (other.file) secondary.push_back({other, std::move(text)});
  return *this;
}

Diagnostic& Diagnostic::note(std::string text) {
  notes.push_back(std::move(text));
  return *this;
}

Diagnostic& Diagnostic::help(std::string text) {
  helps.push_back(std::move(text));
  return *this;
}

Diagnostic& Diagnostic::suggest(std::string_view written, const std::vector<std::string_view>& candidates) {
  const std::string_view best = closestWord(written, candidates);
  if (best.empty()) return *this;
  fix = Fix{span, std::string(best)};
  return help("did you mean `" + std::string(best) + "`?");
}

Diagnostic& Diagnostics::add(Diagnostic diagnostic) {
  if (diagnostic.code.severity == Severity::Error) ++errors_;
  return all_.emplace_back(std::move(diagnostic));
}

}  // namespace opc
