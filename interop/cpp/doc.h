#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "interop/opdef/extras.h"

namespace opc::interop {

// The text of .Doc(), taken apart as TensorFlow does it.
struct DocParts {
  struct Member {
    std::string_view name;  // a view of the text
    std::string doc;
  };

  OpDoc op;
  std::vector<Member> members;
};

DocParts splitDocText(std::string_view text);

}  // namespace opc::interop
