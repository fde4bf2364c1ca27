#include "backend/cxx/routines.h"

#include <fmt/format.h>

#include "backend/cxx/expression.h"
#include "backend/names.h"

namespace opc::backend {

std::string scanRule(Reduction reduction, Kind kind) {
  constexpr std::string_view kRules[] = {"Sum", "Prod", "", "Max", "Min"};  // by Reduction
  return fmt::format("opc::rows::{}<{}>", kRules[static_cast<size_t>(reduction)], cppType(kind));
}

std::string scanArguments(const ir::Write& write, Kind kind) {
  return fmt::format("{}, /*Backward=*/{}", scanRule(write.reduction, kind),
                     write.routine == ir::Routine::BackwardScan);
}

}  // namespace opc::backend
