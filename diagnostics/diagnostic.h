#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diagnostics/source.h"

namespace opc {

enum class Severity : uint8_t { Error, Warning, Note };

// An entry of the catalogue. The constants are in "diagnostics/codes/<area>.h", made from catalogue/<area>/.
struct Code {
  std::string_view name;
  Severity severity;

  friend bool operator==(Code a, Code b) { return a.name == b.name; }
};

struct Label {
  Span span;
  std::string text;
};

// Text that mends the fault when it replaces the span.
struct Fix {
  Span span;
  std::string replacement;
};

// Messages are short and lower case, on the narrowest span.
struct Diagnostic {
  Code code;
  Span span;
  std::string message;
  std::string caption;  // beside the carets
  std::vector<Label> secondary;
  std::vector<std::string> notes;
  std::vector<std::string> helps;
  std::optional<Fix> fix;

  Diagnostic& label(std::string text);
  Diagnostic& related(Span other, std::string text);
  Diagnostic& note(std::string text);
  Diagnostic& help(std::string text);
  // Adds "did you mean" and a fix if one of the candidates is close to `written`, the text at `span`.
  Diagnostic& suggest(std::string_view written, const std::vector<std::string_view>& candidates);
};

// Collects diagnostics in the order they are found; rendering sorts them.
class Diagnostics {
 public:
  // The reference is valid until the next report.
  Diagnostic& report(Span span, Code code, std::string message) { return add({code, span, std::move(message)}); }
  Diagnostic& add(Diagnostic diagnostic);

  size_t errorCount() const { return errors_; }
  const std::vector<Diagnostic>& all() const { return all_; }

 private:
  std::vector<Diagnostic> all_;
  size_t errors_ = 0;
};

}  // namespace opc
