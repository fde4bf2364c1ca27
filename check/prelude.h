// The text of check/prelude.op: the predeclared functions that are written in the op language.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "diagnostics/source.h"

namespace opc::check {

inline constexpr std::string_view kPreludePath = "<prelude>";

// One declaration.
struct PreludeEntry {
  std::string_view name;
  std::string_view text;
  std::string doc;  // the comment above it
};

std::span<const PreludeEntry> preludeEntries();

// The first line of a declaration, without its body: "func sigmoid[T Float](x T) T".
std::string_view headOf(std::string_view declaration);

// Whether only the prelude can use this predeclared name.
inline bool isInternal(std::string_view name) { return name.starts_with('_'); }

// The declarations that a program uses are among its sources, though they are no files.
inline bool isPrelude(const SourceFile& source) { return source.path == kPreludePath; }

}  // namespace opc::check
