// Finds the TORCH_LIBRARY blocks and RegisterOperators chains of a unit, and works out the arguments of their calls.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "interop/cpp/macros.h"
#include "interop/cpp/preprocess.h"
#include "interop/torch/kernel.h"

namespace opc::interop::torch {

// A `def`, an `op` or an `impl`.
struct Entry {
  bool defines = false;
  Span span;  // of the call's name
  Span site;  // the use of the macro that holds it, if one does
  std::optional<SpelledText> text;
  Span textSpan;
  std::optional<Kernel> kernel;
  bool mayHaveKernel = false;  // it has an argument that is either a kernel or tags
  bool isConditional = false;  // it stands under an `if` of C++
};

struct Block {
  BlockForm form = BlockForm::Fragment;
  std::string space;
  bool isSpaceKnown = true;  // or else it is a macro that the build defines
  Key key;
  Span span;  // of the macro
  Span site;
  FileId unit;
  bool hasPythonModule = false;
  std::vector<Entry> entries;
  std::vector<Unresolved> gaps;
};

std::vector<Block> findBlocks(const TranslationUnit& unit, const Sources& sources);

}  // namespace opc::interop::torch
