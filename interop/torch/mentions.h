// The ops that are named where opc cannot follow what is done with them: they count as defined, served and faked.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "interop/torch/schema.h"

namespace opc::interop::torch {

class Mentions {
 public:
  // Here and in `has`, an empty namespace stands for any.
  void add(const OpName& name) { spaces_[name.name].insert(name.space); }
  // Those in its strings: "acme::scale", "scale", "scale(Tensor x) -> Tensor" or f"acme::scale_{bits}".
  void addPython(std::string_view text);
  // Those that a macro at the start of a line is given, unless the string is among the `followed`.
  void addCpp(std::string_view text, FileId file, const std::set<Span>& followed);

  bool has(const OpName& name) const;

 private:
  void addString(std::string_view text);

  std::map<std::string, std::set<std::string>> spaces_;  // of each name
  std::set<OpName> patterns_;                            // in whose names `*` is any text
};

}  // namespace opc::interop::torch
