#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "diagnostics/diagnostic.h"
#include "diagnostics/lines.h"

namespace opc {

struct WarningPolicy {
  bool asErrors = false;
  std::span<const std::string> silenced;  // codes
  bool notesAsErrors = false;
};

// The diagnostics that a user gets to see: by file and position, without duplicates and without what the policy or an
// `opc: allow` comment silences. It refers to its arguments, which must not change while it lives.
class Report {
 public:
  struct Entry {
    const Diagnostic* diagnostic;
    Severity severity;  // as shown
  };

  Report(const Sources& sources, const Diagnostics& diagnostics, WarningPolicy policy = {});

  const std::vector<Entry>& entries() const { return entries_; }
  size_t count(Severity severity) const;

  const SourceFile& file(FileId id) const { return sources_[id]; }
  const Lines& lines(FileId id) const;

 private:
  const Sources& sources_;
  mutable std::vector<std::optional<Lines>> lines_;  // found on first use
  std::vector<Entry> entries_;
};

}  // namespace opc
