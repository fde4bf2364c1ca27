#pragma once

#include <string>
#include <vector>

#include "lsp/describe.h"

namespace opc::lsp {

struct Completion {
  // The protocol's CompletionItemKind.
  enum class Icon : uint8_t {
    Text = 1,
    Function = 3,
    Variable = 6,
    Class = 7,
    Interface = 8,
    Module = 9,
    Property = 10,
    Keyword = 14,
    Constant = 21,
    TypeParameter = 25,
  };

  std::string name;
  Icon icon;
  Description description;
};

struct Completions {
  std::vector<Completion> items;  // the innermost names first
  bool incomplete = false;        // there were too many, so typing on brings others
};

// What may stand at an offset of the analysed document. The editor filters by what has been typed.
Completions complete(Analysis& analysis, uint32_t offset);

}  // namespace opc::lsp
