// OpList text.
#include "fuzz/conversion.h"
#include "fuzz/harness.h"
#include "interop/interop.h"

namespace opc::fuzz {

void tryInput(std::string_view input) {
  interop::looksLikeOpList(input);
  checkAndConvert(driver::InputKind::OpList, input);
}

}  // namespace opc::fuzz
