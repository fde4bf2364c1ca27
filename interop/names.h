// Names of the op language for what other formats name.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <unordered_set>

#include "interop/characters.h"

namespace opc::interop {

inline bool isPlainName(std::string_view name) { return isWord(name) && name != "_"; }

// One that is not taken, and is added to those. Acme>Abs becomes AcmeAbs.
inline std::string freshName(std::string_view wanted, std::unordered_set<std::string>& taken) {
  std::string stem;
  std::ranges::copy_if(wanted, std::back_inserter(stem), isWordCharacter);
  if (!isPlainName(stem)) stem = "Op" + stem;
  std::string name = stem;
  for (size_t number = 2; !taken.insert(name).second; number += 1 + (number / 8))
    name = fmt::format("{}_{}", stem, number);
  return name;
}

// The package of an imported file.
inline std::string packageName(std::string_view stem) {
  std::string name;
  for (const char c : stem) name += isWordCharacter(c) ? c : '_';
  return isWord(name) && isLetter(name.front()) ? name : "ops";
}

}  // namespace opc::interop
