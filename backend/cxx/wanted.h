// The tests by which generated code leaves out what a call does not want. They read an rt::Wanted.
#pragma once

#include <fmt/format.h>

#include <string>

#include "backend/cxx/listing.h"
#include "ir/ir.h"

namespace opc::backend {

// What goes before a statement or a block. It is empty for one that always runs.
inline std::string ifWanted(ir::Outputs outputs, std::string_view wanted = "wanted") {
  return outputs == ir::kAlways ? "" : fmt::format("if ({}.any({:#x})) ", wanted, outputs);
}

// For the top of an rt::KernelFunction.
inline void returnUnlessWanted(ir::Outputs outputs, std::string_view launch, Listing& code) {
  if (outputs != ir::kAlways) code.line(fmt::format("if (!{}.wanted.any({:#x})) return true;", launch, outputs));
}

}  // namespace opc::backend
