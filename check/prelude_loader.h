#pragma once

#include <map>

#include "check/prelude.h"
#include "check/symbols.h"

namespace opc::check {

// The prelude, for one word size. Each declaration is parsed and checked when it is first used, as a module of its own.
class Prelude {
 public:
  Prelude(Sources& sources, const Target& target) : sources_(sources), target_(target) {}

  // The module that declares the name, or null. An op is written for a vector, `x T[D]`, but may be given a higher
  // rank.
  const Module* find(std::string_view name, size_t rank = 1);

 private:
  struct Loaded {
    syntax::File file;
    Module module;
  };

  void load(std::string text, Loaded& loaded);

  Sources& sources_;
  const Target& target_;
  std::map<std::pair<std::string_view, size_t>, Loaded> loaded_;
};

// Nobody can open a place in the prelude, so this quotes the declaration in a note instead of pointing there.
void quotePrelude(Diagnostic& diagnostic, const Sources& sources);

}  // namespace opc::check
