#pragma once

#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "diagnostics/diagnostic.h"
#include "interop/cpp/files.h"
#include "interop/cpp/tokens.h"

namespace opc::interop {

// Something whose meaning is unknown.
struct Unresolved {
  Span span;
  std::string message;
  bool losesOps = false;  // it is no mere suspicion that ops, or parts of one, are missing
};

struct TranslationUnit {
  std::vector<CppToken> tokens;
  std::vector<Unresolved> gaps;  // where whole registrations may have been lost
  // The other conditions that cannot be evaluated, each with the number of tokens before it.
  std::vector<std::pair<size_t, Unresolved>> otherConditions;
  Diagnostics errors;  // what a compiler would refuse
  MacroNames registeringMacros;
  std::unordered_set<FileId> files;
  bool finished = true;  // false past a limit, which has been reported
};

// Preprocesses the files as if each began the next. The frameworks' registration macros are never expanded.
TranslationUnit preprocess(std::span<const FileId> files, CppFiles& cache, const Sources& sources,
                           Diagnostics& diagnostics);

}  // namespace opc::interop
