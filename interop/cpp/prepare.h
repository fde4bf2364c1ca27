// Rewrites a C++ file into the plain form that Wave reads without fault, and maps Wave's places back.
//
// The result is ASCII, with one line for each logical line that matters and no comments. Directives that do not affect
// the tokens are gone, and GNU's variadic macros are in the standard form. A string literal becomes a reference to its
// own span, so its text never passes through Wave.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "diagnostics/source.h"

namespace opc::interop {

using MacroNames = std::set<std::string, std::less<>>;

// Wave's time is quadratic in a macro's parameters, and in its uses of __VA_OPT__. With more of either than this, the
// definition becomes an #error, on a line of the form HugeDefinition.
constexpr size_t kMostMacroParameters = 1024;

struct PreparedFile {
  enum class LineForm : uint8_t {
    Code,
    Condition,
    Include,
    RegisteringDefinition,
    HugeDefinition,
    Error,
    OtherDirective
  };
  struct Line {
    LineForm form;
    uint32_t offset;
    uint32_t blockEnd = 0;  // of a condition: the offset of its #endif
  };
  struct Place {
    uint32_t offset;
    uint32_t begin;
    uint32_t end;
  };

  FileId file;
  std::string text;
  std::vector<Line> lines;
  std::vector<Place> places;
  bool once = false;
  MacroNames registeringMacros;  // whose definitions hold a registration

  const Line* lineAt(size_t line) const;
  Span spanAt(size_t line, size_t column) const;
};

// `hasInclude` answers __has_include for a name with its quotes or brackets.
PreparedFile prepare(FileId file, std::string_view text, const std::function<bool(std::string_view)>& hasInclude);

// A string literal as it comes out of Wave is "@file.begin.end".
std::string literalReference(Span literal);
// Reads the reference that `text` starts with, from its `@` on.
Span takeLiteralReference(std::string_view& text);

}  // namespace opc::interop
