// The language's own words, with a line on each. Kinds and sets are described from their tables instead.
#pragma once

#include <span>
#include <string_view>

namespace opc::lsp {

struct Word {
  std::string_view name;
  std::string_view usage;
  std::string_view doc;
};

// Those that start a declaration come first.
std::span<const Word> keywords();
std::span<const Word> declarationKeywords();
std::span<const Word> annotations();
// The types of attributes that are no kinds.
std::span<const Word> attributeTypes();
// What follows `T.`
std::span<const Word> properties();
// The predeclared functions and values.
std::span<const Word> builtins();

// Null if there is none.
const Word* findWord(std::span<const Word> words, std::string_view name);

}  // namespace opc::lsp
