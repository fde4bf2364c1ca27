// The faults of one declaration, over all combinations of its types. Each is reported once, naming where it applies.
#pragma once

#include <string>
#include <vector>

#include "check/symbols.h"

namespace opc::check {

// A type parameter, or an optional input.
struct Variable {
  std::string name;
  std::vector<std::string> choices;
};

// Combinations are numbered with the last variable changing fastest.
std::vector<size_t> choicesOf(size_t combination, const std::vector<Variable>& variables);

// "a, b or c"
std::string listed(const std::vector<std::string>& items, std::string_view conjunction);

Diagnostic declaredTwice(const syntax::Identifier& name, Span first);

class Findings {
 public:
  // The reference is valid until the next report.
  Diagnostic& report(Span span, Code code, std::string message) { return add({code, span, std::move(message)}); }
  Diagnostic& add(Diagnostic diagnostic);
  // Fails the declaration for a fault that was reported elsewhere.
  void inherit() { ++errors_; }
  // Adds a secondary span to every fault so far.
  void relate(Span span, const std::string& text) {
    for (Entry& entry : entries_) entry.diagnostic.related(span, text);
  }

  Diagnostic& latest() { return entries_.back().diagnostic; }
  // For the faults from number `mark` on.
  size_t count() const { return entries_.size(); }
  void noteSince(size_t mark, const std::string& text) {
    for (; mark < entries_.size(); ++mark) entries_[mark].diagnostic.note(text);
  }
  // They must be warnings.
  void dropSince(size_t mark) { entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(mark), entries_.end()); }

  void enterCombination(size_t combination) { combination_ = combination; }
  size_t errors() const { return errors_; }
  bool pastLimit() const { return pastLimit_; }
  // The first error, or else the first warning.
  std::optional<Diagnostic> worst() const;

  // Moves the faults to the run, one for each span.
  void flush(Run& run, const std::vector<Variable>& variables = {});

 private:
  struct Entry {
    Diagnostic diagnostic;
    size_t combination;
  };
  std::vector<Entry> entries_;
  size_t combination_ = 0;
  size_t errors_ = 0;
  bool pastLimit_ = false;
};

}  // namespace opc::check
