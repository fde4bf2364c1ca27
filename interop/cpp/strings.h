// The string constants of a C++ unit. One that joins others refers to them, so that a chain takes linear memory.
#pragma once

#include <optional>
#include <vector>

#include "interop/cpp/spelled.h"
#include "support/id.h"

namespace opc::interop {

class CppStrings {
 public:
  struct Node {
    SpelledText literal;
    std::vector<Id<Node>> parts;
    size_t footprint;  // of it all, spelled out
  };
  using String = Id<Node>;

  // These give no id, and `spellOut` nothing, once the strings together would take more than a file may.
  String add(SpelledText literal);
  String join(std::vector<String> parts);
  std::optional<SpelledText> spellOut(String string);

 private:
  String add(Node node);
  bool spend(size_t bytes);

  std::vector<Node> nodes_;
  size_t spent_ = 0;
};

}  // namespace opc::interop
