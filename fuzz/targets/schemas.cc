// PyTorch's schemas, one on each line.
#include "fuzz/conversion.h"
#include "fuzz/harness.h"

namespace opc::fuzz {

void tryInput(std::string_view input) { checkAndConvert(driver::InputKind::Schemas, input); }

}  // namespace opc::fuzz
